"""From format 2 to format 3. Format 2 is frozen, so its names are spelt out here, with the words of its findings."""

import itertools
from collections import Counter
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]
RETIRED_OF_A_RUN = ("storing_s", "crowded_s", "idle_s", "compiled_in_steps", "has_threads", "files_read")
SENTENCES = {
    "no-rounds": "It has had no rounds",
    "no-stopwatch": "Its interleaved rounds had not been checked against runs with no waits",
    "mean-unproven": "The mean is not proven to improve, at {gain}",
    "judged-on-mean": "The speedup is that of the mean. The {gain} in `{shift[measure]}` did not hold for whole steps.",
    "step-gains-less": "The whole step gains only {gain}.",
    "work-outside-steps": "It spends {before_s:.3g} s more before the measured steps and {after_s:.3g} s more after "
    "them, and they save {saved_s:.3g} s. It may have moved work out of them.",
    "backlog": "Work left for after the last step adds {share:.0%} to its time. The speedup counts it.",
    "no-long-run": "Work done before the measured steps could account for its gain, and no longer run was made",
    "gain-fades": "In a run of {steps:,} steps, later ones lost {lost_s:.3g} s of the {saved_s:.3g} s that each saves",
    "compiles-in-steps": "Its measured steps compiled for {compiling_s:.3g} s, and save {saved_s:.3g} s after that",
    "gain-not-in-check": "A step took {check_s:.3g} s when it first met its input, and {timed_s:.3g} s in later runs, "
    "as with a cache of results",
    "gain-only-on-repeats": "Of its {steps:,} steps, {repeats:,} gave the same output as an earlier one, so a cache of "
    "results would pass for a gain.",
    "reads-prepared-files": "its steps read files made beforehand, which may be a cache of results",
    "unlimited-output": "The output {output} differs from the reference's, and no limit applies to it.",
    "short-warmup": "The first measured steps took {ratio:.2f} times as long as the last.",
}
"""For the kinds of finding that are gone."""


def upgrade(relative: str, document: Json, verdict: Callable[[], Json]) -> Json:
    match relative.partition("/")[0]:
        case "result.json" if document["origin"] == "measured":
            return _manifest(document, verdict)
        case "runs":
            return _run(document)
        case "outputs" if end := document.pop("timed_end", None):
            return document | {"loop_end": end}
        case "quality":
            return document | {"outputs": list(map(_comparison, document.get("outputs", [])))}
        case "verdict.json":
            decision: Json = _with_todays_findings(document)
            return decision
    return document


def _comparison(output: Json) -> Json:
    """Only the series tell whether it differed. Calls that gave 8 or more scores, all equal, were taken for repeats."""
    series = output.get("series", {})
    if errors := series.get("changed_words") or series.get("word_errors") or series.get("error"):
        output["differs"] = any(errors["values"])
    if (score := series.get("score")) and score["values"]:
        ends = itertools.accumulate(score.get("sizes", []), initial=0)
        pairs = list(itertools.zip_longest(score["values"], score.get("reference", [])))
        calls = Counter(tuple(pairs[start:end]) for start, end in itertools.pairwise(ends) if end - start >= 8)
        score["distinct"] = 1 - sum((count - 1) * len(call) for call, count in calls.items()) / len(pairs)
    return output


def _retire(document: Json, keys: tuple[str, ...]) -> Json:
    retired = {key: document.pop(key) for key in keys if key in document}
    return document | {"retired": retired} if retired else document


def _run(run: Json) -> Json:
    if "wind_down_s" in run:
        run["teardown_s"] = run.pop("wind_down_s")
    return _retire(run, RETIRED_OF_A_RUN)


def _manifest(manifest: Json, verdict: Callable[[], Json]) -> Json:
    """Format 1 had no accuracy runs, and stopped its clock for outputs. Nothing vouches for its gains."""
    manifest = _retire(manifest, ("whole_steps",))
    if not manifest["groups"][0].get("checks"):
        return manifest | {"measured_in_format": 1}
    vouched = [each["name"] for each in verdict().get("candidates", []) if not any(map(_is_a_doubt, each["findings"]))]
    return manifest | {"measured_in_format": 2, "vouched": vouched}


def _is_a_doubt(finding: Json) -> bool:
    """Its checks of timing were not made for a candidate whose outputs had failed."""
    of_timing = finding["kind"] in ("recorded", "unconfirmed") and finding["effect"] in ("missing", "price")
    of_timing = of_timing or finding.get("facts", {}).get("kind") == "backlog"  # which its speedup had counted
    return of_timing or finding["kind"] in ("unfinished", "too-few-rounds") or finding["effect"] == "damage"


def _with_todays_findings(node: Any) -> Any:
    if isinstance(node, list):
        return list(map(_with_todays_findings, node))
    if not isinstance(node, dict):
        return node
    node = {key: _with_todays_findings(value) for key, value in node.items()}
    if "effect" not in node or not isinstance(kind := node.get("kind"), str):
        return node
    if kind == "likely-price":
        return node | {"kind": "price", "settled": False}
    if kind not in SENTENCES:
        return node
    gain = f"{float(node['shift']['gain']['estimate']):.2f}×" if "shift" in node else ""
    text = SENTENCES[kind].format(gain=gain, **node)
    return {"kind": "recorded", "effect": node.pop("effect"), "text": text, "facts": node}
