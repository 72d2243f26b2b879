"""What pandas, polars, pyarrow, DuckDB, R and Spark write comes back as it went in."""

import datetime
import json
import uuid
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal
from pyarrow import feather

from file_jobs import refusal, saved, select, values

N = 12
COUNT = np.arange(N)
PLAIN = {"x": COUNT / 7, "y": COUNT % 2}
MOMENTS = [datetime.datetime(2024, 3, 1 + n, 3, 4, 5, 678901) for n in range(N)]
INDIA = datetime.timezone(datetime.timedelta(hours=5, minutes=30))
PANDAS = {
    ".parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    ".feather": (lambda frame, path: feather.write_feather(frame, path), pd.read_feather),
}


def ignoring(*names):
    return [word for name in names for word in ("--ignore", name)]


@pytest.mark.parametrize("suffix", PANDAS)
def test_pandas_types(tmp_path, suffix):
    write, read = PANDAS[suffix]
    frame = pd.DataFrame(
        {
            "grade": pd.Categorical(["b", "a", None] * 4, ["b", "unused", "a"], ordered=True),
            "count": pd.array([1, None] * 6, "Int16"),
            "month": pd.period_range("2020-01", periods=N, freq="M"),
            "band": pd.interval_range(0, N),
            "at": pd.to_datetime(MOMENTS).tz_localize(INDIA),
            "span": pd.to_timedelta(COUNT, "s"),
            **PLAIN,
        },
        index=COUNT[::-1] ** 2,
    )
    write(frame, source := tmp_path / f"in{suffix}")
    outcome = select(source, out := tmp_path / f"out{suffix}")
    pd.testing.assert_frame_equal(read(out), read(source).iloc[outcome["positions"]])
    assert values(source)["band"][2] == 2.5


