"""The one table of quality metrics: which series each is read from, and how that is pooled."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from harness.records.quality import OutputComparison, Series
from harness.stats import sampling
from harness.stats.sampling import Bounds, Groups

TOGETHER = 0.05
"""The least correlation that is assumed between two tokens of one sequence, or two words of one text."""


def psnr_db(mse: float) -> float:
    """Higher is closer; infinite when identical. The error is on a 0-255 scale."""
    if mse == 0:
        return math.inf
    return 10 * math.log10(255**2 / mse) if math.isfinite(mse) else math.nan


def si_sdr_db(distortion: float) -> float:
    return -10 * math.log10(distortion) if distortion else math.inf


def _mean_of(values: Sequence[float]) -> float:
    return fmean(values) if all(map(math.isfinite, values)) else math.nan


def _mean(series: Series) -> float:
    return _mean_of(series.values)


def _share(series: Series) -> float:
    return (sum(series.values) - sum(series.baseline)) / max(sum(series.reference), 1)


def _agreement_bounds(correlation: float) -> Callable[[Series, float], Bounds]:
    return lambda series, times: sampling.share(Groups(series.values, series.reference, times), correlation)


def _kl_bounds(series: Series, times: float) -> Bounds:
    return sampling.positive_mean(Groups(series.values, series.reference, times))


def _wer_bounds(series: Series, times: float) -> Bounds:
    if series.baseline:
        rises = [after - before for before, after in zip(series.baseline, series.values, strict=True)]
        groups = Groups(rises, series.reference, times)
        burst = groups.design_effect(TOGETHER)
        return sampling.mean(groups, (burst, burst))
    # Insertions can outnumber the words. The share of words that are right then bounds the rate from below alone.
    right = [max(words - errors, 0) for errors, words in zip(series.values, series.reference, strict=True)]
    low, high = sampling.share(Groups(right, series.reference, times), TOGETHER)
    if sum(right) == sum(series.reference) - sum(series.values):
        return 1 - high, 1 - low
    return 1 - high, max(1 - low, sampling.mean(Groups(series.values, series.reference, times))[1])


def _ratio(flat: float) -> Callable[[Series], float]:
    """Candidate over reference."""

    def pool(series: Series) -> float:
        reference = _mean_of(series.reference)
        return 1.0 if reference < flat else _mean(series) / reference

    return pool


def worst_index(values: Sequence[float], higher_is_better: bool) -> int:
    """NaN is worst of all."""
    sign = 1 if higher_is_better else -1
    return min(range(len(values)), key=lambda i: -math.inf if math.isnan(values[i]) else sign * values[i])


@dataclass(frozen=True)
class Metric:
    label: str
    higher_is_better: bool = True
    unit: str = ""
    series: str = ""
    """The series that it is read from. A metric without one passes unless faults are found."""
    pool: Callable[[Series], float] = _mean
    """Its value over any stretch of the series."""
    pooled_only: bool = False
    """Otherwise a limit holds for each single value too."""
    bounds: Callable[[Series, float], Bounds] | None = None
    """For a metric of a sample: its 95% interval, with so many times as much of that sample."""
    counts: str = ""
    """For a share: of what."""
    flat: float = 0
    """For a ratio: a reference under this has less detail than rounding makes, and none to lose."""
    closeness: bool = False
    """At least one such metric must be held to a limit, or nothing has shown that the output is still good."""
    first_frame: int | None = None
    """For a series with a value for each frame, the frame that it starts at."""
    scorer: str = ""
    """The module of `harness.quality` whose `score(reference, candidate)` gives each frame's value."""
    limit: str = ""
    """Another metric, whose limit holds for this one too."""
    digits: int = 3

    def singly(self, series: Series) -> list[float]:
        """Its value at each frame or call."""
        if self.pooled_only:
            return [self.pool(series)]
        if self.pool is _mean:
            return series.worst or series.values
        return [self.pool(series.part(slice(i, i + 1))) for i in range(len(series.values))]

    def applies_to(self, series: Series) -> bool:
        return not self.flat or not max(series.reference) < self.flat

    def worst(self, values: Sequence[float]) -> int:
        return worst_index(values, self.higher_is_better)


def _frames(label: str, series: str, *, first_frame: int = 0, **row: Any) -> Metric:
    return Metric(label, series=series, first_frame=first_frame, **row)


def _scored(module: str, label: str, **row: Any) -> Metric:
    return _frames(label, module, scorer=module, closeness=True, **row)


def _detail(label: str, series: str, flat: float) -> Metric:
    return _frames(label, series, unit="×", pool=_ratio(flat), flat=flat)


def _worst_of(label: str, series: str, unit: str, **row: Any) -> Metric:
    """Of sound, where each clip has its worst."""
    return Metric(label, False, unit, series, lambda s: max(s.values), **row)


def _si_sdr(label: str, series: str, pool: Callable[[Sequence[float]], float], **row: Any) -> Metric:
    return Metric(label, unit=" dB", series=series, pool=lambda s: si_sdr_db(pool(s.values)), **row)


