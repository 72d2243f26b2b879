"""Columns' names, and their order."""

import itertools
import re
from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

import polars as pl

# polars takes these for patterns, even inside a Series' own methods, and renames an empty one.
AWKWARD = re.compile(r"(\^.*\$|\*|) *", re.DOTALL)


def inner_name(name: str) -> str:
    """Between reading and writing, a name that polars would misread has one more space."""
    return f"{name} " if AWKWARD.fullmatch(name) else name


def given_name(name: str) -> str:
    return name.removesuffix(" ") if AWKWARD.fullmatch(name) else name


def with_given_names(table: pl.DataFrame) -> pl.DataFrame:
    renamed = table.clone()
    renamed.columns = list(map(given_name, table.columns))
    return renamed


def merged_order(orders: Iterable[Sequence[str]]) -> list[str]:
    """One that agrees with all, where each line or part omits some names, or else the longest."""
    longest_first = sorted(dict.fromkeys(map(tuple, orders)), key=len, reverse=True)
    names = list(dict.fromkeys(itertools.chain(*longest_first)))
    graph = TopologicalSorter[str](dict.fromkeys(names, ()))
    for before, name in itertools.chain(*map(itertools.pairwise, longest_first)):
        graph.add(name, before)
    try:
        return names if len(names) == len(longest_first[0]) else list(graph.static_order())
    except CycleError:
        return names
