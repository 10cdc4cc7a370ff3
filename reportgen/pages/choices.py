"""What a card says of each thing to run: the change, its cost, the goal, and the command."""

from dataclasses import dataclass

from harness.analysis.verdict.decision import Summary, Verdict
from harness.present import goals, verdicts, wording
from harness.present.quality.checks import quality_costs
from harness.present.usage import Change, Usage, changes, in_brief, usage
from harness.records.manifest import BASELINE
from reportgen.catalogue.answers import Answer
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Model


@dataclass(frozen=True)
class Choice:
    summary: Summary
    changes: list[Change]
    cost: str
    goal: str
    usage: Usage


def _cost(entry: Entry, verdict: Verdict) -> str:
    told = [*verdicts.costs(verdict), *quality_costs(verdict.checks)]
    if entry.manifest.variant(verdict.name).terms.kind == "approximate" and not told:
        told = ["the output changes, within its limits"]
    for delta in verdict.moved if verdict.status == "recommended" else ():
        if delta.gain.estimate < 1 and delta.moved:  # earlier rules listed some that had not
            before, after = (wording.measure(delta.measure, value) for value in (delta.baseline, delta.candidate))
            where = f" in case {delta.case}" if len(verdict.cases) > 1 and delta.case else ""
            told.append(f"{wording.measure_name(delta.measure)} goes from {before} to {after}{where}")
    if verdict.status == "opt-in" and not verdicts.costs(verdict):
        return verdicts.reasons(entry.manifest, verdict)[0]
    cost = wording.listing(told, 4) or "nothing that was measured got worse"
    return f"{cost[0].upper()}{cost[1:]}."


def choice(entry: Entry, summary: Summary, known: Usage | None = None) -> Choice:
    arm, goal = entry.arm(summary.name), entry.manifest.policy.goal
    cost = _cost(entry, summary) if isinstance(summary, Verdict) else ""
    standing = goals.standing(summary, goal) if goal and summary.measures else ""
    return Choice(summary, changes(arm, entry.arm(BASELINE)), cost, standing, known or usage(arm))


def about_the_baseline(answer: Answer) -> str:
    """What it is, and what was set against it."""
    manifest, baseline = answer.entry.manifest, answer.entry.manifest.baseline
    changed = {name for variant in manifest.candidates for name in variant.changed}
    defaults = {name: value for name, value in answer.entry.arm(BASELINE).settings.items() if name in changed}
    facts = [baseline.revision and f"commit {baseline.revision[:8]}", wording.settings(baseline.settings | defaults)]
    tried = [
        variant.name for variant in manifest.candidates if not (variant.hypothesis or variant.not_run or variant.twin)
    ]
    sentences = [f"The baseline is {', with '.join(filter(None, facts))}."] if any(facts) else []
    return " ".join([*sentences, *([f"Tried here: {wording.listing(tried, 6)}."] if tried else [])])


def not_tried(model: Model, answer: Answer) -> list[str]:
    """So that nobody takes the lack of a gain for proof that these bring none."""
    own = [each.entry for each in model.judged if each.entry.use == answer.entry.use]
    tried = {in_brief(v, e.manifest.baseline) for e in own for v in e.manifest.candidates if not v.not_run}
    names = [variant.name for variant in answer.entry.manifest.candidates if variant.hypothesis or variant.not_run]
    for other in (use.answer for use in model.uses if use.answer.pick and not use.answer.entry.manifest.is_chain):
        is_alike = other.entry.manifest.target == answer.entry.manifest.target
        if is_alike and in_brief(other.variant, other.entry.manifest.baseline) not in tried:
            names.append(f"{other.variant.name} (the pick of {other.entry.manifest.name} on {other.entry.hardware})")
    return names + answer.entry.manifest.report.untested
