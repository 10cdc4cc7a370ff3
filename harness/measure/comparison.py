"""Stores the comparison of two files as a result, so that the site can show it."""

from pathlib import Path
from typing import get_args

from harness.measure.conclusion import conclude
from harness.measure.provenance import new_id, now
from harness.quality.media import Span, frame_rate, read_frames
from harness.quality.previews import Studio
from harness.records.manifest import BASELINE, Case, Group, Manifest, Variant
from harness.records.policy import Terms
from harness.records.quality import PreviewKind, Quality
from harness.records.store import create_store


def store_comparison(
    folder: Path, files: tuple[Path, Path], span: Span | None, quality: Quality, terms: Terms, model: str, command: str
) -> None:
    names = [file.resolve().name for file in files]
    if names[0] == names[1] or names[1] == BASELINE:
        names = [f"{file.resolve().parent.name}/{name}" for file, name in zip(files, names, strict=True)]
    quality, created = quality.model_copy(update={"variant": names[1]}), now()
    manifest = Manifest(
        id=new_id("compare", created),
        created=created,
        origin="compared",
        name=f"{names[1]} against {names[0]}",
        model=model,
        fps=min(frame_rate(files[0]) or 8, 240),
        command=command,
        cases=[Case(name=quality.case)],
        variants=[
            Variant(name=BASELINE, settings={"file": names[0]}),
            Variant(name=names[1], settings={"file": names[1]}, terms=terms),
        ],
        groups=[Group(name=quality.group, mode="solo", candidates=[names[1]])],
        complete=True,
    )
    store = create_store(manifest, folder)
    assert quality.frames
    reference, candidate = (read_frames(file, span) for file in files)
    studio = Studio(folder, get_args(PreviewKind), manifest.fps)
    previews = studio.compared(quality.stem, (names[0], names[1]), reference, candidate, quality.frames)
    store.save(quality.model_copy(update={"previews": previews}))
    conclude(store)
