"""Which result answers for a study and for a use, and whether it may still recommend. Every page asks here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from harness.analysis.verdict.decision import Summary, Verdict
from harness.analysis.verdict.gate import PASSING
from harness.present import goals, verdicts
from harness.present.tries import try_of
from harness.present.usage import Usage, usage
from harness.records.manifest import Variant
from reportgen.catalogue.checkout import Checkout
from reportgen.catalogue.entry import Entry

DOUBTS = {
    "not-run": "not run here",
    "unfinished": "unfinished",
    "crashed": "the baseline failed",
    "contradicted": "withdrawn by a newer result",
    "outdated": "code changed since",
}


@dataclass(frozen=True)
class Loss:
    """A setting that wins on one machine is Rejected on another."""

    name: str
    entry: Entry
    verdict: Verdict
    """Like `entry`, from the other machine."""

    def __str__(self) -> str:
        reason = verdicts.reasons(self.entry.manifest, self.verdict)[0]
        return f"On other hardware ({self.entry.hardware}), {self.name} is Rejected. {reason}"


@dataclass(frozen=True)
class Doubt:
    kind: Literal["not-run", "unfinished", "crashed", "contradicted", "outdated"]
    entry: Entry
    """The result that shows it."""
    verdict: Verdict | None = None
    """The newer one, which contradicts."""
    paths: tuple[str, ...] = ()
    """The measured code that has changed."""


@dataclass(frozen=True)
class Answer:
    """A study's current result on some hardware. With any doubt, it recommends nothing."""

    entry: Entry
    doubts: list[Doubt]
    newer: list[Entry]
    """Results since, which were too short or too broken to take its place."""
    losses: Sequence[Loss] = ()

    @cached_property
    def pick(self) -> Verdict | None:
        """The decision's, unless only an opt-in meets the goal, or meets it at a heavier load."""
        if self.doubts:
            return None
        entry, goal = self.entry, self.entry.manifest.policy.goal
        needed = goals.reach(entry.best or entry.decision.baseline, goal)
        better = [verdict for _, verdict in self._opt_ins if goals.reach(verdict, goal) > needed]
        return max(better, key=lambda each: (goals.reach(each, goal), _gain(each)), default=entry.best)

    @property
    def summary(self) -> Summary:
        return self.pick or self.entry.decision.baseline

    @property
    def variant(self) -> Variant:
        return self.entry.manifest.variant(self.summary.name)

    @property
    def opt_ins(self) -> list[tuple[Variant, Verdict]]:
        """From the fastest, without the pick."""
        return sorted((row for row in self._opt_ins if row[1] is not self.pick), key=lambda row: -_gain(row[1]))

    @property
    def _opt_ins(self) -> list[tuple[Variant, Verdict]]:
        rows = [] if self.doubts else self.entry.rows
        return [row for row in rows if row[1].status == "opt-in" and not _overturned(row[0], row[1], self.newer)]

    @property
    def stale(self) -> tuple[str, ...]:
        return tuple(path for doubt in self.doubts for path in doubt.paths)

    @cached_property
    def usage(self) -> Usage:
        """Commits that did no harm need not be undone."""
        tip = self.entry.decision.candidates[-1:] if self.entry.manifest.is_chain else []
        go_back = bool(self.pick or self.opt_ins or not tip or tip[0].gate.outcome not in PASSING)
        return Usage() if self.doubts else usage(self.entry.arm(self.summary.name), at_its_commit=go_back)

    @property
    def stamp(self) -> tuple[object, ...]:
        """Differs when anything that a page could say of it does."""
        return self.entry.stamp, self.stale, *(entry.stamp for entry in self.newer), *map(str, self.losses)


@dataclass(frozen=True)
class Use:
    """A task on some hardware, with the one study that answers for it."""

    answer: Answer
    others: list[Answer]

    @property
    def id(self) -> str:
        return self.answer.entry.use_id

    @property
    def harm(self) -> tuple[Entry, Verdict] | None:
        """The latest commit of a chain that is current, if that is slower or broken."""
        for answer in (self.answer, *self.others):
            tip = answer.entry.decision.candidates[-1:] if answer.entry.manifest.is_chain and not answer.doubts else []
            if tip and tip[0].gate.outcome in ("slower", "quality", "failed") and not try_of(answer.entry.manifest):
                return answer.entry, tip[0]
        return None


def _gain(verdict: Verdict | None) -> float:
    return verdict.over_baseline.estimate if verdict and verdict.over_baseline else 0


def _is_the_same_change(a: Variant, b: Variant) -> bool:
    facts = {"changed", "env", "revision", "ranks", "python", "server", "command"}
    return not b.twin and (a.name == b.name or a.model_dump(include=facts) == b.model_dump(include=facts))


