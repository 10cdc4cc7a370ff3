"""Gathers what a result shows about each candidate, and applies the rule."""

from collections.abc import Iterator
from typing import NamedTuple

from harness.analysis.insights import remarks
from harness.analysis.insights.likeness import unlike
from harness.analysis.quality.checks import Check
from harness.analysis.quality.metrics import METRICS
from harness.analysis.timing.arm import Arm, Arms
from harness.analysis.timing.measures import deciding_measure
from harness.analysis.verdict import rule
from harness.analysis.verdict.cases import JudgedCase, figures_by_case, judge_case
from harness.analysis.verdict.comparison import Comparison
from harness.analysis.verdict.decision import Decision, Reference, Summary, Verdict
from harness.analysis.verdict.findings import KINDS
from harness.analysis.verdict.findings.base import Found
from harness.analysis.verdict.findings.evidence import BaselineFailed, Failed, NotRun, UnequalWork
from harness.analysis.verdict.findings.lasting import Unconfirmed
from harness.analysis.verdict.findings.parts import PastPeak
from harness.analysis.verdict.gate import gate
from harness.analysis.verdict.interactions import interactions
from harness.analysis.verdict.pick import Contest, pick
from harness.analysis.verdict.standing import standing
from harness.records.finding import Finding
from harness.records.manifest import BASELINE, Manifest, Measured
from harness.records.remarks import Unsettled
from harness.records.result import Result
from harness.records.store import VERDICT, Store
from harness.stats.sequential import ANALYSES

FOUND = [kind for kind in KINDS.values() if issubclass(kind, Found)]


class Judgement(NamedTuple):
    """Of one variant other than the baseline. A reference's verdict only steers the schedule."""

    comparison: Comparison
    verdict: Verdict
    cases: dict[str, JudgedCase]


def decide(result: Result) -> Decision:
    manifest, arms = result.manifest, Arms(result)
    judged, measure = judge_all(arms), _measure(arms)
    own = [each for each in judged if not each.comparison.variant.reference]
    verdicts = [each.verdict for each in own]
    picked, equals = pick([each.comparison for each in own], verdicts)
    baselines = [arms(BASELINE, variant.name) for variant in manifest.variants]
    baseline = _summarise(arms(BASELINE))
    timed = [case for case in _cases(arms) if any(sample.case == case for sample in arms(BASELINE).samples)]
    contest = Contest({case: {each.verdict.name: each.cases[case] for each in own} for case in timed})
    return Decision(
        id=manifest.id,
        terms_digest=result.manifest.terms_digest,
        rule_version=rule.RULE_VERSION,
        runs=result.run_count,
        measure=measure,
        load=arms(BASELINE).sweep[-1].load if _is_sweep(arms(BASELINE)) else "",
        baseline=baseline.model_copy(update={"by_case": figures_by_case(arms(BASELINE), _cases(arms), measure)}),
        baseline_failed=not manifest.is_listing and any(baseline.breakdown for baseline in baselines),
        candidates=verdicts,
        pick=picked,
        equals=equals,
        picks=contest.picks if _cases(arms) else dict.fromkeys(manifest.gating_cases if picked else (), picked),
        winners=contest.winners,
        crossovers=contest.crossovers(manifest),
        references=[_reference(each, arms(picked or BASELINE)) for each in judged[len(own) :]],
        interactions=list(interactions(arms, measure)),
        findings=list(remarks.on_result(result, verdicts)),
    )


def _cases(arms: Arms) -> list[str]:
    """Those that are judged one by one. A commit is kept or not, and a capacity is of all cases together."""
    manifest = arms.result.manifest
    return [] if manifest.is_chain or manifest.is_listing or _measure(arms) == "capacity" else arms(BASELINE).cases


def _reference(judged: Judgement, ours: Arm) -> Reference:
    verdict, by_case, obstacles = judged.verdict, {}, (NotRun, BaselineFailed, Failed, UnequalWork, PastPeak)
    obstacle = next((finding for finding in verdict.findings if isinstance(finding, obstacles)), None)
    for case, figures in verdict.by_case.items():
        by_case[case] = figures.model_copy(update={"status": None, "finding": obstacle})
    return Reference(
        **_summarise(judged.comparison.candidate).model_dump(exclude={"findings", "by_case"}),
        findings=list(remarks.on_arm(judged.comparison.candidate)),
        by_case=by_case,
        speedup=None if obstacle else verdict.speedup,
        checks=verdict.checks,
        obstacle=obstacle,
        unlike=unlike(ours, judged.comparison.candidate),
    )


