"""Greedy agreement: free-running, and with the reference's tokens forced."""

from collections import Counter
from collections.abc import Sequence

from harness.quality.comparator import Comparator, Stretch
from harness.quality.produced import Produced
from harness.records.outputs import Token
from harness.records.quality import Comparison, Divergence, Excerpt, Replay, Series

Place = tuple[int, int, int]
"""Step, sequence and position."""
Placed = dict[Place, int]
SHOWN = 512


def by_step(tokens: Sequence[Token]) -> list[list[Token]]:
    count = max((token.step + 1 for token in tokens), default=0)
    steps: list[list[Token]] = [[] for _ in range(count)]
    for token in tokens:
        if token.step >= 0:
            steps[token.step].append(token)
    return steps


def script(tokens: Sequence[Token]) -> list[list[list[int]]]:
    """Ids by step, position and sequence."""
    steps = []
    for step in by_step(tokens):
        steps.append([token.ids for token in step])
    return steps


def _placed(tokens: Sequence[Token]) -> Placed:
    placed = {}
    for step, positions in enumerate(script(tokens)):
        for position, ids in enumerate(positions):
            for sequence, token_id in enumerate(ids):
                placed[step, sequence, position] = token_id
    return placed


def _agreeing(expected: Placed, got: Placed) -> Series:
    """For each step, how many of the reference's tokens the candidate chose too. One that is missing disagrees."""
    totals = Counter(step for step, _, _ in expected)
    agreeing = Counter(place[0] for place, token in expected.items() if got.get(place) == token)
    return Series(values=[agreeing[step] for step in totals], reference=list(totals.values()))


def agreeing_until_they_part(reference: Sequence[Token], candidate: Sequence[Token]) -> Series:
    """As forcing would count it. What follows a sequence's first difference has another past, and tells nothing."""
    got, parted = _placed(candidate), set()
    agreeing = 0
    for (step, sequence, position), token in _placed(reference).items():
        if (step, sequence) in parted:
            continue
        if got.get((step, sequence, position)) == token:
            agreeing += 1
        else:
            parted.add((step, sequence))
    return Series(values=[agreeing], reference=[agreeing + len(parted)])


class Tokens(Comparator):
    kind = "tokens"

    def names(self, produced: Produced) -> list[str]:
        return [""] if produced.outputs.tokens else []

    def compare(self, name: str, reference: Produced, candidate: Produced) -> Comparison:
        expected = _placed(reference.outputs.tokens)
        free = expected if candidate.outputs.tokens == reference.outputs.tokens else _placed(candidate.outputs.tokens)
        wrong = sorted(place for place in expected if free.get(place) != expected[place])
        series, unmeasured, remarks = {"free_agreeing": _agreeing(expected, free)}, {}, {}
        if candidate.forced:
            forced = free if candidate.forced is candidate.outputs else _placed(candidate.forced.tokens)
            series["forced_agreeing"] = _agreeing(expected, forced)
            # Forcing shows only where a token follows the forced one.
            following = {(step, sequence, position + 1) for step, sequence, position in wrong}
            if forced == free and following & set(wrong):
                remarks["token_agreement"] = (
                    "forcing changed nothing, so check that the workload feeds back what probe.token returns"
                )
        else:
            unmeasured["token_agreement"] = candidate.why_not_forced
        first = _divergence(wrong[0], expected, free, candidate) if wrong else None
        pieces = reference.outputs.pieces | candidate.outputs.pieces
        excerpt = _excerpt(first, expected, free, pieces)
        return Comparison(kind=self.kind, series=series, unmeasured=unmeasured, remarks=remarks, excerpt=excerpt)

    def replay(self, produced: Produced, fresh: Stretch, again: Stretch) -> Replay:
        pairs = list(zip(_within(produced, fresh), _within(produced, again), strict=False))
        for index, (first, second) in enumerate(pairs):
            if first.ids != second.ids:
                return Replay(compared=len(pairs), mismatch=f"token {index} after it differs from a fresh start's")
        return Replay(compared=len(pairs))


def _within(produced: Produced, stretch: Stretch) -> list[Token]:
    return produced.outputs.tokens[stretch.start.tokens : stretch.end.tokens if stretch.end else None]


def _divergence(place: Place, expected: Placed, free: Placed, candidate: Produced) -> Divergence:
    step, sequence, position = place
    margin = None
    if candidate.forced and place in _placed(candidate.forced.tokens):
        margins = by_step(candidate.forced.tokens)[step][position].margins
        margin = margins[sequence] if margins else None
    return Divergence(
        step=step, sequence=sequence, position=position, expected=expected[place], got=free.get(place), margin=margin
    )


def _excerpt(first: Divergence | None, expected: Placed, free: Placed, pieces: dict[int, str]) -> Excerpt:
    step, sequence, position = min(expected, default=(0, 0, 0))
    if first:
        step, sequence, position = first.step, first.sequence, first.position
    start = position - SHOWN // 2 if position >= SHOWN else 0

    def text(tokens: Placed) -> list[str]:
        places = [(step, sequence, at) for at in range(start, start + SHOWN)]
        return [pieces.get(tokens[place], f" {tokens[place]}") for place in places if place in tokens]

    return Excerpt(
        count=len(free), first_difference=first, reference_text=text(expected), text=text(free), text_start=start
    )
