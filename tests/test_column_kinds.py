"""Whether a text file's column is numbers, times, labels or text."""

import datetime
import warnings

import polars as pl
import pytest

from file_jobs import refusal, saved, select, values

MEASURED = [f"{n * 1.37:.2f}" for n in range(40)]
WHOLE = [str(100 + 7 * n) for n in range(40)]
DAYS = [f"2024-01-{n:02}" for n in range(1, 29)]


@pytest.fixture
def column(tmp_path):
    def read(cells, **hints):
        table = pl.DataFrame({"x": cells, "y": [n % 3 for n in range(len(cells))]})
        return values(saved(tmp_path / "in.csv", table.write_csv()), **hints)["x"].to_list()

    return read


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["07.30.00", "12.05.10"], (2000, 1, 1, 7, 30)),
        (["7.30.00,5", "23.59.59"], (2000, 1, 1, 7, 30, 0, 500_000)),
        (["10.03.2004 18.05.00", "11.03.2004 00.00.00"], (2004, 3, 10, 18, 5)),
        (["2004-03-10-18.05.00.000250"] * 2, (2004, 3, 10, 18, 5, 0, 250)),
        (["07.03.21", "12.05.10"], (2021, 3, 7)),
    ],
)
def test_times_with_points(column, cells, first):
    assert column(cells)[0] == datetime.datetime(*first)


@pytest.mark.parametrize("layout", ["192.168.{}.200", "4.{}.1", "030 12 {}", "01.23.45.{}"])
def test_digits_in_groups_are_text(column, layout):
    cells = [layout.format(n) for n in range(80, 140)]
    with warnings.catch_warnings(action="error"):
        assert column(cells) == cells


@pytest.mark.parametrize(
    "cells",
    [
        MEASURED + ["unknown"] * 10,
        WHOLE + ["unknown"] * 200,
        MEASURED + [f"{own} kg" for own in MEASURED[:15]],
        DAYS + ["unknown"] * 10,
    ],
)
def test_much_stray_text_is_refused(column, cells):
    with pytest.raises(ValueError, match=r"'x' holds (numbers|dates), but data row (41|29) has"):
        column(cells)


@pytest.mark.parametrize(
    "cells", [WHOLE + [f"PC {own}" for own in WHOLE[:15]], [*MEASURED[:9], "none yet"]]
)
def test_numbers_that_may_be_codes_are_text_with_a_warning(column, cells):
    with pytest.warns(UserWarning, match="'x' counts as text, although .*% of it is numbers"):
        assert column(cells) == cells


@pytest.mark.parametrize("other", ["KÖLN", "Köln.", "Ko\u0308ln", "\uff2böln"])
def test_a_label_in_two_spellings_gets_a_warning(column, other):
    cells = ["Köln", "a", "A", "Köln", other]
    with pytest.warns(UserWarning, match=r"'K\\xf6ln' and .* count as different"):
        assert column(cells) == cells


def test_the_user_names_what_is_missing(column):
    assert column([*WHOLE, "unknown", "-999"], missing=["unknown", "-999"])[-3:] == [
        373,
        None,
        None,
    ]
    assert column(["oak", "NA", "oak"], missing="NA") == ["oak", None, "oak"]


def test_missing_names_a_number_in_a_typed_file_too(tmp_path):
    pl.DataFrame({"x": [1, -999], "y": ["a", "b"]}).write_parquet(path := tmp_path / "in")
    assert values(path, missing=["-999", "b"]).rows() == [(1, "a"), (None, None)]


def test_a_bare_na_among_quoted_labels_is_no_class(tmp_path, capsys):
    source = saved(tmp_path / "in.csv", '"x","kind"\n' + '1,"oak"\n2,"elm"\n3,NA\n' * 4)
    assert "missing in 4 of 12 rows" in refusal(capsys, source)
    message = refusal(capsys, saved(source, source.read_text().replace('"', "")))
    assert "--missing 'NA'" in message
    assert "--not-missing 'NA'" in message
    select(source, out := tmp_path / "out.csv", "--not-missing", "NA")
    assert "3 classes" in capsys.readouterr().err
    select(source, out, "--missing", "NA", "--drop-missing-target")
    assert "2 classes" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("distinct", "options", "said"),
    [
        (30, [], "classification, 30 classes"),
        (30, ["--task", "regression"], "regression"),
        (150, [], "regression"),
    ],
)
def test_padded_codes_are_labels(tmp_path, capsys, distinct, options, said):
    text = "x,y\n" + "".join(f"{n % 7},{n % distinct:03}\n" for n in range(150))
    select(saved(tmp_path / "in.csv", text), tmp_path / "out.csv", *options)
    assert f"Target 'y': {said}" in capsys.readouterr().err
