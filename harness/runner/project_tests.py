"""Runs the study's `tests` in a revision's copy, as it would a command that is measured."""

import dataclasses

from harness.records.run import RunKey
from harness.records.store import Store, write_atomically
from harness.runner import provenance
from harness.runner.process.launches import Launcher
from harness.runner.process.turns import run_alone
from harness.runner.process.worker import Worker
from harness.runner.progress import Display
from harness.study.plan import Plan
from harness.study.workload import WORKLOADS
from harness.worker.job import Job

LOG = "logs/tests.log"


def failure_of_tests(plan: Plan, store: Store, display: Display) -> str:
    """The last line that they printed, or how they ended. Empty if they pass, or there are none."""
    if not plan.study.tests:
        return ""
    display.begin("Running the tests")
    launch = Launcher(plan, store.folder).launch(
        RunKey(variant=plan.variants[-1].name, case=plan.cases[0].name, group="tests")
    )
    keywords = {"line": plan.study.tests}
    job = Job(
        file=str(WORKLOADS / "command.py"),
        function="check",
        keywords=keywords,
        warmup=0,
        steps=1,
        scratch=launch.job.scratch,
    )
    ending, scrub = run_alone(dataclasses.replace(launch, job=job), display, Worker), provenance.scrubber(plan)
    if ending.run.ok:
        return ""
    write_atomically(store.folder / LOG, scrub(ending.log))
    return scrub(ending.log.strip().rpartition("\n")[2][:200] or ending.run.error)
