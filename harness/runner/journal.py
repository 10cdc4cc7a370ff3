"""The runs of a result that is being measured. Each is on disk before the next begins."""

import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.importers.reading import read_file
from harness.privacy import Scrubber
from harness.records.base import digest
from harness.records.manifest import Measured
from harness.records.quality import OutputComparison, Quality
from harness.records.result import Result
from harness.records.run import Environment, Reported, Run
from harness.records.store import Store, write_atomically
from harness.runner.host.monitor import GpuMonitor
from harness.runner.process.reports import Ending

FREE_TEXT = {"error", "defaults", "resolved", "warnings", "environment"}
PRINTED = "what it printed"
NO_PART_OF_THE_DIGEST = {"pieces", "scores", "score_sizes", "logits", "rounding", "divergences", "loop_end", "steps"}


class Journal:
    def __init__(self, store: Store, scrub: Scrubber, result_name: str = "") -> None:
        self.store, self._scrub, self._result_name = store, scrub, result_name
        self._manifest = store.manifest()
        self.runs = {run.stem: run for run in store.read_all(Run, "runs")}
        self._quality = {quality.path: quality for quality in store.read_all(Quality, "quality")}

    @property
    def manifest(self) -> Measured:
        assert isinstance(self._manifest, Measured)
        return self._manifest

    @property
    def result(self) -> Result:
        return Result(self._manifest, list(self.runs.values()), list(self._quality.values()))

    def revise(self, **changes: object) -> None:
        self._manifest = self._manifest.model_copy(update=changes)
        self.store.save(self._manifest)

    def add(
        self,
        ending: Ending,
        monitor: GpuMonitor | None = None,
        busy_cores: float | None = None,
        drift: Sequence[OutputComparison] = (),
    ) -> Run:
        run, job, outputs = ending.run, ending.launch.job, ending.report.outputs
        if run.outcome == "crashed":  # if we are all being stopped, our own signal comes before this is stored
            time.sleep(0.3)
        gpus = run.gpus
        if monitor and run.ok and run.startup_s is not None:  # a server that was already running has none
            elsewhere = run.served and run.rss_bytes is None
            gpus = monitor.gpus_of(gpus, ending.report.span, alone=not job.takes_turns, elsewhere=elsewhere)
        update = {
            "gpus": [gpu.model_copy(update={"uuid": ""}) for gpu in gpus],
            "commit": self._manifest.variant(run.variant).revision or self._manifest.source.commit,
            "busy_cores": busy_cores,
            "outputs_digest": digest(outputs.model_dump_json(exclude=NO_PART_OF_THE_DIGEST)),
            "drift": list(drift),
        }
        if run.ok and self._result_name and not (run.served and run.purpose == "check" and run.round):
            update |= _imported(Path(job.scratch), self._result_name, run)
        elif run.ok and not run.served and Path(job.scratch, "reported").exists():
            update |= _imported(Path(job.scratch), PRINTED, run)
            update["rounding"] = float(Path(job.scratch, "rounding").read_text())
        run = self._scrubbed(run.model_copy(update=update))
        write_atomically(self.store.folder / run.log, self._scrub(ending.log))
        if run.ok and (job.check or not Path(job.blobs).is_relative_to(job.scratch)):
            self.store.write(f"outputs/{run.stem}.json", outputs)
        self.store.save(run)  # last, so that a run on disk always has its log and outputs
        self.runs[run.stem] = run
        return run

    def add_quality(self, quality: Quality) -> None:
        self.store.save(quality)
        self._quality[quality.path] = quality

    def _scrubbed(self, run: Run) -> Run:
        texts = self._scrub(run.model_dump(include=FREE_TEXT))
        if run.environment:
            texts["environment"] = Environment(**texts["environment"])
        texts["benchmarks"] = list(map(self._without_secrets, run.benchmarks))
        return run.model_copy(update=texts)

    def _without_secrets(self, benchmark: Reported) -> Reported:
        """A server may quote a key in its error."""
        requests = [r.model_copy(update={"error": self._scrub(r.error)}) if r.error else r for r in benchmark.requests]
        return benchmark.model_copy(update={"requests": requests}) if requests else benchmark

    def discard(self, void: Callable[[Run], bool]) -> None:
        for run in [run for run in self.runs.values() if void(run)]:
            self.store.discard(self.runs.pop(run.stem))


def _imported(scratch: Path, name: str, run: Run) -> dict[str, Any]:
    """Every benchmark that the run's command wrote to its result file."""
    path, before = scratch / "reported", scratch / "reported-before"
    skip = 0
    with contextlib.suppress(InputError):  # there was nothing before, or only a header
        skip = len(read_file(before).benchmarks)
    try:
        file = read_file(path, skip=skip)
    except InputError as error:
        return {"outcome": "crashed", "error": str(error).replace(str(path), name)}
    place = {"variant": run.variant, "case": run.case, "round": run.round, "file": Path(name).name}
    several = len({found.name for found in file.benchmarks}) > 1
    benchmarks = []
    for found in file.benchmarks:
        if name == PRINTED and run.rss_bytes:  # no script is expected to know its own
            found.metrics.setdefault("rss_bytes", run.rss_bytes)
        benchmarks.append(file.reported(found).model_copy(update={**place, "part": found.name if several else ""}))
    if errors := [benchmark.error for benchmark in benchmarks if benchmark.error]:
        return {"benchmarks": benchmarks, "outcome": "crashed", "error": errors[0]}
    return {"benchmarks": benchmarks}
