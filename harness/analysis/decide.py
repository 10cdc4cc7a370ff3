"""Gathers what a result shows about each candidate, and applies the rule."""

import shlex
from collections.abc import Iterator

from harness.analysis import campaign, cautions, ranks, trades
from harness.analysis.evidence import quality_checks
from harness.analysis.gate import gate
from harness.analysis.measures import largest_fit, mean_stages, steady, summarise
from harness.analysis.metrics import METRICS
from harness.analysis.pairing import Comparison, UnpairedComparison, gated_measure
from harness.analysis.rule import MIN_ROUNDS, RULE_VERSION, Findings, apply_rule
from harness.present import wording
from harness.records.base import slug
from harness.records.manifest import BASELINE, Manifest, Variant
from harness.records.result import Result
from harness.records.run import Run
from harness.records.verdict import Check, Decision, Interaction, Interval, Summary, Verdict

FAILURES = {"crashed": "crashed", "hung": "hung", "ended-early": "ended early", "out-of-memory": "ran out of memory"}


def decide(result: Result) -> Decision:
    manifest = result.manifest
    baseline = _summarise(result, manifest.baseline)
    summaries = [_summarise(result, variant) for variant in manifest.candidates]
    known = set(next((summary.measures for summary in [baseline, *summaries] if summary.measures), {}))
    if reported := [set(run.reported.metrics) for run in result.runs if run.reported and run.reported.metrics]:
        known = set.intersection(*reported) or set.union(*reported)
    measure = gated_measure(manifest.target, known)
    warnings = cautions.for_result(result.runs, manifest.machine.cores)
    if len(machines := sorted({wording.hardware(group.machine) for group in manifest.groups})) > 1:
        warnings.append(
            f"Its parts ran on unlike machines ({'; '.join(machines)}). Compare their ratios, not their times."
        )
    if not manifest.complete:
        warnings.append("This result is unfinished. Finish it with `harness run --resume`.")
    verdicts: list[Verdict] = []
    kept = baseline
    for variant, summary in zip(manifest.candidates, summaries, strict=True):
        verdicts.append(_judge(result, variant, summary, measure, baseline if variant.twin else kept, verdicts))
        if manifest.chain and verdicts[-1].status in campaign.KEPT:
            kept = summary
    tried = [v for made, v in zip(manifest.candidates, verdicts, strict=True) if not made.twin and not made.restores]
    return Decision(
        id=manifest.id,
        rule_version=RULE_VERSION,
        runs=len(result.runs),
        measure=measure,
        baseline=baseline,
        baseline_failed=bool(summaries or manifest.origin != "imported")
        and any(_baseline_failure(result, name) for name in [BASELINE, *(s.name for s in summaries)]),
        candidates=verdicts,
        interactions=list(_interactions(result, measure)),
        stop=campaign.stop_advice(tried, manifest.policy.min_speedup) if manifest.chain else "",
        warnings=warnings,
    )


def _interactions(result: Result, measure: str) -> Iterator[Interaction]:
    manifest = result.manifest
    for group in manifest.groups if any(len(variant.changed) == 2 for variant in manifest.candidates) else []:
        gains = {
            name: Comparison(result.runs_of(BASELINE, beside=name), result.runs_of(name), gating_cases(manifest)).gains(
                measure
            )
            for name in group.candidates
        }
        yield from campaign.interactions(manifest.candidates, gains)


def gating_cases(manifest: Manifest) -> list[str]:
    return [case.name for case in manifest.cases if not case.smoke]


def counted_runs(result: Result, variant: str) -> list[Run]:
    cases = gating_cases(result.manifest)
    return [run for run in result.runs_of(variant) if run.ok and run.case in cases]


def command_for(manifest: Manifest, variant: Variant) -> str:
    """Measures one candidate against the baseline, from the study's folder."""
    if manifest.chain:
        return manifest.command
    only = ["--twin"] if variant.twin else ["--only", variant.name]
    return shlex.join(["harness", "run", manifest.source.study, *only])


def failed_run(result: Result, variant: str) -> Run | None:
    """The run that costs a candidate its status. A smoke case counts only where the baseline gets through it."""
    cases = gating_cases(result.manifest)
    broken = {run.case for run in result.runs_of(BASELINE, beside=variant) if not run.ok} - set(cases)
    search = [run for run in result.runs_of(variant, purpose="capacity") if run.outcome != "out-of-memory"]
    return next((run for run in result.runs_of(variant) + search if not run.ok and run.case not in broken), None)


def _summarise(result: Result, variant: Variant) -> Summary:
    runs = counted_runs(result, variant.name)
    measures = summarise(runs, result.manifest.policy.goal.fps)
    if result.manifest.origin == "imported" and not result.manifest.candidates and len(result.manifest.cases) > 1:
        runs, measures = [], {}  # different benchmarks, which must not be averaged
    warnings = cautions.for_variant(variant, result.runs_of(variant.name)) + cautions.for_attention(result, variant)
    search = result.runs_of(variant.name, purpose="capacity")
    if (capacity := largest_fit(search)) is not None:
        measures["capacity"] = capacity
        if all(run.ok for run in search):
            warnings.append(f"The search ended at its maximum, {capacity}, so more may fit. Raise `capacity.max`.")
    return Summary(name=variant.name, measures=measures, stages_s=mean_stages(runs), warnings=warnings)


