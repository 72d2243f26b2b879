"""A table that is corrected, expires and gets erasure requests, between runs with `previous`."""

import datetime
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog

from coresift import RandomSample, forget, select
from coresift.cli import main
from coresift.files.lake import delta, marks
from coresift.files.lake.history import History
from coresift.jobs import lake
from coresift.learners import teaching
from file_jobs import refusal, saved

FIXTURES = Path(__file__).parent / "fixtures"
QUICK = {"target": "y", "method": "random", "model": "ridge", "holdout": 0, "n_jobs": 1}


def people(start, count, day=0):
    numbers = np.arange(start, start + count)
    return pl.DataFrame(
        {
            "email": [f"person{own}@example.org" for own in numbers],
            "day": np.broadcast_to(day, count).astype(np.int64),
            "x": np.sin(numbers),
            "y": numbers % 3 // 2,
        }
    )


def run(table, previous, **options):
    return select(table, previous=previous, **QUICK | {"keep": 2} | options)


def total(table, previous, **options):
    return run(table, previous, **options).to_dict()["input"]["rows"]


def all_text(path):
    """Its bytes, and its cells and dictionaries, which compression would hide."""
    return path.read_bytes().decode("latin-1") + str(pq.read_table(path).to_pydict())


@pytest.fixture
def history(tmp_path):
    return tmp_path / "history.parquet"


@pytest.fixture
def small_pool(monkeypatch):
    monkeypatch.setattr(lake, "WHOLE_FACTOR", 1)
    monkeypatch.setattr(lake, "LEAST_STORED_ROWS", 100)


class Files:
    """Named one at a time, whenever one has changed."""

    def __init__(self, folder):
        self.folder, self.parts, self.changed = folder, {}, []
        folder.mkdir()

    def append(self, rows):
        self.save(self.folder / f"{len(self.parts)}.csv", rows)

    def correct(self, emails):
        flipped = pl.when(pl.col("email").is_in(emails)).then(1 - pl.col("y")).otherwise("y")
        self.rewrite(emails, lambda rows: rows.with_columns(y=flipped))

    def delete(self, emails):
        self.rewrite(emails, lambda rows: rows.filter(~pl.col("email").is_in(emails)))

    def rewrite(self, emails, change):
        for path, rows in self.parts.items():
            if rows["email"].is_in(emails).any():
                self.save(path, change(rows))

    def save(self, path, rows):
        self.parts[path] = rows
        self.changed.append(path)
        rows.write_csv(path)

    def names(self, everything):
        changed, self.changed = self.changed, []
        return list(self.parts) if everything else changed or list(self.parts)[-1:]


class Folder(Files):
    def names(self, everything):
        return self.folder


class Delta:
    def __init__(self, folder):
        self.folder = folder

    def append(self, rows):
        write_deltalake(self.folder, rows, mode="append")

    def correct(self, emails):
        DeltaTable(self.folder).update({"y": "1 - y"}, predicate=f"email in ({str(emails)[1:-1]})")

    def delete(self, emails):
        DeltaTable(self.folder).delete(f"email in ({str(emails)[1:-1]})")

    def names(self, everything):
        return self.folder


