"""Parsed options as a job's request."""

from argparse import Namespace
from dataclasses import fields
from typing import Any

from coresift.files.source import Hints
from coresift.jobs.request import Request


def request_of(options: Namespace) -> Request:
    def given(kind: Any) -> dict[str, Any]:
        return {own.name: getattr(options, own.name) for own in fields(kind) if own.name in options}

    return Request(**given(Request), hints=Hints(**given(Hints)))
