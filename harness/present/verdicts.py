"""A verdict's findings, joined into reasons, notes and warnings."""

from collections.abc import Iterable

from harness.analysis.quality.findings import CheckFinding
from harness.analysis.timing.measures import MEASURES, WHOLE_STEP
from harness.analysis.timing.pairing import MARGIN, Delta
from harness.analysis.verdict import rule
from harness.analysis.verdict.decision import Decision, GateOutcome, Summary, Verdict
from harness.analysis.verdict.findings.costs import MeetsGoal, OnlyItFits, Regression, SecondaryGain
from harness.analysis.verdict.findings.speed import ClearsBar, Speed
from harness.present import wording
from harness.present.findings import explain, gain, movement
from harness.present.goals import goal_in_words
from harness.present.quality.checks import quality_costs
from harness.records.finding import Effect, Finding, having
from harness.records.manifest import BASELINE, Manifest, Measured, Variant
from harness.records.policy import Status
from harness.records.remarks import AgainstItsParent
from harness.records.result import Result

MOST_CLAUSES = 3
"""Of the costs or gains in one reason. The table of what moved has them all."""
ADVICE: dict[Status, str] = {
    "recommended": "keep",
    "opt-in": "keep, as an option",
    "rejected": "revert",
    "deferred": "undecided",
}
SETTING_ADVICE: dict[Status, str] = {
    "recommended": "make it the default",
    "opt-in": "offer it as an option",
    "rejected": "do not use it",
    "deferred": "undecided",
}
GATES: dict[GateOutcome, tuple[str, str]] = {
    "failed": ("failed", "it, or some of its requests, did not run through"),
    "quality": ("failed", "quality"),
    "slower": ("failed", "a proven slowdown"),
    "no-evidence": ("cannot tell", "evidence is missing"),
    "noisy": ("cannot tell", "the interval allows a slowdown, but does not prove one"),
    "passed": ("passed", ""),
}
"""The answer, and why."""


def told(effect: Effect, findings: Iterable[Finding]) -> list[str]:
    return list(dict.fromkeys(map(explain, having(effect, findings))))


def costs(verdict: Verdict) -> list[str]:
    return told("price", verdict.findings)


def notes(verdict: Verdict) -> list[str]:
    return told("note", verdict.findings)


def quality_cost(verdict: Verdict) -> str:
    return wording.listing(quality_costs(verdict.checks), MOST_CLAUSES)


def warnings(subject: Summary | Decision) -> list[str]:
    return told("warning", subject.findings)


def stop_advice(decision: Decision) -> str:
    return " ".join(told("stop", decision.findings))


def all_warnings(decision: Decision) -> list[str]:
    """The result's warnings, then each variant's. One that several variants share is given once."""
    owners: dict[str, list[str]] = {}
    for summary in decision.summaries:
        for warning in warnings(summary):
            owners.setdefault(warning, []).append(summary.name)
    return warnings(decision) + [f"{wording.listing(names, 3)}: {warning}" for warning, names in owners.items()]


def grounded(manifest: Manifest, verdict: Verdict) -> dict[str, Finding]:
    """Each reason, with the finding behind it. The one that gave the status comes first."""
    if recorded := having("reason", verdict.findings):
        return {explain(finding): finding for finding in recorded}
    found: dict[str, Finding] = {}
    for ground in rule.grounds(verdict.findings):
        text = _reason(manifest, verdict, ground)
        found.setdefault(text if text.endswith((".", "?", "!")) else f"{text}.", ground)
    return found


def reasons(manifest: Manifest, verdict: Verdict) -> list[str]:
    return list(grounded(manifest, verdict))


def _says_the_same(a: Delta, b: Delta) -> bool:
    """As a slower mean step, median step and rate do."""
    of_speed = not MEASURES[a.measure].resource and not MEASURES[b.measure].resource
    return of_speed and a.case == b.case and 1 / MARGIN < a.gain.estimate / b.gain.estimate < MARGIN


def _clauses(findings: list[Finding]) -> str:
    """Of deltas that say the same, that of the whole step is told, or else the first."""
    deltas = [each.shift for each in findings if isinstance(each, Regression | SecondaryGain)]
    deltas.sort(key=lambda delta: delta.measure not in WHOLE_STEP)
    untold = [delta for index, delta in enumerate(deltas) if any(_says_the_same(delta, d) for d in deltas[:index])]
    kept = [each for each in findings if not (isinstance(each, Regression | SecondaryGain) and each.shift in untold)]
    return wording.listing(list(dict.fromkeys(map(explain, kept))), MOST_CLAUSES)


def _reason(manifest: Manifest, verdict: Verdict, ground: Finding) -> str:
    but = f", but {_clauses(having('price', verdict.findings))}" if costs(verdict) else ""
    in_quality = f". Its cost in quality: {given_up}" if verdict.kept and (given_up := quality_cost(verdict)) else ""
    match ground:
        case ClearsBar() if verdict.status == "recommended":
            worse = any(delta.gain.estimate < 1 and delta.moved for delta in verdict.moved)
            cost = f"no cost past {MARGIN - 1:.0%}" if worse else "no measured cost"
            excused = next((delta for delta in verdict.moved if delta.proven_worse), None)
            cost = f". Its {movement(excused)}, which is allowed" if excused else "" if in_quality else f" with {cost}"
            undo = "; to undo it" if excused or in_quality else ". To undo it"
            return f"{explain(ground)}{cost}{in_quality}{undo}, go back to {_fallback(ground, verdict)}"
        case ClearsBar() | OnlyItFits():
            return explain(ground) + but + in_quality
        case SecondaryGain() | MeetsGoal():  # all of them in one sentence
            gains = _clauses([each for each in verdict.findings if isinstance(each, SecondaryGain | MeetsGoal)])
            if having("win", verdict.findings):
                return f"The {gains}"
            speedup = gain(verdict.speedup, manifest.target == "capacity")
            return f"The {gains}, at a {speedup}{but}{in_quality}"
    return _with_case(manifest, ground)


