"""What a served site watches for changes."""

import os
from pathlib import Path
from typing import Any

from harness.git.commands import ask_git
from harness.records.manifest import MANIFEST
from harness.records.store import VERDICT
from reportgen.catalogue.models import Catalogue

POLL_S = 0.5


def _worth_polling(folder: str | None) -> list[os.DirEntry[str]]:
    """A result's manifest and verdict stand for it. Polling all its files would take half of each rebuild's time."""
    entries = list(os.scandir(folder))
    telling = [entry for entry in entries if entry.name in (MANIFEST, VERDICT)]
    return telling if any(entry.name == MANIFEST for entry in telling) else entries


def watch(catalogue: Catalogue, root: Path, server: Any, **_: object) -> None:
    """Adds the measured code, as an edit there makes a result outdated. The whole repository is too much to watch."""
    from watchdog.observers.polling import PollingObserverVFS

    paths = list(server._watched_paths)
    server._watched_paths.clear()
    server.observer = PollingObserverVFS(os.stat, _worth_polling, polling_interval=POLL_S)  # type: ignore[arg-type]
    top = Path(ask_git(root, "rev-parse", "--show-toplevel") or root)
    sources = [answer.entry.manifest.source for model in catalogue.models for answer in model.current]
    code = {(top / source.folder / name).resolve() for source in sources for name in source.paths}
    for path in (*paths, *(path for path in code if path.exists() and top in path.parents)):
        server.watch(str(path))
