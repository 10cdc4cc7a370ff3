"""A container is no child of the command that starts it, so it has to be stopped by its id."""

from __future__ import annotations

import shlex
from pathlib import Path

ENGINES = ("docker", "podman", "nerdctl")


def with_cleanup(words: list[str], scratch: Path) -> list[str]:
    """Leaves a script that removes the container. The supervisor runs that, however the run ends."""
    engine = next((index for index, word in enumerate(words[:3]) if Path(word).name in ENGINES), None)
    if engine is None or "run" not in words[engine:]:
        return words
    run, id_file = words.index("run", engine), scratch / "container"
    if "compose" in words[:run] or any(word.startswith("--cidfile") for word in words):
        return words
    quoted, remove = shlex.quote(str(id_file)), shlex.join([*words[:run], "rm", "-f"])
    (scratch / "cleanup").write_text(f'[ -s {quoted} ] && {remove} "$(cat {quoted})"\n', "utf-8")
    return [*words[: run + 1], "--cidfile", str(id_file), *words[run + 1 :]]
