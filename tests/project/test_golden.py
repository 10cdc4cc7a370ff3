"""What a reader gets from stored results. After a deliberate change, run `make golden` and review the difference."""

import html
import json
import os
import re
from collections import defaultdict

import pytest
from conftest import ROOT
from typer.testing import CliRunner

from harness.cli.main import app

GOLDEN = ROOT / "tests/golden"
SOURCES = {
    "format-1": ROOT / "tests/formats/v1",
    "format-2": ROOT / "tests/formats/v2",
    "format-3": ROOT / "tests/formats/v3",
}
CHECK_KEYS = ("case", "metric", "part", "state", "value", "worst", "frame", "limit", "floor", "message")


def assert_golden(folder, texts):
    """The folder holds exactly these files."""
    if os.environ.get("UPDATE_GOLDEN"):
        folder.mkdir(parents=True, exist_ok=True)
        for file in folder.iterdir():
            file.unlink()
        for name, text in texts.items():
            (folder / name).write_text(text, "utf-8")
    assert sorted(texts) == sorted(file.name for file in folder.iterdir())
    for name, text in texts.items():
        assert text.splitlines() == (folder / name).read_text("utf-8").splitlines(), name


def flat(value):
    """On one line, and without the digits that differ between processors."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {flat(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flat, value)) + "]"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def verdict_text(folder):
    def output(*flags):
        return CliRunner().invoke(app, ["verdict", str(folder), "--gate", *flags], catch_exceptions=False).stdout

    lines = [output().replace(str(folder), folder.name)]
    decision = json.loads(output("--json"))
    for summary in (decision["baseline"], *decision["candidates"]):
        lines.append(f"## {summary['name']}")
        for key in ("status", "speedup", "cases", "against", "cumulative", "scaling", "prices", "advice", "stages_s"):
            if summary.get(key):
                lines.append(f"{key}: {flat(summary[key])}")
        lines += [f"{name}: {flat(value)}" for name, value in summary["measures"].items()]
        lines += [
            flat({key: check[key] for key in CHECK_KEYS if check[key] not in (None, "")}) for check in summary["checks"]
        ]
    return "\n".join(lines) + "\n"


def reading(page):
    """A page's text and links, with a line for each block or row."""
    page = re.sub(r"data-figure='[^']*'", "", page)
    page = re.sub(r'<a href="([^"]*)"[^>]*>(.*?)</a>', r"[\2](\1)", page)
    page = re.sub(r"</t[dh]>", " | ", page)
    page = re.sub(r"</(p|dd|li|tr|figcaption|pre)>|<br>", "\n", page)
    lines = html.unescape(re.sub(r"<[^>]*>", " ", page)).splitlines()
    return "\n".join(" ".join(line.split()) for line in lines if line.strip())


@pytest.mark.parametrize("source", SOURCES)
def test_verdicts(source):
    texts = {f"{folder.name}.txt": verdict_text(folder) for folder in SOURCES[source].iterdir()}
    assert_golden(GOLDEN / source / "verdicts", texts)


@pytest.mark.parametrize("source", SOURCES)
def test_pages_and_their_addresses(project, source):
    project.call("reportgen", "export", "pages", "--results", SOURCES[source])
    texts = defaultdict(str)
    for address in (project.folder / "pages/.exported").read_text().splitlines():
        parts = address.split("/")
        name = f"{parts[1] if len(parts) > 2 else 'overview'}.txt"
        texts[name] += f"======== {address}\n"
        if address.endswith(".md"):
            texts[name] += reading((project.folder / "pages" / address).read_text("utf-8")) + "\n"
    assert_golden(GOLDEN / source / "pages", texts)
