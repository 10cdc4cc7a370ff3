"""The one place where findings become words.

A cost or a secondary gain is a clause, since several are joined into one reason. Any other finding is a sentence.
"""

import math

from harness.analysis.quality.metrics import METRICS
from harness.analysis.timing.measures import stage_in
from harness.analysis.timing.pairing import Delta
from harness.analysis.verdict.findings import clocks, costs, evidence, lasting, parts, serving, speed
from harness.errors import suggest
from harness.present import wording
from harness.present.quality import outputs
from harness.present.wording import count, listing, metric, setting
from harness.records import remarks
from harness.records.finding import Finding, Recorded
from harness.records.interval import Interval
from harness.records.manifest import BASELINE, CLASSES
from harness.records.run import Failure
from harness.records.steps import COUNTS
from harness.stats.sequential import ANALYSES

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
    "functions": "It is not settled after {}. Pass `rounds` for more.",
    "no-more-looks": "It is not settled after {}, the most that a result allows.",
}


def explain(finding: Finding) -> str:
    """A kind that has no words of its own here is told by its name and its facts."""
    return own_words(finding) or _name_and_facts(finding)


def own_words(finding: Finding) -> str | None:
    for topic in (_evidence, outputs.explain, _speed, _lasting, _cost, _note, _warning):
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
        where = "in its accuracy run"
    elif run.in_confirmation:
        where = "in a confirmation, which is longer than a round"
    text = f"{FAILURES[run.outcome]} {where}: {run.error.rstrip('.')}"
    return f"{text} (see {run.log})" if with_log else text


def movement(delta: Delta) -> str:
    verb = "rises" if delta.candidate > delta.baseline else "falls"
    before, after = wording.measure(delta.measure, delta.baseline), wording.measure(delta.measure, delta.candidate)
    return f"{wording.measure_name(delta.measure)} {verb} from {before} to {after}{_in_case(delta.case)}"


def _in_case(case: str | None) -> str:
    return "" if case in (None, "default") else f" in case {case}"


def gain(speedup: Interval | None, exact: bool, bar: float | None = None) -> str:
    if speedup and exact:
        return f"capacity of {wording.ratio(speedup.estimate)} the baseline's"
    return f"speedup of {wording.speedup(speedup, bar)}"


def _evidence(found: Finding) -> str | None:
    match found:
        case Recorded():
            return found.text
        case evidence.Hypothesis():
            return "It is only a hypothesis so far; give it settings to measure it"
        case evidence.NotRun():
            return f"It was not run here: {found.cause}. Run `{found.command}` where it can"
        case evidence.BaselineFailed():
            return f"The baseline {failure(found.failure)}"
        case evidence.Failed():
            return f"It {failure(found.failure)}"
        case serving.MoreFailures(totals=(own, usual)):
            return f"{_failed(own, usual, found.case)}, which is more than chance explains"
        case serving.MoreFailures():
            baseline = "none known" if found.baseline is None else f"{found.baseline:.3g}"
            return f"It fails more requests{_in_case(found.case)} ({found.candidate:.3g} a run, against {baseline})"
        case serving.FailuresUnsettled():
            return f"{_failed(found.candidate, found.baseline, found.case)}; more requests would tell that from chance"
        case serving.GoalUnsettled():
            text = (
                f"Its {wording.measure_name(found.measure)} lies within the goal{_in_case(found.case)}, "
                f"but {count(found.requests, 'request')} do not show that"
            )
            if not found.needed:
                return f"{text}, and it is too close to the goal for more to"
            return f"{text}; it takes {found.needed:,}, or {math.ceil(found.needed / found.rounds):,} in each round"
        case evidence.OtherBenchmarks():
            return f"Only one side's result file has {listing(found.unmatched)}; have both run the same benchmarks"
        case evidence.SearchCapped():
            return (
                f"The search ended at its maximum, {found.size}, for {listing(found.variants)}, so more may fit; "
                "raise `capacity.max`"
            )
        case evidence.TestsFailed():
            return f"The study's tests fail: {found.ending}"
        case evidence.JudgeChanged():
            changes = listing(found.changes, 3)
            return f"It changes its own judge ({changes}), which is a change of its own and earns no speedup"
        case clocks.ClockDisagrees():
            return f"By the harness's own clock, its steps took {wording.seconds(found.hidden_s)} more than they report"
        case clocks.CommandNoFaster():
            whole = f"saves {wording.seconds(found.whole_s)}"
            whole = whole if found.whole_s > 0 else f"takes {wording.seconds(-found.whole_s)} longer"
            return (
                f"The time that it prints falls by {wording.seconds(found.printed_s)}, but the whole command {whole}; "
                "check that its timer covers all the work"
            )
        case evidence.IgnoredCode():
            return f"It ran {listing(found.files)}, which git ignores, so a clone would lack that; have git track it"
        case evidence.ForeignCode():
            return (
                f"Code came from outside the revision under test ({listing(found.modules)}). "
                "Put the revision's own first, as with `env: {PYTHONPATH: src}`"
            )
        case evidence.NoEffect():
            return (
                f"The setting {found.setting}={setting(found.requested)} did not take effect: "
                f"it resolved to the baseline's {setting(found.resolved)}"
            )
        case evidence.NotTimed():
            return "Only quality was compared; measure speed with `harness run`, or import timings beside it"
        case evidence.OnlySmoke():
            return "Every case is a smoke case; add a short, static one that gates"
        case evidence.Unfinished():
            return "The result is unfinished; finish it with `--resume`"
        case evidence.TooFewRounds(quick=True):
            return "A quick run never recommends; run the study without --quick"
        case evidence.TooFewRounds(files=True):
            return f"One side has only {count(found.rounds, 'file')}; a verdict needs at least {found.needed}"
        case evidence.TooFewRounds(rounds=0):
            return "It has had no rounds; add `--resume` to run them"
        case evidence.TooFewRounds():
            return f"Only {count(found.rounds, 'round')} ran; a verdict needs at least {found.needed}"
        case evidence.UnequalWork():
            return f"The amounts of work are unequal ({_amounts(found)}); give both sides the same work"
        case evidence.NoSteadySteps():
            return "No measured step came after the cache was full; call probe.mark('window') within the loop"
        case evidence.BaselineTooBig():
            return "The baseline does not fit, so quality needs `golden` outputs or a smaller case"
    return None


