"""Greedy agreement: free-running, and with the reference's tokens forced."""

from collections.abc import Sequence

from harness.records.outputs import Outputs, Token
from harness.records.quality import Divergence, TokenScores

Place = tuple[int, int, int]
"""Step, sequence and position."""
SHOWN = 512


def by_step(tokens: Sequence[Token]) -> list[list[Token]]:
    steps: list[list[Token]] = [[] for _ in range(max((token.step + 1 for token in tokens), default=0))]
    for token in tokens:
        if token.step >= 0:
            steps[token.step].append(token)
    return steps


def script(tokens: Sequence[Token]) -> list[list[list[int]]]:
    """Ids by step, position and sequence."""
    return [[token.ids for token in step] for step in by_step(tokens)]


def _placed(tokens: Sequence[Token]) -> dict[Place, int]:
    return {
        (step, sequence, position): token_id
        for step, positions in enumerate(script(tokens))
        for position, ids in enumerate(positions)
        for sequence, token_id in enumerate(ids)
    }


def score_tokens(reference: Outputs, free: Outputs, forced: Outputs | None, note: str = "") -> TokenScores:
    """A token that is missing disagrees. `note` says why there is no forced run, if there is none."""
    expected, got = _placed(reference.tokens), _placed(free.tokens)
    chosen = _placed(forced.tokens) if forced else {}
    wrong = sorted(place for place in expected if got.get(place) != expected[place])
    first = None
    step, sequence, position = wrong[0] if wrong else min(expected, default=(0, 0, 0))
    if wrong:
        calls = by_step(forced.tokens)[step] if forced and wrong[0] in chosen else []
        margins = calls[position].margins if calls else []
        first = Divergence(
            step=step,
            sequence=sequence,
            position=position,
            expected=expected[wrong[0]],
            got=got.get(wrong[0]),
            margin=margins[sequence] if margins else None,
        )
        # Forcing shows only where a token follows the forced one.
        if chosen == got and {(s, q, at + 1) for s, q, at in wrong} & set(wrong):
            note = "forcing changed nothing, so check that the workload feeds back what probe.token returns"
    pieces = {**reference.pieces, **free.pieces}
    start = max(position - SHOWN // 2, 0) if position >= SHOWN else 0

    def text(tokens: dict[Place, int]) -> list[str]:
        ids = [tokens[place] for at in range(start, start + SHOWN) if (place := (step, sequence, at)) in tokens]
        return [pieces.get(token, f" {token}") for token in ids]

    return TokenScores(
        count=len(got),
        reference_count=len(expected),
        agreeing=len(expected) - len(wrong),
        forced_agreeing=sum(chosen.get(place) == token for place, token in expected.items()) if forced else None,
        first_difference=first,
        reference_text=text(expected),
        text=text(got),
        text_start=start,
        note=note,
    )
