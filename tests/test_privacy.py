"""No input is destroyed, and neither rows nor credentials reach those who should not see them."""

import contextlib
import io
import os
import stat
import sys

import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake

from coresift.cli import main
from coresift.files.lake.addresses import without_secrets
from file_jobs import refusal, saved, select

TEXT = "a,y\n" + "".join(f"{nth},{nth % 2}\n" for nth in range(40))
posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has access lists instead")


@pytest.fixture(autouse=True)
def usual_mask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@posix
@pytest.mark.parametrize(
    ("own", "folder", "copy"),
    [(0o600, 0o755, 0o600), (0o640, 0o755, 0o640), (0o644, 0o700, 0o600), (0o444, 0o755, 0o644)],
)
def test_rows_are_no_more_readable_than_their_source(tmp_path, own, folder, copy):
    (tmp_path / "in").mkdir(folder)
    (source := saved(tmp_path / "in/t.csv", TEXT)).chmod(own)
    output, history = saved(tmp_path / "kept.csv", "old"), tmp_path / "history"
    select(source, output, "--previous", history)
    assert (mode(output), mode(history)) == (copy, copy)
    # The stored rows stay private beside a batch that is not.
    batch = saved(tmp_path / "open.csv", "a,y\n50,0\n51,1\n")
    select(batch, later := tmp_path / "later.parquet", "--previous", history)
    assert (mode(later), mode(history)) == (copy, copy)


@posix
def test_the_explanation_and_the_report_are_private_too(tmp_path, small_models):
    (source := saved(tmp_path / "t.csv", TEXT)).chmod(0o600)
    why, page = tmp_path / "why.csv", tmp_path / "page.html"
    select(source, tmp_path / "kept.csv", "--explain", why, "--report", page)
    assert (mode(why), mode(page), mode(tmp_path / "outcome.json")) == (0o600, 0o600, 0o600)


@posix
def test_a_tuned_setting_is_private_too(tmp_path):
    (source := saved(tmp_path / "t.csv", TEXT)).chmod(0o600)
    record = tmp_path / "best.json"
    assert (
        main(["tune", str(source), "--model", "ridge", "--trials", "2", "--json", str(record)]) == 0
    )
    assert mode(record) == 0o600


@posix
def test_rows_from_a_bucket_are_private(bucket, tmp_path):
    saved(bucket / "t.csv", TEXT)
    select(f"s3://{bucket.name}/t.csv", output := tmp_path / "kept.csv")
    assert mode(output) == 0o600


@posix
def test_standard_input_is_not_replaced(tmp_path, monkeypatch, capsys):
    source = saved(tmp_path / "t.csv", TEXT)
    with source.open() as redirected:
        piped = io.TextIOWrapper(io.BytesIO(TEXT.encode()))
        for stream, option in ((redirected, "--json"), (piped, "-o")):
            monkeypatch.setattr(sys, "stdin", stream)
            assert "it is the input" in refusal(capsys, "-", option, source)
    with source.open("a") as appended, contextlib.redirect_stdout(appended):
        assert "it is the input" in refusal(capsys, source)
    assert source.read_text() == TEXT


def test_nothing_is_written_inside_a_delta_table(tmp_path, capsys):
    write_deltalake(table := tmp_path / "t", pl.read_csv(TEXT.encode()))
    [old] = DeltaTable(table).file_uris()
    write_deltalake(table, pl.read_csv(TEXT.encode()), mode="overwrite")
    [current], entry = DeltaTable(table).file_uris(), table / f"_delta_log/{2:020}.json"
    for option, path in (("-o", current), ("-o", old), ("--json", entry), ("--previous", old)):
        assert "cannot write" in refusal(capsys, table, option, path)
    assert len(pl.read_delta(table, version=0)) == len(pl.read_delta(table)) == 40


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("https://TOKEN@host/t.csv", "https://host/t.csv"),
        ("https://me:p@ss@host:8/t.csv?TOKEN", "https://host:8/t.csv"),
        ("https://host/t.csv?a=b/c&sig=d'e#f", "https://host/t.csv"),
        ("https://host:8/me@work/t.csv", "https://host:8/me@work/t.csv"),
        ("s3://KEY:SE/CRET@bucket/t", "s3://bucket/t"),
        ("s3://bucket/part-?.csv", "s3://bucket/part-?.csv"),
        ("abfss://box@account/t?sig=TOKEN", "abfss://box@account/t"),
        ("hf://datasets/me/t@main/a", "hf://datasets/me/t@main/a"),
    ],
)
def test_an_address_is_shown_without_its_secrets(address, shown):
    for sentence in ("{}", "cannot read {}: gone", "coresift select '{}' --keep 5"):
        assert without_secrets(sentence.format(address)) == sentence.format(shown)


def test_an_address_as_an_output_is_not_echoed(tmp_path, capsys):
    source = saved(tmp_path / "t.csv", TEXT)
    assert "TOKEN" not in refusal(capsys, source, "--previous", "https://TOKEN@127.0.0.1/h")
