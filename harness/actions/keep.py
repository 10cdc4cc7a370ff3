"""Copies a result in its compact form: every measurement and score, without raw outputs, and previews to a budget."""

import functools
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness.analysis.verdict import Decision, stored_decision
from harness.errors import InputError
from harness.git.branch import Branch
from harness.project import kept_folder, project_root
from harness.records.manifest import BASELINE
from harness.records.quality import Preview, Quality
from harness.records.result import Result
from harness.records.store import Store, find_results, write_atomically

LOG_CHARACTERS = 16_000
USEFULNESS = ["still", "side-by-side", "worst-frames", "difference", "contact-sheet", "video"]
INVISIBLE_MSE = 0.25
"""Half a level."""


@dataclass(frozen=True)
class Kept:
    result: str
    """Its folder, or `BRANCH:FOLDER`."""
    size_bytes: int
    left_out: list[str]
    dirty: bool


def keep_all(
    paths: list[Path],
    *,
    out: Path | None = None,
    budget_bytes: float,
    base_url: str = "",
    branch: str = "",
    remote: str = "origin",
    push: bool = False,
) -> list[Kept]:
    """To a folder, or as commits on a branch."""
    sources: list[Store] = []
    for path in paths:
        sources += map(Store.open, find_results(path) or [path])
    if base_url and not re.fullmatch(r"https?://\S+", base_url):
        raise InputError(f"--base-url {base_url}: is not a web address; start it with https://")
    if base_url and len(sources) > 1:
        raise InputError("--base-url is the address of one result's folder; keep one result at a time with it")
    if (push and not branch) or (out and branch):
        raise InputError("--push needs --branch, and --out cannot go with it; use --branch perfledger-results --push")
    copies: dict[Path, Kept] = {}

    def copy(source: Store, folder: Path) -> None:
        kept = keep(source, folder, budget_bytes, base_url.rstrip("/"))
        place, manifest = f"{branch}:{kept.folder.name}" if branch else str(kept.folder), kept.manifest()
        copies[source.folder] = Kept(place, folder_bytes(kept.folder), manifest.left_out, manifest.source.dirty)

    if branch:
        history = Branch(project_root(), branch, remote)

        def commit(draft: str, unpushed: str | None) -> None:
            for source in sources:
                history.add_folder(draft, source.manifest().id, functools.partial(copy, source), unpushed)

        history.update(commit, push=push)
    else:
        for source in sources:
            copy(source, out or kept_folder())
    return list(copies.values())


def keep(source: Store, results: Path, budget_bytes: float, artifact_url: str = "") -> Store:
    """Keeping a result again replaces its copy. The copy's manifest lists the previews that were left out."""
    result, decision = source.load(), stored_decision(source)
    manifest = result.manifest
    target = results / manifest.id
    if not manifest.complete or not decision:
        raise InputError(f"{source.folder}: is unfinished; finish it with `harness run STUDY --resume`")
    if target.exists() and target.samefile(source.folder):
        raise InputError(f"{source.folder}: is already the kept copy; name the fresh result, under artifacts/")
    results.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".keeping-", dir=results) as drafts:
        draft = Store(Path(drafts, "new"))
        draft.save(decision)
        draft.save_all(result)
        _copy_texts(result, source, draft)
        left_out = _copy_previews(result, decision, source, draft, budget_bytes)
        url = artifact_url or manifest.artifact_url
        draft.save(manifest.model_copy(update={"left_out": left_out, "artifact_url": url}))
        if target.exists():
            target.rename(Path(drafts, "old"))
        draft.folder.rename(target)
    return Store(target)


def _copy_texts(result: Result, source: Store, draft: Store) -> None:
    """The summary, and the ends of the logs of failures and of the first round."""
    if (summary := source.file("summary.md")).is_file():
        shutil.copyfile(summary, draft.folder / "summary.md")
    for run in result.runs:
        if (not run.ok or (not run.round and run.purpose == "timed")) and (log := source.log(run)):
            if len(log) > LOG_CHARACTERS:
                log = f"[the start is left out]\n{log[-LOG_CHARACTERS:]}"
            write_atomically(draft.folder / run.log, log)


def _copy_previews(result: Result, decision: Decision, source: Store, draft: Store, budget_bytes: float) -> list[str]:
    """Returns those that were left out."""
    left_out = []
    for preview in _by_usefulness(result.quality, decision):
        file = source.file(preview.path)
        if file.is_file() and file.stat().st_size <= budget_bytes:
            budget_bytes -= file.stat().st_size
            write_atomically(draft.folder / preview.path, file.read_bytes())
        elif file.is_file() or preview.path in result.manifest.left_out:
            left_out.append(preview.path)
    return left_out


def _looks_like_its_reference(quality: Quality) -> bool:
    frames = quality.output("frames")
    if not frames:
        return True
    if any(frames.faults.values()) or "mse" not in frames.series:
        return False
    return all(mse < INVISIBLE_MSE for mse in frames.series["mse"].values)


def _by_usefulness(qualities: list[Quality], decision: Decision) -> list[Preview]:
    """First what the card shows and each deciding frame, then the evidence for what is Recommended, and then the rest.

    Clips that look just like their reference come last.
    """
    recommended = {verdict.name for verdict in decision.candidates if verdict.status == "recommended"}
    ranked = []
    for quality in qualities:
        stills = [preview for preview in quality.previews if preview.kind == "still"]
        alike = _looks_like_its_reference(quality)
        for preview in quality.previews:
            rank = len(USEFULNESS) if preview in stills[1:] else USEFULNESS.index(preview.kind)
            on_the_card = preview.kind == "video" and quality.variant == (decision.pick or BASELINE)
            first = on_the_card or (rank == 0 and not alike)
            main_evidence = quality.variant in recommended and rank < 3
            ranked.append(((not first, alike, not main_evidence, rank), preview))
    return [preview for _, preview in sorted(ranked, key=lambda pair: pair[0])]


def folder_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
