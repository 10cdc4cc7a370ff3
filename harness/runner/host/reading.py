"""What a driver says of one GPU at one moment. Whatever it will not say is None."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    name: str
    held: dict[int, int | None]
    """Bytes, by the id of each process that uses it."""
    used_bytes: int | None = None
    """By all of them."""
    utilization: float | None = None
    clock_mhz: float | None = None
    throttled: tuple[str, ...] = ()