INDEXES = {
    "shuffled": pd.Index(COUNT * 5 % N),
    "named": pd.Index(list("abcdefghijkl"), name="key"),
    "range": pd.RangeIndex(100, 100 + N, name="id"),
    "sliced": pd.RangeIndex(0, 2 * N, 2),
    "levels": pd.MultiIndex.from_arrays([COUNT // 3, COUNT * 5 % N], names=["site", None]),
}


@pytest.mark.parametrize("kind", INDEXES)
def test_a_pandas_index_is_no_feature_and_stays_the_index(tmp_path, kind):
    (frame := pd.DataFrame(PLAIN, INDEXES[kind])).to_parquet(source := tmp_path / "in.parquet")
    outcome = select(
        source,
        out := tmp_path / "out.parquet",
        "--weighted",
        "--method",
        "importance",
        "--model",
        "ridge",
    )
    assert (outcome["input"]["target"], outcome["input"]["features"]) == ("y", 1)
    kept = frame.iloc[outcome["positions"]].assign(weight=outcome["weights"])
    pd.testing.assert_frame_equal(pd.read_parquet(out), kept, check_index_type=False)
    kept = frame.iloc[select(source, out := tmp_path / "out.csv")["positions"]]
    assert out.read_text() == kept.to_csv(lineterminator="\n")


def test_plain_positions_add_no_column(tmp_path):
    pd.DataFrame(PLAIN).to_parquet(source := tmp_path / "in.parquet")
    select(source, out := tmp_path / "out.parquet")
    assert pq.read_schema(out).names == ["x", "y"]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_an_index_under_no_name_is_one_in_text_too(tmp_path, suffix):
    frame, source = pd.DataFrame(PLAIN, INDEXES["shuffled"]), tmp_path / f"in{suffix}"
    (frame.to_csv if suffix == ".csv" else frame.to_excel)(source)
    outcome = select(source, out := tmp_path / "out.parquet")
    assert outcome["input"]["features"] == 1
    pd.testing.assert_frame_equal(pd.read_parquet(out), frame.iloc[outcome["positions"]])


@pytest.mark.parametrize(
    ("suffix", "kind", "wide"),
    [
        (".parquet", "parquet", pl.UInt64),
        (".arrow", "ipc", pl.UInt64),
        (".arrow", "ipc", pl.Int128),
    ],
)
def test_polars_types(tmp_path, suffix, kind, wide):
    frame = pl.DataFrame(
        {
            "enum": pl.Series(["b", "a"] * 6, dtype=pl.Enum(["b", "unused", "a"])),
            "category": pl.Series(["p", None, "q"] * 4, dtype=pl.Categorical),
            "text": ["a text of over twelve bytes", ""] * 6,
            "wide": pl.Series(COUNT, dtype=wide),
            "money": pl.Series([Decimal("1.25")] * N, dtype=pl.Decimal(9, 2)),
            "at": pl.Series(MOMENTS).dt.replace_time_zone("Europe/Oslo"),
            "array": pl.Series([[1.5, 2]] * N, dtype=pl.Array(pl.Float32, 2)),
            "list": [["a"] * n for n in range(N)],
            "record": [{"a": n, "b": "c"} for n in range(N)],
            **PLAIN,
        }
    )
    getattr(frame, f"write_{kind}")(source := tmp_path / f"in{suffix}")
    outcome = select(source, out := tmp_path / f"out{suffix}", *ignoring("array", "list", "record"))
    assert_frame_equal(getattr(pl, f"read_{kind}")(out), frame[outcome["positions"]])


ARROW_FEATURES = {
    "offset": pa.array(MOMENTS, pa.timestamp("us", "+05:30")),
    "uuid": pa.array([uuid.UUID(int=n).bytes for n in range(N)], pa.uuid()),
    "json": pa.array(['{"a": 1}'] * N, pa.json_()),
    "flag": pa.array([1, 0] * 6, pa.int8()).cast(pa.bool8()),
    "half": pa.array(COUNT.astype(np.float16)),
    "long": pa.array([Decimal(f"{10**45 + n}.25") for n in range(N)], pa.decimal256(50, 2)),
    "short": pa.array([Decimal("1.5")] * N, pa.decimal128(5, 2)),
    "clock": pa.array(range(N), pa.time32("s")),
    "day": pa.array(COUNT * 86_400_000, pa.date64()),
    "span": pa.array(COUNT, pa.duration("s")),
    "nothing": pa.nulls(N),
    "coded": pa.array([7, 3] * 6).dictionary_encode(),
    "": pa.array([b"ab"] * N, pa.binary(2)),
}
ARROW_NESTED = {
    "offsets": pa.array([[own] for own in MOMENTS], pa.list_(pa.timestamp("us", "-03:30"))),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(4.0 * N).reshape(N, 2, 2)),
    "map": pa.array([[("a", n)] for n in range(N)], pa.map_(pa.string(), pa.int32())),
    "maps": pa.array(
        [{"m": [("a", [(n, None)])]} if n % 3 else None for n in range(N)],
        pa.struct({"m": pa.map_(pa.string(), pa.map_(pa.int8(), pa.int8()))}),
    ),
    "records": pa.array([[{"a": str(n)}] for n in range(N)]),
}


@pytest.mark.parametrize(
    ("suffix", "write", "read"),
    [(".pq", pq.write_table, pq.read_table), (".ipc", feather.write_feather, feather.read_table)],
)
def test_arrow_types(tmp_path, suffix, write, read):
    table = pa.table(ARROW_FEATURES | ARROW_NESTED | PLAIN, metadata={"owner": "me"})
    write(table, source := tmp_path / "part-00000")
    outcome = select(source, out := tmp_path / f"out{suffix}", *ignoring(*ARROW_NESTED))
    assert read(out).equals(read(source).take(outcome["positions"]))
    assert read(out).schema.metadata[b"owner"] == b"me"


def test_arrow_types_as_text(tmp_path, capsys):
    columns = {name: ARROW_FEATURES[name] for name in ("offset", "uuid", "long")}
    columns["west"] = pa.array(MOMENTS, pa.timestamp("us", "-03:30"))
    pq.write_table(pa.table(columns | PLAIN), source := tmp_path / "in.parquet")
    select(source, out := tmp_path / "out.csv", keep=N)
    assert out.read_text().splitlines()[2].split(",")[:4] == [
        "2024-03-02T08:34:05.678901+05:30",
        "00000000-0000-0000-0000-000000000001",
        f"{10**45 + 1}.25",
        "2024-03-01T23:34:05.678901-03:30",
    ]
    assert values(source)["long"][0] == 1e45
    pd.DataFrame({"month": pd.period_range("2020-01", periods=N), **PLAIN}).to_parquet(source)
    assert "'month' (pandas.period) cannot be written as text" in refusal(capsys, source)


def test_spark_timestamps_stay_int96(tmp_path):
    columns = {
        "until": pa.array([datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1)] * 6),
        "exact": pa.array(10**18 + COUNT, pa.timestamp("ns")),
    }
    source, out = tmp_path / "part-0.snappy.parquet", tmp_path / "out.parquet"
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table(columns | PLAIN), source, **options)
    rows = select(source, out)["positions"]
    for nth, (name, unit) in enumerate([("until", "us"), ("exact", "ns")]):
        file = pq.ParquetFile(out, coerce_int96_timestamp_unit=unit)
        assert file.schema.column(nth).physical_type == "INT96"
        assert file.read()[name].combine_chunks().equals(columns[name].take(rows))


