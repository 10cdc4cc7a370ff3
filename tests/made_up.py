"""Made-up records, for tests and benchmarks only."""

from datetime import UTC, datetime, timedelta

from harness.actions.conclude import conclude
from harness.records.manifest import Case, Group, Machine, Measured, Source, Variant
from harness.records.quality import Clip, OutputComparison, Quality, Series
from harness.records.result import Result
from harness.records.run import Environment, Run
from harness.records.steps import Step
from harness.records.store import Store

MACHINE = Machine(cpu="Test CPU", cores=4, memory_bytes=2**34, system="Linux x86_64")


def frames(mse=0.5, count=6, faults=None):
    """`mse` is a number, or one for each frame."""
    errors = mse if isinstance(mse, list) else [mse] * count
    series = {
        "mse": errors,
        "mae": [error**0.5 / 2 for error in errors],
        "ssim": [0.99] * count,
        "temporal_mae": [0.1] * (count - 1),
    }
    return OutputComparison(
        kind="frames",
        series={name: Series(values=values) for name, values in series.items()},
        faults={"integrity": [], "continuity": []} | (faults or {}),
        clip=Clip(count=count, reference_count=count, height=16, width=16),
    )


def gave(*outputs, **facts):
    """The facts of a quality record."""
    return {"outputs": outputs, **facts}


def side(step_s=1.0, *, quality=True, variant=None, **run):
    """One variant. `step_s` is a number, or a function of round, step and case. Other keywords go to its runs."""
    return {"step_s": step_s, "quality": quality, "variant": variant or {}, "run": run}


def result(
    candidates, baseline=None, *, rounds=5, steps=10, cases=("default",), number=0, floor=None, torch="2.0", **manifest
):
    sides = {"baseline": baseline or side(), **candidates}
    runs, scores = [], []
    for name, made in sides.items():
        time_of = made["step_s"] if callable(made["step_s"]) else lambda *_, made=made: made["step_s"]
        for case in cases if not made["variant"].get("not_run") else ():
            for round_ in range(1 if "outcome" in made["run"] else rounds):
                times = [time_of(round_, step, case) for step in range(steps)]
                fields = {
                    "steps": [
                        Step(seconds=seconds, frames=1, stages_s={"denoise": seconds * 0.8, "decode": seconds * 0.2})
                        for seconds in times
                    ],
                    "startup_s": 2.0,
                    "first_output_s": 3.0,
                    "rss_bytes": 2**30,
                    "environment": None if round_ else Environment(python="3.11.0", packages={"torch": torch}),
                }
                runs.append(Run(variant=name, case=case, group="turns", round=round_, **fields | made["run"]))
            if name != "baseline" and made["quality"] is not None:
                facts = {"outputs": [frames()]} if made["quality"] is True else made["quality"]
                scores.append(Quality(variant=name, case=case, group="turns", **facts))
    if floor:
        scores.append(Quality(variant="baseline", case=cases[0], group="turns", **{"reference": "repeat", **floor}))
    described = {
        "id": f"study-{number}",
        "created": datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=number),
        "name": "study",
        "model": "org/model",
        "workload": "work.py:generate",
        "rounds": rounds,
        "steps": steps,
        "command": "harness run study.yaml",
        "source": Source(commit=f"{number + 1:07x}".ljust(40, "a"), study="study.yaml"),
        "cases": [Case(name=case, smoke=case == "smoke") for case in cases],
        "variants": [Variant(name=name, **made["variant"]) for name, made in sides.items()],
        "machine": MACHINE,
        "groups": [
            Group(name="turns", mode="turns", candidates=list(candidates), machine=manifest.get("machine", MACHINE))
        ],
        "complete": True,
        "vouched": list(candidates),  # so that they need no confirmation
    }
    return Result(Measured(**described | manifest), runs, scores)


def stored(folder, made):
    store = Store(folder / made.manifest.id)
    for record in (made.manifest, *made.runs, *made.quality):
        store.save(record)
    conclude(store)
    return store
