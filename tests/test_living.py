"""A stored pool follows its sources."""

import numpy as np
import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog

from coresift import RandomSample, forget
from coresift.cli import main
from coresift.files.lake import delta, marks
from coresift.files.lake.history import History
from coresift.jobs import lake
from coresift.learners import teaching
from living_tables import all_text, dated, people, run, total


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
    table.delete("day = 30")
    with pytest.raises(ValueError, match="Its 30 earlier rows were removed"):
        run(table.metadata_location.removeprefix("file://"), history)
    assert "person" not in all_text(history)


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


@pytest.mark.parametrize("is_sampled", [False, True])
@pytest.mark.parametrize("stamps", ["number", "dates"])
def test_an_export_with_a_new_name_and_time_is_refused(
    tmp_path, history, request, is_sampled, stamps
):
    def export(start, count, day):
        if stamps == "number":
            return people(start, count, day)
        return dated(start, count).with_columns(pl.col("day") + pl.duration(days=2000 * day))

    if is_sampled:
        request.getfixturevalue("small_pool")
    export(5000, 1500, 0).write_csv(other := tmp_path / "other.csv")
    run(other, history)
    export(0, 1000, 1).write_csv(first := tmp_path / "monday.csv")
    run(first, history)
    export(0, 1100, 2).reverse().write_csv(second := tmp_path / "tuesday.csv")
    with pytest.raises(ValueError, match="apart from 'day', which would count twice"):
        run(second, history)
    assert total([first, second], history) == 3600


@pytest.mark.parametrize("name", ["week.csv", "week-{}.csv"])
def test_a_panel_adds_up(tmp_path, history, name):
    for week in (1, 2):
        rows = people(0, 100, week).with_columns(y=pl.int_range(100) % 30 == week)
        rows.write_csv(path := tmp_path / name.format(week))
        assert total(path, history) == 100 * week


@pytest.mark.parametrize("changed", [30, 100])
def test_the_same_subjects_with_new_values_add_up(history, changed):
    for week in (1, 2):
        rows = people(0, 100, week)
        rows = rows.with_columns(x=pl.col("x") + week * (pl.int_range(100) < changed))
        assert total(rows, history) == 100 * week


@pytest.mark.parametrize("kind", [Folder, Delta])
@pytest.mark.parametrize("others", [0, 5])
def test_a_table_that_lost_every_row_leaves_the_file(tmp_path, history, kind, others):
    (source := kind(tmp_path / "t")).append(rows := people(0, 20))
    run(source.folder, history)
    forget(history, people(50, 1)[["email"]])
    if others:
        people(100, others).write_csv(path := tmp_path / "others.csv")
        run(path if kind is Folder else people(100, others), history)
    source.delete(rows["email"].to_list())
    with pytest.raises(ValueError, match=r"has no rows\. Its 20 earlier rows were removed"):
        run(source.folder, history)
    assert not any(email in all_text(history) for email in rows["email"])
    with pytest.raises(ValueError, match=r"has no rows$"):
        run(source.folder, history)
    source.append(people(50, 10))
    assert total(source.folder, history) == others + 9


def test_a_part_that_lost_every_row_is_no_emptied_inbox(tmp_path, history):
    (source := Folder(tmp_path / "t")).append(rows := people(0, 20))
    run(source.folder, history)
    source.delete(rows["email"].to_list())
    source.append(people(50, 10))
    assert total(source.folder, history) == 10


def test_replaced_rows_leave_although_only_erased_ones_follow(tmp_path, history):
    (source := Delta(tmp_path / "t")).append(rows := people(0, 20))
    run(source.folder, history)
    forget(history, rows[:1, ["email"]])
    source.delete(rows["email"][1:].to_list())
    with pytest.raises(ValueError, match=r"is left\. Its 19 earlier rows were removed"):
        run(source.folder, history)
    assert "person" not in all_text(history)


@pytest.mark.parametrize("option", ["-o", "--explain", "--json"])
def test_no_output_replaces_an_earlier_batch(tmp_path, history, capsys, option):
    people(0, 20).write_csv(first := tmp_path / "monday.csv")
    people(20, 20).write_csv(second := tmp_path / "tuesday.csv")
    (link := tmp_path / "link.csv").symlink_to(first)
    run(first, history)
    before = first.read_bytes(), history.read_bytes()
    command = ["select", second, "--previous", history, "--method", "random", "--model", "ridge"]
    for path in (first, link):
        assert main(list(map(str, [*command, option, path]))) == 2
        assert "the input of an earlier run" in capsys.readouterr().err
    assert (first.read_bytes(), history.read_bytes()) == before
    with pytest.raises(ValueError, match="the input of an earlier run"):
        run(second, history).write_json(first)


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
