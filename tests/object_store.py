"""As much of an S3 server as a reader needs, on loopback, over a folder."""

import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape

KEY, SECRET, TOKEN = "DUMMYKEYID", "dummy-secret-key", "dummy-session-token"
SIGNATURE = "dummy-signature"
# A bucket that holds this file may not be listed.
NO_LISTING = ".no-listing"
# One that holds this file may be read without a signature.
PUBLIC = ".public"


@contextmanager
def serving(root):
    """Yield the environment for a client. Each folder in `root` is a bucket."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            path, query = root / unquote(url.path).strip("/"), parse_qs(url.query)
            is_signed = query.get("signature") == [SIGNATURE]
            is_public = (root / url.path.split("/")[1] / PUBLIC).exists()
            if is_signed and self.command != "GET":
                # The signature covers the method.
                self.answer(403, b"")
            elif is_public and "Authorization" not in self.headers:
                self.serve(path, query)
            elif not is_signed and f"={KEY}/" not in self.headers.get("Authorization", ""):
                # S3 quotes the request that it refuses, too.
                self.answer(403, f"<Error>{escape(str(self.headers))}</Error>".encode())
            else:
                self.serve(path, query)

        def serve(self, path, query):
            if "list-type" in query and (path / NO_LISTING).exists():
                self.answer(403, b"<Error><Code>AccessDenied</Code></Error>")
            elif "list-type" in query:
                self.answer(200, listing(path, query.get("prefix", [""])[0]).encode())
            elif not path.is_file():
                self.answer(404, b"<Error><Code>NoSuchKey</Code></Error>")
            elif span := re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", "")):
                size, (first, last) = len(data := path.read_bytes()), span.groups()
                start = int(first) if first else max(size - int(last), 0)
                end = min(int(last) + 1, size) if first and last else size
                self.answer(206, data[start:end], f"bytes {start}-{end - 1}/{size}")
            else:
                self.answer(200, path.read_bytes())

        do_HEAD = do_GET

        def answer(self, status, body, span=None):
            self.send_response(status)
            self.send_header("Content-Length", len(body))
            self.send_header("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT")
            self.send_header("ETag", '"0"')
            if span:
                self.send_header("Content-Range", span)
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
                "AWS_ALLOW_HTTP": "true",
                "AWS_REGION": "us-east-1",
                "AWS_ACCESS_KEY_ID": KEY,
                "AWS_SECRET_ACCESS_KEY": SECRET,
                "AWS_SESSION_TOKEN": TOKEN,
                "AWS_EC2_METADATA_DISABLED": "true",
                # For the clients that ignore that one.
                "AWS_METADATA_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
                "NO_PROXY": "127.0.0.1",
            }
        finally:
            server.shutdown()


def listing(bucket, prefix):
    files = {own.relative_to(bucket).as_posix(): own for own in bucket.rglob("*") if own.is_file()}
    entries = (
        f"<Contents><Key>{escape(key)}</Key><Size>{files[key].stat().st_size}</Size>"
        "<LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"
        for key in sorted(files)
        if key.startswith(prefix)
    )
    return f"<ListBucketResult>{''.join(entries)}</ListBucketResult>"
