"""Which of a run's child processes count, and for how much memory."""

import os
import subprocess
import sys
import textwrap

import psutil
from conftest import ONLY_CHECK
from test_faults import until

from harness.records.store import Store
from harness.runner.process import tree

POOL = """
import torch, time
from torch._inductor import async_compile, config
def generate(probe, *, pool=False):
    if pool:
        config.compile_threads = 2
        async_compile.AsyncCompile.process_pool().submit(int).result()
    for step in probe.steps():
        time.sleep(0.05)
        probe.token(step)
"""


def test_a_compiler_s_pool_is_neither_memory_nor_time(project):
    project.study(POOL, candidates=[{"set": {"pool": True}}], **ONLY_CHECK)
    project.run()
    plain, pooled = Store(project.result).load().runs[:2]
    assert abs(pooled.peak_rss_bytes - plain.peak_rss_bytes) < 64 * 2**20 and not pooled.has_children


def test_a_helper_that_ends_while_loading_counts_in_that_peak_alone(project):
    source = """
    import subprocess, sys
    def generate(probe, *, megabytes=0):
        subprocess.run([sys.executable, "-c", f"import time; held = b'x' * {megabytes} * 2**20; time.sleep(1)"])
        for step in probe.steps():
            probe.token(step)
    """
    project.study(source, candidates=[{"set": {"megabytes": 150}}], rounds=1)
    project.run()
    runs = Store(project.result).load().runs
    small, large = sorted((run for run in runs if run.purpose == "timed"), key=lambda run: run.variant)
    assert large.load_rss_bytes - small.load_rss_bytes > 140 * 2**20 > large.rss_bytes
    assert not any(run.has_children for run in runs)


def test_a_child_in_a_step_is_noticed_however_brief(project):
    source = """
    import os
    def generate(probe, *, starts=False):
        for step in probe.steps():
            if starts:
                os.system("true")
            probe.token(step)
    """
    project.study(source, candidates=[{"set": {"starts": True}}], **ONLY_CHECK)
    project.run()
    assert [run.has_children for run in Store(project.result).load().runs] == [False, True]


def test_a_child_that_has_yet_to_start_its_program_does_not_double_the_memory(tmp_path):
    os.mkfifo(tmp_path / "gate")
    source = """
    import os, sys
    held = b"x" * 200 * 2**20
    print(flush=True)
    os.posix_spawn("/bin/true", ["true"], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 5, "gate", os.O_RDONLY, 0)])
    """
    with subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(source)], cwd=tmp_path, stdout=subprocess.PIPE
    ) as parent:
        parent.stdout.readline()
        until(psutil.Process(parent.pid).children)
        usages = tree._usages([psutil.Process(parent.pid), *psutil.Process(parent.pid).children()])
        (tmp_path / "gate").write_text("")
    assert list(usages) == [parent.pid]
