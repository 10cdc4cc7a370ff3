"""Takes up a stored result again: under the study's present limits, and with more rounds where they could tell."""

import dataclasses

from harness.analysis.verdict.decide import decide
from harness.analysis.verdict.decision import Verdict
from harness.analysis.verdict.findings.lasting import Unconfirmed
from harness.errors import InputError
from harness.records.manifest import BASELINE, Manifest, Measured
from harness.records.run import Run
from harness.records.store import VERDICT, Store
from harness.runner.host.machine import free_memory_bytes
from harness.runner.provenance import scoring_digest, scrubber
from harness.runner.schedule.cold_starts import cold_starts
from harness.runner.schedule.singles import follow_ups
from harness.runner.schedule.state import Limits, State
from harness.runner.session import exclusive
from harness.stats.sequential import ANALYSES, next_analysis
from harness.study.plan import Plan
from harness.study.rejudge import Revision


def _wants_rounds(verdict: Verdict) -> bool:
    return verdict.standing == "open" or any(isinstance(finding, Unconfirmed) for finding in verdict.findings)


def _going_on(store: Store, manifest: Measured, plan: Plan) -> Measured:
    """Unfinished again, if any candidate can use more runs, or the outputs are to be scored again."""
    result = dataclasses.replace(store.load(), manifest=manifest)
    verdicts, limits = (
        decide(result).candidates,
        Limits(free_memory_bytes(), insist_on_control=bool(plan.study.control)),
    )
    state = State(result, limits)
    for_quality = manifest.source.scoring_digest != scoring_digest(plan) or any(follow_ups(state))
    standings = {verdict.standing for verdict in verdicts}
    changes: dict[str, object] = {}
    if "hopeless" in standings:
        changes["gives_up"] = False
    if "at-last-look" in standings and manifest.rounds < max(ANALYSES):
        changes |= {"rounds": next_analysis(manifest.rounds), "gives_up": False}
    if changes or for_quality or cold_starts(state) or any(map(_wants_rounds, verdicts)):
        return manifest.model_copy(update={**changes, "complete": False})
    return manifest


def resumed(store: Store, plan: Plan) -> Measured:
    """The manifest that resuming would store."""
    manifest = Revision(plan.document).applied_to(store.manifest())
    assert isinstance(manifest, Measured)
    manifest = manifest.model_copy(update={"budget_s": plan.study.budget_s, "control": scrubber(plan)(plan.control)})
    return _going_on(store, manifest, plan) if manifest.complete else manifest


def spoilt_runs(store: Store) -> list[Run]:
    """The baseline's failures, with the runs that they left unpaired. Running out of memory is a finding."""
    runs = store.read_all(Run, "runs")
    failed = [run for run in runs if run.variant == BASELINE and run.outcome not in ("ok", "out-of-memory")]
    failed = [run for run in failed if run.purpose in ("check", "timed", "confirm")]
    rounds = {(run.purpose, run.group, run.round) for run in failed if run.purpose != "check"}
    return [run for run in runs if run in failed or (run.purpose, run.group, run.round) in rounds]


def forget_the_baseline_s_failures(store: Store) -> None:
    """Their cause may have passed."""
    if spoilt := spoilt_runs(store):
        scores_again = any(run.purpose == "check" for run in spoilt)
        if not scores_again:
            require_outputs(store)
        update = {"complete": False, **({"checked": False} if scores_again else {})}
        store_resumed(store, store.manifest().model_copy(update=update))
        with exclusive(store):
            for run in spoilt:
                store.discard(run)


def store_resumed(store: Store, manifest: Manifest) -> None:
    """The verdict goes first, so that it never stands beside other limits or more runs than it was given for."""
    if manifest == store.manifest():
        return
    with exclusive(store):
        for name in (VERDICT, "summary.md"):
            store.file(name).unlink(missing_ok=True)
        store.save(manifest)


def require_outputs(store: Store) -> None:
    if not store.file("outputs").is_dir() and any(run.ok for run in store.read_all(Run, "runs")):
        raise InputError(
            f"{store.folder}: lacks the outputs that more rounds would be held to, as a kept copy does; "
            "resume the result under artifacts/, or run without --resume"
        )
