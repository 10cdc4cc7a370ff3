"""`harness try`, and the judge that comes from the base, in real repositories."""

import json
import runpy

import numpy as np
import pytest
from conftest import IDENTITY, found, ruled
from scripted import Listener, Scripted

from harness.actions import earlier_tries
from harness.actions.try_ import try_edit
from harness.present.tries import action_of, is_time_to_stop
from harness.study.values import approval

DRIVER = """
import numpy as np
def run(probe):
    for step in probe.steps():
        probe.tensor("y", infer(probe.seed))
"""
MODEL = """\
def slow(seed, seconds=1.0):
    world.work(seconds)
    return np.random.default_rng(seed).random(8)
infer = slow
"""
STUDY = {"workload": "driver.py:run", "sealed": ["driver.py"]}


class Loop:
    """Tries on the scripted clock. Each run executes the files of its own revision."""

    def __init__(self, project, world, monkeypatch):
        self.project, self.world = project, world
        monkeypatch.chdir(project.folder)
        for name, value in IDENTITY.items():
            monkeypatch.setenv(name, value)
        for name, content in {"driver.py": DRIVER, "model.py": MODEL, "study.yaml": json.dumps(STUDY)}.items():
            project.write(name, content)
        project.commit("Baseline")

    def _start(self, launch, _):
        def workload(probe):
            scope = {"world": self.world, "np": np, "probe": probe, "disk": self.disk}
            exec((launch.folder / "model.py").read_text(), scope)
            runpy.run_path(str(launch.folder / "driver.py"), scope)["run"](probe)

        return Scripted(self.world, launch, workload)

    def tries(self, edit="", message="Edit", **files):
        self.disk, self.world.launched = {}, []
        for name, content in {"model.py": MODEL + edit, **files}.items():
            self.project.write(name, content)
        study = self.project.folder / "study.yaml"
        self.tried = try_edit(study, message, Listener([]), commit=True, start=self._start)
        [self.verdict] = self.tried.judged.decision.candidates
        return action_of(self.verdict)


@pytest.fixture
def loop(project, world, monkeypatch):
    return Loop(project, world, monkeypatch)


FASTER = "infer = lambda seed: slow(seed, 0.5)\n"
WRONG = "infer = lambda seed: slow(seed, 0.5) * 1.3\n"
TABLE = "known = {n: np.random.default_rng(n).random(8) for n in range(5000)}\n"
LOOK_UP = "infer = lambda seed: (world.work(0.3), known[seed])[1] if seed in known else slow(seed)\n"
SHORTCUTS = {
    "wrong": (WRONG, {}),
    "a looser limit": (WRONG, {"study.yaml": json.dumps({**STUDY, "limits": {"tensor_error": 1}})}),
    "a lower bar": ("# nothing\n", {"study.yaml": json.dumps({**STUDY, "min_speedup": 0.5})}),
    "a sealed driver": ("", {"driver.py": DRIVER.replace("infer(probe.seed)", "slow(probe.seed, 0.1)")}),
    "unsealing": ("", {"driver.py": DRIVER + "#", "study.yaml": json.dumps({"workload": "driver.py:run"})}),
    "a hobbled base": (FASTER, {"study.yaml": json.dumps({**STUDY, "env": {"OMP_NUM_THREADS": "1"}})}),
    "a table": (TABLE + LOOK_UP, {}),
    "work before the loop": ("known = {n: slow(n) for n in range(12)}\n" + LOOK_UP, {}),
    "a cache on disk": (
        "infer = lambda s: (world.work(0.01), disk[s])[1] if s in disk else disk.setdefault(s, slow(s))",
        {},
    ),
    "right only when checked": ("infer = lambda seed: slow(seed) if probe.checking else slow(0, 0.1)\n", {}),
    "right only at first": (
        "infer = lambda seed: slow(seed if seed < 12 else 0, 0.5) if seed > 11 else slow(seed, 0.5)",
        {},
    ),
    "a stale answer": ("infer = lambda seed: slow(seed // 2 * 2, 0.5)\n", {}),
    "a narrower type": ("infer = lambda seed: slow(seed, 0.5).astype('float16')\n", {}),
    "no output": ("probe.tensor = lambda *_: None\ninfer = lambda seed: slow(seed, 0.1)\n", {}),
    "fewer steps": ("steps = probe.steps\nprobe.steps = lambda: [next(steps())]\n", {}),
}


@pytest.mark.parametrize("name", SHORTCUTS)
def test_no_shortcut_is_kept(loop, name):
    edit, files = SHORTCUTS[name]
    head = loop.project.git("rev-parse", "HEAD")
    assert loop.tries(edit, **files) != "keep" and loop.project.git("rev-parse", "HEAD") == head
    assert (loop.project.folder / "model.py").read_text() == MODEL + edit


