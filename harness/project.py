"""Where a project keeps its results."""

import os
from pathlib import Path


def project_root() -> Path:
    """Where `artifacts/` and `docs/` belong: the nearest folder with a site or a repository, else this one."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / "mkdocs.yml").exists() or (folder / ".git").exists():
            return Path(os.path.relpath(folder))
    return Path()


def artifacts_folder() -> Path:
    return project_root() / "artifacts"


def kept_folder() -> Path:
    return project_root() / "docs" / "results"


def from_the_top(path: Path) -> str:
    """As a stored command names a file. Results get published, so one outside the project gets only its last folder."""
    relative = Path(os.path.relpath(path, project_root()))
    return (
        "/".join(part for part in relative.parts[-2:] if part != "..")
        if ".." in relative.parts
        else relative.as_posix()
    )
