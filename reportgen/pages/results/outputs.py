"""A variant's outputs on a result's page: the viewer, the texts, and the checks."""

import json
import math
from urllib.parse import quote

from harness.analysis.quality.checks import Check
from harness.analysis.quality.limits import is_a_tie
from harness.analysis.quality.metrics import METRICS
from harness.analysis.verdict.decision import Verdict
from harness.present import wording
from harness.present.quality.checks import check_row, lpips_note, message
from harness.present.quality.deciding_checks import frame_checks, how_far_it_moved
from harness.records.quality import Clip, Miss, Quality
from reportgen.catalogue.entry import Entry
from reportgen.charts.quality import frame_curves
from reportgen.html import Links, Table, code
from reportgen.pages.results.listening import player
from reportgen.tables.items import turned

TITLES = {
    "video": "Video",
    "side-by-side": "Side by side",
    "difference": "Amplified difference",
    "contact-sheet": "Contact sheet",
    "worst-frames": "Worst frames",
    "sample": "Sound sample",
}


def previews(entry: Entry, quality: Quality, to: Links) -> dict[str, object]:
    """Those that were not kept are linked where the whole result was uploaded, if it was."""
    links, absent, video = {}, [], ""
    for preview in (preview for preview in quality.previews if not preview.heard and not preview.box):
        title = TITLES.get(preview.kind) or f"Frame {preview.frame}, lossless"
        if entry.file(preview.path):
            links[title] = to(entry.address + quote(preview.path))
            video = links[title] if preview.kind == "video" else video
        elif entry.manifest.artifact_url:
            links[title] = f"{entry.manifest.artifact_url}/{quote(preview.path)}"
        else:
            absent.append(title.lower())
    return {"links": links, "absent": absent, "video": video}


def _viewer(entry: Entry, quality: Quality, clip: Clip, checks: list[Check], to: Links) -> dict[str, object] | None:
    """It opens at the frame that decided, and at the place where the check knows one."""
    kept = [preview for preview in quality.previews if entry.file(preview.path)]
    layout = next((preview.layout for preview in kept if preview.kind in ("side-by-side", "still", "detail")), None)
    if not layout:
        return None
    urls = {preview.kind: to(entry.address + quote(preview.path)) for preview in kept}
    stills = {preview.frame: to(entry.address + quote(preview.path)) for preview in kept if preview.kind == "still"}
    details = [{"frame": p.frame, "box": p.box, "url": to(entry.address + quote(p.path))} for p in kept if p.box]
    places = [
        {
            "frame": check.frame,
            "label": METRICS[check.metric].label,
            "box": check.box if check.state == "fail" else None,
        }
        for check in frame_checks(checks)
        if "side-by-side" in urls or check.frame in {preview.frame for preview in kept}
    ]
    settings = {
        "fps": next((preview.fps for preview in kept if preview.fps), entry.manifest.fps),
        "sound": any(output.sounds for output in quality.outputs),
        "frames": max(clip.count, clip.reference_count),
        "size": [clip.width, clip.height],
        "layout": layout.model_dump(),
        "pair": urls.get("side-by-side"),
        "difference": urls.get("difference"),
        "stills": stills,
        "details": details,
        "places": places,
        "labels": ["golden outputs" if quality.reference == "golden" else "baseline", quality.variant],
    }
    return {
        "settings": json.dumps(settings),
        "layout": layout,
        "pair": settings["pair"],
        "stills": [*stills.values(), *(detail["url"] for detail in details)],
    }


def _has_no_limit(check: Check) -> bool:
    return check.state == "shown" and check.limit is None


def _misses_table(misses: list[Miss], tie: float | None) -> Table:
    rows = []
    for miss in misses:
        gap = wording.digits(miss.gap) if math.isfinite(miss.gap) else "large"
        tokens = [code(json.dumps(piece, ensure_ascii=False)[1:-1]) for piece in (miss.after, miss.expected, miss.got)]
        is_tie = "" if tie is None else "yes" if is_a_tie(miss.gap, tie) else "no"
        rows.append([f"step {miss.step}, token {miss.position}", *tokens, gap, is_tie])
    return Table(["Place", "After", "Reference", "Candidate", "Gap in logits", "Tie"], rows, "Tokens that differ")


def _control(entry: Entry, checks: list[Check]) -> str:
    """What set the scale, if anything did."""
    if all(check.control is None for check in checks) or not entry.measured:
        return ""
    scored = any(quality.reference == "control" for quality in entry.result.quality)
    return f"with {wording.settings(entry.measured.control)}" if scored and entry.measured.control else "under load"


def outputs(entry: Entry, quality: Quality, verdict: Verdict, to: Links) -> dict[str, object]:
    frames, worded = quality.output("frames"), [output for output in quality.outputs if output.excerpt]
    tokens = min(worded, key=lambda output: not (output.excerpt and output.excerpt.first_difference), default=None)
    checks = [check for check in verdict.checks if check.case == quality.case]
    has_sound = any(output.sounds for output in quality.outputs)
    tie = next((check.tie for check in checks if check.tie is not None), None)
    folded = [check for check in checks if (frames or has_sound) and _has_no_limit(check) and check.metric != "score"]
    folded = [check for check in folded if check not in how_far_it_moved(checks)]
    return {
        **previews(entry, quality, to),
        "quality": quality,
        "control": _control(entry, checks),
        "smoke": quality.case not in entry.manifest.gating_cases,
        "checks": Table.of((check_row(check) for check in checks if check not in folded), "Quality checks"),
        "tie": tie,
        "misses": _misses_table(tokens.excerpt.misses if tokens and tokens.excerpt else [], tie),
        "turned": list(turned(quality, verdict)),
        "texts": [output for output in quality.outputs if output.passages],
        "free": Table.of(map(check_row, folded), "Metrics without a limit"),
        "notes": [message(check) for check in checks if check.state == "shown" and check.finding],
        "viewer": frames and frames.clip and _viewer(entry, quality, frames.clip, checks, to),
        "identical": frames and not frames.differs,
        "player": player(entry, quality, checks, to),
        "unheard": any(preview.heard for preview in quality.previews),
        "lossy": any(output.sounds and output.sounds.lossy and output.differs for output in quality.outputs),
        "lpips": frames and lpips_note(frames),
        "served": tokens and tokens.kind == "replies",
        "excerpt": tokens and tokens.excerpt,
        "curves": frame_curves(frames, checks) if frames else [],
    }
