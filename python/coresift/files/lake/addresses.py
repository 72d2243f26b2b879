"""Finding a table's files, in a folder or an object store, without showing any credentials."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa

from coresift.files import formats

PARQUET = (".parquet", ".parq", ".pq")
TEXT = (".csv", ".tsv", ".jsonl", ".ndjson")
OTHERS = (".arrow", ".feather", ".ipc")
PACKED = r"\.(gz|zst|bz2|xz|lz4)$"
# Names that data tools give to their bookkeeping, unless the name is a key=value folder's.
HIDDEN = r"(^|/)[._][^/=]*(/|$)"
# These tables keep files whose rows have been deleted, which only their logs tell.
LOGGED = {"_delta_log": "scan_delta", "metadata/*.metadata.json": "scan_iceberg"}
SECRET_VARIABLE = r"(?i)^(aws|azure|google|gcs|hf)_.*(key|secret|token|password|account$)"
FILE_COLUMN = "\0file"


def is_remote(address: str) -> bool:
    return re.match(r"[a-z][a-z0-9]+://", address) is not None


def is_parquet(address: str) -> bool:
    if is_remote(address):
        return not re.sub(PACKED, "", without_secrets(address).lower()).endswith(TEXT)
    return formats.is_parquet(Path(address))


def without_secrets(text: str) -> str:
    """Without what an address holds before its host or after its path, or keys from outside."""
    # Azure's abfs://container@account has no password, and so no colon.
    text = re.sub(r"(://)[^/\s]*:[^/\s]*@", r"\1", text)
    text = re.sub(r"(\?|%3F)[\w.-]+(=|%3D)[^\s'\"]*", "", text)
    for name, value in os.environ.items():
        if re.match(SECRET_VARIABLE, name) and len(value) > 3:
            text = text.replace(value, "***")
    return text


@contextmanager
def reading(address: str) -> Iterator[None]:
    """Name the file in any error."""
    try:
        yield
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        pa.ArrowException,
        OSError,
    ) as error:
        # A store's answer may quote the request, with credentials from any source.
        cause = re.split(r"<[?\w]|\n|\{", str(error))[0].rstrip(": ")
        raise ValueError(without_secrets(f"cannot read {address}: {cause}")) from None


def scan_lines(address: str, **options: object) -> pl.LazyFrame:
    """Text as one column, with its lines unchanged."""
    return pl.scan_csv(
        address,
        has_header=False,
        separator="\0",
        quote_char=None,
        schema={"line": pl.String},
        **options,  # type: ignore[arg-type]
    )


def find_files(tables: Sequence[str]) -> list[str]:
    """The files of each folder or pattern are in natural order: part.2 comes before part.10."""
    found: list[str] = []
    for name in tables:
        own = _find_remote(name) if is_remote(name) else _find_local(name)
        if not own:
            raise ValueError(f"there is no file {without_secrets(name)}")
        found += sorted(own, key=_natural)
    # A shell sorts what it expands by letter.
    return list(dict.fromkeys(sorted(found, key=_natural) if found == sorted(found) else found))


def _natural(address: str) -> list[object]:
    return [int(own) if nth % 2 else own for nth, own in enumerate(re.split(r"(\d+)", address))]


def _find_local(name: str) -> list[str]:
    if (folder := Path(name)).exists() and not folder.is_dir():
        return [name]
    if not folder.exists():
        # Path.glob takes no absolute pattern.
        matches = glob.glob(name, recursive=True)  # noqa: PTH207
        # With **, a folder's files match by themselves.
        matches = [own for own in matches if "**" not in name or Path(own).is_file()]
        matches = [own for own in matches if not re.search(HIDDEN, Path(own).name)]
        return [
            found
            for own in matches
            for found in (_find_local(own) if Path(own).is_dir() else [own])
        ]
    for mark, scan in LOGGED.items():
        if any(folder.glob(mark)):
            raise _logged_table(name, scan)
    inside = [
        (Path(parent) / own).relative_to(folder).as_posix()
        for parent, _, names in os.walk(folder, followlinks=True)
        for own in names
    ]
    if not (chosen := _data_files(inside)):
        raise ValueError(f"there is no file of Parquet, CSV, JSON Lines or Arrow in {name}")
    return [str(folder / own) for own in chosen]


def _data_files(inside: list[str]) -> list[str]:
    """Of one kind, and from ordinary folders only if there are none outside them."""
    inside = [own for own in inside if not re.search(HIDDEN, own)]
    near = [own for own in inside if all("=" in folder for folder in own.split("/")[:-1])]
    for names in (near, inside):
        # Hive's own files have no suffix.
        for suffixes in (PARQUET, TEXT, OTHERS, ("",)):
            if chosen := [own for own in names if _suffix(own) in suffixes]:
                return chosen
    return []


def _suffix(name: str) -> str:
    return Path(re.sub(PACKED, "", name.lower())).suffix


def _find_remote(name: str) -> list[str]:
    if name.startswith("http"):
        return [name]
    if re.search(r"[*?\[]", name):
        return [own for own in _listed(name) if not re.search(HIDDEN, own.rpartition("/")[2])]
    # Spark's folders are often named like files.
    folder = name.rstrip("/") + "/"
    for pattern in ("*.parquet", "*.csv*"):
        inside = [own.removeprefix(folder) for own in _listed(f"{folder}**/{pattern}")]
        if any(own.startswith("_delta_log/") for own in inside):
            raise _logged_table(name, LOGGED["_delta_log"])
        if inside:
            return [folder + own for own in _data_files(inside)]
    return [name] if _suffix(name) else []


def _listed(pattern: str) -> list[str]:
    """polars has no call that lists a store, but it tells which file each row came from."""
    with reading(pattern):
        if is_parquet(pattern.rstrip("*")):
            scan = pl.scan_parquet(
                pattern,
                schema={},
                extra_columns="ignore",
                hive_partitioning=False,
                include_file_paths=FILE_COLUMN,
            )
        else:
            scan = scan_lines(pattern, include_file_paths=FILE_COLUMN)
        return scan.select(FILE_COLUMN).unique().collect(engine="streaming").to_series().to_list()


def _logged_table(name: str, scan: str) -> ValueError:
    return ValueError(
        f"{name} is a table with a log, so some of its files may be out of date; in Python, pass "
        f"polars.{scan}({name!r}) to coresift.select"
    )
