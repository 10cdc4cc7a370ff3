"""Scores every frame of several candidates against one reference, in one pass and in constant memory."""

import importlib
import itertools
import math
import os
from collections import deque
from collections.abc import Callable, Container, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from harness.analysis.quality.metrics import METRICS
from harness.quality.frames import hints, kernels
from harness.quality.frames.local import Spot, worst_patch, worst_seam, worst_short_seam
from harness.quality.frames.matching import match_frames
from harness.quality.frames.media import Frame
from harness.quality.frames.order import order_faults
from harness.records.quality import Clip, Fault, OutputComparison, Series

SCORERS = {
    m.series: importlib.import_module(f"harness.quality.frames.{m.scorer}").score for m in METRICS.values() if m.scorer
}
FAINT = 5
"""Levels. So small a change is no cut, even in a flat picture."""


class Perceptual(Protocol):
    note: str

    def __call__(self, reference: Frame, candidates: Sequence[Frame]) -> list[float] | None: ...


class Detail(NamedTuple):
    sharpness: float
    high_frequency: float
    thumbnail: Frame
    out_of_range: bool

    @property
    def flat(self) -> bool:
        return bool(np.ptp(self.thumbnail) <= 2 and self.high_frequency <= 1.5)

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.thumbnail).all())

    def follows(self, before: "Detail") -> bool:
        """Whether it shows much the same as the frame before, so that flicker between the two could be seen."""
        if self.thumbnail.shape != before.thumbnail.shape:
            return False
        return bool(np.mean(np.square(self.thumbnail - before.thumbnail)) <= np.var(before.thumbnail) + FAINT**2)

    def blank_against(self, reference: "Detail") -> bool:
        if not self.flat:
            return False
        has_picture = np.ptp(reference.thumbnail) > 8 or reference.high_frequency > 4
        return bool(has_picture or (self.thumbnail.mean() < 2 and reference.thumbnail.mean() > 16))


class Cuts(NamedTuple):
    """Where one picture or clip may end, and another begin."""

    stated: Container[int] = ()
    possible: Callable[[int], bool] = lambda _: False
    """There the reference's own frames tell."""

    def goes_on(self, index: int, frame: Detail, before: Detail) -> bool:
        return index not in self.stated and (not self.possible(index) or frame.follows(before))


ONE_CLIP = Cuts()


class Errors(NamedTuple):
    mse: float
    mae: float
    temporal_mae: float
    spots: dict[str, Spot | None]
    scored: dict[str, float | None]


Moment = tuple[Frame | None, ...]
"""The reference's frame, then each candidate's. None once a clip has ended."""
Scored = list[tuple[Detail, Errors | None] | None]


def frame_size(frame: Frame) -> str:
    return f"{frame.shape[1]}×{frame.shape[0]}"


def _rows(frame: Frame) -> Frame:
    return frame.reshape(frame.shape[0], -1)


def _errors(reference: Frame, candidate: Frame, before: tuple[Frame | None, Frame | None]) -> Errors:
    earlier = [frame for frame in before if frame is not None and frame.shape == reference.shape]
    if len(earlier) < 2:
        earlier = [reference, candidate]
    frames = [reference, candidate, *earlier]
    if len({frame.dtype for frame in frames}) > 1:
        frames = [frame.astype(np.float32, copy=False) for frame in frames]
    scored = {name: score(frames[0], frames[1]) for name, score in SCORERS.items()}
    mse, temporal_mae, rows, columns, cells = kernels.errors(*map(_rows, frames))
    if (seam := worst_seam(rows, columns)) and mse:
        seam = max(seam, worst_short_seam(_rows(frames[0]), _rows(frames[1])), key=lambda spot: spot.error)
    spots = {"patch_error": worst_patch(cells, *reference.shape[:2]), "seam_error": seam}
    return Errors(mse, float(rows.sum()) / reference.size, temporal_mae, spots, scored)


