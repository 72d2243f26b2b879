import gc
import io
import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.neighbors import KNeighborsRegressor

from coresift.cli import main
from coresift.cli.options import parse
from coresift.problem import features, inputs
from coresift.problem.features import TableEncoder
from coresift.selectors.registry import LISTED

HEADER = "code,size,colour,price"
LINES = [
    f"{n:03},{'' if n % 9 == 0 else f'{n % 13}.50'},{['red', '=1+1', 'NA'][n % 3]},{n * 7 % 31}.25"
    for n in range(60)
]
CLEAN = "\n".join([HEADER, *LINES]) + "\n"
COLOUR = ["--target", "colour", "--not-missing", "NA"]
VISITS = pl.DataFrame(
    {"row": range(200), "patient": np.arange(200) % 20, "day": np.arange(200) * 7 % 50}
).with_columns(y=pl.col("row").sqrt())


class Spy(KNeighborsRegressor):
    """Records the first feature of the rows that it is fitted on and asked about."""

    calls = None

    def predict(self, X):
        Spy.calls.append((self._fit_X[:, 0].astype(int), X[:, 0].astype(int)))
        return super().predict(X)


class Failing(DummyRegressor):
    def fit(self, X, y):
        raise RuntimeError("no licence")


@pytest.fixture
def run(tmp_path, capsys, small_models, short_searches):
    def run(command, content, *options):
        path = tmp_path / "in.csv"
        path.write_text(content, "utf-8")
        model = [] if "--model" in options else ["--model", "knn"]
        return main([command, str(path), *model, *map(str, options)]), *capsys.readouterr()

    return run


@pytest.fixture
def select(run):
    return lambda *arguments: run("select", *arguments)


@pytest.mark.parametrize(
    ("keep", "count"), [("20", 20), ("0.25", 15), ("10%", 6), ("55", 55), ("100%", 60)]
)
def test_the_rows_written_are_the_rows_read(select, keep, count):
    status, out, err = select(CLEAN, "--keep", keep)
    header, *lines = out.splitlines()
    assert (status, header, len(lines)) == (0, HEADER, count)
    assert lines == [line for line in LINES if line in lines]
    assert "60 rows, 2 numeric and 1 text features, 7 missing cells" in err
    assert "'code' could be an identifier" in err
    assert "'price': regression (--task" in err
    assert f"Kept {count} of 60 rows" in err
    assert ("No verdict: keeping" if count > 48 else "Verdict: the kept rows") in err


@pytest.mark.parametrize("method", LISTED)
def test_every_method_keeps_every_class(select, method):
    status, out, err = select(
        CLEAN, "--target", "Colour", *COLOUR[2:], "--method", method, "--model", "ridge"
    )
    assert status == 0
    assert {line.split(",")[2] for line in out.splitlines()[1:]} == {"red", "=1+1", "NA"}
    assert "weighted F1 (higher is better) of ridge" in err


def test_rows_that_need_weights_are_refused_for_a_model_that_takes_none(select):
    status, out, err = select(CLEAN, *COLOUR, "--method", "importance")
    assert (status, out) == (2, "")
    assert "the kept rows have weights, but KNeighborsClassifier takes no sample_weight" in err


@pytest.mark.parametrize(
    "model",
    [
        "ridge",
        "svm",
        "mlp",
        "gp",
        "catboost",
        "forest",
        "boosting",
        "gsgp",
        "lightgbm",
        "xgboost",
        "sklearn.svm:SVR",
    ],
)
def test_every_model_gets_a_verdict(select, model):
    assert (
        f"RMSE (lower is better) of {model} on 12"
        in select(CLEAN, "--model", model, "--method", "random")[2]
    )


def test_the_model_formula_finds_a_law_from_the_kept_rows(select, tmp_path):
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 60))
    options = ["--model", "formula", "--method", "random", "--keep", 20, "--jobs", 1]
    table, record = pl.DataFrame({"a": a, "b": b, "y": 3 * a * b}), tmp_path / "outcome.json"
    status, out, err = select(table.write_csv(), *options, "--json", record)
    assert (status, len(out.splitlines())) == (0, 21)
    assert "RMSE (lower is better) of formula on 12" in err
    assert json.loads(record.read_text())["verdict"]["kept"]["score"] < 1e-6


