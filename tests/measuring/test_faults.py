import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import textwrap
import time

import psutil
import pytest
from conftest import ROOT, found, ruled
from forked import Forked
from made_up import result, stored
from reader import pages, rows, source

from harness.actions.conclude import conclude
from harness.records.store import Store

FAULTY = """
import ctypes, os, signal, subprocess, sys, time
def generate(probe, *, fault="", cost=1.0):
    for step in probe.steps():
        if fault == "orphans" and step == 0:
            subprocess.run(["sh", "-c", "env -i sleep 500 &"], start_new_session=True)
        if step == 2:
            if fault == "raises": raise ValueError("bad shape")
            if fault == "segfaults": ctypes.string_at(0)
            if fault == "killed": os.kill(os.getpid(), signal.SIGKILL)
            if fault == "signalled": os.kill(os.getpid(), 40)
            if fault == "exits": os._exit(0)
            if fault == "returns": return
            if fault == "hangs":
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                time.sleep(500)
            while fault == "crawls":
                time.sleep(0.05)
                spend(probe, 0.05)
                probe.token(0)
            while fault == "floods":
                sys.stdout.write("x" * 100_000)
        while os.path.exists("hold") and os.path.exists("artifacts/result/runs/fast.default.turns.round1.json"):
            open("holding", "w").close()
            time.sleep(0.01)
        spend(probe, cost)
        probe.token(step)
"""
FAST = {"name": "fast", "set": {"cost": 0.5}}


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def survivors(project):
    return [p for p in psutil.process_iter(["cwd"]) if (p.info["cwd"] or "").startswith(str(project.folder))]


def test_each_fault_is_a_row_and_costs_no_other(project):
    expected = {
        "raises": ("crashed", "ValueError: bad shape"),
        "segfaults": ("crashed", "SIGSEGV"),
        "signalled": ("crashed", "signal 40"),
        "killed": ("crashed", "SIGKILL"),
        "exits": ("ended-early", ""),
        "returns": ("ended-early", "after 2 of 4 steps"),
        "hangs": ("hung", ""),
        "floods": ("hung", ""),
        "crawls": ("timed-out", "still working"),
    }
    faults = [{"name": fault, "set": {"fault": fault, "cost": 0.5}} for fault in [*expected, "orphans"]]
    project.study(FAULTY, candidates=[*faults, FAST], timeout_s=3)
    verdicts = project.run()
    for fault, (outcome, cause) in expected.items():
        assert ruled(verdicts[fault], "rejected", "failed", failure={"outcome": outcome})
        assert cause in verdicts[fault]["findings"][0]["failure"]["error"]
    assert verdicts["fast"]["status"] == verdicts["orphans"]["status"] == "recommended"
    assert "in generate" in (project.result / "logs/hangs.default.check.run1.log").read_text()
    assert (project.result / "logs/floods.default.check.run1.log").stat().st_size < 300_000
    assert not survivors(project)


