"""Which files make up a table. The rules are the same for folders, patterns and stores.

Each file is taken, skipped by a convention of those who write such tables, or holds no rows.
"""

import os
import re
import warnings
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from wcmatch import glob

from coresift.files import formats
from coresift.files.lake.addresses import is_remote, is_web, shown
from coresift.files.lake.logged import refuse_logged
from coresift.files.lake.storage import File, as_one_file, files_under
from coresift.support.wording import listed

# A folder's parts are all of one kind.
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
MATCHING = glob.GLOBSTAR | glob.DOTGLOB | glob.CASE | glob.FORCEUNIX
# Whatever their lines look like.
NO_ROWS = r"(?i)(readme|licen[cs]e|notice).*|.*\.(md|rst|py|r|sql|sh|ya?ml|toml|log|names)"
WORD = r"(?i)(?<![a-z])({})(_?set|data)?(?![a-z])"
TRAIN = WORD.format("train(ing)?")
TEST = WORD.format("test(ing)?|val(id(ation)?)?|dev|eval(uation)?|hold_?out")
# Beside any other name.
SURELY_TEST = r"(?i)(^|/)(split=)?(test|validation|holdout)([-_]?\d+)?[-./]"


class Listing(NamedTuple):
    files: list[File]
    notes: list[str]
    found_in: dict[str, str]
    """For each file that was not named itself, by its address: the folder or the pattern."""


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
        ends = [end for end in range(len(path) + 1) if _matches(path[:end], self.names)]
        return path[ends[-1] :] if ends else None

    def leads_on(self, path: list[str]) -> bool:
        if any(re.fullmatch(HIDDEN, name) and not self._asks_for(name) for name in path):
            return False
        starts = (self.names[:end] for end in range(1, len(self.names)))
        return self.rest(path) is not None or any(_matches(path, start) for start in starts)

    def _asks_for(self, hidden: str) -> bool:
        return any(
            name[0] == hidden[0] and fnmatchcase(hidden, name) for name in self.names if name
        )


def _matches(path: list[str], names: list[str]) -> bool:
    if not (path and names):
        return not path and set(names) <= {"**"}
    return glob.globmatch("/".join(path) + "/", "/".join(names), flags=MATCHING)


def list_table(names: Sequence[str]) -> Listing:
    """The files of each folder or pattern are in natural order: part.2 comes before part.10."""
    files, left_out, alone, found_in = list[File](), list[str](), list[str](), dict[str, str]()
    for name in names:
        if file := as_one_file(name):
            files.append(file)
            alone.append(name)
        else:
            taken, others = _list(name)
            files, left_out = files + sorted(taken, key=_natural), left_out + others
            found_in |= {file.address: name for file in taken}
    if len(alone) > 1:
        refuse_logged([name for name in alone if not is_web(name)], [], "")
    if len(names) > 1:
        _check_named_splits([shown(file.address) for file in files])
    # A shell expands a pattern before we see it, and sorts by letter.
    addresses = [file.address for file in files]
    is_by_letter = addresses == sorted(addresses)
    distinct = _without_links(sorted(files, key=_natural) if is_by_letter else files)
    notes = [f"without {listed(left_out, 3)}"] * bool(left_out)
    if len(distinct) < len(files):
        notes.append(f"{len(files) - len(distinct):,} links or repeats counted once")
    return Listing(distinct, notes, found_in)


def check_outside(output: Path, tables: Sequence[str]) -> None:
    """Refuse an output that would be among the files that the `tables` stand for."""
    for name in (own for own in tables if not (is_remote(own) or Path(own).is_file())):
        pattern, path = Pattern.of(name), output.resolve()
        if path.is_relative_to(top := Path(pattern.top).resolve()):
            inside = list(path.relative_to(top).parts)
            if pattern.leads_on(inside) and pattern.rest(inside) is not None:
                raise ValueError(
                    f"cannot write {output}: the next run would read it as a part of {name}; put "
                    "it elsewhere, or start its name with _"
                )


def is_parquet(file: File) -> bool:
    return formats.is_parquet(_start(file))


def _start(file: File) -> bytes:
    with file.opened() as stream:
        return stream.read(formats.GLANCED_BYTES)


def _list(name: str) -> tuple[list[File], list[str]]:
    """The files that are taken, and the names of the others, which hold no rows."""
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
        raise ValueError(f"there is no file{kinds} {shown(name)}")
    paths = {file: "/".join(_inside(file, pattern.top)) for file in sorted(found, key=_natural)}
    taken = {file: path for file, path in paths.items() if found[file] == first}
    others = {file: path for file, path in paths.items() if file not in taken}
    if tables := [path for file, path in others.items() if _holds_rows(file)]:
        example = next(iter(taken.values()))
        raise ValueError(
            f"{shown(name)} holds tables of several kinds or in several folders, such as "
            f"{example!r} and {tables[0]!r}; name the parts with a pattern, such as "
            f"{_patterns(shown(pattern.top), example, tables[0])}"
        )
    if splits := _splits(list(taken.values())):
        raise ValueError(
            f"{splits[0]!r} and {splits[1]!r} in {shown(name)} look like a training and a test "
            "split; name only the training files, as in "
            f"'{shown(pattern.top)}/{_like(splits[0])}'"
        )
    return list(taken), list(others.values())


def _holds_rows(file: File) -> bool:
    name = file.address.replace(os.sep, "/").rpartition("/")[2]
    # Spark's part of one row is a single line of JSON, like any document.
    if _kind_of_name(name) < JSON or name.startswith("part-"):
        return True
    return not re.fullmatch(NO_ROWS, name) and formats.starts_a_table(_start(file))


def _patterns(top: str, *paths: str) -> str:
    """One for each file's kind, or one for each depth if they are of one kind."""
    suffixes, depths = list(map(_suffix, paths)), ["*/" * path.count("/") for path in paths]
    depths = [depths[0], "**/"] if len(set(suffixes)) == 1 else depths
    patterns = (f"'{top}/{depth}*{suffix}'" for depth, suffix in zip(depths, suffixes, strict=True))
    return " or ".join(dict.fromkeys(patterns))


def _suffix(path: str) -> str:
    bare = re.sub(PACKED, "", path)
    return Path(bare).suffix + path.removeprefix(bare)


def _like(path: str) -> str:
    """A pattern for the files that are named like it but for their numbers."""
    bare = path.removesuffix(_suffix(path))
    return re.sub(r"\d[^/]*", "*", bare) + _suffix(path)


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


def _splits(addresses: list[str]) -> tuple[str, str] | None:
    """A file of training rows and a file of test rows, if their names show both."""
    shared = os.path.commonprefix(addresses).replace(os.sep, "/").rfind("/") + 1  # noqa: RUF071
    train = [own for own in addresses if re.search(TRAIN, own[shared:])]
    test = [own for own in addresses if re.search(TEST if train else SURELY_TEST, own[shared:])]
    train = sorted(set(train or addresses) - set(test))
    return (train[0], test[0]) if train and test else None


def _check_named_splits(addresses: list[str]) -> None:
    """Names in alphabetical order may have come from a shell's pattern. Others are meant."""
    if splits := _splits(addresses):
        problem = f"{splits[0]!r} and {splits[1]!r} look like a training and a test split"
        if addresses == sorted(addresses):
            raise ValueError(
                f"{problem}; name only the training files, or, to merge them on purpose, name "
                "the files out of alphabetical order"
            )
        warnings.warn(f"{problem}, but are read as one table", stacklevel=1)
