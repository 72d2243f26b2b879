import json
import stat
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats

from coresift import audit, select
from coresift.cli import main
from coresift.problem.containers import as_text
from coresift.problem.features import read_cells
from coresift.study.crowding import boxes
from coresift.study.drift import drifts


def rng(seed=0):
    return np.random.default_rng(seed)


def table(rows=1500, seed=0):
    X = rng(seed).normal(size=(rows, 5)).round(4)
    shop = rng(seed).choice(["north", "south", "<i>west"], rows)
    y = np.where(X[:, 0] + X[:, 1] - X[:, 2] > 0, "yes", "no")
    return pl.DataFrame(X, list("abcde")).with_columns(shop=shop, y=y)


TRAIN, TEST = table(), table(600, 1)
NUMBERS = TRAIN.with_columns(y=pl.col("a") * 3 + pl.col("b") * 3 + pl.col("c") * 2)


def pairs(found, finding, least=0.5):
    rows = found.rows.filter(pl.col("score") > least, finding=finding)
    return dict(rows.select("position", "other").rows())


def named(found, finding):
    return found.columns.filter(finding=finding)["column"].to_list()


def flipped(frame, rows):
    is_flipped = pl.Series(np.isin(np.arange(len(frame)), rows))
    other = pl.col("y").replace({"yes": "no", "no": "yes"})
    return frame.with_columns(y=pl.when(is_flipped).then(other).otherwise("y"))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(line):
        return main(["audit", *line.split()]), *capsys.readouterr()

    return command


def test_an_ordinary_table_gets_one_calm_sentence():
    found = audit(TRAIN, test=TEST)
    assert (str(found), any(found.counts.values())) == ("Nothing serious was found.", False)
    assert found.clean().equals(TRAIN)


def test_copies_conflicts_outliers_and_overlap_are_named_with_their_matches():
    near = TRAIN[[20, 21]].with_columns(pl.col("a", "b") + 0.002)
    far = TRAIN[[30]].with_columns(d=pl.lit(500.0))
    train = pl.concat([TRAIN, TRAIN[[3, 3, 9]], near, flipped(TRAIN[[12]], [0]), far])
    test = pl.concat([TEST, TRAIN[[9, 40]], TRAIN[[41]].with_columns(pl.col("c") + 0.002)])
    found = audit(train, test=test)
    assert pairs(found, "copy") == {1500: 3, 1501: 3, 1502: 9, 1503: 20, 1504: 21}
    assert pairs(found, "conflict") == {12: 1505, 1505: 12}
    assert pairs(found, "outlier") == {1506: None}
    assert pairs(found, "overlap") == {600: 9, 601: 40, 602: 41}
    assert set(found.rows.filter(table="test")["finding"]) == {"overlap"}
    assert set(range(1507)) - set(found.clean_positions("overlap")) == {9, 1502, 40, 41}
    assert found.rows.equals(audit(train, test=test, n_jobs=1).rows)


@pytest.mark.parametrize("as_id", [np.asarray, lambda own: [f"C-{one}" for one in own]])
def test_a_new_identifier_hides_no_copy(as_id):
    train = pl.concat([TRAIN, TRAIN[:4]]).with_columns(line=pl.Series(as_id(range(1504))))
    found = audit(train.with_columns(unit=pl.lit("kg"), none=None), target="y")
    assert (named(found, "identifier"), named(found, "constant")) == (["line"], ["unit", "none"])
    assert pairs(found, "copy") == {1500 + nth: nth for nth in range(4)}


@pytest.mark.parametrize("role", ["time", "group", None])
def test_rows_of_another_time_group_or_free_text_are_no_copies(role):
    other = np.arange(1520) if role else [f"note {own}" for own in range(1520)]
    train = pl.concat([TRAIN, TRAIN[:20]]).with_columns(other=pl.Series(other))
    assert not audit(train, target="y", **{role: "other"} if role else {}).counts["copy"]


@pytest.mark.parametrize(("values", "kind"), [(4, int), (4, str), (13, int), (13, str)])
def test_rows_that_are_equal_by_chance_stay(values, kind):
    codes = rng().integers(values, size=(3000, 4))
    frame = pl.DataFrame(codes).cast(kind).with_columns(y=codes[:, :3].sum(axis=1) % 2)
    found = audit(frame[:2400], test=frame[2400:])
    assert frame[:2400].n_unique() < 2330
    assert found.counts["overlap"] == found.counts["copy"] == found.counts["conflict"] == 0
    assert "Chance can explain" in str(found)
    assert "equal to a training row, but chance" in str(found)


