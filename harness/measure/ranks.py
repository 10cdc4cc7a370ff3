"""Makes one run out of the reports of several ranks, or finds the rank that failed first."""

import re
import signal
from statistics import fmean
from typing import Any

Report = dict[str, Any]


def _outputs(report: Report) -> dict[str, object]:
    given = report["outputs"]
    named = {f"the {kind[:-1]} {name}": value for kind in ("tensors", "files") for name, value in given[kind].items()}
    return {
        name: value for name, value in {"frames": given["frames"], "tokens": given["tokens"], **named}.items() if value
    }


def _disagreements(reports: list[Report]) -> list[str] | None:
    """An output that several ranks report should be equal in all of them."""
    first: dict[str, tuple[int, object]] = {}
    compared = []
    for rank, report in enumerate(reports):
        for name, value in _outputs(report).items():
            if (seen := first.setdefault(name, (rank, value)))[0] != rank:
                compared.append("" if seen[1] == value else f"rank {rank} differs from rank {seen[0]} in {name}")
    return list(filter(None, compared)) if compared else None


def _rank(run: dict[str, Any]) -> dict[str, Any]:
    stages = [step["stages_s"] for step in run["steps"] if step["phase"] == "steady"]
    names = dict.fromkeys(name for step in stages for name in step)
    return {
        "steps_s": [step["seconds"] for step in run["steps"]],
        "stages_s": {name: fmean(step.get(name, 0) for step in stages) for name in names},
        "rss_bytes": run["rss_bytes"],
        "gpu_allocated_bytes": sum(gpu.get("allocated_bytes", 0) for gpu in run["gpus"]) or None,
    }


def merged(reports: list[Report]) -> Report:
    """The outputs are those of the first rank that has any."""
    lead = next((report for report in reports if _outputs(report)), reports[0])
    runs, steps = [report["run"] for report in reports], []
    for own, *same in zip(lead["run"]["steps"], *(run["steps"] for run in runs), strict=True):
        slowest = max(same, key=lambda step: step["seconds"])
        times = {"seconds": slowest["seconds"], "stages_s": slowest["stages_s"]}
        steps.append({**own, **times, "recompiles": sum(step["recompiles"] for step in same)})
    together = {
        **{name: sum(run[name] for run in runs) for name in ("rss_bytes", "load_rss_bytes")},
        **{
            name: list(dict.fromkeys(item for run in runs for item in run.get(name, [])))
            for name in ("warnings", "foreign_code")
        },
        "steps": steps,
        "startup_s": max(run["startup_s"] for run in runs),
        "gpus": [gpu for run in runs for gpu in run["gpus"]],
        "ranks": [_rank(run) for run in runs],
        "disagreements": _disagreements(reports),
    }
    return {"run": runs[0] | lead["run"] | together, "outputs": lead["outputs"]}


def first_to_fail(
    reports: list[Report], launcher_log: str, logs: list[str], code: int, *, hung: bool
) -> tuple[int | None, int]:
    """The rank and its exit code. The others fail too, soon after, because they have lost their peer."""
    if hung:  # each has printed its stack, and those that only wait for it are inside a collective
        stuck = [
            rank
            for rank, log in enumerate(logs)
            if not reports[rank] and "torch/distributed/" not in log.rpartition("most recent call first")[2]
        ]
        return (stuck[0] if stuck else None), code
    codes = {
        int(rank): int(code) for rank, code in re.findall(r"rank\s*: (\d+) .*\n\s*exitcode\s*: (-?\d+)", launcher_log)
    }
    silent = [rank for rank, report in enumerate(reports) if not report and codes.get(rank) != -signal.SIGTERM]
    if silent and (codes or code == 0):
        return silent[0], codes.get(silent[0], 0)
    failed = [(report["ended"], rank) for rank, report in enumerate(reports) if "outcome" in report.get("run", {})]
    return (min(failed)[1] if failed else None), code


def joined(logs: list[str], last: int) -> str:
    """Pages show the end of a log, so the rank that matters most goes there."""
    order = sorted(range(len(logs)), key=lambda rank: rank == last)
    return "".join(f"[rank {rank}]\n{logs[rank]}" for rank in order if logs[rank])
