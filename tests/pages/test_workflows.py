"""The shipped workflows' own `run` steps, in order, against a local remote and a stand-in for GitHub's comments."""

import http.server
import json
import re
import shutil
import subprocess
import threading

import pytest
from conftest import ROOT, Project
from made_up import result, side, stored
from ruamel.yaml import YAML

WORKLOAD = """
def generate(probe, *, fast=False):
    for step in probe.steps():
        spend(probe, {cost} / (1 + fast))
        probe.token(step)
"""


class Comments(http.server.BaseHTTPRequestHandler):
    def answer(self):
        comments, status = self.server.comments, 200
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.path == "/user" or (self.command != "GET" and self.headers["Authorization"] != "Bearer writer"):
            status, reply = 403, {}
        elif self.command == "GET":
            page = int(re.fullmatch(r"/repos/o/r/issues/7/comments\?per_page=100&page=(\d+)", self.path)[1])
            reply = comments[100 * (page - 1) : 100 * page]
        elif self.command == "POST":
            comments.append(reply := {**body, "id": len(comments), "user": {"type": "Bot"}, "html_url": "here"})
        else:
            (reply := comments[int(self.path.removeprefix("/repos/o/r/issues/comments/"))]).update(body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def github():
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Comments)
    planted = {"body": "<!-- perfledger's comment --> quoted", "user": {"type": "User", "login": "someone"}}
    server.comments = [{**planted, "id": number} if number == 3 else {"body": "hi"} for number in range(120)]
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


class Runner:
    """Each job gets a fresh clone. The few actions and expressions that the workflows use have stand-ins."""

    def __init__(self, project, tmp_path, api=""):
        self.project, self.folder, self.api, self.jobs = project, tmp_path, api, 0
        self.artifacts, self.summary = {}, tmp_path / "summary"

    def job(self, workflow, name, ref, kind="branch"):
        """Returns the step that failed, if one did."""
        document = YAML().load(self.project.folder / f".github/workflows/perf-{workflow}.yml")
        job, self.jobs = document["jobs"][name], self.jobs + 1
        may_write = job.get("permissions", {}).get("pull-requests") == "write"
        values = {
            "github.token": "writer" if may_write else "reader",
            "github.event.number": "7",
            "inputs.study": "studies/a/study.yaml",
        }
        self.clone = clone = Project(self.folder / f"job{self.jobs}")
        for step in job["steps"]:
            if step.get("if", "").startswith("github.ref_type") and f"'{kind}'" not in step["if"]:
                continue
            if "uses" in step:
                self.use(step["uses"].partition("@")[0], step.get("with", {}), ref)
            elif not step["run"].startswith("pip install"):
                env = {**document.get("env", {}), **job.get("env", {}), **step.get("env", {})}
                env = {key: re.sub(r"\$\{\{ (.*) \}\}", lambda m: values[m[1]], text) for key, text in env.items()}
                env |= {
                    "GITHUB_SHA": clone.git("rev-parse", "HEAD"),
                    "GITHUB_REF_NAME": ref,
                    "GITHUB_REPOSITORY": "o/r",
                }
                env |= {"GITHUB_STEP_SUMMARY": str(self.summary), "GITHUB_API_URL": self.api, "no_proxy": "127.0.0.1"}
                env |= {"RUNNER_TOOL_CACHE": str(self.folder / "tools"), "GITHUB_RUN_ID": "1"}
                done = subprocess.run(["bash", "-ec", step["run"]], cwd=clone.folder, env=clone.env | env, check=False)
                if done.returncode:
                    return step["run"]
        return None

    def use(self, action, given, ref):
        clone = self.clone
        if action == "actions/checkout":
            depth = [f"--depth={given.get('fetch-depth', 1)}"] if given.get("fetch-depth") != 0 else []
            clone.git("clone", *depth, "-b", given.get("ref", ref), (self.folder / "remote.git").as_uri(), ".")
        elif action == "actions/download-artifact":
            shutil.copy(self.artifacts[given["name"]], clone.folder)
        elif "upload" in action:
            assert (clone.folder / given["path"]).exists()
            self.artifacts[given.get("name", "pages")] = clone.folder / given["path"]


def push(project, cost, branch="main"):
    project.workload(WORKLOAD.format(cost=cost), "studies/a/work.py")
    commit = project.commit(f"Cost {cost} @someone")
    project.git("push", "origin", f"HEAD:refs/heads/{branch}")
    return commit


@pytest.fixture
def repository(project, tmp_path):
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", tmp_path / "remote.git"], check=True)
    project.call("reportgen", "init", "--gpu")
    shutil.rmtree(project.folder / "studies/starter")
    project.write(
        "studies/a/study.yaml", "workload: work.py:generate\nrounds: 3\nsteps: 2\ncandidates: [set: {fast: true}]"
    )
    project.commit()
    project.git("remote", "add", "origin", tmp_path / "remote.git")
    push(project, 1)
    return project


