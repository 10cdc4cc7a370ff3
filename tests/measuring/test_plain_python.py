"""A workload behaves as it does when Python runs it."""

import pytest
from conftest import found, ruled

POOLS = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
def square(x):
    return x * x
def generate(probe, *, start):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context(start)) as pool:
        for step in probe.steps():
            probe.token(pool.submit(square, step).result())
"""


@pytest.mark.parametrize("file", ["work.py", "signal.v2.py"])
def test_pools_of_every_start_method(project, file):
    project.write(file, POOLS)
    study = f"workload: {file}:generate\nsettings: {{start: fork}}\nmatrix: {{start: [spawn, forkserver]}}\nsteps: 2"
    project.write("study.yaml", study)
    assert all(found(verdict, "too-few-rounds", rounds=1) for verdict in project.run("--quick").values())


def test_a_data_loader(project):
    workload = """
        import torch
        class Squares(torch.utils.data.Dataset):
            def __len__(self): return 100
            def __getitem__(self, index): return index * index
        def generate(probe):
            batches = iter(torch.utils.data.DataLoader(Squares(), 2, num_workers=1, multiprocessing_context="spawn"))
            for step in probe.steps():
                probe.tensor("batch", next(batches))
    """
    project.study(workload, candidates=[])
    assert "Nothing was stored" in project.call("harness", "run", "study.yaml", "--debug", "baseline").stdout


def test_exit_handlers_and_async_def(project):
    workload = """
        import asyncio, atexit, tempfile, threading, time
        SCRATCH = tempfile.TemporaryDirectory(dir=".", prefix="scratch")
        NEVER_CLOSED = open("written", "a")
        atexit.register(lambda: print("bye"))
        async def generate(probe, *, cost=1.0, fault=""):
            NEVER_CLOSED.write(fault)
            if fault == "lingers":
                threading.Thread(target=time.sleep, args=(500,)).start()
            for step in probe.steps():
                await asyncio.sleep(0)
                spend(probe, cost)
                probe.token(1 // (fault != "raises"))
    """
    project.study(workload, candidates=[{"set": {"cost": 0.5, "fault": fault}} for fault in ("lingers", "raises")])
    lingers, raises = project.run("--quick").values()
    assert ruled(lingers, "deferred", "too-few-rounds") and not found(lingers, "work-outside-steps")
    assert ruled(raises, "rejected", "failed")
    assert all(log.read_text().endswith("bye\n") for log in project.result.glob("logs/*"))
    assert not list(project.folder.glob("scratch*")) and (project.folder / "written").read_text() == "raises"


ENGINES = """
import multiprocessing, os, subprocess, sys, time
HOLD = "import sys; weights = b'x' * 300_000_000; print(flush=True); sys.stdin.read()"
def engine():
    child = subprocess.Popen([sys.executable, "-c", HOLD], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    child.stdout.readline()
    return child
def generate(probe, *, own=True, engines=0, forks=0):
    weights = b"x" * (300_000_000 * own)
    children = [engine() for _ in range(engines)]
    for _ in range(forks):
        multiprocessing.get_context("fork").Process(target=time.sleep, args=(500,), daemon=True).start()
    for step in probe.steps():
        spend(probe, 1)
        probe.token(step)
"""


def test_memory_is_that_of_the_whole_process_tree(project):
    sets = [{"own": False, "engines": 1}, {"engines": 1}, {"forks": 3}]
    project.study(ENGINES, candidates=[{"set": values} for values in sets])
    verdicts = project.run("--quick").values()
    baseline = project.decision["baseline"]["measures"]["rss_bytes"]
    for name in ("rss_bytes", "load_rss_bytes"):
        extra = [(verdict["measures"][name] - baseline) / 3e8 for verdict in verdicts]
        assert extra == pytest.approx([0, 1, 0], abs=0.1)


def test_a_cache_that_an_earlier_study_filled_wins_nothing_until_it_is_cleared(project):
    workload = """
        import os
        def generate(probe, *, cache=False):
            for step in probe.steps():
                if cache and os.path.exists(f"{step}.result"):
                    open(f"{step}.result").close()
                    spend(probe, 0.5)
                else:
                    spend(probe, 1)
                    cache and open(f"{step}.result", "w").close()
                probe.token(step)
    """
    project.study(workload, candidates=[{"name": "c", "set": {"cache": True}}])
    assert ruled(project.run()["c"], "rejected", "under-bar")
    assert ruled(project.run(out="again")["c"], "deferred", "earlier-cache", files=[f"{n}.result" for n in range(4)])
    (project.folder / "0.result").unlink()
    assert ruled(project.run(out="partly")["c"], "deferred", "earlier-cache")
    for file in project.folder.glob("*.result"):
        file.unlink()
    project.study(
        workload.replace('cache and os.path.exists(f"{step}.result")', "cache").replace(
            'open(f"{step}.result").close()', "pass"
        ),
        candidates=[{"name": "c", "set": {"cache": True}}],
    )
    assert project.run(out="mended")["c"]["status"] == "recommended"


def test_work_in_an_exit_handler_is_no_gain(project):
    workload = """
        import atexit
        def generate(probe, *, late=False):
            for step in probe.steps():
                spend(probe, 0.5)
                atexit.register(spend, probe, 0.5) if late else spend(probe, 0.5)
                probe.text("y", str(step))
    """
    project.study(workload, steps=8, candidates=[{"name": "c", "set": {"late": True}}])
    assert ruled(project.run()["c"], "rejected", "under-bar", speedup={"estimate": pytest.approx(1, abs=0.01)})
