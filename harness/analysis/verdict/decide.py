"""Gathers what a result shows about each candidate, and applies the rule."""

from collections.abc import Iterator

from harness.analysis.finding import KINDS, Finding
from harness.analysis.quality.checks import Check
from harness.analysis.quality.metrics import METRICS
from harness.analysis.timing.arm import Arm, Arms
from harness.analysis.timing.measures import deciding_measure
from harness.analysis.verdict import rule
from harness.analysis.verdict.comparison import Comparison
from harness.analysis.verdict.decision import Decision, Summary, Verdict, stored_decision
from harness.analysis.verdict.findings.notes import DiminishingReturns
from harness.analysis.verdict.gate import gate
from harness.analysis.verdict.interactions import interactions
from harness.analysis.verdict.pick import pick
from harness.analysis.verdict.standing import standing, unsettled
from harness.analysis.verdict.stopping import has_looks
from harness.records.manifest import BASELINE, Manifest
from harness.records.result import Result
from harness.records.store import Store


def decide(result: Result) -> Decision:
    manifest, arms = result.manifest, Arms(result)
    measure = manifest.policy.measure or deciding_measure(manifest.target, _known_measures(arms))
    comparisons, verdicts = _judge_chain(arms, measure) if manifest.is_chain else _judge_each(arms, measure)
    picked, equals = pick(comparisons, verdicts)
    findings = [finding for kind in KINDS.values() for finding in kind.in_result(result)]
    if manifest.is_chain and _returns_diminish(manifest, verdicts):
        findings.append(DiminishingReturns(bar=manifest.policy.min_speedup))
    baselines = [arms(BASELINE, variant.name) for variant in manifest.variants]
    return Decision(
        id=manifest.id,
        terms_digest=result.manifest.terms_digest,
        rule_version=rule.RULE_VERSION,
        runs=result.run_count,
        measure=measure,
        load=arms(BASELINE).sweep[-1].load if _is_sweep(arms(BASELINE)) else "",
        baseline=_summarise(arms(BASELINE)),
        baseline_failed=not manifest.is_listing and any(baseline.breakdown for baseline in baselines),
        candidates=verdicts,
        pick=picked,
        equals=equals,
        interactions=list(interactions(arms, measure)),
        findings=findings,
    )


def _known_measures(arms: Arms) -> set[str]:
    """Other tools' files may differ in what they give. What all of them have is preferred."""
    result = arms.result
    if reported := [set(benchmark.metrics) for benchmark in result.benchmarks if benchmark.metrics]:
        return set.intersection(*reported) or set.union(*reported)
    measures = (arms(variant.name).measures for variant in result.manifest.variants)
    return set(next(filter(None, measures), {}))


def _judge_each(arms: Arms, measure: str) -> tuple[list[Comparison], list[Verdict]]:
    comparisons: list[Comparison] = []
    for variant in arms.result.manifest.candidates:
        baseline = arms(BASELINE, variant.name)
        comparisons.append(Comparison(arms(variant.name), baseline, baseline, measure, arms, rivals=comparisons))
    return comparisons, list(map(judge, comparisons))


def _judge_chain(arms: Arms, measure: str) -> tuple[list[Comparison], list[Verdict]]:
    """A fold over pairs: each commit is set against the last one kept."""
    comparisons: list[Comparison] = []
    verdicts: list[Verdict] = []
    last_kept = BASELINE
    for variant in arms.result.manifest.candidates:
        baseline = arms(BASELINE, variant.name)
        against = baseline if variant.twin else arms(last_kept, variant.name)
        comparisons.append(Comparison(arms(variant.name), baseline, against, measure, arms, tuple(verdicts)))
        verdicts.append(judge(comparisons[-1]))
        if verdicts[-1].kept:
            last_kept = variant.name
    return comparisons, verdicts


def _summarise(arm: Arm) -> Summary:
    findings = [finding for kind in KINDS.values() for finding in kind.in_arm(arm)]
    loads = {point.case: point.measures | point.counts for point in arm.sweep if _is_sweep(arm)}
    met = arm.load_met.case if loads and arm.load_met else ""
    return Summary(
        name=arm.name, measures=arm.measures, stages_s=arm.stages_s, loads=loads, load_met=met, findings=findings
    )


def _is_sweep(arm: Arm) -> bool:
    return len({point.weight for point in arm.sweep}) > 1 or bool(arm.sweep and arm.runs and arm.runs[0].served)


def judge(comparison: Comparison) -> Verdict:
    summary = _summarise(comparison.candidate)
    findings = [finding for kind in KINDS.values() for finding in kind.in_comparison(comparison)]
    findings = [*summary.findings, *findings, *_from_checks(comparison.checks)]
    stands = standing(comparison, findings) if has_looks(comparison.manifest) else None
    findings += unsettled(comparison, stands)
    cumulative = None
    if comparison.manifest.is_chain and (since_baseline := comparison.since(BASELINE).deciding):
        cumulative = since_baseline.gain
    measure, cases = comparison.deciding.measure if comparison.deciding else comparison.measure, {}
    if len(comparison.against.cases) > 1:
        cases = {shift.case: shift.gain for shift in comparison.shifts if shift.case and shift.measure == measure}
    return Verdict(
        name=summary.name,
        measures=summary.measures,
        stages_s=summary.stages_s,
        loads=summary.loads,
        load_met=summary.load_met,
        findings=rule.grounds_first(findings),
        status=rule.status(findings),
        gate=gate(findings),
        against=comparison.against.name,
        against_measures=comparison.against.measures,
        speedup=comparison.speedup,
        measure="" if measure == comparison.measure else measure,
        cases=cases,
        shifts=comparison.shifts + comparison.cold_shifts,
        moved=comparison.moved,
        cumulative=cumulative,
        scaling=comparison.scaling,
        checks=comparison.checks,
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
