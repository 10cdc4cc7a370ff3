"""A verdict's findings, joined into reasons, notes and warnings."""

from collections.abc import Iterable

from harness.analysis.finding import Effect, Finding, having
from harness.analysis.quality.findings import CheckFinding
from harness.analysis.timing.pairing import MARGIN
from harness.analysis.verdict import rule
from harness.analysis.verdict.decision import Decision, GateOutcome, Summary, Verdict
from harness.analysis.verdict.findings.speed import ClearsBar, Speed
from harness.analysis.verdict.findings.trades import OnlyItFits, SideGain
from harness.present import wording
from harness.present.findings import explain, gain
from harness.records.manifest import BASELINE, Manifest, Measured, Variant
from harness.records.policy import Status
from harness.records.result import Result

MOST_PRICES = 8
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


def prices(verdict: Verdict) -> list[str]:
    return told("price", verdict.findings)


def notes(verdict: Verdict) -> list[str]:
    return told("note", verdict.findings)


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


def reasons(manifest: Manifest, verdict: Verdict) -> list[str]:
    """The one that gave the status comes first."""
    if recorded := told("reason", verdict.findings):
        return recorded
    sentences = [_reason(manifest, verdict, ground) for ground in rule.grounds(verdict.findings)]
    return [text if text.endswith((".", "?", "!")) else f"{text}." for text in dict.fromkeys(sentences)]


def _reason(manifest: Manifest, verdict: Verdict, ground: Finding) -> str:
    but = f", but {wording.listing(prices(verdict), MOST_PRICES)}" if prices(verdict) else ""
    match ground:
        case ClearsBar() if verdict.status == "recommended":
            worse = any(shift.gain.estimate < 1 for shift in verdict.moved)
            cost = f"no cost past {MARGIN - 1:.0%}" if worse else "no measured cost"
            return f"{explain(ground)} with {cost}; the fallback is {_fallback(ground, verdict)}"
        case ClearsBar() | OnlyItFits():
            return explain(ground) + but
        case SideGain():  # all of them in one sentence
            gains = [explain(finding) for finding in verdict.findings if isinstance(finding, SideGain)]
            if having("win", verdict.findings):
                return f"The {wording.listing(gains)}"
            return f"The {wording.listing(gains)}, at a {gain(verdict.speedup, manifest.target == 'capacity')}{but}"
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


def advice(variant: Variant, verdict: Verdict) -> str:
    """A revert gains nothing over the commit that it goes back to, and is right all the same."""
    return "keep, as a revert" if verdict.against in variant.restores else ADVICE[verdict.status]


def commit_line(manifest: Manifest, verdict: Verdict, measure: str) -> str:
    """A trailer for the commit's message."""
    speedup = verdict.speedup
    if not speedup or speedup.low is None:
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
    parts = [f"{summary.name} at {summary.load_met or 'no load'}" for summary in decision.summaries if summary.loads]
    return f"{text} The heaviest load that meets the goal: {'; '.join(parts)}."


def rounds_made(result: Result) -> str:
    """Such as "5 rounds" or "3 to 10 rounds"."""
    manifest = result.manifest
    if not isinstance(manifest, Measured):
        return wording.count(1 + max((run.round for run in result.imported), default=0), "round")
    if manifest.stopping == "fixed":
        return wording.count(manifest.rounds, "round")
    counts = {len({run.round for run in result.runs_of(v.name)}) for v in manifest.candidates or manifest.variants}
    if not (counts := counts - {0}):
        return "no rounds"
    most = wording.count(max(counts), "round")
    return f"{min(counts)} to {most}" if len(counts) > 1 else most
