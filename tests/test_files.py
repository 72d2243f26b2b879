"""A file as people save it is read like a clean one, or refused with the option that settles it."""

import datetime

import numpy as np
import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from coresift.cli import main
from coresift.files.reading import TableFile
from coresift.files.source import Hints
from coresift.files.writing import write_table
from coresift.problem.features import TableEncoder
from coresift.support.wording import in_terms_of_options

ROWS = [
    (n * 7 % 31, None if n % 9 == 4 else 1000.5 + 37 * n, ["röd", "blue"][n % 2], n % 13 + 0.25)
    for n in range(40)
]
TABLE = pl.DataFrame(ROWS, ["age", "size", "colour", "price"], orient="row")
CLEAN = TABLE.write_csv()
BODY = CLEAN.partition("\n")[2]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
GROUPED = TABLE.with_columns(pl.col("size").map_elements("{:,}".format, pl.String))
DAYS = "day,y\n" + "".join(f"2024-01-{day:02},{day % 5}\n" for day in range(1, 29))
ARFF = (
    "% A note\n@RELATION t\n@attribute age integer\n@attribute 'size' REAL\n"
    "@attribute colour {röd, blue}\n@attribute price numeric\n@data\n"
)
KEEL = (
    "@relation t\n@attribute age integer[0, 30]\n@attribute size real [1.0,9.9]\n"
    "@attribute colour{röd,blue}\n@attribute price real\n"
    "@inputs age, colour, price\n@outputs size\n@data\n"
)


@pytest.fixture
def read(tmp_path):
    def run(content, name="in.csv", **hints):
        path = tmp_path / name
        if isinstance(content, dict):
            book = openpyxl.Workbook()
            for title, rows in content.items():
                sheet = book.create_sheet(title)
                for row in rows:
                    sheet.append(row)
            book.save(path := path.with_suffix(".xlsx"))
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return TableFile(path, Hints(**hints))

    return run


def values(table):
    return table.values(table.schema.names()).with_columns(pl.col(pl.Enum).cast(pl.String))


SAVED = {
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + ",,,\n",
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",?,").replace(",", " \t  ").replace("\n", "  \n "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below": "age,size,colour,price\n" + BODY.replace("\n", ",\n"),
    "decimal commas": SEMICOLONS,
    "quoted decimal commas": "".join(
        '"' + line.replace(";", '", "') + '"\n' for line in SEMICOLONS.splitlines()
    ),
    "NA": CLEAN.replace(",,", ",NA,"),
    "spreadsheet errors": CLEAN.replace(",,", ",#DIV/0!,"),
    "totals": CLEAN + f"Total,,,{TABLE['price'].sum()}\n",
    "totals under text": CLEAN + ",{1},Grand total:,{3}\n".format(*TABLE.sum().row(0)),
    "totals in a workbook": {"data": [TABLE.columns, *ROWS, ["Sum", TABLE["size"].sum()]]},
    "padded": CLEAN.replace("\n", "\0", 1).partition("\0")[0]
    + "\n"
    + BODY.replace(",,", ",?,").replace(",", ", "),
    "titles": "Prices, as of 2024\n# exported\n\n" + CLEAN,
    "padded titles": "Prices;;;\nYear;2024;;\n;;;\n" + SEMICOLONS,
    "thousands": GROUPED.write_csv(),
    "European thousands": GROUPED.write_csv(separator=";").translate(str.maketrans(".,", ",.")),
    "currency": TABLE.with_columns(price="$" + pl.col("price").cast(pl.String)).write_csv(),
    "ARFF": ARFF + BODY.replace(",,", ",?,").replace(",", ", "),
    "KEEL": KEEL + BODY.replace(",,", ",<null>,"),
    "workbook": {"data": [TABLE.columns, *ROWS]},
    "untidy workbook": {
        "notes": [["See the data"]],
        "data": [
            ["Prices"],
            [],
            *(
                [None, *("NA" if cell is None else cell for cell in row)]
                for row in [TABLE.columns, *ROWS]
            ),
        ],
    },
}


@pytest.mark.parametrize("kind", SAVED)
def test_it_reads_like_the_clean_file(read, kind):
    assert_frame_equal(values(read(SAVED[kind])), TABLE)


@pytest.mark.parametrize(
    "content", [BODY, "Prices\n" + BODY, SEMICOLONS.partition("\n")[2], {"data": ROWS}]
)
def test_no_row_is_lost_without_a_header(read, content):
    assert values(read(content)).rows() == ROWS


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("0,1,2\n5,3,9\n4,4,1\n", ["0", "1", "2"]),
        ("land,2019,2020,2021\nx,5,3,9\ny,4,4,1\n", ["land", "2019", "2020", "2021"]),
        (",x\n0,5\n1,4\n", ["column_1", "x"]),
        ("cap,odour\nx,p\nx,a\nb,p\n", ["cap", "odour"]),
        ("x,p\nx,a\nb,p\n", ["column_1", "column_2"]),
        ("3,5\n1,4\n9,2\n", ["column_1", "column_2"]),
    ],
)
def test_telling_a_header_from_data(read, content, names):
    assert read(content).schema.names() == names