def _failed(own: serving.Failures, usual: serving.Failures, case: str) -> str:
    failed = f"{own.failed:,} of its {own.sent:,} requests failed{_in_case(case)}"
    return f"{failed}, and {usual.failed:,} of the baseline's {usual.sent:,}"


def _amounts(work: evidence.UnequalWork) -> str:
    if work.quantity == "tokens_a_reply":
        return f"{work.candidate:,} tokens a reply against the baseline's {work.baseline:,}"
    if work.quantity == "hides_reasoning":
        return "only one side counts reasoning that it does not send"
    if work.quantity in COUNTS:
        return f"{work.candidate:,} {work.quantity.removeprefix('traffic_')} against the baseline's {work.baseline:,}"
    return f"{work.quantity} is {work.candidate} against the baseline's {work.baseline}"


def _speed(found: Finding) -> str | None:
    match found:
        case speed.ClearsBar():
            return f"The {gain(found.speedup, found.exact, found.bar)} clears the {wording.bar(found.bar)} bar"
        case speed.MayBeLuck():
            return (
                f"The {gain(found.speedup, found.exact, found.bar)} clears the {wording.bar(found.bar)} bar, but among "
                f"{found.contenders} close candidates one may do that by luck; measure it again alone"
            )
        case speed.UnderBar():
            return f"The {gain(found.speedup, found.exact, found.bar)} is under the {wording.bar(found.bar)} bar"
        case speed.StraddlesBar():
            advice = f"over {max(ANALYSES)} rounds would be needed"
            if found.rounds_to_settle and found.resumable:
                advice = f"about {found.rounds_to_settle} rounds in all would settle it"
            elif found.rounds_to_settle:
                advice = f"a new run of about {found.rounds_to_settle} rounds would settle it"
            bar = wording.bar(found.bar)
            return f"The {gain(found.speedup, found.exact, found.bar)} straddles the {bar} bar; {advice}"
        case speed.NoSpeedup():
            if stage := stage_in(found.measure):
                return f"The stage '{stage}' was not timed on both sides; {suggest(stage, found.stages)}"
            if found.measure:
                return f"The study's measure, {found.measure}, was not measured on both sides; name one that is"
            return "No speedup could be measured"
        case speed.MeanRises():
            return f"The {movement(found.shift)}"
        case parts.StepInDoubt():
            return (
                f"The stage wins, but the whole step may be slower, at {wording.speedup(found.shift.gain)}; add rounds"
            )
        case parts.WorkLeftTheStage():
            whole = f"saves {wording.seconds(found.whole_s)}" if found.whole_s > 0 else "saves nothing"
            return f"The stage saves {wording.seconds(found.stage_s)}, but the whole step {whole}; look for moved work"
        case parts.PastPeak():
            rate, peak = wording.measure(found.measure, found.rate), wording.measure(found.measure, found.peak)
            whose = "The baseline's" if found.variant == BASELINE else "Its"
            return (
                f"{whose} {rate}{_in_case(found.case)} is impossible, as the device's measured peak is {peak}; "
                "check the amount of work, and that the step does all of it"
            )
        case speed.MixedClasses():
            return f"It mixes {listing(found.classes)}, so no gain can be credited to either; revert it and split it"
        case speed.Lowered():
            return f"The study lowers this: {found.reason}"
    return None


