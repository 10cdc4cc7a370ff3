"""Scores each clip of an output against the reference's."""

import dataclasses
import math
from collections.abc import Iterable, Sequence

import numpy as np

from harness.present import wording
from harness.quality.sound import scores
from harness.quality.sound.media import Sound
from harness.records.quality import Fault, Item, Moment, OutputComparison, Series, Sounds

KIND = "sound"
OPUS_RATE = 48000


def _is_equal(reference: Sound, candidate: Sound) -> bool:
    alike = (reference.rate, reference.picture) == (candidate.rate, candidate.picture)
    return alike and np.array_equal(reference.samples, candidate.samples, equal_nan=True)


def _at_the_same_rate(reference: Sound, candidate: Sound) -> Sound:
    """Opus has only one rate, whatever it was given."""
    from scipy.signal import resample_poly

    if not candidate.lossy or candidate.rate != OPUS_RATE or reference.rate == OPUS_RATE:
        return candidate
    samples = resample_poly(candidate.samples, reference.rate, candidate.rate).astype(np.float32)
    return dataclasses.replace(candidate, samples=samples, rate=reference.rate)


def _fault(reference: Sound, candidate: Sound | None, moment: Moment) -> tuple[str, Fault] | None:
    """With its metric. Each leaves nothing to score."""
    if not candidate:
        return "integrity", Fault(kind="blank", detail="is missing: the video has no sound track", moment=moment)
    if len(broken := np.flatnonzero(~np.isfinite(candidate.samples).all(1))):
        there = moment.model_copy(update={"at_s": int(broken[0]) / candidate.rate})
        return "integrity", Fault(kind="nan", detail="has a NaN or an infinite value", moment=there)
    if scores.is_silent(candidate.samples) and not scores.is_silent(reference.samples):
        return "integrity", Fault(kind="blank", detail="is silent", moment=moment)
    if candidate.rate != reference.rate:
        detail = f"has a rate of {candidate.rate:,} Hz, and the reference's {reference.rate:,}"
        return "sound_format", Fault(kind="shape", detail=detail, moment=moment)
    if (channels := candidate.samples.shape[1]) != reference.samples.shape[1]:
        detail = f"has {wording.count(channels, 'channel')}, and the reference's {reference.samples.shape[1]}"
        return "sound_format", Fault(kind="shape", detail=detail, moment=moment)
    return None


def of_unlike_counts(name: str, expected: int, got: int) -> OutputComparison:
    fault = Fault(kind="size", detail=f"has {wording.count(got, 'clip')}, and the reference's {expected}")
    return OutputComparison(kind=KIND, name=name, faults={"sound_format": [fault]})


def compare_sounds(
    name: str, pairs: Iterable[tuple[Sound | None, Sound | None]], places: Sequence[Item] = ()
) -> OutputComparison:
    """`places` say where each clip came from. A video to which the reference gave no sound is passed over."""
    faults: dict[str, list[Fault]] = {"integrity": [], "sound_format": []}
    scored: list[tuple[Moment, dict[str, scores.Score]]] = []
    facts, differs, audible, finite = Sounds(), False, False, True
    for index, (reference, candidate) in enumerate(pairs):
        if not reference:
            continue
        candidate = candidate and _at_the_same_rate(reference, candidate)
        moment = Moment(clip=index, item=places[index] if len(places) > 1 else None)
        facts = Sounds(
            count=facts.count + 1,
            seconds=facts.seconds + reference.seconds,
            rate=reference.rate,
            channels=reference.samples.shape[1],
            lossy=facts.lossy or reference.lossy,
        )
        differs = differs or not candidate or not _is_equal(reference, candidate)
        audible = audible or not scores.is_silent(reference.samples)
        if not np.isfinite(reference.samples).all():
            finite = False
        elif fault := _fault(reference, candidate, moment):
            faults[fault[0]] = faults[fault[0]] or [fault[1]]
        elif candidate:
            scored.append((moment, scores.scores(reference, candidate)))
    series, remarks = _series(scored)
    return OutputComparison(
        kind=KIND,
        name=name,
        series=series,
        faults=faults,
        remarks=remarks,
        sounds=facts,
        differs=differs,
        vacuous="nan" if not finite else "" if audible or differs else "empty",
    )


def _series(scored: list[tuple[Moment, dict[str, scores.Score]]]) -> tuple[dict[str, Series], dict[str, str]]:
    """Each has a value for each clip, and the moment and the remark of its worst."""
    series, remarks = {}, {}
    for name in dict.fromkeys(name for _, found in scored for name in found):
        own = [(moment, found[name]) for moment, found in scored if name in found]
        moment, worst = max(own, key=lambda pair: pair[1].value)
        values = [score.value if math.isinf(score.value) else float(f"{score.value:.6g}") for _, score in own]
        place = moment.model_copy(update={"at_s": None if worst.at_s is None else round(worst.at_s, 3)})
        series[name] = Series(values=values, moment=place if worst.value else None)
        if worst.remark and worst.value:
            remarks[name] = worst.remark
    return series, remarks
