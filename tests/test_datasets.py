"""Loading the papers' tables, with the real OpenML client against a server on loopback."""

import hashlib
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import polars as pl
import pytest

from coresift import load_dataset
from coresift.papers.datasets import paper_names

DESCRIPTION = """<oml:data_set_description xmlns:oml="http://openml.org/openml">
<oml:id>{id}</oml:id><oml:name>table</oml:name><oml:version>1</oml:version>
<oml:description>A table</oml:description><oml:format>ARFF</oml:format>
<oml:url>{address}/download/{id}</oml:url><oml:md5_checksum>{md5}</oml:md5_checksum>
<oml:default_target_attribute>{target}</oml:default_target_attribute>{more}
</oml:data_set_description>"""


def arff(attributes, rows):
    header = [f"@attribute {name} {kind}" for name, kind in attributes.items()]
    return "\n".join(["@relation table", *header, "@data", *rows]).encode()


def credit(rows):
    numeric = {f"x{nth}": "numeric" for nth in range(19)}
    lines = [
        f"{['low', 'high'][n % 2]},{n if n else '?'}{',1' * 18},{['good', 'bad'][n % 3 == 0]}"
        for n in range(rows)
    ]
    return arff({"level": "{low,high}", **numeric, "class": "{good,bad}"}, lines), "class", ""


def credit_parquet(**columns):
    """`credit(1000)` as OpenML converts it: categories in the header's order, and small types."""
    rows = np.arange(1000)
    table = {
        "level": pd.Categorical.from_codes(rows % 2, ["low", "high"], ordered=True),
        "x0": np.where(rows, rows, np.nan),
        **{f"x{nth}": np.ones(1000, np.uint8) for nth in range(1, 19)},
        "class": pd.Categorical.from_codes((rows % 3 == 0) * 1, ["good", "bad"], ordered=True),
    }
    return pd.DataFrame(table | columns).to_parquet()


