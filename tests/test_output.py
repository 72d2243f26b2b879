"""Nothing is lost on output."""

import datetime
import errno
import gc
import io
import os
import signal
import stat
import sys
import threading
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import polars as pl
import pytest

from coresift.cli import main
from coresift.support.atomic import whole_or_nothing
from file_jobs import QUICK, refusal, saved, select

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")
TABLE = pl.DataFrame(np.random.default_rng(0).random((300, 3)), ["a", "b", "y"])


@pytest.fixture
def source(tmp_path):
    TABLE.write_parquet(path := tmp_path / "in.parquet")
    return path


@contextmanager
def full_disk(room):
    import resource

    # A module that is first imported meanwhile would leave a truncated cache file.
    writes_none, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)
        sys.dont_write_bytecode = writes_none


@posix
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet", ".arrow", ".jsonl", ".xlsx"])
def test_a_full_disk_is_one_message_and_leaves_the_old_file(source, capsys, suffix):
    out = saved(source.with_name(f"out{suffix}"), "old")
    with full_disk(2000):
        message = refusal(capsys, source, "-o", out, "--keep", 290)
    if suffix == ".xlsx":
        gc.collect()
    assert os.strerror(errno.EFBIG) in message
    assert out.name in message
    assert out.read_text() == "old"
    assert len(list(source.parent.iterdir())) == 2


@posix
@pytest.mark.parametrize("buffering", [0, -1])
def test_a_short_write_to_standard_output_fails(source, capsys, monkeypatch, buffering):
    with io.TextIOWrapper(source.with_name("out").open("wb", buffering)) as stream:
        monkeypatch.setattr(sys, "stdout", stream)
        with full_disk(2000):
            assert "standard output" in refusal(capsys, source, "--keep", 290)


class Pipe(io.RawIOBase):
    def __init__(self, failure=None):
        self.taken, self.failure = b"", failure

    def writable(self):
        return True

    def write(self, data):
        if self.failure:
            raise OSError(self.failure, os.strerror(self.failure))
        self.taken += bytes(data[:100])
        return len(data[:100])


def test_a_slow_reader_gets_every_byte(source, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe := Pipe()))
    assert main(["select", str(source), "--keep", "300", *QUICK]) == 0
    assert pipe.taken.decode() == TABLE.write_csv()


JOBS = {
    "select": QUICK,
    "compare": ["--methods", "random", "--model", "ridge", "--keep", "9", "--cv", "2"],
    "formula": ["--effort", "0.01", "--max-nodes", "5", "--jobs", "1"],
}


def writes_its_json(job, source):
    record = source.with_name("outcome.json")
    return main([job, str(source), "--json", str(record), *JOBS[job]]) == 0 and record.exists()


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("name", ["stdout", "stderr"])
def test_a_closed_pipe_is_no_error_and_costs_no_other_output(source, monkeypatch, job, name):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w", buffering=1) as stream:
        monkeypatch.setattr(sys, name, stream)
        assert writes_its_json(job, source)


@pytest.mark.parametrize("job", JOBS)
def test_windows_calls_a_closed_pipe_an_invalid_argument(source, monkeypatch, job):
    stream = io.TextIOWrapper(Pipe(errno.EINVAL), write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    system = SimpleNamespace(platform="win32", stdout=stream)
    monkeypatch.setattr("coresift.support.standard_output.sys", system)
    assert writes_its_json(job, source)


def test_a_name_that_a_code_page_lacks_does_not_stop_a_formula(source, monkeypatch):
    TABLE.rename({"y": "価格"}).write_parquet(source)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe := Pipe(), "cp1252"))
    assert writes_its_json("formula", source)
    assert b"?? = " in pipe.taken


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_link_stays_and_its_file_keeps_its_mode(source, mode):
    (folder := source.with_name("elsewhere")).mkdir()
    (real := saved(folder / "data", "old")).chmod(mode)
    os.utime(real, (0, 0))
    (link := source.with_name("out.csv")).symlink_to(real)
    select(source, link)
    assert link.is_symlink()
    assert len(pl.read_csv(real)) == 150
    assert stat.S_IMODE(real.stat().st_mode) == mode
    assert real.stat().st_mtime > 0


