"""The real command with `rounds: auto`: compiler caches, resuming and progress."""

import queue

import pytest
from conftest import ONLY_CHECK, found, ruled
from test_run import FAST, TOKENS

from harness.records.store import Store
from harness.runner.progress import ProgressLog


@pytest.mark.parametrize(("cache", "reused"), [("cold", False), ("warm", True)])
def test_a_study_gets_its_own_compiler_cache(project, cache, reused):
    workload = """
        import os, pathlib
        def generate(probe, *, cost=1.0):
            kernel = pathlib.Path(os.environ["TRITON_CACHE_DIR"], "kernel")
            probe.resolved(found=kernel.exists())
            kernel.parent.mkdir(parents=True, exist_ok=True)
            kernel.touch()
            for step in probe.steps():
                spend(probe, cost)
    """
    project.env["TRITON_CACHE_DIR"] = str(project.folder / "inherited")
    project.study(workload, candidates=FAST, compiler_cache=cache)
    project.run()
    runs = Store(project.result).load().runs
    assert (
        sorted((run.purpose, run.resolved["found"]) for run in runs)
        == [("check", False)] * 2 + [("confirm", reused)] * 2 + [("timed", reused)] * 6
    )


def test_compiling_is_paid_for_once_and_the_cold_start_is_a_price(project):
    workload = """
        import os, pathlib
        def generate(probe, *, cost=1.0):
            kernel = pathlib.Path(os.environ["TORCHINDUCTOR_CACHE_DIR"], "kernel")
            for step in probe.steps():
                if cost < 1 and not kernel.exists():
                    spend(probe, 60)
                    kernel.parent.mkdir(parents=True)
                    kernel.touch()
                spend(probe, 10 if cost == 1 else 0.5)
                probe.token(step + (cost < 1))
    """
    project.study(workload, candidates=FAST, rounds="auto")
    assert found(project.run()["fast"], "first-look")
    project.study(workload, candidates=FAST, rounds="auto", limits={"token_agreement": 0})
    [verdict] = project.json("harness", "run", "study.yaml", "--resume")["candidates"]
    assert verdict["status"] == "opt-in" and found(verdict, "price", shift={"measure": "cold_first_output_s"})
    assert [verdict["measures"][name] for name in ("cold_first_output_s", "first_output_s")] == pytest.approx(
        [60.5, 0.5], abs=2
    )
    assert found(verdict, "break-even")[0]["steps"] == 7
    assert "no unfinished or unsettled" in project.refuses("harness", "run", "study.yaml", "--resume")


@pytest.mark.parametrize(
    ("compiling_s", "first_s", "warm_s", "status", "repeated"),
    [
        ([0, 60], 0, 30, "opt-in", {"fast"}),
        ([60, 170], 0, 30, "opt-in", {"baseline", "fast"}),
        ([60, 90], 30, 30, "recommended", {"baseline", "fast"}),
        ([60, 90], 0, 30, "recommended", set()),
    ],
)
def test_a_cold_start_in_doubt_is_made_again(project, compiling_s, first_s, warm_s, status, repeated):
    """Its warm starts are noisy, and its first may be unlucky."""
    workload = f"""
        import os, pathlib
        def generate(probe, *, cost=1.0):
            kernel = pathlib.Path(os.environ["TORCHINDUCTOR_CACHE_DIR"], "kernel")
            compiling_s = {compiling_s}[cost < 1]
            if compiling_s and not kernel.exists():
                spend(probe, compiling_s)
                kernel.parent.mkdir(parents=True)
                kernel.touch()
            launches = pathlib.Path({str(project.folder)!r}, f"artifacts/.launches{{cost}}")
            with launches.open("a") as file:
                noise = [1, 1.1, 0.9][file.tell() % 3]
                spend(probe, {first_s} if cost < 1 and not file.tell() else 0)
                file.write(".")
            spend(probe, {warm_s} * noise if cost < 1 else 60)
            for step in probe.steps():
                spend(probe, 10 * cost)
                probe.token(step)
    """
    project.study(workload, candidates=FAST, rounds="auto")
    verdict = project.run()["fast"]
    assert (verdict["status"], verdict["speedup"]["rounds"]) == (status, 3)
    assert bool(found(verdict, "price", shift={"measure": "cold_startup_s"}, settled=True)) == (status == "opt-in")
    assert {run.variant for run in Store(project.result).load().runs if run.purpose == "cold"} == repeated


def test_compiling_for_new_shapes_in_measured_steps_is_not_hidden_by_the_cache(project):
    workload = """
        import os, pathlib
        def generate(probe, *, cost=1.0):
            for step in probe.steps():
                kernel = pathlib.Path(os.environ["TRITON_CACHE_DIR"], f"shape{step // 3}")
                if cost < 1 and not kernel.exists():
                    spend(probe, 3)
                    kernel.parent.mkdir(parents=True, exist_ok=True)
                    kernel.touch()
                spend(probe, cost)
                probe.token(step)
    """
    project.study(workload, candidates=FAST, rounds="auto", steps=8)
    assert project.run()["fast"]["status"] == "rejected"


def test_a_page_claims_no_check_that_a_result_without_rounds_lacks(project):
    project.study(TOKENS, candidates=FAST, **ONLY_CHECK)
    assert "fingerprint" not in [check["metric"] for check in project.run()["fast"]["checks"]]
    project.call("reportgen", "build", "--strict")
    page = next(project.folder.glob("site/results/*/index.html")).read_text()
    assert "Only the accuracy runs were made" in page and "interleaved" not in page
    assert "<code>--resume</code>" in page and "&lt;code" not in page


def test_limits_may_be_committed_before_resuming_and_code_may_not(project):
    project.study(TOKENS, candidates=FAST, rounds="auto", budget_s=1e-9)
    project.commit()
    project.run()
    (project.folder / "order.txt").unlink()
    kept = project.json("harness", "keep", project.result)["result"]
    project.study(TOKENS, candidates=FAST, rounds="auto", min_speedup=1.5)
    project.commit()
    assert "as a kept copy does" in project.refuses("harness", "run", "study.yaml", "--resume", "--out", kept)
    assert "keep this result again" in project.call("harness", "run", "study.yaml", "--resume").stderr
    assert ruled(project.run("--resume")["fast"], "recommended", "clears-bar", bar=1.5)
    project.write("helper.py", "")
    project.commit()
    assert "because helper.py" in project.refuses("harness", "run", "study.yaml", "--resume", "--out", project.result)


def test_a_log_says_who_does_what_and_the_plan_counts_the_launches(project):
    project.study(TOKENS, candidates=FAST, rounds="auto")
    plan = project.json("harness", "run", "study.yaml", "--dry-run")
    assert (plan["least_runs"], plan["runs"]) == (2, 8) and plan["most_runs"] > 2 * 21
    log = project.call("harness", "run", "study.yaml").stderr
    for words in ("fast is loading", "fast is stepping", "scoring", "remaining", "fast: Recommended after 3 rounds"):
        assert words in log


def test_a_log_is_never_silent_for_long(monkeypatch):
    lines = queue.SimpleQueue()
    monkeypatch.setattr(ProgressLog, "silence_s", 0.01)
    with ProgressLog(lines.put) as log:
        log.begin("Comparing outputs")
        log(doing="scoring c")
        assert any(lines.get(timeout=60).startswith("Comparing outputs: scoring c") for _ in range(9))
        assert lines.get(timeout=60).startswith("Comparing outputs: scoring c")
