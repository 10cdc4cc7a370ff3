"""The real command, on small workloads."""

import json
import math
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import found, ruled

from harness.records.store import Store

TOKENS = """
import os
def generate(probe, *, cost=1.0, note=""):
    for step in probe.steps():
        with open("order.txt", "a") as file:
            file.write(f"{cost} {step} {os.getpid()}\\n")
        with probe.stage("decode"):
            spend(probe, cost)
        probe.token(step)
"""
FAST = [{"name": "fast", "set": {"cost": 0.5}}]


def modes(project):
    return {group.mode: group.candidates for group in Store(project.result).manifest().groups}


def test_two_keys_and_a_workload_give_a_site(project):
    project.workload("""
        import numpy as np
        def generate(probe, *, cost=1.0):
            for step in probe.steps():
                spend(probe, cost)
                probe.frames(np.random.default_rng(step).integers(0, 256, (2, 15, 17, 3), dtype="uint8"))
    """)
    project.write("study.yaml", "workload: work.py:generate\ncandidates:\n  - set: {cost: 0.5}\n")
    done = project.call("harness", "run", "study.yaml")
    [result] = (project.folder / "artifacts").iterdir()
    assert "Recommended" in done.stdout and f"artifacts/{result.name}" in done.stdout and "remaining" in done.stderr
    assert "| cost=0.5 | Recommended | 2.00×" in (result / "summary.md").read_text()
    assert len(list(result.glob("runs/*.json"))) == len(list(result.glob("logs/*.log"))) == 10
    kept = project.folder / project.json("harness", "keep", result)["result"]
    assert (
        not (kept / "outputs").exists()
        and project.json("harness", "verdict", kept)["candidates"][0]["status"] == "recommended"
    )
    assert project.json("reportgen", "build", "--strict")["results"] == 1
    page = (project.folder / "site" / "results" / result.name / "index.html").read_text()
    [video] = (project.folder / "site" / "results" / result.name).glob("media/cost*.mp4")
    assert f'src="media/{video.name}"' in page and "identical" in page


def test_variants_take_turns_in_fresh_processes(project):
    project.study(TOKENS, candidates=FAST, rounds=2)
    project.run()
    lines = [line.split() for line in (project.folder / "order.txt").read_text().splitlines()]
    order = "".join("b" if cost == "1.0" else "c" for cost, _, _ in lines)
    assert order == "bbbbcccc" + "bc" + "bccbbc" + "cb" + "cbbccb"  # the check pass; then warm-up and turns, twice
    assert len({pid for _, _, pid in lines}) == 6


def test_flags(project):
    project.study(
        TOKENS,
        candidates=[
            *FAST,
            {"set": {"cost": 2}},
            {"name": "gpu", "set": {"cost": 0.1}, "requires": {"gpus": 99}},
            {"name": "idea", "why": "Maybe."},
        ],
    )
    plan = project.json("harness", "run", "study.yaml", "--dry-run")
    assert [(v["name"], v["settings"]) for v in plan["variants"]][:3] == [
        ("baseline", {}),
        ("fast", {"cost": 0.5}),
        ("cost=2", {"cost": 2}),
    ]
    assert plan["runs"] == 12 and not (project.folder / "artifacts").exists()
    verdicts = project.run("--twin", "--only", "fast", "--only", "gpu", "--only", "idea", "--rounds", "4")
    assert {name: verdict["status"] for name, verdict in verdicts.items()} == {
        "fast": "recommended",
        "gpu": "deferred",
        "idea": "deferred",
        "twin": "rejected",
    }
    assert verdicts["fast"]["speedup"]["rounds"] == 4 and ruled(verdicts["gpu"], "deferred", "not-run")
    assert project.run("--quick", out="quick")["fast"]["status"] == "deferred"
    assert "did you mean 'fast'?" in project.refuses("harness", "run", "study.yaml", "--only", "fats")
    assert "already holds a result" in project.refuses("harness", "run", "study.yaml", "--out", "quick")


