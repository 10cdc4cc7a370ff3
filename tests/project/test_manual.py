"""The manual's examples work, and its generated pages are current."""

import re
import shlex
import subprocess
import sys

import pytest
import typer.main
from conftest import ROOT
from ruamel.yaml import YAML

from harness.analysis.verdict.decide import stored_decision
from harness.cli.main import app as harness
from harness.records.store import Store, find_results
from harness.study.schema import Study
from reportgen.cli import app as reportgen
from reportgen.site.options import Options

PAGES = sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("docs/reference/*.md")])
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def blocks(language):
    return [code for page in PAGES for kind, _, code in BLOCK.findall(page.read_text("utf-8")) if kind == language]


@pytest.mark.parametrize("page", [p for p in PAGES if "```sh\n" in p.read_text("utf-8")], ids=lambda page: page.stem)
def test_a_page_can_be_followed(project, tmp_path, page):
    if page.name in ("publish.md", "site.md"):  # these begin where "Getting started" ends
        project.call("reportgen", "init")
    project.commit()
    project.git("init", "--bare", tmp_path / "remote.git")
    project.git("remote", "add", "origin", tmp_path / "remote.git")
    for language, title, code in BLOCK.findall(page.read_text("utf-8")):
        if title:
            project.write(title, code)
        elif language == "sh":
            done = subprocess.run(
                ["sh", "-ec", code], cwd=project.folder, env=project.env, capture_output=True, text=True, check=False
            )
            assert done.returncode == 0, code + done.stdout + done.stderr
    for folder in find_results(project.folder / "artifacts"):
        for verdict in stored_decision(Store(folder)).candidates:
            states = {check.state for check in verdict.checks}
            assert "pass" in states and ("fail" in states) == (verdict.name == "keep-cache"), verdict


def test_commands_that_need_a_model_have_real_flags():
    programs = {"harness": harness, "reportgen": reportgen}
    lines = [line for code in blocks("shell") for line in code.splitlines() if line.startswith(tuple(programs))]
    assert len(lines) > 10
    for program, name, *arguments in (shlex.split(line, comments=True) for line in lines):
        typer.main.get_command(programs[program]).commands[name].make_context(name, arguments)


def test_fragments_of_yaml_have_real_keys():
    fragments = [YAML(typ="safe").load(code) for code in blocks("yaml")]
    assert len(fragments) > 10
    for keys in fragments:
        if "extra" in keys:
            Options.model_validate(keys["extra"]["perfledger"])
        else:
            Study.model_validate({"workload": "transformers", **keys})


def test_the_reference_is_current():
    script = [sys.executable, ROOT / "docs/.reference.py", "--check"]
    assert not subprocess.check_output(script, text=True), "out of date; run `make reference`"
