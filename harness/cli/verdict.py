"""`harness verdict`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from harness.console import Json
from harness.errors import InputError

ResultFolder = Annotated[Path, Argument(metavar="RESULT", help="A result's folder.", show_default=False)]
GATES = {
    "failed": "failed: it did not run through",
    "quality": "failed: quality",
    "slower": "failed: a proven slowdown",
    "no-evidence": "cannot tell: evidence is missing",
    "noisy": "cannot tell: the interval allows a slowdown, but does not prove one",
    "passed": "passed",
}


def verdict(
    result: ResultFolder,
    study: Annotated[
        Path | None,
        Option(metavar="FILE", help="Apply this study's limits, goals and approvals. Other edits need a new run."),
    ] = None,
    save: Annotated[
        bool, Option("--save", help="Store the new limits and verdict, so that the site shows them.")
    ] = False,
    gate: Annotated[
        bool, Option("--gate", help="Exit 1 on a proven slowdown, a failure, or missing evidence.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Decide again from stored records, without measuring."""
    import dataclasses

    from harness.analysis.decide import decide
    from harness.cli.display import print_decision
    from harness.measure.conclusion import conclude
    from harness.records.store import Store, kept_folder
    from harness.study.rejudge import with_terms_of

    store = Store.open(result)
    stored = store.load()
    if study:
        stored = dataclasses.replace(stored, manifest=with_terms_of(stored.manifest, study))
    if save:
        if not stored.manifest.complete:
            raise InputError(f"{result}: is unfinished; finish it with `harness run STUDY --resume`")
        store.save(stored.manifest)
        kept = Store(kept_folder() / stored.manifest.id)  # the site prefers this copy
        if kept.folder.is_dir():
            kept.save(with_terms_of(kept.manifest(), study) if study else kept.manifest())
            conclude(kept)
    decision = conclude(store) if save else decide(stored)
    if not gate:
        print_decision(stored.manifest, decision, store.folder, as_json)
        raise typer.Exit(decision.baseline_failed)
    judged = zip(stored.manifest.candidates, decision.candidates, strict=True)
    gates = {verdict.name: verdict.gate for variant, verdict in judged if not variant.hypothesis and not variant.twin}
    outcomes = {gate.outcome for gate in gates.values()} or {"no-evidence"}
    worst = next(outcome for outcome in GATES if outcome in outcomes)
    print_decision(stored.manifest, decision, store.folder, as_json, gate=GATES[worst].partition(":")[0])
    if not as_json:
        print(
            f"\nGate: {GATES[worst]}",
            *(f"{name}: {GATES[g.outcome]}. {g.reason}." for name, g in gates.items()),
            sep="\n  ",
        )
    raise typer.Exit(worst not in ("passed", "noisy"))