def test_debug_stops_at_a_breakpoint(project):
    project.study(TOKENS.replace("    for step", "    breakpoint()\n    for step"), candidates=FAST)
    assert "0.25" in project.call("harness", "run", "study.yaml", "--debug", "fast", stdin="p cost / 2\nc\n").stdout


def test_the_record_has_the_facts_and_no_secrets(project):
    project.env |= {
        "MY_API_KEY": "hunter2hunter2",
        "OMP_PROC_BIND": "false",
        "OMP_NUM_THREADS": "2",
        "UNLISTED": "private-value",
    }
    workload = """
        import os, socket, warnings, numpy
        def generate(probe, *, cost=1.0, seed=7, backend="flash", hf_token=None):
            print(os.environ["MY_API_KEY"], hf_token, os.getcwd(), os.path.expanduser("~/x"), socket.gethostname())
            warnings.warn("falling back to the slow kernel")
            for layer in range(3):
                warnings.warn(f"there is no fused kernel for layer {layer}")
            probe.resolved(backend="math")
            load = b"x" * 300_000_000
            del load
            for step in probe.steps():
                probe.token(step)
    """
    project.study(workload, settings={"hf_token": "swordfish99"}, candidates=[{"set": {"backend": "cudnn"}}], threads=1)
    commit = project.commit()
    verdict = project.run()["backend=cudnn"]
    assert ruled(verdict, "deferred", "no-effect", setting="backend", resolved="math")
    assert found(verdict, "run-warning", text="UserWarning: falling back to the slow kernel")
    assert sum("no fused kernel" in warning["text"] for warning in found(verdict, "run-warning")) == 1
    assert verdict["measures"]["load_rss_bytes"] > 3e8 > 2 * verdict["measures"]["rss_bytes"]
    result = Store(project.result).load()
    run, source = result.runs_of("baseline", purpose="check")[0], result.manifest.source
    assert (source.commit, source.dirty, run.commit, run.defaults["seed"]) == (commit, False, commit, 7)
    assert "numpy" in run.environment.packages and run.environment.variables["OMP_NUM_THREADS"] == "1"
    everything = "".join(path.read_text() for path in project.result.rglob("*") if path.is_file())
    for private in ("hunter2", "swordfish", "private-value", str(project.folder), f"{Path.home()}/"):
        assert private not in everything
    assert (
        socket.gethostname() not in Store(project.result).log(run).split()
        or socket.gethostname() == "localhost"
        or len(socket.gethostname()) < 4
    )
    project.write("work.py", (project.folder / "work.py").read_text() + "# edited\n")
    project.run("--quick", out="artifacts/dirty")
    assert Store(project.result).manifest().source.dirty


