"""Ways to try a study without measuring it: `--dry-run` and `--debug`."""

import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness.cli.display import print_table
from harness.console import print_json
from harness.measure.launches import Launcher
from harness.present import wording
from harness.records.manifest import Manifest
from harness.records.run import RunKey
from harness.study.plan import Plan


def print_plan(manifest: Manifest, shares: list[list[str]], as_json: bool) -> None:
    """`shares` are the candidates of each job, on a cluster."""
    together = shares or [group.candidates for group in manifest.groups if not manifest.baseline.not_run]
    runs = sum(len(names) + 1 for names in together) * sum(
        1 if case.smoke else manifest.rounds for case in manifest.cases
    )
    modes = [] if shares else [group.mode for group in manifest.groups]
    if as_json:
        plan = manifest.model_dump(include={"name", "rounds", "warmup", "steps", "cases", "variants"})
        return print_json({**plan, "mode": modes[0] if modes else None, "jobs": shares, "runs": runs})
    rows = [
        {
            "Variant": variant.name,
            "Settings": ", ".join(
                f"{k}={wording.setting(v)}" for k, v in (variant.changed or variant.settings).items()
            ),
            "Kind": variant.terms.kind if variant is not manifest.baseline else "",
            "Note": "only a hypothesis"
            if variant.hypothesis
            else variant.not_run and f"not run here: {variant.not_run}",
        }
        for variant in manifest.variants
    ]
    print_table(rows, f"{manifest.name}: {manifest.workload}")
    print(f"Cases: {', '.join(case.name + ' (smoke)' * case.smoke for case in manifest.cases)}")
    print(
        f"{wording.count(runs, 'run')} over {wording.count(manifest.rounds, 'round')}, each of {manifest.warmup} "
        f"warm-up and {manifest.steps} measured steps. Target: {manifest.target}.",
        f"Slurm jobs: {len(shares)}." if shares else f"Mode: {wording.listing(modes)}.",
    )


def debug(plan: Plan, name: str, as_json: bool) -> int:
    """Runs a variant's first case with the terminal attached, with no time limit, and stores nothing."""
    with tempfile.TemporaryDirectory() as folder:
        key = RunKey(variant=plan.variant(name).name, case=plan.cases[0].name, group="debug")
        launch = Launcher(plan, Path(folder)).launch(key, debug=True)
        worker = subprocess.Popen(launch.command(), cwd=launch.folder, env=launch.env, stdout=2 if as_json else None)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the debugger
        run: dict[str, Any] = launch.reports()[0].get("run", {}) if worker.wait() == 0 else {}
    run = run or {"outcome": "crashed"}
    steps = run.get("steps", [])
    if as_json:
        print_json({"name": name, "outcome": run.get("outcome", "ok"), "steps": steps})
    elif "outcome" in run:
        print(f"{name}: {run['outcome']} {run.get('error', '')}")
    else:
        times = ", ".join(wording.seconds(step["seconds"]) for step in steps[:20])
        print(f"{name}: start-up took {wording.seconds(run['startup_s'])}, and the steps {times}. Nothing was stored.")
    return "outcome" in run
