import doctest
import re
from importlib import import_module
from pathlib import Path

import matplotlib
import pytest

import coresift

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)
# The example in docs/reproduction.md is left out, because it downloads tables.
PAGES = ["README.md", "docs/python.md", "docs/formulas.md", "docs/summaries.md"]
GUIDES = sorted(path.stem for path in ROOT.glob("docs/guides/*.md"))
# What each guide tells its reader to expect, in its own variables, with room for other platforms.
CLAIMS = {
    "audit": [
        "found.columns[:, :2].rows() == [('reminded', 'leak'), ('rate', 'drift')]",
        "(found.counts['copy'], found.counts['overlap']) == (50, 200)",
        "70 < found.counts['label'] < 200 and 4100 < len(clean) < 4250",
    ],
    "parameter-search": [
        "tuned > default + 0.01",
        "any(trial.state.name == 'PRUNED' for trial in study.trials)",
    ],
    "distilling": [
        "max(losses['LightGBM'], losses['XGBoost']) < 1.07 * losses['all rows']",
        "losses['random rows'] > 1.25 * losses['all rows']",
    ],
    "losses": [
        "abs(coverage - 0.9) < 0.015",
        "rates.min() > 0 and abs(rates @ years / claims.sum() - 1) < 0.03",
        "set(sizes) == {0, 20}",
    ],
    "rare-class": [
        "min(precision[name] for name in ways) > 1.5 * precision['random rows']",
        "precision['SelectThenFit'] > 0.85 * precision['all rows']",
        "all(abs(chances[name].mean() / y_test.mean() - 1) < 0.15 for name in ways)",
    ],
    "time-order": [
        "'Recent won' in str(result) and 'beat even the whole table' in result.verdict.advice",
        "errors['kept rows'] < 0.5 * min(errors['random rows'], errors['all rows'])",
        "errors['newest rows'] < errors['kept rows']",
    ],
    "lake": [
        "kept > 1.15 * random and kept > 0.85 * larger",
        "not result.verdict.is_whole and 'Correction' not in str(result)",
    ],
    "labelling": [
        "accuracy(both.sample_indices_) > accuracy(first) > random_accuracy + 0.04",
        "len(second) == 50",
        "error < random_error / 5",
    ],
    "formula": [
        "str(model).endswith('*wind**3/kelvin')",
        "moderate[0] < moderate[1] and strong[0] < 12 and strong[1] > 500",
    ],
    "own-selector": ["scores['Mistakes'] > scores['Representatives'] > scores['random']"],
}


def run_examples(page):
    matplotlib.use("agg")
    examples, scope = EXAMPLE.findall((ROOT / page).read_text("utf-8")), {}
    assert examples
    exec("\n".join(examples), scope)
    return scope


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page):
    run_examples(page)


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide_shows_what_it_claims(guide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = run_examples(f"docs/guides/{guide}.md")
    for claim in CLAIMS[guide]:
        assert eval(claim, scope), claim


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^   (\w+)$", (ROOT / "docs/api.rst").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(coresift.__all__)


@pytest.mark.parametrize(
    "name", [name for name in coresift.__all__ if getattr(coresift, name).__module__ == "coresift"]
)
def test_the_examples_of_classes_run(name):
    # pytest's own doctests pass over a class that names another module than its file's.
    scope = vars(import_module(f"coresift.{coresift._PUBLIC[name]}"))
    for example in doctest.DocTestFinder().find(scope[name], name, module=False, globs=dict(scope)):
        assert not doctest.DocTestRunner().run(example).failed
