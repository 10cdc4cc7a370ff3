"""Which candidates take turns, and which run solo."""

from harness.analysis.timing.solo import SoloReason
from harness.present.solo import why_solo
from harness.records.manifest import BASELINE, Group, Measured


def sent_solo(manifest: Measured, reason: SoloReason) -> list[Group]:
    """The groups after some have left the turns. A chain stays whole, since any two commits may have to be paired."""
    turns, *others = manifest.groups
    staying = [name for name in turns.candidates if name not in reason.names]
    if BASELINE in reason.names or manifest.chain:
        staying = []
    moving = {name for group in manifest.groups for name in group.candidates} - set(staying)
    reasons = [*(group.reason for group in others), why_solo(reason, manifest.target)]
    solo = Group(
        name=turns.solo_name,
        mode="solo",
        reason=" ".join(filter(None, reasons)),
        candidates=[variant.name for variant in manifest.candidates if variant.name in moving],
        machine=turns.machine,
        checks=turns.checks,
    )
    return [turns.model_copy(update={"candidates": staying}), solo] if staying else [solo]
