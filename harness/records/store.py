"""Reads and writes a result's folder."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from harness.errors import InputError
from harness.records.base import Record, slug
from harness.records.manifest import SCHEMA_VERSION, Manifest
from harness.records.outputs import Outputs
from harness.records.profile import Profile
from harness.records.quality import Quality
from harness.records.result import Result
from harness.records.run import Run, RunKey
from harness.records.verdict import Decision

R = TypeVar("R", bound=BaseModel)
MANIFEST = "result.json"
MAX_RECORD_BYTES = 256 * 2**20


def write_atomically(path: Path, content: str | bytes) -> None:
    """Leaves the old file or the new one, even if the process is killed or the disk fills up."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class _Version(BaseModel):
    schema_version: int


@dataclass(frozen=True)
class Store:
    folder: Path

    @classmethod
    def open(cls, path: Path) -> "Store":
        folder = path.parent if path.name == MANIFEST else path
        if not (folder / MANIFEST).is_file():
            raise InputError(f"{path}: no {MANIFEST} here; name a result's folder, such as one under artifacts/")
        return cls(folder)

    def file(self, relative: str) -> Path:
        """A path in the folder. A result may come from someone else, so a link that leads outside is refused."""
        path = self.folder / relative
        steps = [path, *path.parents[: relative.count("/")]]
        if any(step.is_symlink() for step in steps) and not path.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"{path}: links to a file outside the result; replace the link with a copy")
        return path

    def read(self, kind: type[R], relative: str) -> R:
        path = self.file(relative)
        if not path.is_file():
            raise InputError(f"{path}: is missing; restore it, or measure again")
        if path.stat().st_size > MAX_RECORD_BYTES:
            raise InputError(f"{path}: is over the limit of {MAX_RECORD_BYTES >> 20} MiB; measure fewer steps")
        try:
            return kind.model_validate_json(path.read_text("utf-8-sig", errors="replace"))
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise InputError(
                f"{path}: is damaged ({place + ': ' if place else ''}{first['msg']}); restore it, or measure again"
            ) from None

    def read_all(self, kind: type[R], folder: str) -> list[R]:
        names = sorted(path.name for path in self.file(folder).glob("[!.]*.json"))
        return [self.read(kind, f"{folder}/{name}") for name in names]

    def manifest(self) -> Manifest:
        version = self.read(_Version, MANIFEST).schema_version
        if version > SCHEMA_VERSION:
            raise InputError(
                f"{self.folder / MANIFEST}: has format version {version}, and this release reads up to "
                f"{SCHEMA_VERSION}; upgrade perfledger"
            )
        return self.read(Manifest, MANIFEST)

    def load(self) -> Result:
        return Result(
            self.manifest(),
            self.read_all(Run, "runs"),
            self.read_all(Quality, "quality"),
            self.read_all(Profile, "profiles"),
        )

    def decision(self) -> Decision | None:
        """The stored verdict. An unfinished result has none."""
        return self.read(Decision, "verdict.json") if self.file("verdict.json").exists() else None

    def outputs(self, run: RunKey) -> Outputs:
        return self.read(Outputs, f"outputs/{run.stem}.json")

    def log(self, run: RunKey) -> str:
        path = self.file(f"logs/{run.stem}.log")
        return path.read_text("utf-8", errors="replace") if path.is_file() else ""

    def save(self, record: Manifest | Run | Quality | Profile | Decision) -> None:
        match record:
            case Manifest():  # in full, so that a later change of a default cannot change a stored result
                write_atomically(self.folder / MANIFEST, record.model_dump_json(indent=1) + "\n")
            case Decision():
                write_atomically(self.folder / "verdict.json", record.model_dump_json(indent=1) + "\n")
            case Run():
                self.save_sparse(f"runs/{record.stem}.json", record)
            case Profile():
                self.save_sparse(f"profiles/{slug(record.variant)}.json", record)
            case Quality():
                self.save_sparse(f"quality/{record.stem}.json", record)

    def save_sparse(self, relative: str, record: Record) -> None:
        write_atomically(self.folder / relative, record.model_dump_json(exclude_defaults=True) + "\n")

    def discard(self, run: RunKey) -> None:
        for relative in (f"runs/{run.stem}.json", f"logs/{run.stem}.log", f"outputs/{run.stem}.json"):
            self.file(relative).unlink(missing_ok=True)


def find_results(folder: Path) -> list[Path]:
    """Every result at or under a folder, in a stable order."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [] if MANIFEST in files else sorted(name for name in folders if not name.startswith("."))
        if MANIFEST in files:
            found.append(Path(parent))
    return found


def project_root() -> Path:
    """Where `artifacts/` and `docs/` belong: the nearest folder with a site or a repository, else this one."""
    here = Path.cwd()
    marked = (
        folder for folder in (here, *here.parents) if (folder / "mkdocs.yml").exists() or (folder / ".git").exists()
    )
    return Path(os.path.relpath(next(marked, here)))


def kept_folder() -> Path:
    return project_root() / "docs" / "results"


def create_store(manifest: Manifest, folder: Path | None, advice: str = "choose another --out") -> Store:
    """Starts a result, by default in a new folder under `artifacts/`. It never writes over anything."""
    folder = folder or project_root() / "artifacts" / manifest.id
    if (folder / MANIFEST).exists():
        raise InputError(f"{folder}: already holds a result; {advice}")
    if folder.is_file() or (folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir())):
        raise InputError(f"{folder}: is not an empty folder; choose another --out")
    store = Store(folder)
    store.save(manifest)
    return store
