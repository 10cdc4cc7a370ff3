"""x"""

from harness.analysis.verdict.findings import evidence  # noqa: I001
from harness.analysis.quality import findings as outputs
from harness.analysis.verdict.findings import speed, shortcuts, trades, notes, warnings

__all__ = ["evidence", "notes", "outputs", "shortcuts", "speed", "trades", "warnings"]
