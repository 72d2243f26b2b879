"""Selecting from a table in several Parquet files."""

import polars as pl
import pytest
from sklearn.datasets import make_blobs

from coresift.cli import main
from coresift.files import parts
from coresift.jobs import partitions

X, LABELS = make_blobs(
    [1500, 1000, 497, 3], 2, centers=[[0, 0], [3, 0], [0, 3], [5, 5]], random_state=0
)
TABLE = (
    pl.DataFrame(X, ["a", "b"])
    .with_columns(label=pl.Series(LABELS).cast(pl.String), value=X[:, 0] * X[:, 1])
    .with_row_index("row")
)


@pytest.fixture
def select(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(parts, "PARTITION_ROWS", 400)

    def run(target, *options):
        table, out = TABLE.sort(target), tmp_path / "out.parquet"
        (tmp_path / "parts").mkdir(exist_ok=True)
        for nth, part in enumerate([table[:0], *table.iter_slices(700)]):
            part.write_parquet(tmp_path / f"parts/{nth}.parquet")
        ignored = ["--ignore", "row", "--ignore", "value" if target == "label" else "label"]
        command = ["select", f"{tmp_path}/parts/*.parquet", "--target", target, *ignored]
        status = main([*command, "--model", "knn", "--jobs", "1", "-o", str(out), *options])
        err = capsys.readouterr().err
        assert status == 0, err
        kept = pl.read_parquet(out)
        assert kept.equals(table.filter(pl.col("row").is_in(kept["row"].to_list())))
        return kept, err

    return run


@pytest.mark.parametrize("target", ["label", "value"])
def test_sorted_parts_still_lead_a_random_sample(select, target):
    kept, err = select(target, "--keep", "60")
    assert len(kept) == 60
    assert "Verdict: the kept rows beat" in err or "Verdict: the kept rows are ahead" in err
    assert target == "value" or kept["label"].n_unique() == 4


@pytest.mark.parametrize("keep", [500, 2900, 3000])
def test_keep_is_exact_when_a_second_round_would_not_fit(select, monkeypatch, keep):
    monkeypatch.setattr(partitions, "MOST_MERGED", 600)
    kept, err = select("label", "--keep", str(keep))
    assert (len(kept), kept["label"].n_unique()) == (keep, 4)
    assert "the partitions' own selections" in err


def test_dask_keeps_the_same_rows(select, cluster):
    assert select("label", "--scheduler", cluster.address)[0].equals(select("label")[0])


def test_unlike_parts_are_named(tmp_path, capsys):
    TABLE.write_parquet(tmp_path / "1.parquet")
    TABLE.drop("b").write_parquet(tmp_path / "2.parquet")
    assert main(["select", str(tmp_path)]) == 2
    assert f"absent in {tmp_path / '2.parquet'}" in capsys.readouterr().err
    assert main(["select", f"{tmp_path}/x*.parquet"]) == 2
    assert "there is no file" in capsys.readouterr().err
