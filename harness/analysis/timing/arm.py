"""All that a result holds about one variant."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median
from typing import Literal

from harness.analysis.timing.loads import Point, heaviest, sweep
from harness.analysis.timing.measures import COLD
from harness.analysis.timing.samples import (
    Sample,
    StageTimes,
    by_case,
    case_of,
    figures,
    one_of_each,
    sample_of_benchmark,
    samples_of_run,
    stage_times,
)
from harness.analysis.timing.warmup import warmup_of
from harness.records.base import Settings
from harness.records.manifest import BASELINE, Measured, Variant
from harness.records.quality import Quality
from harness.records.result import Result
from harness.records.run import Failure, Purpose, Reported, Run
from harness.records.settings import requested

Basis = Literal["rounds", "accuracy", "confirmation"]


@dataclass(frozen=True)
class Arm:
    result: Result
    variant: Variant
    partner: str = ""
    """The candidate that it is set against. Only the runs that were made together with that one's count."""
    basis: Basis = "rounds"
    """The runs that its figures come from. The accuracy run gives a preliminary timing."""
    case: str = ""
    """If given, its figures are of this one alone."""

    @property
    def name(self) -> str:
        return self.variant.name

    def on(self, basis: Basis) -> "Arm":
        return replace(self, basis=basis)

    def in_case(self, case: str) -> "Arm":
        return replace(self, case=case)

    @cached_property
    def runs(self) -> list[Run]:
        """Those that its figures come from, failures included."""
        if self.basis == "accuracy":
            return [run for run in self.check_runs if not run.round]
        purpose: Purpose = "timed" if self.basis == "rounds" else "confirm"
        together = {run.round for run in self.result.runs_of(self.partner or self.name, purpose=purpose)}
        runs = self.result.runs_of(self.name, partner=self.partner, purpose=purpose)
        return [run for run in runs if run.round in together or (not together and self.basis == "rounds")]

    @cached_property
    def check_runs(self) -> list[Run]:
        """Its accuracy runs. Smoke cases have only these, and format 1 has none."""
        return self.result.runs_of(self.name, partner=self.partner, purpose="check")

    @cached_property
    def all_runs(self) -> list[Run]:
        """What any of them shows of the variant's conduct counts."""
        confirmations = self.result.runs_of(self.name, partner=self.partner, purpose="confirm")
        return self.check_runs + self.result.runs_beside(self.name, partner=self.partner) + confirmations

    @cached_property
    def counted_runs(self) -> list[Run]:
        cases = self.result.manifest.gating_cases
        runs = [run for run in self.runs if run.ok and run.case in cases]
        return [run for run in runs if self.case in ("", run.case, *map(case_of, run.benchmarks))]

    @cached_property
    def rounds(self) -> int:
        return 0 if self.basis == "accuracy" else len({run.round for run in self.runs})

    @cached_property
    def cold_run(self) -> Run | None:
        """The one that paid for compiling, if the others did not have to."""
        manifest = self.result.manifest
        if isinstance(manifest, Measured) and manifest.compiler_cache == "once" and self.basis != "accuracy":
            return next((run for run in self.check_runs if run.ok and run.compiled), None)
        return None

    @cached_property
    def cold_runs(self) -> list[Run]:
        """That one, and those that repeated it with an empty cache."""
        repeats = self.result.runs_of(self.name, partner=self.partner, purpose="cold")
        return [self.cold_run, *(run for run in repeats if run.ok)] if self.cold_run else []

    def cold_times(self, name: str, case: str) -> list[float]:
        """Of a cold measure. One that compiles nothing starts alike in its rounds."""
        runs = self.cold_runs or [run for run in self.counted_runs if run.case == case and not run.follows]
        return list(filter(None, (getattr(run, COLD[name]) for run in runs)))

    @cached_property
    def search(self) -> list[Run]:
        return self.result.runs_of(self.name, partner=self.partner, purpose="capacity")

    @cached_property
    def imported(self) -> list[Reported]:
        order = {case.name: index for index, case in enumerate(self.result.manifest.all_cases)}
        benchmarks = [benchmark for benchmark in self.result.imported if benchmark.variant == self.name]
        return sorted(benchmarks, key=lambda benchmark: (benchmark.round, order.get(benchmark.case, 0)))

    @cached_property
    def benchmarks(self) -> list[Reported]:
        return self.imported + [benchmark for run in self.runs for benchmark in run.benchmarks]

    @cached_property
    def quality(self) -> list[Quality]:
        return self.result.quality_of(self.name, partner=self.partner)

    @cached_property
    def samples(self) -> list[Sample]:
        """Of the cases that gate."""
        manifest = self.result.manifest
        if manifest.is_listing and len(manifest.cases) > 1:  # different benchmarks, which must not be averaged
            return []
        cases = manifest.gating_cases
        samples = [sample_of_benchmark(run) for run in self.imported if not run.error and run.case in cases]
        for run in self.counted_runs:
            first = warmup_of(manifest, run) if run.purpose == "check" and isinstance(manifest, Measured) else 0
            samples += samples_of_run(run, manifest.policy.goal, first or run.first_new, self._backlog_s(run))
        return [sample.decided_by(manifest.policy.measure) for sample in samples if self.case in ("", sample.case)]

    @cached_property
    def own_measures(self) -> dict[str, float]:
        """For a command, without those that tell of the process that runs it. A rise in them is still a cost."""
        manifest = self.result.manifest
        if not isinstance(manifest, Measured) or not manifest.of_commands:
            return self.measures
        ours = {"startup_s", "first_output_s", "load_rss_bytes"}
        ours |= {"rss_bytes"} if all(run.rss_is_ours for run in self.counted_runs) else set()
        ours -= {name for benchmark in self.benchmarks for name in benchmark.metrics}
        return {name: value for name, value in self.measures.items() if name not in ours}

    def _backlog_s(self, run: Run) -> float:
        """How much a confirmation's teardown grows with each step: since the rounds or, better, since another one."""
        if run.purpose != "confirm":
            return 0
        others = [each for each in self.counted_runs if each.case == run.case and len(each.steps) != len(run.steps)]
        others = others[-1:] or [each for each in self.on("rounds").counted_runs if each.case == run.case]
        steps = (len(run.steps) - len(others[0].steps)) * run.calls if others else 0
        return max(((run.teardown_s or 0) - median(each.teardown_s or 0 for each in others)) / steps, 0) if steps else 0

    @cached_property
    def cases(self) -> list[str]:
        """Those that gate, by the names that samples have."""
        if self.case:
            return [self.case]
        parts: dict[str, dict[str, None]] = {case: {} for case in self.result.manifest.gating_cases}
        for run in self.counted_runs:
            parts[run.case] |= dict.fromkeys(map(case_of, run.benchmarks))
        return [name for case, names in parts.items() for name in names or [case]]

    @cached_property
    def sweep(self) -> list[Point]:
        return sweep(self.samples)

    @cached_property
    def main_cases(self) -> list[str]:
        """Those that its overall figures are of. In a sweep, only the heaviest load's."""
        return [point.case for point in self.sweep if point.weight == self.sweep[-1].weight] or self.cases

    @cached_property
    def load_met(self) -> Point | None:
        goal = self.result.manifest.policy.goal
        return heaviest(self.sweep, lambda point: point.meets(goal)) if goal else None

    @cached_property
    def load_reached(self) -> Point | None:
        """By its figures, which may rest on too few requests."""
        goal = self.result.manifest.policy.goal
        return heaviest(self.sweep, lambda point: point.reaches(goal)) if goal else None

    @cached_property
    def failures(self) -> list[Failure]:
        """One in company is none once the variant runs alone. Nor is the one that ends a capacity search."""
        group = self.result.manifest.group_of(self.partner or self.name)
        runs = [run for run in self.all_runs if run.purpose != "timed" or not group or run.group == group.name]
        runs += [run for run in self.search if run.outcome != "out-of-memory"]
        failures = [Failure.of_run(run) for run in runs if not run.ok]
        return failures + [Failure.of_benchmark(run) for run in self.imported if run.error]

    @cached_property
    def breakdown(self) -> Failure | None:
        """The failure that leaves this arm useless as a baseline. One that is only too big is still a fact."""
        cases = self.result.manifest.gating_cases
        return next((f for f in self.failures if f.outcome != "out-of-memory" and f.case in cases), None)

    @cached_property
    def capacity(self) -> int | None:
        """The largest size at which every case ran."""
        failed = {run.size for run in self.search if not run.ok}
        return max((run.size for run in self.search if run.size and run.size not in failed), default=None)

    @property
    def search_capped(self) -> bool:
        return bool(self.capacity) and all(run.ok for run in self.search)

    @cached_property
    def measures(self) -> dict[str, float]:
        measures = figures([sample for sample in self.samples if sample.case in self.main_cases])
        if measures and self.cold_run:
            cold = {name: self.cold_times(name, self.cold_run.case) for name in COLD}
            measures |= {name: median(times) for name, times in cold.items() if times}
        if self.capacity is not None:
            measures["capacity"] = self.capacity
        return measures

    @cached_property
    def by_stage(self) -> dict[str, StageTimes]:
        """For each case."""
        return {case: stage_times(rounds) for case, rounds in by_case(self.samples).items()}

    @cached_property
    def stages_s(self) -> dict[str, float]:
        """Each stage's share of the time over all cases, applied to the mean step, so that they add up to it."""
        total = one_of_each(self.by_stage.values())
        if len(self.by_stage) < 2 or not total.step_s:
            return total.stages_s
        step_s = self.measures.get("mean_step_s", total.step_s / len(self.by_stage))
        return {name: seconds / total.step_s * step_s for name, seconds in total.stages_s.items()}

    @cached_property
    def settings(self) -> Settings:
        """With the workload's own defaults."""
        return requested(self.variant, self.all_runs[0] if self.all_runs else None)

    @cached_property
    def attention_kernels(self) -> list[str] | None:
        """None if no run was made to find them."""
        runs = self.result.runs_of(self.name, purpose="kernels")
        return next((run.kernels for run in runs if run.ok), None)


@dataclass
class Arms:
    """Makes each arm once, however many candidates are set against it."""

    result: Result
    _made: dict[object, Arm] = field(default_factory=dict)

    def __call__(self, name: str, partner: str = "") -> Arm:
        leader, runs_of = partner or name, self.result.runs_of
        own, group = runs_of(leader) + runs_of(leader, purpose="confirm"), self.result.manifest.group_of(leader)
        sound = [run.ok for run in runs_of(leader, purpose="check")]
        preliminary = not own and any(sound) and (leader == BASELINE or all(sound))
        key = (name, group and group.name, preliminary, frozenset((run.purpose, run.round) for run in own))
        variant = self.result.manifest.variant(name)
        return self._made.setdefault(key, Arm(self.result, variant, partner, "accuracy" if preliminary else "rounds"))


def failure_of(candidate: Arm, baseline: Arm) -> Failure | None:
    """The run that costs a candidate its status. A smoke case counts only where the baseline gets through it."""
    excused = {failure.case for failure in baseline.failures} - set(candidate.result.manifest.gating_cases)
    return next((failure for failure in candidate.failures if failure.case not in excused), None)
