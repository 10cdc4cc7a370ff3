"""A server's greedy replies. It cannot be fed the reference's tokens, so each counts up to its first difference."""

import bisect
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from harness.quality.comparator import Comparator
from harness.quality.produced import Produced
from harness.records.outputs import Outputs, Reply
from harness.records.quality import Divergence, Excerpt, OutputComparison, Series
from harness.stats.intervals import percentile

SHOWN = 512
NO_PROBABILITIES = "both servers must give log-probabilities"


class Course(NamedTuple):
    """How one reply went beside the reference's."""

    expected: Reply
    got: Reply
    shared: int
    """The reference's pieces before the first difference."""
    parted: bool

    @property
    def agreeing(self) -> float:
        """A piece is a token, or a chunk that may hold several."""
        return round(self.shared * self.expected.tokens / max(len(self.expected.pieces), 1))


def _course(expected: Reply, got: Reply) -> Course:
    """By text, since two engines may cut it into other chunks."""
    texts = ["".join(reply.pieces) for reply in (expected, got)]
    ends = list(itertools.accumulate(map(len, expected.pieces)))
    alike = sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, *texts)))
    return Course(expected, got, bisect.bisect_right(ends, alike), texts[0] != texts[1])


def divergence(reference: dict[str, float], candidate: dict[str, float]) -> float:
    """Over the tokens that both name, and the rest as one. That is a lower bound on the whole KL divergence."""
    pairs = [
        (math.exp(min(p, 0)), math.exp(min(candidate[name], 0))) for name, p in reference.items() if name in candidate
    ]
    pairs.append((1 - sum(p for p, _ in pairs), 1 - sum(q for _, q in pairs)))
    return max(sum(p * math.log(p / max(q, 1e-6)) for p, q in pairs if p > 1e-6), 0)


def _divergences(course: Course) -> list[float]:
    found = []
    places = zip(
        course.expected.pieces, course.got.pieces, course.expected.likeliest, course.got.likeliest, strict=False
    )
    for expected, got, reference, candidate in places:
        if reference and candidate:
            found.append(divergence(reference, candidate))
        if expected != got:
            break
    return found


def _excerpt(courses: Sequence[Course]) -> Excerpt:
    shown = next((course for course in courses if course.parted), courses[0])
    start, first = max(shown.shared - SHOWN // 2, 0), None
    before = shown.expected.pieces[: shown.shared]
    pieces = shown.got.pieces
    if pieces[: shown.shared] != before:
        pieces = [*before, "".join(pieces)[len("".join(before)) :]]
    if shown.parted:
        first = Divergence(step=shown.expected.prompt, sequence=0, position=shown.shared, expected=None, got=None)
    return Excerpt(
        count=sum(course.got.tokens for course in courses),
        step=shown.expected.prompt,
        first_difference=first,
        reference_text=shown.expected.pieces[start : start + SHOWN],
        text=pieces[start : start + SHOWN],
        text_start=start,
    )


def compare_replies(name: str, reference: Outputs, candidate: Outputs) -> OutputComparison:
    """Replies are matched by their prompt, under whatever load the reference gave its own."""
    expected = {reply.prompt: reply for replies in reference.replies.values() for reply in replies if not reply.failed}
    replies = [reply for reply in candidate.replies[name] if reply.prompt in expected]
    courses = [_course(expected[reply.prompt], reply) for reply in replies if not reply.failed]
    failed = sum(reply.failed for reply in candidate.replies[name])
    if not courses or failed > sum(reply.failed for reply in reference.replies.get(name, [])):
        cause = f"{failed} of its {len(candidate.replies[name])} requests failed in the accuracy run"
        cause = cause if failed else "the baseline answered none of these requests"
        return OutputComparison(kind=Replies.kind, name=name, unmeasured={"token_agreement": cause})
    agreeing = [course.agreeing for course in courses]
    series = {"forced_agreeing": Series(values=agreeing, reference=[c.agreeing + c.parted for c in courses])}
    if by_reply := [found for course in courses if (found := _divergences(course))]:
        each = list(itertools.chain(*by_reply))
        series["kl"] = Series(values=list(map(sum, by_reply)), reference=list(map(len, by_reply)))
        series |= {"kl_p99": Series(values=[percentile(each, 0.99)]), "kl_max": Series(values=[max(each)])}
    unmeasured = {} if by_reply else {"kl": NO_PROBABILITIES}
    return OutputComparison(
        kind=Replies.kind, name=name, series=series, unmeasured=unmeasured, excerpt=_excerpt(courses)
    )


class Replies(Comparator):
    kind = "replies"

    def names(self, produced: Produced) -> list[str]:
        return list(produced.outputs.replies)

    def compare(self, name: str, reference: Produced, candidate: Produced) -> OutputComparison:
        return compare_replies(name, reference.outputs, candidate.outputs)
