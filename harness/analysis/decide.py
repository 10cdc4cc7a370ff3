"""Gathers what a result shows about each candidate, and applies the rule."""

from collections.abc import Iterator

from harness.analysis import rule
from harness.analysis.checks import Check
from harness.analysis.findings.base import KINDS, Finding
from harness.analysis.findings.notes import DiminishingReturns
from harness.analysis.gate import gate
from harness.analysis.interactions import interactions
from harness.analysis.measures import deciding_measure
from harness.analysis.metrics import METRICS
from harness.analysis.pick import pick
from harness.analysis.side import Side, Sides
from harness.analysis.standing import standing, unsettled
from harness.analysis.stopping import has_looks
from harness.analysis.trial import Trial
from harness.analysis.verdict import Decision, Summary, Verdict, stored_decision
from harness.records.manifest import BASELINE, Manifest
from harness.records.result import Result
from harness.records.store import Store


def decide(result: Result) -> Decision:
    manifest, sides = result.manifest, Sides(result)
    measure = manifest.policy.measure or deciding_measure(manifest.target, _known_measures(sides))
    trials, verdicts = _judge_chain(sides, measure) if manifest.is_chain else _judge_each(sides, measure)
    picked, equals = pick(trials, verdicts)
    findings = [finding for kind in KINDS.values() for finding in kind.in_result(result)]
    if manifest.is_chain and _returns_diminish(manifest, verdicts):
        findings.append(DiminishingReturns(bar=manifest.policy.min_speedup))
    baselines = [sides(BASELINE, variant.name) for variant in manifest.variants]
    return Decision(
        id=manifest.id,
        terms_digest=result.manifest.terms_digest,
        rule_version=rule.RULE_VERSION,
        runs=result.run_count,
        measure=measure,
        load=sides(BASELINE).sweep[-1].load if _is_sweep(sides(BASELINE)) else "",
        baseline=_summarise(sides(BASELINE)),
        baseline_failed=not manifest.is_listing and any(baseline.breakdown for baseline in baselines),
        candidates=verdicts,
        pick=picked,
        equals=equals,
        interactions=list(interactions(sides, measure)),
        findings=findings,
    )


def _known_measures(sides: Sides) -> set[str]:
    """Other tools' files may differ in what they give. What all of them have is preferred."""
    result = sides.result
    if reported := [set(benchmark.metrics) for benchmark in result.benchmarks if benchmark.metrics]:
        return set.intersection(*reported) or set.union(*reported)
    measures = (sides(variant.name).measures for variant in result.manifest.variants)
    return set(next(filter(None, measures), {}))


def _judge_each(sides: Sides, measure: str) -> tuple[list[Trial], list[Verdict]]:
    trials: list[Trial] = []
    for variant in sides.result.manifest.candidates:
        baseline = sides(BASELINE, variant.name)
        trials.append(Trial(sides(variant.name), baseline, baseline, measure, sides, rivals=trials))
    return trials, list(map(judge, trials))


def _judge_chain(sides: Sides, measure: str) -> tuple[list[Trial], list[Verdict]]:
    """A fold over pairs: each commit is set against the last one kept."""
    trials: list[Trial] = []
    verdicts: list[Verdict] = []
    last_kept = BASELINE
    for variant in sides.result.manifest.candidates:
        baseline = sides(BASELINE, variant.name)
        against = baseline if variant.twin else sides(last_kept, variant.name)
        trials.append(Trial(sides(variant.name), baseline, against, measure, sides, tuple(verdicts)))
        verdicts.append(judge(trials[-1]))
        if verdicts[-1].kept:
            last_kept = variant.name
    return trials, verdicts


def _summarise(side: Side) -> Summary:
    findings = [finding for kind in KINDS.values() for finding in kind.in_side(side)]
    loads = {point.case: point.measures | point.counts for point in side.sweep if _is_sweep(side)}
    met = side.load_met.case if loads and side.load_met else ""
    return Summary(
        name=side.name, measures=side.measures, stages_s=side.stages_s, loads=loads, load_met=met, findings=findings
    )


def _is_sweep(side: Side) -> bool:
    return len({point.weight for point in side.sweep}) > 1 or bool(side.sweep and side.runs and side.runs[0].served)


def judge(trial: Trial) -> Verdict:
    summary = _summarise(trial.candidate)
    findings = [finding for kind in KINDS.values() for finding in kind.in_trial(trial)]
    findings = [*summary.findings, *findings, *_from_checks(trial.checks)]
    stands = standing(trial, findings) if has_looks(trial.manifest) else None
    findings += unsettled(trial, stands)
    cumulative = None
    if trial.manifest.is_chain and (since_baseline := trial.since(BASELINE).deciding):
        cumulative = since_baseline.gain
    measure, cases = trial.deciding.measure if trial.deciding else trial.measure, {}
    if len(trial.against.cases) > 1:
        cases = {shift.case: shift.gain for shift in trial.shifts if shift.case and shift.measure == measure}
    return Verdict(
        name=summary.name,
        measures=summary.measures,
        stages_s=summary.stages_s,
        loads=summary.loads,
        load_met=summary.load_met,
        findings=rule.grounds_first(findings),
        status=rule.status(findings),
        gate=gate(findings),
        against=trial.against.name,
        against_measures=trial.against.measures,
        speedup=trial.speedup,
        measure="" if measure == trial.measure else measure,
        cases=cases,
        shifts=trial.shifts + trial.cold_shifts,
        moved=trial.moved,
        cumulative=cumulative,
        scaling=trial.scaling,
        checks=trial.checks,
        standing=stands,
    )


def _from_checks(checks: list[Check]) -> Iterator[Finding]:
    """A clip that is wrong everywhere would give a dozen, and a missing call the same one in every case."""
    seen, order = set(), list(METRICS)
    failed = sorted((c for c in checks if c.state == "fail"), key=lambda c: (order.index(c.metric), c.slack))
    for check in failed + [check for check in checks if check.state != "fail"]:
        if not check.finding or check.state == "shown":
            continue
        if check.state == "fail":
            subject = f"{check.metric} {check.case}"
        else:
            subject = check.finding.model_dump_json(exclude={"case"})
        if subject not in seen:
            seen.add(subject)
            yield check.finding


def _returns_diminish(manifest: Manifest, verdicts: list[Verdict]) -> bool:
    """Only changes that ran and kept the output say anything about what is left to gain."""
    small = []
    for variant, verdict in zip(manifest.candidates, verdicts, strict=True):
        sound = verdict.gate.outcome not in ("failed", "quality", "no-evidence")
        if verdict.speedup and sound and not variant.twin and not variant.restores:
            small.append(not verdict.kept and verdict.speedup.estimate < manifest.policy.min_speedup)
    return small[-2:] == [True, True]


def decision_of(store: Store, result: Result) -> Decision:
    """The one that it was stored with, or else today's."""
    return stored_decision(store, result.manifest) or decide(result)
