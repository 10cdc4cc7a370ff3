"""What is left to measure. It follows from the stored runs alone, which is what lets a study resume."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.measure.rounds import NeedsSolo
from harness.records.manifest import BASELINE, Group, Measured
from harness.records.run import Run, RunKey


@dataclass(frozen=True)
class Round:
    group: Group
    case: str
    number: int
    variants: list[str]

    def holds(self, run: Run) -> bool:
        return (run.purpose, run.group, run.case, run.round) == ("timed", self.group.name, self.case, self.number)

    def key(self, variant: str) -> RunKey:
        return RunKey(variant=variant, case=self.case, group=self.group.name, round=self.number)


def baseline_failed(manifest: Measured, runs: list[Run]) -> bool:
    gating = manifest.gating_cases
    for run in runs:
        counts = run.variant == BASELINE and run.case in gating and run.purpose in ("timed", "capacity")
        if counts and run.outcome not in ("ok", "out-of-memory"):
            return True
    return bool(manifest.baseline.not_run)


def pending_rounds(manifest: Measured, runs: list[Run]) -> Iterator[Round]:
    """A round that was cut short is pending as a whole: the two sides of a ratio must be close in time."""
    if baseline_failed(manifest, runs):
        return
    gating = manifest.gating_cases
    timed = [run for run in runs if run.purpose == "timed"]
    done = {(run.variant, run.group, run.case, run.round) for run in timed}
    failures = [run for run in timed if not run.ok]
    for number in range(manifest.rounds):
        for group in manifest.groups:
            for case in manifest.cases:
                earlier = [
                    run for run in failures if run.group == group.name and run.round < number and run.case in gating
                ]
                # The baseline may be too big for one case and fit another. A candidate's failure is final.
                out = {run.variant for run in earlier if run.variant != BASELINE or run.case == case.name}
                variants = [name for name in (BASELINE, *group.candidates) if name not in out]
                missing = [name for name in variants if (name, group.name, case.name, number) not in done]
                if case.smoke and any(
                    r.variant == BASELINE and (r.group, r.case) == (group.name, case.name) for r in failures
                ):
                    continue
                needless = (case.smoke and number) or (
                    variants == [BASELINE] and number and group != manifest.groups[0]
                )
                if missing and not needless:
                    yield Round(group, case.name, number, variants)


def regrouped(groups: list[Group], group: Group, need: NeedsSolo, order: list[str]) -> list[Group]:
    """The groups after some of one group's variants have gone solo."""
    staying = [] if BASELINE in need.names else [name for name in group.candidates if name not in need.names]
    solo = next((other for other in groups if other.mode == "solo"), None)
    moving = {*group.candidates, *(solo.candidates if solo else [])} - set(staying)
    reason = f"{solo.reason} {need.reason}" if solo else need.reason
    solo = Group(
        name=group.name.replace("turns", "solo"),
        mode="solo",
        reason=reason,
        candidates=[n for n in order if n in moving],
        machine=group.machine,
    )
    return [group.model_copy(update={"candidates": staying}), solo] if staying else [solo]


def next_size(search: list[Run], cases: int, start: int, most: int) -> int | None:
    """Doubles until something does not fit, then bisects. None when the search is over."""
    if any(run.outcome not in ("ok", "out-of-memory") for run in search):
        return None
    sizes = [run.size or 0 for run in search if run.ok]
    too_big = min((run.size or 0 for run in search if not run.ok), default=None)
    fits = max((size for size in sizes if sizes.count(size) == cases), default=0)
    if too_big is None:
        return None if fits >= most else min(fits * 2 or max(start, 1), most)
    return (fits + too_big) // 2 if too_big - fits > 1 else None
