import json
import shutil
import subprocess

import pytest
from conftest import found
from test_faults import survivors, until

from harness.records.store import Store

WORK = """
import os, time
def generate(probe, *, cost=1.0):
    for step in probe.steps():
        while os.path.exists("hold") and os.path.exists("result/.parts/part1/runs/a.default.part1-turns.round1.json"):
            open("holding", "w").close()
            time.sleep(0.01)
        spend(probe, cost)
        probe.token(step)
"""
CANDIDATES = [
    {"name": "a", "set": {"cost": 0.5}},
    {"name": "b", "set": {"cost": 2}},
    {"name": "c", "set": {"cost": 0.25}},
]
RUN = ("harness", "run", "study.yaml", "--launcher", "slurm", "--out", "result")
pytestmark = pytest.mark.xdist_group("slurm")  # the cluster has one node


@pytest.fixture
def cluster(project):
    if not shutil.which("sinfo") or subprocess.run(["scontrol", "ping"], capture_output=True).returncode:
        pytest.skip("needs a running Slurm; see .ci/slurm")
    project.study(WORK, candidates=CANDIDATES, slurm={"jobs": 2, "partition": "main", "time_min": 30})
    return project


def statuses(decision):
    return {verdict["name"]: verdict["status"] for verdict in decision["candidates"]}


def held(project):
    """Submits, and returns the first job and its first round's records, once it is in its second round."""
    project.write("hold", "")
    [first, _] = project.json(*RUN, "--detach")["jobs"]
    until((project.folder / "holding").exists)
    return first["job"], {path.name: path.read_text() for path in project.folder.glob("result/.parts/*/runs/*.json")}


def test_a_preempted_job_goes_on_and_the_parts_merge(cluster):
    job, first_round = held(cluster)
    assert [job["state"] for job in cluster.json("harness", "status", "result")["jobs"]] == ["running", "pending"]
    subprocess.run(["scancel", "--signal=USR2", job], check=True)
    until(lambda: cluster.json("harness", "status", "result")["jobs"][0]["state"] == "pending")
    (cluster.folder / "hold").unlink()
    assert statuses(cluster.json("harness", "collect", "result")) == {
        "a": "recommended",
        "b": "rejected",
        "c": "recommended",
    }
    result = Store(cluster.folder / "result").load()
    assert [(group.candidates, bool(group.machine.cpu)) for group in result.manifest.groups] == [
        (["a"], True),
        (["b", "c"], True),
    ]
    before = [run for run in result.runs if run.purpose != "confirm"]
    assert len(before) == (2 + 3) * (1 + 3) < len(result.runs) and all(run.ok for run in result.runs)
    assert len(first_round) == 4 and all(
        (cluster.folder / "result/runs" / name).read_text() == text for name, text in first_round.items()
    )
    cluster.call("reportgen", "build", "--results", "result", "--strict")


def test_cancelled_jobs_leave_rows_and_can_be_resumed(cluster):
    _, first_round = held(cluster)
    assert not cluster.json("harness", "cancel", "result")["active"]
    decision = cluster.json("harness", "collect", "result", code=1)
    assert set(statuses(decision).values()) == {"deferred"} and not survivors(cluster)
    assert "Slurm job stopped before its first round" in found(decision["candidates"][1], "not-run")[0]["cause"]
    cluster.call("reportgen", "build", "--results", "result", "--strict")
    (cluster.folder / "hold").unlink()
    assert "nvalid partition" in cluster.refuses(*RUN, "--resume", "--partition", "none", code=1)
    assert statuses(cluster.json(*RUN, "--resume")) == {"a": "recommended", "b": "rejected", "c": "recommended"}
    assert all((cluster.folder / "result/runs" / name).read_text() == text for name, text in first_round.items())


def test_a_merged_result_goes_on_where_it_is_not_settled(cluster):
    """Also while the jobs that measured it are still in the queue, as they are during a cluster's epilog."""
    slurm = {"jobs": 2, "partition": "main", "setup": ["trap 'sleep 5' EXIT"]}
    keys = {"candidates": CANDIDATES[:2], "slurm": slurm, "rounds": "auto"}
    cluster.study(WORK, **keys, budget_s=1e-9)
    assert statuses(cluster.json(*RUN)) == {"a": "deferred", "b": "deferred"}
    cluster.study(WORK, **keys)
    assert statuses(cluster.json(*RUN, "--resume")) == {"a": "recommended", "b": "rejected"}


def test_the_plan_needs_no_cluster_and_ignores_this_machine(project):
    project.study(WORK, candidates=[*CANDIDATES, {"name": "idea", "why": "Perhaps."}], requires={"gpus": 64})
    plan = project.json(*RUN, "--dry-run", "--jobs", 2)
    assert (plan["jobs"], plan["runs"]) == ([["a"], ["b", "c"]], 20) and "needs 64" not in json.dumps(plan)
    assert "--launcher slurm" in project.refuses("harness", "run", "study.yaml", "--gpus", 1)
