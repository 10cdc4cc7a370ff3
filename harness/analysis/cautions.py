"""Warnings that make timings harder to trust. They travel with a result, and change no status."""

from statistics import fmean, median

from harness.analysis import stats
from harness.analysis.measures import steady
from harness.analysis.pairing import PER_STEP
from harness.present import wording
from harness.records.manifest import BASELINE, Variant
from harness.records.result import Result
from harness.records.run import Run

TREND = 1.10
BUSY_CORES = 0.25


def _trend(run: Run) -> float | None:
    """How much slower the first quarter of the measured steps was than the last half."""
    steps = list(steady(run).values())
    times = [(PER_STEP["tpot_s"](step) or step.seconds) for step in steps]
    if len(times) < 4 or not (late := median(times[len(times) // 2 :])):
        return None
    return fmean(times[: len(times) // 4]) / late or None


def for_variant(variant: Variant, runs: list[Run]) -> list[str]:
    warnings = []
    trends = [ratio for run in runs if run.ok and (ratio := _trend(run))]
    trend = stats.paired(trends)
    # Noise seldom leans the same way in every run. A single run has to lean much further.
    if trend and trend.estimate > TREND and min(trends) > (1.03 if len(trends) > 2 else 1.5):
        warnings.append(
            f"Warm-up was too short: the first measured steps took {trend.estimate - 1:.0%} longer than the last. "
            "Raise `warmup`."
        )
    recompiled = sorted({index for run in runs for index, step in steady(run).items() if step.recompiles})
    if recompiled:
        steps = wording.listing([str(index) for index in recompiled])
        warnings.append(f"Code recompiled in measured step {steps}. Raise `warmup`, or keep shapes fixed.")
    for name, value in (runs[0].resolved if runs else {}).items():
        if name in variant.settings and not same_setting(value, variant.settings[name]):
            asked, got = wording.setting(variant.settings[name]), wording.setting(value)
            warnings.append(f"The study asked for {name}={asked}, and the workload reported {got}.")
    gpus = [gpu for run in runs for gpu in run.gpus]
    if others := max((gpu.other_processes for gpu in gpus), default=0):
        warnings.append(f"Another process used the GPU (up to {others} at once). Times and free memory may be off.")
    if causes := sorted({cause for gpu in gpus for cause in gpu.throttled}):
        warnings.append(f"The GPU's clocks were held down by {wording.listing(causes)} during measured steps.")
    if failed := sum(run.reported.counts.get("failed", 0) for run in runs if run.reported):
        warnings.append(f"{wording.count(failed, 'request')} failed. Latencies leave those out.")
    return [*warnings, *dict.fromkeys(warning for run in runs for warning in run.warnings)]


def attention_kernels(result: Result, variant: str) -> str:
    """Empty if that is not known."""
    run = next((run for run in result.runs_of(variant, purpose="kernels") if run.ok), None)
    return (", ".join(run.kernels) or "no fused kernel") if run else ""


def for_attention(result: Result, variant: Variant) -> list[str]:
    own = attention_kernels(result, variant.name)
    if variant.changes == "attention" and "::" in own and own == attention_kernels(result, BASELINE):
        return [f"It changes attention, yet called the same kernels as the baseline: {own}."]
    return ["Attention ran on PyTorch's unfused math fallback."] * ("attention_math" in own)


def for_result(runs: list[Run], cores: int) -> list[str]:
    loads = {(run.group, run.round, run.case): run.busy_cores or 0 for run in runs if run.purpose == "timed"}
    busy = [load for load in loads.values() if load > max(BUSY_CORES, cores / 10)]
    if not busy:
        return []
    return [
        f"The machine was busy: other programs used up to {max(busy):.1f} of its {wording.count(cores, 'core')}, in "
        f"{len(busy)} of {wording.count(len(loads), 'round')}. Absolute times are likely too high."
    ]


def same_setting(a: object, b: object) -> bool:
    """Workloads often report `torch.float32` for a study's `float32`."""
    return a == b or wording.setting(a).removeprefix("torch.") == wording.setting(b).removeprefix("torch.")