def _detail(frame: Frame) -> Detail:
    return Detail(*kernels.detail(_rows(frame)), hints.out_of_range(frame))


def _score_moment(now: Moment, before: Moment) -> Scored:
    reference = now[0]
    reference_detail = None if reference is None else _detail(reference)
    scored: Scored = [reference_detail and (reference_detail, None)]
    for frame, earlier in zip(now[1:], before[1:], strict=True):
        if frame is None:
            scored.append(None)
        elif reference is None or reference_detail is None or frame.shape != reference.shape:
            scored.append((_detail(frame), None))
        else:
            errors = _errors(reference, frame, (before[0], earlier))
            scored.append((reference_detail if errors.mse == 0 else _detail(frame), errors))
    return scored


def _short(values: Iterable[float]) -> list[float]:
    return [float(f"{value:.7g}") if math.isfinite(value) else math.nan for value in values]


@dataclass
class Track:
    """What has been learnt so far about one clip."""

    details: list[Detail] = field(default_factory=list)
    errors: list[Errors] = field(default_factory=list)
    lpips: list[float] = field(default_factory=list)
    samples: list[tuple[Frame, Frame]] = field(default_factory=list)
    size_fault: Fault | None = None

    @property
    def thumbnails(self) -> list[Frame]:
        return [detail.thumbnail for detail in self.details]

    @property
    def flat(self) -> bool:
        return all(detail.flat for detail in self.details)

    @property
    def blank(self) -> bool:
        shades = [float(detail.thumbnail.mean()) for detail in self.details]
        return self.flat and max(shades, default=0) - min(shades, default=0) < 1

    def _hints(self, reference: "Track") -> list[str]:
        found = hints.explain(self.samples) or hints.outliers([errors.mse for errors in self.errors])
        if reference.flat and not reference.blank:
            found.append(hints.FLAT)
        if any(detail.out_of_range for detail in self.details + reference.details):
            found.append(hints.OUT_OF_RANGE)
        return found

    def _broken(self, reference: "Track") -> list[Fault]:
        faults = []
        for index, (got, expected) in enumerate(zip(self.details, reference.details, strict=False)):
            if expected.finite and not got.finite:
                faults.append(Fault(kind="nan", frame=index, detail=f"frame {index} has NaN or infinite values"))
            elif expected.finite and got.blank_against(expected):
                faults.append(Fault(kind="blank", frame=index, detail=f"frame {index} is blank"))
        return faults[:100]

    def _faults(self, reference: "Track") -> dict[str, list[Fault]]:
        if self.size_fault:
            cut = order_faults(range(len(self.details)), len(reference.details))
            return {"integrity": self._broken(reference), "continuity": [self.size_fault, *cut]}
        matches = match_frames(reference.thumbnails, self.thumbnails)
        return {"integrity": self._broken(reference), "continuity": order_faults(matches, len(reference.details))}

    def _temporal(self, reference: "Track", cuts: Cuts) -> list[float]:
        """It is 0 across a cut. Where most frames follow one, they are separate pictures, and have none."""
        pairs = enumerate(itertools.pairwise(reference.details[: len(self.errors)]), 1)
        goes_on = [cuts.goes_on(index, frame, before) for index, (before, frame) in pairs]
        if 2 * sum(goes_on) <= len(goes_on):
            return []
        return [errors.temporal_mae if joined else 0 for errors, joined in zip(self.errors[1:], goes_on, strict=True)]

    def _series(self, reference: "Track", cuts: Cuts) -> dict[str, Series]:
        count = len(self.errors)
        series = {
            "mse": Series(values=_short(errors.mse for errors in self.errors)),
            "mae": Series(values=_short(errors.mae for errors in self.errors)),
            "temporal_mae": Series(values=_short(self._temporal(reference, cuts))),
        }
        for name in ("sharpness", "high_frequency"):
            series[name] = Series(
                values=_short(getattr(detail, name) for detail in self.details[:count]),
                reference=_short(getattr(detail, name) for detail in reference.details[:count]),
            )
        for name in ("patch_error", "seam_error"):
            spots = [spot for errors in self.errors if (spot := errors.spots[name])]
            if len(spots) == count:
                series[name] = Series(values=_short(spot.error for spot in spots), boxes=[spot.box for spot in spots])
        optional = {"lpips": self.lpips}
        for name in SCORERS:
            optional[name] = [value for errors in self.errors if (value := errors.scored[name]) is not None]
        series |= {name: Series(values=_short(values)) for name, values in optional.items() if len(values) == count}
        return {name: found for name, found in series.items() if found.values}

    def comparison(self, reference: "Track", size: tuple[int, ...], lpips_note: str, cuts: Cuts) -> OutputComparison:
        series, unmeasured, remarks = self._series(reference, cuts), {}, {}
        if self.errors and "ssim" not in series:
            unmeasured["ssim"] = "it needs frames of 11×11 pixels or more; enlarge them, or set `ssim: null`"
        if lpips_note and "lpips" in series:
            remarks["lpips"] = lpips_note
        elif lpips_note:
            unmeasured["lpips"] = lpips_note
        counts: dict[str, Any] = {"count": len(self.details), "reference_count": len(reference.details)}
        return OutputComparison(
            kind="frames",
            series=series,
            faults=self._faults(reference),
            unmeasured=unmeasured,
            remarks=remarks,
            hints=self._hints(reference),
            clip=Clip(**counts, height=size[0], width=size[1], blank_reference=reference.blank),
            differs=len(self.errors) != len(reference.details) or any(errors.mse for errors in self.errors),
        )


