"""From format 1 to format 2. Format 1 is frozen, so its names, defaults and phrases are spelt out here."""

import math
import shlex
from typing import Any

Json = dict[str, Any]
FILES_GROUP = "files"
"""Results with no runs of our own had to name a group all the same."""
TENSOR_TOLERANCES = {"float64": 1e-9, "float32": 1e-4, "float16": 1e-2, "bfloat16": 6e-2}
SPANS = {"before the window": "before", "after the window": "after"}


def upgrade(relative: str, document: Json) -> Json:
    steps = {"result.json": _manifest, "runs": _run, "quality": _quality, "verdict.json": _decision}
    step = steps.get(relative.partition("/")[0])
    return step(document) if step else document


def _without(document: Json, *keys: str) -> Json:
    return {key: value for key, value in document.items() if key not in keys}


def _only(document: Json, *keys: str) -> Json:
    return {key: document[key] for key in keys if key in document}


def _manifest(manifest: Json) -> Json:
    manifest["machine"] = manifest["groups"][0]["machine"]
    goal = manifest["policy"]["goal"]
    manifest["policy"]["goal"] = {name: value for name, value in goal.items() if value is not None}
    if manifest["origin"] == "measured":
        manifest["launcher"] = "slurm" if manifest["command"].endswith("--launcher slurm") else "local"
        for variant in manifest["variants"]:  # a command's usage was that command
            variant["usage_in_folder"] = variant.get("usage", "").split()[:1] == manifest["workload"].split()[:1]
        return manifest
    manifest = _without(manifest, "rounds", "chain", "quick", "partial", "capacity_setting", "groups")
    if manifest["origin"] == "profiled":
        return manifest
    manifest = _without(manifest, "warmup", "steps", "compiler_cache")
    if manifest["origin"] == "imported":
        cases, words = manifest["cases"], shlex.split(manifest["command"])
        manifest["label"] = words[words.index("--label") + 1] if "--label" in words else ""
        manifest["cases"] = [case for case in cases if not case["smoke"]]
        manifest["unmatched"] = [_without(case, "smoke") for case in cases if case["smoke"]]
    return manifest


def _run(run: Json) -> Json:
    figures: Json | None = run.pop("reported", None)
    if not figures:
        return run
    benchmark = _only(run, "variant", "case", "round", "error") | figures
    if run["group"] == FILES_GROUP:
        return benchmark | _only(run, "commit") | {"notes": run.get("warnings", [])}
    return run | {"benchmarks": [benchmark]}


def _quality(quality: Json) -> Json:
    outputs = []
    if frames := quality.get("frames"):
        outputs.append(_frames(frames))
    if tokens := quality.get("tokens"):
        outputs.append(_tokens(tokens))
    outputs += map(_tensor, quality.get("tensors", []))
    for name, (reference, values) in quality.get("scores", {}).items():
        outputs.append({"kind": "score", "name": name, "series": {"score": {"values": values, "reference": reference}}})
    for name, equal in quality.get("files", {}).items():
        differences = [] if equal else [{"kind": "differs", "detail": "differs"}]
        outputs.append({"kind": "file", "name": name, "faults": {"file": differences}})

    faults = {}
    if quality.get("presentation") is not None:
        faults["presentation"] = quality["presentation"]
    if quality.get("disagreements") is not None:
        faults["ranks"] = [{"kind": "differs", "detail": detail} for detail in quality["disagreements"]]

    quality = _without(quality, "frames", "tokens", "tensors", "scores", "files", "presentation", "disagreements")
    if quality["group"] == FILES_GROUP:
        del quality["group"]
    return quality | {"outputs": outputs, "faults": faults}


def _frames(frames: Json) -> Json:
    plain = _only(frames, "mse", "mae", "temporal_mae", "lpips") | frames.get("scored", {})
    series = {name: {"values": values} for name, values in plain.items() if values}
    for name, pairs in _only(frames, "sharpness", "high_frequency").items():
        series[name] = {"reference": [pair[0] for pair in pairs], "values": [pair[1] for pair in pairs]}

    faults: Json = {"integrity": [], "continuity": []}
    for fault in frames.get("faults", []):
        faults["integrity" if fault["kind"] in ("nan", "blank") else "continuity"].append(fault)

    unmeasured: Json = {}
    remarks: Json = {}
    if "mse" in series and "ssim" not in series:
        unmeasured["ssim"] = "it needs frames of 11×11 pixels or more; enlarge them, or set `ssim: null`"
    note = frames.get("lpips_note")
    if note and "lpips" in series:
        remarks["lpips"] = note
    elif note:
        unmeasured["lpips"] = note
    return {
        "kind": "frames",
        "series": series,
        "faults": faults,
        "unmeasured": unmeasured,
        "remarks": remarks,
        "clip": _only(frames, "count", "reference_count", "height", "width", "resets"),
        **_only(frames, "window", "hints"),
    }


