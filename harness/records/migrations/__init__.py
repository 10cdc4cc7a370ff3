"""Brings a file of an earlier format up to the present one, in memory. Reading never changes a stored file."""

from typing import Any

from harness.records.migrations import format_1

STEPS = {1: format_1.upgrade}
"""From each released format to the next."""
SCHEMA_VERSION = len(STEPS) + 1


def upgrade(relative: str, document: dict[str, Any], version: int) -> dict[str, Any]:
    """`relative` is the file's path in its result."""
    for earlier in range(version, SCHEMA_VERSION):
        document = STEPS[earlier](relative, document)
    return document
