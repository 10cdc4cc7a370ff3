"""Measures a baseline and its candidates, and decides on each. These names are public, and load when first used."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.api import ab, load, run
    from harness.errors import JobError as Error
    from harness.protocol import Probe
    from harness.report import Report

__all__ = ["Error", "Probe", "Report", "ab", "load", "run"]
_PLACES = {"Error": "errors.JobError", "Probe": "protocol.Probe", "Report": "report.Report"}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # or a type checker would take any misspelt name

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'harness' has no attribute {name!r}")
        module, _, inner = _PLACES.get(name, f"api.{name}").partition(".")
        return getattr(importlib.import_module(f"harness.{module}"), inner)
