"""Advice for one change after another: what each showed, how they interact, and when to stop."""

import itertools
import math
from collections.abc import Iterator, Sequence

from harness.analysis import stats
from harness.analysis.measures import MEASURES
from harness.analysis.pairing import Comparison
from harness.errors import suggest
from harness.present import wording
from harness.records.manifest import CLASSES, Manifest, Variant
from harness.records.policy import Status
from harness.records.verdict import Interaction, Summary, Verdict

KEPT: tuple[Status, ...] = ("recommended", "opt-in")
ADVICE: dict[Status, str] = {
    "recommended": "keep",
    "opt-in": "keep, as an option",
    "rejected": "revert",
    "deferred": "undecided",
}


def advice(variant: Variant, verdict: Verdict) -> str:
    """A revert gains nothing over the commit that it goes back to, and is right all the same."""
    return "keep, as a revert" if verdict.against in variant.restores else ADVICE[verdict.status]


def mixed_classes(variant: Variant) -> str:
    if len(variant.classes) < 2:
        return ""
    return f"It mixes {wording.listing(variant.classes)}, so no gain can be credited to either; revert it and split it"


def _wrong_stage(variant: Variant, own: Summary, before: Summary, gained: bool) -> Iterator[str]:
    saved = {name: seconds - own.stages_s.get(name, 0) for name, seconds in before.stages_s.items()}
    total_s = before.measures.get("mean_step_s", 0) - own.measures.get("mean_step_s", 0)
    if variant.stage not in saved:
        yield (
            f"The workload has no stage '{variant.stage}' to check the prediction against; "
            f"{suggest(variant.stage, saved)}"
        )
    elif gained and total_s > 0 and saved[variant.stage] < total_s / 2:
        most = max(saved, key=saved.__getitem__)
        source = f"from {most}" if saved[most] >= total_s / 2 else "from elsewhere"
        share = max(saved[variant.stage], 0) / total_s
        yield (
            f"The gain did not come from the predicted stage: {share:.0%} of it is in {variant.stage}, "
            f"and most is {source}."
        )


def _break_even(comparison: Comparison) -> Iterator[str]:
    mean = comparison.shift("mean_step_s")
    if not mean or mean.before <= mean.after or any(pair.after.reported for pair in comparison.pairs):
        return
    # What each side spends before its steady state, beyond what as many steady steps would take.
    extra = []
    for pair in comparison.pairs:
        sides = zip((pair.before, pair.after), pair.values("mean_step_s") or (0, 0), strict=True)
        before, after = (
            (run.startup_s or 0) + sum(s.seconds - step_s for s in run.steps if s.phase == "warmup")
            for run, step_s in sides
        )
        extra.append(after - before)
    if min(extra) > 1:
        cost_s = sum(extra) / len(extra)
        steps = math.ceil(round(cost_s / (mean.before - mean.after), 6))
        yield (
            f"It takes {wording.seconds(cost_s)} longer to start and warm up, "
            f"and breaks even after {wording.count(steps, 'step')}."
        )


def notes(
    variant: Variant, own: Summary, before: Summary, comparison: Comparison, gained: bool, rejected: Sequence[str]
) -> list[str]:
    still = [name for name in variant.contains if name in rejected]
    return [
        *([f"It goes back to the code of {before.name}."] if before.name in variant.restores else []),
        *([f"It still contains the rejected {wording.listing(still)}."] if still else []),
        *(
            f"'{name}' is no class of change; {suggest(name, CLASSES)}"
            for name in variant.classes
            if name not in CLASSES
        ),
        *(_wrong_stage(variant, own, before, gained) if variant.stage and own.measures and before.measures else []),
        *(_break_even(comparison) if gained else []),
    ]


def commit_line(manifest: Manifest, verdict: Verdict, measure: str) -> str:
    """A trailer for the commit's message."""
    speedup = verdict.speedup
    if not speedup or speedup.low is None:
        return ""
    facts = (
        f"95% interval {wording.bounds(speedup)}; {wording.count(speedup.rounds, 'round')}; "
        f"{wording.hardware(manifest.machine)}"
    )
    return f"Speedup: {wording.ratio(speedup.estimate)} in {wording.in_sentence(MEASURES[measure].label)} ({facts})"


def stop_advice(verdicts: Sequence[Verdict], bar: float) -> str:
    """Only changes that ran and kept the output say anything about what is left to gain."""
    sound = [v for v in verdicts if v.speedup and v.gate.outcome not in ("failed", "quality", "no-evidence")][-2:]
    if len(sound) < 2 or any(v.status in KEPT or (v.speedup and v.speedup.estimate >= bar) for v in sound):
        return ""
    return f"Stop, or profile again: the last two changes each gained under {bar - 1:.0%}."


def interactions(variants: Sequence[Variant], gains: dict[str, dict[int, float]]) -> Iterator[Interaction]:
    """For each variant made of two others that were measured with it: its gain over the product of theirs, by round."""
    plain = [variant for variant in variants if gains.get(variant.name) and not variant.revision and variant.changed]
    singles = [variant for variant in plain if len(variant.changed) == 1]
    for pair in (variant for variant in plain if len(variant.changed) == 2):
        parts = [
            single
            for single in singles
            if single.changed.items() <= pair.changed.items() and (single.env, single.python) == (pair.env, pair.python)
        ]
        for a, b in itertools.islice(
            (both for both in itertools.combinations(parts, 2) if both[0].changed != both[1].changed), 1
        ):
            own, first, second = (gains[variant.name] for variant in (pair, a, b))
            rounds = sorted(own.keys() & first.keys() & second.keys())
            measured, expected = (
                stats.paired([own[r] for r in rounds]),
                stats.paired([first[r] * second[r] for r in rounds]),
            )
            ratio = stats.paired([own[r] / first[r] / second[r] for r in rounds])
            if measured and expected and ratio:
                over_parts = [stats.paired([own[r] / part[r] for r in rounds]) for part in (first, second)]
                worse = any(over and over.high is not None and over.high < 1 for over in over_parts)
                degrades = ratio.high is not None and ratio.high < 1 and ratio.estimate < 0.95
                finding = "worse than one part alone" if degrades and worse else "degrades" if degrades else ""
                yield Interaction(
                    name=pair.name,
                    parts=(a.name, b.name),
                    measured=measured,
                    expected=expected,
                    ratio=ratio,
                    finding=finding,
                )