ENERGY = (
    arff(
        dict.fromkeys([*"abcdefgh", "heating", "cooling"], "numeric"),
        [f"{'1,' * 8}{n},{-n}" for n in range(768)],
    ),
    "heating",
    "<oml:ignore_attribute>cooling</oml:ignore_attribute>",
)


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            number = int(path.rpartition("/")[2])
            body, target, more = server.tables[number]
            if path.startswith("/datasets/"):
                body = server.parquet[number]
            elif path.startswith("/api/"):
                if number in server.parquet:
                    more += f"<oml:parquet_url>{address}/datasets/{number}</oml:parquet_url>"
                md5 = hashlib.md5(body).hexdigest()
                body = DESCRIPTION.format(
                    id=number, address=address, md5=md5, target=target, more=more
                ).encode()
            server.asked.append(path)
            self.send_response(200)
            self.send_header("Content-Length", len(body))
            self.send_header("ETag", '"0"')
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

    def stop():
        server.shutdown()
        server.server_close()

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.tables, server.stop = {31: credit(1000), 44960: ENERGY}, stop
    server.parquet, server.asked = {}, []
    address = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    for name in ("OPENML_CACHE_DIR", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("OPENML_SKIP_PARQUET", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    import minio
    import openml

    keys = {"region": "us-east-1", "access_key": "dummy", "secret_key": "dummy"}
    monkeypatch.setattr(minio, "Minio", partial(minio.Minio, **keys))
    openml.config.set_root_cache_directory(tmp_path)
    monkeypatch.setattr(openml.config, "server", f"{address}/api/v1/xml")
    monkeypatch.setattr(openml.config, "connection_n_retries", 1)
    yield server
    stop()


@pytest.mark.parametrize("source", ["/download/31", "/datasets/31"], ids=["ARFF", "Parquet"])
def test_a_table_is_prepared_as_published_and_then_cached(server, source):
    server.parquet = {31: credit_parquet()} if source == "/datasets/31" else {}
    dataset = load_dataset("credit-g")
    assert set(server.asked) == {"/api/v1/xml/data/31", source}
    assert dataset.X.shape == (1000, 20)
    assert dataset.X[:3, :2].tolist() == [[0, 500], [1, 1], [0, 2]]
    assert dataset.y[:2].tolist() == ["bad", "good"]
    assert [len(test) for _, test in dataset.splits] == [100] * 10
    server.stop()
    np.testing.assert_array_equal(load_dataset("credit-g").X, dataset.X)


def test_parquet_may_hold_text_flags_and_nullable_numbers(server):
    server.parquet[31] = credit_parquet(
        level=["b", None, "a", "c"] * 250,
        x0=pd.array([1, None, 2, 6] * 250, "Int64"),
        x1=[True, False] * 500,
    )
    expected = [[1, 1, 1], [1, 3, 0], [0, 2, 1], [2, 6, 0]]
    assert load_dataset("credit-g").X[:4, :3].tolist() == expected


@pytest.mark.parametrize("damaged", ["description.xml", "*.pkl.py3", "*.pq", "*.arff"])
def test_a_damaged_cache_is_fetched_again(server, tmp_path, damaged):
    server.parquet = {} if damaged == "*.arff" else {31: credit_parquet()}
    whole = load_dataset("credit-g").X
    [file], [parsed] = tmp_path.rglob(damaged), tmp_path.rglob("*.pkl.py3")
    # At a line's end, so that an ARFF file still reads.
    file.write_bytes((data := file.read_bytes())[: data.rfind(b"\n", 0, len(data) // 2)])
    if file != parsed:
        parsed.unlink()
    np.testing.assert_array_equal(load_dataset("credit-g").X, whole)


def test_a_file_that_is_damaged_at_its_source_is_named(server):
    server.parquet[31] = credit_parquet()[:-9]
    with pytest.raises(ValueError, match=r"file for credit-g \(id 31\) cannot be read"):
        load_dataset("credit-g")
    assert server.asked.count("/api/v1/xml/data/31") == 2


def test_the_two_energy_targets_share_a_table(server):
    heating, cooling = load_dataset("energyHeating"), load_dataset("energyCooling")
    assert heating.X.shape == cooling.X.shape == (768, 8)
    assert (heating.y[5], cooling.y[5], len(cooling.splits)) == (5, -5, 5)


def test_another_shape_is_refused(server):
    server.tables[31] = credit(999)
    with pytest.raises(ValueError, match=r"999 rows .* has 1,000"):
        load_dataset("credit-g")


def test_no_network_names_the_way_out(server):
    server.stop()
    with pytest.raises(OSError, match="Without a network, pass a folder of tables as data_dir="):
        load_dataset("credit-g")


def test_a_missing_table_says_what_to_supply(tmp_path):
    with pytest.raises(
        ValueError, match=r"Yacht Hydrodynamics.* regression/yacht.parquet with 308"
    ):
        load_dataset("yacht")
    with pytest.raises(ValueError, match=r"lacks classification/letter.parquet"):
        load_dataset("letter", data_dir=tmp_path)
    with pytest.raises(ValueError, match="no data set 'lettuce'; the names are airfoil"):
        load_dataset("lettuce", data_dir=tmp_path)


def test_a_folder_gives_its_folds_and_warns_of_a_partial_copy(tmp_path):
    (tmp_path / "regression").mkdir()
    table = pl.DataFrame({"fold": [1, 0, 1], "x": [1, 2, 3], "target": [4, 5, 6]})
    table.write_parquet(tmp_path / "regression/yacht-3.parquet")
    with pytest.warns(UserWarning, match="3 rows and 1 features, but the paper's table has 308"):
        parts = load_dataset("yacht", data_dir=tmp_path).fold(0)
    assert [part.tolist() for part in parts] == [[[1], [3]], [4, 6], [[2]], [5]]


def test_the_generated_problems():
    X, y, X_test, y_test = load_dataset("keijzer-6").fold(0)
    assert (X[-1], X_test[-1], y[2]) == (50, 120, pytest.approx(11 / 6))
    X, y, X_test, y_test = load_dataset("keijzer-7").fold(4)
    assert (X.ravel().tolist(), len(X_test)) == (list(range(1, 101)), 991)
    np.testing.assert_allclose(np.exp(y_test), X_test.ravel())
    X, y, X_test, y_test = load_dataset("vladislavleva-1").fold(1)
    assert (X.shape, len(X_test), y_test.max()) == ((100, 2), 2025, pytest.approx(1 / 1.2))
    assert 0.3 <= X.min() < X.max() <= 4


@pytest.mark.filterwarnings("error")
def test_the_real_tables_have_the_papers_sizes(data_dir):
    for name in {*paper_names("regression"), *paper_names("classification")} - {"gas-drift"}:
        assert np.isfinite(load_dataset(name, data_dir=data_dir).X).all()
