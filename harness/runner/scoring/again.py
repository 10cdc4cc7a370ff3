"""Scores a finished result's stored outputs again, after a scorer has changed."""

import dataclasses

from harness.errors import InputError
from harness.records.result import Result
from harness.records.store import Store
from harness.runner.progress import Display
from harness.runner.provenance import scoring_digest
from harness.runner.session import Session
from harness.study.plan import Plan


def scored_again(store: Store, result: Result, plan: Plan, display: Display) -> Result:
    """Nothing is stored."""
    if (digest := scoring_digest(plan)) == result.manifest.source.scoring_digest:
        return result
    if not store.file("outputs").is_dir():
        raise InputError(
            f"{store.folder}: the study's scorers have changed, and this copy has no outputs to score; "
            "name the result under artifacts/"
        )
    display.begin("Scoring the stored outputs again", 0, 0)
    session = Session(plan, store, display)
    try:
        quality = {each.path: each for each in (*result.quality, *session.scoring.scored_again(display))}
    finally:
        session.launcher.clean()
    source = result.manifest.source.model_copy(update={"scoring_digest": digest})
    manifest = result.manifest.model_copy(update={"source": source})
    return dataclasses.replace(result, manifest=manifest, quality=list(quality.values()))