def test_among_few_values_a_repeated_identifier_or_a_grid_shows_the_copies():
    coarse = pl.DataFrame(rng().integers(3, size=(900, 4))).with_row_index("id")
    grid = pl.DataFrame(np.indices([6] * 4).reshape(4, -1).T).with_columns(y=np.arange(6**4) % 2)
    for frame in (coarse, grid):
        found = audit(pl.concat([frame, frame[[700, 800]]]))
        assert pairs(found, "copy") == {len(frame): 700, len(frame) + 1: 800}


def test_boxes_agree_with_counting():
    frame = pl.DataFrame(rng().integers(5, size=(40, 3))).with_columns(pl.last().cast(str))
    places, others, X = np.arange(10), rng().integers(40, size=(10, 4)), frame.cast(int).to_numpy()
    volumes = boxes(read_cells(frame), np.arange(40), places, others)[0]
    for place, nth in np.ndindex(10, 3):
        low, high = np.sort(X[[place, others[place, nth + 1]]], axis=0)
        sides = ((low <= X) & (high >= X)).mean(axis=0)
        sides[2] = sides[2] if low[2] == high[2] else 1
        assert volumes[place, nth + 1] == pytest.approx(np.log(sides).sum())


def test_wrong_labels_and_numbers_are_cleaned_away():
    wrong = np.arange(0, 1500, 20)
    y = NUMBERS["y"].to_numpy().copy()
    y[wrong] *= -1
    for frame in (flipped(TRAIN, wrong), NUMBERS.with_columns(y=y)):
        dropped = np.setdiff1d(np.arange(1500), audit(frame).clean_positions())
        assert len(dropped) > 20
        assert np.isin(dropped, wrong).mean() > 0.9


def test_a_label_that_its_copies_outvote_is_wrong():
    # So near the boundary that the models alone could not tell.
    row = TRAIN.select((pl.col("a") + pl.col("b") - pl.col("c")).abs().arg_min()).item()
    found = audit(pl.concat([TRAIN, TRAIN[[row] * 9], flipped(TRAIN[[row]], [0])]))
    assert (pairs(found, "label", 0.8), found.clean().equals(TRAIN)) == ({1509: None}, True)


def test_a_rare_event_is_no_wrong_label(tmp_path):
    claims = TRAIN.with_columns(y=rng().random(1500) < 0.1 * np.exp(TRAIN["a"].to_numpy() / 2))
    found = audit(claims)
    assert (found.counts["label"], "rare event" in str(found)) == (0, True)
    for frame, is_listed in ((claims, False), (flipped(TRAIN, np.arange(0, 1500, 20)), True)):
        select(frame, method="random", holdout=0).write_report(page := tmp_path / "r.html")
        assert ("<th>predicted</th>" in page.read_text("utf-8")) == is_listed


def leaks():
    is_off, noise = rng(1).random(1500) < 0.05, rng(2).normal(size=1500)
    is_yes, y = (TRAIN["y"] == "yes").to_numpy(), NUMBERS["y"].to_numpy()
    yield TRAIN, np.where(is_yes ^ is_off, "paid", "open")
    yield TRAIN.with_columns(y=y > 6), (y > 6) ^ is_off
    yield NUMBERS, np.where(is_off, rng().permutation(y), y)
    yield NUMBERS, np.where(y > 2, np.nan, noise)
    yield TRAIN.with_columns(y=np.digitize(y, [-4, 0, 4])), np.where(y > 4, np.nan, noise)
    is_kept = rng(6).random(1500) < 0.7
    yield NUMBERS, np.where(is_kept, y / 5, np.nan)
    yield TRAIN, np.where(is_kept, is_yes, np.nan)
    yield TRAIN.with_columns(y=y > 6), np.where(is_kept & (y > 6), noise, np.nan)


@pytest.mark.parametrize(("frame", "column"), list(leaks()))
def test_a_leak_leads_with_its_harm_and_makes_no_label_look_wrong(frame, column):
    found = audit(frame.with_columns(later=column), target="y")
    assert (named(found, "leak"), found.counts["label"]) == (["later"], 0)
    assert str(found).startswith("'later' alone all but gives the target away. A booster's")


def test_among_many_classes_a_strong_feature_is_no_leak():
    y, is_off = rng(3).integers(10, size=1500), rng(4).random(1500) < 0.1
    frame = TRAIN.with_columns(strong=(y + is_off * rng(5).integers(1, 10, 1500)) % 10, y=y)
    assert named(audit(frame, target="y"), "leak") == []