def _measure(arms: Arms) -> str:
    """Other tools' files may differ in what they give. What all of them have is preferred."""
    manifest = arms.result.manifest
    if reported := [set(benchmark.metrics) for benchmark in arms.result.benchmarks if benchmark.metrics]:
        known = set.intersection(*reported) or set.union(*reported)
    else:
        known = set(next(filter(None, (arms(variant.name).measures for variant in manifest.variants)), {}))
    return manifest.policy.measure or deciding_measure(manifest.target, known)


def judge_all(arms: Arms, *, provisional: bool = False) -> list[Judgement]:
    """In a chain, each commit is set against the last one kept. `provisional` takes confirmations for granted."""
    manifest, measure, cases = arms.result.manifest, _measure(arms), _cases(arms)
    kinds = [kind for kind in FOUND if not (provisional and kind is Unconfirmed)]
    if not manifest.is_chain:
        family: list[Comparison] = []
        family += [Comparison(arms, each, BASELINE, measure, (), family) for each in manifest.variants[1:]]
        in_cases: list[Comparison] = []  # all candidates in all cases share one alpha
        in_cases += [each.in_case(case, in_cases) for each in family for case in cases if len(cases) > 1]
        return [_judge(each, kinds, [part for part in in_cases if part.overall is each]) for each in family]
    judged: list[Judgement] = []
    for variant in manifest.candidates:
        verdicts = tuple(each.verdict for each in judged)
        kept = [verdict.name for verdict in verdicts if verdict.kept and not variant.twin]
        judged.append(_judge(Comparison(arms, variant, [BASELINE, *kept][-1], measure, verdicts), kinds, []))
    return judged


def _summarise(arm: Arm) -> Summary:
    findings = list(remarks.on_arm(arm))
    loads = {point.case: point.measures | point.counts for point in arm.sweep if _is_sweep(arm)}
    met = arm.load_met.case if loads and arm.load_met else ""
    goal = arm.result.manifest.policy.goal
    return Summary(
        name=arm.name,
        measures=arm.own_measures,
        stages_s=arm.stages_s,
        loads=loads,
        load_met=met,
        loads_unsettled=[point.case for point in arm.sweep if point.reaches(goal) and not point.meets(goal)],
        findings=findings,
    )


def _is_sweep(arm: Arm) -> bool:
    return len({point.weight for point in arm.sweep}) > 1 or bool(arm.sweep and arm.runs and arm.runs[0].served)


def _judge(comparison: Comparison, kinds: list[type[Found]], in_cases: list[Comparison]) -> Judgement:
    summary, manifest, stands = _summarise(comparison.candidate), comparison.manifest, None
    found = [finding for kind in kinds for finding in kind.in_comparison(comparison)]
    findings = [*summary.findings, *found, *remarks.on_comparison(comparison), *_from_checks(comparison.checks)]
    cases = {each.case: judge_case(each, kinds, findings) for each in in_cases}
    findings += [gain for each in cases.values() for gain in each.gain_beside(findings)]
    if isinstance(manifest, Measured) and manifest.stops_early:
        stands, rounds = standing(manifest, comparison, findings), comparison.confirmation.candidate.rounds
        if manifest.complete and manifest.of_functions and stands not in ("settled", "ruled-out"):
            findings.append(Unsettled(rounds=rounds, cause="functions"))
        elif manifest.complete and rounds and (stands == "open" or stands == "hopeless"):
            findings.append(Unsettled(rounds=rounds, cause=stands))
        elif manifest.complete and stands == "at-last-look":
            findings.append(Unsettled(rounds=rounds, cause="last-look" if rounds < max(ANALYSES) else "no-more-looks"))
        stands = standing(manifest, comparison, findings, list(cases.values()))
    deltas = comparison.deltas if len(comparison.against.cases) > 1 else []
    speedups = {delta.case: delta.gain for delta in deltas if delta.case and delta.measure == comparison.measure}
    speedups |= {case: each.comparison.speedup for case, each in cases.items() if each.comparison.speedup}
    cases = cases or {case: JudgedCase(comparison, findings) for case in _cases(comparison.arms)}
    verdict = Verdict(
        **summary.model_dump(exclude={"findings", "by_case"}),
        by_case={case: each.record for case, each in cases.items()},
        findings=rule.grounds_first(findings),
        status=rule.status(findings),
        gate=gate(findings),
        against=comparison.against.name,
        against_measures=comparison.against.own_measures,
        speedup=comparison.speedup,
        cases=speedups,
        shifts=comparison.deltas + comparison.cold_deltas,
        moved=comparison.moved,
        cumulative=comparison.since(BASELINE).speedup if manifest.is_chain else None,
        scaling=comparison.scaling,
        checks=comparison.checks,
        standing=stands,
    )
    return Judgement(comparison, verdict, cases)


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
