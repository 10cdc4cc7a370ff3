"""Records the baseline's outputs, for later runs to be compared with."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError, JobError
from harness.quality.comparator import Comparators, Options
from harness.quality.extra import require_measure
from harness.quality.golden import Golden, GoldenCase, record_case
from harness.quality.kinds.frames import has_frames
from harness.quality.produced import Produced
from harness.records.manifest import BASELINE, Case
from harness.records.outputs import Outputs
from harness.records.run import RunKey
from harness.records.settings import effective
from harness.records.store import write_atomically
from harness.runner.process.launches import Launcher
from harness.runner.process.turns import run_alone
from harness.runner.process.worker import Worker
from harness.runner.progress import Display
from harness.runner.provenance import scrubber
from harness.study.plan import Plan, read_plan


@dataclass(frozen=True)
class Recording:
    file: Path
    cases: list[str]
    in_study: bool
    """Whether the study names a golden file already."""


def record_golden(study: Path, out: Path | None, display: Display) -> Recording:
    plan = read_plan(study, candidates_required=False)
    if plan.endpoints:
        raise InputError(f"{study}: a server's replies cannot be recorded; measure the two servers in one study")
    file = out or study.parent / (plan.study.golden or "golden.json")
    cases = {}
    with tempfile.TemporaryDirectory() as folder:
        launcher = Launcher(plan, Path(folder))
        for case in plan.cases:
            display.begin(f"Recording {case.name}")
            cases[case.name] = _record(plan, case, launcher, file, display)
    write_atomically(file, Golden(cases=cases).model_dump_json(exclude_defaults=True) + "\n")
    return Recording(file, list(cases), bool(plan.study.golden))


def _record(plan: Plan, case: Case, launcher: Launcher, file: Path, display: Display) -> GoldenCase:
    key = RunKey(variant=BASELINE, case=case.name, group="golden", purpose="check")
    ending = run_alone(launcher.launch(key, **launcher.accuracy_length(may_end_early=False)), display, Worker)
    if not ending.run.ok:
        display.say(ending.log)
        raise JobError(f"{plan.path}: the baseline failed ({ending.run.error}); try `harness run --debug baseline`")
    produced = Produced(ending.report.outputs, launcher.blobs)
    comparators = Comparators(Options())
    if not comparators.lacking(produced, Produced(Outputs(), produced.blobs)):
        raise JobError(f"{plan.path}: the workload gave no outputs; call probe.token, frames, tensor or text")
    if problem := comparators.unreadable(produced):
        raise JobError(f"{plan.path}: the baseline's output file {problem}")
    if has_frames(produced):
        require_measure()
    scrub = scrubber(plan)
    return record_case(
        file, case.name, produced, scrub(case.inputs), scrub(effective(plan.variants[0], ending.run, case))
    )