def _overturned(variant: Variant, verdict: Verdict, newer: Sequence[Entry]) -> Doubt | None:
    """The latest result that could tell has the last word."""
    for entry in reversed(newer):
        for other, later in entry.rows:
            if _is_the_same_change(variant, other) and later.status != "deferred":
                holds = later.status in (verdict.status, "recommended")
                return None if holds else Doubt("contradicted", entry, later)
    return None


def _doubts(entry: Entry, newer: Sequence[Entry], stale: list[str]) -> Iterator[Doubt]:
    if entry.manifest.baseline.not_run:
        yield Doubt("not-run", entry)
        return
    finished = [result for result in newer if result.manifest.complete and not result.manifest.baseline.not_run]
    latest = finished[-1] if finished else entry
    if latest.decision.baseline_failed or entry.decision.baseline_failed:
        yield Doubt("crashed", latest if latest.decision.baseline_failed else entry)
    if not entry.manifest.complete:
        yield Doubt("unfinished", entry)
    if entry.best and (doubt := _overturned(entry.manifest.variant(entry.best.name), entry.best, newer)):
        yield doubt
    if stale:
        yield Doubt("outdated", entry, paths=tuple(stale))


def answer_of(results: Sequence[Entry], checkout: Checkout) -> Answer:
    """Of one study's results, in git's order: the last that is whole, of today's code if there is one."""

    def standing(entry: Entry) -> tuple[bool, ...]:
        measured, sound = entry.measured, entry.manifest.complete and not entry.decision.baseline_failed
        shortened = (measured.quick, measured.partial) if measured else (False, False)
        return sound, *(not flag for flag in shortened), not checkout.stale_paths(entry)

    index = max(reversed(range(len(results))), key=lambda index: standing(results[index]))
    entry, stale = results[index], checkout.stale_paths(results[index])
    newer = [later for later in results[index + 1 :] if stale or not checkout.stale_paths(later)]
    return Answer(entry, list(_doubts(entry, newer, stale)), newer)


def elsewhere(answer: Answer, answers: Sequence[Answer]) -> list[Answer]:
    """For each other machine: the same study or, failing that, one of the same task."""

    def kind(entry: Entry) -> tuple[object, ...]:
        manifest = entry.manifest
        return manifest.origin, manifest.target, manifest.policy.measure, manifest.is_chain, manifest.is_listing

    own = answer.entry
    alike = [each for each in answers if each.entry.hardware != own.hardware and kind(each.entry) == kind(own)]
    task = (own.manifest.workload, own.manifest.task.lower())
    of_the_task = [each for each in alike if (each.entry.manifest.workload, each.entry.manifest.task.lower()) == task]
    of_the_study = [each for each in alike if each.entry.manifest.name == own.manifest.name]
    return list({each.entry.hardware: each for each in (*sorted(of_the_task, key=_worth), *of_the_study)}.values())


def with_losses(answer: Answer, answers: Sequence[Answer]) -> Answer:
    kept = [variant for variant, verdict in answer.entry.rows if verdict.kept and not answer.doubts]
    losses = []
    for other in (each.entry for each in elsewhere(answer, answers) if not each.doubts):
        rejected = [(variant, verdict) for variant, verdict in other.rows if verdict.status == "rejected"]
        losses += [
            Loss(own.name, other, verdict)
            for own in kept
            for variant, verdict in rejected
            if _is_the_same_change(own, variant)
        ]
    return replace(answer, losses=losses)


def _worth(answer: Answer) -> tuple[object, ...]:
    """Commits that bring no gain say nothing of a study's candidates, even of outdated ones."""
    manifest = answer.entry.manifest
    return (
        not manifest.baseline.not_run,
        bool(answer.pick),
        not manifest.is_chain and bool(manifest.candidates),
        not answer.doubts,
        answer.usage != Usage() and not answer.usage.in_the_harness,
        manifest.created,
    )


def uses_of(answers: Sequence[Answer]) -> list[Use]:
    """A study that recommends something answers before one that does not, then one with a command, then the newest.

    Only where another has the same baseline can their speedups choose between them.
    """
    by_use: dict[tuple[str, ...], list[Answer]] = {}
    for answer in sorted(answers, key=_worth, reverse=True):
        by_use.setdefault(answer.entry.use, []).append(answer)
    uses = []
    for own in by_use.values():
        best = max((each for each in own if each.entry.start == own[0].entry.start), key=lambda each: _gain(each.pick))
        uses.append(Use(best, [each for each in own if each is not best]))
    return uses
