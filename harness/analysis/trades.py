"""What a candidate costs or gains beside its speed."""

from harness.analysis.measures import MEASURES, summarise
from harness.analysis.pairing import Comparison, Shift
from harness.present import wording
from harness.records.manifest import Manifest, Variant
from harness.records.run import Run

MARGIN = 1.10
MEMORY = ("rss_bytes", "load_rss_bytes", "gpu_allocated_bytes")
SIDE_GAINS = ("startup_s", "first_output_s", *MEMORY)
PRICES = (*SIDE_GAINS, "p90_step_s", "ttft_s", "queue_latency_s", "mean_step_s", "p90_request_s", "p90_tpot_s")


def _large(shift: Shift) -> bool:
    """Whether the difference is too big to be mere jitter: 1 s to start, 64 MiB, or else 1 ms."""
    least = {"s": 1.0 if shift.name in SIDE_GAINS else 1e-3, "bytes": 64 * 2**20}.get(MEASURES[shift.name].unit, 0)
    return abs(shift.after - shift.before) > least


def proven_worse(shift: Shift | None) -> bool:
    return bool(shift and shift.gain.high is not None and shift.gain.high < 1 / MARGIN and _large(shift))


def proven_better(shift: Shift | None) -> bool:
    return bool(shift and shift.gain.low is not None and shift.gain.low > MARGIN and _large(shift))


def describe(shift: Shift) -> str:
    before, after = (wording.measure(shift.name, value) for value in (shift.before, shift.after))
    verb = "rises" if shift.after > shift.before else "falls"
    return f"{wording.in_sentence(MEASURES[shift.name].label)} {verb} from {before} to {after}"


def side_gains(comparison: Comparison) -> list[str]:
    shifts = {name: comparison.shift(name) for name in SIDE_GAINS}
    # Memory that only moved between loading and running, or from the host to the GPU, was not saved.
    traded = any(proven_worse(shifts[name]) for name in ("rss_bytes", "gpu_allocated_bytes"))
    return [
        describe(shift)
        for name, shift in shifts.items()
        if shift and proven_better(shift) and not (traded and name == "load_rss_bytes")
    ]


def measured_prices(comparison: Comparison, measure: str, cases: list[str]) -> list[str]:
    prices = [describe(shift) for name in PRICES if (shift := comparison.shift(name)) and proven_worse(shift)]
    for case in cases if len(cases) > 1 else []:
        if (shift := comparison.shift(measure, case)) and proven_worse(shift):
            prices.append(f"case {case} is slower, at {wording.speedup(shift.gain)}")
    return prices


def more_failures(before: list[Run], after: list[Run]) -> list[str]:
    """Where a file does not count its failures, fewer completed requests give them away."""

    def mean(runs: list[Run], name: str) -> float | None:
        counts = [run.reported.counts[name] for run in runs if run.reported and name in run.reported.counts]
        return sum(counts) / len(counts) if counts else None

    failed, completed = ([mean(runs, name) for runs in (before, after)] for name in ("failed", "completed"))
    if failed[1] and failed[1] > (failed[0] or 0):
        return [
            f"it fails more requests ({failed[1]:.3g} a run, against "
            f"{'none known' if failed[0] is None else f'{failed[0]:.3g}'})"
        ]
    if failed[1] is None and completed[0] and completed[1] and completed[1] < completed[0]:
        return [f"it completes fewer requests ({completed[1]:.4g} a run, against {completed[0]:.4g})"]
    return []


def more_gpus(before: list[Run], after: list[Run]) -> list[str]:
    theirs, own = (max((len(run.gpus) for run in runs if run.ok), default=0) for runs in (before, after))
    return [f"it uses {own} GPUs, against {theirs}"] if own > theirs > 0 else []


def declared_prices(variant: Variant, baseline: Variant) -> list[str]:
    terms = variant.terms
    extra = [need for need in wording.needs(variant.requires) if need not in wording.needs(baseline.requires)]
    return [
        *([f"it needs {wording.listing(extra)}"] if extra else []),
        *([f"it needs a manual prewarm ({terms.prewarm})"] if terms.prewarm else []),
        *(
            ["it is an approximate change without approval"]
            if terms.kind == "approximate" and not terms.approved
            else []
        ),
    ]


def missed_goals(manifest: Manifest, runs: list[Run], capacity: int | None) -> list[str]:
    goals = manifest.policy.goal.model_dump(exclude_none=True)
    cases = dict.fromkeys(run.case for run in runs) if goals else {}
    per_case = [summarise([run for run in runs if run.case == case], goals.get("fps")) for case in cases]
    missed = []
    for name, goal in goals.items():
        measure, label = MEASURES[name], wording.in_sentence(MEASURES[name].label)
        values = [capacity] if name == "capacity" else [measures.get(name) for measures in per_case]
        if None in values or not values:
            missed.append(f"the goal for {label} was not measured")
            continue
        worst = (min if measure.higher_is_better else max)(value for value in values if value is not None)
        if worst < goal if measure.higher_is_better else worst > goal:
            reached, wanted = wording.measure(name, worst), wording.measure(name, goal)
            missed.append(f"it misses the goal for {label} ({reached} against {wanted})")
    return missed
