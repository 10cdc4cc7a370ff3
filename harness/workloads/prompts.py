"""Reads prompts from a JSON Lines file."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

BUILT_IN = Path(__file__).with_name("prompts.jsonl")
Messages = list[dict[str, Any]]
Prompt = str | Messages
SPEAKERS = {"human": "user", "gpt": "assistant", "chatgpt": "assistant", "bing": "assistant", "bard": "assistant"}


def _up_to_the_answer(messages: Messages) -> Messages:
    while messages and messages[-1]["role"] == "assistant":
        messages = messages[:-1]
    return messages


def _prompt(entry: Any) -> Prompt:
    """Empty for a conversation in which the user says nothing."""
    if isinstance(entry, str):
        return entry
    if "messages" in entry:
        return _up_to_the_answer([{**turn, "content": turn["content"]} for turn in entry["messages"]])
    if "conversations" in entry:  # ShareGPT's form. As other load generators do, take the first request
        turns = [turn for turn in entry["conversations"] if SPEAKERS.get(turn["from"], turn["from"]) == "user"]
        return str(turns[0]["value"]) if turns else ""
    if not isinstance(entry["prompt"], str):
        raise TypeError
    return entry["prompt"]


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8")
        raise ValueError(f"{path}: cannot be read ({cause}); name a file of inputs, saved as UTF-8") from None


def json_entries(path: Path) -> list[tuple[str, Any]]:
    """Each with its place. ShareGPT's own file is one JSON list."""
    text = read_text(path)
    is_list = text.lstrip().startswith("[")
    entries = []
    for number, line in enumerate([text] if is_list else text.split("\n"), 1):
        try:
            if line.strip():
                entries.append((f"{path}:{number}", json.loads(line)))
        except json.JSONDecodeError as error:
            place = f"{path}:{number + error.lineno - 1}"
            raise ValueError(f"{place}: is not JSON ({error.msg}); write one JSON object on each line") from None
    if is_list:
        return [(f"{path}: entry {number}", entry) for number, entry in enumerate(entries[0][1], 1)]
    return entries


class Question(NamedTuple):
    prompt: Prompt
    truth: str


def read_questions(path: Path) -> dict[int, Question]:
    """The prompts that have a `truth`, by their number in the file."""
    questions = {}
    for number, (place, entry) in enumerate(json_entries(path)):
        if isinstance(entry, dict) and (truth := entry.get("truth")) is not None:
            if isinstance(truth, (list, dict)):
                raise ValueError(f"{place}: its `truth` is not one answer; give text or a number")
            questions[number] = Question(_prompt(entry), truth if isinstance(truth, str) else json.dumps(truth))
    return questions


def read_prompts(path: Path) -> list[Prompt]:
    prompts = []
    for place, entry in json_entries(path):
        try:
            prompts.append(_prompt(entry))
        except (KeyError, TypeError):
            raise ValueError(f"{place}: has no prompt; give `prompt`, `messages` or `conversations`") from None
    if not any(prompts):
        raise ValueError(f'{path}: has no prompts; write each line as {{"prompt": "..."}}')
    return [prompt for prompt in prompts if prompt]