def _describe_failure(run: Run) -> str:
    where = f"at size {run.size}" if run.purpose == "capacity" else f"in round {run.round + 1}"
    if run.reported:
        return f"failed in {run.reported.file}: {run.error}"
    return f"{FAILURES[run.outcome]} {where}: {run.error.rstrip('.')} (see logs/{run.stem}.log)"


def _baseline_failure(result: Result, beside: str) -> str:
    cases = gating_cases(result.manifest)
    runs = result.runs_of(BASELINE, beside=beside) + result.runs_of(BASELINE, beside=beside, purpose="capacity")
    run = next((run for run in runs if run.outcome not in ("ok", "out-of-memory") and run.case in cases), None)
    return f"The baseline {_describe_failure(run)}" if run else ""


def _not_run(manifest: Manifest, variant: Variant) -> str:
    if variant.hypothesis:
        return "It is only a hypothesis so far; give it settings to measure it"
    if not variant.not_run:
        return ""
    return (
        f"It was not run here: {variant.not_run}. Run `{command_for(manifest, variant)}` where it can; that writes "
        f"result.json, runs/{slug(variant.name)}.*.json and summary.md to artifacts/{slug(manifest.name)}-<time>/"
    )


def _no_effect(variant: Variant, baseline: Variant, own: list[Run], theirs: list[Run]) -> str:
    """A setting had no effect if, in every case, it resolved to what the baseline used."""
    partners = {run.case: {**run.defaults, **baseline.settings, **run.resolved} for run in theirs if run.ok}
    for name, asked in variant.changed.items():
        pairs = [(run.resolved, partners[run.case]) for run in own if run.ok and run.case in partners]
        if pairs and all(name in a and name in b and cautions.same_setting(a[name], b[name]) for a, b in pairs):
            got = wording.setting(pairs[0][0][name])
            return (
                f"The setting {name}={wording.setting(asked)} did not take effect: it resolved to the baseline's {got}"
            )
    return ""


def _missing_timing(manifest: Manifest, comparison: Comparison, own: list[Run]) -> list[str]:
    rounds, missing = len(comparison.rounds), []
    if manifest.origin == "compared":
        return ["Only quality was compared; measure speed with `harness run`"]
    if not gating_cases(manifest):
        return ["Every case is a smoke case; add a short, static one that gates"]
    if not manifest.complete:
        missing.append("The result is unfinished; finish it with `harness run --resume`")
    elif manifest.quick:
        missing.append("A quick run never recommends; run the study without --quick")
    elif len({run.round for run in own}) < MIN_ROUNDS or 0 < rounds < MIN_ROUNDS:
        have = rounds or len({run.round for run in own})
        few = (
            f"One side has only {wording.count(have, 'file')}"
            if manifest.origin == "imported"
            else f"Only {wording.count(have, 'round')} ran"
        )
        missing.append(f"{few}; a verdict needs at least {MIN_ROUNDS}")
    if unequal := comparison.unequal_work():
        missing.append(f"The amounts of work are unequal ({unequal}); give both sides the same work")
    if manifest.origin != "imported" and (
        any(not pair.steps for pair in comparison.pairs) or any(not steady(run) for run in own)
    ):
        missing.append("No measured step came after the cache was full; raise `steps`")
    return missing


def _messages(manifest: Manifest, checks: list[Check], state: str) -> list[str]:
    """One for each metric and case, where a clip that is wrong everywhere would give a dozen."""
    first: dict[tuple[str, str], str] = {}
    for check in checks:
        if check.state == state:
            key = (check.metric if state == "fail" else check.message, check.case if state == "fail" else "")
            first.setdefault(key, f"{check.message} (case {check.case})" if len(manifest.cases) > 1 else check.message)
    return list(first.values())


def _tight_limits(checks: list[Check]) -> list[str]:
    tight = {
        f"The {metric.label} limit of {metric.text(check.limit)} is tighter than the baseline's own "
        f"{metric.text(check.floor)}."
        for check in checks
        if (metric := METRICS[check.metric]) and check.metric != "score"
        if check.limit is not None and check.floor is not None and not metric.meets(check.floor, check.limit)
    }
    return sorted(tight)


def _as_part_of_chain(manifest: Manifest, variant: Variant, earlier: list[Verdict]) -> Variant:
    """Quality is against the baseline, so after an approximate commit is kept, exact ones carry its error."""
    kept = {verdict.name for verdict in earlier if verdict.status in campaign.KEPT} & set(variant.contains)
    if any(other.terms.kind == "approximate" for other in manifest.candidates if other.name in kept):
        return variant.model_copy(update={"terms": variant.terms.model_copy(update={"kind": "approximate"})})
    return variant


