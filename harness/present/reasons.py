"""The reference of reasons, from what each kind of finding says beside its check. The manual and each site have it."""

from dataclasses import dataclass

from harness.analysis.verdict.findings import KINDS
from harness.records.finding import Effect, Finding

OUTCOMES: dict[str, tuple[Effect, ...]] = {
    "Recommended": ("win",),
    "Useful opt-in: a gain other than speed": ("side-gain",),
    "Useful opt-in: a gain with a cost": ("price",),
    "Rejected": ("failed", "damage", "mixed", "under-bar", "slower"),
    "Deferred": ("blocked", "void", "missing", "straddles", "unmeasured"),
    "Any status": ("lowered", "reason"),
}


@dataclass(frozen=True)
class Reason:
    kind: str
    title: str
    meaning: str
    example: str
    advice: str


def _reason(finding: type[Finding]) -> Reason:
    title = "".join(f" {letter.lower()}" if letter.isupper() else letter for letter in finding.__name__)
    meaning = " ".join((finding.__doc__ or "").split())
    return Reason(
        finding.stored_as, title.strip().capitalize().replace("gpu", "GPU"), meaning, finding.example, finding.advice
    )


def by_outcome() -> dict[str, list[Reason]]:
    return {
        outcome: [_reason(kind) for kind in KINDS.values() if kind.model_fields["effect"].default in effects]
        for outcome, effects in OUTCOMES.items()
    }
