"""Which files make up a table. The rules are the same for folders, patterns and stores.

Each file is taken, skipped by a convention of those who write such tables, or named to the user.
"""

import os
import re
import warnings
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from coresift.files import formats
from coresift.files.lake.addresses import is_remote, without_secrets
from coresift.files.lake.logged import refuse_logged
from coresift.files.lake.storage import File, as_one_file, files_under
from coresift.support.wording import listed

# Of a folder's files, only those of the first kind that it has are taken.
KINDS = (
    (".parquet", ".parq", ".pq"),
    (".csv", ".tsv", ".jsonl", ".ndjson"),
    (".arrow", ".feather", ".ipc"),
    (".json",),
    # Hive's files have no suffix.
    ("",),
)
PARQUET, TEXT, ARROW, JSON, BARE, OTHER = range(6)
PACKED = r"\.(gz|zst|bz2|xz|lz4)$"
# Writers hide their bookkeeping and their unfinished files, but a column's name may start so too.
HIDDEN = r"[._][^=]*|.*(_\$folder\$|\._COPYING_)"
# Folders that hold parts of the table itself.
PARTITION = r".*=.*|HIVE_UNION_SUBDIR_\d+"
WILDCARD = r"[*?\[]"
SPLITS = [rf"(?i)(?<![a-z])({word})(?![a-z])" for word in ("train(ing)?", "test|val(id(ation)?)?")]


class Listing(NamedTuple):
    files: list[File]
    notes: list[str]


class Pattern(NamedTuple):
    """A folder, and the names that lead from it to the files or folders that are meant."""

    top: str
    names: list[str]

    @classmethod
    def of(cls, text: str) -> "Pattern":
        names = (text if is_remote(text) else text.replace(os.sep, "/")).rstrip("/").split("/")
        wild = [nth for nth, name in enumerate(names) if re.search(WILDCARD, name)]
        if not wild or (not is_remote(text) and Path(text).exists()):
            return cls("/".join(names) or "/", [])
        return cls("/".join(names[: wild[0]]) or ("/" if wild[0] else "."), names[wild[0] :])

    def rest(self, path: list[str]) -> list[str] | None:
        """What is left of `path` after the longest start that matches, if any does."""
        ends = [end for end in range(len(path) + 1) if len(self.names) in self._after(path[:end])]
        return path[ends[-1] :] if ends else None

    def leads_on(self, path: list[str]) -> bool:
        if any(re.fullmatch(HIDDEN, name) and not self._asks_for(name) for name in path):
            return False
        return bool(self._after(path)) or self.rest(path) is not None

    def _asks_for(self, hidden: str) -> bool:
        return any(
            name[0] == hidden[0] and fnmatchcase(hidden, name) for name in self.names if name
        )

    def _after(self, path: list[str]) -> set[int]:
        """How many of `names` may have been used up by `path`."""
        names, places = self.names, {0}
        for step in [None, *path]:
            if step is not None:
                places = {
                    place + (names[place] != "**")
                    for place in places
                    if place < len(names) and fnmatchcase(step, names[place])
                }
            for place, name in enumerate(names):
                places |= {place + 1} if name == "**" and place in places else set()
        return places


def list_table(names: Sequence[str]) -> Listing:
    """The files of each folder or pattern are in natural order: part.2 comes before part.10."""
    files, left_out, alone = list[File](), list[str](), list[str]()
    for name in names:
        if file := as_one_file(name):
            files.append(file)
            alone.append(name)
        else:
            taken, others = _list(name)
            files, left_out = files + sorted(taken, key=_natural), left_out + others
    # A shell expands a pattern before we see it, and sorts by letter.
    if len(alone) > 1:
        refuse_logged([name for name in alone if not name.startswith("http")], [], "")
    files = sorted(files, key=_natural) if files == sorted(files) else files
    distinct = _without_links(files)
    notes = [f"without {listed(left_out, 3)}"] * bool(left_out)
    if len(distinct) < len(files):
        notes.append(f"{len(files) - len(distinct):,} links or repeats counted once")
    _warn_of_splits([without_secrets(file.address) for file in distinct])
    return Listing(distinct, notes)