@pytest.mark.parametrize("options", [[], ["--group", "patient"], ["--time", "day"]], ids=str)
def test_the_verdict_scores_the_written_rows_on_rows_never_seen(select, options):
    Spy.calls = []
    _, out, err = select(VISITS.write_csv(), "--model", "test_cli:Spy", "--no-reselect", *options)
    kept = pl.read_csv(io.StringIO(out))
    first = next(nth for nth, (_, asked) in enumerate(Spy.calls) if len(asked) == 40)
    *selecting, (scored, held) = Spy.calls[: first + 1]
    assert (scored.tolist(), len(held)) == (kept["row"].to_list(), 40)
    seen = np.concatenate([rows for call in selecting for rows in call])
    assert not set(held) & set(seen)
    if "--group" in options:
        assert not set(VISITS[held]["patient"]) & set(VISITS[seen]["patient"])
    if "--time" in options:
        assert VISITS[held]["day"].min() > VISITS[seen]["day"].max()
    features = [name for name in VISITS.columns[:3] if name not in options]
    predicted = KNeighborsRegressor().fit(kept[features], kept["y"]).predict(VISITS[held][features])
    shown = float(re.search(r"the 20 kept rows +(\S+)", err)[1])
    assert shown == pytest.approx(root_mean_squared_error(VISITS[held]["y"], predicted), rel=1e-3)


def test_a_model_that_fails_loses_no_rows(select):
    status, out, err = select(CLEAN, "--model", "test_cli:Failing", "--method", "random")
    assert (status, len(out.splitlines())) == (0, 7)
    assert "could not be scored: no licence" in err
    assert select(CLEAN, "--model", "test_cli:Failing")[:2] == (2, "")


def test_shifted_class_shares_are_pointed_out(select):
    x = np.linspace(0, 1, 400)
    content = pl.DataFrame(
        {"x": x, "y": np.where((x > 0.9) & (np.arange(400) % 3 > 0), "rare", "usual")}
    ).write_csv()
    assert "distort predicted probabilities" in select(content, "--method", "regcnn")[2]
    assert "distort" not in select(content, "--method", "representatives")[2]


def test_weights_are_written_in_their_column(select):
    def weights(table, *options):
        out = select(table.write_csv(), "--model", "ridge", "--weight-column", "w", *options)[1]
        return pl.read_csv(io.StringIO(out))["w"].to_numpy()

    own = weights(VISITS, "--method", "frank-wolfe")
    assert 100 < own.sum() < 400
    np.testing.assert_allclose(
        weights(VISITS.with_columns(w=3), "--method", "frank-wolfe"), 3 * own
    )
    assert set(weights(VISITS.with_columns(w=3), "--method", "random")) == {3}


def test_an_ignored_column_is_written_but_does_not_steer(select):
    narrow = "\n".join(line.partition(",")[2] for line in CLEAN.splitlines())
    written = select(CLEAN.replace("007", "A7"), "--ignore", "code")[1].splitlines()
    assert [line.partition(",")[2] for line in written] == select(narrow)[1].splitlines()


def test_rows_without_a_target_can_be_left_out(select):
    content = "\n".join([HEADER, "999,1,red,", *LINES])
    assert select(content, "--drop-missing-target")[1] == select(CLEAN)[1]


