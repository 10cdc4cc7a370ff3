"""Any program as a workload. One step is one whole execution."""

from __future__ import annotations

import json
import re
import signal
import subprocess
from pathlib import Path
from typing import Any


def fill(template: str, values: dict[str, Any]) -> str:
    """Each word is filled on its own, and no shell sees it, so a setting stays one argument whatever it holds."""

    def value(match: re.Match[str]) -> str:
        if match[1]:
            return "{" + match[1] + "}"
        given = values[match[2]]
        return given if isinstance(given, str) else json.dumps(given)

    return re.sub(r"\{\{(\w+)\}\}|(?<![{$])\{([A-Za-z_]\w*)\}", value, template)


def fill_words(words: list[str], values: dict[str, Any]) -> list[str]:
    """For a server, a word that is only `{name}` may be given a list: flags that take no value, or none at all."""
    filled: list[str] = []
    for word in words:
        given = values.get(word[1:-1]) if re.fullmatch(r"\{\w+\}", word) else None
        filled += map(str, given) if isinstance(given, list) else [fill(word, values)]
    return filled


def _version(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_ino) if path.is_file() else None


def _execute(words: list[str]) -> None:
    try:
        subprocess.run(words, check=True)
    except subprocess.CalledProcessError as error:
        code = error.returncode
        ending = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
        raise RuntimeError(f"{words[0]} {ending}") from error


def _hand_in(results: bytes, earlier: bytes, scratch: Path) -> None:
    """Some tools add to the file that they find. What was in it is not this run's."""
    appended = len(results) > len(earlier) and results.startswith(earlier)
    (scratch / "reported").write_bytes(results)
    (scratch / "reported-before").write_bytes(earlier if appended else b"")


def run_step(
    probe: Any,
    step: int,
    *,
    command: list[str],
    outputs: list[str],
    result: str,
    scratch: str,
    settings: dict[str, Any],
) -> None:
    out = Path(scratch, f"step{step}")
    out.mkdir()
    values = {**settings, "step": step, "out": str(out)}
    words = [fill(word, values) for word in command]
    files = {name: Path(fill(name, values)) for name in (*outputs, result) if name}
    before = {name: _version(path) for name, path in files.items()}
    earlier_results = files[result].read_bytes() if before.get(result) else b""
    _execute(words)
    for name, path in files.items():
        if _version(path) in (None, before[name]):  # a file left by another variant must not pass for this one's
            raise RuntimeError(f"{words[0]} did not write {name}")
        if name == result:
            _hand_in(path.read_bytes(), earlier_results, Path(scratch))
        else:
            probe.file(name.removeprefix("{out}/"), path)


def run(probe: Any, **keys: Any) -> None:
    for step in probe.steps():
        run_step(probe, step, **keys)