def test_a_failed_baseline_defers_all_and_exits_1(project):
    project.study(FAULTY, settings={"fault": "raises"}, candidates=[{"set": {"fault": "none"}}])
    [verdict] = project.run(code=1).values()
    assert ruled(verdict, "deferred", "baseline-failed", failure={"error": "ValueError: bad shape"})


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_study_resumes_and_leaves_no_process(project, how):
    study = project.study(FAULTY, settings={"fault": "orphans"}, candidates=[FAST])
    project.write("hold", "")
    harness = project.start(
        "harness",
        "run",
        "study.yaml",
        "--out",
        "artifacts/result",
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    until((project.folder / "holding").exists)
    assert "another harness" in project.refuses("harness", "run", "study.yaml", "--resume", code=1)
    os.killpg(harness.pid, how)
    assert "Traceback" not in harness.communicate()[1]
    until(lambda: not survivors(project))
    (project.folder / "hold").unlink()
    finished = {path: path.read_bytes() for path in project.folder.glob("artifacts/result/runs/*")}
    assert len(finished) == 4 and project.json("reportgen", "build", "--strict")["results"] == 1
    for file, edit, what in (
        (study, (": 3", ": 4"), "study.yaml"),
        (project.folder / "work.py", ("bad", "odd"), "work.py"),
    ):
        before = file.read_text()
        file.write_text(before.replace(*edit))
        assert f"because {what}" in project.refuses("harness", "run", "study.yaml", "--resume")
        file.write_text(before)
    manifest = project.folder / "artifacts/result/result.json"
    before = manifest.read_text()
    manifest.write_text(before.replace('"cpu": "', '"cpu": "Other '))
    assert "because the machine" in project.refuses("harness", "run", "study.yaml", "--resume")
    manifest.write_text(before)
    assert project.json("harness", "run", "study.yaml", "--resume")["candidates"][0]["status"] == "recommended"
    assert {path: path.read_bytes() for path in finished} == finished


def test_a_result_that_an_earlier_release_left_unfinished_is_left_as_it_is(project):
    folder = shutil.copytree(ROOT / "tests/formats/v1/fixture-20261226-014448-d27c", project.folder / "result")
    (folder / "verdict.json").unlink()
    manifest = json.loads((folder / "result.json").read_bytes())
    (folder / "result.json").write_text(json.dumps({**manifest, "complete": False}))
    earlier = sorted(path.name for path in folder.glob("runs/*"))
    project.study(FAULTY, candidates=[FAST])
    assert "earlier release" in project.refuses("harness", "run", "study.yaml", "--resume", "--out", "result")
    assert sorted(path.name for path in folder.glob("runs/*")) == earlier


def test_killed_at_fifty_random_moments(project):
    """Each kill lands at a random time after the harness has begun to write, and the next start resumes from it."""
    project.study(FAULTY, candidates=[FAST], rounds=3)
    chance, number = random.Random(0), 0
    for _ in range(50):
        out = project.folder / "artifacts" / f"r{number}"
        harness = Forked("harness", ["run", "study.yaml", "--out", out, "--resume"], project.folder, project.env)
        until((out / "result.json").exists)
        harness.finish(timeout_s=chance.uniform(0, 0.6))
        assert Store(out).load().manifest.rounds == 3
        number += (out / "verdict.json").exists()
    for out in (project.folder / "artifacts").iterdir():
        verdict = project.run("--resume", out=out)["fast"]
        assert (verdict["status"], verdict["speedup"]["rounds"]) == ("recommended", 3)
    assert not survivors(project)


def test_a_full_disk_is_no_fault_of_the_variant_s(project):
    workload = (
        "import numpy\ndef generate(probe, *, cost=1.0):\n    for step in probe.steps():\n        spend(probe, cost)\n"
        "        probe.tensor('x', numpy.ones(10 if cost == 1 else 99_999))\n"
    )
    project.study(workload, candidates=[FAST], mode="solo")
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))  # noqa: E731
    harness = project.start("harness", "run", "study.yaml", "--out", "result", preexec_fn=limit)
    message = harness.communicate()[1]
    assert harness.returncode == 1 and "make room" in message and "Traceback" not in message
    assert [(run.variant, run.ok) for run in Store(project.folder / "result").load().runs] == [("baseline", True)]
    assert project.run("--resume", out="result")["fast"]["speedup"]["rounds"] == 3


def test_two_studies_share_one_artifacts_folder(project):
    project.study(FAULTY, candidates=[FAST])
    both = [project.start("harness", "run", "study.yaml") for _ in range(2)]
    assert [(process.communicate() and process.returncode) for process in both] == [0, 0]
    assert [len(Store(folder).load().runs) for folder in (project.folder / "artifacts").iterdir()] == [10, 10]


def test_a_stop_signal_that_lands_in_a_callback_still_stops():
    script = """
        import signal, time, weakref
        from harness.signals import stop_on_sigterm
        stop_on_sigterm()
        class Thing: pass
        watch = weakref.ref(Thing(), lambda _: signal.raise_signal(signal.SIGTERM))
        time.sleep(60)
    """
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True)
    assert done.returncode and done.stderr.endswith("KeyboardInterrupt\n")


def test_a_name_that_is_no_text_is_spelt_out(project):
    workload = """
        import os
        def generate(probe, cost=1):
            probe.resolved(weights=os.fsdecode(b"caf\\xe9.bin"))
            for step in probe.steps():
                with probe.stage(os.fsdecode(b"\\xff")):
                    spend(probe, cost)
                probe.token(step)
    """
    project.study(workload, candidates=[FAST])
    assert project.run()["fast"]["status"] == "recommended"
    assert Store(project.result).load().runs[0].resolved == {"weights": r"caf\xe9.bin"}
    project.call("reportgen", "build", "--strict")