def test_the_report_is_self_contained_and_escaped(select, tmp_path):
    class Tags(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append((tag, dict(attributes).get("src", "")[:14]))

    tags, page = [], tmp_path / "report.html"
    content = CLEAN.replace("colour", "<script>$x^$").replace("red", "<b>$^$")
    err = select(content, "--target", "<script>$x^$", *COLOUR[2:], "--keep", 12, "--report", page)[
        2
    ]
    Tags().feed(text := page.read_text("utf-8"))
    assert [source for tag, source in tags if tag == "img"] == ["data:image/png"] * 2
    assert not {"script", "b"} & {tag for tag, _ in tags}
    assert "&lt;script&gt;" in text
    assert re.search(r"the 12 kept rows +(\S+)", err)[1] in text


@pytest.mark.parametrize("options", [[], ["--group", "patient"], ["--time", "day"]], ids=str)
def test_compare(run, tmp_path, options):
    files = ["-o", tmp_path / "out.csv", "--plot", tmp_path / "out.svg"]
    status, out, _ = run(
        "compare", VISITS.write_csv(), "--keep", "10,50%", "--cv", 2, *files, *options
    )
    results = pl.read_csv(tmp_path / "out.csv")
    assert (status, len(results)) == (0, 2 * (3 * 2 + 1))
    assert f"{-results.filter(method='auto', size=10)['score'].mean():#.4g} ±" in out
    assert "Smallest size within 1%" in out
    assert (tmp_path / "out.svg").exists()


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN + "1,2\n", [], "line 62 has 2 cells"),
        (CLEAN + "1,inf,red,2\n", [], "column 'size' has an infinite value"),
        (CLEAN + "1,2,red,\n", [], "--drop-missing-target"),
        (CLEAN, ["--target", "cost"], "no column 'cost'; the columns are 'code'"),
        (CLEAN, ["--keep", "61"], "error: --keep 61 is impossible"),
        (CLEAN, ["--keep", "auto", "--tolerance", "-1"], "--tolerance must be a finite number"),
        (CLEAN, ["--scoring", "f1"], "f1 scores classes, but the target was read as numbers"),
        (CLEAN, [*COLOUR, "--model", "formula"], "no model 'formula' for class"),
        (CLEAN, ["--keep", "5", "--method", "regenn"], "takes no --keep"),
        (CLEAN, [*COLOUR, "--task", "regression"], "'colour' holds text"),
        (CLEAN, ["--scoring", "best"], "--scoring 'best' is not"),
        (CLEAN, ["--model", "svn"], "no model 'svn'"),
        (CLEAN, ["--model", "nowhere:Model"], "No module named 'nowhere'"),
        (CLEAN, ["--model", "builtins:dict"], "must make a scikit-learn estimator"),
        (CLEAN, ["--time", "colour"], "must hold dates or numbers"),
        (CLEAN, ["--weight-column", "w"], "no column 'w'"),
        (CLEAN, ["--always-keep", "colour"], "must hold 1 or 0"),
        (CLEAN, ["--positive", "red"], "needs two classes"),
        (CLEAN, ["--method", "sklearn.svm:SVR"], "must make a coresift.Selector"),
        (CLEAN, ["--encoding", "morse"], "unknown encoding"),
        (CLEAN, ["-o", "no/such/folder.csv"], "cannot write in the folder"),
        (CLEAN, ["--report", "no/such/folder.html"], "cannot write in the folder"),
        (CLEAN, ["-o", "out.doc"], "must end in .csv"),
    ],
)
def test_a_mistake_exits_2_and_names_its_cause(select, content, options, message):
    status, out, err = select(content, *options)
    assert (status, out) == (2, "")
    assert message in err.splitlines()[-1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("select a.csv --jobs 0", "--jobs: '0' is not a number of cores"),
        ("select a.csv --max-time soon", "--max-time: 'soon' is not a number above 0"),
        ("compare a.csv --cv 1", "--cv: '1' is not a whole number of at least 2"),
    ],
)
def test_an_impossible_value_is_refused_in_two_lines(capsys, line, message):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    usage, error = capsys.readouterr().err.splitlines()
    assert "--help" in usage
    assert message in error


def test_more_folds_than_rows_are_refused(run):
    assert "--cv 61 is impossible: there are only 60 rows" in run("compare", CLEAN, "--cv", 61)[2]


@pytest.mark.parametrize("command", ["demo", "select", "compare", "formula", "reproduce"])
def test_the_example_in_the_help_is_a_valid_command(capsys, command):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    example = re.search(r"example:\s+coresift (.*)", capsys.readouterr().out)[1]
    assert parse(example.split()).job == command


def test_the_input_is_never_overwritten(select, tmp_path):
    assert select(CLEAN, "-o", tmp_path / "in.csv")[0] == 2
    assert (tmp_path / "in.csv").read_text() == CLEAN
    (settings := tmp_path / "settings.json").write_text("{}")
    assert select(CLEAN, "--params", settings, "--json", settings)[0] == 2
    assert settings.read_text() == "{}"


@pytest.mark.parametrize(
    "name", ["regression/towerData", "classification/soybean", "classification/abalone"]
)
def test_real_tables_come_back_cell_for_cell(data_dir, tmp_path, name):
    table = pl.read_parquet(data_dir / f"{name}.parquet").with_row_index("row")
    source, out = tmp_path / "in.parquet", tmp_path / "out.parquet"
    table.write_parquet(source)
    assert (
        main(["select", str(source), "--ignore", "row", "--max-time", "0.5", "-o", str(out)]) == 0
    )
    kept = pl.read_parquet(out)
    assert len(kept) == round(len(table) / 10)
    assert (kept.schema, kept.rows()) == (table.schema, table[np.unique(kept["row"])].rows())