def _fallback(win: ClearsBar, verdict: Verdict) -> str:
    if win.fallback:
        return f"the baseline ({wording.settings(win.fallback)})"
    return "the baseline" if verdict.against == BASELINE else verdict.against


def _with_case(manifest: Manifest, finding: Finding) -> str:
    if isinstance(finding, CheckFinding) and len(manifest.all_cases) > 1:
        return f"{explain(finding)} (case {finding.case})"
    return explain(finding)


def gate_outcome(outcome: GateOutcome) -> str:
    return ": ".join(filter(None, GATES[outcome]))


def gate_reason(manifest: Manifest, verdict: Verdict) -> str:
    finding = verdict.gate.finding
    if isinstance(finding, Speed):  # the bar for a win is not the gate's
        return f"The speedup is {wording.speedup(finding.speedup)}"
    return _with_case(manifest, finding)


def against_its_parent(verdict: Verdict) -> AgainstItsParent | None:
    return next((finding for finding in verdict.findings if isinstance(finding, AgainstItsParent)), None)


def advice(variant: Variant, verdict: Verdict) -> str:
    """A revert gains nothing over the commit that it goes back to, and is right all the same."""
    if verdict.gate.outcome == "slower" and (parent := against_its_parent(verdict)) and not parent.slower:
        return "the slowdown came earlier"
    return "keep, as a revert" if verdict.against in variant.restores else ADVICE[verdict.status]


def commit_line(manifest: Manifest, verdict: Verdict, measure: str) -> str:
    """A trailer for the commit's message."""
    speedup = verdict.speedup
    if not speedup or speedup.low is None or not speedup.above(1):
        return ""
    facts = [
        f"95% interval {wording.bounds(speedup)}",
        wording.count(speedup.rounds, "round"),
        wording.hardware(manifest.machine),
    ]
    name = wording.measure_name(verdict.measure or measure)
    if verdict.loads:
        name += f" at {list(verdict.loads)[-1]}"
    return f"Speedup: {wording.ratio(speedup.estimate)} in {name} ({'; '.join(facts)})"


def announcement(manifest: Manifest, verdict: Verdict) -> str:
    """While others are still being measured."""
    rounds = verdict.speedup.rounds if verdict.speedup else 0
    when = f" after {wording.count(rounds, 'round')}" if rounds and manifest.target != "capacity" else ""
    return f"{verdict.name}: {wording.STATUS[verdict.status]}{when}. {reasons(manifest, verdict)[0]}"


def pick(decision: Decision) -> str:
    """Where there was a choice to make."""
    if not decision.equals:
        return ""
    equals = wording.listing([decision.pick, *decision.equals])
    return (
        f"The pick is {decision.pick}. The speeds of {equals} cannot be told apart, "
        "so an exact change comes first, and then the one that changes least."
    )


def about_loads(manifest: Manifest, decision: Decision) -> str:
    """What goes with the table by load."""
    measures = [f"in {wording.measure_name(decision.measure)}"]
    measures += [f"for {v.name}, in {wording.measure_name(v.measure)}" for v in decision.candidates if v.measure]
    text = f"The verdicts go by {decision.load}. Speedups are {'; '.join(measures)}."
    if not manifest.policy.goal:
        return text
    text += f" The goal is {goal_in_words(manifest.policy.goal)}."
    parts = [
        f"for {summary.name}, {summary.load_met or ('none is settled' if summary.loads_unsettled else 'none')}"
        for summary in decision.summaries
        if summary.loads
    ]
    return f"{text} The heaviest load that meets the goal: {'; '.join(parts)}."


def rounds_made(result: Result) -> str:
    """Such as "5 rounds" or "3 to 10 rounds"."""
    manifest = result.manifest
    if not isinstance(manifest, Measured):
        return wording.count(1 + max((run.round for run in result.imported), default=0), "round")
    if not manifest.stops_early:
        return wording.count(manifest.rounds, "round")
    counts = {len({run.round for run in result.runs_of(v.name)}) for v in manifest.candidates or manifest.variants}
    if not (counts := counts - {0}):
        return "no rounds"
    return _span(counts, "round")


def _span(numbers: set[int], noun: str) -> str:
    most = wording.count(max(numbers), noun)
    return f"{min(numbers):,} to {most}" if len(numbers) > 1 else most


def pace_made(result: Result) -> str:
    """Such as "1 warm-up step and 8 measured steps". Cases may differ."""
    runs = [run for run in result.runs if run.purpose == "timed" and run.ok]
    if not runs:
        return "no finished step"
    warmup, steps = {len(run.steps) - len(run.measured) for run in runs}, {len(run.measured) for run in runs}
    return f"{_span(warmup, 'warm-up step')} and {_span(steps, 'measured step')}"


def confirmations_made(result: Result) -> str:
    runs = [run for run in result.runs if run.purpose == "confirm" and run.ok and run.variant != BASELINE]
    if not runs:
        return ""
    names = wording.listing(list(dict.fromkeys(run.variant for run in runs)))
    steps = _span({len(run.steps) for run in runs}, "step")
    return f"For a confirmation, {names} then ran alone and with no waits, for {steps}."
