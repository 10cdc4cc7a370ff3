"""An answer in a few words."""

import dataclasses

from harness.present import wording
from harness.present.grid import picks_in_words
from reportgen.catalogue.answers import DOUBTS, Answer, Use
from reportgen.catalogue.models import Model
from reportgen.html import Cell, Links
from reportgen.tables.verdicts import variant_cell


def recommended_text(answer: Answer) -> str:
    if answer.doubts:
        return f"nothing: {DOUBTS[answer.doubts[0].kind]}"
    if not answer.pick:
        return "depends on the case" if picks_in_words(answer.entry.decision) else "the baseline"
    losses = [loss.entry.hardware for loss in answer.losses if loss.name == answer.pick.name]
    name = answer.pick.name if answer.pick.status == "recommended" else f"{answer.pick.name}, as an opt-in"
    return f"{name} (Rejected on {'; '.join(losses)})" if losses else name


def recommended_cell(answer: Answer, to: Links) -> Cell:
    if answer.doubts:
        return Cell("nothing", DOUBTS[answer.doubts[0].kind])
    if answer.pick:
        cell = variant_cell(answer.entry, answer.variant, to)
        losses = [f"Rejected on {loss.entry.hardware}" for loss in answer.losses if loss.name == answer.pick.name]
        opt_in = "" if answer.pick.status == "recommended" else "the goal needs it"
        return dataclasses.replace(
            cell,
            value=f"{cell.value}, as an opt-in" if opt_in else cell.value,
            note="; ".join(filter(None, [str(cell.note), opt_in, *losses])),
        )
    if picks := picks_in_words(answer.entry.decision):
        return Cell("depends on the case", picks)
    if not answer.entry.tried:
        return Cell(wording.UNKNOWN)
    undecided = sum(verdict.status == "deferred" for variant, verdict in answer.entry.rows if not variant.twin)
    notes = [wording.count(len(answer.opt_ins), "opt-in")] if answer.opt_ins else []
    speedups = filter(None, (verdict.over_baseline for _, verdict in answer.opt_ins))
    if gains := [speedup.estimate for speedup in speedups if speedup.least > 1]:
        notes.append(f"up to {wording.ratio(max(gains))}")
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
