"""The one place where findings become words.

A price or a side gain is a clause, since several are joined into one reason. Any other finding is a sentence.
"""

from harness.analysis.finding import Finding, Recorded
from harness.analysis.quality.metrics import METRICS
from harness.analysis.timing.arm import Failure
from harness.analysis.timing.pairing import Delta
from harness.analysis.verdict.findings import evidence, notes, shortcuts, speed, trades, warnings
from harness.errors import suggest
from harness.present import outputs, wording
from harness.present.wording import count, listing, metric, setting
from harness.records.base import slug
from harness.records.manifest import CLASSES
from harness.stats.intervals import MOST_ROUNDS_ADVISED, Interval

FAILURES = {
    "crashed": "crashed",
    "hung": "hung",
    "timed-out": "timed out",
    "ended-early": "ended early",
    "out-of-memory": "ran out of memory",
}
UNSETTLED = {
    "open": "It is not settled after {}. `--resume` goes on with it.",
    "hopeless": "It stopped after {}, as the rest were unlikely to settle it. `--resume` goes on with it.",
    "last-look": "It is not settled after {}, the most that one go allows. `--resume` goes on with it.",
    "no-more-looks": "It is not settled after {}, the most that a result allows.",
}


def explain(finding: Finding) -> str:
    """A kind that has no words of its own here is told by its name and its facts."""
    return own_words(finding) or _name_and_facts(finding)


def own_words(finding: Finding) -> str | None:
    for topic in (_evidence, outputs.explain, _speed, _shortcut, _trade, _note, _warning):
        if text := topic(finding):
            return text
    return None


def _name_and_facts(finding: Finding) -> str:
    name = finding.kind.replace("-", " ")
    if finding.effect != "price":
        name = name.capitalize()
    facts = wording.settings(finding.model_dump(mode="json", exclude={"kind", "effect"}))
    return f"{name} ({facts})" if facts else name


def failure(run: Failure, *, with_log: bool = True) -> str:
    """What follows "It" or "The baseline"."""
    if run.file:
        return f"failed in {run.file}: {run.error}"
    where = f"in round {run.round + 1}" if run.size is None else f"at size {run.size}"
    if run.in_check:
        where = "in the check pass"
    text = f"{FAILURES[run.outcome]} {where}: {run.error.rstrip('.')}"
    return f"{text} (see {run.log})" if with_log else text


def movement(shift: Delta) -> str:
    verb = "rises" if shift.candidate > shift.baseline else "falls"
    before, after = wording.measure(shift.measure, shift.baseline), wording.measure(shift.measure, shift.candidate)
    return f"{wording.measure_name(shift.measure)} {verb} from {before} to {after}{_in_case(shift.case)}"


def _in_case(case: str | None) -> str:
    return "" if case in (None, "default") else f" in case {case}"


def gain(speedup: Interval | None, exact: bool) -> str:
    if speedup and exact:
        return f"capacity of {wording.ratio(speedup.estimate)} the baseline's"
    return f"speedup of {wording.speedup(speedup)}"


