"""The real commands, against mock servers on 127.0.0.1. Their times are real, so only wide gaps are asserted here."""

import json
import shutil
import subprocess
import sys
from collections import Counter

import pytest
from conftest import ONLY_CHECK, ROOT, found, ruled
from mock_server import Mock, parser
from test_faults import survivors

from harness.records.store import Store

MOCK = [sys.executable, str(ROOT / "tests/mock_server.py")]
SMALL = {"output_tokens": 6, "requests": 4}


def study(project, candidates, load=SMALL, flags=(), workload=(), **keys):
    server = [*MOCK, "--port", "{port}", "--log", "requests.jsonl", *flags, "{flags}"]
    entries = [{"name": name, "set": {"flags": words.split()}} for name, words in candidates.items()]
    keys = {"settings": {"flags": []}, "load": load, "check_steps": 4, "model": "m", "candidates": entries, **keys}
    project.write("study.yaml", json.dumps({"workload": {"server": server, **dict(workload)}, **keys}))


def requests(project):
    return list(map(json.loads, (project.folder / "requests.jsonl").read_text().splitlines()))


def test_slots_are_judged_at_each_load_in_one_launch(project):
    load = {**SMALL, "concurrency": [4, 1]}
    flags = ["--slots", "1", "--ttft", "0.15", "--tpot", "0.03", "--hold-mb", "200", "--load-s", "0.3"]
    study(project, {"slots": "--slots 4"}, load, flags, rounds=3, goal={"ttft_s": 0.45}, target="throughput")
    verdict, baseline = project.run()["slots"], project.decision["baseline"]
    assert verdict["speedup"]["estimate"] > 2 > verdict["cases"]["concurrency=1"]["estimate"]
    assert verdict["speedup"] == verdict["cases"]["concurrency=4"] and project.decision["load"] == "concurrency=4"
    assert (baseline["load_met"], verdict["load_met"]) == ("concurrency=1", "concurrency=4")
    assert baseline["measures"]["ttft_s"] == baseline["loads"]["concurrency=4"]["ttft_s"] > 0.45
    assert baseline["measures"]["startup_s"] > 0.3 and 200 < baseline["measures"]["rss_bytes"] / 2**20 < 240
    assert {check["state"] for check in verdict["checks"]} == {"pass", "shown"} and not survivors(project)

    by_process = {}
    for request in requests(project):
        by_process.setdefault(request["pid"], []).append(request["prompt"])
    assert len(by_process) == 8 and all(len(set(prompts)) == len(prompts) for prompts in by_process.values())
    assert max(Counter(frozenset(prompts) for prompts in by_process.values()).values()) == 6
    assert {(r["temperature"], r["max_tokens"], r["model"]) for r in requests(project)} == {(0, 6, "mock")}
    assert sum("ignore_eos" not in r for r in requests(project)) == 8, "only the first of each process"
    project.call("reportgen", "build", "--strict")
    card = (project.folder / "site/models/m/index.html").read_text()
    assert (
        "TTFT against throughput" in card and "goal, 450 ms" in card and "--port 8000" in card and "server 1.2" in card
    )


def test_auto_finds_the_heaviest_load_of_each_and_a_search_goes_by_it(project):
    flags = ["--slots", "{slots}", "--ttft", "0.05", "--tpot", "0.05"]
    keys = {
        "workload": {"server": [*MOCK, "--port", "{port}", *flags]},
        "settings": {"slots": 1},
        "search": {"slots": [1, 3]},
        "load": {"concurrency": "auto", "output_tokens": 3, "requests": 8},
        "goal": {"ttft_s": 0.15},
        "target": "throughput",
    }
    project.write("study.yaml", json.dumps({**keys, "check_steps": 4, "rounds": 3}))
    printed = project.json("harness", "tune", "study.yaml")
    [verdict], [screened] = printed["candidates"], printed["search"]["screened"]
    assert printed["baseline"]["load_met"] == "concurrency=1" and screened["speedup"] > 2
    assert verdict["load_met"] in ("concurrency=3", "concurrency=4") and verdict["speedup"]["estimate"] > 2