def test_spark_is_not_told_a_stale_list_of_columns(tmp_path):
    key, out = b"org.apache.spark.sql.parquet.row.metadata", tmp_path / "out.parquet"
    pq.write_table(pa.table(PLAIN, metadata={key: "{}"}), source := tmp_path / "in.parquet")
    select(source, out)
    assert key in pq.read_metadata(out).metadata
    select(source, out, "--method", "importance", "--model", "ridge")
    assert key not in pq.read_metadata(out).metadata


DUCKDB = """
    select n, md5(n::text)::uuid id, json_object('a', n) as document,
    n::decimal(9, 2) money,
    timestamptz '2024-01-01 10:00:00+05:30' + interval (n) day moment,
    date '2024-01-01' + n::int as day, ['', null, 'a "b", c'][n % 3 + 1] note,
    n::utinyint small, n % 2 = 0 y from range(12) t(n)"""


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".tsv", ".jsonl", ".csv.zst"])
def test_duckdb(tmp_path, suffix):
    source, out = tmp_path / f"in{suffix}", tmp_path / f"out{suffix}"
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as base:
        base.sql(f"copy ({DUCKDB}) to '{source}'" + " (delimiter '\t')" * (suffix == ".tsv"))
        rows = select(source, out, *ignoring("document"))["positions"]
        reading = "read_csv('{}', allow_quoted_nulls=false)" if "sv" in suffix else "'{}'"
        given, kept = (base.sql(f"from {reading.format(own)}") for own in (source, out))
        assert kept.types == given.types
        as_text = "columns(*)::text"
        assert kept.select(as_text).fetchall() == [
            given.select(as_text).fetchall()[n] for n in rows
        ]


def test_a_database_s_endless_dates(tmp_path):
    with duckdb.connect(config={"threads": 1}) as base:
        cells = "unnest(['infinity', '-infinity', '2024-01-02'])"
        table = base.sql(f"select c::date a, c::timestamp b, 1 y from {cells} t(c)")
        table.write_parquet(str(source := tmp_path / "in.parquet"))
    assert values(source).null_count().row(0) == (2, 2, 0)
    select(source, out := tmp_path / "out.csv", "--task", "regression", keep=3)
    assert out.read_text().split()[1:] == [
        "infinity,infinity,1",
        "-infinity,-infinity,1",
        "2024-01-02,2024-01-02T00:00:00.000000,1",
    ]