def test_the_harm_of_an_overlap_and_of_a_leak_is_measured():
    noise = TRAIN.with_columns(y=rng(5).integers(2, size=1500))
    harm = audit(noise[:1000], test=noise[500:]).to_dict()["harm"]["overlap"]
    assert (harm["with_it"] > 0.75, abs(harm["without_it"] - 0.5) < 0.08) == (True, True)
    harm = audit(noise.with_columns(later="y"), target="y").to_dict()["harm"]["leak"]
    assert (harm["with_it"], abs(harm["without_it"] - 0.5) < 0.1) == (1, True)


def test_drift_is_ranked_in_the_test_table_and_over_time():
    test = table(3000, 1).with_columns(pl.col("d") + 1 / 3, pl.col("e") + 1, shop=pl.lit("north"))
    found = audit(TRAIN, test=test.drop("y"))
    assert named(found, "drift") == ["shop", "e", "d"]
    assert found.columns["score"][1] == pytest.approx(stats.ks_2samp(TRAIN["e"], test["e"])[0])
    day = rng().permutation(1500)
    found = audit(TRAIN.with_columns(pl.col("d") + (day > 1100), day=day), target="y", time="day")
    assert (named(found, "drift"), "over 'day'" in str(found)) == (["d"], True)


def test_many_values_or_few_groups_are_no_drift():
    codes = as_text([str(own) for own in rng().integers(3000, size=4000)])
    assert drifts(codes, [np.arange(4000) > 3000], None, 1) == [0]
    people = table(40).with_row_index("who")[np.arange(1200) // 30]
    people = people.with_columns(e=rng().normal(size=1200))
    found = audit(people[:900], test=people[890:].with_columns(pl.col("e") * -1), group="who")
    assert (named(found, "drift"), found.to_dict()["test_rows_in_known_groups"]) == ([], 10)


def settings(rows):
    """Distinct, but so crowded that their neighbours would put any repeat down to chance."""
    codes = np.indices([7] * 4).reshape(4, -1).T[rng().permutation(7**4)[:rows]]
    return pl.DataFrame(codes).with_columns(y=codes.sum(axis=1) % 2)


@pytest.mark.parametrize("shared", [15, 60, 250])
def test_matches_far_beyond_the_training_tables_own_repeats_are_overlap(shared):
    frame = settings(800)
    found = audit(frame[:600], test=pl.concat([frame[600:], frame[:shared]]))
    assert pairs(found, "overlap") == {200 + nth: nth for nth in range(shared)}


def test_a_repeated_measurement_is_a_copy_unless_repeats_are_common():
    frame = settings(800).with_columns(y=rng().normal(size=800))
    found = audit(pl.concat([frame, frame[:15]]))
    assert pairs(found, "copy") == {800 + nth: nth for nth in range(15)}
    codes = rng().integers(7, size=(1500, 4))
    assert not audit(pl.DataFrame(codes).with_columns(y=codes @ rng().random(4))).counts["copy"]


@pytest.mark.parametrize("is_shared", [True, False])
def test_few_groups_hide_no_drift(is_shared):
    site = np.arange(2100) % 7 if is_shared else np.arange(2100) // 300
    frame = pl.concat([TRAIN, TEST]).with_columns(site=site, height=site * 1.5)
    test = frame[1500:].with_columns(pl.col("d") + 1, e=None)
    found = audit(frame[:1500], target="y", test=test, group="site")
    assert named(found, "drift") == ["e", "d"]


@pytest.mark.parametrize(("rare", "words"), [(0, "0.0%"), (90, "6.0%"), (36, None)])
def test_a_rare_class_that_vanishes_or_triples_is_drift(rare, words):
    train = TRAIN.with_columns(y=np.where(np.arange(1500) < 30, "ill", "well"))
    test = table(seed=1).with_columns(y=np.where(np.arange(1500) < rare, "ill", "well"))
    found = audit(train, test=test)
    assert named(found, "drift") == ["y"] * bool(words)
    assert (f"The class 'ill' goes from 2.0% to {words}." in str(found)) == bool(words)


def test_the_advice_names_every_leak(run):
    frame = TRAIN.with_columns(p="y", q="y")
    assert "ignore=['p', 'q']." in str(audit(frame, target="y"))
    frame.write_csv("train.csv")
    assert "--ignore 'p' --ignore 'q'." in run("train.csv --target y")[1]
    assert run("train.csv --target y --ignore p --ignore q --fail-on leak")[0] == 0


def test_a_column_that_only_the_lowest_targets_always_lack_is_no_leak():
    is_missing = (NUMBERS["y"].to_numpy() < -7) | (rng(6).random(1500) < 0.4)
    frame = NUMBERS.with_columns(garage=np.where(is_missing, np.nan, rng(2).normal(size=1500)))
    assert named(audit(frame, target="y"), "leak") == []


@pytest.mark.parametrize("rounded", [0, 1])
def test_rounding_one_table_makes_no_drift_and_hides_no_overlap(rounded):
    usual = pl.when(pl.col("e") < 0.5).then(0.4225).otherwise("d")
    pair = [own.with_columns(d=usual) for own in (TRAIN, pl.concat([TEST, TRAIN[:30]]))]
    pair[rounded] = pair[rounded].with_columns(pl.col(pl.Float64).round(3))
    found = audit(pair[0], test=pair[1])
    assert named(found, "drift") == []
    assert pairs(found, "overlap") == {600 + nth: nth for nth in range(30)}


def test_a_shift_of_whole_numbers_is_no_rounding():
    train, test = (own.with_columns(pl.col("d").round()) for own in (TRAIN, TEST))
    assert named(audit(train, test=test.with_columns(pl.col("d") + 0.3)), "drift") == ["d"]


def test_one_matching_row_is_a_minor_remark_and_fails_only_by_name(run):
    TRAIN.write_csv("train.csv")
    pl.concat([TEST, TRAIN[:1]]).write_csv("test.csv")
    status, out, _ = run("train.csv --test test.csv --fail-on any")
    assert (status, out.startswith("Nothing serious was found.\n1 test row (0.2%) is")) == (0, True)
    assert run("train.csv --test test.csv --fail-on overlap")[0] == 3


@pytest.mark.parametrize("finding", ["overlap", "any"])
def test_shared_groups_fail_a_pipeline(run, finding):
    TRAIN.write_csv("train.csv")
    TEST[:1].write_csv("test.csv")
    status, _, errors = run(f"train.csv --test test.csv --group shop --fail-on {finding}")
    assert (status, "1 test row." in errors) == (3, True)


def test_cleaning_that_would_leave_no_row_is_refused(run):
    TRAIN.write_csv("train.csv")
    status, _, errors = run("train.csv --test train.csv --clean c.csv")
    assert (status, "leave no row" in errors, Path("c.csv").exists()) == (2, True, False)


def test_the_same_cells_match_in_any_format_and_order(run):
    train = TRAIN.with_columns(
        pl.col("a").cast(pl.Float32),
        zone=pl.Series(np.where(np.arange(1500) == 77, "x", "007")),
        day=pl.date(2024, 1, 1 + pl.int_range(1500) % 28),
        y=pl.col("y") == "yes",
    )
    train[:1000].write_parquet("train.parquet")
    train[990:, ::-1].rename({"b": "B"}).write_csv("test.csv")
    assert run("train.parquet --target y --test test.csv --json a.json")[0] == 0
    record = json.loads(Path("a.json").read_text())
    assert record["counts"]["overlap"] == sum(record["counts"].values()) == 10
    assert record["harm"]["overlap"]["is_on_test"]


def test_dates_are_not_compared_with_numbers():
    with pytest.raises(ValueError, match="'a' holds Date, but in the test table Float64"):
        audit(TRAIN.with_columns(a=pl.date(2024, 1, 1)), test=TEST)


def test_containers_come_back_as_they_came():
    frame = pl.concat([TRAIN, TRAIN[:2]]).to_pandas().set_axis(range(7, 1509))
    found, expected = audit(frame), frame[:1500].copy()
    frame.index = frame.index[::-1]
    pd.testing.assert_frame_equal(found.clean(), expected)
    X, y = TRAIN[:, :5].to_numpy(), TRAIN["y"].to_numpy()
    found = audit(X[:900], target=y[:900], test=(X[880:], y[880:]))
    assert (np.array_equal(found.clean(), X[:880]), len(found.to_dict()["harm"])) == (True, 1)
    with pytest.raises(ValueError, match="ordinary columns"):
        audit(sparse.csr_array(X), target=y)


@pytest.mark.parametrize(
    "frame",
    [
        TRAIN[:1],
        TRAIN[:9],
        TRAIN[[0] * 80],
        TRAIN[:80].with_columns(y=1),
        TRAIN[:80].select("shop", "y"),
        TRAIN[:80].select(pl.int_range(80).alias("id"), "y"),
        TRAIN[:80].with_columns(a=pl.concat_arr("a", "b"), c=pl.col("c") * 1e300),
    ],
)
@pytest.mark.filterwarnings("error")
def test_degenerate_tables_are_audited(frame):
    assert len(audit(frame).clean()) in (len(frame), frame.n_unique())
    assert audit(frame, target=False, test=frame).counts["drift"] == 0


def test_the_command_writes_private_files_in_which_text_stays_text(run):
    name = "<script>$a_$"
    train = pl.concat([TRAIN, TRAIN[:9]]).rename({"d": name})
    lines = train.write_csv(separator=";").replace(".", ",").splitlines(keepends=True)
    Path("train.csv").write_text("".join(lines))
    TEST.rename({"d": name}).with_columns(pl.col(name) + 2, shop=pl.lit("$^$")).write_csv("t.csv")
    Path("t.csv").chmod(0o600)
    outputs = "-o f.csv --clean c.csv --report r.html --json a.json"
    status, out, _ = run(f"train.csv --test t.csv {outputs} --fail-on leak,copy")
    assert (status, out.splitlines()) == (3, json.loads(Path("a.json").read_text())["summary"])
    assert Path("c.csv").read_text() == "".join(lines[:1501])
    assert pl.read_csv("f.csv").filter(finding="copy")["other"].sort().to_list() == [*range(9)]
    page = Path("r.html").read_text("utf-8")
    assert (page.count("<img"), "<script" in page, "<i>" in page) == (2, False, False)
    assert "&lt;i&gt;west" in page
    if sys.platform != "win32":
        assert {
            stat.S_IMODE(Path(own).stat().st_mode) for own in ("f.csv", "r.html", "a.json")
        } == {0o600}
    assert run("train.csv --fail-on leak --fail-on label")[0] == 0


def test_positions_are_the_files_own_in_parts_and_beside_missing_targets(run):
    Path("parts").mkdir()
    TRAIN.with_columns(y=pl.when(pl.int_range(1500) > 4).then("y")).write_parquet("parts/0.parquet")
    TRAIN[[8]].write_parquet("parts/1.parquet")
    assert run("parts --drop-missing-target -o f.csv --clean c.parquet")[0] == 0
    assert pl.read_csv("f.csv").filter(finding="copy")["position", "other"].rows() == [(1500, 8)]
    assert pl.read_parquet("c.parquet").equals(TRAIN[5:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--clean train.csv", "it is the input"),
        ("--test test.csv -o test.csv", "it is the input"),
        ("-o x.csv --clean x.csv", "named for two outputs"),
        ("--test test.csv", "the test table lacks 'a'"),
        ("--fail-on overlap", "needs --test"),
        ("--json -", "/dev/stdout"),
        ("--drop copy", "needs --clean"),
        ("--target a --target b", "takes one target"),
    ],
)
def test_a_mistake_is_refused_and_no_input_changes(run, options, message):
    TRAIN.write_csv("train.csv")
    TEST.drop("a").write_csv("test.csv")
    status, _, errors = run(f"train.csv {options}")
    assert (status, message in errors) == (2, True)
    assert (len(pl.read_csv("train.csv")), len(pl.read_csv("test.csv"))) == (1500, 600)


@pytest.mark.parametrize("container", ["csv", "polars", "pandas"])
def test_infinite_cells_are_findings(tmp_path, container):
    train, test = NUMBERS.clone(), NUMBERS[:50].clone()
    train[7, "a"], train[900, "e"], train[30, "y"] = np.inf, -np.inf, np.inf
    test[7, "a"], test[9, "y"] = np.inf, -np.inf
    train.write_csv(path := tmp_path / "train.csv")
    given = {"csv": path, "polars": train, "pandas": train.to_pandas()}[container]
    found = audit(given, test=test)
    assert list(pairs(found, "outlier")) == [7, 900]
    assert list(pairs(found, "label", 0.8)) == [30]
    assert pairs(found, "overlap") == {row: row for row in range(50)}
    assert "infinite values of 'a', 'e', 'y', in 5 rows" in str(found)
    assert np.isinf(pl.DataFrame(found.clean("label"))["a"].to_numpy()).nonzero()[0].tolist() == [7]
    assert found.clean_positions(["label", "outlier"]).size == len(train) - 3
    found.write_report(page := tmp_path / "audit.html")
    assert "<td>-inf in e</td>" in page.read_text()


@pytest.mark.parametrize("dtype", [pl.List(pl.Float64), pl.Array(pl.Float32, 5)], ids=str)
def test_an_infinite_entry_of_a_vector_is_an_outlier(dtype):
    train = TRAIN.clone()
    train[7, "a"] = np.inf
    found = audit(train.select(pl.concat_list(*"abcde").cast(dtype), "y"))
    assert list(pairs(found, "outlier")) == [7]
    assert "Nothing serious" not in str(found)
