"""Refuses a study whose keys are each valid, and do not fit together or with its workload."""

from collections.abc import Container

from harness.errors import suggest
from harness.records.base import Settings
from harness.records.manifest import ALWAYS_APPROXIMATE, CLASSES, INTERLEAVED, TWIN, Case
from harness.study.document import Document, Place
from harness.study.schema import Candidate, Study
from harness.study.serving.endpoints import is_served
from harness.study.terms import check_judged_by, check_measure, classes_of
from harness.study.workload import Workload

MATRIX = ("matrix",)


def check_name(name: str, taken: Container[str], place: Place, document: Document) -> None:
    if not name:
        raise document.error(place, "this candidate changes nothing; give it `set`, or use --twin for the noise floor")
    if name in taken or name == TWIN:
        raise document.error((*place, "name"), f"the name '{name}' is taken; give this candidate its own `name`")


def check_candidate(
    candidate: Candidate, workload: Workload, cases: list[Case], place: Place, document: Document
) -> None:
    if not candidate.hypothesis and not candidate.revision:
        settings_place = place if place == MATRIX else (*place, "set")
        check_keywords(candidate.set, settings_place, workload, document)
    if place:  # a commit's trailer cannot be corrected, so a wrong one is only noted on its row
        _check_classes(candidate, (*place, "class"), document)
    check_judged_by(candidate, place, document)
    inputs = {key for case in cases for key in case.inputs}
    if shared := next((key for key in candidate.set if key in inputs), None):
        raise document.error((*place, "set", shared), f"'{shared}' is also a case's input; set it in one place")


def _check_classes(candidate: Candidate, place: Place, document: Document) -> None:
    for name in classes_of(candidate):
        if name not in CLASSES:
            raise document.error(place, f"'{name}' is no class of change; {suggest(name, CLASSES)}")
        if name in ALWAYS_APPROXIMATE and candidate.kind == "exact" and "kind" in candidate.model_fields_set:
            raise document.error(place, f"{name} is always approximate; remove `kind: exact`")


def check_keywords(given: Settings, place: Place, workload: Workload, document: Document) -> None:
    for name in given:
        if not workload.open_ended and name not in workload.keywords:
            raise document.error(
                (*place, name), f"{workload.label} does not take '{name}'; {suggest(name, workload.keywords)}"
            )


def check_study(study: Study, settings: Settings, workload: Workload, document: Document) -> None:
    check_measure(study, document)
    if (study.target == "capacity") != (study.capacity is not None):
        raise document.error(("target",), "`target: capacity` and `capacity: {setting: NAME}` go together; give both")
    if study.capacity and type(settings.get(study.capacity.setting)) is not int:
        numbers = [name for name, value in settings.items() if type(value) is int]
        problem = f"'{study.capacity.setting}' is not a whole number in `settings`"
        raise document.error(("capacity", "setting"), f"{problem}; {suggest(study.capacity.setting, numbers)}")
    listed = [(name, *each) for name in ("paths", "sealed") for each in enumerate(getattr(study, name))]
    for key, index, path in listed:
        if not (document.path.parent / path).exists():
            raise document.error((key, index), f"'{path}' does not exist; paths start at the study's folder")
    if study.budget_s and study.rounds != "auto":
        raise document.error(("budget_s",), "a budget needs `rounds: auto`; remove it, or the number of rounds")
    if study.goal.stalls is not None and not study.goal.fps:
        raise document.error(("goal", "stalls"), "stalls are counted against a frame rate; add `fps` to the goal")
    if isinstance(study.lpips, str) and not (document.path.parent / study.lpips).is_file():
        raise document.error(("lpips",), f"'{study.lpips}' does not exist; name a file of AlexNet weights, or say true")
    if study.distributed and (workload.command or is_served(study) or study.mode == INTERLEAVED):
        raise document.error(
            ("ranks",), "ranks need a Python workload, and cannot be interleaved; remove `ranks`, or change that"
        )
