"""Any program as a workload. One step is one whole execution."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .placeholders import fill, fill_for_a_shell
from .printed import Printed


def _version(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_ino) if path.is_file() else None


def _ending(program: str, code: int) -> str:
    return f"{program} was killed by {signal.Signals(-code).name}" if code < 0 else f"{program} exited with code {code}"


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
    shell: bool = False,
    execute: Callable[..., object] = subprocess.run,
) -> None:
    """With `shell`, the command is one word: a line for `sh`."""
    out = Path(scratch, f"step{step}")
    out.mkdir()
    values = {**settings, "step": step, "out": str(out)}
    words = ["sh", "-c", fill_for_a_shell(command[0], values)] if shell else [fill(word, values) for word in command]
    program = "the command" if shell else words[0]
    files = {name: Path(fill(name, values)) for name in (*outputs, result) if name}
    before = {name: _version(path) for name, path in files.items()}
    earlier_results = files[result].read_bytes() if before.get(result) else b""
    try:
        execute(words, check=True)
    except subprocess.CalledProcessError as error:
        raise RuntimeError(_ending(program, error.returncode)) from error
    for name, path in files.items():
        if _version(path) in (None, before[name]):  # a file left by another variant must not pass for this one's
            raise RuntimeError(f"{program} did not write {name}")
        if name == result:
            _hand_in(path.read_bytes(), earlier_results, Path(scratch))
        else:
            probe.file(name.removeprefix("{out}/"), path)


def run(probe: Any, *, stdout: bool, time: str, unit: str, ignore: str, **keys: Any) -> None:
    printed = Printed(probe, Path(keys["scratch"]), compared=stdout, time=time, unit=unit, ignore=ignore)
    for step in probe.steps():
        run_step(probe, step, **keys, execute=printed.execute if stdout or time else subprocess.run)
    printed.hand_in()


def check(probe: Any, *, line: str) -> None:
    """For a study's `tests`. All that the log holds is theirs."""
    for _ in probe.steps():
        if code := subprocess.run(["sh", "-c", line], check=False).returncode:
            os._exit(code if code > 0 else 1)
