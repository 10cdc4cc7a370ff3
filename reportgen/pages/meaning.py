"""What a card's numbers mean: the work that was timed, where it ran, where its time goes, and what it gave."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from harness.present import verdicts, wording
from harness.present.rows import measure_heading
from harness.records.manifest import BASELINE, Imported
from harness.records.quality import Quality
from harness.records.settings import effective
from reportgen.catalogue.answers import Answer
from reportgen.charts.chart import GREY, colour
from reportgen.html import Links

PEAKS = {"GPU memory": ("gpu_reserved_bytes", "gpu_load_reserved_bytes"), "memory": ("rss_bytes", "load_rss_bytes")}
SIZES = re.compile(r"(^|_)(batch|tokens|height|width|frames|steps|size|length|len|chunk|resolution)(_|$)")
"""The names of settings that say how much work a step is."""
MAIN_PACKAGES = (
    "python", "torch", "transformers", "diffusers", "torchao", "triton", "flash_attn", "vllm", "sglang", "jax", "mlx",
    "onnxruntime", "tensorrt",
)  # fmt: skip
MOST_STAGES = 6


@dataclass(frozen=True)
class Sample:
    video: str = ""
    sound: str = ""
    still: str = ""
    """A picture of both sides, of which the right half is shown."""
    both: str = ""
    """A sheet of both sides' pictures."""
    prompt: str = ""
    text: str = ""


def required_hardware(answer: Answer) -> str:
    manifest, variant, sentences = answer.entry.manifest, answer.variant, []
    if needs := wording.needs(variant.requires):
        sentences.append(f"Needs {wording.listing(needs)}.")
    if not variant.not_run:
        group, peaks = manifest.group_of(variant.name), []
        elsewhere = group and group.machine.key != manifest.machine.key and wording.hardware(group.machine)
        for kind, names in PEAKS.items():
            if size := max(answer.summary.measures.get(name, 0) for name in names):
                peaks.append(f"{wording.size(size)} of {kind}")
        using = f", using up to {wording.listing(peaks)}, loading included" if peaks else ""
        sentences.append(f"Measured on {elsewhere or answer.entry.hardware}{using}.")
    return " ".join(sentences)


def _size(name: str, value: object) -> str:
    """A list of lengths is given as its range."""
    if isinstance(value, list) and name.endswith("tokens") and value and all(isinstance(n, int) for n in value):
        value = f"{min(value)} to {max(value)}" if len(set(value)) > 1 else value[0]
    return f"{name.replace('_', ' ')} {wording.setting(value)[:60]}"


def _work(answer: Answer) -> str:
    """For each case."""
    arm, cases, told = answer.entry.arm(answer.summary.name), answer.entry.manifest.cases, []
    for case in (case for case in cases if not case.smoke):
        run = next((run for run in arm.all_runs if run.ok and run.case == case.name), None)
        given = effective(arm.variant, run, case) if run else dict(case.inputs)
        if run and run.benchmarks:
            given |= run.benchmarks[-1].settings
        named = {name: value for name, value in given.items() if name in case.inputs or SIZES.search(name)}
        parts = [_size(name, value) for name, value in named.items() if value is not None]
        frames = next((quality.output("frames") for quality in arm.quality if quality.case == case.name), None)
        if frames and frames.clip and frames.clip.width:
            each = wording.count(run.steady[0].frames, "frame") if run and run.steady else "frames"
            parts = [f"{each} of {frames.clip.width}×{frames.clip.height}", *parts]
        told.append(", ".join(parts))
    return wording.listing([f"({words})" for words in told if words], 3) if len(told) > 1 else "".join(told)


def _software(answer: Answer) -> str:
    entry = answer.entry
    environment = entry.environment(answer.summary.name)
    if entry.measured and entry.measured.servers:  # earlier formats recorded our client's, with its Python
        return "" if environment.python else ", ".join(" ".join(pair) for pair in environment.packages.items())
    packages = {name.lower().replace("-", "_"): version for name, version in environment.packages.items()}
    versions = {name: {"python": environment.python, **packages}.get(name) for name in MAIN_PACKAGES}
    versions |= {"CUDA": environment.runtime.get("cuda"), "driver": entry.manifest.machine.driver}
    return ", ".join(f"{name} {version}" for name, version in versions.items() if version)


