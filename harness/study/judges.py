"""What a study adds to judge outputs by: its scorers, and its control."""

from typing import NamedTuple

from harness.records.base import Settings
from harness.records.policy import Takes
from harness.study.document import Document
from harness.study.schema import Scorer, Study
from harness.study.workload import BUILT_IN, Workload, find_scorer

HALF_PRECISION = ("bfloat16", "float16")


class FoundScorer(NamedTuple):
    function: Workload
    output: str
    takes: Takes


def find_scorers(study: Study, document: Document) -> dict[str, FoundScorer]:
    scorers = {}
    for name, entry in study.scorers.items():
        scorer = entry if isinstance(entry, Scorer) else Scorer(function=entry)
        function = find_scorer(scorer.function, document, ("scorers", name))
        scorers[name] = FoundScorer(function, scorer.output, scorer.takes)
    return scorers


def control_of(study: Study, workload: Workload) -> Settings:
    """The study's own. Or, for a built-in model in half precision, the same in float32 with kernels that allow it."""
    settings = study.settings
    if study.control is not None or workload.label not in BUILT_IN:
        return study.control or {}
    if settings.get("dtype") not in HALF_PRECISION:
        return {}
    control: Settings = {"dtype": "float32"}
    for name in ("compile", "sdpa_kernel", "attention"):
        if settings.get(name) not in (None, False, "eager", "sdpa"):
            control[name] = None
    return control
