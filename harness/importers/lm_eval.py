"""lm-evaluation-harness's per-sample logs, from `--log_samples`, as paired scores."""

import hashlib
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.importers.sheet import read_text

NAME = re.compile(r"samples_(?P<task>.+?)(_(?P<when>\d{4}-\d\d-\d\dT[\d.-]*\d))?")
SHOWN_CHARACTERS = 160
Place = tuple[str, int]
"""A task, and the number of a document in it."""


@dataclass(frozen=True)
class Sample:
    path: Path
    score: float
    """NaN unless it is from 0 to 1."""
    answer: str
    truth: str
    document: str
    """With `prompt`, a hash."""
    prompt: str


@dataclass(frozen=True)
class Logs:
    """Of one side."""

    scores: dict[str, dict[Place, Sample]]
    """By the name of a task or its group, with a metric and a filter."""
    sha256: str


def is_log(path: Path) -> bool:
    if not path.is_file() or path.suffix.lower() not in (".jsonl", ".json", ".ndjson", ".txt"):
        return False
    return bool(re.match(r'\s*\{[^\n]*"doc_id"\s*:', read_text(path)))


def summary_of(log: Path) -> Path:
    """The file that lm-evaluation-harness writes beside it."""
    named = NAME.fullmatch(log.stem)
    return log.with_name(f"results_{named['when'] if named else ''}.json")


def _group(task: str, log: Path) -> str:
    """Such as MMLU, whose subjects are each too small to settle a limit."""
    try:
        groups = json.loads(summary_of(log).read_bytes())["group_subtasks"]
        parents = {child: group for group, children in groups.items() for child in children}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return task
    for _ in parents:
        task = parents.get(task, task)
    return task


def _answer(responses: list[Any]) -> str:
    """The text that was generated, or the number of the likeliest choice."""
    if len(responses) > 1 and all(isinstance(response, list) for response in responses):
        return str(max(range(len(responses)), key=lambda choice: float(responses[choice][0])))
    return str(responses[0])[-SHOWN_CHARACTERS:]


def _samples(path: Path, line: str) -> tuple[int, dict[str, Sample]]:
    """A document's number, and its score in each metric."""
    entry = json.loads(line)
    keys = list(entry)
    metrics = entry.get("metrics") or keys[keys.index("target_hash") + 1 :]  # older versions do not list them
    answer, truth, samples = _answer(entry["filtered_resps"]), str(entry["target"])[-SHOWN_CHARACTERS:], {}
    for metric in metrics:
        name = metric if entry.get("filter", "none") == "none" else f"{metric} ({entry['filter']})"
        is_share = isinstance(value := entry[metric], int | float) and 0 <= value <= 1
        score = float(value) if is_share else math.nan
        samples[name] = Sample(path, score, answer, truth, entry["doc_hash"], entry["prompt_hash"])
    return int(entry["doc_id"]), samples


def read_logs(paths: Sequence[Path]) -> Logs:
    scores: dict[str, dict[Place, Sample]] = {}
    content = hashlib.sha256()
    for path in paths:
        task = named["task"] if (named := NAME.fullmatch(path.stem)) else "task"
        group, text = _group(task, path), read_text(path)
        content.update(text.encode(errors="replace"))
        for number, line in enumerate(text.split("\n"), 1):
            try:
                document, samples = _samples(path, line) if line.strip() else (0, {})
            except (ValueError, LookupError, TypeError, AttributeError):
                raise InputError(
                    f"{path}:{number}: is no whole sample of lm-evaluation-harness; run it again with --log_samples"
                ) from None
            for name, sample in samples.items():
                earlier = scores.setdefault(f"{group} {name}", {}).setdefault((task, document), sample)
                if earlier.path != path:
                    raise InputError(f"{path}: has the same documents as {earlier.path}; name one run for each side")
    return Logs(scores, content.hexdigest())
