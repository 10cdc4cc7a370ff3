"""What a server's launch is told, and the records that are made of what it hands in."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from harness.analysis.timing.loads import load_name
from harness.present import wording
from harness.records.base import Settings
from harness.records.manifest import Variant
from harness.records.outputs import Outputs
from harness.records.run import Environment, Reported, Request, Run, RunKey
from harness.runner.process.tree import TreeMeter
from harness.study.plan import Plan
from harness.study.serving.endpoints import goal_in_times
from harness.study.serving.keys import CHECKED_PROMPTS
from harness.workloads.placeholders import fill

PATIENCE_S = 3600
"""By default. A server may load for three quarters of this, and be silent on a request for half."""
STRAINED_SHARE, STRAINED_LAG_S = 0.8, 0.01
AT_A_URL = (
    "The server was already running, so its start-up, memory, GPUs, settings and other traffic are not known. "
    "Each round had new prompts, so its replies could not be held to the accuracy run."
)
SHORT = "The server ended replies early, before the {:,} tokens that were asked for. Figures are for their real length."
UNCOUNTED = "The server did not count its tokens, so each chunk was taken for one. TPOT and token rates may be wrong."

SERVED_AS = {"control": "check", "cold": "timed"}


def _url(plan: Plan, variant: Variant) -> str:
    return fill(plan.endpoints[variant.name].url, plan.keywords(variant, plan.cases[0]))


def keywords_of(
    plan: Plan, key: RunKey, settings: Settings, scratch: Path, result: str, found: Sequence[int]
) -> dict[str, Any]:
    study, endpoint, command = plan.study, plan.endpoints[key.variant], plan.workload.command
    purpose = "floor" if key.purpose == "check" and key.round else SERVED_AS.get(key.purpose, key.purpose)
    salt = ""
    if urls := [_url(plan, variant) for variant in plan.variants if plan.endpoints[variant.name].url]:
        # Such a server outlives our runs. Variants that share one cannot have the same prompts in a round.
        salt = f"{result} {key.case}"
        if key.purpose == "timed":
            salt += f" {os.getpid()} {key.round} {key.variant if len(set(urls)) < len(urls) else ''}"
    load = {
        **study.load.model_dump(),
        "points": [] if command else plan.loads(found),
        "goal": goal_in_times(study) if study.load.concurrency == "auto" and purpose == "check" else [],
        "checked": study.check_steps or CHECKED_PROMPTS,
        "answers": key.purpose == "check" and not key.round,
        "model": study.model,
        "round": key.round,
        "salt": salt,
    }
    return {
        "server": {**endpoint.model_dump(), "server": endpoint.words, "model": endpoint.served_model},
        "load": load,
        "own_load": command and command.model_dump(include={"command", "outputs", "result"}),
        "settings": settings,
        "purpose": purpose,
        "timeout_s": study.timeout_s or PATIENCE_S,
        "scratch": str(scratch),
    }


def _benchmark(run: Run, point: dict[str, Any], output_tokens: int, served: dict[str, Any]) -> Reported:
    requests = [Request(**request) for request in served["requests"]]
    load = {name: value for name, value in point.items() if name != "requests"}
    failed = [request for request in requests if request.error]
    lengths = [request.input_tokens for request in requests if request.input_tokens]
    written = [request.output_tokens for request in requests if not request.error]
    settings = {**load, "output_tokens": round(fmean(written)) if written else output_tokens}
    if lengths:
        settings["input_tokens"] = round(sum(lengths) / len(lengths))
    return Reported(
        variant=run.variant,
        case=run.case,
        round=run.round,
        part=load_name(load),
        producer="perfledger",
        settings=settings,
        counts={"completed": len(requests) - len(failed), "failed": len(failed)},
        requests=requests,
    )


def _warnings(benchmark: Reported, served: dict[str, Any], purpose: str) -> list[str]:
    warnings = [UNCOUNTED] if served["uncounted"] else []
    if served["cpu_share"] > STRAINED_SHARE or served["lag_s"] > STRAINED_LAG_S:
        warnings.append(
            f"Our client was a bottleneck at {benchmark.part}: it lacked processor time, so latencies may be too high. "
            "Leave it a core."
        )
    errors = dict.fromkeys(request.error for request in benchmark.requests if request.error)
    if errors:
        when = ", in the accuracy run" if purpose == "check" else ""
        warnings.append(f"Requests failed at {benchmark.part}{when}: {wording.listing(list(errors), 2)}.")
    return warnings


def with_served(run: Run, outputs: Outputs, keywords: dict[str, Any], tree: TreeMeter) -> tuple[Run, Outputs]:
    """Start-up and memory become the server's, and not its client's."""
    served, load = json.loads(Path(keywords["scratch"], "served").read_bytes()), keywords["load"]
    benchmarks, warnings = [], list(run.warnings)
    for point, measured in zip(load["points"], served["points"], strict=False):
        benchmarks.append(_benchmark(run, point, load["output_tokens"], measured))
        warnings += _warnings(benchmarks[-1], measured, run.purpose)
    if any(not r.error and r.output_tokens < load["output_tokens"] for each in benchmarks for r in each.requests):
        warnings.append(SHORT.format(load["output_tokens"]))
    facts = {
        "startup_s": served["startup_s"],
        "first_output_s": served.get("first_output_s"),
        "load_rss_bytes": tree.load_bytes or None,
        "rss_bytes": tree.peak_bytes or None,
    }
    if keywords["server"]["url"]:
        facts, warnings = dict.fromkeys(facts), [*warnings, AT_A_URL]
    elif not tree.holds_the_server:
        facts |= {"load_rss_bytes": None, "rss_bytes": None}
    update = {
        **facts,
        "served": True,
        "loads_held": {int(concurrency): rate for concurrency, rate in served.get("held", {}).items()},
        "environment": run.environment and Environment(packages=served["version"], variables=run.environment.variables),
        "benchmarks": benchmarks,
        "warnings": list(dict.fromkeys(warnings)),
    }
    if benchmarks and not any(benchmark.counts["completed"] for benchmark in benchmarks):
        update |= {"outcome": "crashed", "error": f"every request failed ({benchmarks[0].requests[0].error})"}
    replies = {} if load["salt"] and run.purpose == "timed" else served["replies"]
    said = Outputs(replies=replies, answers=served["answers"])
    return run.model_copy(update=update), outputs.model_copy(update={"replies": said.replies, "answers": said.answers})
