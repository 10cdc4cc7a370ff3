"""Greedy agreement, free-running and with the reference's tokens forced, and KL divergence."""

import math
from collections import defaultdict
from collections.abc import Sequence

from harness.quality.comparator import Comparator, Stretch
from harness.quality.produced import Produced
from harness.records.outputs import Outputs, Token
from harness.records.quality import Divergence, Excerpt, Fault, Miss, OutputComparison, Replay, Series
from harness.stats.intervals import percentile

Place = tuple[int, int, int]
"""Step, sequence and position."""
Placed = dict[Place, int]
Sequences = dict[tuple[int, int], list[int]]
"""By step and place in the batch."""
SHOWN, MISSES = 512, 20
LONG_SEQUENCE = 4
"""Two sequences of this many tokens, all equal, came from the same prompt."""
MANY_LOGITS = 100_000
"""The reference stores no more."""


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


def sequences(tokens: Sequence[Token]) -> Sequences:
    found = defaultdict(list)
    for (step, sequence, _), token in _placed(tokens).items():
        found[step, sequence].append(token)
    return found


def _distinct(reference: Sequences, *others: Sequences) -> Sequences:
    """A sequence that went just as an earlier one did, on all sides, is no more evidence."""
    first: dict[object, tuple[int, int]] = {}
    for key, ids in reference.items():
        course = tuple(tuple(side.get(key, ())) for side in (reference, *others))
        first.setdefault(course if len(ids) >= LONG_SEQUENCE else key, key)
    return {key: reference[key] for key in first.values()}


def _agreeing(expected: Sequences, got: Sequences) -> Series:
    """For each sequence, how many of the reference's tokens the candidate chose too. One that is missing disagrees."""
    agreeing = [sum(map(int.__eq__, ids, got.get(key, []))) for key, ids in expected.items()]
    return Series(values=[*agreeing], reference=list(map(len, expected.values())))


def _why_no_kl(reference: Outputs, forced: Outputs, tokens: int) -> str:
    if not reference.logits:
        return "the reference has no logits; give probe.token the logits, and use no golden tokens"
    if len(forced.divergences) < 0.9 * min(tokens, MANY_LOGITS):
        return (
            f"only {len(forced.divergences):,} of {tokens:,} tokens have logits of one size on both sides; "
            "give them with every token"
        )
    return ""


def _divergences(expected: Sequences, forced: Outputs) -> dict[str, Series]:
    by_sequence = defaultdict(list)
    for step, _, sequence, kl, _ in forced.divergences:
        if (step, sequence) in expected:
            by_sequence[step, sequence].append(kl)
    if not (each := [kl for values in by_sequence.values() for kl in values]):
        return {}
    each = [kl if math.isfinite(kl) else math.inf for kl in each]
    tail = percentile(each, 0.99)
    return {
        "kl": Series(values=list(map(sum, by_sequence.values())), reference=list(map(len, by_sequence.values()))),
        "kl_p99": Series(values=[tail if math.isfinite(tail) else math.inf]),
        "kl_max": Series(values=[max(each)]),
    }


def _misses(expected: Sequences, forced: Outputs, pieces: dict[int, str]) -> dict[str, object]:
    got, misses = sequences(forced.tokens), []
    for step, position, sequence, _, gap in forced.divergences:
        ids, chosen = expected.get((step, sequence), []), got[step, sequence]
        if position < min(len(ids), len(chosen)) and ids[position] != chosen[position]:
            texts = [_piece(pieces, token) for token in (*ids[max(position - 8, 0) : position + 1], chosen[position])]
            facts = {"after": "".join(texts[:-2]), "expected": texts[-2], "got": texts[-1]}
            misses.append(Miss(step=step, position=position, gap=gap, **facts))
    return {
        "misses": sorted(misses, key=lambda miss: -miss.gap)[:MISSES],
        "miss_count": len(misses),
        "near_ties": sum(miss.is_near_tie for miss in misses),
    }


def _piece(pieces: dict[int, str], token: int) -> str:
    return pieces.get(token, f" {token}")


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

    def compare(self, name: str, reference: Produced, candidate: Produced) -> OutputComparison:
        expected = _placed(reference.outputs.tokens)
        free = expected if candidate.outputs.tokens == reference.outputs.tokens else _placed(candidate.outputs.tokens)
        wrong = sorted(place for place in expected if free.get(place) != expected[place])
        first = _divergence(wrong[0], expected, free, candidate) if wrong else None
        pieces = reference.outputs.pieces | candidate.outputs.pieces
        excerpt, forced = _excerpt(first, expected, free, pieces), candidate.forced
        own, fed = sequences(candidate.outputs.tokens), sequences(forced.tokens if forced else [])
        distinct = _distinct(every := sequences(reference.outputs.tokens), own, fed)
        series, remarks, faults = {"free_agreeing": _agreeing(distinct, own)}, {}, {}
        if repeats := len(every) - len(distinct):
            remark = f"{repeats:,} of the sequences repeat earlier ones, and count once"
            remarks = dict.fromkeys(("token_agreement", "free_agreement", "kl"), remark)
        if not forced:
            unmeasured = dict.fromkeys(("token_agreement", "kl"), candidate.why_not_forced)
            return OutputComparison(
                kind=self.kind, series=series, unmeasured=unmeasured, remarks=remarks, excerpt=excerpt
            )
        series["forced_agreeing"] = _agreeing(distinct, fed)
        # Forcing shows only where a token follows the forced one.
        following = {(step, sequence, position + 1) for step, sequence, position in wrong}
        if fed == own and following & set(wrong):
            remarks["token_agreement"] = (
                "forcing changed nothing, so check that the workload feeds back what probe.token returns"
            )
        without_kl = _why_no_kl(reference.outputs, forced, len(expected))
        if not without_kl:
            series |= _divergences(distinct, forced)
            excerpt = excerpt.model_copy(update=_misses(distinct, forced, pieces | forced.pieces))
        if any(math.isnan(kl) for *_, kl, _ in forced.divergences):
            faults["integrity"] = [Fault(kind="nan", detail="its logits have a NaN")]
        unmeasured = {"kl": without_kl} if without_kl else {}
        return OutputComparison(
            kind=self.kind, series=series, faults=faults, unmeasured=unmeasured, remarks=remarks, excerpt=excerpt
        )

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
        return [_piece(pieces, tokens[place]) for place in places if place in tokens]

    return Excerpt(
        count=len(free),
        step=step,
        first_difference=first,
        reference_text=text(expected),
        text=text(free),
        text_start=start,
    )