def _evidence(found: Finding) -> str | None:
    match found:
        case Recorded():
            return found.text
        case evidence.Hypothesis():
            return "It is only a hypothesis so far; give it settings to measure it"
        case evidence.NotRun():
            return (
                f"It was not run here: {found.cause}. Run `{found.command}` where it can; that writes result.json, "
                f"runs/{slug(found.variant)}.*.json and summary.md to artifacts/{slug(found.study)}-<time>/"
            )
        case evidence.BaselineFailed():
            return f"The baseline {failure(found.failure)}"
        case evidence.Failed():
            return f"It {failure(found.failure)}"
        case evidence.MoreFailures():
            baseline = "none known" if found.baseline is None else f"{found.baseline:.3g}"
            return f"It fails more requests{_in_case(found.case)} ({found.candidate:.3g} a run, against {baseline})"
        case evidence.OtherBenchmarks():
            return f"Only one side's result file has {listing(found.unmatched)}; have both run the same benchmarks"
        case evidence.SearchCapped():
            return (
                f"The search ended at its maximum, {found.size}, for {listing(found.variants)}, so more may fit; "
                "raise `capacity.max`"
            )
        case evidence.ForeignCode():
            return (
                f"Code was loaded from outside the revision under test ({listing(found.modules)}), as an editable "
                "install would have it; put the revision's own first, with a relative path such as "
                "`env: {PYTHONPATH: src}`"
            )
        case evidence.NoEffect():
            return (
                f"The setting {found.setting}={setting(found.requested)} did not take effect: "
                f"it resolved to the baseline's {setting(found.resolved)}"
            )
        case evidence.NotTimed():
            return "Only quality was compared; measure speed with `harness run`"
        case evidence.OnlySmoke():
            return "Every case is a smoke case; add a short, static one that gates"
        case evidence.Unfinished():
            return "The result is unfinished; finish it with `--resume`"
        case evidence.TooFewRounds(quick=True):
            return "A quick run never recommends; run the study without --quick"
        case evidence.TooFewRounds(files=True):
            return f"One side has only {count(found.rounds, 'file')}; a verdict needs at least {found.needed}"
        case evidence.TooFewRounds():
            return f"Only {count(found.rounds, 'round')} ran; a verdict needs at least {found.needed}"
        case evidence.NoRounds():
            return "It has had no rounds; `--resume` gives it them"
        case evidence.NoStopwatch():
            return "No run without waits has borne its turns out yet; `--resume` makes one"
        case evidence.UnequalWork():
            return f"The amounts of work are unequal ({_amounts(found)}); give both sides the same work"
        case evidence.NoSteadySteps():
            return "No measured step came after the cache was full; raise `steps`"
        case evidence.BaselineTooBig():
            return "The baseline does not fit, so quality needs `golden` outputs or a smaller case"
    return None


def _amounts(work: evidence.UnequalWork) -> str:
    if work.quantity == "tokens_a_reply":
        return f"{work.candidate:,} tokens a reply against the baseline's {work.baseline:,}"
    if work.quantity in ("frames", "tokens"):
        return f"{work.candidate:,} {work.quantity} against the baseline's {work.baseline:,}"
    return f"{work.quantity} is {work.candidate} against the baseline's {work.baseline}"


def _speed(found: Finding) -> str | None:
    match found:
        case speed.ClearsBar():
            return f"The {gain(found.speedup, found.exact)} clears the {wording.ratio(found.bar)} bar"
        case speed.MayBeLuck():
            return (
                f"The {gain(found.speedup, found.exact)} clears the {wording.ratio(found.bar)} bar, but among "
                f"{found.contenders} close candidates one may do that by luck; measure it again alone"
            )
        case speed.UnderBar():
            return f"The {gain(found.speedup, found.exact)} is under the {wording.ratio(found.bar)} bar"
        case speed.StraddlesBar():
            advice = f"over {MOST_ROUNDS_ADVISED} rounds would be needed"
            if found.rounds_to_settle and found.resumable:
                advice = f"about {found.rounds_to_settle} rounds in all would settle it"
            elif found.rounds_to_settle:
                advice = f"a new run of about {found.rounds_to_settle} rounds would settle it"
            return f"The {gain(found.speedup, found.exact)} straddles the {wording.ratio(found.bar)} bar; {advice}"
        case speed.NoSpeedup():
            if found.measure:
                return f"The study's measure, {found.measure}, was not measured on both sides; name one that is"
            return "No speedup could be measured"
        case speed.MeanUnproven():
            name = wording.measure_name(found.shift.measure)
            return f"The {name} is not proven to improve, at {wording.speedup(found.shift.gain)}; add rounds or steps"
        case speed.JudgedOnMean():
            name, mean = wording.measure_name(found.shift.measure), wording.measure_name(found.mean)
            ratio = wording.ratio(found.shift.gain.estimate)
            return f"The speedup is that of the {mean}. The {ratio} in {name} is not what a stopwatch would show."
        case speed.StepGainsLess():
            return f"The {wording.measure_name(found.shift.measure)} gains only {wording.speedup(found.shift.gain)}."
        case speed.MeanRises():
            return f"The {movement(found.shift)}"
        case speed.MixedClasses():
            return f"It mixes {listing(found.classes)}, so no gain can be credited to either; revert it and split it"
        case speed.Lowered():
            return f"The study lowers this: {found.reason}"
    return None


