"""How much work a benchmark asks for. Figures are like for like only where these agree."""

import math

CONDITIONS = ("input_tokens", "output_tokens", "concurrency", "request_rate")
LENGTHS = ("input_tokens", "output_tokens")
"""These are measured, and differ a little between repeats."""


def same_condition(name: str, a: object, b: object, length_tolerance: float = 0.1) -> bool:
    if isinstance(a, int | float) and isinstance(b, int | float):
        return math.isclose(a, b, rel_tol=length_tolerance if name in LENGTHS else 0)
    return str(a).lower() == str(b).lower()
