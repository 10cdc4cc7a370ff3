"""What a served site watches for changes, beyond its docs folder."""

import contextlib
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.git.commands import ask_git
from harness.records.manifest import MANIFEST
from harness.records.store import VERDICT, find_results
from reportgen.catalogue.models import Catalogue
from reportgen.site.options import Options

POLL_S = 0.3


def _state(folders: Sequence[Path]) -> dict[Path, int]:
    state = {}
    for folder in filter(Path.is_dir, folders):
        for file in (result / name for result in find_results(folder) for name in (MANIFEST, VERDICT)):
            with contextlib.suppress(OSError):
                state[file] = file.stat().st_mtime_ns
    return state


def _ring_on_changes(folders: Sequence[Path], bell: tempfile.TemporaryDirectory[str], seen: dict[Path, int]) -> None:
    while True:
        time.sleep(POLL_S)
        with contextlib.suppress(OSError):
            if (state := _state(folders)) != seen:
                seen = state
                Path(bell.name, "changed").write_text(str(time.time_ns()))


def watch(server: Any, catalogue: Catalogue, options: Options, root: Path) -> None:
    """We poll results ourselves: the server cannot watch a folder that is yet to come, and would poll raw outputs."""
    folders = [folder for folder in (*options.results, *options.artifacts) if not folder.is_relative_to(options.docs)]
    bell = tempfile.TemporaryDirectory()
    threading.Thread(target=_ring_on_changes, args=(folders, bell, _state(folders)), daemon=True).start()
    top = Path(ask_git(root, "rev-parse", "--show-toplevel") or root)
    sources = [answer.entry.manifest.source for model in catalogue.models for answer in model.current]
    code = {(top / source.folder / name).resolve() for source in sources for name in source.paths}
    for path in (Path(bell.name), options.notes, options.templates, *(path for path in code if top in path.parents)):
        if path.exists() and not path.is_relative_to(options.docs):
            server.watch(str(path))