@pytest.mark.parametrize("is_sampled", [False, True])
@pytest.mark.parametrize("kind", [Files, Folder, Delta])
def test_the_pool_follows_the_live_table(tmp_path, history, monkeypatch, kind, is_sampled):
    if is_sampled:
        monkeypatch.setattr(lake, "LEAST_STORED_ROWS", 25)
    rng, source = (
        np.random.default_rng([is_sampled, len(kind.__name__)]),
        kind(tmp_path / "t"),
    )
    table, erased, everyone, window, day = people(0, 1).clear(), [], set(), 100, 0
    steps = ["append", "append", "correct", "delete", "erase", "window", "repeat"]
    for step in ["append", *rng.permutation(steps), *rng.choice(steps, 4)]:
        chosen, before = (
            table["email"].sample(min(9, len(table)), seed=rng.integers(99)).to_list(),
            window,
        )
        if step == "append":
            rows = people(len(everyone), 120, (day := day + 3) + rng.integers(4, size=120))
            source.append(rows)
            table, everyone = pl.concat([table, rows]), everyone.union(rows["email"])
        elif step == "correct":
            source.correct(chosen)
            is_chosen = pl.col("email").is_in(chosen)
            table = table.with_columns(y=pl.when(is_chosen).then(1 - pl.col("y")).otherwise("y"))
        elif step == "delete":
            source.delete(chosen)
            table = table.filter(~pl.col("email").is_in(chosen))
        elif step == "erase":
            forget(history, {"email": chosen})
            assert not any(email in all_text(history) for email in chosen)
            erased += chosen
        elif step == "window":
            window = int(rng.integers(2, 8))
        # Rows only return to a wider window, or are counted after an erasure, if they come again.
        names = source.names(window > before or (step == "erase" and is_sampled))
        result = run(names, history, time="day", window=window, ignore="email", keep=8)
        live = table.filter(~pl.col("email").is_in(erased))
        live = live.filter(pl.col("day") > pl.col("day").max() - window)
        record, stored = result.to_dict(), History.read(history)
        assert record["input"]["rows"] == len(live), step
        assert {own["label"]: own["rows"] for own in record["classes"]} == dict(
            live["y"].value_counts().rows()
        )
        assert stored.calibrated().draws.stands_for.sum() == pytest.approx(len(live))
        for rows in (result.rows, pl.read_parquet(history)):
            pairs = rows.select("email", pl.col("y").cast(pl.Int64)).rows()
            assert set(pairs) <= set(live["email", "y"].rows())
            assert len(set(pairs)) == len(pairs)
        text = all_text(history)
        assert not any(email in text for email in everyone.difference(live["email"]))


def test_an_append_to_a_delta_table_reads_only_the_new_file(tmp_path, history, monkeypatch):
    write_deltalake(path := tmp_path / "t", people(0, 30))
    run(path, history)
    [old], read, real = DeltaTable(path).file_uris(), set(), delta.DeltaFile.read
    write_deltalake(path, people(30, 10), mode="append")
    monkeypatch.setattr(
        delta.DeltaFile, "read", lambda own, *more: read.add(own.address) or real(own, *more)
    )
    assert total(path, history) == 40
    assert read == set(DeltaTable(path).file_uris()) - {old}
    write_deltalake(path, people(100, 7), mode="overwrite")
    assert total(path.rename(tmp_path / "moved"), history) == 7


def test_an_iceberg_table_is_followed_through_its_metadata_files(tmp_path, history):
    catalog = SqlCatalog("test", uri="sqlite:///:memory:", warehouse=tmp_path.as_uri())
    catalog.create_namespace("shop")
    table = catalog.create_table("shop.people", people(0, 1).to_arrow().schema)
    for start in (0, 30):
        table.append(people(start, 30, start).to_arrow())
        assert total(table.metadata_location.removeprefix("file://"), history) == start + 30
    table.delete("day = 0")
    assert total(table.metadata_location.removeprefix("file://"), history) == 30
    assert set(pl.read_parquet(history)["day"]) == {30}


@pytest.mark.parametrize("columns", [["email", "x", "y"], ["day", "y"]])
def test_a_file_that_is_overwritten_is_a_version_only_if_it_shares_rows(tmp_path, history, columns):
    """With the days alone, every row of one batch equals rows of the next."""
    rng, path = np.random.default_rng(0), tmp_path / "today.csv"
    for start in (0, 300):
        (rows := people(start, 300, rng.integers(4, size=300))[columns]).write_csv(path)
        assert total(path, history) == start + 300
    rows[20:].with_columns(y=1 - pl.col("y")).write_csv(path)
    assert total(path, history) == 580


def test_a_small_file_is_known_in_a_thin_pool(tmp_path, history, small_pool):
    run(people(0, 20_000), history)
    for count in (40, 25):
        people(50_000, count).write_parquet(path := tmp_path / "small.parquet")
        assert total(path, history) == 20_000 + count


def test_a_file_that_shares_only_a_few_rows_is_not_guessed_at(tmp_path, history):
    people(0, 100).write_csv(path := tmp_path / "today.csv")
    run(path, history)
    people(99, 100).write_csv(path)
    with pytest.raises(ValueError, match=r"only a few rows.*name of its own.*today\.csv\*"):
        run(path, history)
    assert total(f"{path}*", history) == 100