def _lasting(found: Finding) -> str | None:
    match found:
        case lasting.Unconfirmed(resumable=True):
            return "Its gain has not been confirmed on new steps yet; add `--resume`"
        case lasting.Unconfirmed():
            return "An earlier release measured it, with no confirmation on new steps; measure it again"
        case lasting.NotConfirmed():
            seen = f"{wording.ratio(found.last)} by step {found.steps:,}"
            if found.falling:
                return f"Its speedup falls with each longer run, to {seen}; look for state that grows"
            return f"Its gain is in doubt in longer runs, at {seen}; look for a cache or a prefetch queue"
        case remarks.Overruled():
            in_rounds = wording.ratio(found.in_rounds.estimate)
            return f"Its figures come from longer runs with no waits. Its rounds showed {in_rounds}."
        case lasting.MemoryGrows():
            extra, each = wording.size(found.extra_bytes), wording.size(found.extra_bytes / max(found.steps, 1))
            return f"{wording.measure_name(found.measure)} grows by {extra} in a longer run ({each} a step)"
        case lasting.GainOnlyOnRepeats():
            return (
                f"It gains {wording.ratio(found.speedup)} where inputs repeat, but "
                f"{wording.ratio(found.first_sight)} at first sight. Look for a cache, or give it more inputs"
            )
        case remarks.SameInput():
            return "Every step gave the same output, so a cache could pass for a gain. Give each step its own input."
        case remarks.ShortSteps():
            step = wording.seconds(found.step_s)
            return f"Steps of {step} are too short to show a whole gain. Do a batch of calls in each."
        case lasting.WorkMoved():
            return (
                f"It saves {wording.seconds(found.saved_s)} on all {count(found.inputs, 'input')}, but spends "
                f"{wording.seconds(found.extra_s)} more outside its measured steps. If that is set-up, add inputs"
            )
        case lasting.EarlierCache():
            such_as = f", with files such as {found.files[0]}" if found.files else ""
            return (
                f"In an earlier study it filled a cache of results{such_as}. "
                f"Clear all of it or, if it no longer keeps one, delete {found.note}"
            )
    return None


def _cost(found: Finding) -> str | None:
    match found:
        case costs.SecondaryGain() | costs.Regression(settled=True):
            return movement(found.shift)
        case costs.Regression():
            return f"{movement(found.shift)} (not yet proven)"
        case costs.MeetsGoal():
            return (
                f"{movement(found.shift)}, which meets the goal of {wording.measure(found.shift.measure, found.goal)}"
            )
        case costs.OnlyItFits():
            return "It fits where the baseline runs out of memory"
        case costs.InheritedCost(commit=""):
            return f"{explain(found.cause)} against the baseline"
        case costs.InheritedCost():
            return f"it contains {found.commit} ({explain(found.cause)})"
        case costs.FewerCompleted():
            return f"it completes fewer requests ({found.candidate:.4g} a run, against {found.baseline:.4g})"
        case costs.HoldsLessLoad():
            return f"it meets the goal only up to {found.candidate}, against {found.baseline}"
        case costs.MoreGpus():
            return f"it uses {found.candidate} GPUs, against {found.baseline}"
        case costs.NeedsHardware():
            return f"it needs {listing(wording.needs(found.requires))}"
        case costs.Prewarm():
            return f"it needs a manual prewarm ({found.step})"
        case costs.HistoryCut():
            return "a shallow clone hides commits of it that may be approximate (run `git fetch --unshallow`)"
        case costs.Unapproved():
            return "it is an approximate change without approval"
        case costs.MissedGoal(reached=None):
            return f"the goal for {wording.measure_name(found.measure)} was not measured"
        case costs.MissedGoal():
            reached, goal = wording.measure(found.measure, found.reached), wording.measure(found.measure, found.goal)
            return f"it misses the goal for {wording.measure_name(found.measure)} ({reached} against {goal})"
    return None