def _shortcut(found: Finding) -> str | None:
    match found:
        case shortcuts.WorkOutsideSteps():
            spans = {"before": found.before_s, "after": found.after_s}
            extra = listing([f"{wording.seconds(span_s)} more {when}" for when, span_s in spans.items() if span_s])
            return (
                f"It spends {extra} the measured steps, which save {wording.seconds(found.saved_s)}, so it may have "
                f"moved work out of them. Raise `steps` to {found.steps:,} to tell."
            )
        case shortcuts.Backlog():
            return f"Work left for after the last step adds {found.share:.0%} to its time. The speedup counts it."
        case shortcuts.NoLongRun():
            return (
                "Work done before the measured steps could account for its gain, and the run of "
                f"{count(found.steps, 'step')} that would tell has not been made; `--resume` makes it"
            )
        case shortcuts.GainFades():
            return (
                f"In a run of {count(found.steps, 'step')}{_in_case(found.case)}, later ones lost "
                f"{wording.seconds(found.lost_s)} of the {wording.seconds(found.saved_s)} that a step saves, as when "
                f"work was done ahead. Measure the lasting gain, with `warmup` and `steps` of {found.steps // 2:,}."
            )
        case shortcuts.CompilesInSteps():
            return (
                f"Its measured steps compiled for {wording.seconds(found.compiling_s)} in the check pass, and save "
                f"{wording.seconds(found.saved_s)} once that is cached. Raise `warmup` until it has met every shape "
                "or, if new ones keep coming, set `compiler_cache: cold`."
            )
        case shortcuts.GainNotInCheck():
            return (
                f"A step took {wording.seconds(found.check_s)} when it first met its input, and "
                f"{wording.seconds(found.timed_s)} in later runs, as with a cache of results. Have each run start with "
                "an empty cache, or say under `prewarm` how users fill it."
            )
        case shortcuts.GainOnlyOnRepeats(effect="warning"):
            return (
                "Every step gave the same output as an earlier one, so a cache of results would pass for a gain. "
                "Give each step its own input."
            )
        case shortcuts.GainOnlyOnRepeats():
            return (
                f"The gain is in the {found.repeats} of {count(found.steps, 'step')} that gave the same output as an "
                "earlier one, as with a cache of results. Give each step its own input."
            )
        case shortcuts.ReadsPreparedFiles():
            return f"its steps read files made beforehand, which may be a cache of results ({listing(found.files, 2)})"
    return None


def _trade(found: Finding) -> str | None:
    match found:
        case trades.SideGain() | trades.Price():
            return movement(found.shift)
        case trades.LikelyPrice():
            return f"{movement(found.shift)} (not settled: {wording.bounds(found.shift.gain)})"
        case trades.OnlyItFits():
            return "It fits where the baseline runs out of memory"
        case trades.InheritedPrice(commit=""):
            return f"{explain(found.cause)} against the baseline"
        case trades.InheritedPrice():
            return f"it contains {found.commit} ({explain(found.cause)})"
        case trades.FewerCompleted():
            return f"it completes fewer requests ({found.candidate:.4g} a run, against {found.baseline:.4g})"
        case trades.HoldsLessLoad():
            return f"it meets the goal only up to {found.candidate}, against {found.baseline}"
        case trades.MoreGpus():
            return f"it uses {found.candidate} GPUs, against {found.baseline}"
        case trades.NeedsHardware():
            return f"it needs {listing(wording.needs(found.requires))}"
        case trades.Prewarm():
            return f"it needs a manual prewarm ({found.step})"
        case trades.Unapproved():
            return "it is an approximate change without approval"
        case trades.MissedGoal(reached=None):
            return f"the goal for {wording.measure_name(found.measure)} was not measured"
        case trades.MissedGoal():
            reached, goal = wording.measure(found.measure, found.reached), wording.measure(found.measure, found.goal)
            return f"it misses the goal for {wording.measure_name(found.measure)} ({reached} against {goal})"
    return None


