"""What a selection job found."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from coresift.jobs.choosing import Choice
from coresift.jobs.table import Table
from coresift.judging.verdict import Verdict


@dataclass
class Result:
    table: Table
    choice: Choice
    facts: list[str]
    """What was read, and what was kept."""
    verdict: Verdict | None = None
    notes: list[str] = field(default_factory=list)

    def cells(self) -> Iterator[pl.DataFrame]:
        """The kept rows as they came, a part at a time, with any new weights in their column."""
        source, name, done = self.table.source, self.table.weight_name, 0
        rows, weights, selector = self.choice
        is_reweighted = name and selector and selector.gives_weights
        if is_reweighted:
            source.form.numbers_as_text = [
                own for own in source.form.numbers_as_text if own != name
            ]
        for part in source.cells(self.table.rows[rows]):
            if is_reweighted and weights is not None:
                part = part.with_columns(pl.Series(name, weights[done : done + len(part)]))
            done += len(part)
            yield part
