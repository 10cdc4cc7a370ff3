"""Which candidates are interleaved, and which run one after another."""

from dataclasses import dataclass

from harness.records.manifest import BASELINE, SEQUENTIAL, Group, Measured


@dataclass(frozen=True)
class GoSequential:
    names: list[str]
    """With the baseline among them, all go."""
    reason: str = ""


def regrouped(manifest: Measured, change: GoSequential) -> list[Group]:
    """A chain stays whole, since any two commits may have to be paired."""
    interleaved, *others = manifest.groups
    staying = [name for name in interleaved.candidates if name not in change.names]
    if BASELINE in change.names or manifest.chain:
        staying = []
    moving = {name for group in manifest.groups for name in group.candidates} - set(staying)
    sequential = Group(
        name=interleaved.sequential_name,
        mode=SEQUENTIAL,
        reason=" ".join(filter(None, [*(group.reason for group in others), change.reason])),
        candidates=[variant.name for variant in manifest.variants if variant.name in moving],
        machine=interleaved.machine,
        checks=interleaved.checks,
    )
    return [interleaved.model_copy(update={"candidates": staying}), sequential] if staying else [sequential]
