"""Gathers what a result shows about each candidate, and applies the rule."""

from collections.abc import Iterator

from harness.analysis.insights import remarks
from harness.analysis.quality.checks import Check
from harness.analysis.quality.metrics import METRICS
from harness.analysis.timing.arm import Arm, Arms
from harness.analysis.timing.measures import deciding_measure
from harness.analysis.verdict import rule
from harness.analysis.verdict.comparison import Comparison
from harness.analysis.verdict.decision import Decision, Summary, Verdict
from harness.analysis.verdict.findings import KINDS
from harness.analysis.verdict.findings.base import Found
from harness.analysis.verdict.findings.lasting import Unconfirmed
from harness.analysis.verdict.gate import gate
from harness.analysis.verdict.interactions import interactions
from harness.analysis.verdict.pick import pick
from harness.analysis.verdict.standing import standing
from harness.records.finding import Finding
from harness.records.manifest import BASELINE, Manifest, Measured
from harness.records.remarks import Unsettled
from harness.records.result import Result
from harness.records.store import VERDICT, Store
from harness.stats.sequential import ANALYSES

FOUND = [kind for kind in KINDS.values() if issubclass(kind, Found)]


def decide(result: Result) -> Decision:
    manifest, arms = result.manifest, Arms(result)
    comparisons, verdicts = judge_all(arms)
    measure = _measure(arms)
    picked, equals = pick(comparisons, verdicts)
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
        findings=list(remarks.on_result(result, verdicts)),
    )


def _measure(arms: Arms) -> str:
    """Other tools' files may differ in what they give. What all of them have is preferred."""
    manifest = arms.result.manifest
    if reported := [set(benchmark.metrics) for benchmark in arms.result.benchmarks if benchmark.metrics]:
        known = set.intersection(*reported) or set.union(*reported)
    else:
        known = set(next(filter(None, (arms(variant.name).measures for variant in manifest.variants)), {}))
    return manifest.policy.measure or deciding_measure(manifest.target, known)


def judge_all(arms: Arms, *, provisional: bool = False) -> tuple[list[Comparison], list[Verdict]]:
    """In a chain, each commit is set against the last one kept. `provisional` takes confirmations for granted."""
    manifest, measure = arms.result.manifest, _measure(arms)
    comparisons: list[Comparison] = []
    if not manifest.is_chain:
        comparisons += [Comparison(arms, each, BASELINE, measure, (), comparisons) for each in manifest.candidates]
        return comparisons, [_judge(comparison, provisional) for comparison in comparisons]
    verdicts: list[Verdict] = []
    for variant in manifest.candidates:
        kept = [verdict.name for verdict in verdicts if verdict.kept and not variant.twin]
        comparisons.append(Comparison(arms, variant, [BASELINE, *kept][-1], measure, tuple(verdicts)))
        verdicts.append(_judge(comparisons[-1], provisional))
    return comparisons, verdicts


def _summarise(arm: Arm) -> Summary:
    findings = list(remarks.on_arm(arm))
    loads = {point.case: point.measures | point.counts for point in arm.sweep if _is_sweep(arm)}
    met = arm.load_met.case if loads and arm.load_met else ""
    goal = arm.result.manifest.policy.goal
    return Summary(
        name=arm.name,
        measures=arm.measures,
        stages_s=arm.stages_s,
        loads=loads,
        load_met=met,
        loads_unsettled=[point.case for point in arm.sweep if point.reaches(goal) and not point.meets(goal)],
        findings=findings,
    )


def _is_sweep(arm: Arm) -> bool:
    return len({point.weight for point in arm.sweep}) > 1 or bool(arm.sweep and arm.runs and arm.runs[0].served)


def _judge(comparison: Comparison, provisional: bool) -> Verdict:
    summary, manifest, stands = _summarise(comparison.candidate), comparison.manifest, None
    kinds = [kind for kind in FOUND if not (provisional and kind is Unconfirmed)]
    found = [finding for kind in kinds for finding in kind.in_comparison(comparison)]
    findings = [*summary.findings, *found, *remarks.on_comparison(comparison), *_from_checks(comparison.checks)]
    if isinstance(manifest, Measured) and manifest.stops_early:
        stands, rounds = standing(manifest, comparison, findings), comparison.confirmation.candidate.rounds
        if manifest.complete and rounds and (stands == "open" or stands == "hopeless"):
            findings.append(Unsettled(rounds=rounds, cause=stands))
        elif manifest.complete and stands == "at-last-look":
            findings.append(Unsettled(rounds=rounds, cause="last-look" if rounds < max(ANALYSES) else "no-more-looks"))
    in_cases = comparison.deltas if len(comparison.against.cases) > 1 else []
    return Verdict(
        **summary.model_dump(exclude={"findings"}),
        findings=rule.grounds_first(findings),
        status=rule.status(findings),
        gate=gate(findings),
        against=comparison.against.name,
        against_measures=comparison.against.measures,
        speedup=comparison.speedup,
        cases={delta.case: delta.gain for delta in in_cases if delta.case and delta.measure == comparison.measure},
        shifts=comparison.deltas + comparison.cold_deltas,
        moved=comparison.moved,
        cumulative=comparison.since(BASELINE).speedup if manifest.is_chain else None,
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


def stored_decision(store: Store, manifest: Manifest | None = None) -> Decision | None:
    """An unfinished result has none, and nor has one whose new limits were being saved when it was stopped."""
    decision = store.read(Decision, VERDICT) if store.decided else None
    if decision and decision.terms_digest and decision.terms_digest != (manifest or store.manifest()).terms_digest:
        return None
    return decision


def decision_of(store: Store, result: Result) -> Decision:
    """The one that it was stored with, or else today's."""
    return stored_decision(store, result.manifest) or decide(result)
