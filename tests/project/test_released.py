"""What a release had keeps working: its studies, keys, flags and addresses. These lists are never regenerated."""

import json
import re

import pytest
import typer.main
from conftest import ROOT

from harness.cli.main import app as harness
from harness.study.plan import read_plan
from reportgen.cli import app as reportgen

RELEASED = ROOT / "tests/released/1"


def listed(name):
    return [line.split() for line in (RELEASED / name).read_text().splitlines()]


@pytest.mark.parametrize("study", sorted(RELEASED.glob("*.yaml")), ids=lambda path: path.stem)
def test_its_examples_are_still_studies(study):
    plan = read_plan(study, candidates_required=False)
    assert len(plan.variants) == 1 + len(plan.study.candidates)


def test_its_study_keys_are_still_there():
    schema = json.loads((ROOT / "reportgen/starter/study.schema.json").read_text())
    for name, *keys in listed("keys.txt"):
        assert set(keys) <= {"Study": schema, **schema["$defs"]}[name]["properties"].keys(), name


def test_its_flags_are_still_there():
    for program, name, *flags in listed("flags.txt"):
        command = typer.main.get_command({"harness": harness, "reportgen": reportgen}[program]).commands[name]
        assert set(flags) <= {flag for option in command.params for flag in option.opts + option.secondary_opts}, name


def test_its_addresses_still_lead_somewhere(project):
    """But for pages that had nothing to say, and for an environment, whose address now goes by the machine."""
    project.call("reportgen", "build", "--strict", "--results", ROOT / "tests/formats/v1")
    gone = [address for [address] in listed("addresses.txt") if not (project.folder / "site" / address).is_file()]
    assert all(
        re.fullmatch(r"models/[^/]+/(summary|final|learnings|history|environment-\w+)/index.html", a) for a in gone
    )
