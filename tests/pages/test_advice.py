"""A card's answer is the best current evidence, with its cost, its goal and a command that works."""

import csv
import io
import json
import subprocess
import sys

from made_up import MACHINE, gave, result, side
from reader import card, charts, commands, pages, reading, rows, source, words
from test_answers import FAST, WORKLOAD, recommended, site

from harness.analysis.insights import bottlenecks
from harness.present.profiles import bottleneck_rows, roofline_rows
from harness.records.policy import Policy, Terms
from harness.records.profile import Peaks, Profile, StageWork
from harness.records.quality import OutputComparison, Series


def sh(project, command):
    return subprocess.check_output(["sh", "-ec", command], cwd=project.folder, env=project.env, text=True).strip()


def test_an_opt_in_answers_where_only_it_meets_the_goal(tmp_path):
    heavy = side(0.4, rss_bytes=2**32, variant={"usage": "serve --slots 4"})
    candidates = {"heavy": heavy, "light": side(0.8, variant={"usage": "serve --light"})}
    made = site(tmp_path, result(candidates, policy=Policy(goal={"mean_step_s": 0.5})))
    text = words(card(made))
    assert (
        "Useful opt-in heavy on" in text
        and "peak memory rises" in text.lower()
        and "goal needs" in recommended(made)[0]
    )
    assert (
        "at most 500 ms. This meets it, with mean step of 400 ms. The baseline misses it, with mean step of 1.00 s"
        in text
    )
    assert commands(card(made)) == [("sh", "serve --slots 4"), ("sh", "serve --light")]


def test_each_opt_in_and_the_baseline_have_their_command(tmp_path):
    lossy = side(0.5, variant={"usage": "serve --int8", "terms": Terms(kind="approximate")})
    made = site(tmp_path, result({"int8": lossy}, side(variant={"usage": "serve"})))
    assert commands(card(made)) == [("sh", "serve"), ("sh", "serve --int8")] and "take a trade" in card(made)


def test_keep_the_baseline_says_what_that_is_and_what_was_not_tried(tmp_path):
    other = MACHINE.model_copy(update={"cpu": "Other CPU"})
    here = result({"same": side()}, side(variant={"settings": {"cache": False}}), name="here", machine=other, number=1)
    text = words(card(site(tmp_path, result(FAST), here)))
    assert "The baseline is cache=false. Tried here: same." in text and "Not tried: fast (the pick of study on" in text
    assert "harness run study.yaml --debug=baseline" in text


def test_of_two_studies_with_one_baseline_the_greater_gain_answers(tmp_path):
    made = site(tmp_path, result({"far": side(0.2)}, name="a"), result({"near": side(0.6)}, name="b", number=1))
    assert recommended(made) == ["far"]


def test_measuring_commits_leaves_the_recommendation_and_outdated_is_outdated_everywhere(project):
    candidates = [{"name": "fast", "set": {"method": "fast"}, "why": "It skips work."}]
    for cost in (1, 2):
        project.study(WORKLOAD.format(cost=cost), model="m", candidates=candidates)
        project.commit()
    project.run("--quick")
    project.run("--commits", "HEAD^..HEAD", out="artifacts/commits")
    project.run(out="artifacts/whole")
    project.run("--commits", "HEAD^..HEAD", out="artifacts/again")
    project.call("harness", "profile", "study.yaml")
    made = pages(project.folder)
    assert recommended(made) == [
        "fast method=fast; the latest commit does harm"
    ] and "The latest commit is slower" in words(card(made))
    assert sh(project, commands(card(made))[0][1]).startswith("fast: ")
    project.workload(WORKLOAD.format(cost=3))
    made = pages(project.folder)
    assert {row["status"] for row in csv.DictReader(io.StringIO(made["results.csv"]))} == {"", "outdated"}
    for path, page in made.items():
        if path.endswith("index.md") and "Recommended</span>" in page and not path.startswith("reasons"):
            assert "outdated" in page, path
    assert "✓" not in reading(made, "learnings/index.md") and "profiled, outdated" in words(made["index.md"])