def _speed(answer: Answer) -> str:
    entry, heading = answer.entry, measure_heading(answer.entry.decision)
    if not answer.summary.measures:
        return ""
    if isinstance(entry.manifest, Imported):
        return f"{heading}, as {entry.manifest.workload} measured it."
    if not entry.has_rounds:
        return f"{heading}, from the accuracy run alone."
    rounds = answer.pick.speedup.rounds if answer.pick and answer.pick.speedup else 0
    return f"{heading}, over {wording.count(rounds, 'paired round') if rounds else verdicts.rounds_made(entry.result)}."


def _start_up(answer: Answer) -> str:
    measured, measures = answer.entry.measured, answer.summary.measures
    if not measured or measured.of_commands or "first_output_s" not in measures:
        return ""
    told = f"The first output came {wording.seconds(measures['first_output_s'])} after launch"
    if "cold_first_output_s" in measures:
        cold = wording.seconds(measures["cold_first_output_s"])
        return f"{told} with a warm compiler cache, and {cold} with a cold one."
    if measured.compiler_cache != "once" and not measured.servers:
        return f"{told}, with {wording.COMPILER_CACHE[measured.compiler_cache]}."
    return f"{told}."


def facts(answer: Answer) -> dict[str, str]:
    served = bool(answer.summary.loads)
    known = {
        "Speed": _speed(answer),
        "Requests" if served else "One step": _work(answer),
        "Hardware": required_hardware(answer) if answer.summary.measures else "",
        "Software": _software(answer),
        "Start-up": _start_up(answer),
    }
    return {name: words for name, words in known.items() if words}


def stage_shares(answer: Answer) -> list[tuple[str, float, str]]:
    """Each stage with its share of a step and its colour. Stages that overlap have shares of their sum."""
    arm = answer.entry.arm(answer.summary.name)
    whole = max(arm.measures.get("mean_step_s", 0), sum(arm.stages_s.values()))
    if not arm.stages_s or not whole or answer.summary.loads:
        return []
    longest = sorted(arm.stages_s, key=arm.stages_s.__getitem__, reverse=True)[:MOST_STAGES]
    named = [(name, seconds / whole) for name, seconds in arm.stages_s.items() if name in longest]
    shares = [(name, share, colour(index)) for index, (name, share) in enumerate(named, 1)]
    rest = 1 - sum(share for _, share in named)
    return [*shares, ("the rest", rest, GREY)] if rest >= 0.005 else shares


def _own_sample(answer: Answer, quality: Quality, to: Links) -> Sample | None:
    entry = answer.entry
    kept = {preview.kind: preview for preview in reversed(quality.previews) if entry.file(preview.path)}
    if answer.variant.terms.judged_by:  # its pictures may be quite others
        frames = quality.output("frames")
        if "side-by-side" in kept and frames and "temporal_mae" in frames.series:
            return Sample(video=to(entry.address + quote(kept["side-by-side"].path)))
        if both := kept.get("contact-sheet") or kept.get("still"):
            return Sample(both=to(entry.address + quote(both.path)))
    if "video" in kept:
        return Sample(video=to(entry.address + quote(kept["video"].path)))
    if "sample" in kept:
        return Sample(sound=to(entry.address + quote(kept["sample"].path)))
    if "still" in kept:
        return Sample(still=to(entry.address + quote(kept["still"].path)))
    for output in quality.outputs:
        if output.excerpt and output.excerpt.text:
            return Sample(prompt=output.excerpt.prompt, text="".join(output.excerpt.text)[:400])
        if output.passages:
            return Sample(text=" ".join(after for _, after in output.passages[0].stretches if after)[:400])
    return None


def sample(answer: Answer, to: Links) -> Sample | None:
    """Of the variant that the card names. The baseline's stands in only for an exact change."""
    names = [answer.summary.name, *([BASELINE] if answer.variant.terms.kind == "exact" else [])]
    samples = (
        _own_sample(answer, quality, to)
        for name in names
        for quality in answer.entry.arm(name).quality
        if quality.reference != "control"
    )
    return next(filter(None, samples), None)