def test_prompts_with_a_truth_are_answered_and_scored(project):
    mock = Mock(parser.parse_args([]))
    replies = ["".join(mock.words({"prompt": f"question {n}", "max_tokens": 6})) for n in range(30)]
    lines = [{"prompt": f"question {n}", "truth": reply if n else "?"} for n, reply in enumerate(replies)]
    project.write("prompts.jsonl", "\n".join(map(json.dumps, [*lines, {"prompt": "none"}])))
    load, limits = {**SMALL, "prompts": "prompts.jsonl"}, {"scores": {"accuracy": {"max_drop": 0.05}}}
    study(project, {"same": "--chunk 2", "wrong": "--flips 0.2"}, load, limits=limits, **ONLY_CHECK)
    same, wrong = project.run().values()
    tallies = [next(check["tally"] for check in each["checks"] if check["tally"]) for each in (same, wrong)]
    assert (tallies[0]["before"], tallies[0]["after"], tallies[0]["items"]) == (29, 29, 30) and tallies[1]["lost"] > 10
    asked = [each for each in requests(project) if "ignore_eos" not in each and each["prompt"].startswith("question")]
    assert found(wrong, "score-missed") and len(asked) == 90

    project.write("score.py", "def first_word(reply, truth):\n    return reply.split()[0] == truth.split()[0]")
    scorers = {"accuracy": {"function": "score.py:first_word", "takes": "truth"}}
    study(project, {"same": "--chunk 2", "wrong": "--flips 0.2"}, load, limits=limits, scorers=scorers, **ONLY_CHECK)
    _, wrong = project.json("harness", "verdict", project.result, "--study", "study.yaml")["candidates"]
    [tally] = [check["tally"] for check in wrong["checks"] if check["tally"]]
    assert 0 < tally["lost"] < tallies[1]["lost"]


DOCKER = """#!/bin/sh
echo "$@" >> docker.log
[ "$1" = run ] || exit 0
echo "id$$" > "$3"
shift 4
"$@"
"""


def test_a_container_is_removed_however_its_run_ends_and_its_memory_is_not_its_client_s(project):
    project.write("docker", DOCKER).chmod(0o755)
    server = ["./docker", "run", "image", *MOCK, "--port", "{port}", "{flags}"]
    study(
        project, {"fine": "--chunk 2", "hangs": "--fault hangs"}, workload={"server": server}, timeout_s=6, **ONLY_CHECK
    )
    fine, _ = project.run().values()
    lines = (project.folder / "docker.log").read_text().splitlines()
    assert [line.split()[:2] for line in lines] == [["run", "--cidfile"], ["rm", "-f"]] * 3
    assert "rss_bytes" not in fine["measures"] and "startup_s" in fine["measures"]


def test_a_goal_s_percentile_sets_the_number_of_requests(project):
    study(project, {"c": "--chunk 2"}, {"output_tokens": 6}, goal={"p99_ttft_s": 1})
    assert "concurrency=1 (221 requests)" in project.call("harness", "run", "study.yaml", "--dry-run").stdout


def test_a_server_s_faults_are_rows_with_its_log(project):
    faults = {
        "dies": "--fault dies --after 5",
        "hangs": "--fault hangs --after 5",
        "never ready": "--fault never-ready",
        "bad flag": "--no-such-flag",
        "all 500": "--fault 500",
        "some errors": "--fault error --after 4 --every 2",
        "some cut": "--fault cut --after 4 --every 2",
        "short": "--stops-at 3",
        "wrong": "--flips 0.5",
    }
    study(project, faults, timeout_s=16, **ONLY_CHECK)
    verdicts = project.run()
    for name, outcome, words in (
        ("dies", "crashed", "the server exited with code 0 under load"),
        ("hangs", "hung", "sent nothing for 8 s"),
        ("never ready", "hung", "it answers HTTP 503"),
        ("bad flag", "crashed", "exited with code 2 before it was ready"),
        ("all 500", "crashed", "every warm-up request failed (HTTP 500: overloaded"),
    ):
        assert ruled(verdicts[name], "rejected", "failed", failure={"outcome": outcome}), verdicts[name]["reasons"]
        assert words in verdicts[name]["reasons"][0]
    assert "the mock dies" in (project.result / verdicts["dies"]["findings"][0]["failure"]["log"]).read_text()
    assert all(found(verdicts[name], "failures-unsettled", candidate=[2, 4]) for name in ("some errors", "some cut"))
    assert found(verdicts["short"], "unequal-work", candidate=3) and not survivors(project)
    assert ruled(verdicts["wrong"], "rejected", "limit-missed", output="alone")


def test_batching_s_own_differences_are_the_floor(project):
    load = {"output_tokens": 16, "requests": 16, "concurrency": 8}
    candidates = {"as bad": "--batch-flips 0.06", "worse": "--batch-flips 0.9"}
    flags = ["--batch-flips", "0.05", "--tpot", "0.001", "--ttft", "0.01"]
    study(project, candidates, load, flags, check_steps=32, **ONLY_CHECK)
    as_bad, worse = project.run().values()
    agreement = {check["output"]: check for check in as_bad["checks"] if check["metric"] == "token_agreement"}
    assert agreement["alone"]["floor"] == 1 and 0.8 < agreement["under load"]["floor"] < 0.99
    assert ruled(as_bad, "deferred", "too-few-rounds", rounds=0) and ruled(
        worse, "rejected", "limit-missed", output="under load"
    )


