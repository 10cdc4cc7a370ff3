import pytest
from conftest import ONLY_CHECK, ruled
from test_faults import survivors

from harness.records.store import Store

SHARDED = """
import ctypes, os, time, torch, torch.distributed as dist
def generate(probe, *, fault=""):
    dist.init_process_group("gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()
    for step in probe.steps():
        if rank == 1 and step == 1:
            if fault == "raises": raise ValueError("bad shard")
            if fault == "segfaults": ctypes.string_at(0)
            if fault == "exits": os._exit(0)
            if fault == "hangs": time.sleep(500)
        total = torch.arange(8.0).tensor_split(ranks)[rank].sum()
        with probe.stage("sum"):
            dist.all_reduce(total)
        spend(probe, 100 if ranks == 1 else 40 + 20 * rank)
        probe.tensor("total", total + rank * (fault == "differs"))
"""


def test_a_step_lasts_as_long_as_its_slowest_rank(project):
    project.study(SHARDED, threads=1, candidates=[{"ranks": 2}])
    verdict = project.run()["ranks=2"]
    assert verdict["speedup"]["estimate"] == pytest.approx(100 / 60, rel=0.01)
    assert verdict["scaling"]["estimate"] == pytest.approx(100 / 120, rel=0.01) and verdict["status"] in (
        "recommended",
        "opt-in",
    )
    assert [check["state"] for check in verdict["checks"] if check["metric"] == "ranks"] == ["pass"]
    run = Store(project.result).load().runs_of("ranks=2", purpose="check")[0]
    assert [round(rank.steps_s[1]) for rank in run.ranks] == [40, 60] and run.environment.runtime["threads"] == "1"
    assert run.rss_bytes >= sum(rank.rss_bytes for rank in run.ranks)
    project.call("reportgen", "build", "--strict")
    page = next(project.folder.glob("site/results/*/index.html")).read_text()
    assert "Scaling efficiency" in page and ">20.0%<" in page
    assert project.json("harness", "profile", "study.yaml", "--only", "ranks=2")["timeline"]["communication_s"] > 0


def test_a_faulty_rank_is_named_and_leaves_no_process(project):
    expected = {
        "raises": "on rank 1, ValueError: bad shard",
        "segfaults": "on rank 1, it was killed by SIGSEGV",
        "exits": "on rank 1, the process exited before its last step",
        "hangs": "on rank 1, it made no progress",
    }
    project.study(
        SHARDED,
        timeout_s=25,
        candidates=[{"name": fault, "ranks": 2, "set": {"fault": fault}} for fault in [*expected, "differs"]],
        **ONLY_CHECK,
    )
    verdicts = project.run()
    for fault, cause in expected.items():
        assert ruled(verdicts[fault], "rejected", "failed")
        assert cause in verdicts[fault]["findings"][0]["failure"]["error"]
    differs = {"detail": "rank 1 differs from rank 0 in the tensor total"}
    assert ruled(verdicts["differs"], "rejected", "faulty", metric="ranks", faults=[differs])
    log = (project.result / "logs/raises.default.check.run1.log").read_text()
    assert log.rpartition("[rank ")[2].startswith("1]") and log.strip().endswith("bad shard")
    assert not survivors(project)
