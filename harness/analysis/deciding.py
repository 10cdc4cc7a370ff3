"""Which ratio is the speedup. A median or a part of a step is steadier than the mean, but only stands in for it."""

from harness.analysis.measures import MEASURES, WHOLE_STEP
from harness.analysis.pairing import Paired, Shift
from harness.records.policy import Policy

DISAGREES = 1.03
"""The gap between two intervals from which they tell different stories."""
DECODING = ("tpot_s", "mean_tpot_s", "itl_s")


def mean_behind(pairing: Paired, measure: str) -> Shift | None:
    """The mean that this measure stands in for. A tail stands for nothing but itself."""
    if "latency" not in MEASURES[measure].priority:
        return None
    return pairing.first_shift(MEASURES[measure].held_to)


def _overstates(pairing: Paired, shift: Shift, mean: Shift) -> bool:
    if shift.gain.low is None:  # one round proves nothing, so only a wide gap counts
        return shift.gain.estimate > 2 * mean.gain.estimate and mean.gain.estimate < DISAGREES
    if shift.measure not in DECODING:
        return shift.gain.least > mean.gain.most * DISAGREES
    # Faster decoding leaves the time to the first token as it was, so it saves only its own share of a step.
    ttft = pairing.shift("ttft_s")
    share = max(1 - ttft.baseline / mean.baseline, 0) if ttft else 1
    promised = share * (1 - 1 / shift.gain.least)
    return promised > 1 - 1 / DISAGREES and 1 - 1 / mean.gain.most < promised / 2


def deciding_shift(pairing: Paired, measure: str, policy: Policy) -> Shift | None:
    """The mean decides where the two tell different stories: in bursts, with stalls, or when only prefill is faster."""
    shift, mean = pairing.shift(measure), mean_behind(pairing, measure)
    if not shift or not mean:
        return shift
    if _overstates(pairing, shift, mean):
        return mean
    if mean.measure in WHOLE_STEP and not policy.measure and mean.gain.above(shift.gain.most * DISAGREES):
        return mean
    return shift