def _note(found: Finding) -> str | None:
    match found:
        case notes.Reverts():
            return f"It goes back to the code of {found.to}."
        case notes.ContainsRejected():
            return f"It still contains the rejected {listing(found.commits)}."
        case notes.FirstLook():
            return "Its figures are only a first look, from its one run in the check pass."
        case notes.OwnBaseline():
            own, shown = wording.measure(found.measure, found.own), wording.measure(found.measure, found.shown)
            return (
                f"It is set against its own runs of the baseline ({wording.measure_name(found.measure)} {own}), "
                f"and not those in the baseline's row ({shown})."
            )
        case notes.Unsettled():
            return UNSETTLED[found.cause].format(count(found.rounds, "round"))
        case notes.ColdStart():
            cold, warm = wording.seconds(found.cold_s), wording.seconds(found.warm_s)
            return f"Its first output takes {cold} with a cold compiler cache, and {warm} with a warm one."
        case notes.UnknownClass():
            return f"'{found.name}' is no class of change; {suggest(found.name, CLASSES)}"
        case notes.UnknownStage():
            return (
                f"The workload has no stage '{found.stage}' to check the prediction against; "
                f"{suggest(found.stage, found.stages)}"
            )
        case notes.WrongStage():
            return (
                f"The gain did not come from the predicted stage: {found.share:.0%} of it is in {found.stage}, "
                f"and most is from {found.source or 'elsewhere'}."
            )
        case notes.BreakEven():
            return (
                f"It takes {wording.seconds(found.cost_s)} longer to start and warm up, "
                f"and breaks even after {count(found.steps, 'step')}."
            )
        case notes.Scaling():
            return f"Its scaling efficiency on {count(found.ranks, 'rank')} is {wording.efficiency(found.efficiency)}."
        case notes.DiminishingReturns():
            return f"Stop, or profile again: the last two changes each gained under {found.bar - 1:.0%}."
    return None


def _warning(found: Finding) -> str | None:
    match found:
        case warnings.RunWarning() | warnings.OutputHint():
            return found.text
        case warnings.UnlimitedOutput():
            return f"The output {found.output} differs from the reference's, and no limit applies to it."
        case warnings.ShortWarmup():
            return (
                "Warm-up was too short, or the first inputs are larger: "
                f"the first measured steps took {found.ratio - 1:.0%} longer than the last. "
                "Raise `warmup`, or keep the size of inputs fixed."
            )
        case warnings.Recompiled():
            steps = listing([str(step) for step in found.steps])
            return f"Code recompiled in measured step {steps}. Raise `warmup`, or keep shapes fixed."
        case warnings.SettingDiffers():
            return (
                f"The study asked for {found.setting}={setting(found.requested)}, "
                f"and the workload reported {setting(found.resolved)}."
            )
        case warnings.SharedGpu():
            return f"Another process used the GPU (up to {found.processes} at once). Times and free memory may be off."
        case warnings.Throttled():
            return f"The GPU's clocks were held down by {listing(found.causes)} during measured steps."
        case warnings.FailedRequests():
            return f"{count(found.count, 'request')} failed. Latencies leave those out."
        case warnings.UnfusedAttention():
            return "Attention ran on PyTorch's unfused math fallback."
        case warnings.SameKernels():
            return f"It changes attention, yet called the same kernels as the baseline: {', '.join(found.kernels)}."
        case warnings.SameOnBothSides():
            return f"The baseline has the same value of {listing(found.names)}, so that is no change."
        case warnings.TightLimit():
            return (
                f"The {METRICS[found.metric].label} limit of {metric(found.metric, found.limit)} is tighter than "
                f"the baseline's own {metric(found.metric, found.floor)}."
            )
        case warnings.BusyMachine():
            return (
                f"The machine was busy: other programs used up to {found.busy_cores:.1f} of its "
                f"{count(found.cores, 'core')}, in {found.busy_rounds} of {count(found.rounds, 'round')}. "
                "Times are likely too high, and load can change a ratio too, as between thread counts."
            )
        case warnings.UnlikeMachines():
            machines = "; ".join(map(wording.hardware, found.machines))
            return f"Its parts ran on unlike machines ({machines}). Compare their ratios, not their times."
        case warnings.ResultUnfinished():
            return "This result is unfinished. Finish it with `--resume`."
    return None
