"""The limit that holds for each metric of each output: the study's own, a control's scale, or a default."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from harness.analysis.quality.metrics import METRICS, measured
from harness.records.policy import Kind, Policy, Terms
from harness.records.quality import UNDER_LOAD, OutputComparison, Quality, Series
from harness.thresholds import THRESHOLDS

OUTPUTS = THRESHOLDS.outputs
EXACT_KL = {"bfloat16": OUTPUTS.kl_bfloat16, "float16": OUTPUTS.kl_float16}
FLOAT32_ERROR = 1e-4
TIMING: dict[Kind, dict[str, float]] = {
    "exact": {"lag_s": 0, "sync_s": 0.002, "length_s": 0.07},
    "approximate": {"lag_s": 0.045, "sync_s": 0.045, "length_s": 0.07},
}
DAMAGE = {"dropout_s": 0.01, "clipping": 0.001, "click_db": 12}
WAVEFORM: dict[Kind, dict[str, float]] = {
    "exact": {**DAMAGE, "level_db": 0.1, "si_sdr_db": 40, "window_si_sdr_db": 18},
    "approximate": {**DAMAGE, "level_db": 1, "log_mel_db": 1.5, "window_log_mel_db": 3},
}
"""With `TIMING`, the limits on sound. docs/reference/metrics.md shows how they were calibrated."""


class Limit(NamedTuple):
    value: float | None
    default: float | None = None
    """Where a control sets the scale, or would: what holds without one."""
    control: float | None = None


class Scale(NamedTuple):
    """How a control sets a limit."""

    limit: Callable[[float, float], float]
    """From the control's value and the default."""
    farthest: float = math.inf
    """A control that is past this is no harmless variation."""


def _widened(control: float, default: float) -> float:
    return max(OUTPUTS.control * control, default)


def _in_decibels(finest: float) -> Scale:
    return Scale(lambda control, _: min(control - 20 * math.log10(OUTPUTS.control), finest), OUTPUTS.farthest_db)


SCALES = {
    "kl": Scale(lambda control, _: _widened(control, OUTPUTS.kl_float32), OUTPUTS.farthest_kl),
    "tensor_error": Scale(lambda control, default: _widened(control, min(default, FLOAT32_ERROR)), 1),
    "psnr_db": _in_decibels(OUTPUTS.finest_db),
    "si_sdr_db": _in_decibels(WAVEFORM["exact"]["si_sdr_db"]),
    "window_si_sdr_db": _in_decibels(WAVEFORM["exact"]["window_si_sdr_db"])._replace(farthest=-math.inf),
    "patch_error": Scale(_widened),
    "seam_error": Scale(_widened),
    "differing": Scale(_widened, OUTPUTS.farthest_share),
}


def _worst(metric: str, output: OutputComparison | None) -> float | None:
    """None unless it moved."""
    if not output or not (series := measured(output).get(metric)):
        return None
    values = METRICS[metric].singly(series)
    worst = values[METRICS[metric].worst(values)]
    return worst if math.isfinite(worst) and worst else None


@dataclass(frozen=True)
class Limits:
    terms: Terms
    policy: Policy
    own: Sequence[Quality] = ()
    """The baseline's, in this case: its control, and its second run."""

    @property
    def judged_by(self) -> list[str]:
        return self.terms.judged_by if self.terms.kind == "approximate" else []

    def named(self, metric: str) -> str:
        """The key under which the study names this metric's limit, if it does."""
        return next((key for key in (metric, METRICS[metric].limit) if key in self.terms.limits), "")

    def of(self, metric: str, output: OutputComparison) -> Limit:
        if key := self.named(metric):
            return Limit(self.terms.limits[key])
        if self.judged_by or (default := self._default(metric, output)) is None:
            return Limit(None)
        is_whole_numbers = metric == "tensor_error" and not default
        if self.terms.kind != "exact" or metric not in SCALES or is_whole_numbers:
            return Limit(default)
        if (control := _worst(metric, self._of_the_baseline("control", output.kind, output.name))) is not None:
            return Limit(SCALES[metric].limit(control, default), default, control)
        # Batching is a harmless variation that any server has.
        batched = _worst(metric, self._of_the_baseline("repeat", output.kind, UNDER_LOAD))
        if output.kind == "replies" and batched and _widened(batched, default) > default:
            return Limit(_widened(batched, default), default, batched)
        return Limit(default, default)

    def _of_the_baseline(self, reference: str, kind: str, name: str) -> OutputComparison | None:
        return next((quality.output(kind, name) for quality in self.own if quality.reference == reference), None)

    def _default(self, metric: str, output: OutputComparison) -> float | None:
        exact = self.terms.kind == "exact"
        if output.sounds:  # a codec changes the waveform for the least change in what it is given
            waveform = WAVEFORM["approximate" if output.sounds.lossy else self.terms.kind]
            return (TIMING[self.terms.kind] | waveform).get(metric)
        match metric:
            case "kl" if output.rounding and exact:
                return EXACT_KL.get(output.rounding.dtype, OUTPUTS.kl_float32)
            case "kl" if output.rounding and self.terms.limits.get("token_agreement") is None:
                return OUTPUTS.kl
            case "clear_agreement":
                return None if self.named("token_agreement") else OUTPUTS.agreement
            case "token_agreement" if self.tie(output) is not None:
                return None
            case "differing" if output.name in self.terms.scores:
                return None
        return self.policy.defaults.get(self.terms.kind, {}).get(
            metric, output.tolerances.get(metric) if exact else None
        )

    def tie(self, output: OutputComparison) -> float | None:
        """The widest gap between two logits that is one. None unless a KL divergence vouches for the tokens."""
        if not output.rounding or (kl := self.of("kl", output)).value is None:
            return None
        rounding = OUTPUTS.tie_steps * output.rounding.step
        if self.terms.kind == "exact" and kl.control is None:
            return rounding
        return max(rounding, OUTPUTS.tie_noise * math.sqrt(kl.value))

    def with_ties(self, output: OutputComparison) -> OutputComparison:
        """With a series in which they agree."""
        if (tie := self.tie(output)) is None:
            return output
        raw = output.series["forced_agreeing"]
        agreeing = list(raw.values)
        for sequence, gap in output.gaps:
            agreeing[sequence] += is_a_tie(gap, tie)
        clear = Series(values=agreeing, reference=raw.reference, distinct=raw.distinct)
        return output.model_copy(update={"series": output.series | {"clear_agreeing": clear}})


def is_a_tie(gap: float, tie: float) -> bool:
    """A gap is worked out from log-probabilities, which round."""
    return gap <= tie * 1.001 + 1e-6


def is_too_far(metric: str, control: float) -> bool:
    farthest = SCALES[metric].farthest
    return control < farthest if METRICS[metric].higher_is_better else control > farthest


def tightest(metric: str, default: float) -> float:
    """What meets this passes, whatever a control shows."""
    return SCALES[metric].limit(math.inf if METRICS[metric].higher_is_better else 0, default)