def _pooled(label: str, series: str, **row: Any) -> Metric:
    return Metric(label, series=series, pool=_share, pooled_only=True, **row)


def _agreement(label: str, series: str, counts: str, **row: Any) -> Metric:
    return _pooled(label, series, unit="%", counts=counts, **row)


METRICS = {
    "integrity": Metric("Nothing blank or NaN"),
    "continuity": Metric("Continuity"),
    "psnr_db": _frames("PSNR", "mse", unit=" dB", pool=lambda s: psnr_db(_mean(s)), closeness=True),
    "ssim": _scored("ssim", "SSIM", digits=4),
    "mae": _frames("MAE", "mae", higher_is_better=False, closeness=True),
    "rmse": _frames("RMSE", "mse", higher_is_better=False, pool=lambda s: math.sqrt(_mean(s)), closeness=True),
    "temporal_mae": _frames("Temporal MAE", "temporal_mae", higher_is_better=False, first_frame=1),
    "sharpness": _detail("Sharpness", "sharpness", 3),
    "high_frequency": _detail("High-frequency energy", "high_frequency", 0.01),
    "lpips": _frames("LPIPS", "lpips", higher_is_better=False, closeness=True),
    "patch_error": _frames("Patch error", "patch_error", higher_is_better=False),
    "seam_error": _frames("Seam error", "seam_error", higher_is_better=False),
    "sound_format": Metric("Channels and rate"),
    "lag_s": _worst_of("Lag", "lag", "s"),
    "sync_s": _worst_of("Lag between sound and picture", "sync", "s"),
    "length_s": _worst_of("Change in length", "length", "s"),
    "dropout_s": _worst_of("Dropout", "dropout", "s"),
    "clipping": _worst_of("Clipping", "clipping", "%"),
    "click_db": _worst_of("Click", "click", " dB"),
    "level_db": _worst_of("Change in level", "level", " dB"),
    "si_sdr_db": _si_sdr("SI-SDR", "distortion", fmean, closeness=True),
    "window_si_sdr_db": _si_sdr("Worst-window SI-SDR", "window_distortion", max),
    "log_mel_db": Metric("Log-mel distance", False, " dB", "log_mel", closeness=True),
    "window_log_mel_db": _worst_of("Worst-window log-mel distance", "window_log_mel", " dB"),
    "kl": _pooled("Mean KL divergence", "kl", higher_is_better=False, bounds=_kl_bounds, closeness=True),
    "clear_agreement": _agreement(
        "Agreement apart from ties", "clear_agreeing", "tokens", bounds=_agreement_bounds(TOGETHER), closeness=True
    ),
    "token_agreement": _agreement(
        "Teacher-forced agreement", "forced_agreeing", "tokens", bounds=_agreement_bounds(TOGETHER), closeness=True
    ),
    "free_agreement": _agreement(
        "Free-running agreement", "free_agreeing", "tokens", bounds=_agreement_bounds(TOGETHER)
    ),
    "kl_p99": Metric("p99 KL divergence", higher_is_better=False, series="kl_p99"),
    "kl_max": Metric("Largest KL divergence", higher_is_better=False, series="kl_max"),
    "cosine": Metric("Cosine", series="cosine", closeness=True, digits=4),
    "top1_agreement": _agreement("Top-1 agreement", "top1", "rows", bounds=_agreement_bounds(0), closeness=True),
    "differing": _agreement("Share that differs", "differing", "values", higher_is_better=False, closeness=True),
    "tensor_error": Metric("Tensor error", higher_is_better=False, series="error", closeness=True),
    "wer": _agreement("WER", "word_errors", "words", higher_is_better=False, bounds=_wer_bounds, closeness=True),
    "cer": _agreement(
        "CER", "character_errors", "characters", higher_is_better=False, bounds=_wer_bounds, closeness=True, limit="wer"
    ),
    "changed_words": _agreement("Changed words", "changed_words", "words", higher_is_better=False, closeness=True),
    "respaced": _agreement("Share that differs only in spaces", "respaced", "texts", higher_is_better=False),
    "score": Metric("Score", series="score", closeness=True),
    "file": Metric("Equal bytes", closeness=True),
    "inputs": Metric("Inputs left unchanged"),
    "fingerprint": Metric("Timed runs match the accuracy run"),
    "presentation": Metric("Presentation order"),
    "ranks": Metric("Agreement between ranks"),
    "reset": Metric("Reset replay", unit=" dB"),
    "outputs": Metric("Outputs"),
}
"""In the order in which checks are shown."""


def measured(output: OutputComparison) -> dict[str, Series]:
    """By metric, the series that an output has."""
    known = {name: output.series.get(metric.series) for name, metric in METRICS.items()}
    return {name: series for name, series in known.items() if series and series.values}


def pooled(output: OutputComparison) -> dict[str, float]:
    """Each metric over the whole output. Errors are pooled before a logarithm is taken."""
    return {name: METRICS[name].pool(series) for name, series in measured(output).items()}


def per_frame(output: OutputComparison) -> dict[str, list[float]]:
    """Each list starts at its metric's `first_frame`."""
    return {name: METRICS[name].singly(series) for name, series in measured(output).items()}
