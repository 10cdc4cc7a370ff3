"""Lays frames out under their labels."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from harness.quality.media import Frame
from harness.records.quality import Layout

GROUND, INK, FAINT = (24, 26, 32), (240, 242, 246), (168, 174, 186)
AMPLIFY = 8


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
    return np.abs(np.subtract(candidate, reference, dtype=np.float32)) * AMPLIFY


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _fitted(text: str, size: int, max_width: float) -> str:
    text = " ".join(text.replace("×", "x").replace("∞", "inf").split())  # the built-in font has neither
    while len(text) > 4 and _font(size).getlength(text) > max_width:
        text = text[:-4] + "..."
    return text


def compose(rows: Sequence[Sequence[tuple[Frame | None, str, str]]], layout: Layout) -> Image.Image:
    """Each cell is a frame, its label and a note. The picture is padded to even sides, which H.264 needs."""
    column_pitch = layout.width + layout.gap
    row_pitch = layout.bar + layout.height
    width = max(map(len, rows)) * column_pitch - layout.gap
    height = len(rows) * row_pitch
    canvas = Image.new("RGB", (width + width % 2, height + height % 2), GROUND)
    pen = ImageDraw.Draw(canvas)
    for row, cells in enumerate(rows):
        for column, (frame, label, note) in enumerate(cells):
            left, top = column * column_pitch, row * row_pitch
            _draw_bar(pen, left, top, label, "no frame" if frame is None else note, layout)
            if frame is not None:
                canvas.paste(_resized(frame, layout), (left, top + layout.bar))
    return canvas


def _draw_bar(pen: ImageDraw.ImageDraw, left: int, top: int, label: str, note: str, layout: Layout) -> None:
    size = layout.bar * 11 // 20
    middle = top + layout.bar // 2
    note = _fitted(note, size, layout.width * 0.7)
    label = _fitted(label, size, layout.width - _font(size).getlength(note) - 20)
    pen.text((left + 6, middle), label, INK, _font(size), anchor="lm")
    pen.text((left + layout.width - 6, middle), note, FAINT, _font(size), anchor="rm")


def _resized(frame: Frame, layout: Layout) -> Image.Image:
    method = Image.Resampling.NEAREST if frame.shape[1] <= layout.width else Image.Resampling.BOX
    return Image.fromarray(to_bytes(frame)).resize((layout.width, layout.height), method)
