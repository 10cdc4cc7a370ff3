"""The runs of a result that is being measured. Each is on disk before the next begins."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.importers.reading import read_file
from harness.measure.nvml import GpuMonitor
from harness.measure.process import Ending
from harness.privacy import Scrubber
from harness.records.base import digest
from harness.records.manifest import Measured
from harness.records.outputs import Outputs
from harness.records.result import Result
from harness.records.run import GpuUse, Run, RunKey
from harness.records.store import Store, write_atomically

FREE_TEXT = ("error", "defaults", "resolved", "warnings", "environment")


class Journal:
    def __init__(self, store: Store, scrub: Scrubber, result_name: str = "") -> None:
        self.store, self._scrub, self._result_name = store, scrub, result_name
        self._manifest = store.manifest()
        self.runs = {run.stem: run for run in store.read_all(Run, "runs")}

    @property
    def manifest(self) -> Measured:
        assert isinstance(self._manifest, Measured)
        return self._manifest

    @property
    def result(self) -> Result:
        return Result(self._manifest, list(self.runs.values()))

    def revise(self, **changes: object) -> None:
        self._manifest = self._manifest.model_copy(update=changes)
        self.store.save(self._manifest)

    def add(self, ending: Ending, monitor: GpuMonitor | None = None, busy_cores: float | None = None) -> Run:
        key, fields = ending.launch.key, dict(ending.run)
        if ending.outcome == "crashed":  # if we are all being stopped, our own signal comes before this is stored
            time.sleep(0.3)
        span = fields.pop("span", (0, 0))
        gpus = [GpuUse(**gpu) for gpu in fields.get("gpus", [])]
        fields["gpus"] = [
            (monitor.complete(gpu, span) if monitor else gpu).model_copy(update={"uuid": ""}) for gpu in gpus
        ]
        if (reported := ending.launch.scratch / "reported").exists() and ending.outcome == "ok":
            fields |= _imported(reported, self._result_name, key)
        fields |= self._scrub({name: fields[name] for name in FREE_TEXT if name in fields})
        outputs = Outputs(**ending.outputs)
        run = Run(
            **key.model_dump(),
            **_nanoseconds(fields),
            commit=self._manifest.variant(key.variant).revision or self._manifest.source.commit,
            busy_cores=busy_cores,
            outputs_digest=digest(outputs.model_dump_json(exclude={"pieces"})),
        )
        write_atomically(self.store.folder / run.log, self._scrub(ending.log))
        if run.ok and (ending.launch.job.blobs or key.purpose == "forced"):
            self.store.write(f"outputs/{run.stem}.json", outputs)
        self.store.save(run)  # last, so that a run on disk always has its log and outputs
        self.runs[run.stem] = run
        return run

    def discard(self, void: Callable[[Run], bool]) -> None:
        for run in [run for run in self.runs.values() if void(run)]:
            self.store.discard(self.runs.pop(run.stem))


def _imported(path: Path, name: str, key: RunKey) -> dict[str, Any]:
    """The file's last benchmark, since some tools append to the file that they find."""
    try:
        file = read_file(path)
    except InputError as error:
        return {"outcome": "crashed", "error": str(error).replace(str(path), name)}
    place = {"variant": key.variant, "case": key.case, "round": key.round, "file": Path(name).name}
    benchmark = file.reported(file.benchmarks[-1]).model_copy(update=place)
    if benchmark.error:
        return {"benchmarks": [benchmark], "outcome": "crashed", "error": benchmark.error}
    return {"benchmarks": [benchmark]}


def _rounded(value: object) -> object:
    if isinstance(value, dict):
        return {name: _rounded(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return round(value, 9) if isinstance(value, float) else value


def _nanoseconds(fields: dict[str, Any]) -> dict[str, Any]:
    """Times without the digits below the clock's resolution, which would double a record's size."""
    return {name: value if name in FREE_TEXT else _rounded(value) for name, value in fields.items()}
