import doctest
import re
from importlib import import_module
from pathlib import Path

import matplotlib
import pytest

import coresift

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)
PAGES = [
    path.relative_to(ROOT).as_posix()
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if EXAMPLE.search(path.read_text("utf-8"))
]
# What each guide tells its reader to expect, in its own variables and with room for other platforms.
CLAIMS = {
    "parameter-search": ["on_kept.best_score_ > on_random.best_score_ + 0.01"],
    "rare-class": [
        "precision['kept rows, calibrated'] > 1.5 * precision['random rows']",
        "precision['kept rows, calibrated'] > 0.85 * precision['all rows']",
        "abs(chances['kept rows, calibrated'].mean() / y_test.mean() - 1) < 0.15",
        "chances['kept rows, as trained'].mean() > 2 * y_test.mean()",
    ],
    "time-order": [
        "'Recent won' in str(result)",
        "errors['kept rows'] < 0.5 * min(errors['random rows'], errors['all rows'])",
        "errors['newest rows'] < errors['kept rows']",
    ],
    "lake": [
        "kept > 1.15 * random and kept > 0.85 * larger",
        "not result.verdict.is_whole and 'Correction' in str(result)",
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


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run_and_show_what_they_claim(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    scope = {}
    exec("\n".join(EXAMPLE.findall((ROOT / page).read_text("utf-8"))), scope)
    for claim in CLAIMS[Path(page).stem] if page.startswith("docs/guides/") else []:
        assert eval(claim, scope), claim


def test_every_guide_has_examples():
    assert {f"docs/guides/{name}.md" for name in CLAIMS} <= set(PAGES)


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
