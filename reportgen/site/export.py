"""Writes the pages to a folder, for site builders that cannot run mkdocs-gen-files."""

import filecmp
import shutil
from collections.abc import Iterable
from pathlib import Path

from harness.errors import InputError
from reportgen.pages.page import Page

LEDGER = ".exported"


def exported_to(folder: Path) -> set[str]:
    ledger = folder / LEDGER
    return set(ledger.read_text("utf-8").splitlines()) if ledger.is_file() else set()


def export(pages: Iterable[Page], folder: Path) -> int:
    """Rewrites only what changed, removes what an earlier export left, and touches no other file."""
    ledger = folder / LEDGER
    earlier = exported_to(folder)
    wanted = {page.path: page.content for page in pages}
    if foreign := next((path for path in wanted if path not in earlier and (folder / path).exists()), None):
        raise InputError(
            f"{folder / foreign}: is your own file; export to a folder of its own, such as docs/performance"
        )
    folder.mkdir(parents=True, exist_ok=True)
    ledger.write_text("\n".join(sorted(earlier | wanted.keys())), "utf-8")
    for path, content in wanted.items():
        _write_if_changed(folder / path, content)
    for path in earlier - wanted.keys():
        if (folder / path).resolve().is_relative_to(folder.resolve()):
            (folder / path).unlink(missing_ok=True)
    ledger.write_text("\n".join(sorted(wanted)), "utf-8")
    return len(wanted)


def _write_if_changed(file: Path, content: str | Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        if not file.exists() or not filecmp.cmp(content, file):
            shutil.copyfile(content, file)
    else:
        encoded = content.encode(errors="replace")
        if not file.exists() or file.read_bytes() != encoded:
            file.write_bytes(encoded)