@pytest.mark.parametrize("written", ["result.json", "verdict.json"])
def test_half_of_a_save_never_shows_one_s_limits_beside_the_other_s_verdict(project, written):
    project.study(FAULTY, candidates=[FAST])
    project.run()
    before = {file: file.read_bytes() for file in project.result.glob("*.json") if file.name != written}
    project.study(FAULTY, candidates=[FAST], min_speedup=10)
    project.call("harness", "verdict", project.result, "--study", "study.yaml", "--save")
    for file, content in before.items():
        file.write_bytes(content)
    project.call("harness", "keep", project.result)
    expected = "Rejected" if written == "result.json" else "Recommended"
    assert expected in rows(source(pages(project.folder), "acceptance/index.md"))[1]["Status"]
    assert expected in next(project.folder.glob("docs/results/*/summary.md")).read_text()


def test_what_a_killed_keep_left_is_cleared_and_the_earlier_copy_restored(project):
    first, second = (stored(project.folder / "artifacts", result({}, number=number)) for number in range(2))
    project.call("harness", "keep", first.folder)
    aside = project.folder / "docs/results/.keeping-999999999-x/earlier"
    aside.mkdir(parents=True)
    (project.folder / "docs/results" / first.folder.name).rename(aside / first.folder.name)
    project.call("harness", "keep", second.folder)
    assert {path.name for path in (project.folder / "docs/results").iterdir()} == {
        first.folder.name,
        second.folder.name,
    }


@pytest.mark.parametrize("flags", ["--steps 1000001", "--steps 0", "--rounds 0", "--rounds 100000"])
def test_flags_obey_the_limits_of_keys(project, flags):
    project.study(FAULTY, candidates=[FAST])
    said = project.call("harness", "run", "study.yaml", "--dry-run", *flags.split(), code=2).stderr
    assert flags.split()[0] in said.splitlines()[-1]


def test_drafts_of_a_killed_command_go_when_the_result_is_concluded(tmp_path):
    store = stored(tmp_path, result({}))
    drafts = [store.folder / folder / ".a.json.999999999.tmp" for folder in ("", "runs")]
    for draft in drafts:
        draft.touch()
    conclude(store)
    assert not any(draft.exists() for draft in drafts)


@pytest.mark.parametrize("failures", [{4}, {4, 5, 6, 7}, {1}])
def test_a_passing_failure_of_the_baseline_is_not_final(world, failures):
    launches = []

    def workload(probe, cost=2):
        if cost == 2 and (launches.append(1) or len(launches) in failures):
            raise ConnectionError("the hub timed out")
        for step in probe.steps():
            world.work(cost)
            probe.token(step)

    first = world.study(workload, {"c": {"cost": 1}})["c"]
    assert first.status == ("recommended" if failures == {4} else "deferred")
    assert world.resume()["c"].status == "recommended"


def test_a_run_in_which_the_harness_was_suspended_is_made_again(project):
    workload = """
    import os, time
    def generate(probe, *, cost=2):
        for step in probe.steps():
            if cost == 1 and not os.path.exists("stepping"):
                open("stepping", "w").close()
                while not os.path.exists("woken"):
                    time.sleep(0.05)
            spend(probe, cost)
            probe.token(step)
    """
    project.study(workload, timeout_s=6, candidates=[{"name": "c", "set": {"cost": 1}}])
    harness = project.start("harness", "run", "study.yaml", "--json")
    while not (project.folder / "stepping").exists():
        time.sleep(0.05)
    harness.send_signal(signal.SIGSTOP)
    time.sleep(7)
    harness.send_signal(signal.SIGCONT)
    project.write("woken", "")
    assert json.loads(harness.communicate()[0])["candidates"][0]["status"] == "recommended"


@pytest.mark.parametrize("commits", [False, True])
def test_a_refused_resume_names_the_file(project, commits):
    workload = "def generate(probe, *, cost=2):\n    for step in probe.steps(): spend(probe, cost); probe.token(step)\n"
    project.study(workload, candidates=[{"set": {"cost": 1}}])
    project.write("lib/kernels.py", "A = 1")
    project.commit()
    project.run()
    project.write("lib/kernels.py", "A = 2")
    if commits:
        project.commit()
    assert "because lib/kernels.py changed" in project.refuses(
        "harness", "run", "study.yaml", "--resume", "--out", project.result
    )


def test_a_nan_anywhere_in_a_large_output_of_a_later_step_is_found(project):
    workload = """
    import numpy as np
    def generate(probe, *, cost=0.002):
        x = np.ones(4_000_000, "f4")
        for step in probe.steps():
            spend(probe, cost)
            x[0], x[1234567] = step, np.nan if cost < 0.002 and step == 6 else 1
            probe.tensor("x", x)
    """
    project.study(workload, candidates=[{"name": "c", "set": {"cost": 0.001}}])
    assert found(project.run()["c"], "timed-run-differs", broken=True)
