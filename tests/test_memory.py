"""Work that cannot fit is refused with the amount needed, under a real memory cap."""

import zipfile
from contextlib import contextmanager

import numpy as np
import polars as pl
import psutil
import pytest
import xlsxwriter
from scipy import sparse
from sklearn.linear_model import RidgeClassifier

import coresift
from coresift.files.reading import TableFile
from coresift.files.source import Hints
from coresift.support import memory

X = np.random.default_rng(0).random((200_000, 2))
WORDS = pl.DataFrame({f"c{n}": (np.arange(200_000) % 64).astype(str) for n in range(12)})
TOO_LARGE = {
    "neighbours": lambda: coresift.knn(X, 1000),
    "ranking": lambda: coresift.SMITS(k=1000).fit(X, X[:, 0]),
    "sparse": lambda: coresift.RegENN().fit(sparse.eye_array(20_000), X[:20_000, 0]),
    "bytes": lambda: coresift.RegENN().fit(np.broadcast_to(np.uint8(1), (200_000, 2000)), X[:, 0]),
    "indicators": lambda: coresift.RegCNN().fit(WORDS, X[:, 0]),
    "classes": lambda: coresift.SMITS(task="classification").fit(X, np.arange(200_000) % 2000),
    "embedding": lambda: coresift.SMITS(embedding="mds").fit(np.tile(X[:9000], 2), X[:9000, 0]),
    "draws": lambda: coresift.GreedyCoreset(n_draws=5000).fit(X, X[:, 0]),
    "subsets": lambda: coresift.nsga2(len, 10**7, min_size=1, max_size=10**7),
    "population": lambda: coresift.GSGPRegressor(variant="paper", population_size=9000).fit(
        X, X[:, 0]
    ),
}


pytestmark = pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="needs a memory cap")


@contextmanager
def refused_under_a_cap(room=10**9):
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + room, before[1]))
    try:
        with pytest.raises(ValueError, match=r"would need [\d,.]+ GB of memory, but [01]\.\d GB"):
            yield
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)


@pytest.mark.parametrize("name", TOO_LARGE)
def test_it_is_refused_with_the_amount(name):
    with refused_under_a_cap():
        TOO_LARGE[name]()


@pytest.mark.parametrize(
    "work",
    [
        coresift.RidgeFitness,
        coresift.GSGPRegressor().fit,
        coresift.EvoCore(RidgeClassifier()).fit,
        coresift.GreedyCoreset(n_draws=2).fit,
    ],
)
def test_copies_of_a_table_that_just_fits_are_refused(work):
    # Zeros take address space, but no memory until they are written.
    table = np.zeros((200_000, 100))
    with refused_under_a_cap(room=table.nbytes * 3 // 2):
        work(table, np.arange(len(table)) % 2)


V1, NO_V1_LIMIT = "memory.limit_in_bytes", 2**63 - 4096
CGROUP_LAYOUTS = {
    "version 2, in a container": ("0::/", {"memory.max": None}),
    "version 2, a job's step": ("0::/job/a", {"job/memory.max": None, "job/a/memory.max": "max"}),
    "version 1, in a container": ("3:cpu:/\n4:memory:/docker/1\n0::/", {f"memory/{V1}": None}),
    "version 1, a job's step": (
        "4:blkio,memory:/job/a",
        {f"memory/{V1}": NO_V1_LIMIT, f"memory/job/{V1}": None, f"memory/job/a/{V1}": NO_V1_LIMIT},
    ),
}


@pytest.mark.parametrize("layout", CGROUP_LAYOUTS)
def test_a_control_groups_limit_counts(layout, tmp_path, monkeypatch):
    membership, files = CGROUP_LAYOUTS[layout]
    limit = psutil.Process().memory_info().rss + 2 * 10**8
    for name, content in {"own": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content or limit}\n")
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    memory.check_memory(1e8, "it")
    with pytest.raises(ValueError, match=r"need 0\.3 GB of memory, but 0\.2 GB"):
        memory.check_memory(3e8, "it")


def test_files_that_would_unpack_to_too_much_are_refused(tmp_path):
    with (tmp_path / "long.csv").open("wb") as file:
        file.truncate(10**9)
    (tmp_path / "short-cells.csv").write_text("a,b,c,d\n" + "1,2,3,4\n" * 10**7)
    attributes = "".join(f"@attribute a{n} real\n" for n in range(2000))
    (tmp_path / "sparse.arff").write_text(f"@relation t\n{attributes}@data\n" + "{0 1}\n" * 10**4)
    with zipfile.ZipFile(
        tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as book:
        book.writestr("xl/worksheets/sheet1.xml", bytes(4 * 10**8))
    zeros = pl.Series(np.zeros(10**6, np.uint8))
    pl.DataFrame({str(n): zeros for n in range(300)}).write_parquet(tmp_path / "long.parquet")
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(999_998, 99, [1, 2])
        sheet.write_column(999_998, 100, [1, 2])
    for path in tmp_path.iterdir():
        with refused_under_a_cap():
            TableFile(path, Hints())