@pytest.mark.parametrize("is_sampled", [False, True])
@pytest.mark.parametrize("start", [0, 800])
def test_rows_that_come_again_under_no_known_name_are_refused(
    tmp_path, history, request, start, is_sampled
):
    if is_sampled:
        request.getfixturevalue("small_pool")
    people(0, 1000).write_parquet(first := tmp_path / "first.parquet")
    run(first, history)
    (again := people(start, 1200).reverse()).write_parquet(second := tmp_path / "second.parquet")
    for table in (second, again, again.to_pandas()):
        with pytest.raises(ValueError, match="would count twice"):
            run(table, history)
    assert total([first, second], history) == 2200


def test_rows_that_are_common_may_come_in_every_batch(history):
    common = pl.concat([people(0, 1)] * 50)
    run(pl.concat([common, people(1, 20)]), history)
    assert total(pl.concat([common[0], people(100, 20)]), history) == 91


def test_a_file_whose_every_row_changed_in_one_column_is_not_guessed_at(tmp_path, history):
    people(0, 100, day=1).write_csv(path := tmp_path / "export.csv")
    run(path, history)
    people(10, 100, day=2).write_csv(path)
    with pytest.raises(ValueError, match="only in 'day'"):
        run(path, history)
    assert total(f"{path}*", history) == 100


def test_a_panel_may_overwrite_its_file_each_week(tmp_path, history):
    for week in (1, 2):
        rows = people(0, 100, week).with_columns(y=pl.int_range(100) % 30 == week)
        rows.write_csv(path := tmp_path / "week.csv")
        assert total(path, history) == 100 * week


def test_a_folder_that_moved_and_lost_a_part_is_not_guessed_at(tmp_path, history):
    (folder := tmp_path / "lake").mkdir()
    for start in (0, 10):
        people(start, 10).write_parquet(folder / f"{start}.parquet")
    run(folder, history)
    (folder / "0.parquet").unlink()
    with pytest.raises(ValueError, match="only some of the parts"):
        run(moved := folder.rename(tmp_path / "moved"), history)
    assert total(moved.rename(folder), history) == 10
    assert total(folder.rename(moved), history) == 10


def test_a_folder_is_followed_but_an_inbox_adds_up(tmp_path, monkeypatch):
    monkeypatch.setattr(marks, "SETTLED_SECONDS", 0)
    (folder := tmp_path / "project/lake").mkdir(parents=True)

    def total_with(**parts):
        for path in folder.iterdir():
            path.unlink()
        for name, rows in parts.items():
            rows.write_csv(folder / f"{name}.csv")
        return total(folder, folder.with_name("history"))

    assert total_with(a=people(0, 10), b=people(10, 20), c=people(10, 20)) == 50
    folder = folder.parent.rename(tmp_path / "moved") / "lake"
    assert total_with(a=people(100, 15), b=people(10, 20)) == 35
    assert total_with(compacted=pl.concat([people(100, 15), people(10, 19)])) == 34
    assert total_with(tuesday=people(200, 6)) == 40


def test_a_table_that_has_shrunk_fills_its_pool_again(tmp_path, history, small_pool):
    (folder := tmp_path / "lake").mkdir()
    people(0, 90).write_parquet(folder / "a.parquet")
    people(90, 3000).write_parquet(folder / "b.parquet")
    run(folder, history)
    (folder / "b.parquet").unlink()
    assert run(folder, history, keep=90).positions.tolist() == list(range(90))


@pytest.mark.parametrize("is_folder", [False, True])
def test_a_batch_may_add_a_column(tmp_path, history, is_folder):
    (folder := tmp_path / "lake").mkdir()
    later = people(5, 5).insert_column(1, pl.Series("age", range(5)))
    for name, rows in (("a", people(0, 5)), ("b", later), ("a", people(0, 4))):
        rows.write_csv(path := folder / f"{name}.csv")
        options = [
            "--previous",
            history,
            "--keep",
            "100%",
            "--method",
            "random",
            "--model",
            "ridge",
        ]
        options += [folder if is_folder else path, "-o", tmp_path / "kept.csv"]
        assert main(["select", *map(str, options)]) == 0
    kept = pl.read_csv(tmp_path / "kept.csv").sort("email")
    assert kept["age"].to_list() == [None] * 4 + list(range(5))
    assert kept["y"].to_list() == [*people(0, 4)["y"], *later["y"]]


