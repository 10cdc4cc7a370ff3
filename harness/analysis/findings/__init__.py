"""What a result can show. Each kind of finding is one class: its facts, its effect, and how it is found.

The modules are imported in the order in which findings of one effect are told.
"""

from harness.analysis.findings import evidence, outputs, speed, shortcuts, trades, notes, warnings  # noqa: I001

__all__ = ["evidence", "notes", "outputs", "shortcuts", "speed", "trades", "warnings"]
