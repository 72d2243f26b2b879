"""Files on web servers. Only GET is sent, since a presigned address allows no other method."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import HTTPError

from coresift.files.compression import read_all

TIMEOUT_SECONDS = 60
RETRIES = Retry(3, backoff_factor=0.2, status_forcelist=(429, 500, 502, 503), raise_on_status=False)


def look_up(address: str) -> tuple[int, str, bytes | None]:
    """Its size, its version, and all its content if the server has no ranges or no versions."""
    with _get(address, "bytes=0-0") as answer:
        size = re.fullmatch(r"bytes 0-0/(\d+)", answer.headers.get("Content-Range", ""))
        version = answer.headers.get("ETag", "").strip('"') or answer.headers.get("Last-Modified")
        if answer.status_code != requests.codes.partial_content:
            return _whole(answer)
        if size and version:
            return int(size[1]), version, None
    with _get(address, None) as answer:
        return _whole(answer)


def read_range(address: str, start: int, end: int) -> bytes:
    with _get(address, f"bytes={start}-{end - 1}") as answer:
        is_part = answer.status_code == requests.codes.partial_content
        return answer.content if is_part else answer.content[start:end]


def _whole(answer: requests.Response) -> tuple[int, str, bytes]:
    answer.raw.decode_content = True
    content = read_all(answer.raw, 1)
    return len(content), "", content


@contextmanager
def _get(address: str, span: str | None) -> Iterator[requests.Response]:
    headers = {"Accept-Encoding": "identity"} | ({"Range": span} if span else {})
    try:
        with requests.Session() as session:
            session.mount("http://", adapter := HTTPAdapter(max_retries=RETRIES))
            session.mount("https://", adapter)
            # requests would ignore a token that has no password after it.
            if (parts := urlsplit(address)).username:
                session.auth = unquote(parts.username), unquote(parts.password or "")
            with session.get(address, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as got:
                if not got.ok:
                    raise OSError(f"the server answers {got.status_code}")
                yield got
    # Their messages quote the address, in spellings of their own.
    except (requests.RequestException, HTTPError) as error:
        raise OSError(f"the request failed ({type(error).__name__})") from None