def _tokens(tokens: Json) -> Json:
    """Only totals were stored, so each series has one value."""
    total = [tokens["reference_count"]]
    comparison: Json = {
        "kind": "tokens",
        "series": {"free_agreeing": {"values": [tokens["agreeing"]], "reference": total}},
        "excerpt": _only(tokens, "count", "first_difference", "reference_text", "text", "text_start"),
    }
    note = tokens.get("note", "")
    if tokens.get("forced_agreeing") is None:
        comparison["unmeasured"] = {"token_agreement": note}
    else:
        comparison["series"]["forced_agreeing"] = {"values": [tokens["forced_agreeing"]], "reference": total}
        comparison["remarks"] = {"token_agreement": note} if note else {}
    return comparison


def _tensor(tensor: Json) -> Json:
    comparison: Json = {"kind": "tensor", **_only(tensor, "name", "dtype")}
    if mismatch := tensor.get("mismatch"):
        return comparison | {"faults": {"tensor_error": [{"kind": "size", "detail": mismatch}]}}
    errors = tensor.get("errors", [])
    comparison["series"] = {"error": {"values": errors}, "difference": {"values": [tensor.get("max_difference", 0)]}}
    comparison["tolerances"] = {"tensor_error": TENSOR_TOLERANCES.get(tensor["dtype"], 0.0)}
    if not all(math.isfinite(float(error)) for error in errors):
        comparison["faults"] = {"integrity": [{"kind": "nan", "detail": "has a NaN or infinity of its own"}]}
    return comparison


def _recorded(effect: str, sentences: list[str]) -> list[Json]:
    """Format 1 stored its findings as sentences. They are kept word for word, under the rule that wrote them."""
    return [{"kind": "recorded", "effect": effect, "text": text} for text in sentences if text]


def _check(check: Json) -> Json:
    part = check.pop("part")
    if check["metric"] in ("score", "file"):
        check["output"] = part
    elif part in SPANS:
        check["span"] = SPANS[part]
    else:
        check["output"] = part.removeprefix("of ")
    for finding in _recorded("reason", [check.pop("message")]):
        check["finding"] = finding
    return check


def _summary(summary: Json) -> Json:
    return _only(summary, "name", "measures", "stages_s") | {"findings": _recorded("warning", summary["warnings"])}


def _verdict(verdict: Json) -> Json:
    summary = _summary(verdict)
    for effect, key in (("reason", "reasons"), ("price", "prices"), ("note", "notes")):
        summary["findings"] += _recorded(effect, verdict[key])
    [reason] = _recorded("reason", [verdict["gate"]["reason"]])
    return {
        **summary,
        **_only(verdict, "status", "speedup", "cases", "against", "cumulative", "scaling"),
        "checks": [_check(check) for check in verdict["checks"]],
        "gate": {"outcome": verdict["gate"]["outcome"], "finding": reason},
    }


def _interaction(interaction: Json) -> Json:
    outcomes = {"": "independent", "degrades": "degrades", "worse than one part alone": "worse-than-a-part"}
    return _without(interaction, "finding") | {"outcome": outcomes[interaction["finding"]]}


def _pick(verdicts: list[Json]) -> str:
    """As its pages chose: the highest lower bound or, in a chain, the last."""
    winners = [verdict for verdict in verdicts if verdict["status"] == "recommended" and verdict["name"] != "twin"]
    if not any(verdict.get("cumulative") for verdict in verdicts):
        winners.reverse()
        winners.sort(key=lambda verdict: float(verdict["speedup"]["low"] or verdict["speedup"]["estimate"]))
    return str(winners[-1]["name"]) if winners else ""


def _decision(decision: Json) -> Json:
    return {
        **_only(decision, "id", "rule_version", "runs", "measure", "baseline_failed"),
        "baseline": _summary(decision["baseline"]),
        "candidates": [_verdict(verdict) for verdict in decision["candidates"]],
        "pick": _pick(decision["candidates"]),
        "interactions": [_interaction(interaction) for interaction in decision["interactions"]],
        "findings": _recorded("warning", decision["warnings"]) + _recorded("stop", [decision["stop"]]),
    }
