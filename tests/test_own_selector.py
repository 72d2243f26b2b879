"""A selector written outside the package."""

import io

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge

from coresift import (
    AutoSelector,
    Selection,
    Selector,
    SelectThenFit,
    check_selector,
    compare,
    select,
)
from coresift.cli import main

X, Y = make_regression(100, 3, noise=1, random_state=0)


class Largest(Selector):
    def __init__(self, keep=0.1, task="auto", random_state=None):
        self.keep, self.task, self.random_state = keep, task, random_state

    def choose(self, problem, context):
        return Selection(np.argsort(problem.features[:, 0])[-context.count :])


class Repeats(Largest):
    def choose(self, problem, context):
        return Selection(np.zeros(context.count, int))


def choosing(choose, **declared):
    hook = {"choose": lambda self, problem, context: choose(problem, context.count)}
    return type("Mine", (Largest,), hook | declared)()


def test_it_passes_the_check_and_works_wherever_ours_do(tmp_path, capsys):
    check_selector(Largest())
    largest = np.sort(np.argsort(X[:, 0])[-10:]).tolist()
    assert SelectThenFit(Largest(), Ridge()).fit(X, Y).selector_.sample_indices_.tolist() == largest
    results = compare(X, Y, [Largest()], estimator=Ridge(), keep=9, cv=2)
    assert results.filter(method="Largest")["size"].to_list() == [9, 9]

    pl.DataFrame(X).with_columns(y=Y).write_csv(table := tmp_path / "table.csv")
    command = ["select", str(table), "--holdout", "0", "--method"]
    assert main([*command, "test_own_selector:Largest"]) == 0
    assert pl.read_csv(io.StringIO(capsys.readouterr().out))["y"].to_list() == Y[largest].tolist()
    assert main([*command, "test_own_selector:Repeats"]) == 2
    assert "Repeats chose repeated rows" in capsys.readouterr().err
    assert main(["compare", str(table), "--cv", "2", "--methods", "test_own_selector:Largest"]) == 0


def test_the_base_makes_room_for_rows_that_must_be_kept():
    order = np.argsort(X[:, 0])
    kept = Largest().fit(X, Y, always_keep=order[[0, -1]]).sample_indices_
    assert set(kept) == {order[0], *order[-9:]}


@pytest.mark.parametrize(
    ("choose", "message"),
    [
        (lambda problem, count: Selection([1, 1]), "Mine chose repeated rows, such as row 1"),
        (lambda problem, count: Selection([len(problem)]), r"Mine chose row \d+, out of range"),
        (lambda problem, count: Selection([-1]), "Mine chose row -1"),
        (lambda problem, count: Selection(np.arange(count + 1)), "Mine chose too many rows"),
        (lambda problem, count: Selection([]), "Mine chose no rows"),
        (lambda problem, count: Selection(problem.features[:, 0] > 2), "Mine must choose 1-D row"),
        (
            lambda problem, count: Selection([1], [-1.0]),
            "Mine must give each row one finite weight",
        ),
        (lambda problem, count: np.arange(count), "Mine.choose must return a Selection"),
        (lambda problem, count: problem.features.fill(0), "read-only"),
    ],
)
def test_a_wrong_choice_is_an_error_that_names_the_selector(choose, message):
    with pytest.raises(ValueError, match=message):
        choosing(choose).fit(X, Y)
    with pytest.raises(AssertionError, match=message):
        check_selector(choosing(choose))


def first_rows(problem, count):
    return Selection(np.argsort(problem.target.values, kind="stable")[:count])


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (choosing(lambda problem, count: Selection(np.arange(count - 1))), "exactly keep rows"),
        (
            choosing(
                lambda problem, count: Selection(
                    np.random.default_rng().permutation(len(problem))[:count]
                )
            ),
            "one seed must give one result",
        ),
        (choosing(first_rows, keeps_classes=True), "keep a row of each"),
        (choosing(first_rows, gives_weights=True), "declares gives_weights"),
        (choosing(first_rows, builds_around=True), "always_keep must be kept"),
        (Ridge(), "instance of a Selector"),
    ],
)
def test_the_check_holds_a_selector_to_what_it_declares(selector, message):
    with pytest.raises(AssertionError, match=message):
        check_selector(selector)


def test_a_task_that_is_not_declared_is_refused_and_not_checked():
    check_selector(selector := choosing(first_rows, tasks=("regression",), keeps_classes=True))
    with pytest.raises(ValueError, match="Mine is for regression, not classification"):
        selector.fit(X, Y > 0)


def test_without_a_model_the_selectors_own_estimator_judges():
    method = AutoSelector(Ridge(), max_evaluations=3)
    assert select(X, target=Y, method=method, keep=10).to_dict()["model"] == "Ridge"
