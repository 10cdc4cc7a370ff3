"""Greedy agreement, free-running and with the reference's tokens forced, and KL divergence."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from harness.quality.comparator import Comparator, Stretch
from harness.quality.items import Places, around_the_difference, unlike_share
from harness.quality.produced import Produced
from harness.records.outputs import Outputs, Token
from harness.records.quality import Divergence, Excerpt, Fault, Item, Miss, OutputComparison, Replay, Series
from harness.stats.intervals import percentile

Place = tuple[int, int, int]
"""Step, sequence and position."""
Placed = dict[Place, int]
Sequences = dict[tuple[int, int], list[int]]
"""By step and place in the batch."""
SHOWN, MISSES = 512, 20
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


def _distinct(outputs: Outputs, reference: Sequences, *others: Sequences) -> float:
    """Where inputs are known, a batch may still hold one of them many times."""
    steps = defaultdict(list)
    for key, ids in reference.items():
        course = itertools.zip_longest(ids, *(side.get(key, ()) for side in others))
        steps[key[0] if outputs.inputs else 0].append(list(course))
    within = fmean(map(unlike_share, steps.values())) if steps else 1
    return within * (1 - outputs.repeated_inputs / max(len(outputs.inputs), 1))


def _agreeing(expected: Sequences, got: Sequences, distinct: float) -> Series:
    """For each sequence, how many of the reference's tokens the candidate chose too. One that is missing disagrees."""
    agreeing = [sum(map(int.__eq__, ids, got.get(key, []))) for key, ids in expected.items()]
    return Series(values=[*agreeing], reference=list(map(len, expected.values())), distinct=distinct)


def _why_no_kl(reference: Outputs, forced: Outputs, tokens: int) -> str:
    if not reference.logits:
        return "the reference has no logits; give probe.token the logits, and use no golden tokens"
    if len(forced.divergences) < 0.9 * min(tokens, MANY_LOGITS):
        return (
            f"only {len(forced.divergences):,} of {tokens:,} tokens have logits of one size on both sides; "
            "give them with every token"
        )
    return ""


def _divergences(expected: Sequences, forced: Outputs, distinct: float) -> dict[str, Series]:
    by_sequence = defaultdict(list)
    for step, _, sequence, kl, _ in forced.divergences:
        if (step, sequence) in expected:
            by_sequence[step, sequence].append(kl)
    if not (each := [kl for values in by_sequence.values() for kl in values]):
        return {}
    each = [kl if math.isfinite(kl) else math.inf for kl in each]
    tail, sums = percentile(each, 0.99), by_sequence.values()
    return {
        "kl": Series(values=[*map(sum, sums)], reference=[*map(len, sums)], distinct=distinct),
        "kl_p99": Series(values=[tail if math.isfinite(tail) else math.inf]),
        "kl_max": Series(values=[max(each)]),
    }


def _misses(expected: Sequences, forced: Outputs, pieces: dict[int, str]) -> list[tuple[int, Miss]]:
    """Each with the number of its sequence."""
    got, misses, numbers = sequences(forced.tokens), [], {key: number for number, key in enumerate(expected)}
    for step, position, sequence, _, gap in forced.divergences:
        ids, chosen = expected.get((step, sequence), []), got[step, sequence]
        if position < min(len(ids), len(chosen)) and ids[position] != chosen[position]:
            texts = [_piece(pieces, token) for token in (*ids[max(position - 8, 0) : position + 1], chosen[position])]
            facts = {"after": "".join(texts[:-2]), "expected": texts[-2], "got": texts[-1]}
            misses.append((numbers[step, sequence], Miss(step=step, position=position, gap=gap, **facts)))
    return misses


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
        parting = wrong + [
            (step, row, at) for step, row, at in free.keys() - expected if (step, row, at - 1) in expected
        ]
        first = _divergence(min(parting), expected, free, candidate) if parting else None
        pieces = reference.outputs.pieces | candidate.outputs.pieces
        excerpt, forced = _excerpt(first, expected, free, pieces), candidate.forced
        own, fed = sequences(candidate.outputs.tokens), sequences(forced.tokens if forced else [])
        every = sequences(reference.outputs.tokens)
        distinct = _distinct(reference.outputs, every, own, fed)
        found = OutputComparison(
            kind=self.kind,
            series={"free_agreeing": _agreeing(every, own, distinct)},
            excerpt=excerpt,
            first=first_item(excerpt, Places(reference.outputs).of_step(excerpt.step)),
            differs=bool(wrong),
        )
        if not forced:
            unmeasured = dict.fromkeys(("token_agreement", "kl"), candidate.why_not_forced)
            return found.model_copy(update={"unmeasured": unmeasured})
        found.series["forced_agreeing"] = _agreeing(every, fed, distinct)
        # Forcing shows only where a token follows the forced one.
        following = {(step, sequence, position + 1) for step, sequence, position in wrong}
        if fed == own and following & set(wrong):
            found.remarks["token_agreement"] = found.remarks["kl"] = (
                "forcing changed nothing, so check that the workload feeds back what probe.token returns"
            )
        if any(math.isnan(kl) for *_, kl, _ in forced.divergences):
            found.faults["integrity"] = [Fault(kind="nan", detail="its logits have a NaN")]
        if without_kl := _why_no_kl(reference.outputs, forced, len(expected)):
            hints = (
                [f"Its tokens are judged without a KL divergence: {without_kl}."] if reference.outputs.logits else []
            )
            return found.model_copy(update={"unmeasured": {"kl": without_kl}, "hints": hints})
        misses = _misses(every, forced, pieces | forced.pieces)
        widest = sorted((miss for _, miss in misses), key=lambda miss: -miss.gap)[:MISSES]
        update = {
            "series": found.series | _divergences(every, forced, distinct),
            "excerpt": excerpt.model_copy(update={"misses": widest, "miss_count": len(misses)}),
            "gaps": [(number, miss.gap) for number, miss in misses],
            "rounding": reference.outputs.rounding,
        }
        return found.model_copy(update=update)

    def replay(self, produced: Produced, fresh: Stretch, again: Stretch) -> Replay:
        pairs = list(zip(_within(produced, fresh), _within(produced, again), strict=False))
        for index, (first, second) in enumerate(pairs):
            if first.ids != second.ids:
                return Replay(compared=len(pairs), mismatch=f"token {index} after it differs from a fresh start's")
        return Replay(compared=len(pairs))


def first_item(excerpt: Excerpt, item: Item) -> Item | None:
    if not (first := excerpt.first_difference):
        return None
    texts = around_the_difference("".join(excerpt.reference_text), "".join(excerpt.text))
    return item.model_copy(update={"at": [first.position], **texts})


def _within(produced: Produced, stretch: Stretch) -> list[Token]:
    return produced.outputs.tokens[stretch.start.tokens : stretch.end.tokens if stretch.end else None]


def _divergence(place: Place, expected: Placed, free: Placed, candidate: Produced) -> Divergence:
    step, sequence, position = place
    margin = None
    if candidate.forced and place in expected and place in _placed(candidate.forced.tokens):
        margins = by_step(candidate.forced.tokens)[step][position].margins
        margin = margins[sequence] if margins else None
    return Divergence(
        step=step,
        sequence=sequence,
        position=position,
        expected=expected.get(place),
        got=free.get(place),
        margin=margin,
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