def test_a_shortened_run_says_so_everywhere(tmp_path):
    made = site(tmp_path, result(FAST, partial=True))
    assert all("shortened run" in source(made, end) for end in ("^index.md", "acceptance/index.md", "results.csv"))


def test_usage_gives_way_to_another_command_and_takes_another_interpreter(project):
    project.write("work.sh", "sleep $1; echo done")
    keys = {"usage": "echo usage", "rounds": 3, "steps": 1, "workload": {"command": "sh work.sh 0.5", "stdout": True}}
    project.write("study.yaml", json.dumps({**keys, "candidates": [{"name": "own", "command": "sh work.sh 0"}]}))
    project.run()
    made = pages(project.folder)
    assert ("sh", "sh work.sh 0") in commands(card(made)) and "compiler cache" not in card(made)
    assert not {"startup_s", "rss_bytes"} & project.decision["baseline"]["measures"].keys()

    python = project.write("env/python", f'#!/bin/sh\nexport FAST=1\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    usage = """python -c 'import os; print(os.environ["FAST"])'"""
    project.study(WORKLOAD.format(cost=1), model="m", usage=usage, candidates=[{"name": "new", "python": "env/python"}])
    project.run(out="artifacts/other")
    assert sh(project, commands(source(pages(project.folder), "models/m/index.md"))[0][1]) == "1"


def test_a_proven_slowdown_needs_no_more_evidence_of_quality(tmp_path):
    few = OutputComparison(kind="tokens", series={"forced_agreeing": Series(values=[31], reference=[32])})
    slow = side(2, quality=gave(few), variant={"terms": Terms(kind="approximate")})
    assert "Rejected" in rows(source(site(tmp_path, result({"bf16": slow})), "ledger/index.md"))[0]["Outcome"]


def test_only_one_value_of_a_setting_is_made_the_default(tmp_path):
    values = {f"a={a}": side(1 / a, variant={"changed": {"a": a}}) for a in (2, 4)}
    outcomes = [row["Outcome"] for row in rows(source(site(tmp_path, result(values)), "ledger/index.md"))]
    assert ["make it the default" in outcome for outcome in outcomes] == [False, True]


def test_stages_stand_beside_the_baseline_that_they_were_timed_with(tmp_path):
    made = result({"early": side(0.5), "late": side(1)}, side(lambda round_, *_: 1 if round_ < 3 else 2), rounds=9)
    made.runs[:] = [run for run in made.runs if run.variant != "early" or run.round < 3]
    _, table, _ = charts(source(site(tmp_path, made), "study-0/index.md"))["Stages"]
    steps = {row["Variant"]: row["Whole step"] for row in table}
    assert (steps["baseline, beside early"], steps["baseline, beside late"]) == ("1.00 s", "2.00 s")


def test_a_longer_reply_differs_where_the_baseline_s_ended(project):
    workload = """
    def generate(probe, *, length=8):
        for step in probe.steps():
            for position in range(length):
                spend(probe, 1)
                probe.token(position + step)
    """
    project.study(workload, candidates=[{"name": "longer", "set": {"length": 14}}])
    project.run()
    assert "The first difference is at token 8" in reading(pages(project.folder), "results/.*/index.md")


def test_a_stage_of_pure_python_is_listed_and_has_advice():
    stages = [StageWork(name="parse", seconds=3), StageWork(name="model", seconds=1, flops=10**9, traffic_bytes=10**8)]
    profile = Profile(
        variant="baseline",
        step_s=4,
        stages=stages,
        peaks=Peaks(device="cpu", dtype="float32", flops_per_s=1e10, bytes_per_s=1e10),
    )
    assert {row["Stage"] for row in roofline_rows(profile)} == {"parse", "model"}
    assert bottlenecks.ranked(profile)[0].stage.name == "parse" and "try" in bottleneck_rows(profile)[0]["Why"]
