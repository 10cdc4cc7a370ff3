"""Scores a finished result's stored outputs again, after a scorer has changed."""

import dataclasses

from harness.errors import InputError
from harness.records.result import Result
from harness.records.store import Store
from harness.runner import tensors
from harness.runner.progress import Display
from harness.runner.provenance import describe_source
from harness.runner.session import Session
from harness.study.plan import Plan


def scored_again(store: Store, result: Result, plan: Plan, display: Display) -> Result:
    """Nothing is stored."""
    stored, now, has_outputs = result.manifest.source, describe_source(plan), store.file("outputs").is_dir()
    imports_may_differ = has_outputs and bool(plan.scorers) and now.code_digest != stored.code_digest
    if now.scoring_digest == stored.scoring_digest and not imports_may_differ:
        return result
    if not has_outputs:
        raise InputError(
            f"{store.folder}: the study's scorers have changed, and this copy has no outputs to score; "
            "name the result under artifacts/"
        )
    if tensors.lacking(store, result):
        raise InputError(
            f"{store.folder}: its large tensors were not kept; score them with `harness run STUDY --resume`"
        )
    display.begin("Scoring the stored outputs again")
    session = Session(plan, store, display)
    try:
        quality = {each.path: each for each in (*result.quality, *session.scoring.scored_again(display))}
    finally:
        session.launcher.clean()
    source = stored.model_copy(update={"scoring_digest": now.scoring_digest})
    manifest = result.manifest.model_copy(update={"source": source})
    return dataclasses.replace(result, manifest=manifest, quality=list(quality.values()))
