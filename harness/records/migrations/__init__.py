"""Brings a file of an earlier format up to the present one, in memory. Reading never changes a stored file."""

from collections.abc import Callable
from typing import Any

from harness.records.migrations import format_1, format_2

Json = dict[str, Any]
SCHEMA_VERSION = 3


def upgrade(relative: str, document: Json, version: int, verdict: Callable[[], Json]) -> Json:
    """`relative` is the file's path in its result. `verdict` reads that result's verdict, if it has one."""
    if version < 2:
        document = format_1.upgrade(relative, document)
    if version < 3:
        document = format_2.upgrade(relative, document, verdict)
    return document
