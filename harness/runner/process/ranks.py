"""Makes one run out of the reports of several ranks, or finds the rank that failed first."""

import dataclasses
import re
import signal
from collections.abc import Sequence

from harness.records.outputs import Outputs
from harness.records.run import GpuUse, Rank, Run
from harness.records.steps import Steps
from harness.runner.process.reports import Report


def _by_name(outputs: Outputs) -> dict[str, object]:
    """Whole arrays in the accuracy run, and fingerprints in a timed run."""
    sampled = outputs.fingerprints
    named: dict[str, object] = {"frames": outputs.frames or sampled.frames, "tokens": outputs.tokens}
    named["sound"] = outputs.sounds or sampled.sounds
    named |= {f"the tensor {name}": value for name, value in (outputs.tensors or sampled.tensors).items()}
    named |= {f"the text {name}": value for name, value in outputs.texts.items()}
    named |= {f"the labels {name}": value for name, value in outputs.labels.items()}
    named |= {f"the file {name}": value for name, value in sampled.files.items()}
    return {name: value for name, value in named.items() if value}


def _disagreements(reports: Sequence[Report]) -> list[str] | None:
    """An output that several ranks report should be equal in all of them. None if there is no such output."""
    first: dict[str, tuple[int, object]] = {}
    compared = False
    disagreements = []
    for rank, report in enumerate(reports):
        for name, value in _by_name(report.outputs).items():
            first_rank, first_value = first.setdefault(name, (rank, value))
            if first_rank != rank:
                compared = True
                if first_value != value:
                    disagreements.append(f"rank {rank} differs from rank {first_rank} in {name}")
    return disagreements if compared else None


def _rank(run: Run) -> Rank:
    return Rank(
        steps_s=run.steps.seconds,
        stages_s={name: round(seconds, 9) for name, seconds in run.steady.mean_stages_s().items()},
        rss_bytes=run.rss_bytes,
        gpu_allocated_bytes=sum(gpu.allocated_bytes or 0 for gpu in run.gpus) or None,
    )


def _merged_steps(lead: Run, runs: Sequence[Run]) -> Steps:
    """The lead's steps, each with the times of its slowest rank."""
    steps = []
    for lead_step, *rank_steps in zip(lead.steps, *(run.steps for run in runs), strict=True):
        slowest = max(rank_steps, key=lambda step: step.seconds)
        recompiles = sum(step.recompiles for step in rank_steps)
        steps.append(
            dataclasses.replace(lead_step, seconds=slowest.seconds, stages_s=slowest.stages_s, recompiles=recompiles)
        )
    return Steps(steps)


def _by_device(uses: Sequence[GpuUse]) -> list[GpuUse]:
    """Ranks may share one."""
    devices: dict[str, GpuUse] = {}
    for use in uses:
        if (first := devices.setdefault(use.uuid, use)) is not use:
            sizes = [name for name in GpuUse.model_fields if name.endswith("_bytes") and getattr(use, name)]
            sums = {name: getattr(use, name) + (getattr(first, name) or 0) for name in sizes}
            devices[use.uuid] = first.model_copy(update=sums)
    return list(devices.values())


def merged(reports: Sequence[Report]) -> Report:
    """The outputs are those of the first rank that has any."""
    lead = next((report for report in reports if _by_name(report.outputs)), reports[0])
    runs = [report.run for report in reports]
    together = {
        "rss_bytes": sum(run.rss_bytes or 0 for run in runs),
        "load_rss_bytes": sum(run.load_rss_bytes or 0 for run in runs),
        "warnings": list(dict.fromkeys(text for run in runs for text in run.warnings)),
        "foreign_code": list(dict.fromkeys(name for run in runs for name in run.foreign_code)),
        "steps": _merged_steps(lead.run, runs),
        "startup_s": max(run.startup_s or 0 for run in runs),
        "teardown_s": max(run.teardown_s or 0 for run in runs),
        "gpus": _by_device([gpu for run in runs for gpu in run.gpus]),
        "ranks": [_rank(run) for run in runs],
        "disagreements": _disagreements(reports),
    }
    return lead.model_copy(update={"run": lead.run.model_copy(update=together), "capture": reports[0].capture})


def first_to_fail(
    reports: Sequence[Report | None], launcher_log: str, logs: list[str], code: int, *, hung: bool
) -> tuple[int | None, int]:
    """The rank and its exit code. The others fail too, soon after, because they have lost their peer."""
    if hung:
        return _stuck_rank(reports, logs), code
    codes = _exit_codes(launcher_log)
    silent = [rank for rank, report in enumerate(reports) if not report and codes.get(rank) != -signal.SIGTERM]
    if silent and (codes or code == 0):
        return silent[0], codes.get(silent[0], 0)
    failed = [(report.failed_at, rank) for rank, report in enumerate(reports) if report and not report.run.ok]
    if not failed:
        return None, code
    _, earliest_rank = min(failed)
    return earliest_rank, code


def _stuck_rank(reports: Sequence[Report | None], logs: list[str]) -> int | None:
    """Each rank has printed its stack, and those that only wait for the stuck one are inside a collective."""
    for rank, log in enumerate(logs):
        stack = log.rpartition("most recent call first")[2]
        if not reports[rank] and "torch/distributed/" not in stack and "_wait_for_ranks" not in stack:
            return rank
    return None


def _exit_codes(launcher_log: str) -> dict[int, int]:
    """A rank that is killed sends no message. Only torchrun, its parent, knows how it ended."""
    listed = re.findall(r"rank\s*: (\d+) .*\n\s*exitcode\s*: (-?\d+)", launcher_log)
    return {int(rank): int(code) for rank, code in listed}


def joined(logs: list[str], last: int) -> str:
    """Pages show the end of a log, so the rank that matters most goes there."""
    order = sorted(range(len(logs)), key=lambda rank: rank == last)
    return "".join(f"[rank {rank}]\n{logs[rank]}" for rank in order if logs[rank])