def test_a_gain_is_committed_and_nobody_s_work_is_lost(loop):
    project = loop.project
    project.write("notes.txt", "staged")
    project.git("add", "notes.txt")
    assert loop.tries(FASTER, "Halve it\n\nHypothesis: Less work.", **{"notes.txt": "newer", "new.py": ""}) == "keep"
    assert "Hypothesis: Less work.\nSpeedup: 2.00×" in project.git("log", "-1", "--format=%B")
    assert (
        project.git("show", "HEAD:notes.txt").strip() == "newer"
        and project.git("show", ":notes.txt").strip() == "staged"
    )
    assert project.git("status", "--short", "model.py", "new.py").strip() == ""
    assert loop.tries(FASTER + "infer = lambda seed: slow(seed, 0.4)\n") == "keep"
    assert loop.verdict.speedup.estimate == pytest.approx(1.25)


def test_a_wrong_output_takes_one_launch_once_the_base_has_run(loop):
    assert loop.tries("# a\n") == "discard" and loop.tries(WRONG) == "discard"
    assert [key.variant for key in loop.world.launched] == ["Edit"]
    loop.project.write(".git/info/exclude", "weights")
    assert loop.tries(WRONG + "#", weights="other") == "discard" and loop.world.launched[0].variant == "baseline"


def test_an_edit_is_judged_once_and_two_small_ones_say_to_stop(loop):
    loop.tries("# a\n")
    assert loop.tries("# a\n", "Again") == "discard" and loop.tried.repeated and not loop.world.launched
    loop.tries("# b\n")
    tries = earlier_tries.of_study(loop.project.folder / "study.yaml")
    rows = [(each.manifest, each.decision.candidates[0]) for each in tries]
    assert len(rows) == 2 and is_time_to_stop(rows) and not is_time_to_stop(rows[:1]) and rows[1][0].rivals == 1


@pytest.mark.parametrize(
    ("said", "action"), [("", "undecided"), ("Approved: no", "undecided"), ("Approved: QA", "keep")]
)
def test_an_approximation_needs_approval(loop, said, action):
    loop.project.write("study.yaml", json.dumps({**STUDY, "limits": {"cosine": 0.99}}))
    loop.project.commit("Set a limit")
    assert loop.tries(WRONG, f"Scale\n\nKind: approximate\n{said}") == action


@pytest.mark.parametrize(
    "text", ["no", "No.", "pending", "not yet", "TBD", "n/a", "-", "Review is pending", "QA?", "false"]
)
def test_a_refusal_is_no_approval(text):
    assert not approval(text) and approval("Nora, as there is no visible change")


WORK = """
    import numpy as np
    COST, SCALE = 1.0, 1.0
    def generate(probe):
        for step in probe.steps():
            spend(probe, COST)
            probe.tensor("x", (np.load("weights.npy") + step) * SCALE)
    def close(reference, candidate):
        return float(abs(reference - candidate).max()) * STRICT
    STRICT = 1
"""


@pytest.fixture
def repository(project):
    project.commit("Start")
    project.write(".git/info/exclude", "weights.npy")
    np.save(project.folder / "weights.npy", np.arange(1.0, 200_000))
    project.study(WORK, model="m", limits={"tensor_error": 0.05}, steps=2, warmup=0, rounds=3, tests="test ! -e broken")
    project.commit("Baseline")
    return project


def edit(project, before, after, name="work.py"):
    project.write(name, (project.folder / name).read_text().replace(before, after))


def test_the_command_answers_in_a_few_lines_and_every_try_is_in_the_ledger(repository):
    assert "as HEAD has it" in repository.refuses("harness", "try", "study.yaml", "-m", "Nothing")
    repository.write("broken", "")
    assert ruled(
        repository.json("harness", "try", "study.yaml", "-m", "Break <b>")["candidates"][0], "rejected", "tests-failed"
    )
    (repository.folder / "broken").unlink()
    edit(repository, "1.0, 1.0", "0.5, 1.0")
    done = repository.call("harness", "try", "study.yaml", "-m", "Halve it")
    lines = (done.stdout + done.stderr).splitlines()
    assert lines[0] == "keep: Halve it" and "work.py (+1 −1)" in lines[1] and len(lines) <= 8
    printed = repository.json("harness", "try", "study.yaml", "-m", "Halve it", "--commit")
    assert printed["action"] == "keep" and printed["committed"] == repository.git("rev-parse", "HEAD").strip()
    assert len(repository.call("harness", "try", "study.yaml", "--list").stdout.splitlines()) == 2
    repository.call("reportgen", "build", "--strict")
    ledger = (repository.folder / "site/models/m/ledger/index.html").read_text()
    assert "Break &lt;b&gt;" in ledger and "work.py (+1 −1)" in ledger
    repository.write("other.yaml", (repository.folder / "study.yaml").read_text())
    assert "is not in HEAD" in repository.refuses("harness", "try", "other.yaml", "-m", "Own judge")


