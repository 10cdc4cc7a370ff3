"""Makes one run out of the reports of several ranks, or finds the rank that failed first."""

import re
import signal
from statistics import fmean
from typing import Any

Report = dict[str, Any]


def _outputs(report: Report) -> dict[str, object]:
    given = report["outputs"]
    outputs = {"frames": given["frames"], "tokens": given["tokens"]}
    outputs |= {f"the tensor {name}": value for name, value in given["tensors"].items()}
    outputs |= {f"the file {name}": value for name, value in given["files"].items()}
    return {name: value for name, value in outputs.items() if value}


def _disagreements(reports: list[Report]) -> list[str] | None:
    """An output that several ranks report should be equal in all of them. None if there is no such output."""
    first: dict[str, tuple[int, object]] = {}
    compared = False
    disagreements = []
    for rank, report in enumerate(reports):
        for name, value in _outputs(report).items():
            first_rank, first_value = first.setdefault(name, (rank, value))
            if first_rank != rank:
                compared = True
                if first_value != value:
                    disagreements.append(f"rank {rank} differs from rank {first_rank} in {name}")
    return disagreements if compared else None


def _mean_stages_s(run: dict[str, Any]) -> dict[str, float]:
    steady = [step["stages_s"] for step in run["steps"] if step["phase"] == "steady"]
    names = dict.fromkeys(name for stages_s in steady for name in stages_s)
    means = {}
    for name in names:
        means[name] = fmean(stages_s.get(name, 0) for stages_s in steady)
    return means


def _rank(run: dict[str, Any]) -> dict[str, Any]:
    return {
        "steps_s": [step["seconds"] for step in run["steps"]],
        "stages_s": _mean_stages_s(run),
        "rss_bytes": run["rss_bytes"],
        "gpu_allocated_bytes": sum(gpu.get("allocated_bytes", 0) for gpu in run["gpus"]) or None,
    }


def _merged_steps(lead: dict[str, Any], runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The lead's steps, each with the times of its slowest rank."""
    steps = []
    for lead_step, *rank_steps in zip(lead["steps"], *(run["steps"] for run in runs), strict=True):
        slowest = max(rank_steps, key=lambda step: step["seconds"])
        times = {"seconds": slowest["seconds"], "stages_s": slowest["stages_s"]}
        recompiles = sum(step["recompiles"] for step in rank_steps)
        steps.append({**lead_step, **times, "recompiles": recompiles})
    return steps


def _distinct(runs: list[dict[str, Any]], key: str) -> list[str]:
    return list(dict.fromkeys(item for run in runs for item in run.get(key, [])))


def merged(reports: list[Report]) -> Report:
    """The outputs are those of the first rank that has any."""
    lead = next((report for report in reports if _outputs(report)), reports[0])
    runs = [report["run"] for report in reports]
    together = {
        "rss_bytes": sum(run["rss_bytes"] for run in runs),
        "load_rss_bytes": sum(run["load_rss_bytes"] for run in runs),
        "warnings": _distinct(runs, "warnings"),
        "foreign_code": _distinct(runs, "foreign_code"),
        "steps": _merged_steps(lead["run"], runs),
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
    if hung:
        return _stuck_rank(reports, logs), code
    codes = _exit_codes(launcher_log)
    silent = [rank for rank, report in enumerate(reports) if not report and codes.get(rank) != -signal.SIGTERM]
    if silent and (codes or code == 0):
        return silent[0], codes.get(silent[0], 0)
    failed = [(report["ended"], rank) for rank, report in enumerate(reports) if "outcome" in report.get("run", {})]
    if not failed:
        return None, code
    _, earliest_rank = min(failed)
    return earliest_rank, code


def _stuck_rank(reports: list[Report], logs: list[str]) -> int | None:
    """Each rank has printed its stack, and those that only wait for the stuck one are inside a collective."""
    for rank, log in enumerate(logs):
        stack = log.rpartition("most recent call first")[2]
        if not reports[rank] and "torch/distributed/" not in stack:
            return rank
    return None


def _exit_codes(launcher_log: str) -> dict[int, int]:
    listed = re.findall(r"rank\s*: (\d+) .*\n\s*exitcode\s*: (-?\d+)", launcher_log)
    return {int(rank): int(code) for rank, code in listed}


def joined(logs: list[str], last: int) -> str:
    """Pages show the end of a log, so the rank that matters most goes there."""
    order = sorted(range(len(logs)), key=lambda rank: rank == last)
    return "".join(f"[rank {rank}]\n{logs[rank]}" for rank in order if logs[rank])
