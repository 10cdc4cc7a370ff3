"""Which ratio is the speedup. A median or a part of a step is steadier than the mean, but only stands in for it."""

from harness.analysis.timing.measures import MEASURES, WHOLE_STEP, geometric_mean
from harness.analysis.timing.pairing import Delta, Paired
from harness.analysis.timing.stopwatch import RunPair, loop_s, mean_step_s
from harness.records.policy import Policy
from harness.stats import intervals

DISAGREES = 1.03
"""The gap between two intervals from which they tell different stories."""
LEAST_BACKLOG_S = 0.02
DECODING = ("tpot_s", "mean_tpot_s", "itl_s")


def mean_behind(pairing: Paired, measure: str) -> Delta | None:
    """The mean that this measure stands in for. A tail stands for nothing but itself."""
    if "latency" not in MEASURES[measure].priority:
        return None
    return pairing.first_shift(MEASURES[measure].held_to)


def _overstates(pairing: Paired, shift: Delta, mean: Delta) -> bool:
    if shift.gain.low is None:  # one round proves nothing, so only a wide gap counts
        return shift.gain.estimate > 2 * mean.gain.estimate and mean.gain.estimate < DISAGREES
    if shift.measure not in DECODING:
        return shift.gain.least > mean.gain.most * DISAGREES
    # Faster decoding leaves the time to the first token as it was, so it saves only its own share of a step.
    ttft = pairing.shift("ttft_s")
    share = max(1 - ttft.baseline / mean.baseline, 0) if ttft else 1
    promised = share * (1 - 1 / shift.gain.least)
    return promised > 1 - 1 / DISAGREES and 1 - 1 / mean.gain.most < promised / 2


def deciding_shift(pairing: Paired, measure: str, policy: Policy) -> Delta | None:
    """The mean decides where the two tell different stories: in bursts, with stalls, or when only prefill is faster."""
    plain = pairing.at(intervals.one_look)  # a choice between two ratios claims nothing, and needs no wider interval
    shift, mean = plain.shift(measure), mean_behind(plain, measure)
    if shift and mean:
        understates = mean.measure in WHOLE_STEP and mean.gain.above(shift.gain.most * DISAGREES)
        if _overstates(plain, shift, mean) or (understates and not policy.measure):
            return pairing.shift(mean.measure)
    return pairing.shift(measure)


def disagreement(pairing: Paired, measure: str, policy: Policy) -> tuple[Delta, float] | None:
    """A mean whose estimate tells another story, and what its interval would have to pass for it to decide."""
    shift, mean = pairing.at(intervals.one_look).shift(measure), mean_behind(pairing, measure)
    if not shift or not mean:
        return None
    if mean.gain.estimate > shift.gain.most * DISAGREES and mean.measure in WHOLE_STEP and not policy.measure:
        return mean, shift.gain.most * DISAGREES
    if mean.gain.estimate < shift.gain.least / DISAGREES and measure not in DECODING:
        return mean, shift.gain.least / DISAGREES
    return None


def _backlog_share(pair: RunPair) -> float:
    """Any pipeline takes a step to drain, so up to that much is none."""
    baseline, candidate = pair
    extra_s = (candidate.wind_down_s or 0) - (baseline.wind_down_s or 0)
    return 0 if extra_s < max(mean_step_s(baseline), LEAST_BACKLOG_S) else extra_s / loop_s(candidate)


def backlog_share(pairing: Paired) -> float:
    """The work that the candidate alone leaves for after its last step, in every round, over its steps' time."""
    least = [min(map(_backlog_share, pairs)) for pairs in pairing.runs_by_case()]
    if not least:
        return 0
    share = geometric_mean([1 + share for share in least]) - 1
    return share if share > DISAGREES - 1 else 0
