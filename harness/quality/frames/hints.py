"""What scores do not say: a slip in handling frames that explains a low one, or damage that a passing one hides."""

import math
from collections.abc import Sequence

import numpy as np

from harness.present import wording
from harness.quality.frames.media import Frame

FRAMES = 32
LOW_MSE = 10
"""About 38 dB."""
OUTLIER = 30
"""Times the usual squared error: about 15 dB."""
FLAT = "Each of the reference's frames is blank but for its shade, so matching them proves little."
OUT_OF_RANGE = "Frames reach well outside the stated range, so errors may be on the wrong scale. Check the range."


def out_of_range(frame: Frame) -> bool:
    """A decoder may overshoot a little. This is 1% of the values by over 5% of the range, or any by half of it."""
    if frame.dtype == np.uint8:
        return False
    beyond = np.abs(frame[::3, ::3] - 127.5) - 127.5
    return bool((beyond > 12.75).mean() > 0.01 or 127.5 < beyond.max() < np.inf)


def colour_tags(reference: set[str], candidate: set[str]) -> list[str]:
    """From the tags of each side's videos. The empty text stands for none."""
    if "" in reference | candidate:
        side = "The reference" if "" in reference else "The candidate"
        side = "Neither video has" if "" in reference & candidate else f"{side}'s video has no"
        return [f"{side} colour tags. It was read as BT.601, and players may show other colours. Tag it on export."]
    if reference and candidate and reference != candidate:
        tags = [wording.listing(sorted(side)) for side in (reference, candidate)]
        return [f"The colour tags differ: the reference has {tags[0]}, and the candidate {tags[1]}. Export both alike."]
    return []


def sample(frame: Frame) -> Frame:
    """Up to 32 × 32 of a frame's pixels."""
    row_stride = math.ceil(frame.shape[0] / 32)
    column_stride = math.ceil(frame.shape[1] / 32)
    return frame[::row_stride, ::column_stride].astype(np.float32)


def explain(samples: Sequence[tuple[Frame, Frame]]) -> list[str]:
    if not samples:
        return []
    first_shape = samples[0][0].shape
    alike = [pair for pair in samples if pair[0].shape == first_shape]
    references, candidates = zip(*alike, strict=True)
    reference = np.stack(references).astype(np.float64)
    candidate = np.stack(candidates).astype(np.float64)
    error = _mse(reference, candidate)
    if not LOW_MSE < error < np.inf:
        return []
    for diagnose in (_swapped_channels, _frame_offset, _range_error):
        if hint := diagnose(reference, candidate, error):
            return [hint]
    return []


def _mse(a: Frame, b: Frame) -> float:
    return float(np.mean((a - b) ** 2))


def _swapped_channels(reference: Frame, candidate: Frame, error: float) -> str | None:
    if _mse(reference, candidate[..., ::-1]) < error / 10:
        return "The red and blue channels look swapped: one side may be BGR."
    return None


def _frame_offset(reference: Frame, candidate: Frame, error: float) -> str | None:
    if len(reference) <= 2:
        return None
    for early, late, direction in ((candidate, reference, "ahead of"), (reference, candidate, "behind")):
        if _mse(early[:-1], late[1:]) < error / 10:
            return f"It looks like an offset of one frame: the candidate runs one {direction} the reference."
    return None


def _range_error(reference: Frame, candidate: Frame, error: float) -> str | None:
    unclipped = (candidate != 0) & (candidate != 255)
    can_fit = unclipped.sum() > 10 and reference[unclipped].std() > 1
    if not can_fit:
        return None
    gain, bias = np.polyfit(reference[unclipped], candidate[unclipped], 1)
    fitted = reference * gain + bias
    fitted = np.where(unclipped, fitted, fitted.clip(0, 255))
    if abs(gain - 1) > 0.08 and abs(gain) > 1e-3 and _mse(fitted, candidate) < error / 30:
        return (
            f"It looks like a range error: the candidate is about {gain:.3g} × the reference {bias:+.0f}. "
            "Check 0-1 against 0-255 or -1 to 1, and limited against full range."
        )
    return None


def outliers(mse: Sequence[float]) -> list[str]:
    """Faint damage can pass the limits, and still set its frame apart from the rest."""
    if len(mse) < 4 or not np.isfinite(mse).all():
        return []
    usual = max(float(np.quantile(mse, 0.75, method="lower")), 1 / OUTLIER)  # an error of one level is invisible
    frames = [str(index) for index, error in enumerate(mse) if error > OUTLIER * usual]
    if not frames:
        return []
    subject = f"Frames {wording.listing(frames)} are" if len(frames) > 1 else f"Frame {frames[0]} is"
    return [f"{subject} far worse than the rest. Look at the pictures."]
