"""Quality metrics: how each is pooled over frames, and worded."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from harness.present import wording
from harness.records.quality import FrameScores


def psnr_db(mse: float) -> float:
    """Higher is closer; infinite when identical. The error is on a 0-255 scale."""
    if mse == 0:
        return math.inf
    return 10 * math.log10(255**2 / mse) if math.isfinite(mse) else math.nan


def _mean(values: Sequence[float]) -> float:
    return fmean(values) if all(map(math.isfinite, values)) else math.nan


def _ratio(pairs: Sequence[tuple[float, float]], flat: float) -> float:
    """Candidate over reference. A reference under `flat` has less detail than rounding makes, and none to lose."""
    reference, candidate = (_mean(side) for side in zip(*pairs, strict=True))
    return 1.0 if reference < flat else candidate / reference


@dataclass(frozen=True)
class Metric:
    label: str
    higher_is_better: bool
    unit: str = ""
    pool: Callable[[FrameScores, slice], float] | None = None
    """For a frame metric, its value over a range of frames."""
    field: str = ""
    """Where its values are stored. A name that is no field of the record is a module of `harness.quality`."""
    first_frame: int = 0

    def count(self, scores: FrameScores) -> int:
        return len(scores.scored.get(self.field) or getattr(scores, self.field, ()))

    def text(self, value: float | None) -> str:
        if value is None:
            return wording.UNKNOWN
        if self.unit == "%":
            return f"{math.floor(value * 1000) / 10:g}%"  # rounded down, so that a miss never reads as the limit
        return f"{wording.digits(value, 4 if self.field == 'ssim' else 3)}{self.unit}"

    def worst(self, values: Sequence[float]) -> int:
        """The index of the worst value. NaN is worst of all."""
        sign = 1 if self.higher_is_better else -1
        return min(range(len(values)), key=lambda i: -math.inf if math.isnan(values[i]) else sign * values[i])

    def meets(self, value: float, limit: float) -> bool:
        return value >= limit if self.higher_is_better else value <= limit

    def per_frame(self, scores: FrameScores) -> list[float]:
        """Starts at `first_frame`. Empty if not measured."""
        pool = self.pool
        return [pool(scores, slice(i, i + 1)) for i in range(self.count(scores))] if pool else []


def _scored(module: str, label: str, *, higher_is_better: bool) -> Metric:
    """The mean of what a module's `score(reference, candidate)` gives for each frame."""
    return Metric(label, higher_is_better, "", lambda s, part: _mean(s.scored[module][part]), module)


METRICS = {
    "psnr_db": Metric("PSNR", True, " dB", lambda s, part: psnr_db(_mean(s.mse[part])), "mse"),
    "ssim": _scored("ssim", "SSIM", higher_is_better=True),
    "mae": Metric("MAE", False, "", lambda s, part: _mean(s.mae[part]), "mae"),
    "rmse": Metric("RMSE", False, "", lambda s, part: math.sqrt(_mean(s.mse[part])), "mse"),
    "temporal_mae": Metric("Temporal MAE", False, "", lambda s, part: _mean(s.temporal_mae[part]), "temporal_mae", 1),
    "sharpness": Metric("Sharpness", True, "×", lambda s, part: _ratio(s.sharpness[part], 0.25), "sharpness"),
    "high_frequency": Metric(
        "High-frequency energy", True, "×", lambda s, part: _ratio(s.high_frequency[part], 0.01), "high_frequency"
    ),
    "lpips": Metric("LPIPS", False, "", lambda s, part: _mean(s.lpips[part]), "lpips"),
    "token_agreement": Metric("Teacher-forced agreement", True, "%"),
    "free_agreement": Metric("Free-running agreement", True, "%"),
    "tensor_error": Metric("Tensor error", False),
    "score": Metric("Score", True),
    "continuity": Metric("Continuity", True),
    "integrity": Metric("No NaN or blank frames", True),
    "presentation": Metric("Presentation order", True),
    "reset": Metric("Reset replay", True, " dB"),
    "ranks": Metric("Agreement between ranks", True),
    "file": Metric("Equal bytes", True),
    "outputs": Metric("Outputs", True),
}
FRAME_METRICS = {name: metric for name, metric in METRICS.items() if metric.pool}
SCORED = [name for name, metric in FRAME_METRICS.items() if metric.field not in FrameScores.model_fields]


def pooled(scores: FrameScores) -> dict[str, float]:
    """Each frame metric that was measured, over the whole clip. Errors are pooled before a logarithm is taken."""
    return {name: m.pool(scores, slice(None)) for name, m in METRICS.items() if m.pool and m.count(scores)}
