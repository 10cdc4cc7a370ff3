"""Reads what is to be tuned: a study and its `search`, or a model's name."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness.errors import InputError
from harness.records.base import Settings
from harness.runner.progress import Display
from harness.search.models import inspected, study_of
from harness.study.checks import check_keywords
from harness.study.document import Document
from harness.study.matrix import Space
from harness.study.plan import Plan, read_plan
from harness.study.tunable import search_for
from harness.study.workload import BUILT_IN


@dataclass(frozen=True)
class Tuning:
    plan: Plan
    space: Space
    left_out: Mapping[str, str]
    command: str
    began: float


def _with_our_search(plan: Plan, has: list[str]) -> tuple[Plan, dict[str, str]]:
    baseline = plan.workload.defaults | plan.study.settings
    search, left_out = search_for(plan.workload.label, baseline, has, {key for c in plan.cases for key in c.inputs})
    return read_plan(
        plan.document.with_keys({**plan.document.keys, "search": search}), candidates_required=False
    ), left_out


def read_tuning(target: str, settings: Settings, inputs: Path | None, command: str, display: Display) -> Tuning:
    began, has = time.perf_counter(), None
    if Path(target).suffix.lower() in (".yaml", ".yml") or Path(target).is_file():
        if settings or inputs:
            raise InputError(f"{target}: --set and --inputs are for a model's name; write them in the study")
        document = Document(Path(target))
    else:
        document, has = study_of(target, settings, inputs, display)
    plan, left_out = read_plan(document, candidates_required=False), dict[str, str]()
    study = plan.study
    if study.target == "capacity":
        raise document.error(("target",), "capacity has a search of its own; use `harness run`")
    if not study.search and not study.matrix:
        if plan.workload.label not in BUILT_IN:
            raise document.error((), "'search' is missing; add it, with a list of values for each setting to try")
        process = study.model_dump(include={"python", "env"})
        plan, left_out = _with_our_search(plan, has or inspected(str(plan.path), display, {}, **process)["has"])
    key: Literal["search", "matrix"] = "search" if plan.study.search else "matrix"
    space = Space(key, plan.study, plan.workload, plan.document)
    check_keywords(dict.fromkeys(space.names), (key,), plan.workload, document)
    if not space.settings:
        lacking = "".join(f" {name}: {why}" for name, why in left_out.items())
        raise document.error((key,), f"nothing is left to try; list other values than the baseline's.{lacking}")
    return Tuning(plan, space, left_out, command, began)
