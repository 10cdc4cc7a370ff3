"""Where a project keeps its results."""

import os
from pathlib import Path

CONFIG_NAMES = ("mkdocs.yml", "mkdocs.yaml")


def project_root() -> Path:
    """Where `artifacts/` and `docs/` belong: the nearest folder with a site or a repository, else this one."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / "mkdocs.yml").exists() or (folder / ".git").exists():
            return Path(os.path.relpath(folder))
    return Path()


def artifacts_folder() -> Path:
    return project_root() / "artifacts"


def find_config(root: Path) -> Path | None:
    """The site's: in the root, or else the only one in a folder just below it, such as `website/`."""
    for pattern in ("mkdocs.y*ml", "[!.]*/mkdocs.y*ml" if (root / ".git").exists() else "mkdocs.yml"):
        found = sorted((path for path in root.glob(pattern) if path.name in CONFIG_NAMES), reverse=True)
        if len({path.parent for path in found}) == 1:
            return found[0].parent.resolve() / found[0].name
    return None


def docs_folder(config: Path) -> Path:
    """A configuration that cannot be read is for MkDocs to name."""
    from ruamel.yaml import YAML, MappingNode
    from ruamel.yaml.error import YAMLError

    try:
        top = YAML().compose(config.read_bytes())
    except (YAMLError, OSError):
        top = None
    named = [value.value for key, value in top.value if key.value == "docs_dir"] if isinstance(top, MappingNode) else []
    return config.parent / (named[0] if named and isinstance(named[0], str) else "docs")


def kept_folder() -> Path:
    """In the site's own folder of pages, unless the project already keeps results in `docs/results/`."""
    root = project_root()
    if (root / "docs/results").is_dir() or not (config := find_config(root)):
        return root / "docs/results"
    return Path(os.path.relpath(docs_folder(config) / "results"))


def from_the_top(path: Path) -> str:
    """As a stored command names a file. Results get published, so one outside the project gets only its last folder."""
    relative = Path(os.path.relpath(path, project_root()))
    return (
        "/".join(part for part in relative.parts[-2:] if part != "..")
        if ".." in relative.parts
        else relative.as_posix()
    )