@pytest.mark.parametrize(
    ("cells", "meant"),
    [
        (["(6.25)", "3.5", "($1,200.00)", "$(2)", "(50%)"], [-6.25, 3.5, -1200, -2, -0.5]),
        (["6.25-", "3.5", "1,200.00-"], [-6.25, 3.5, -1200]),
        (["2-", "3", "1"], ["2-", "3", "1"]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1.2.10", "1.2.3"], ["1.2.10", "1.2.3"]),
    ],
)
def test_cells_mean_what_their_writers_meant(read, cells, meant):
    content = pl.DataFrame({"x": cells, "y": range(len(cells))}).write_csv()
    assert values(read(content))["x"].to_list() == meant


@pytest.mark.parametrize(
    "rows", ["a,1\nb,2\ntotal,4\n", "total,1\nb,2\ntotal,3\n", "a,1\nb,2\nc,3\n"]
)
def test_a_last_row_that_is_not_surely_totals_is_data(read, rows):
    assert len(values(read("kind,y\n" + rows))) == 3


def test_keel_names_its_target_and_sparse_arff_has_defaults(read):
    assert read(SAVED["KEEL"]).form.targets == ["size"]
    assert values(read(ARFF + "{1 2.5}\n{0 3, 2 blue}\n")).rows() == [
        (0, 2.5, "röd", 0),
        (3, 0, "blue", 0),
    ]


@pytest.mark.parametrize(
    "top", ["n,note\n", "@relation t\n@attribute n real\n@attribute note string\n@data\n"]
)
def test_only_a_line_ending_ends_a_line(read, top):
    notes = ["a\u2028b", "c\x0cd", "e\x85f"]
    table = read(top + "".join(f'{n},"{note}"\n' for n, note in enumerate(notes)))
    assert values(table)["note"].to_list() == notes


@pytest.mark.parametrize(
    ("content", "option", "hints", "first_row"),
    [
        (CLEAN.encode("cp1252"), "--encoding", {"encoding": "cp1252"}, ROWS[0]),
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}, ROWS[0]),
        ("a;b\n1,234;1\n5;2\n", "--decimal", {"decimal": ","}, (1.234, 1)),
        ("a;b\n1,234;1\n5;2\n", "--decimal", {"decimal": "."}, (1234, 1)),
        ("a;b\n1.234;1\n5;2\n", "--decimal", {"decimal": ","}, (1234, 1)),
        ("1,2,3\n5,3,9\n4,4,1\n", "--no-header", {"header": False}, (1, 2, 3)),
        ("land,2019,2020\nx,5,3\ny,4,1\n", "--header", {"header": True}, ("x", 5, 3)),
        ("Made by,Ann\na,b\n1,2\n3,1\n9,5\n", "--skip-rows 1", {"skip_rows": 1}, (1, 2)),
        (
            "400,410,455,kind\n" + "5,3,9,x\n4,4,1,y\n" * 9,
            "--header",
            {"header": True},
            (5, 3, 9, "x"),
        ),
        ("Made by,Ann\na,b\nx,2\ny,1\nz,5\n", "--skip-rows 1", {"skip_rows": 1}, ("x", 2)),
        ("a:b\n1:2\n3:1\n", "--separator", {"separator": ":"}, (1, 2)),
        (
            "a,b\n01/02/2024,1\n03/02/2024,2\n",
            "--date-order",
            {"date_order": "mdy"},
            (datetime.datetime(2024, 1, 2), 1),
        ),
        (
            {"old": [["a", "b"], [1, 2]], "new": [["a", "b"], [3, 4]]},
            "--sheet",
            {"sheet": "new"},
            (3, 4),
        ),
    ],
)
def test_doubt_names_the_option_that_settles_it(read, content, option, hints, first_row):
    with in_terms_of_options(), pytest.raises(ValueError, match=option):
        values(read(content))
    assert values(read(content, **hints)).row(0) == first_row


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "in.csv", "is empty"),
        ("a,b\n", "in.csv", "is empty"),
        (CLEAN + "1,2\n", "in.csv", "line 42 has 2 cells but the table has 4"),
        (CLEAN + "1,2,red,3,4\n", "in.csv", "line 42 has 5 cells"),
        ("size,colour,price\n" + BODY, "in.csv", "line 1 has 3 cells"),
        (CLEAN + '1,2,"red,3\n', "in.csv", "unclosed quote"),
        (CLEAN.replace("size", "age"), "in.csv", "repeats 'age'"),
        (CLEAN + "1,12 m,red,2\n", "in.csv", "'size' holds numbers, but data row 41 has '12 m'"),
        (DAYS + "soon,1\n", "in.csv", "'day' holds dates, but data row 29 has 'soon'"),
        (DAYS + "2024-02-30,1\n", "in.csv", "data row 29 has '2024-02-30'"),
        ("a,b\n25/03/2024,1\n03/26/2024,2\n", "in.csv", "'03/26/2024' with the month"),
        (ARFF + "1,2,green,3\n", "in.arff", "green.* line 8"),
        (CLEAN, "in.xlsx", "not a readable workbook"),
        (CLEAN, "in.parquet", "cannot read"),
    ],
)
def test_a_broken_file_is_named(read, content, name, message):
    with pytest.raises(ValueError, match=message):
        values(read(content, name))


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y",
        "%d/%m/%Y %H:%M:%S",
        "%m-%d-%Y",
        "%d/%m/%y",
        "%m/%d/%Y %I:%M %p",
        "%d %b %Y",
        "%B %d, %Y",
    ],
)
def test_dates_are_read_in_any_usual_layout(read, layout):
    days = [datetime.datetime(2024, 1, 5), None, datetime.datetime(2024, 3, 25)]
    table = pl.DataFrame({"day": [day and day.strftime(layout) for day in days], "y": [3, 1, 2]})
    assert values(read(table.write_csv()))["day"].to_list() == days


