"""Copies a result in its compact form: every measurement and score, without raw outputs, and previews to a budget."""

import shutil
import tempfile
from pathlib import Path

from harness.errors import InputError
from harness.records.quality import Preview, PreviewKind, Quality
from harness.records.store import Store, write_atomically
from harness.records.verdict import Decision

LOG_CHARACTERS = 16_000
USEFULNESS: list[PreviewKind] = ["worst-frames", "side-by-side", "difference", "contact-sheet", "video"]
INVISIBLE_MSE = 0.25
"""Half a level."""


def _by_usefulness(qualities: list[Quality], decision: Decision) -> list[Preview]:
    """First the main evidence for what is Recommended. Last, clips that look just like their reference."""
    recommended = {verdict.name for verdict in decision.candidates if verdict.status == "recommended"}

    def order(quality: Quality, preview: Preview) -> tuple[bool, bool, int]:
        scores, rank = quality.frames, USEFULNESS.index(preview.kind)
        alike = not scores or (not scores.faults and all(error < INVISIBLE_MSE for error in scores.mse))
        return alike, not (quality.variant in recommended and rank < 2), rank

    pairs = ((quality, preview) for quality in qualities for preview in quality.previews)
    return [preview for _, preview in sorted(pairs, key=lambda pair: order(*pair))]


def keep(source: Store, results: Path, budget_bytes: float, artifact_url: str = "") -> Store:
    """Keeping a result again replaces its copy. The copy's manifest lists the previews that were left out."""
    result, decision = source.load(), source.decision()
    target = results / result.manifest.id
    if not result.manifest.complete or not decision:
        raise InputError(f"{source.folder}: is unfinished; finish it with `harness run STUDY --resume`")
    if target.exists() and target.samefile(source.folder):
        raise InputError(f"{source.folder}: is already the kept copy; name the fresh result, under artifacts/")
    results.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".keeping-", dir=results) as drafts:
        draft = Store(Path(drafts, "new"))
        draft.save(decision)
        for quality in result.quality:
            draft.save(quality)
        for profile in result.profiles:
            draft.save(profile)
        for run in result.runs:
            draft.save(run)
            if (not run.ok or not run.round) and (log := source.log(run)):
                cut = "[the start is left out]\n" if len(log) > LOG_CHARACTERS else ""
                write_atomically(draft.folder / "logs" / f"{run.stem}.log", cut + log[-LOG_CHARACTERS:])
        if (summary := source.file("summary.md")).is_file():
            shutil.copyfile(summary, draft.folder / "summary.md")
        left_out = []
        for preview in _by_usefulness(result.quality, decision):
            file = source.file(preview.path)
            if file.is_file() and file.stat().st_size <= budget_bytes:
                budget_bytes -= file.stat().st_size
                write_atomically(draft.folder / preview.path, file.read_bytes())
            elif file.is_file() or preview.path in result.manifest.left_out:
                left_out.append(preview.path)
        draft.save(
            result.manifest.model_copy(
                update={"left_out": left_out, "artifact_url": artifact_url or result.manifest.artifact_url}
            )
        )
        if target.exists():
            target.rename(Path(drafts, "old"))
        draft.folder.rename(target)
    return Store(target)


def folder_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
