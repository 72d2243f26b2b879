import doctest
import re
from importlib import import_module
from pathlib import Path

import matplotlib
import pytest

import coresift
from coresift.cli import main

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)
OPTION = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")
PAGES = ["README.md", "docs/python.md", "docs/summaries.md"]
GUIDES = [*sorted(ROOT.glob("docs/guides/*.md")), ROOT / "docs/lakes.md", ROOT / "docs/formulas.md"]
# What each guide tells its reader to expect, in its own variables, with room for other platforms.
CLAIMS = {
    "audit": [
        "found.columns[:, :2].rows() == [('reminded', 'leak'), ('rate', 'drift')]",
        "(found.counts['copy'], found.counts['overlap']) == (50, 200)",
        "70 < found.counts['label'] < 200 and 4100 < len(clean) < 4250",
    ],
    "local-coresets": [
        "len(model.coresets_) > 50 and model.score(X_test, y_test) > 0.95",
        "abs(np.mean(abs(means - y_test) < 1.645 * deviations) - 0.9) < 0.03",
        "np.std(predicted - y_test) < 0.115",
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
    "lakes": [
        "kept > 1.15 * random and kept > 0.85 * larger",
        "not result.verdict.is_whole and 'Correction' not in str(result)",
    ],
    "labelling": [
        "accuracy(rows) > accuracy(at_once) > accuracy(first) > random_accuracy + 0.04",
        "error < random_error / 5",
    ],
    "comparing-features": [
        "0.2 < rise(*drawn) < 0.27 and abs(rise(*drawn) / rise(slice(None), None) - 1) < 0.15",
    ],
    "formulas": [
        "str(model).endswith('*wind**3/kelvin')",
        "moderate[0] < moderate[1] and strong[0] < 12 and strong[1] > 500",
    ],
    "own-selector": ["scores['Mistakes'] > scores['Representatives'] > scores['random']"],
}
# The measurements behind the claims that a page makes without showing their code.
CHECKS = {
    "labelling": """
def accuracy(rows):
    return model.fit(X[rows], y[rows]).score(X_test, y_test)
rng = np.random.default_rng(0)
random_accuracy = np.mean([accuracy(rng.permutation(len(X))[:50]) for _ in range(10)])
at_once = Representatives(keep=250, scale=False, random_state=0).fit(X).sample_indices_
error = abs(booster.predict(background).mean() - predictions.mean())
random_error = np.abs(rng.choice(predictions, (1000, 30)).mean(axis=1) - predictions.mean()).mean()
""",
    "comparing-features": """
def rise(*own):
    return error([0, 1, 2, 4, 5], *own) / error(range(6), *own) - 1
""",
    "rare-class": """
from sklearn.metrics import average_precision_score
from coresift import RandomSample
models = ways | {
    "random rows": SelectThenFit(RandomSample(keep=0.05, random_state=0), booster).fit(X, y),
    "all rows": booster.fit(X, y),
}
chances = {name: own.predict_proba(X_test)[:, 1] for name, own in models.items()}
precision = {name: average_precision_score(y_test, own) for name, own in chances.items()}
""",
    "time-order": """
from sklearn.metrics import root_mean_squared_error
def future_error(rows):
    booster.fit(rows.drop("day", "sold"), rows["sold"])
    return root_mean_squared_error(future["sold"], booster.predict(future.drop("day", "sold")))
errors = {
    "kept rows": future_error(result.rows),
    "random rows": future_error(past.sample(600, seed=0)),
    "all rows": future_error(past),
    "newest rows": future_error(past.tail(600)),
}
""",
    "lakes": """
from sklearn.metrics import average_precision_score
fresh = events(50_000)
def precision(rows):
    booster.fit(rows["a", "b", "c"], rows["clicked"])
    chances = booster.predict_proba(fresh["a", "b", "c"])[:, 1]
    return average_precision_score(fresh["clicked"], chances)
kept, random, larger = precision(result.rows), precision(events(5000)), precision(events(50_000))
""",
    "formulas": """
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import root_mean_squared_error
booster = HistGradientBoostingRegressor().fit(X, power)
def errors(least, most):
    new = pl.DataFrame(rng.uniform((least, 260, 0), (most, 310, 1), (400, 3)), X.columns)
    true = 350 * new["wind"] ** 3 / new["kelvin"] + rng.normal(0, 10, 400)
    return [root_mean_squared_error(true, own.predict(new)) for own in (model, booster)]
moderate, strong = errors(3, 9), errors(9, 12)
""",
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


@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
def test_a_guide_shows_what_it_claims(guide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = run_examples(guide)
    exec(CHECKS.get(guide.stem, ""), scope)
    for claim in CLAIMS[guide.stem]:
        assert eval(claim, scope), claim


def test_the_command_lines_page_has_every_option(capsys, monkeypatch):
    def help_of(*command):
        with pytest.raises(SystemExit):
            main([*command, "--help"])
        return capsys.readouterr().out

    # So that no option is wrapped at a hyphen.
    monkeypatch.setenv("COLUMNS", "1000")
    commands = re.findall(r"^    (\w+)", help_of(), re.MULTILINE)
    page = (ROOT / "docs/command-line.md").read_text("utf-8")
    sections = dict(part.split("\n", 1) for part in page.split("\n## "))
    shared = "".join(text for title, text in sections.items() if title not in commands)
    assert "select" in commands
    for command in commands:
        listed = set(OPTION.findall(sections[command] + shared))
        assert set(OPTION.findall(help_of(command))) - listed == set(), command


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