def score_clips(
    reference: Iterable[Frame],
    candidates: Sequence[Iterable[Frame]],
    perceptual: Perceptual | None = None,
    cuts: Cuts = ONE_CLIP,
) -> list[OutputComparison]:
    """Frames are compared by position, up to the shorter clip's end or the first of another size."""
    tracks = [Track() for _ in range(len(candidates) + 1)]
    threads = min(os.cpu_count() or 1, 8)
    queue: deque[Future[Scored]] = deque()
    size: tuple[int, ...] = ()

    def collect() -> None:
        for track, scored in zip(tracks, queue.popleft().result(), strict=True):
            if scored:
                if scored[1] and len(track.errors) == len(track.details):
                    track.errors.append(scored[1])
                track.details.append(scored[0])

    with ThreadPoolExecutor(threads) as pool:
        before: Moment = (None,) * len(tracks)
        for index, now in enumerate(itertools.zip_longest(reference, *candidates)):
            queue.append(pool.submit(_score_moment, now, before))
            if now[0] is not None:
                size = size or now[0].shape
                _inspect(index, now[0], now[1:], tracks[1:], perceptual)
            before = now
            if len(queue) > 2 * threads:
                collect()
        while queue:
            collect()
    note = perceptual.note if perceptual else ""
    return [track.comparison(tracks[0], size or (0, 0), note, cuts) for track in tracks[1:]]


def _inspect(index: int, reference: Frame, frames: Moment, tracks: list[Track], perceptual: Perceptual | None) -> None:
    """The part of a moment's work that must happen in order."""
    comparable = []
    for frame, track in zip(frames, tracks, strict=True):
        if frame is None or track.size_fault:
            continue
        if frame.shape != reference.shape:
            detail = f"frame {index} is {frame_size(frame)}, and the reference's {frame_size(reference)}"
            track.size_fault = Fault(kind="shape", frame=index, detail=detail)
            continue
        comparable.append((frame, track))
        if index < hints.FRAMES:
            track.samples.append((hints.sample(reference), hints.sample(frame)))
    if perceptual and comparable and (distances := perceptual(reference, [frame for frame, _ in comparable])):
        for (_, track), distance in zip(comparable, distances, strict=True):
            track.lpips.append(distance)
