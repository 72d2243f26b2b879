"""Clients of object stores, and of the Hugging Face Hub."""

import functools
import os
from pathlib import Path
from typing import Any

import obstore

from coresift.support.extras import require

STORE_VARIABLES = ("AWS_", "AZURE_", "GOOGLE_")


def located(address: str) -> tuple[Any, str, str]:
    """Its store, that store's address, and its key there."""
    parts = address.rstrip("/").split("/", 3)
    root, key = "/".join(parts[:3]), "".join(parts[3:])
    settings = tuple(item for item in os.environ.items() if item[0].startswith(STORE_VARIABLES))
    return _store(root, os.getpid(), settings), root, key


def _s3_place(address: str) -> dict[str, str]:
    """The "endpoint" and the "region" of a bucket, as far as the variables or a profile tell."""
    if not address.startswith("s3"):
        return {}
    if _has_profile():
        client = require("boto3", "aws").Session().client("s3").meta
        is_own = not client.endpoint_url.endswith(("amazonaws.com", "amazonaws.com.cn"))
        endpoint, region = is_own and client.endpoint_url, client.region_name
    else:
        endpoint, region = os.getenv("AWS_ENDPOINT_URL"), os.getenv("AWS_DEFAULT_REGION")
    place = {"endpoint": endpoint, "region": os.getenv("AWS_REGION", region)}
    return {name: own for name, own in place.items() if own and own != "aws-global"}


def s3_settings(address: str) -> dict[str, str]:
    """With a profile's keys too, for the readers of logs, which cannot all find them."""
    if not (address.startswith("s3") and _has_profile()):
        return _s3_place(address)
    if (credentials := require("boto3", "aws").Session().get_credentials()) is None:
        raise OSError("the AWS profile has no credentials")
    names = "access_key_id", "secret_access_key", "session_token"
    keys = zip(names, credentials.get_frozen_credentials(), strict=False)
    return _s3_place(address) | {name: own for name, own in keys if own}


def allows_http(settings: dict[str, str]) -> dict[str, str]:
    """An endpoint that the user spelled with http:// needs no second permission."""
    return {"allow_http": "true"} if settings.get("endpoint", "").startswith("http:") else {}


def hub() -> Any:
    """A file system that remembers no listing, so that a new commit is seen."""
    files = require("huggingface_hub", "hf").HfFileSystem
    return files(endpoint=os.getenv("HF_ENDPOINT"), skip_instance_cache=True)


def _has_profile() -> bool:
    if os.getenv("AWS_SKIP_SIGNATURE", "").lower() in ("1", "true"):
        return False
    keys = Path(os.getenv("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials")).expanduser()
    return "AWS_ACCESS_KEY_ID" not in os.environ and ("AWS_PROFILE" in os.environ or keys.exists())


@functools.lru_cache(16)
def _store(root: str, process: int, settings: tuple[tuple[str, str], ...]) -> Any:
    """The last two arguments only tell when a store's connections and keys are out of date."""
    options: dict[str, Any] = _s3_place(root)
    options["client_options"] = allows_http(options)
    if root.startswith("s3") and _has_profile():
        boto = require("obstore.auth.boto3", "aws")
        options["credential_provider"] = boto.Boto3CredentialProvider()
    return obstore.store.from_url(root, **options)