def would_join(name: str, path: Path, part: Path) -> bool:
    """Whether a new file at `path` would be taken, beside or in place of those like `part`."""
    if is_remote(name) or Path(name).is_file():
        return False
    pattern, path = Pattern.of(name), path.resolve()
    if not path.is_relative_to(top := Path(pattern.top).resolve()):
        return False
    inside = list(path.relative_to(top).parts)
    is_meant = pattern.leads_on(inside) and pattern.rest(inside) is not None
    # A name that says nothing is that of a Parquet file of ours.
    kind = PARQUET if (kind := _kind_of_name(path.name)) >= BARE else kind
    return is_meant and path.suffix != ".xlsx" and kind <= _kind(File.at(str(part)))


def is_parquet(file: File) -> bool:
    with file.opened() as stream:
        return formats.is_parquet(stream.read(formats.START_BYTES))


def _list(name: str) -> tuple[list[File], list[str]]:
    """The files that are taken, and the names of those that are left out."""
    pattern, is_local = Pattern.of(name), not is_remote(name)
    # A store lists everything anyway, and its logs are among that.
    seen = list(files_under(pattern.top, pattern.leads_on if is_local else lambda _: True))
    found: dict[File, tuple[bool, int]] = {}
    for file in seen:
        path = _inside(file, pattern.top)
        if pattern.leads_on(path) and (rest := pattern.rest(path)) is not None:
            is_far = not all(re.fullmatch(PARTITION, folder) for folder in rest[:-1])
            # A writer leaves an empty file for no rows, but an empty Parquet file is damaged.
            if (file.size or _kind_of_name(file.address) == PARQUET) and (
                (kind := _kind(file)) < OTHER or not rest
            ):
                found[file] = is_far, kind
            elif file.size:
                found[file] = True, OTHER + 1
    addresses = [] if is_local else [file.address for file in seen]
    refuse_logged([file.address for file in found], addresses, pattern.top)
    # A file such as LICENSE or schema.json at the top must not hide the subfolders' parts.
    first = min(found.values(), key=lambda one: (max(one[1], ARROW), one), default=None)
    if first is None or first[1] > OTHER:
        kinds = " of Parquet, CSV, JSON Lines or Arrow in" * bool(found or Path(name).is_dir())
        raise ValueError(f"there is no file{kinds} {without_secrets(name)}")
    names = {file: "/".join(_inside(file, pattern.top)) for file in found if found[file] != first}
    if tables := [name for file, name in names.items() if found[file][1] < BARE]:
        warnings.warn(
            f"{without_secrets(name)} also holds {listed(tables, 3)}, of another kind or in a "
            "subfolder, and not read; a pattern such as 'FOLDER/**/*.csv' names other files",
            stacklevel=1,
        )
    return [file for file in found if file not in names], list(names.values())


def _inside(file: File, top: str) -> list[str]:
    if is_remote(top):
        return file.address.removeprefix(top).strip("/").split("/")
    return list(Path(file.address).relative_to(top).parts)


def _kind_of_name(name: str) -> int:
    suffix = Path(re.sub(PACKED, "", name.lower())).suffix
    return next((kind for kind, suffixes in enumerate(KINDS) if suffix in suffixes), OTHER)


def _kind(file: File) -> int:
    kind = _kind_of_name(file.address)
    return PARQUET if kind >= BARE and is_parquet(file) else kind


def _natural(file: File) -> list[object]:
    pieces = re.split(r"(\d+)", file.address)
    return [int(piece) if nth % 2 else piece for nth, piece in enumerate(pieces)]


def _without_links(files: list[File]) -> list[File]:
    """Each file once, where possible under its own name."""
    chosen: dict[str, int] = {}
    for nth, file in enumerate(files):
        real = file.address if is_remote(file.address) else os.path.realpath(file.address)
        if real not in chosen or real == str(Path(file.address).absolute()):
            chosen[real] = nth
    return [files[nth] for nth in sorted(chosen.values())]


def _warn_of_splits(addresses: list[str]) -> None:
    shared = os.path.commonprefix(addresses).replace(os.sep, "/").rfind("/") + 1  # noqa: RUF071
    train, test = (
        [name[shared:] for name in addresses if re.search(split, name[shared:])] for split in SPLITS
    )
    if train and (test := [name for name in test if name not in train]):
        warnings.warn(
            f"{train[0]!r} and {test[-1]!r} look like a train and a test split, but are read as "
            "one table; name only the training files",
            stacklevel=1,
        )
