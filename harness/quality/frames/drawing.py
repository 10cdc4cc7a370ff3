"""Lays frames out under their labels."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from harness.quality.frames import kernels
from harness.quality.frames.media import Frame
from harness.records.quality import Layout

GROUND, INK, FAINT = (24, 26, 32), (240, 242, 246), (168, 174, 186)
AMPLIFY = 8
Cell = tuple[Frame | None, str, str]
"""A frame, its label and a note."""


def layout_for(width: int, height: int, *, least: int = 320, most: int = 1920) -> Layout:
    """Small frames are enlarged by a whole, even factor, so that pixels stay square and keep their own colour."""
    longest = max(width, height)
    scale = 2 * math.ceil(least / (2 * longest)) if longest < least else min(most / longest, 1)
    width, height = max(round(width * scale), 1), max(round(height * scale), 1)
    return Layout(bar=2 * max(13, width // 70), width=width, height=height, gap=4 + width % 2)


def to_bytes(frame: Frame) -> Frame:
    """NaN shows as magenta."""
    if frame.dtype == np.uint8:
        return frame
    pixels = np.where(np.isfinite(frame).all(axis=-1, keepdims=True), frame, np.array([255, 0, 255], np.float32))
    return pixels.clip(0, 255).round().astype(np.uint8)


def difference(reference: Frame | None, candidate: Frame | None) -> Frame | None:
    if reference is None or candidate is None or reference.shape != candidate.shape:
        return None
    if reference.dtype == candidate.dtype == np.uint8:
        return kernels.amplified(reference.ravel(), candidate.ravel(), AMPLIFY).reshape(reference.shape)
    return np.abs(np.subtract(candidate, reference, dtype=np.float32)) * AMPLIFY


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@lru_cache(maxsize=256)
def _fitted(text: str, size: int, max_width: float) -> str:
    text = " ".join(text.replace("×", "x").replace("∞", "inf").split())  # the built-in font has neither
    while len(text) > 4 and _font(size).getlength(text) > max_width:
        text = text[:-4] + "..."
    return text


class Canvas:
    """A grid of cells, which can be drawn again and again. It is padded to even sides, which H.264 needs."""

    def __init__(self, rows: int, columns: int, layout: Layout) -> None:
        width, height = columns * (layout.width + layout.gap) - layout.gap, rows * (layout.bar + layout.height)
        self._layout = layout
        self._pixels = np.full((height + height % 2, width + width % 2, 3), GROUND, np.uint8)

    def draw(self, rows: Sequence[Sequence[Cell]]) -> Frame:
        layout = self._layout
        for row, cells in enumerate(rows):
            for column, (frame, label, note) in enumerate(cells):
                left, top = column * (layout.width + layout.gap), row * (layout.bar + layout.height)
                cell = self._pixels[top : top + layout.bar + layout.height, left : left + layout.width]
                cell[: layout.bar] = _bar(label, "no frame" if frame is None else note, layout.width, layout.bar)
                cell[layout.bar :] = GROUND if frame is None else _resized(to_bytes(frame), layout)
        return self._pixels


@lru_cache(maxsize=256)
def _lettering(text: str, size: int, height: int) -> Image.Image:
    mask = Image.new("L", (math.ceil(_font(size).getlength(text)) + 1, height))
    ImageDraw.Draw(mask).text((0, height // 2), text, 255, _font(size), anchor="lm")
    return mask


def _bar(label: str, note: str, width: int, height: int) -> Frame:
    size, bar = height * 11 // 20, Image.new("RGB", (width, height), GROUND)
    right = _lettering(_fitted(note, size, width * 0.7), size, height)
    bar.paste(FAINT, (width - 5 - right.width, 0), right)
    bar.paste(INK, (6, 0), _lettering(_fitted(label, size, width - right.width - 20), size, height))
    return np.asarray(bar)


def _resized(frame: Frame, layout: Layout) -> Frame:
    if frame.shape[:2] == (layout.height, layout.width):
        return frame
    method = Image.Resampling.NEAREST if frame.shape[1] <= layout.width else Image.Resampling.BOX
    return np.asarray(Image.fromarray(frame).resize((layout.width, layout.height), method))
