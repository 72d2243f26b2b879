import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from coresift.cli import main

HEADER = "code,size,colour,price"
LINES = [
    f"{n:03},{'' if n % 9 == 0 else f'{n % 13}.50'},{['red', '=1+1', 'NA'][n % 3]},{n * 7 % 31}.25"
    for n in range(60)
]
CLEAN = "\n".join([HEADER, *LINES]) + "\n"


@pytest.fixture
def select(tmp_path, capsys):
    def run(content, *options):
        path = tmp_path / "in.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return main(["select", str(path), *map(str, options)]), *capsys.readouterr()

    return run


@pytest.mark.parametrize(("keep", "count"), [("20", 20), ("0.25", 15), ("10%", 6), ("100%", 60)])
def test_the_rows_written_are_the_rows_read(select, keep, count):
    status, out, err = select(CLEAN, "--keep", keep)
    header, *lines = out.splitlines()
    assert (status, header, len(lines)) == (0, HEADER, count)
    assert lines == [line for line in LINES if line in lines]
    assert "60 rows, 2 numeric and 1 text features, 7 missing cells" in err
    assert "'price': regression (--task" in err
    assert f"Kept {count} of 60 rows" in err


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n" + CLEAN.replace("\n", "\n\n") + ",,,\n",
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",,", ",NA,"),
        CLEAN.replace(",,", ",?,").replace(",", ", "),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_rows(select, content):
    codes = [[line[:3] for line in select(text)[1].splitlines()] for text in (CLEAN, content)]
    assert codes[0] == codes[1]


def test_classes_go_to_evocore(select):
    status, out, err = select(CLEAN, "--target", "Colour", "--ignore", "code", "--group", "size")
    assert status == 0
    assert {line.split(",")[2] for line in out.splitlines()[1:]} == {"red", "=1+1", "NA"}
    assert "1 numeric and 0 text" in err
    assert "with EvoCore" in err


def test_an_ignored_column_is_written_but_does_not_steer(select):
    narrow = "\n".join(line.partition(",")[2] for line in CLEAN.splitlines())
    written = select(CLEAN.replace("007", "A7"), "--ignore", "code")[1].splitlines()
    assert [line.partition(",")[2] for line in written] == select(narrow)[1].splitlines()


def test_rows_without_a_target_can_be_left_out(select):
    content = "\n".join([HEADER, "999,1,red,", *LINES])
    assert select(content, "--drop-missing-target")[1] == select(CLEAN)[1]


def test_parquet_keeps_types_and_codes(select, tmp_path):
    first, second = tmp_path / "first.parquet", tmp_path / "second.parquet"
    select(CLEAN, "--keep", "100%", "-o", first)
    table = pl.read_parquet(first)
    assert table.row(7) == ("007", 7.5, "=1+1", 18.25)
    assert main(["select", str(first), "--method", "random", "-o", str(second)]) == 0
    kept = pl.read_parquet(second)
    assert kept.equals(table.filter(pl.col("code").is_in(kept["code"].to_list())))
    assert len(kept) == 6


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", [], "is empty"),
        (HEADER + "\n", [], "is empty"),
        ("Prices 2024\n" + CLEAN, [], "line 1 should be a header"),
        ("1,2.5,red,0.25\n" + "\n".join(LINES), [], "add a line of column names"),
        (CLEAN + "1,2\n", [], "line 62 has 2 cells but the header has 4"),
        (CLEAN.replace("size", "code"), [], "repeats 'code'"),
        (CLEAN.replace("red", "rød").encode("latin-1"), [], "not UTF-8"),
        (CLEAN + "1,inf,red,2\n", [], "column 'size' has an infinite value"),
        (CLEAN + "1,2,red,12 EUR\n", [], "'price' holds numbers, but data row 61 has '12 EUR'"),
        (CLEAN.replace(".25", ".25%"), [], "'price' holds numbers, but data row 1 has '0.25%'"),
        (CLEAN.replace(",", ";") + "1;1,234;red;2\n", [], "comma in '1,234' could mark"),
        (CLEAN + "1,2,red,\n", [], "--drop-missing-target"),
        (CLEAN, ["--target", "cost"], "no column 'cost'; the columns are 'code'"),
        (CLEAN, ["--keep", "61"], "keep=61 is impossible"),
        (CLEAN, ["--target", "colour", "--task", "regression"], "'colour' holds text"),
        (CLEAN, ["--target", "colour", "--scoring", "best"], "'best'"),
        (CLEAN, ["--seed", "-1"], "-1"),
        (CLEAN, ["-o", "no/such/folder.csv"], "cannot write in the folder"),
        (CLEAN, ["-o", "out.doc"], "must end in .csv"),
    ],
)
def test_a_mistake_exits_2_and_names_its_cause(select, content, options, message):
    status, out, err = select(content, *options)
    assert (status, out) == (2, "")
    assert message in err.splitlines()[-1]


def test_the_input_is_never_overwritten(select, tmp_path):
    assert select(CLEAN, "-o", tmp_path / "in.csv")[0] == 2
    assert (tmp_path / "in.csv").read_text() == CLEAN


@pytest.mark.parametrize(
    "name",
    [
        "regression/towerData",
        "regression/wineWhite",
        "classification/soybean",
        "classification/abalone",
    ],
)
def test_real_tables_come_back_cell_for_cell(data_dir, tmp_path, name):
    table = pl.read_parquet(data_dir / f"{name}.parquet").with_row_index("row")
    source, out = tmp_path / "in.parquet", tmp_path / "out.parquet"
    table.write_parquet(source)
    assert (
        main(["select", str(source), "--ignore", "row", "--max-time", "0.5", "-o", str(out)]) == 0
    )
    kept = pl.read_parquet(out)
    assert 0 < len(kept) < len(table)
    assert kept.equals(table[np.unique(kept["row"])])


def test_the_demo_beats_a_random_sample(capsys):
    assert main(["demo"]) == 0
    _, ours, random = (line.split("rows")[1] for line in capsys.readouterr().out.splitlines()[1:4])
    assert float(ours) > float(random.split()[0]) + 0.05


def test_help_does_not_import_scikit_learn():
    command = [sys.executable, "-X", "importtime", "-m", "coresift", "select", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--keep" in result.stdout
    assert "sklearn" not in result.stderr
