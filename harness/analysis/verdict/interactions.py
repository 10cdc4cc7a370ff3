"""Whether two settings get in each other's way."""

import itertools
from collections.abc import Iterator

from harness.analysis.timing.arm import Arms
from harness.analysis.timing.pairing import pair_up
from harness.analysis.verdict.decision import Interaction, Outcome
from harness.records.manifest import BASELINE, Manifest, Variant
from harness.stats import intervals

DEGRADES = 0.95
Gains = dict[int, float]


def interactions(arms: Arms, measure: str) -> Iterator[Interaction]:
    """For each variant made of two others that were measured with it: its gain over the product of theirs, by round."""
    manifest = arms.result.manifest

    def gains(variant: Variant) -> Gains:
        arm = arms(variant.name)
        return {} if arm.basis == "accuracy" else pair_up(arms(BASELINE, variant.name), arm).gains(measure)

    for combination in manifest.candidates:
        if len(combination.changed) != 2 or combination.revision:
            continue
        parts = [part for part in manifest.candidates if _is_part(manifest, part, combination) and gains(part)]
        pairs = [(a, b) for a, b in itertools.combinations(parts, 2) if a.changed != b.changed]
        for first, second in pairs[:1]:
            names = (first.name, second.name)
            yield from _interaction(combination.name, names, gains(combination), gains(first), gains(second))


def _is_part(manifest: Manifest, part: Variant, combination: Variant) -> bool:
    if len(part.changed) != 1 or part.revision or not part.changed.items() <= combination.changed.items():
        return False
    same_process = (part.env, part.python) == (combination.env, combination.python)
    return same_process and manifest.group_of(part.name) is manifest.group_of(combination.name)


def _interaction(name: str, parts: tuple[str, str], both: Gains, first: Gains, second: Gains) -> Iterator[Interaction]:
    rounds = sorted(both.keys() & first.keys() & second.keys())
    measured = intervals.paired([both[number] for number in rounds])
    expected = intervals.paired([first[number] * second[number] for number in rounds])
    ratio = intervals.paired([both[number] / first[number] / second[number] for number in rounds])
    if measured and expected and ratio:
        outcome: Outcome = "independent"
        if ratio.below(1) and ratio.estimate < DEGRADES:
            over_parts = (intervals.paired([both[n] / part[n] for n in rounds]) for part in (first, second))
            outcome = "worse-than-a-part" if any(gain and gain.below(1) for gain in over_parts) else "degrades"
        yield Interaction(name=name, parts=parts, measured=measured, expected=expected, ratio=ratio, outcome=outcome)
