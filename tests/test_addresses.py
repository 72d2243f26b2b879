"""Web servers, the Hugging Face Hub and S3's settings, each against a server on loopback."""

import base64
import json
import os
import re
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import polars as pl
import pytest
from deltalake import write_deltalake
from polars.testing import assert_frame_equal

import object_store
from coresift import select
from coresift.cli import main
from file_jobs import refusal, saved
from file_jobs import select as run

TABLE = pl.DataFrame({"a": range(40), "y": [0, 1] * 20})


def read(address):
    return select(address, keep=1.0, method="random", n_jobs=1).rows


@contextmanager
def serving(answer, has_ranges=True):
    """Only GET is allowed. `answer` gives a request's body, or None."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = answer(self)
            span = has_ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            self.send_response(404 if body is None else 206 if span else 200)
            if body and span:
                self.send_header("Content-Range", f"bytes {span[1]}-{span[2]}/{len(body)}")
                self.send_header("ETag", '"0"')
                body = body[int(span[1]) : int(span[2]) + 1]
            self.end_headers()
            self.wfile.write(body or b"")

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "127.0.0.1")


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_web_address_is_read_and_its_secrets_are_not_shown(tmp_path, capsys, has_ranges):
    TABLE.write_parquet(path := tmp_path / "t")
    login = f"Basic {base64.b64encode(b'SECRET1:').decode()}"

    def answer(request):
        is_known = request.headers.get("Authorization") == login
        return path.read_bytes() if is_known and request.path == "/t?key=SECRET2/a=b/c" else None

    with serving(answer, has_ranges) as host:
        address, history = f"http://SECRET1@{host}/t?key=SECRET2/a=b/c", tmp_path / "history"
        record = run(address, tmp_path / "kept.csv", "--previous", history, keep="100%")
        said = json.dumps(record) + capsys.readouterr().err + refusal(capsys, f"{address}x")
    assert_frame_equal(pl.read_csv(tmp_path / "kept.csv"), TABLE)
    assert f"http://{host}/t: the server answers 404" in said
    assert "SECRET" not in said + history.read_text("latin-1")


def test_a_formulas_json_holds_no_secret_and_is_private(tmp_path):
    with serving(lambda _: TABLE.write_csv().encode(), False) as host:
        options = ["--effort", "0.01", "--jobs", "1", "--json", str(path := tmp_path / "f.json")]
        assert main(["formula", f"http://{host}/t.csv?key=SECRET", *options]) == 0
    assert json.loads(path.read_text())["command"].startswith(f"coresift formula 'http://{host}/")
    assert "SECRET" not in path.read_text()
    assert sys.platform == "win32" or path.stat().st_mode & 0o077 == 0


def test_the_hub_follows_the_rules_of_folders(monkeypatch):
    files = {"README.md": b"about", "data/test-0.csv": b"a,y\n99,0\n"}
    files |= {
        f"data/train-{nth}.csv": TABLE[nth * 20 :][:20].write_csv().encode() for nth in (0, 1)
    }

    def answer(request):
        path = unquote(urlsplit(request.path).path)
        if "/resolve/main/" in path:
            return files.get(path.partition("/resolve/main/")[2])
        if "/tree/" not in path:
            return b'{"id": "me/t"}'
        folder = path.partition("/tree/main")[2].strip("/")
        entries = [{"type": "directory", "path": "data", "oid": "0"}]
        entries += [
            {"type": "file", "path": own, "size": len(files[own]), "oid": "0"} for own in files
        ]
        depth = folder.count("/") + bool(folder)
        is_deep = "recursive=true" in request.path.lower()
        inside = [own for own in entries if own["path"].startswith(f"{folder}/".lstrip("/"))]
        return json.dumps(
            [own for own in inside if is_deep or own["path"].count("/") == depth]
        ).encode()

    with serving(answer) as host:
        monkeypatch.setenv("HF_ENDPOINT", f"http://{host}")
        monkeypatch.setenv("HF_TOKEN", "dummy-token")
        with pytest.raises(ValueError, match=r"'hf://datasets/me/t/data/train-\*\.csv'"):
            read("hf://datasets/me/t")
        assert_frame_equal(read("hf://datasets/me/t/data/train-*.csv"), TABLE)
        assert_frame_equal(read("hf://datasets/me/t@main/data/train-0.csv"), TABLE[:20])


def test_a_profile_gives_its_endpoint(bucket, tmp_path, monkeypatch):
    TABLE.write_parquet(bucket / "t.parquet")
    write_deltalake(bucket / "events", TABLE)
    keys = f"aws_access_key_id = {object_store.KEY}\naws_secret_access_key = {object_store.SECRET}"
    place = f"endpoint_url = {os.environ['AWS_ENDPOINT_URL']}\nregion = us-east-1"
    for name in (
        "ENDPOINT_URL",
        "ALLOW_HTTP",
        "ACCESS_KEY_ID",
        "SECRET_ACCESS_KEY",
        "SESSION_TOKEN",
    ):
        monkeypatch.delenv(f"AWS_{name}")
    config = saved(tmp_path / "config", f"[profile own]\n{place}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config))
    monkeypatch.setenv(
        "AWS_SHARED_CREDENTIALS_FILE", str(saved(tmp_path / "keys", f"[own]\n{keys}\n"))
    )
    monkeypatch.setenv("AWS_PROFILE", "own")
    for name in ("t.parquet", "events"):
        assert_frame_equal(read(f"s3://{bucket.name}/{name}"), TABLE)


def test_a_refusal_says_how_to_reach_a_public_bucket(bucket, monkeypatch, capsys):
    TABLE.write_parquet(bucket / "t.parquet")
    (bucket / object_store.PUBLIC).touch()
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "WRONGKEYID")
    assert "AWS_SKIP_SIGNATURE=true" in refusal(capsys, f"s3://{bucket.name}/t.parquet")
    monkeypatch.setenv("AWS_SKIP_SIGNATURE", "true")
    assert_frame_equal(read(f"s3://{bucket.name}/t.parquet"), TABLE)