def test_arrivals_do_not_wait_for_a_slow_server_and_an_engine_may_have_its_own_command(project):
    other = {"name": "other", "server": [*MOCK, "--port", "{port}", "--refuses", "ignore_eos", "--chunk", "2"]}
    other["server"] += ["--fault", "no-usage"]
    study(project, {}, {**SMALL, "requests": 10, "request_rate": 100, "api": "chat"}, ["--slots", "1"], **ONLY_CHECK)
    keys = json.loads((project.folder / "study.yaml").read_text())
    project.write("study.yaml", json.dumps({**keys, "candidates": [other]}))
    assert ruled(project.run()["other"], "deferred", "too-few-rounds", rounds=0)
    runs = Store(project.result).load()
    [ours], [theirs] = (runs.runs_of(name, purpose="check")[0].benchmarks for name in ("baseline", "other"))
    assert [r.due_s for r in ours.requests] == pytest.approx([r.due_s for r in theirs.requests], abs=1e-6)
    assert ours.requests[-1].due_s == pytest.approx(0.09) and max(r.chunks_s[0] for r in ours.requests) > 0.25
    assert {(len(r.chunks_s), r.output_tokens) for r in theirs.requests} == {(3, 6)}


def test_a_running_server_gets_new_prompts_and_its_key_is_never_stored(project):
    key = "plain-words-only"
    command = [*MOCK, "--key", key, "--log", project.folder / "requests.jsonl", "--fault", "500", "--every", "7"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            workload = {"url": f"http://127.0.0.1:{server.stdout.readline().strip()}/v1", "key_env": "MINE"}
            project.write(
                "study.yaml", json.dumps({"workload": workload, "load": SMALL, "candidates": [], "rounds": 2})
            )
            project.run(out="refused", code=1)
            project.env["MINE"] = key
            project.run()
        finally:
            server.kill()
    baseline, prompts = project.decision["baseline"], [request["prompt"] for request in requests(project)]
    assert not {"startup_s", "rss_bytes"} & baseline["measures"].keys() and len(set(prompts)) == len(prompts)
    assert {request["connection"] for request in requests(project)} == {"close"}
    assert any("already running" in warning for warning in baseline["warnings"])
    stored = b"".join(path.read_bytes() for path in project.result.rglob("*") if path.is_file())
    assert b"overloaded" in stored and key.encode() not in stored


OWN_LOAD = """
import json, sys, urllib.request
ballast = b"x" * 300_000_000
urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{sys.argv[1]}/v1/models")
open(sys.argv[2], "w").write("tokens_per_s\\n40\\n")
"""


def test_a_command_can_be_the_load(project):
    project.write("bench.py", OWN_LOAD)
    load = {"command": "python bench.py {port} {out}/r.csv", "result": "{out}/r.csv"}
    study(project, {"wrong": "--flips 0.5"}, workload=load, target="throughput", **ONLY_CHECK)
    verdict = project.run()["wrong"]
    assert verdict["measures"]["tokens_per_s"] == 40 and verdict["measures"]["rss_bytes"] < 100e6
    assert ruled(verdict, "rejected", "limit-missed")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"workload": {"server": "serve"}}, "has no {port}"),
        ({"workload": {"server": "serve {port} {slots}"}}, "needs 'slots'"),
        ({"candidates": [{"set": {"slots": 2}}]}, "has no {slots}"),
        ({"load": {"concurrency": 8, "requests": 4}}, "never reach a concurrency of 8"),
        ({"load": {"concurrency": 8, "request_rate": 4}}, "keep one"),
        ({"load": {"prompts": "study.yaml"}}, "study.yaml:1: has no prompt"),
        ({"workload": {"command": "x"}, "load": {}}, "this is for a server"),
        ({"workload": {"url": "http://127.0.0.1:1/?key=x"}}, "no plain address"),
        ({"load": {"concurrency": "auto"}}, "needs our own load, and a `goal`"),
        ({"steps": 3}, "load.requests"),
    ],
)
def test_a_study_that_cannot_work_is_refused(project, keys, words):
    project.write("study.yaml", json.dumps({"workload": {"server": "serve {port}"}, "candidates": [], **keys}))
    assert words in project.refuses("harness", "run", "study.yaml")


@pytest.mark.weights
@pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama.cpp's llama-server on the PATH")
def test_llama_server_with_more_slots(project):
    script = ROOT / "examples/serving/to_gguf.py"
    subprocess.run(
        [sys.executable, script, "HuggingFaceTB/SmolLM2-135M-Instruct", project.folder / "m.gguf"], check=True
    )
    keys = {
        "workload": {"server": "llama-server -m m.gguf --port {port} -np {slots} -c 1024 -t 1", "ready": "/health"},
        "settings": {"slots": 1},
        "load": {"output_tokens": 4, "requests": 2, "concurrency": 2, "api": "chat"},
        "candidates": [{"set": {"slots": 2}}],
    }
    project.write("study.yaml", json.dumps({**keys, "check_steps": 2, **ONLY_CHECK}))
    verdict = project.run()["slots=2"]
    assert verdict["loads"]["concurrency=2"]["completed"] == 2 and verdict["measures"]["rss_bytes"] > 500e6
    assert {(c["metric"], c["output"]) for c in verdict["checks"]} >= {
        ("kl", "alone"),
        ("token_agreement", "under load"),
    }