def test_an_erasure_leaves_the_other_rows_their_weights(history, small_pool):
    table = people(0, 4000, np.arange(4000) % 4)
    run(table, history, keep=50)
    before = History.read(history)
    assert forget(history, {"day": [0]}) == (before.cells["day"] == 0).sum()
    is_left = (before.cells["day"] != 0).to_numpy()
    assert History.read(history).draws.stands_for == pytest.approx(before.draws.stands_for[is_left])
    result = run(people(4000, 100, np.arange(100) % 4), history, keep=50)
    assert "after about" in str(result)
    assert result.to_dict()["input"]["rows"] == pytest.approx(3075, rel=0.06)
    assert total(table, history) == 3075


def test_keys_match_however_they_are_saved(tmp_path, history, capsys):
    born = pl.date_range(datetime.date(2000, 1, 13), datetime.date(2000, 1, 24), eager=True)
    table = people(0, 12).with_columns(id=np.arange(12), born=born, code=pl.lit("007"))
    run(table, history)
    keys = [
        "email\nperson0@example.org\n",
        "ID\r\n1.0\r\n",
        "born;day\n15/01/2000;0\n16/01/2000;1\n",
    ]
    for text in [*keys, '{"id": 4}\n']:
        assert main(["forget", str(history), str(saved(tmp_path / "keys", text))]) == 0
        assert "Erased 1 stored row " in capsys.readouterr().err
    assert forget(history, pl.DataFrame({"id": [5, 99]}).to_pandas()) == 1
    for wrong, cause in (("name", "no column"), ("born", "row 1 is not"), ("code", "as text")):
        with pytest.raises(ValueError, match=cause):
            forget(history, {wrong: [7]})
    later = pl.concat([table, table[6].with_columns(id=99)], how="vertical_relaxed")
    later = later.with_columns(x=pl.col("x") + 1)
    run(later.cast({"id": pl.Float64}), history)
    assert set(pl.read_parquet(history)["id"]) == {3, *range(6, 12)}


def test_an_erased_key_is_not_left_among_the_categories(tmp_path, history):
    people(0, 9).to_pandas().astype({"email": "category"}).to_parquet(path := tmp_path / "a.pq")
    run(path, history)
    forget(history, {"email": ["person3@example.org"]})
    options = [path, "--previous", history, "--method", "random", "-o", tmp_path / "kept.arrow"]
    assert main(["select", *map(str, options), "--keep", "8"]) == 0
    assert "person3@" not in all_text(history) + (tmp_path / "kept.arrow").read_text("latin-1")


@pytest.mark.parametrize("meanwhile", ["select", "forget"])
def test_of_overlapping_runs_the_later_writer_fails(history, meanwhile):
    class Overlapped(RandomSample):
        def choose(self, problem, context):
            run(people(20, 5), history) if meanwhile == "select" else forget(history, people(0, 5))
            return super().choose(problem, context)

    run(people(0, 10), history)
    with pytest.raises(ValueError, match="another run changed"):
        run(people(10, 10), history, method=Overlapped())
    assert total(people(10, 10), history) == (25 if meanwhile == "select" else 15)


def dated(start, count):
    days = pl.date(2020, 1, 1) + pl.duration(days="day")
    return people(start, count, np.arange(start, start + count)).with_columns(day=days)


def test_a_window_needs_no_previous(tmp_path, capsys):
    for start in (0, 50):
        dated(start, 50).write_csv(tmp_path / f"{start}.csv")
    for table in (dated(0, 100).to_pandas(), tmp_path):
        for window, first in (("2mo", 40), ("3w", 79)):
            result = select(table, time="day", window=window, keep=1.0, **QUICK)
            assert result.positions.tolist() == list(range(first, 100))
    assert "needs --time" in refusal(capsys, tmp_path, "--window", "9d")
    for span, cause in (("6m", "min, h, d"), ("90", "holds dates"), ("0", "above 0")):
        assert cause in refusal(capsys, tmp_path, "--time", "day", "--window", span)


