"""What the last build made, by its inputs. `mkdocs serve` keeps one process, so its next build starts from that."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Cache:
    def __init__(self) -> None:
        self._last: dict[Hashable, Any] = {}
        self._now: dict[Hashable, Any] = {}

    def begin_build(self) -> None:
        """Forgets what the last build did not ask for."""
        self._last, self._now = self._now, {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._now:
            self._now[key] = self._last[key] if key in self._last else make()
        made: T = self._now[key]
        return made
