"""Runs the user's scorers as it would a workload: they may crash, hang, print or need another interpreter."""

import dataclasses
import functools
import json
from collections.abc import Callable, Sequence
from pathlib import Path

from harness.privacy import Scrubber
from harness.quality.scorers import Pairs, Scorer, Scores
from harness.records.manifest import BASELINE
from harness.records.run import RunKey
from harness.runner.process.launches import Launch, Launcher
from harness.runner.process.reports import Ending
from harness.study.workload import WORKLOADS, Workload
from harness.worker.job import Job


def scorers_of(launcher: Launcher, run: Callable[[Launch], Ending], scrub: Scrubber) -> list[Scorer]:
    def call(function: Workload, sides: Sequence[Pairs]) -> list[Scores]:
        plan = launcher.plan
        launch = launcher.launch(RunKey(variant=BASELINE, case=plan.cases[0].name, group="scorer"))
        answers = Path(launch.job.scratch, "answers.json")
        folder, file = launcher.of_the_judge(plan.folder), function.file and launcher.of_the_judge(function.file)
        where = {"file": str(file or ""), "module": function.module, "function": function.function}
        job = Job(
            file=str(WORKLOADS / "scorer.py"),
            function="run",
            import_path=[str(folder)],
            keywords={**where, "sides": sides, "answers_file": str(answers)},
            steps=len(sides),
            scratch=launch.job.scratch,
        )
        ending = run(
            dataclasses.replace(
                launch, job=job, folder=folder, timeout_s=launch.timeout_s and launch.timeout_s * len(sides)
            )
        )
        if not ending.run.ok:
            return [scrub(f"its scorer failed ({ending.run.error})") for _ in sides]
        return [scrub(answer) if isinstance(answer, str) else answer for answer in json.loads(answers.read_bytes())]

    entries = launcher.plan.scorers.items()
    return [Scorer(name, each.output, each.takes, functools.partial(call, each.function)) for name, each in entries]
