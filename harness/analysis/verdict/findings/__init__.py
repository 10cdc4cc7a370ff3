"""Each kind of finding that bears on a status is one class, with its facts and its check. This is their order."""

from harness.records.finding import KINDS  # noqa: I001
from harness.analysis.verdict.findings import evidence, serving, speed, clocks, lasting, parts, costs

__all__ = ["KINDS", "clocks", "costs", "evidence", "lasting", "parts", "serving", "speed"]
