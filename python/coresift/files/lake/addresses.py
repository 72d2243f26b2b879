"""Addresses of files, without showing any credentials that they hold."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
import pyarrow as pa
from obstore.exceptions import BaseError as StoreError

SECRET_VARIABLE = r"(?i)^(aws|azure|google|gcs|hf)_.*(key|secret|token|password|account$)"
# In a sentence or a shell's command, these may follow an address.
END = r"(?=['\"]?[:;,)]?(\s|$))"
SECRETS = (
    # A password may hold a slash, which a port's number is followed by too.
    r"(?<=://)(?![^/\s@]*:\d+/)[^/\s:\[]*:[^\s?]*@",
    # Azure's abfs://container@account names no user.
    r"(?<!abfs://)(?<!abfss://)(?<=://)[^/\s]*@",
    rf"(\?|%3F)[\w.-]+(=|%3D)\S*?{END}",
)
# Elsewhere than on the web, a question mark may be a wildcard.
WEB_QUERY = rf"(?i)(https?://[^\s?#]*)[?#]\S*?{END}"
# Each store's answer, and what to do about it.
REMEDIES = {
    r"(?i)redirect|region": "if the bucket is in another region, name that in AWS_REGION",
    r"(?i)40[13]|token|credential": "check the credentials, or set AWS_SKIP_SIGNATURE=true for a "
    "public bucket",
}


def is_remote(address: str) -> bool:
    return re.match(r"[a-z][a-z0-9]+://", address) is not None


def is_web(address: str) -> bool:
    return address.startswith(("http://", "https://"))


def is_public(address: str) -> bool:
    """A web address without credentials is open to all."""
    return is_web(address) and address == without_secrets(address)


def absolute(address: str) -> str:
    return address if is_remote(address) else os.path.abspath(address)  # noqa: PTH100


def without_secrets(text: str) -> str:
    """Without what an address holds before its host or after its path, or keys from outside."""
    for secret in SECRETS:
        text = re.sub(secret, "", text)
    text = re.sub(WEB_QUERY, r"\1", text)
    for name, value in os.environ.items():
        if re.match(SECRET_VARIABLE, name) and len(value) > 3:
            text = text.replace(value, "***")
    return text


def shown(address: str) -> str:
    """A local path as it is, since its name may well hold a question mark."""
    return without_secrets(address) if is_remote(address) else address


@contextmanager
def reading(address: str, *kinds: type[Exception]) -> Iterator[None]:
    """Name the file in any error, also in those of further `kinds`."""
    polars = pl.exceptions.PolarsError, pl.exceptions.PanicException
    try:
        yield
    # It names the extra to install.
    except ImportError:
        raise
    except (*polars, pa.ArrowException, StoreError, OSError, *kinds) as error:
        # A store's answer may quote the request, with credentials from any source.
        cause = re.split(r"<[?\w]|\n|\{", str(error))[0].rstrip(": ")
        cause = cause.removeprefix(f"cannot read {without_secrets(address)}: ")
        remedies = [
            own for sign, own in REMEDIES.items() if re.search(sign, cause) and own not in cause
        ]
        cause = "; ".join([cause, *remedies[: address.startswith("s3")]])
        raise ValueError(without_secrets(f"cannot read {address}: {cause}")) from None
