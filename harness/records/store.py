"""Reads and writes a result's folder."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import pydantic_core
from pydantic import BaseModel, TypeAdapter, ValidationError

from harness.errors import InputError
from harness.records.base import Record, Stored
from harness.records.manifest import MANIFEST, AnyManifest, Imported, Manifest
from harness.records.migrations import SCHEMA_VERSION, upgrade
from harness.records.outputs import Outputs
from harness.records.profile import Profile
from harness.records.quality import Quality
from harness.records.result import Result
from harness.records.run import Reported, Run, RunKey

R = TypeVar("R", bound=BaseModel)
VERDICT = "verdict.json"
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


@cache
def _manifests() -> TypeAdapter[Manifest]:
    return TypeAdapter(AnyManifest)


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: is damaged ({cause}); restore it, or measure again")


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

    def _document(self, relative: str) -> dict[str, Any]:
        """A file's content in the present format. Each file states its own version, so a folder may mix them."""
        path = self.file(relative)
        if not path.is_file():
            raise InputError(f"{path}: is missing; restore it, or measure again")
        if path.stat().st_size > MAX_RECORD_BYTES:
            raise InputError(f"{path}: is over the limit of {MAX_RECORD_BYTES >> 20} MiB; measure fewer steps")
        try:
            document = pydantic_core.from_json(path.read_text("utf-8-sig", errors="replace"))
        except ValueError as error:
            raise _damaged(path, f"it is not valid JSON: {error}") from None
        version = document.pop("schema_version", 1) if isinstance(document, dict) else None
        if type(version) is not int or version < 1:
            raise _damaged(path, "it is no record of any format version")
        if version > SCHEMA_VERSION:
            raise InputError(
                f"{path}: has format version {version}, and this release reads up to {SCHEMA_VERSION}; "
                "upgrade perfledger"
            )
        try:
            return upgrade(relative, document, version, lambda: self._document(VERDICT) if self.decided else {})
        except (LookupError, TypeError, ValueError, AttributeError):
            raise _damaged(path, f"it does not follow format version {version}") from None

    def _validated(self, validate: Callable[[object], R], relative: str) -> R:
        try:
            return validate(self._document(relative))
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise _damaged(self.folder / relative, f"{place}: {first['msg']}" if place else first["msg"]) from None

    def read(self, kind: type[R], relative: str) -> R:
        return self._validated(kind.model_validate, relative)

    def names(self, folder: str) -> list[str]:
        return sorted(f"{folder}/{path.name}" for path in self.file(folder).glob("[!.]*.json"))

    def read_all(self, kind: type[R], folder: str) -> list[R]:
        return [self.read(kind, name) for name in self.names(folder)]

    def manifest(self) -> Manifest:
        return self._validated(_manifests().validate_python, MANIFEST)

    def load(self) -> Result:
        manifest = self.manifest()
        quality = self.read_all(Quality, "quality")
        if isinstance(manifest, Imported):
            return Result(manifest, quality=quality, imported=self.read_all(Reported, "runs"))
        return Result(manifest, self.read_all(Run, "runs"), quality, self.read_all(Profile, "profiles"))

    @property
    def decided(self) -> bool:
        """The verdict is the last thing written to a result."""
        return self.file(VERDICT).exists()

    def has_outputs(self, run: RunKey) -> bool:
        return self.file(f"outputs/{run.stem}.json").exists()

    def outputs(self, run: RunKey) -> Outputs:
        return self.read(Outputs, f"outputs/{run.stem}.json")

    def log(self, run: RunKey) -> str:
        path = self.file(run.log)
        return path.read_text("utf-8", errors="replace") if path.is_file() else ""

    def save(self, record: Stored) -> None:
        self.write(record.path, record, sparse=record.sparse)

    def save_all(self, result: Result) -> None:
        """All but the manifest, whose place in the order is the caller's to choose."""
        for record in (*result.runs, *result.imported, *result.quality, *result.profiles):
            self.save(record)

    def write(self, relative: str, record: Record, *, sparse: bool = True) -> None:
        document = {"schema_version": SCHEMA_VERSION, **record.model_dump(mode="json", exclude_defaults=sparse)}
        content = pydantic_core.to_json(document, indent=None if sparse else 1, inf_nan_mode="strings")
        write_atomically(self.folder / relative, content + b"\n")

    def discard(self, run: RunKey) -> None:
        for relative in (f"runs/{run.stem}.json", run.log, f"outputs/{run.stem}.json"):
            self.file(relative).unlink(missing_ok=True)


def find_results(folder: Path) -> list[Path]:
    """Every result at or under a folder, in a stable order."""
    found = []
    for parent, folders, files in os.walk(folder):
        if MANIFEST in files:
            found.append(Path(parent))
            folders.clear()
        else:
            folders[:] = sorted(name for name in folders if not name.startswith("."))
    return found


def create_store(manifest: Manifest, folder: Path, advice: str = "choose another --out") -> Store:
    """Starts a result. It never writes over anything."""
    if (folder / MANIFEST).exists():
        raise InputError(f"{folder}: already holds a result; {advice}")
    if folder.is_file() or any(folder.glob("[!.]*")):
        raise InputError(f"{folder}: is not an empty folder; choose another --out")
    store = Store(folder)
    store.save(manifest)
    return store


def readable_results(folders: Iterable[Path]) -> Iterator[tuple[Store, Manifest]]:
    """A damaged result is for `reportgen check` to name."""
    for folder in folders:
        for store in map(Store, find_results(folder)):
            try:
                manifest = store.manifest()
            except InputError:
                continue
            yield store, manifest
