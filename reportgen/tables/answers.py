"""An answer in a few words."""

from harness.present import wording
from reportgen.catalogue.answers import Answer, Use
from reportgen.catalogue.models import Model
from reportgen.html import Cell, Links
from reportgen.tables.verdicts import variant_cell

DOUBTS = {
    "not-run": "not run here",
    "unfinished": "unfinished",
    "crashed": "the baseline failed",
    "contradicted": "withdrawn by a newer result",
    "outdated": "code changed since",
}


def recommended_text(answer: Answer) -> str:
    if answer.doubts:
        return f"nothing: {DOUBTS[answer.doubts[0].kind]}"
    return answer.pick.name if answer.pick else "the baseline"


def recommended_cell(answer: Answer, to: Links) -> Cell:
    if answer.doubts:
        return Cell("nothing", DOUBTS[answer.doubts[0].kind])
    if answer.pick:
        return variant_cell(answer.entry, answer.variant, to)
    if not answer.entry.tried:
        return Cell(wording.UNKNOWN)
    undecided = sum(verdict.status == "deferred" for variant, verdict in answer.entry.rows if not variant.twin)
    notes = [wording.count(len(answer.opt_ins), "opt-in")] if answer.opt_ins else []
    return Cell("the baseline", ", ".join([*notes, f"{undecided} undecided"] if undecided else notes))


def use_label(model: Model, use: Use) -> str:
    """Its task, with whatever else tells it from the model's other uses."""
    hardware, task, target, origin = use.answer.entry.use
    others = [other.answer.entry.use for other in model.uses]
    parts = [use.answer.entry.manifest.task]
    if any(other[:2] == (hardware, task) and other[2] != target for other in others):
        parts.append(f"for {target}")
    if origin != "measured" and any(other[3] != origin for other in others):
        parts.append(origin)
    if not any(parts) and sum(other[0] == hardware for other in others) > 1:
        parts.append(use.answer.entry.manifest.name)
    words = ", ".join(filter(None, parts))
    if any(other[0] != hardware for other in others):
        words = f"{words} on {hardware}" if words else hardware
    return words[:1].upper() + words[1:]
