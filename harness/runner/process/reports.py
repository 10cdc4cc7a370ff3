"""What a worker handed in, as records."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Field

from harness.records.base import Record
from harness.records.outputs import Outputs
from harness.records.profile import Peaks
from harness.records.run import Run, RunKey
from harness.runner.process.launches import Launch


class Capture(Record):
    work: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """FLOPs and bytes, by stage. The empty name holds the whole step's."""
    likes: dict[str, str] = Field(default_factory=dict)
    peaks: Peaks | None = None


class Report(Record):
    run: Run
    outputs: Outputs = Outputs()
    span: tuple[float, float] = (0, 0)
    failed_at: float = 0
    capture: Capture = Capture()
    child_killed: bool = False
    loaded: list[str] = Field(default_factory=list)


def parse_report(text: str, key: RunKey) -> Report:
    document = json.loads(text)
    document["run"] |= key.model_dump()
    return Report.model_validate(document)


def read_reports(launch: Launch) -> list[Report | None]:
    """Each rank's. None for one that did not get that far."""
    paths = [Path(launch.job.report_path(rank)) for rank in range(launch.job.ranks)]
    return [parse_report(path.read_text("utf-8"), launch.key) if path.exists() else None for path in paths]


@dataclass(frozen=True)
class Ending:
    launch: Launch
    report: Report
    log: str = ""
    suspended: bool = False
    """We were stopped meanwhile, as by Ctrl-Z or a closed lid."""

    @property
    def run(self) -> Run:
        return self.report.run

    def revised(self, **changes: object) -> "Ending":
        """With other facts of its run."""
        report = self.report.model_copy(update={"run": self.run.model_copy(update=changes)})
        return replace(self, report=report)