def _note(found: Finding) -> str | None:
    match found:
        case remarks.Reverts():
            return f"It goes back to the code of {found.to}."
        case remarks.BaseHasNoStudy():
            return "The base has no study yet, so the limits and scorers are the change's own. Review them."
        case remarks.StudyFromBase():
            keys = listing([f"`{key}`" for key in found.keys])
            return f"The study is the base's, and not the checkout's, which differs in {keys}."
        case remarks.CoarseTime():
            return f"It prints its time with too few digits: rounding may be {found.share:.0%} of it."
        case remarks.ContainsRejected():
            return f"It still contains the rejected {listing(found.commits)}."
        case remarks.AgainstItsParent():
            return f"Against the commit before it, it is {wording.speedup(found.speedup)}."
        case remarks.Preliminary():
            return "Its timing is preliminary, from its accuracy run alone."
        case remarks.OwnBaseline():
            own, shown = wording.measure(found.measure, found.own), wording.measure(found.measure, found.shown)
            return (
                f"It is compared with the baseline's runs that were made beside it "
                f"({wording.measure_name(found.measure)} {own}), and the baseline's row has others ({shown})."
            )
        case remarks.Unsettled():
            return UNSETTLED[found.cause].format(count(found.rounds, "round"))
        case remarks.ColdStart():
            cold, warm = wording.seconds(found.cold_s), wording.seconds(found.warm_s)
            return (
                f"Its first output takes {cold} at a cold start, which compiles or exports, and {warm} at later starts."
            )
        case remarks.UnknownClass():
            return f"'{found.name}' is no class of change; {suggest(found.name, CLASSES)}"
        case remarks.UnknownStage():
            return (
                f"The workload has no stage '{found.stage}' to check the prediction against; "
                f"{suggest(found.stage, found.stages)}"
            )
        case remarks.WrongStage():
            return (
                f"The gain did not come from the predicted stage: {found.share:.0%} of it is in {found.stage}, "
                f"and most is from {found.source or 'elsewhere'}."
            )
        case remarks.BreakEven():
            return (
                f"It takes {wording.seconds(found.cost_s)} longer to start and warm up, "
                f"and breaks even after {count(found.steps, 'step')}."
            )
        case remarks.Scaling():
            return f"Its scaling efficiency on {count(found.ranks, 'rank')} is {wording.efficiency(found.efficiency)}."
        case remarks.DiminishingReturns():
            return f"Stop, or profile again: the last two changes each gained under {found.bar - 1:.0%}."
    return None


def _warning(found: Finding) -> str | None:
    match found:
        case remarks.RunWarning() | remarks.OutputHint():
            return found.text
        case remarks.InputsLeftOut():
            return f"Only {found.checked:,} of the {found.inputs:,} inputs were checked. Remove `check_steps` for all."
        case remarks.ControlFailed():
            return f"The control failed ({found.error}), so exact changes are held to the defaults."
        case remarks.RanOut():
            return (
                f"The baseline stopped after {count(found.steps, 'step')} of a longer run, so no later step was timed. "
                "If its inputs are finite, loop over probe.each(inputs)."
            )
        case remarks.Recompiled():
            steps = listing([str(step) for step in found.steps])
            return f"Code recompiled in measured step {steps}. Raise `warmup`, or keep shapes fixed."
        case remarks.SettingDiffers():
            return (
                f"The study asked for {found.setting}={setting(found.requested)}, "
                f"and the workload reported {setting(found.resolved)}."
            )
        case remarks.SharedGpu():
            return f"Another process used the GPU (up to {found.processes} at once). Times and free memory may be off."
        case remarks.Throttled():
            return f"The GPU's clocks were held down by {listing(found.causes)} during measured steps."
        case remarks.FailedRequests():
            return f"{count(found.count, 'request')} failed. Latencies leave those out."
        case remarks.UnfusedAttention():
            return "Attention ran on PyTorch's unfused math fallback."
        case remarks.SameKernels():
            return f"It changes attention, yet called the same kernels as the baseline: {', '.join(found.kernels)}."
        case remarks.SameOnBothSides():
            return f"The baseline has the same value of {listing(found.names)}, so that is no change."
        case remarks.TightLimit():
            return (
                f"The {METRICS[found.metric].label} limit of {metric(found.metric, found.limit)} is tighter than "
                f"the baseline's own {metric(found.metric, found.floor)}."
            )
        case remarks.BusyMachine():
            return (
                f"The machine was busy: other programs used up to {found.busy_cores:.1f} of its "
                f"{count(found.cores, 'core')}, in {found.busy_rounds / found.rounds:.0%} of the rounds. "
                "Times are likely too high, and load can change a ratio too, as between thread counts."
            )
        case remarks.UnlikeMachines():
            machines = "; ".join(map(wording.hardware, found.machines))
            return f"Its parts ran on unlike machines ({machines}). Compare their ratios, not their times."
        case remarks.ResultUnfinished():
            return "This result is unfinished. Finish it with `--resume`."
    return None
