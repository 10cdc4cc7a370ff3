"""What to do next. It is a pure function of the stored records, which is what lets a study resume."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.analysis.solo import Cause, SoloReason
from harness.analysis.stopwatch import Stopwatch, paired_rounds
from harness.measure.groups import solo_name
from harness.records.manifest import BASELINE, Group, Measured, Mode
from harness.records.result import Result
from harness.records.run import Run, RunKey

HEADROOM = 1.25


@dataclass(frozen=True)
class Single:
    """One run, alone: of the check pass, of a capacity search, or to find the kernels."""

    key: RunKey


@dataclass(frozen=True)
class Score:
    """Compares the outputs of the check pass."""


@dataclass(frozen=True)
class GoSolo:
    reason: SoloReason


@dataclass(frozen=True)
class Round:
    group: str
    mode: Mode
    case: str
    number: int
    variants: list[str]
    """The baseline comes first, if it fits."""
    stopwatch: bool = False
    """It is only to see whether turns told the truth."""

    def holds(self, run: Run) -> bool:
        return (run.purpose, run.group, run.case, run.round) == ("timed", self.group, self.case, self.number)

    def key(self, variant: str) -> RunKey:
        return RunKey(variant=variant, case=self.case, group=self.group, round=self.number)


Action = Single | Score | GoSolo | Round


@dataclass(frozen=True)
class Limits:
    """What the schedule needs beside the records."""

    free_bytes: float = float("inf")
    insist_on_turns: bool = False
    """The study says `mode: turns`. Only memory and the stopwatch then send a variant solo."""
    search: tuple[str, int] | None = None
    """The setting of a capacity search, and its cap."""


def remaining(result: Result, limits: Limits) -> Iterator[Action]:
    """The next action, and then those that follow if nothing unforeseen happens."""
    schedule = _Schedule(result, limits)
    if not schedule.baseline_failed:
        yield from schedule.checks()
    if not schedule.manifest.checked:
        yield Score()
    if not schedule.baseline_failed:
        yield from map(GoSolo, schedule.reasons_to_go_solo())
        yield from schedule.turns()
        yield from schedule.solo_rounds()
        yield from schedule.searches()
        yield from schedule.kernel_runs()


def next_size(search: Sequence[Run], cases: int, start: int, most: int) -> int | None:
    """Doubles until something does not fit, then bisects. None when the search is over."""
    if any(run.outcome not in ("ok", "out-of-memory") for run in search):
        return None
    sizes = [run.size or 0 for run in search if run.ok]
    too_big = min((run.size or 0 for run in search if not run.ok), default=None)
    fits = max((size for size in sizes if sizes.count(size) == cases), default=0)
    if too_big is None:
        return None if fits >= most else min(fits * 2 or max(start, 1), most)
    return (fits + too_big) // 2 if too_big - fits > 1 else None


def _peak_bytes(runs: Sequence[Run]) -> int:
    return max((max(run.rss_bytes or 0, run.load_rss_bytes or 0) for run in runs), default=0)


class _Schedule:
    def __init__(self, result: Result, limits: Limits) -> None:
        assert isinstance(result.manifest, Measured)
        self.result, self.manifest, self.limits = result, result.manifest, limits
        self.cases = self.manifest.gating_cases
        self.check_name = self.manifest.groups[0].checks
        self.solo_name = solo_name(self.manifest.groups[0])
        groups = {group.mode: group for group in self.manifest.groups}
        self.turns_group, self.solo_group = groups.get("turns"), groups.get("solo")
        placed = {name for group in self.manifest.groups for name in group.candidates}
        self.candidates = [variant.name for variant in self.manifest.candidates if variant.name in placed]

    def _checks_of(self, name: str) -> list[Run]:
        return [run for run in self.result.every_run(name, "check") if run.case in self.cases and not run.round]

    def _timed(self, name: str, group: str) -> list[Run]:
        return [run for run in self.result.every_run(name) if run.group == group]

    @cached_property
    def baseline_failed(self) -> bool:
        for run in self.result.runs:
            counts = run.variant == BASELINE and run.case in self.cases and run.purpose not in ("forced", "kernels")
            if counts and run.outcome not in ("ok", "out-of-memory"):
                return True
        return bool(self.manifest.baseline.not_run)

    def _is_out(self, name: str, group: str, case: str, number: int) -> bool:
        """The baseline may be too big for one case and fit another. A candidate's failure is final."""
        earlier = [run for run in self._timed(name, group) if run.round < number]
        failures = [run for run in self._checks_of(name) + earlier if not run.ok]
        return any(name != BASELINE or run.case == case for run in failures)

    def checks(self) -> Iterator[Single]:
        """The baseline goes first, so that its pins exist when they are asked for."""
        for case in self.manifest.cases:
            runs = {}
            for name in (BASELINE, *self.candidates):
                runs[name] = [run for run in self.result.every_run(name, "check") if run.case == case.name]
                if runs[name] or (name != BASELINE and self._is_out(name, self.check_name, case.name, 0)):
                    continue
                if not case.smoke or all(run.ok for run in runs[BASELINE]):
                    yield Single(RunKey(variant=name, case=case.name, group=self.check_name, purpose="check"))
            if not case.smoke and self._needs_noise_floor(runs):
                yield Single(RunKey(variant=BASELINE, case=case.name, group=self.check_name, purpose="check", round=1))

    def _needs_noise_floor(self, runs: dict[str, list[Run]]) -> bool:
        """A candidate that gave the baseline's very outputs has shown that the baseline repeats."""
        digests = {run.outputs_digest for name in self.candidates for run in runs[name] if run.ok}
        if self.manifest.rounds < 2 or len(runs[BASELINE]) != 1 or not runs[BASELINE][0].ok:
            return False
        return bool(digests) and runs[BASELINE][0].outputs_digest not in digests

    def _taking_turns(self) -> list[str]:
        """Those that have not failed for good."""
        if not self.turns_group:
            return []
        names = []
        for name in self.turns_group.candidates:
            failures = [run for run in self._timed(name, self.turns_group.name) if not run.ok]
            if all(run.ok for run in self._checks_of(name)) and all(r.outcome == "out-of-memory" for r in failures):
                names.append(name)
        return names

    def reasons_to_go_solo(self) -> Iterator[SoloReason]:
        if not self.turns_group:
            return
        names = self._taking_turns()
        for name in (BASELINE, *names):
            if cause := self._cause(name, self.turns_group):
                yield SoloReason(cause, [name])
        if too_big := self._without_room(names, self.turns_group):
            yield SoloReason("no-room", too_big)
        for name in names:
            stopwatch = self._stopwatch(name)
            failed_alone = any(not run.ok for run in self._timed(name, self.solo_name))
            if failed_alone:
                yield SoloReason("failed-alone", [name])
            elif stopwatch.plainly_disagrees or self._never_agreed(name):
                yield SoloReason("stopwatch", [name], stopwatch.gains)
        if self.solo_group and not names and not self._timed(BASELINE, self.turns_group.name):
            yield SoloReason("none-left", [BASELINE])

    def _cause(self, name: str, group: Group) -> Cause | None:
        timed = self._timed(name, group.name)
        if any(run.outcome == "out-of-memory" for run in timed):
            return "out-of-memory"
        if self.limits.insist_on_turns:
            return None
        for run in self._checks_of(name) + timed:
            if run.gpus:
                return "gpu"
            if run.presented:
                return "presents"
            if run.background:
                return "background"
        return None

    def _without_room(self, names: list[str], group: Group) -> list[str]:
        if self.limits.insist_on_turns or self._timed(BASELINE, group.name):
            return []
        needed, too_big = _peak_bytes(self._checks_of(BASELINE)), []
        for name in names:
            peak = _peak_bytes(self._checks_of(name))
            if (needed + peak) * HEADROOM > self.limits.free_bytes:
                too_big.append(name)
            else:
                needed += peak
        return too_big

    @cached_property
    def _stopwatches(self) -> dict[str, Stopwatch]:
        return {}

    def _stopwatch(self, name: str) -> Stopwatch:
        assert self.turns_group
        if name not in self._stopwatches:
            turns = paired_rounds(*(self._timed(side, self.turns_group.name) for side in (BASELINE, name)))
            solo = paired_rounds(*(self._timed(side, self.solo_name) for side in (BASELINE, name)))
            cases = {run.case for pairs in turns for run, _ in pairs}
            checks = ([run for run in self._checks_of(side) if run.case in cases] for side in (BASELINE, name))
            [check] = paired_rounds(*checks) or [[]]
            self._stopwatches[name] = Stopwatch(turns, check, solo, self.manifest.policy.min_speedup)
        return self._stopwatches[name]

    def _never_agreed(self, name: str) -> bool:
        last = self.manifest.rounds - 1
        ran_all = {run.case for run in self._timed(name, self.solo_name) if run.round == last} >= set(self.cases)
        return ran_all and not self._stopwatch(name).agrees(self.manifest.rounds)

    def _pending(self, group: str, mode: Mode, number: int, names: list[str], **facts: bool) -> Iterator[Round]:
        """A round that was cut short is pending as a whole: the two sides of a ratio must be close in time."""
        for case in self.cases:
            variants = [name for name in (BASELINE, *names) if not self._is_out(name, group, case, number)]
            if variants == [BASELINE] and group != self.manifest.groups[0].name:
                continue
            if any((name, group, case, number) not in self._done for name in variants):
                yield Round(group, mode, case, number, variants, **facts)

    @cached_property
    def _done(self) -> set[tuple[str, str, str, int]]:
        return {(run.variant, run.group, run.case, run.round) for run in self.result.runs if run.purpose == "timed"}

    def turns(self) -> Iterator[Round]:
        if self.turns_group:
            for number in range(self.manifest.rounds):
                yield from self._pending(self.turns_group.name, "turns", number, self.turns_group.candidates)

    def _in_doubt(self, solo_rounds: int) -> list[str]:
        """Those whose turns the stopwatch has not borne out. Any commit may be paired with any earlier one."""
        names = self._taking_turns()
        doubted = [name for name in names if not self._stopwatch(name).agrees(solo_rounds)]
        return names if doubted and self.manifest.chain else doubted

    def solo_rounds(self) -> Iterator[Round]:
        """They come after the turns, so that all who need them share the same runs of the baseline."""
        settled = self.solo_group.candidates if self.solo_group else []
        turns_are_over = next(self.turns(), None) is None
        for number in range(self.manifest.rounds):
            doubted = self._in_doubt(number) if turns_are_over else []
            names = [name for name in self.candidates if name in settled or name in doubted]
            if names or self.solo_group:
                yield from self._pending(self.solo_name, "solo", number, names, stopwatch=not self.solo_group)

    def searches(self) -> Iterator[Single]:
        if not self.limits.search or not self.cases:
            return
        setting, most = self.limits.search
        for group in self.manifest.groups:
            for name in (BASELINE, *group.candidates):
                start = self.manifest.variant(name).settings[setting]
                search = [run for run in self.result.every_run(name, "capacity") if run.group == group.name]
                if size := next_size(search, len(self.cases), start if isinstance(start, int) else 1, most):
                    tried = {run.case for run in search if run.size == size}
                    case = next(case for case in self.cases if case not in tried)
                    yield Single(RunKey(variant=name, case=case, group=group.name, purpose="capacity", size=size))

    def kernel_runs(self) -> Iterator[Single]:
        """Where it matters: on a GPU, and for a change of attention. It takes a profiler, and so a run of its own."""
        attention = [name for name in self.candidates if self.manifest.variant(name).changes == "attention"]
        for name in (BASELINE, *self.candidates):
            run = next((run for run in self._checks_of(name) if run.ok), None)
            if not run or not run.environment or not run.environment.runtime:  # that is torch's
                continue
            wanted = run.gpus or name in attention or (name == BASELINE and attention)
            if wanted and not self.result.every_run(name, "kernels"):
                yield Single(RunKey(variant=name, case=run.case, group=self.check_name, purpose="kernels"))
