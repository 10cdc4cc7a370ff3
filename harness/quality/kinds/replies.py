"""A server's greedy replies. It cannot be fed the reference's tokens, so each counts up to its first difference."""

import bisect
import itertools
import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from harness.quality.comparator import Comparator
from harness.quality.kinds.tokens import first_item
from harness.quality.produced import Produced
from harness.records.outputs import Outputs, Reply, Rounding
from harness.records.quality import Divergence, Excerpt, Item, OutputComparison, Series
from harness.stats.intervals import percentile
from harness.worker.outputs.precision import last_place

SHOWN = 512
SMALL_BFLOAT16_STEP, USUAL_LOGIT = 1 / 32, 20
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
    """A lower bound on the whole KL divergence, from the likeliest tokens and the rest as one.

    A token that the candidate does not list is at most as likely as the last that it does.
    """
    least = min(candidate.values())
    pairs = [
        (math.exp(min(p, 0)), math.exp(min(candidate.get(name, min(p, least)), 0))) for name, p in reference.items()
    ]
    pairs.append((1 - sum(p for p, _ in pairs), 1 - sum(q for _, q in pairs)))
    return max(sum(p * math.log(p / max(q, 1e-6)) for p, q in pairs if p > 1e-6), 0)


def _rounding(replies: Sequence[Reply]) -> Rounding:
    """A server does not name its type. But the gaps between bfloat16 logits are whole steps, and others are not.

    Any other server is taken to have float16 somewhere, as most have in their cache.
    """
    tops = [sorted(likeliest.values())[-2:] for reply in replies for likeliest in reply.likeliest]
    steps = [(top[1] - top[0]) / SMALL_BFLOAT16_STEP for top in tops if len(top) == 2 and math.isfinite(top[0])]
    is_whole = [abs(step - round(step)) < 0.02 for step in steps]
    dtype = "bfloat16" if is_whole and fmean(is_whole) > 0.5 else "float16"
    return Rounding(dtype=dtype, step=last_place(dtype, USUAL_LOGIT))


def _gap(course: Course) -> float:
    """Where they part: how far the reference's log-probability of the candidate's token lay under its highest."""
    at = course.shared
    if at >= min(len(course.expected.likeliest), len(course.got.pieces)) or not course.expected.likeliest[at]:
        return math.inf
    likeliest = course.expected.likeliest[at]
    return max(likeliest.values()) - likeliest.get(course.got.pieces[at], -math.inf)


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
    if not courses or (failed and not any(reply.failed for own in reference.replies.values() for reply in own)):
        cause = f"{failed} of its {len(candidate.replies[name])} requests failed in the accuracy run"
        cause = cause if failed else "the baseline answered none of these requests"
        return OutputComparison(kind=Replies.kind, name=name, unmeasured={"token_agreement": cause})
    agreeing = [course.agreeing for course in courses]
    series = {"forced_agreeing": Series(values=agreeing, reference=[c.agreeing + c.parted for c in courses])}
    if by_reply := [found for course in courses if (found := _divergences(course))]:
        each = list(itertools.chain(*by_reply))
        series["kl"] = Series(values=list(map(sum, by_reply)), reference=list(map(len, by_reply)))
        series |= {"kl_p99": Series(values=[percentile(each, 0.99)]), "kl_max": Series(values=[max(each)])}
    excerpt = _excerpt(courses)
    return OutputComparison(
        kind=Replies.kind,
        name=name,
        series=series,
        unmeasured={} if by_reply else {"kl": NO_PROBABILITIES},
        excerpt=excerpt,
        first=first_item(excerpt, Item(unit="prompt", number=excerpt.step)),
        rounding=_rounding(list(expected.values())) if by_reply else None,
        gaps=[(number, _gap(course)) for number, course in enumerate(courses) if by_reply and course.parted],
        differs=any(course.parted for course in courses),
    )


class Replies(Comparator):
    kind = "replies"

    def names(self, produced: Produced) -> list[str]:
        return list(produced.outputs.replies)

    def compare(self, name: str, reference: Produced, candidate: Produced) -> OutputComparison:
        return compare_replies(name, reference.outputs, candidate.outputs)