def test_a_type_that_cannot_be_written_is_named(tmp_path, capsys):
    with duckdb.connect(config={"threads": 1}) as base:
        table = base.sql("select interval (n) day span, n x, n % 2 y from range(12) t(n)")
        table.write_parquet(str(source := tmp_path / "in.parquet"))
    select(source, tmp_path / "out.parquet")
    assert (
        "'span' is written as its bytes, without Parquet's type Interval" in capsys.readouterr().err
    )


# Each holds the word NA, a missing cell and a quote in its column "land".
TEXTS = {
    "write.csv": '"","x","land","y"\n"1",0.5,"NA",1\n"2",NA,NA,0\n"3",2,"a ""b"",\nc",1\n',
    "write.csv2": '"x";"land";"y"\n0,5;"NA";1\nNA;NA;0\n2;"a ""b"",\nc";1\n',
    "write.table": '"x","land","y"\n"p",0.5,"NA",1\n"q",NA,NA,0\n"r",2,"a \\"b\\",\nc",1\n',
    "PostgreSQL": 'x,land,y\n0.5,NA,1\n\\N,\\N,0\n2,"a ""b"",\nc",1\n',
    "MySQL": '"x","land","y"\n0.5,"NA",1\nNULL,NULL,0\n2,"a ""b"",\nc",1\n',
    "Spark": 'x,land,y\n0.5,NA,1\n,,0\n2,"a \\"b\\",\nc",1\n',
}


@pytest.mark.parametrize("writer", TEXTS)
def test_text_keeps_its_quotes_and_missing_cells(tmp_path, writer):
    source = saved(tmp_path / "in.csv", TEXTS[writer])
    assert values(source)["x", "land"].rows() == [(0.5, "NA"), (None, None), (2, 'a "b",\nc')]
    assert select(source, out := tmp_path / "out.csv", keep=3)["input"]["features"] == 2
    assert out.read_text() == TEXTS[writer]
    select(source, out := tmp_path / "out.parquet", keep=3)
    assert pl.read_parquet(out)["land"].null_count() == 1


@pytest.mark.parametrize("quote", ['"', ""])
@pytest.mark.parametrize("header", [None, True])
def test_a_header_one_cell_short_has_row_names_below(tmp_path, quote, header):
    text = '"mpg" "cyl"\n"4" 21.5 6\n"9" 22.8 4\n"2" 18.1 6\n'.replace('"', quote)
    table = values(saved(tmp_path / "cars.txt", text), header=header)
    assert table.row(1, named=True) == {"column_1": 9, "mpg": 22.8, "cyl": 4}


def test_a_short_header_is_refused_if_a_row_name_repeats_late(tmp_path):
    text = "a,b\n" + "".join(f"{n % 250},{n % 7},{n % 3}\n" for n in range(260))
    with pytest.raises(ValueError, match="line 1 has 2 cells"):
        values(saved(tmp_path / "in.csv", text))


def test_json_lines_come_back_as_written(tmp_path):
    lines = [
        '{"id": 12345678901234567890123, "x": 1, "mixed": "2.5", "y": "a"}',
        '{"y": "b", "x": 1.50, "mixed": 3, "tags": {"k": [1]}}',
        '{"id": 1, "x": NaN, "mixed": null, "y": "a", "note": "\\u00e9\u2028"}',
    ]
    source, out = saved(tmp_path / "in.json", "\n".join(lines)), tmp_path / "out.jsonl"
    options = ["--target", "y", "--ignore", "tags"]
    select(source, out, *options, keep=3)
    assert out.read_text() == source.read_text() + "\n"
    outcome = select(source, out, *options, "--method", "importance", "--model", "ridge", keep=2)
    kept = out.read_text().split("\n")[:-1]
    assert [json.loads(line)["weight"] for line in kept] == outcome["weights"]
    assert all(
        line.startswith(lines[n][:-1]) for line, n in zip(kept, outcome["positions"], strict=True)
    )