AWKWARD = 'code,note,amount,big\n007,=1+1,1.50,12345678901234567890\n010,"a ""b""\nc",NA,1\n'


def written(table, path):
    write_table(table.cells(np.arange(2)), table.form, path)
    return path


def test_cells_are_written_as_they_came(read, tmp_path):
    table = read(AWKWARD)
    assert written(table, tmp_path / "out.csv").read_bytes() == AWKWARD.encode()
    assert written(table, tmp_path / "out.tsv").read_text() == AWKWARD.replace(",", "\t")
    assert pl.read_parquet(written(table, tmp_path / "out.parquet")).row(0) == (
        "007",
        "=1+1",
        1.5,
        "12345678901234567890",
    )
    for content in ("1.0;2,5\n3;7\n", ",x\n0,5\n1,4\n"):
        assert written(read(content), tmp_path / "out.csv").read_text() == content


def test_text_stays_text_in_a_workbook(read, tmp_path):
    sheet = openpyxl.load_workbook(
        written(read(AWKWARD.replace("note", "=A1")), tmp_path / "out.xlsx")
    ).active
    assert [(cell.value, cell.data_type) for cell in sheet[2]] == [
        ("007", "s"),
        ("=1+1", "s"),
        (1.5, "n"),
        ("12345678901234567890", "s"),
    ]
    assert (sheet["B1"].data_type, sheet["C3"].value) == ("s", "NA")
    rows = [
        ("zip", "day", "flag", "n"),
        ("1200", datetime.datetime(2024, 1, 5, 9), True, 3),
        ("1300", datetime.datetime(2024, 1, 6), False, 2.5),
    ]
    assert (
        list(
            openpyxl.load_workbook(
                written(read({"data": rows}), tmp_path / "out.xlsx")
            ).active.values
        )
        == rows
    )


def test_a_failed_write_leaves_the_old_file(read, tmp_path):
    (out := tmp_path / "out.xlsx").write_text("old")
    with pytest.raises(ValueError, match="column 'note' is longer"):
        written(read(AWKWARD.replace("=1+1", "x" * 40_000)), out)
    assert out.read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("raw/winequality-red.csv", "1,599 rows, 11 numeric and 0 text"),
        ("raw/yacht_hydrodynamics.data", "308 rows, 6 numeric and 0 text"),
        ("raw/Concrete_Data.xls", "1,030 rows, 8 numeric and 0 text"),
        ("raw/quake.dat", "2,178 rows, 3 numeric and 0 text"),
        ("raw/soybean.arff", "683 rows, 0 numeric and 35 text features, 2,337 missing"),
        ("raw/credit-g.arff", "1,000 rows, 7 numeric and 13 text"),
        (
            "classification/Amazon_employee_access.parquet",
            "Like identifiers or free text: 'RESOURCE'",
        ),
    ],
)
def test_real_files_need_no_option(data_dir, capsys, name, shape):
    assert (
        main(["select", str(data_dir / name), "--method", "representatives", "--holdout", "0"]) == 0
    )
    assert shape in capsys.readouterr().err


def test_dates_as_text_and_times_of_day_in_parquet_become_numbers(tmp_path):
    times = [datetime.time(0, 0, 5), datetime.time(1)]
    pl.DataFrame({"day": ["1970-01-02", "1970-01-03"], "at": times}).write_parquet(
        path := tmp_path / "in.parquet"
    )
    assert TableEncoder().fit_transform(values(TableFile(path, Hints()))).tolist() == [
        [86_400, 5],
        [172_800, 3600],
    ]