def _foreign_code(runs: list[Run]) -> str:
    modules = sorted({name for run in runs for name in run.foreign_code})
    return (
        f"Code was loaded from outside the revision under test ({wording.listing(modules)}), "
        "as an editable install would "
        "have it; put the revision's own first, with a relative path such as `env: {PYTHONPATH: src}`"
    ) * bool(modules)


def _judge(
    result: Result, variant: Variant, summary: Summary, measure: str, against: Summary, earlier: list[Verdict]
) -> Verdict:
    manifest, name = result.manifest, variant.name
    cases = gating_cases(manifest)
    own, theirs = counted_runs(result, name), result.runs_of(BASELINE, beside=name)
    compare = UnpairedComparison if manifest.origin == "imported" else Comparison
    comparison = compare(result.runs_of(against.name, beside=name), own, cases)
    shift = comparison.shift(measure)
    speedup = shift.gain if shift else None
    capacity = largest_fit(result.runs_of(name, purpose="capacity"))
    room = largest_fit(result.runs_of(against.name, beside=name, purpose="capacity"))
    if capacity and room:
        speedup = Interval(estimate=capacity / room)
    failed = failed_run(result, name)
    checks = (
        quality_checks(result, _as_part_of_chain(manifest, variant, earlier))
        if (own and not failed) or manifest.origin == "compared"
        else []
    )
    fits_alone = bool(own) and any(run.outcome == "out-of-memory" and run.case in cases for run in theirs)
    missing = _missing_timing(manifest, comparison, own)
    if fits_alone and any(check.metric == "outputs" and check.state == "missing" for check in checks):
        missing.append("The baseline does not fit, so quality needs `golden` outputs or a smaller case")
    if fits_alone:  # cases that the baseline cannot run are vouched for by those that it can
        too_big = {run.case for run in theirs if run.outcome == "out-of-memory"}
        if any(check.case not in too_big and check.state == "pass" for check in checks):
            checks = [check for check in checks if check.case not in too_big or check.state != "missing"]
            missing = _missing_timing(manifest, comparison, own)
    mean = comparison.shift("mean_step_s")
    prices = [
        *trades.measured_prices(comparison, measure, cases),
        *trades.more_failures(theirs, own),
        *([] if variant.requires.gpus else trades.more_gpus(theirs, own)),
        *trades.declared_prices(variant, manifest.baseline),
        *(trades.missed_goals(manifest, own, capacity) if own else []),
    ]
    originals = {**(theirs[0].defaults if theirs else {}), **manifest.baseline.settings}
    undo = [f"{key}={wording.setting(originals[key])}" for key in variant.changed if key in originals]
    findings = Findings(
        not_run=_not_run(manifest, variant),
        baseline_failure=_baseline_failure(result, name),
        failure=f"It {_describe_failure(failed)}" if failed else "",
        no_effect=_foreign_code([*own, *theirs]) or _no_effect(variant, manifest.baseline, own, theirs),
        mixed=campaign.mixed_classes(variant),
        quality_failures=_messages(manifest, checks, "fail"),
        missing=missing + _messages(manifest, checks, "missing"),
        speedup=speedup,
        exact_ratio=measure == "capacity",
        mean_rise=trades.describe(mean) if mean and trades.proven_worse(mean) and measure != "capacity" else "",
        prices=prices,
        side_gains=trades.side_gains(comparison),
        fits_alone=fits_alone,
        fallback=f"the baseline ({', '.join(undo)})"
        if undo
        else "the baseline"
        if against.name == BASELINE
        else against.name,
    )
    status, reasons = apply_rule(findings, manifest.policy.min_speedup, variant.terms.lower)
    cumulative = Comparison(theirs, own, cases).shift(measure) if manifest.chain else None
    scaling = ranks.scaling(speedup, manifest.baseline, variant)
    gained = bool(speedup and speedup.low is not None and speedup.low > 1)
    rejected = [verdict.name for verdict in earlier if verdict.status == "rejected"]
    hints = [hint for quality in result.quality_of(name) if quality.frames for hint in quality.frames.hints]
    return Verdict(
        name=name,
        status=status,
        reasons=reasons,
        speedup=speedup,
        cases={case: s.gain for case in cases if len(cases) > 1 and (s := comparison.shift(measure, case))},
        against=against.name,
        cumulative=cumulative.gain if cumulative else None,
        scaling=scaling,
        notes=campaign.notes(variant, summary, against, comparison, gained, rejected) + ranks.notes(variant, scaling),
        gate=gate(findings, manifest.policy.min_speedup),
        prices=prices,
        measures=summary.measures,
        stages_s=summary.stages_s,
        checks=checks,
        warnings=[*summary.warnings, *_tight_limits(checks), *dict.fromkeys(hints)],
    )
