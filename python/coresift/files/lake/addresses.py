"""Addresses of files, without showing any credentials that they hold."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
import pyarrow as pa
from obstore.exceptions import BaseError as StoreError

SECRET_VARIABLE = r"(?i)^(aws|azure|google|gcs|hf)_.*(key|secret|token|password|account$)"


def is_remote(address: str) -> bool:
    return re.match(r"[a-z][a-z0-9]+://", address) is not None


def without_secrets(text: str) -> str:
    """Without what an address holds before its host or after its path, or keys from outside."""
    # Azure's abfs://container@account has no password, and so no colon.
    text = re.sub(r"(://)[^/\s]*:[^/\s]*@", r"\1", text)
    text = re.sub(r"(\?|%3F)[\w.-]+(=|%3D)[^\s'\"]*", "", text)
    for name, value in os.environ.items():
        if re.match(SECRET_VARIABLE, name) and len(value) > 3:
            text = text.replace(value, "***")
    return text


@contextmanager
def reading(address: str, *kinds: type[Exception]) -> Iterator[None]:
    """Name the file in any error, also in those of further `kinds`."""
    polars = pl.exceptions.PolarsError, pl.exceptions.PanicException
    try:
        yield
    except (*polars, pa.ArrowException, StoreError, OSError, *kinds) as error:
        # A store's answer may quote the request, with credentials from any source.
        cause = re.split(r"<[?\w]|\n|\{", str(error))[0].rstrip(": ")
        raise ValueError(without_secrets(f"cannot read {address}: {cause}")) from None
