"""What scores do not say: a slip in handling frames that explains a low one, or damage that a passing one hides."""

from collections.abc import Sequence

import numpy as np

from harness.present import wording
from harness.quality.media import Frame

FRAMES = 32
LOW_MSE = 10
"""About 38 dB."""
OUTLIER = 30
"""Times the usual squared error: about 15 dB."""


def sample(frame: Frame) -> Frame:
    """Up to 32 × 32 of a frame's pixels."""
    return frame[:: -(-frame.shape[0] // 32), :: -(-frame.shape[1] // 32)].astype(np.float32)


def explain(samples: Sequence[tuple[Frame, Frame]]) -> list[str]:
    alike = [pair for pair in samples if pair[0].shape == samples[0][0].shape]
    if not alike:
        return []
    reference, candidate = (np.stack(side).astype(np.float64) for side in zip(*alike, strict=True))

    def mse(a: Frame, b: Frame) -> float:
        return float(np.mean((a - b) ** 2))

    error = mse(reference, candidate)
    if not LOW_MSE < error < np.inf:
        return []
    if mse(reference, candidate[..., ::-1]) < error / 10:
        return ["The red and blue channels look swapped: one side may be BGR."]
    for early, late, word in ((candidate, reference, "ahead of"), (reference, candidate, "behind")):
        if len(reference) > 2 and mse(early[:-1], late[1:]) < error / 10:
            return [f"It looks like an offset of one frame: the candidate runs one {word} the reference."]
    unclipped = (candidate != 0) & (candidate != 255)
    if unclipped.sum() > 10 and reference[unclipped].std() > 1:
        gain, bias = np.polyfit(reference[unclipped], candidate[unclipped], 1)
        fitted = reference * gain + bias
        fitted = np.where(unclipped, fitted, fitted.clip(0, 255))
        if abs(gain - 1) > 0.08 and abs(gain) > 1e-3 and mse(fitted, candidate) < error / 30:
            return [
                f"It looks like a range error: the candidate is about {gain:.3g} × the reference {bias:+.0f}. "
                "Check 0-1 against 0-255 or -1 to 1, and limited against full range."
            ]
    return []


def outliers(mse: Sequence[float]) -> list[str]:
    """Metrics average over a frame, so a small damaged patch can pass. It still sets its frame apart from the rest."""
    if len(mse) < 4 or not np.isfinite(mse).all():
        return []
    usual = max(float(np.quantile(mse, 0.75, method="lower")), 1 / OUTLIER)  # an error of one level is invisible
    if not (frames := [str(index) for index, error in enumerate(mse) if error > OUTLIER * usual]):
        return []
    subject = f"Frames {wording.listing(frames)} are" if len(frames) > 1 else f"Frame {frames[0]} is"
    return [f"{subject} far worse than the rest. Damage to a small patch can pass the limits, so look at the pictures."]
