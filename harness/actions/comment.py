"""Sums a change's results up, and keeps one comment on its pull request current."""

import itertools
import json
import os
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.analysis.verdict.decide import decision_of
from harness.analysis.verdict.decision import GateOutcome
from harness.errors import InputError, JobError
from harness.present.comment import MARKER, comment_markdown, outcome_of
from harness.records.store import Store, find_results

PAGE = 100


def summarize(folders: list[Path]) -> tuple[str, GateOutcome | None]:
    """A folder without a result that can be read is missing evidence, and costs no other its row."""
    judged, absent = [], []
    for folder in folders:
        for path in find_results(folder) or [folder]:
            try:
                result = Store.open(path).load()
                judged.append((result, decision_of(Store(path), result)))
            except InputError:
                absent.append(path.name)
    return comment_markdown(judged, absent), outcome_of(judged, absent)


class GitHub:
    """Its REST API, as the variables of GitHub Actions name it."""

    def __init__(self) -> None:
        if lacking := [name for name in ("GITHUB_TOKEN", "GITHUB_REPOSITORY") if not os.environ.get(name)]:
            raise InputError(f"{lacking[0]} is not set; set it in the environment")
        self._api = os.environ.get("GITHUB_API_URL", "https://api.github.com").rstrip("/")
        self.issues = f"repos/{os.environ['GITHUB_REPOSITORY']}/issues"

    def ask(self, method: str, path: str, body: str | None = None) -> Any:
        data = None if body is None else json.dumps({"body": body}).encode()
        headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
        request = urllib.request.Request(f"{self._api}/{path}", data, headers, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {os.environ['GITHUB_TOKEN']}")
        with urllib.request.urlopen(request, timeout=60) as answer:
            return json.load(answer)

    def comments(self, number: int) -> Iterator[dict[str, Any]]:
        for page in itertools.count(1):
            comments = self.ask("GET", f"{self.issues}/{number}/comments?per_page={PAGE}&page={page}")
            yield from comments
            if len(comments) < PAGE:
                return

    def wrote(self, comment: dict[str, Any]) -> bool:
        """A workflow's token is a bot's, and may not ask who it is."""
        try:
            return bool(
                comment["user"]["type"] == "Bot" or comment["user"]["login"] == self.ask("GET", "user")["login"]
            )
        except urllib.error.HTTPError:
            return False


def post(text: str, number: int) -> str:
    """Returns the comment's address, or nothing where the token may only read."""
    github, text = GitHub(), text if text.startswith(MARKER) else f"{MARKER}\n\n{text}"
    try:
        marked = (comment for comment in github.comments(number) if (comment["body"] or "").startswith(MARKER))
        if ours := next(filter(github.wrote, marked), None):
            return str(github.ask("PATCH", f"{github.issues}/comments/{ours['id']}", text)["html_url"])
        return str(github.ask("POST", f"{github.issues}/{number}/comments", text)["html_url"])
    except urllib.error.HTTPError as error:
        if error.code == 403:
            return ""
        raise JobError(f"pull request {number}: GitHub answered {error.code}; check the number and the token") from None
    except (OSError, ValueError) as error:
        raise JobError(f"pull request {number}: GitHub gave no answer ({error}); try again") from None
