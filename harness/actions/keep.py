"""Copies a result in its compact form: every measurement and score, without raw outputs, and previews to a budget."""

import dataclasses
import functools
import math
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.actions.texts import WithoutTexts
from harness.analysis.verdict.decide import decision_of
from harness.analysis.verdict.decision import Decision
from harness.errors import InputError
from harness.git.branch import Branch
from harness.present.markdown import summary_markdown
from harness.privacy import Scrubber, redact
from harness.project import kept_folder, project_root
from harness.records.manifest import BASELINE
from harness.records.quality import Preview, Quality
from harness.records.result import Result
from harness.records.store import Store, find_results, write_atomically
from harness.signals import is_running

DRAFTS = ".keeping-"
LOG_CHARACTERS = 16_000
USEFULNESS = ["side-by-side", "still", "worst-frames", "difference", "contact-sheet", "video", "sample"]
INVISIBLE_MSE = 0.25
"""Half a level."""


@dataclass(frozen=True)
class Kept:
    result: str
    """Its folder, or `BRANCH:FOLDER`."""
    size_bytes: int
    left_out: list[str]
    dirty: bool
    redacted: list[str]
    """The files in which a secret was found, and hidden."""
    texts: bool
    """Whether prompts, replies and logs were kept."""
    previews: int


def keep_all(
    paths: list[Path],
    *,
    out: Path | None = None,
    budget_bytes: float,
    base_url: str = "",
    branch: str = "",
    remote: str = "origin",
    push: bool = False,
    texts: bool = False,
) -> list[Kept]:
    """To a folder, or as commits on a branch."""
    sources: list[Store] = []
    for path in paths:
        sources += map(Store.open, find_results(path) or [path])
    if math.isnan(budget_bytes):
        raise InputError("--budget-mb nan: is no size; give a number")
    if base_url and not re.fullmatch(r"https?://\S+", base_url):
        raise InputError(f"--base-url {base_url}: is not a web address; start it with https://")
    if base_url and len(sources) > 1:
        raise InputError("--base-url is the address of one result's folder; keep one result at a time with it")
    if (push and not branch) or (out and branch):
        raise InputError("--push needs --branch, and --out cannot go with it; use --branch perfledger-results --push")
    copies: dict[Path, Kept] = {}

    def copy(source: Store, folder: Path) -> None:
        kept, redacted = keep(source, folder, budget_bytes, base_url.rstrip("/"), texts=texts)
        place, manifest = f"{branch}:{kept.folder.name}" if branch else str(kept.folder), kept.manifest()
        size, previews = folder_bytes(kept.folder), len(list(kept.folder.glob("media/*")))
        copies[source.folder] = Kept(
            place, size, manifest.left_out, manifest.source.dirty, redacted, not manifest.texts_left_out, previews
        )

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


def _clear_drafts(results: Path) -> None:
    """Of a `keep` that was killed. It may have moved the earlier copy aside, and that comes back."""
    for drafts in results.glob(f"{DRAFTS}*"):
        if not is_running(drafts.name.removeprefix(DRAFTS).partition("-")[0]):
            for earlier in drafts.glob("earlier/*"):
                if not (results / earlier.name).exists():
                    earlier.rename(results / earlier.name)
            shutil.rmtree(drafts, ignore_errors=True)


def keep(
    source: Store, results: Path, budget_bytes: float, artifact_url: str = "", *, texts: bool = False
) -> tuple[Store, list[str]]:
    """Keeping a result again replaces its copy. Also returns the files in which a secret was hidden."""
    result = source.load()
    manifest, decision = result.manifest, decision_of(source, result)
    target = results / manifest.id
    if not manifest.complete or not source.decided:
        raise InputError(f"{source.folder}: is unfinished; finish it with `harness run STUDY --resume`")
    if target.exists() and target.samefile(source.folder):
        raise InputError(f"{source.folder}: is already the kept copy; name the fresh result, under artifacts/")
    results.mkdir(parents=True, exist_ok=True)
    _clear_drafts(results)
    with tempfile.TemporaryDirectory(prefix=f"{DRAFTS}{os.getpid()}-", dir=results) as drafts:
        Path(drafts, ".gitignore").write_text("*\n")
        draft = Store(Path(drafts, "new"))
        without = None if texts or manifest.keep_texts else WithoutTexts(result)
        left_out = _copy_previews(result, decision, source, draft, budget_bytes, without or str)
        _copy_logs(result, source, draft, without)
        update = {"left_out": left_out, "artifact_url": artifact_url or manifest.artifact_url}
        result = dataclasses.replace(result, manifest=manifest.model_copy(update=update))
        if without:
            manifest = result.manifest.model_copy(update={"texts_left_out": True})
            parts = {name: without(getattr(result, name)) for name in ("runs", "quality", "profiles", "imported")}
            result, decision = Result(without(manifest), **parts), without(decision)
        draft.save(decision)
        draft.save_all(result)
        write_atomically(draft.folder / "summary.md", summary_markdown(result, decision))
        draft.save(result.manifest)
        redacted = [file.relative_to(draft.folder).as_posix() for file in redact(sorted(draft.folder.rglob("*.*")))]
        if target.exists():
            Path(drafts, "earlier").mkdir()
            target.rename(Path(drafts, "earlier", target.name))
        draft.folder.rename(target)
    return Store(target), redacted


def _copy_logs(result: Result, source: Store, draft: Store, without: WithoutTexts | None) -> None:
    """The ends of those of failures and of the first round."""
    for run in result.runs:
        log = source.log(run) if not run.ok or (not run.round and run.purpose == "timed") else ""
        if log := without.log(log) if without else log:
            if len(log) > LOG_CHARACTERS:
                log = f"[the start is left out]\n{log[-LOG_CHARACTERS:]}"
            write_atomically(draft.folder / (without(run) if without else run).log, Scrubber().text(log))


def _copy_previews(
    result: Result, decision: Decision, source: Store, draft: Store, budget_bytes: float, renamed: Callable[[str], str]
) -> list[str]:
    """Returns those that were left out."""
    left_out = []
    for preview in _by_usefulness(result.quality, decision):
        file = source.file(preview.path)
        if file.is_file() and file.stat().st_size <= budget_bytes:
            budget_bytes -= file.stat().st_size
            write_atomically(draft.folder / renamed(preview.path), file.read_bytes())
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
    """What decided, at its smallest, from each variant in turn; then the card's sample; then the rest.

    Apart from the pick's, what looks or sounds just like its reference comes last.
    """
    recommended = {verdict.name for verdict in decision.candidates if verdict.status == "recommended"}
    ranked = []
    for quality in qualities:
        kinds, seen = {preview.kind for preview in quality.previews}, Counter[str]()
        for preview in quality.previews:
            is_faint = quality.variant in recommended if preview.heard else _looks_like_its_reference(quality)
            decided = preview.heard or preview.kind == ("detail" if "detail" in kinds else "still")
            rank = USEFULNESS.index(preview.kind) if preview.kind in USEFULNESS else len(USEFULNESS)
            if decided and (not is_faint or quality.variant == decision.pick):
                tier = 0
            elif preview.kind in ("video", "sample") and quality.variant == (decision.pick or BASELINE):
                tier = 1
            else:
                tier = 3 if is_faint and (quality.variant, preview.kind) != (decision.pick, "side-by-side") else 2
            ranked.append(
                ((tier, seen[preview.kind], rank if tier else 0, quality.variant not in recommended), preview)
            )
            seen[preview.kind] += 1
    return [preview for _, preview in sorted(ranked, key=lambda pair: pair[0])]


def folder_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