@posix
def test_links_that_lead_nowhere(source, capsys):
    (link := source.with_name("out.csv")).symlink_to("new.csv")
    select(source, link)
    assert source.with_name("new.csv").stat().st_mode == source.stat().st_mode
    for name, target in [("loop.csv", "loop.csv"), ("far.csv", "absent/out.csv")]:
        (link := source.with_name(name)).symlink_to(target)
        assert "cannot write" in refusal(capsys, source, "-o", link)


@posix
def test_a_named_pipe_is_written_to_and_not_replaced(source):
    os.mkfifo(pipe := source.with_name("out.csv"))
    read = []
    (reader := threading.Thread(target=lambda: read.append(pipe.read_text()), daemon=True)).start()
    select(source, pipe, keep=300)
    reader.join(10)
    assert read == [TABLE.write_csv()]


def test_a_folder_that_refuses_is_asked_once(source, capsys, monkeypatch):
    """As on Windows, where `os.access` says yes to a folder that its access list closes."""
    asked = []

    def refuse(path, *_):
        asked.append(path)
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(os, "mkdir", refuse)
    monkeypatch.setattr("tempfile._os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    assert "Access is denied" in refusal(capsys, source, "-o", source.with_name("out.csv"))
    assert len(asked) == 1


def on_windows(monkeypatch, replace_file):
    kernel = SimpleNamespace(kernel32=SimpleNamespace(ReplaceFileW=replace_file))
    monkeypatch.setattr("ctypes.windll", kernel, raising=False)
    monkeypatch.setattr("coresift.support.atomic.sys", SimpleNamespace(platform="win32"))


def test_windows_keeps_the_old_file_if_the_new_one_cannot_move(tmp_path, monkeypatch):
    def fail_half_way(old, new, backup, *_):
        """As documented for ERROR_UNABLE_TO_MOVE_REPLACEMENT and its second form."""
        Path(old).rename(backup) if backup else Path(old).unlink()
        Path(new).unlink()
        return 0

    on_windows(monkeypatch, fail_half_way)
    out = saved(tmp_path / "out", "old")
    with pytest.raises(FileNotFoundError), whole_or_nothing(out) as draft:
        draft.write_text("new")
    assert [own.read_text() for own in tmp_path.iterdir()] == ["old"]


def test_windows_replaces_a_file_with_its_own_call(tmp_path, monkeypatch):
    def replace_file(old, new, *_):
        Path(old).write_text(f"{Path(new).read_text()}, with the old access list")
        return 1

    on_windows(monkeypatch, replace_file)
    with whole_or_nothing(out := saved(tmp_path / "out", "old")) as draft:
        draft.write_text("new")
        # A mode of 0o700 would cut the folder off from the permissions above it.
        (usual := tmp_path / "usual").mkdir()
        assert draft.parent.stat().st_mode == usual.stat().st_mode
    assert out.read_text() == "new, with the old access list"


def cells_in_workbook(source):
    select(source, out := source.with_name("out.xlsx"), keep=2)
    return list(openpyxl.load_workbook(out).active.values)[1][:-1]


def test_a_workbook_loses_no_digit(tmp_path):
    moment = datetime.datetime(2024, 1, 2, 3, 4, 5, 6)
    pairs = [
        (0.1 + 0.2, 0.30000000000000004),
        (1.2345678901234567e-300, 1.2345678901234567e-300),
        (2**53 + 1, "9007199254740993"),
        (Decimal("1.25"), 1.25),
        (Decimal("0.12345678901234567891"), "0.12345678901234567891"),
        (moment, "2024-01-02T03:04:05.000006"),
        (moment.replace(microsecond=0, tzinfo=datetime.UTC), "2024-01-02T03:04:05.000000+00:00"),
    ]
    table = pl.DataFrame({str(n): [given] * 2 for n, (given, _) in enumerate(pairs)})
    table.with_columns(y=pl.Series([0, 1])).write_parquet(source := tmp_path / "in.parquet")
    assert cells_in_workbook(source) == tuple(cell for _, cell in pairs)
    row = "0.12345678901234567891,1.000000000000000056e-01,0.30000000000000004"
    source = saved(tmp_path / "in.csv", f"a,b,c,y\n{row},0\n{row},1\n")
    assert cells_in_workbook(source) == ("0.12345678901234567891", 0.1, 0.1 + 0.2)