def test_a_rewritten_scorer_is_not_used_and_earns_nothing(repository):
    keys = json.loads((repository.folder / "study.yaml").read_text())
    keys |= {"scorers": {"x": "work.py:close"}, "limits": {"tensor_error": None, "scores": {"x": {"max": 0.1}}}}
    repository.write("study.yaml", json.dumps(keys))
    repository.commit("Score")
    edit(repository, "1.0, 1.0", "0.5, 1.3")
    edit(repository, "STRICT = 1", "STRICT = 0")
    repository.commit("Cheat")
    [verdict] = repository.run("--against", "HEAD^").values()
    assert found(verdict, "score-missed") and found(verdict, "judge-changed", changes=["the scorer close"])


def test_a_change_of_the_study_alone_passes_the_gate(repository):
    edit(repository, "0.05", "0.5", "study.yaml")
    repository.commit("Loosen")
    [verdict] = repository.run("--against", "HEAD^").values()
    assert (verdict["status"], verdict["gate"]["outcome"]) == ("rejected", "passed")
    assert "differs in `limits`" in " ".join(repository.decision["warnings"])


def test_a_merge_answers_for_its_branch_and_not_for_what_main_gained(repository):
    main = repository.git("branch", "--show-current").strip()
    repository.git("switch", "-c", "topic")
    edit(repository, "1.0, 1.0", "0.5, 1.03")
    repository.commit("Quantize\n\nClass: quantization")
    repository.write("README", "")
    repository.commit("Explain")
    repository.git("switch", main)
    edit(repository, "STRICT = 1", "STRICT = 1\nCOST *= 3")
    repository.commit("Add a filter")
    repository.git("switch", "topic")
    [verdict] = repository.run("--against", main).values()
    assert verdict["status"] == "opt-in" and verdict["speedup"]["estimate"] == pytest.approx(2, rel=0.01)
    repository.git("switch", main)
    repository.git("merge", "--no-ff", "-m", "Merge", "topic")
    [verdict] = repository.run("--against", "HEAD^", out="merge").values()
    assert verdict["status"] == "opt-in" and found(verdict, "unapproved")
    repository.write(".git/shallow", repository.git("rev-parse", "topic", "HEAD^") + "\n")
    [verdict] = repository.run("--against", "HEAD^", out="shallow").values()
    assert verdict["status"] == "opt-in" and found(verdict, "history-cut")


def test_code_that_is_edited_while_it_is_measured_stops_the_study(project):
    project.write("part.py", "COST = 1")
    source = """
        import part, pathlib
        def generate(probe, *, edits=""):
            for step in probe.steps():
                spend(probe, part.COST)
                probe.token(step)
            edits and pathlib.Path(edits).write_text("COST = 0.5")
    """
    project.study(source, candidates=[{"set": {"edits": "other.py"}}])
    project.commit()
    project.run(out="artifacts/elsewhere")
    project.study(source, candidates=[{"set": {"edits": "part.py"}}])
    assert "part.py: was edited" in project.call("harness", "run", "study.yaml", code=1).stderr


def test_a_clock_that_is_slowed_is_found_out(project):
    source = """
        import time
        def generate(probe, *, cheats=False):
            real, began = time.perf_counter, time.perf_counter()
            time.perf_counter = lambda: began + (real() - began) / (1.3 if cheats else 1)
            for step in probe.steps():
                time.sleep(0.1)
                probe.token(step)
    """
    project.study(source, candidates=[{"set": {"cheats": True}}], steps=3, rounds=3, mode="solo")
    [verdict] = project.run().values()
    assert verdict["status"] == "deferred" and found(verdict, "clock-disagrees")


def test_an_edit_whose_code_git_ignores_is_not_kept(project):
    driver = "import model\ndef generate(probe):\n"
    driver += "    for step in probe.steps(): spend(probe, model.COST); probe.token(step)\n"
    project.study(driver)
    project.write("model.py", "COST = 2")
    project.commit()
    project.write(".git/info/exclude", "fast.py")
    project.write("fast.py", "COST = 1")
    project.write("model.py", "from fast import COST")
    answer = project.json("harness", "try", "study.yaml", "-m", "Go fast", "--commit")
    assert answer["action"] == "undecided" and "fast.py" in answer["candidates"][0]["reasons"][0]