def test_the_demo_matches_the_whole_table_and_leaves_its_rows(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (own := tmp_path / "kept.csv").write_text("mine")
    assert main(["demo"]) == 0
    out, err = capsys.readouterr()
    assert "Verdict: the kept rows beat a random sample" in err
    names = "the 640 kept rows", "random samples of 640", "all 12,800 rows not held out"
    kept, random, whole = (float(re.search(rf"{name} +(0\S+)", err)[1]) for name in names)
    assert kept > whole - 0.01 > random
    assert "Correction" not in err
    assert re.search(r"\d+ rows for auto", out)
    rows = pl.read_csv(re.search(r"The kept rows are in (.*), beside both tables", out)[1])
    assert (rows.shape, own.read_text()) == ((640, 7), "mine")


def test_selecting_from_arrays_imports_no_library_for_a_file_format():
    program = "import coresift; coresift.select([[1], [2], [3]], target=[0, 0, 0], keep=1)"
    command = [sys.executable, "-X", "importtime", "-c", program]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not re.search(r"\| +(xlsxwriter|python_calamine|clevercsv|sklearn.datasets)", said)
    assert "keep=1 keeps one row" in said


def test_help_does_not_import_scikit_learn():
    command = [sys.executable, "-X", "importtime", "-m", "coresift", "select", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--keep" in result.stdout
    assert "sklearn" not in result.stderr


@pytest.mark.parametrize("options", [[], ["--method", "evocore"], ["--time", "day"]], ids=str)
def test_a_whole_run_reads_and_encodes_the_table_once(select, tmp_path, monkeypatch, options):
    def counted(function):
        return lambda *given, **more: calls.append(function.__name__) or function(*given, **more)

    calls, table = [], VISITS.with_columns(pl.format("p{}", "patient"))
    monkeypatch.setattr(TableEncoder, "encode", counted(TableEncoder.encode))
    for module in (inputs, features):
        monkeypatch.setattr(module, "read_cells", counted(module.read_cells))
    report = ["--report", tmp_path / "report.html"]
    assert select(table.write_csv(), "--model", "ridge", *report, *options)[0] == 0
    assert calls == ["read_cells", "encode"]


@pytest.mark.parametrize("marks", [(1, 0), ("TRUE", "false"), ("yes", None)], ids=str)
@pytest.mark.parametrize(
    "options", [[], ["--time", "day"], ["--time", "day", "--no-reselect"]], ids=str
)
def test_marked_rows_are_always_kept(select, marks, options):
    table = VISITS.with_columns(pin=pl.Series([marks[bool(row % 19)] for row in range(200)]))
    _, out, err = select(table.write_csv(), "--always-keep", "pin", *options)
    kept = pl.read_csv(io.StringIO(out))
    assert (len(kept), kept.columns) == (20, table.columns)
    assert set(range(0, 200, 19)) <= set(kept["row"])
    assert "Target 'y'" in err
    assert "Verdict: the kept" in err


@pytest.mark.parametrize(
    "line",
    ["select --json", "select --previous", "compare --json", "tune --json", "formula --json"],
)
def test_a_dash_names_no_output(tmp_path, monkeypatch, capsys, line):
    monkeypatch.chdir(tmp_path)
    VISITS.write_csv("in.csv")
    command, option = line.split()
    assert main([command, "in.csv", option, "-"]) == 2
    assert f"{option} needs a file's name" in capsys.readouterr().err
    assert not (tmp_path / "-").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no /dev/stdout")
def test_json_has_standard_output_to_itself(tmp_path):
    VISITS.write_csv(path := tmp_path / "in.csv")
    options = "--model ridge --methods summary --keep 20 --cv 2 --jobs 1 --json /dev/stdout"
    command = [sys.executable, "-m", "coresift", "compare", path, *options.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(result.stdout)["job"] == "compare"
    assert "over 2 folds" in result.stderr


def test_the_collector_rests_only_while_a_command_is_imported(monkeypatch):
    def imported(name):
        events.append(gc.isenabled())
        return SimpleNamespace(run=lambda _: events.append(gc.isenabled()))

    events = []
    monkeypatch.delitem(sys.modules, "coresift.cli.forget", raising=False)
    monkeypatch.setattr("coresift.cli.import_module", imported)
    monkeypatch.setattr(gc, "freeze", lambda: events.append("frozen"))
    assert main(["forget", "history", "keys"]) == 0
    assert events == [False, "frozen", True]