def test_another_interpreter_with_its_own_harness_package(project, tmp_path):
    older = next(p for p in [*Path.home().glob(".pyenv/versions/3.10*/bin/python"), sys.executable])
    subprocess.run([older, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    project.write("harness/__init__.py", "OWN = 1")
    project.write("clock.py", "OWN = 1")
    project.study(
        "from harness import OWN\nfrom clock import OWN\n" + TOKENS,
        candidates=[{"name": "bare", "python": str(tmp_path / "bare"), "set": {"cost": 0.5}}],
    )
    command = [shutil.which("harness", path=project.env["PATH"]), "run", "study.yaml", "--json"]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, check=True)
    assert json.loads(done.stdout)["candidates"][0]["status"] == "recommended"


def test_a_command_s_output_files_are_compared(project):
    project.write(
        "make.py",
        """
        import sys
        from PIL import Image
        shade, text, out = sys.argv[1:]
        if text != "lazy":
            Image.new("RGB", (16, 16), (int(shade),) * 3).save(f"{out}/a.png")
        if text == "junk":
            open(f"{out}/a.png", "w").write("junk")
        open("b.txt", "w").write(text)
    """,
    )
    workload = {"command": "python make.py {shade} {text} {out}", "outputs": ["{out}/a.png", "b.txt"]}
    candidates = [
        {"name": n, "set": s}
        for n, s in {
            "near": {"shade": 101},
            "far": {"shade": 130},
            "text": {"text": "$(x); y"},
            "lazy": {"text": "lazy"},
            "junk": {"text": "junk"},
        }.items()
    ]
    project.write(
        "study.yaml",
        json.dumps(
            {
                "workload": workload,
                "settings": {"shade": 100, "text": "a b"},
                "candidates": candidates,
                "steps": 1,
                "warmup": 0,
            }
        ),
    )
    verdicts = project.run("--quick")
    assert ruled(verdicts["near"], "deferred", "too-few-rounds", quick=True)
    assert ruled(verdicts["far"], "rejected", "limit-missed", metric="psnr_db", worst=20 * math.log10(255 / 30))
    assert ruled(verdicts["text"], "rejected", "faulty", metric="file", output="b.txt")
    assert "did not write" in found(verdicts["lazy"], "failed")[0]["failure"]["error"]
    assert "cannot be read" in found(verdicts["junk"], "refused")[0]["cause"]


def test_work_during_a_wait_sends_only_that_variant_solo(project):
    workload = """
        import threading, time
        def generate(probe, *, cost=1.0, overlap=False):
            def spin():
                while True:
                    time.sleep(0.001)
            if overlap:
                threading.Thread(target=spin, daemon=True).start()
            for step in probe.steps():
                time.sleep(0.02)
                spend(probe, cost)
                probe.token(step)
    """
    project.study(workload, candidates=[*FAST, {"name": "overlap", "set": {"overlap": True, "cost": 0.5}}])
    verdicts = project.run()
    assert modes(project) == {"turns": ["fast"], "solo": ["overlap"]}
    assert [verdict["speedup"]["rounds"] for verdict in verdicts.values()] == [3, 3]
    assert len(Store(project.result).load().every_run("overlap")) == 3  # the check pass saw it, so it took no turn


def test_out_of_memory_in_company_is_tried_alone(project):
    workload = """
        import fcntl
        def generate(probe, *, cost=1.0, greedy=False, huge=False):
            lock = open("memory", "w")
            try:
                fcntl.flock(lock, (fcntl.LOCK_EX if greedy else fcntl.LOCK_SH) | fcntl.LOCK_NB)
            except OSError:
                raise MemoryError
            if huge:
                raise RuntimeError("CUDA out of memory. Tried to allocate 9 GiB")
            for step in probe.steps():
                spend(probe, cost)
                probe.token(step)
    """
    project.study(
        workload,
        candidates=[
            *FAST,
            {"name": "greedy", "set": {"greedy": True, "cost": 0.5}},
            {"name": "huge", "set": {"huge": True}},
        ],
    )
    assert [verdict["status"] for verdict in project.run().values()] == ["recommended", "recommended", "rejected"]
    assert modes(project) == {"turns": ["fast", "huge"], "solo": ["greedy"]}


def test_capacity_is_searched_for(project):
    workload = """
        def generate(probe, *, batch, room=11):
            if batch > room:
                raise MemoryError
            for step in probe.steps():
                spend(probe, 1)
                probe.token(step)
    """
    project.study(
        workload,
        target="capacity",
        capacity={"setting": "batch", "max": 64},
        settings={"batch": 2},
        candidates=[{"set": {"room": 33}}],
    )
    [verdict] = project.run().values()
    assert (project.decision["baseline"]["measures"]["capacity"], verdict["measures"]["capacity"]) == (11, 33)
    assert (verdict["status"], verdict["speedup"]["estimate"], verdict["speedup"]["low"]) == ("recommended", 3, None)


@pytest.mark.parametrize("room", [10, 5])
def test_a_search_that_ends_at_its_cap_is_deferred(world, room):
    def run(probe, *, batch, room):
        if batch > room:
            raise MemoryError
        for step in probe.steps():
            probe.token(step)

    search = {"target": "capacity", "capacity": {"setting": "batch", "max": 8}, "settings": {"batch": 2, "room": room}}
    assert ruled(world.study(run, {"c": {"room": 1000}}, **search)["c"].model_dump(), "deferred", "search-capped")


def test_what_is_the_same_on_both_sides_is_named(project):
    project.env["TUNING"] = "1"
    same = {"name": "c", "set": {"cost": 1.0, "note": "a"}, "env": {"TUNING": "1", "OTHER": "1"}}
    project.study(TOKENS, settings={"note": "a"}, candidates=[same])
    assert found(project.run("--quick")["c"], "same-on-both-sides", names=["note", "TUNING", "cost"])


def test_a_memory_limit_counts_as_running_out(project):
    workload = (
        "def generate(probe, *, mb):\n    held = b'x' * mb * 2**20\n    for step in probe.steps():\n"
        "        probe.token(step)\n"
    )
    project.study(
        workload,
        target="capacity",
        capacity={"setting": "mb", "memory_gb": 0.125},
        settings={"mb": 64},
        candidates=[],
        rounds=1,
    )
    project.run()
    assert 90 < project.decision["baseline"]["measures"]["capacity"] < 128


def test_changed_limits_apply_without_measuring_again(project):
    workload = (
        "def generate(probe, *, cost=1.0):\n    for step in probe.steps():\n        spend(probe, cost)\n"
        "        probe.metric('clip', cost)\n"
    )
    project.study(workload, candidates=FAST, limits={"scores": {"clip": {"min": 0.9}}})
    assert project.run()["fast"]["status"] == "rejected"
    kept = project.json("harness", "keep", project.result)["result"]
    project.study("broken", candidates=FAST, limits={"scores": {"clip": {"min": 0.4}}})

    def status(*flags):
        return project.json("harness", "verdict", project.result, *flags)["candidates"][0]["status"]

    assert [status("--study", "study.yaml"), status(), status("--study", "study.yaml", "--save"), status()] == [
        "recommended",
        "rejected",
        "recommended",
        "recommended",
    ]
    assert json.loads((project.folder / kept / "verdict.json").read_text())["candidates"][0]["status"] == "recommended"


def test_a_usage_names_the_changed_settings_that_it_has_no_place_for(project):
    workload = "def generate(probe, *, cost=1.0, size=1):\n    for step in probe.steps():\n        pass\n"
    project.study(workload, candidates=FAST, settings={"size": 2}, usage="serve --size {size}", rounds=1)
    project.run()
    usages = [variant["usage"] for variant in json.loads((project.result / "result.json").read_text())["variants"]]
    assert usages == ["serve --size 2", "serve --size 2\n# Also set cost=0.5"]


def test_cases_in_one_launch_import_the_project_afresh_and_deleted_tensors_are_made_again(project):
    project.write("state.py", "calls = []")
    workload = """
    import os, numpy as np, state
    def generate(probe, *, m, fast=False):
        state.calls.append(m)
        assert state.calls == [m] and "SET_BY_A_CASE" not in os.environ and os.path.exists("state.py")
        os.environ["SET_BY_A_CASE"] = "1"
        os.chdir("..")
        for step in probe.steps():
            spend(probe, 0.1 / (1 + fast))
            probe.tensor("y", np.full((m, 1024), step + 1.0))
    """
    keys = {"cases": [{"inputs": {"m": m}} for m in (1, 512)], "candidates": [{"name": "c", "set": {"fast": True}}]}
    project.study(workload, **keys)
    assert project.run()["c"]["status"] == "recommended" and project.decision["picks"] == {"m=1": "c", "m=512": "c"}
    assert json.loads(next(project.result.glob("runs/c.m-512*round3.json")).read_text())["follows"]
    assert not list(project.result.glob("outputs/blobs/*"))
    project.write("score.py", "def gap(reference, candidate):\n    return float(abs(reference - candidate).max()) + 1")
    project.study(workload, **keys, scorers={"gap": "score.py:gap"}, limits={"scores": {"gap": {"max": 1.5}}})
    assert "--resume" in project.refuses("harness", "verdict", project.result, "--study", "study.yaml")
    scores = [check for check in project.run("--resume")["c"]["checks"] if check["output"] == "gap"]
    assert [(check["state"], check["worst"]) for check in scores] == [("pass", 1)] * 2
