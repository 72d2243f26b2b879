import doctest
import re
from importlib import import_module
from pathlib import Path

import matplotlib
import pytest

import coresift

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/python.md", "docs/formulas.md", "docs/summaries.md"]
)
def test_the_examples_run(page):
    matplotlib.use("agg")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


@pytest.mark.parametrize(
    "name", [name for name in coresift.__all__ if getattr(coresift, name).__module__ == "coresift"]
)
def test_the_examples_of_classes_run(name):
    # pytest's own doctests pass over a class that names another module than its file's.
    scope = vars(import_module(f"coresift.{coresift._PUBLIC[name]}"))
    for example in doctest.DocTestFinder().find(scope[name], name, module=False, globs=dict(scope)):
        assert not doctest.DocTestRunner().run(example).failed