def test_a_pull_request_has_one_comment_that_starts_with_the_gate(repository, tmp_path, github):
    runner = Runner(repository, tmp_path, f"http://127.0.0.1:{github.server_port}")
    push(repository, 2, "change")
    assert "--gate" in runner.job("pull-request", "measure", "change")
    assert not runner.job("pull-request", "comment", "change")
    body = github.comments[120]["body"]
    assert body == runner.summary.read_text() and body.split("\n\n")[1].endswith("gate: failed: a proven slowdown")
    assert body.index("What moved") < body.index("<details>") and "@someone" not in body

    repository.write("studies/b/study.yaml", "workload: gone.py:generate")
    push(repository, 1, "change")
    assert runner.job("pull-request", "measure", "change") and not runner.job("pull-request", "comment", "change")
    assert len(github.comments) == 121 and github.comments[3]["body"].endswith("quoted")
    assert re.search(r"cannot tell.*studies-b.*no result.*\| a \|.*passed", github.comments[120]["body"], re.DOTALL)

    runner.clone.env |= {"GITHUB_TOKEN": "reader", "GITHUB_REPOSITORY": "o/r", "GITHUB_API_URL": runner.api}
    assert "nothing was posted" in runner.clone.call("harness", "comment", "summary.md", "--pull-request", "7").stderr


def test_a_study_that_needs_other_hardware_is_skipped_and_one_that_needs_a_package_is_not(repository, tmp_path):
    runner, study = Runner(repository, tmp_path), "workload: ../a/work.py:generate\nrequires: {%s}"
    repository.write("studies/b/study.yaml", study % "gpus: 99")
    push(repository, 1, "change")
    assert not runner.job("pull-request", "measure", "change")
    assert "gate: passed" in runner.summary.read_text() and "Skipped b: it needs 99 CUDA" in runner.summary.read_text()
    assert (
        runner.clone.json("harness", "summary", "artifacts/pull-request/studies-b-study.yaml", "--gate")["gate"]
        == "skipped"
    )
    repository.write("studies/b/study.yaml", study % "packages: [absent]")
    push(repository, 1, "change")
    assert "--gate" in runner.job("pull-request", "measure", "change")


def test_a_gpu_job_that_was_stopped_goes_on_from_what_it_had_measured(repository, tmp_path):
    counted = f"open({str(tmp_path / 'launches')!r}, 'a').write('x')\n"
    launches = str(tmp_path / "launches")
    stop = f"import os, psutil\nif os.path.getsize({launches!r}) == 5: psutil.Process().parents()[1].kill()\n"
    repository.workload(counted + stop + WORKLOAD.format(cost=1), "studies/a/work.py")
    repository.commit()
    repository.git("push", "origin", "main")
    runner = Runner(repository, tmp_path)
    assert runner.job("gpu", "measure", "main") and not runner.job("gpu", "measure", "main")
    assert len((tmp_path / "launches").read_text()) < 5 + 10 and not list((tmp_path / "tools/perfledger").iterdir())
    assert YAML().load(repository.folder / ".github/workflows/perf-gpu.yml")["jobs"]["measure"]["timeout-minutes"] > 360


def test_main_is_measured_against_what_was_published_and_goes_to_pages(repository, tmp_path):
    runner = Runner(repository, tmp_path)
    assert not runner.job("publish", "measure", "main") and not runner.job("gpu", "measure", "main")
    repository.git("tag", "v1.0")
    repository.git("push", "origin", "v1.0", "main:older")
    push(repository, 1.01)
    slow = push(repository, 3)
    assert not runner.job("publish", "measure", "main") and not runner.job("publish", "measure", "v1.0", "tag")
    runner.clone.git("switch", "older")
    assert "already shows the later commit" in runner.clone.call("reportgen", "deploy", "dev", "--push").stderr
    assert not runner.job("publish", "pages", "main")
    site = runner.artifacts["pages"]
    assert (site / "dev/commit.txt").read_text().strip() == slow and (site / "latest").resolve().name == "v1.0"
    assert f"regression: {slow[:7]}" in (site / "dev/performance/models/a/history/index.html").read_text()
    assert "fast=true" in (site / "dev/performance/index.html").read_text()


def test_workflows_pass_actionlint_and_give_a_fork_no_token_that_writes(project):
    project.call("reportgen", "init")
    assert not list(project.folder.glob(".github/workflows/*gpu*"))
    files = [*project.folder.glob(".github/workflows/*"), *ROOT.glob(".github/workflows/*")]
    for file in files:
        workflow = YAML().load(file)
        assert workflow["permissions"] in ({}, {"contents": "read"})
        for job in workflow["jobs"].values():
            if "pull_request" in workflow["on"] and "permissions" in job:
                assert "head.repo.full_name == github.repository" in job["if"]
    if not shutil.which("actionlint"):
        pytest.skip("needs actionlint on the PATH")
    assert subprocess.run(["actionlint", *files], capture_output=True, text=True, check=False).stdout == ""


def test_a_summary_of_many_results_fits_a_comment(project):
    for number in range(40):
        stored(project.folder / "artifacts", result({f"c{n}": side(0.5) for n in range(3)}, number=number, steps=2))
    summary = project.json("harness", "summary", "artifacts", "--gate")
    assert summary["gate"] == "passed" and 50_000 < len(summary["markdown"]) < 65_536
