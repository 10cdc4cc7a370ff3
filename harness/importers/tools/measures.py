"""Our own form, for a script's figures: `{"measures": {"ttft_s": 0.21}}`."""

from statistics import median
from typing import Any

from harness.analysis.timing.measures import FAMILIES, MEASURES
from harness.errors import InputError, suggest
from harness.importers.base import Benchmark, Source, number, numbers

FORMAT, TITLE = "measures", "Measures"


def read(source: Source) -> list[Benchmark] | None:
    objects = source.having("measures")
    if not objects or not isinstance(objects[0]["measures"], dict):
        return None
    return [_benchmark(source, facts) for facts in objects]


def _benchmark(source: Source, facts: dict[str, Any]) -> Benchmark:
    benchmark = Benchmark(name=str(facts.get("name", "")), model=str(facts.get("model", "")))
    for name, given in facts["measures"].items():
        values = given if isinstance(given, list) else [given]
        if name not in MEASURES:
            raise InputError(f"{source.path}: '{name}' is no measure; {suggest(name, MEASURES)}")
        if not values or any(number(value) is None for value in values):
            raise InputError(
                f"{source.path}: {name} cannot be {str(given)[:40]}; give a number from 0, or a list of them"
            )
        benchmark.metrics[name] = median(numbers(values))
        if len(values) > 1 and name.removesuffix("_s") in FAMILIES:
            benchmark.add_samples(name.removesuffix("_s"), numbers(values))
    if "step_s" in benchmark.metrics:
        benchmark.metrics.setdefault("mean_step_s", benchmark.metrics["step_s"])
    return benchmark
