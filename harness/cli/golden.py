"""`harness golden`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from harness.cli.run import StudyFile
from harness.console import Json, print_json
from harness.errors import JobError


def golden(
    study: StudyFile,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="By default the study's `golden`, or golden.json beside it.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Record the baseline's tokens, frames and tensors, for later runs to be compared with."""
    import tempfile

    from harness.cli.display import ProgressDisplay
    from harness.measure.launches import Launcher
    from harness.measure.provenance import scrubber
    from harness.measure.rounds import run_alone
    from harness.quality.extra import require_measure
    from harness.quality.golden import Golden, record_case
    from harness.quality.produced import Produced
    from harness.records.manifest import BASELINE
    from harness.records.outputs import Outputs
    from harness.records.run import RunKey
    from harness.records.store import write_atomically
    from harness.study.plan import read_plan

    plan = read_plan(study, candidates_required=False)
    out = out or study.parent / (plan.study.golden or "golden.json")
    scrub, cases = scrubber(plan), {}
    with tempfile.TemporaryDirectory() as folder, ProgressDisplay() as progress:
        launcher = Launcher(plan, Path(folder))
        for index, case in enumerate(plan.cases):
            progress.begin(f"Recording {case.name}", 1, len(plan.cases) - index)
            ending = run_alone(
                launcher.launch(RunKey(variant=BASELINE, case=case.name, group="golden"), store=True), progress
            )
            if ending.outcome != "ok":
                print(ending.log, file=sys.stderr)
                raise JobError(
                    f"{study}: the baseline failed ({ending.run['error']}); try `harness run --debug baseline`"
                )
            produced = Produced(Outputs(**ending.outputs), launcher.blobs)
            if not produced.kinds():
                raise JobError(f"{study}: the workload gave no outputs; call probe.token, probe.frames or probe.tensor")
            if produced.has_frames:
                require_measure()
            facts = {**ending.run["defaults"], **plan.keywords(plan.variants[0], case), **ending.run["resolved"]}
            cases[case.name] = record_case(out, case.name, produced, scrub(case.inputs), scrub(facts))
    write_atomically(out, Golden(cases=cases).model_dump_json(exclude_defaults=True) + "\n")
    if as_json:
        return print_json({"golden": str(out), "cases": list(cases)})
    print(f"Recorded in {out}." + ("" if plan.study.golden else f" To use it, add `golden: {out.name}` to the study."))