def test_a_pandas_frame_is_stored_with_its_dates_and_long_numbers(history):
    frame = dated(0, 6).to_pandas()
    frame["at"] = frame["day"].dt.as_unit("ns").dt.tz_localize("Europe/Paris") + pd.Timedelta(7)
    frame["born"], frame["span"] = frame["day"].dt.date, frame["day"] - frame["day"][0]
    frame["id"] = pd.array([None, *range(2**60, 2**60 + 5)], "Int64")
    rows = run(frame, history, keep=6).rows
    pd.testing.assert_frame_equal(rows[["day", "at", "span"]], frame[["day", "at", "span"]])
    assert pl.read_parquet(history)["born"].to_list() == frame["born"].tolist()
    for keys in ({"day": ["2020-01-01"]}, frame[["at"]][1:2], {"id": [2**60 + 1]}):
        assert forget(history, keys) == 1
    assert total(frame, history) == 3


def test_batches_may_hold_days_as_dates_or_as_moments(history):
    run(dated(0, 10).to_pandas(), history)
    assert total(dated(10, 10), history, time="day", window="15d") == 15


def test_seconds_that_an_older_format_stored_become_dates_again(history):
    frame = dated(0, 10).to_pandas()
    run(frame.assign(day=dated(0, 10)["day"].dt.epoch("s").cast(pl.Float64)), history)
    old = History.read(history).changing(lambda _, own: own._replace(is_merged=True))
    old.write(history)
    days = run(dated(10, 10).to_pandas(), history, keep=1.0).rows["day"]
    assert days.tolist() == dated(0, 20).to_pandas()["day"].tolist()
    assert total(frame, history) == 20


def test_a_mistyped_year_does_not_empty_the_pool(history):
    run(dated(0, 30), history, time="day", window="1y")
    with pytest.raises(ValueError, match="lies in the future"):
        run(pl.concat([dated(30, 30), dated(300_000, 2)]), history, time="day", window="1y")
    assert len(pl.read_parquet(history)) == 30


def test_a_new_version_is_not_drawn_at_the_places_of_the_last(tmp_path, history, small_pool):
    drawn = []
    for day in range(2):
        people(0, 1000, day).write_parquet(path := tmp_path / "today.parquet")
        run(f"{path}*", history)
        drawn.append(set(History.read(history).draws.positions))
    assert len(drawn[0] & drawn[1]) < len(drawn[0]) / 2


def test_hard_rows_do_not_drain_from_the_pool(history, small_pool, monkeypatch):
    monkeypatch.setattr(teaching, "TREES", 12)
    rng, options = np.random.default_rng(0), {"method": "importance", "keep": 50, "window": 8}
    for day in range(12):
        x = rng.normal(size=1000)
        batch = pl.DataFrame(
            {"day": day, "x": x, "z": x[::-1], "y": x * x[::-1] + rng.normal(size=1000)}
        )
        run(batch, history, time="day", **options)
    assert len(pl.read_parquet(history)) == pytest.approx(lake.CHOICE * 50, rel=0.1)


@pytest.mark.parametrize("name", ["previous-1-files", "previous-2", "previous-3"])
def test_each_format_grows_expires_and_forgets(tmp_path, name):
    folder = shutil.copytree(FIXTURES / name, tmp_path / name)
    history, table = folder / "history.parquet", pl.read_csv(folder / "batch.csv")
    options = {"target": "label", "time": "row"}
    table.with_columns(pl.col("row") + 300).write_csv(later := folder / "later.csv")
    erased = len(
        json.loads(pl.read_parquet_metadata(history)["coresift.previous"]).get("erasures", [])
    )
    assert total(later, history, **options) == 600 - erased
    assert total(folder / "batch.csv", history, **options) == 600 - erased
    assert forget(history, {"row": [299]}) == 1
    assert total(later, history, window=400, **options) == 399


def test_rows_of_an_older_format_are_replaced_whole_or_not_at_all(tmp_path):
    folder = shutil.copytree(FIXTURES / "previous-2", tmp_path / "old")
    history, table = folder / "history.parquet", pl.read_csv(path := folder / "batch.csv")
    table[:100].write_csv(path)
    with pytest.raises(ValueError, match="an earlier release stored"):
        run(path, history, target="label")
    table[10:].write_csv(path)
    assert total(path, history, target="label") == 290
