"""Finds the warnings and notes, which change no status."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from harness.analysis.timing.arm import Arm
from harness.analysis.timing.samples import one_of_each
from harness.analysis.verdict.comparison import Comparison
from harness.analysis.verdict.decision import Verdict
from harness.analysis.verdict.findings.lasting import has_one_input
from harness.records import remarks
from harness.records.finding import Finding
from harness.records.manifest import BASELINE, CLASSES, TWIN, Measured
from harness.records.result import Result
from harness.records.settings import same_setting
from harness.thresholds import THRESHOLDS

BUSY_CORES = 0.25


def on_arm(arm: Arm) -> Iterator[Finding]:
    """On one variant alone, which may be the baseline."""
    gpus, settings = [gpu for run in arm.runs for gpu in run.gpus], arm.variant.settings
    if (cold_s := arm.measures.get("cold_first_output_s")) and (warm_s := arm.measures.get("first_output_s")):
        yield remarks.ColdStart(cold_s=cold_s, warm_s=warm_s)
    compiling = [run for run in arm.runs if run.steps.total("recompiles")]
    if steps := {index for run in compiling for index in run.steady.indexes if run.steps[index].recompiles}:
        yield remarks.Recompiled(steps=sorted(steps))
    for name, value in arm.all_runs[0].resolved.items() if arm.all_runs else ():
        if name in settings and not same_setting(value, settings[name]):
            yield remarks.SettingDiffers(setting=name, requested=settings[name], resolved=value)
    if (share := max((run.rounding or 0 for run in arm.runs), default=0)) > THRESHOLDS.deltas.shown - 1:
        yield remarks.CoarseTime(share=share)
    if processes := max((gpu.other_processes for gpu in gpus), default=0):
        yield remarks.SharedGpu(processes=processes)
    if causes := {cause for gpu in gpus for cause in gpu.throttled}:
        yield remarks.Throttled(causes=sorted(causes))
    if count := sum(benchmark.counts.get("failed", 0) for benchmark in arm.benchmarks):
        yield remarks.FailedRequests(count=count)
    texts = [text for run in arm.all_runs for text in run.warnings]
    texts += [text for benchmark in arm.imported for text in benchmark.notes]
    yield from (remarks.RunWarning(text=text) for text in dict.fromkeys(texts))
    for quality in arm.quality:
        if quality.reference == "control" and quality.refused:
            yield remarks.ControlFailed(error=quality.refused)
    if any("attention_math" in kernel for kernel in arm.attention_kernels or []):
        yield remarks.UnfusedAttention()


def on_comparison(comparison: Comparison) -> Iterator[Finding]:
    for topic in (_on_the_figures, _on_the_change, _on_the_stage, _break_even, _on_the_outputs):
        yield from topic(comparison)


def _on_the_figures(comparison: Comparison) -> Iterator[Finding]:
    if comparison.confirmation.overrules and comparison.confirmation.in_rounds:
        yield remarks.Overruled(in_rounds=comparison.confirmation.in_rounds)
    if comparison.candidate.basis == "accuracy" and comparison.candidate.samples:
        yield remarks.Preliminary()
    own, shown = (arm.measures.get(comparison.measure) for arm in (comparison.baseline, comparison.arms(BASELINE)))
    if own and shown and comparison.speedup and not math.isclose(own, shown, rel_tol=THRESHOLDS.deltas.other_figure):
        yield remarks.OwnBaseline(measure=comparison.measure, own=own, shown=shown)
    if comparison.scaling:
        yield remarks.Scaling(ranks=comparison.variant.ranks, efficiency=comparison.scaling)
    if isinstance(comparison.manifest, Measured) and not comparison.manifest.of_commands and has_one_input(comparison):
        yield remarks.SameInput()
    mean = comparison.pairing.delta("mean_step_s") if comparison.confirmation.in_rounds else None
    calls = max((run.calls for run in comparison.candidate.runs), default=1)
    if mean and mean.baseline * calls < THRESHOLDS.calibration.short_step_s:
        yield remarks.ShortSteps(step_s=mean.baseline)


def _on_the_change(comparison: Comparison) -> Iterator[Finding]:
    variant, baseline, kernels = comparison.variant, comparison.baseline, comparison.candidate.attention_kernels
    if comparison.against.name in variant.restores:
        yield remarks.Reverts(to=comparison.against.name)
    if commits := [verdict.name for verdict in comparison.contained if verdict.status == "rejected"]:
        yield remarks.ContainsRejected(commits=commits)
    parent = next((verdict.name for verdict in reversed(comparison.earlier) if verdict.name != TWIN), BASELINE)
    if parent != comparison.against.name and not variant.twin and (own := comparison.since(parent).speedup):
        yield remarks.AgainstItsParent(parent=parent, speedup=own, slower=own.below(1 / comparison.bar))
    yield from (remarks.UnknownClass(name=name) for name in variant.classes if name not in CLASSES)
    before = baseline.settings if variant.revision == baseline.variant.revision else {}  # or the default may be another
    same = [name for name, value in variant.changed.items() if name in before and before[name] == value]
    if names := variant.unchanged + same:
        yield remarks.SameOnBothSides(names=names)
    if variant.changes == "attention" and kernels and kernels == baseline.attention_kernels:
        yield remarks.SameKernels(kernels=kernels)


def _on_the_stage(comparison: Comparison) -> Iterator[Finding]:
    stage = comparison.variant.stage
    before, after = (one_of_each(arm.by_stage.values()) for arm in (comparison.against, comparison.candidate))
    if stage and stage not in before.stages_s and comparison.candidate.measures and comparison.against.measures:
        yield remarks.UnknownStage(stage=stage, stages=list(before.stages_s))
    if stage in before.stages_s and comparison.gained and (saved_s := before.step_s - after.step_s) > 0:
        shares = {name: (seconds - after.stages_s.get(name, 0)) / saved_s for name, seconds in before.stages_s.items()}
        if shares[stage] < 0.5:
            source = max((name for name in shares if shares[name] >= 0.5), key=shares.__getitem__, default=None)
            yield remarks.WrongStage(stage=stage, share=max(shares[stage], 0), source=source)


def _compiling_s(arm: Arm) -> float:
    """What its cold run spent before its measured steps, and the rounds were spared."""
    runs = [run for run in (arm.cold_run, *arm.counted_runs) if run and arm.cold_run and run.case == arm.cold_run.case]
    times = [(run.startup_s or 0) + sum(run.steps.in_phase("warmup").seconds) for run in runs]
    return max(times[0] - fmean(times[1:]), 0) if times[1:] else 0


def _break_even(comparison: Comparison) -> Iterator[Finding]:
    mean, pairs = comparison.pairing.delta("mean_step_s"), comparison.pairing.pairs
    if comparison.gained and mean and (saved_s := mean.baseline - mean.candidate) > 0:
        cold_s = _compiling_s(comparison.candidate) - _compiling_s(comparison.against)
        costs = [pair.extra_start_s + (cold_s if comparison.candidate.cold_run else 0) for pair in pairs]
        a_round_saves_s = saved_s * max(len(pair.steps) for pair in pairs)
        if min(costs) > min(THRESHOLDS.deltas.startup_s, max(a_round_saves_s, THRESHOLDS.repeats.moved_s)):
            yield remarks.BreakEven(cost_s=fmean(costs), steps=math.ceil(round(fmean(costs) / saved_s, 6)))


def _on_the_outputs(comparison: Comparison) -> Iterator[Finding]:
    floors = [(c, c.limit, c.floor) for c in comparison.checks if c.limit is not None and c.floor is not None]
    tight = {(c.metric, limit, floor) for c, limit, floor in floors if c.metric != "score" and not c.meets(floor)}
    yield from (remarks.TightLimit(metric=metric, limit=limit, floor=floor) for metric, limit, floor in sorted(tight))
    for run in comparison.candidate.check_runs:
        if run.ok and run.input_count and len(run.steps) < run.input_count:
            yield remarks.InputsLeftOut(checked=len(run.steps), inputs=run.input_count)
    hints = [hint for quality in comparison.candidate.quality for output in quality.outputs for hint in output.hints]
    yield from (remarks.OutputHint(text=text) for text in dict.fromkeys(hints))


def on_result(result: Result, verdicts: Sequence[Verdict] = ()) -> Iterator[Finding]:
    manifest, cores = result.manifest, result.manifest.machine.cores
    loads: dict[tuple[str, int], float] = defaultdict(float)
    for run in (run for run in result.runs if run.purpose == "timed"):
        loads[run.group, run.round] = max(loads[run.group, run.round], run.busy_cores or 0)
    if busy := [load for load in loads.values() if load > max(BUSY_CORES, cores / 10)]:
        yield remarks.BusyMachine(busy_cores=max(busy), cores=cores, busy_rounds=len(busy), rounds=len(loads))
    if isinstance(manifest, Measured) and manifest.ran_out:
        yield remarks.RanOut(steps=min(manifest.ran_out.values()))
    if isinstance(manifest, Measured) and len(machines := {g.machine.key: g.machine for g in manifest.groups}) > 1:
        yield remarks.UnlikeMachines(machines=[machines[key] for key in sorted(machines)])
    if isinstance(manifest, Measured) and (judge := manifest.judge) and (judge.unused or not judge.from_base):
        yield remarks.StudyFromBase(keys=judge.unused) if judge.from_base else remarks.BaseHasNoStudy()
    if not manifest.complete:
        yield remarks.ResultUnfinished()
    small = []  # only changes that ran and kept the output say anything about what is left to gain
    for variant, verdict in zip(manifest.candidates if manifest.is_chain else (), verdicts, strict=False):
        sound = verdict.gate.outcome not in ("failed", "quality", "no-evidence")
        if verdict.speedup and sound and not variant.twin and not variant.restores:
            small.append(not verdict.kept and verdict.speedup.estimate < manifest.policy.min_speedup)
    if small[-2:] == [True, True]:
        yield remarks.DiminishingReturns(bar=manifest.policy.min_speedup)
