"""A results folder: its settings, and one Parquet table for each stage.

A finished cell is written at once to ``pending/STAGE/``, and these are merged into
``STAGE.parquet`` when the stage ends. A change to this layout needs a new `FORMAT_VERSION` and a
migration.
"""

import contextlib
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from coresift._core import VERSION
from coresift.support.atomic import whole_or_nothing
from coresift.support.wording import option

FORMAT_VERSION = 2
# Format 1 has no `release` column, and only this release wrote it.
FORMAT_1_RELEASE = "0.1.0"


@dataclass(frozen=True)
class Stage:
    """One kind of cell. Its row has its keys, its values, any `error`, and its `release`."""

    name: str
    keys: dict[str, Any]
    values: dict[str, Any]

    @property
    def schema(self) -> dict[str, Any]:
        return {**self.keys, **self.values, "error": pl.String, "release": pl.String}


class Folder:
    def __init__(
        self, path: Path, settings: dict[str, Any], scope: dict[str, Any], extend: bool
    ) -> None:
        """`settings` decide a cell's result, and `scope` only which cells there are."""
        self.path = path
        record = self._read_record()
        record["format_version"] = FORMAT_VERSION
        for name, value in settings.items():
            if (stored := record["settings"].setdefault(name, value)) != value:
                raise self._taken(_changed(name, stored, value))
        if scope not in record["scopes"]:
            if record["scopes"] and not extend:
                last = record["scopes"][-1]
                name = next(name for name in scope if scope[name] != last.get(name))
                other = f", or add to this one with {option('extend', True)}"
                raise self._taken(_changed(name, last.get(name), scope[name]), other)
            record["scopes"].append(scope)
        self.settings: dict[str, Any] = record["settings"]
        path.mkdir(parents=True, exist_ok=True)
        with whole_or_nothing(path / "settings.json") as draft:
            draft.write_text(json.dumps(record, indent=1) + "\n", "utf-8")

    def read(self, stage: Stage) -> pl.DataFrame:
        parts = [pl.DataFrame(schema=stage.schema)]
        for path in [*self.path.glob(f"{stage.name}.parquet"), *self._pending(stage)]:
            try:
                cells = pl.read_parquet(path, glob=False)
                if "release" not in cells.columns:
                    cells = cells.with_columns(release=pl.lit(FORMAT_1_RELEASE))
                parts.append(cells.select(list(stage.schema)))
            except pl.exceptions.PolarsError as error:
                raise ValueError(
                    f"{path} is damaged ({error}); delete it to redo its cells"
                ) from None
        return pl.concat(parts).unique(list(stage.keys), keep="last").sort(list(stage.keys))

    def add(self, stage: Stage, cell: dict[str, Any]) -> None:
        name = hashlib.sha256(repr([cell[key] for key in stage.keys]).encode()).hexdigest()[:24]
        folder = self.path / "pending" / stage.name
        folder.mkdir(parents=True, exist_ok=True)
        row = pl.DataFrame([cell | {"release": VERSION}], stage.schema)
        self._write(row, folder / f"{name}.parquet")

    def merge(self, stage: Stage) -> pl.DataFrame:
        pending, cells = self._pending(stage), self.read(stage)
        if pending:
            self._write(cells, self.path / f"{stage.name}.parquet")
        for path in pending:
            path.unlink()
        # Another stage may still have cells there.
        for folder in (self.path / "pending" / stage.name, self.path / "pending"):
            with contextlib.suppress(OSError):
                folder.rmdir()
        return cells

    def _taken(self, results: str, other: str = "") -> ValueError:
        remedy = f"choose another folder with {option('out')}{other}"
        return ValueError(f"{self.path} holds {results}; {remedy}")

    def _pending(self, stage: Stage) -> list[Path]:
        return sorted(self.path.glob(f"pending/{stage.name}/*.parquet"))

    def _write(self, cells: pl.DataFrame, path: Path) -> None:
        metadata = {"format_version": str(FORMAT_VERSION), "settings": json.dumps(self.settings)}
        with whole_or_nothing(path) as draft:
            cells.write_parquet(draft, metadata=metadata)

    def _read_record(self) -> dict[str, Any]:
        path = self.path / "settings.json"
        if not path.exists():
            if any(self.path.glob("results.parquet")) or any(self.path.glob("report.md")):
                raise self._taken("other results")
            return {"format_version": FORMAT_VERSION, "settings": {}, "scopes": []}
        try:
            record = json.loads(path.read_bytes())
            version = record["format_version"]
        except (ValueError, KeyError, TypeError):
            raise ValueError(
                f"{path} is damaged or not ours; choose another folder with {option('out')}"
            ) from None
        if version not in range(1, FORMAT_VERSION + 1):
            raise ValueError(
                f"{self.path} is in format {version}, and this coresift reads formats up to "
                f"{FORMAT_VERSION}; upgrade coresift"
            )
        return record


def _changed(name: str, before: Any, now: Any) -> str:
    return f"results with different settings: {name} was {before!r} and is now {now!r}"
