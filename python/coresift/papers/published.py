"""The papers' own figures, for the tables that match theirs."""

from importlib import resources

import polars as pl

from coresift.papers.datasets.catalogue import CLASSIFICATION, REGRESSION
from coresift.papers.folder import Folder


def read_published(paper: str) -> pl.DataFrame:
    file = resources.files(f"coresift.papers.{paper}") / "published.csv"
    return pl.read_csv(file.read_bytes())


def caveats(folder: Folder) -> list[str]:
    """A sentence for each table whose size is not the paper's."""
    sentences = []
    for name, entry in (REGRESSION | CLASSIFICATION).items():
        used = folder.settings.get(f"table {name}")
        if used and (used["rows"], used["features"]) != entry[:2]:
            sentences.append(
                f"{name} has {used['rows']:,} rows and {used['features']:,} features here, against "
                f"{entry.rows:,} and {entry.features:,} in the paper, "
                "so its figures do not compare."
            )
    return sentences
