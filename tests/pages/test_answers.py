"""Which result answers, what a card then says, and that the other pages agree with it."""

import csv
import io
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import MACHINE, frames, gave, result, side, stored
from reader import card, charts, commands, pages, reading, rows, source, words

from harness.records.manifest import Case, Gpu, Source
from harness.records.policy import Terms
from harness.records.run import GpuUse
from harness.study.usage import fill_usage

FAST = {"fast": side(0.5, variant={"changed": {"a": 2}}), "same": side()}
WORKLOAD = """
import os
def generate(probe, *, method="slow", overlap=False):
    for step in probe.steps():
        spend(probe, {cost} / (1 + (method == "fast") + ("FAST" in os.environ)))
        probe.token(step)
"""


def site(folder, *results):
    for made in results:
        stored(folder / "artifacts", made)
    return pages(folder)


def recommended(made):
    return [row.get("Recommended") for row in rows(made["index.md"])]


@pytest.mark.parametrize(
    ("results", "first_words"),
    [
        ([result(FAST, side(outcome="crashed", error="boom"))], "The baseline failed in the result"),
        ([result(FAST), result(FAST, side(outcome="crashed"), number=1)], "The baseline failed in the newer result"),
        ([result(FAST, complete=False)], "This result is unfinished."),
        ([result(FAST, complete=False, rounds=0)], "This result is unfinished, and nothing was measured."),
        (
            [result(FAST), result({"fast": side(0.5, quality=gave(frames(900)))}, number=1, partial=True)],
            "The recommendation is withdrawn. In the newer result of 2026-01-01 01:00 UTC, fast is Rejected.",
        ),
    ],
)
def test_a_result_in_doubt_says_so_first_and_recommends_nothing(tmp_path, results, first_words):
    for made in results:
        store = stored(tmp_path / "artifacts", made)
        if not made.manifest.complete:
            store.file("verdict.json").unlink()
            store.save(made.manifest)
    made = pages(tmp_path)
    text = words(card(made)).partition("# org/model ")[2]
    assert text.startswith(first_words) and "Nothing is recommended" in text
    assert not re.search("Keep the baseline|Measured on|✓", text) and recommended(made)[0].startswith("nothing")
    assert first_words in reading(made, "summary/index.md") and "What worked" not in reading(made, "summary/index.md")
    assert not [path for path in made if path.endswith("final/index.md")]


def test_a_newer_run_that_cannot_tell_withdraws_nothing(tmp_path):
    made = site(tmp_path, result(FAST), result({"fast": side(0.5)}, number=1, rounds=1, quick=True))
    assert recommended(made) == ["fast a=2"]


def test_one_study_answers_for_each_use_and_all_pages_agree(tmp_path):
    runnable = {"best": side(0.8, variant={"usage": "serve --best"}), "same": side()}
    made = site(
        tmp_path,
        result(runnable, name="runnable", task="decoding"),
        result(FAST, name="newer", task="Decoding", number=1, workload="other.py:run"),
        result({"same": side()}, name="newest", task="decoding", number=2),
        result(FAST, name="serving", task="serving", number=3),
    )
    assert recommended(made) == ["best", "fast a=2"] and commands(card(made))[0] == ("sh", "serve --best")
    assert re.findall(r'class="pl-use" id="[^"]*" [^ ]* data-label="(.*?)"', card(made)) == ["Decoding", "Serving"]
    for page in ("summary", "final"):
        text = reading(made, f"{page}/index.md")
        assert re.search(r"Recommended (\w+):", text)[1] == "best" and "model card answers from runnable" in text


def test_a_changed_case_leaves_only_the_current_answer(tmp_path):
    sizes = [[Case(name="default", inputs={"size": size})] for size in (10, 20)]
    results = [result({name: side(0.5)}, number=number) for number, name in enumerate(("fast", "quick"))]
    for made, cases in zip(results, sizes, strict=True):
        made.manifest.cases[:] = cases
    made = site(tmp_path, *results)
    assert recommended(made) == ["quick"] and "has taken this one's place" in reading(made, "study-0/index.md")


def test_pages_with_nothing_to_say_are_left_out(tmp_path):
    made = site(tmp_path, result({"same": side()}, model="m"))
    listed = re.findall(r"\[(.*?)\]\(models", made["SUMMARY.md"])
    assert listed == ["Model card", "Acceptance table", "Optimization ledger", "Environment"]


def on_gpus(name, count, number, **more):
    machine = MACHINE.model_copy(update={"gpus": [Gpu(name=name, memory_bytes=80 << 30)] * count, "driver": "570"})

    def using(step_s, gibibytes, **variant):
        use = GpuUse(name=name, allocated_bytes=gibibytes << 29, reserved_bytes=gibibytes << 30, utilization=0.9)
        return side(step_s, gpus=[use] * count, variant={"settings": {"device": "cuda"}, **variant})

    graphs = using(0.5 if name == "H100" else 1, 10, changed={"graphs": True})
    return result({"graphs": graphs, "big": using(0.4, 20)}, using(1, 10), machine=machine, number=number, **more)


def test_gpu_results_of_two_machines(tmp_path):
    on_its_cpu = result(
        FAST, side(variant={"settings": {"device": "cpu"}}), number=4, machine=on_gpus("H100", 2, 0).manifest.machine
    )
    waiting = result({}, side(variant={"not_run": "it needs a GPU"}), number=5)
    made = site(
        tmp_path, *(on_gpus(*gpu, n) for n, gpu in enumerate([("H100", 2), ("L4", 1)] * 2)), on_its_cpu, waiting
    )
    assert {row["Hardware"]: row["Recommended"] for row in rows(made["index.md"])} == {
        "2 × H100, Test CPU, 4 cores": "graphs graphs=true; Rejected on 1 × L4, Test CPU, 4 cores",
        "1 × L4, Test CPU, 4 cores": "the baseline 1 opt-in, up to 2.50×",
        "Test CPU, 4 cores": "fast a=2",
    }
    assert "using up to 10.0 GiB of GPU memory" in words(card(made)) and "driver 570" in words(card(made))
    environments = [words(text) for path, text in made.items() if re.search("environment.*md$", path)]
    assert len(environments) == 3 and "GPUs H100 (80.0 GiB), H100 (80.0 GiB) L4 (80.0 GiB)" in " ".join(environments)
    figure, *_ = charts(source(made, "history/index.md"))["Mean step"]
    assert sorted(len(line["x"]) for line in figure["data"]) == [1, 2, 2]
    assert "1: H100 5.00 GiB 10.0 GiB 90%" in reading(made, "study-0/index.md")


def test_two_studies_are_two_lines(tmp_path):
    results = [result({}, side(cost), name=name, number=n) for n, (name, cost) in enumerate([("a", 1), ("b", 7)] * 2)]
    figure, *_ = charts(source(site(tmp_path, *results), "history/index.md"))["Mean step"]
    assert {line["name"]: line["y"] for line in figure["data"]} == {"a": [1, 1], "b": [7, 7]}


@pytest.mark.parametrize("kinds", [["exact", "approximate"], ["approximate"]])
def test_a_chain_has_one_final_state(tmp_path, kinds):
    commits = {
        kind: side(0.5**n, variant={"revision": str(n) * 40, "terms": Terms(kind=kind)})
        for n, kind in enumerate(kinds, 1)
    }
    made = site(tmp_path, result(commits, side(variant={"revision": "0" * 40}), chain=True))
    waterfall = charts(source(made, "final/index.md")).get("From baseline to final")
    ends_at = waterfall[1][-1]["After"] if waterfall else "the baseline"
    assert ends_at == ("exact" if "exact" in kinds else "the baseline") and recommended(made)[0].startswith(ends_at)
    last = list(csv.DictReader(io.StringIO(made["results.csv"])))[-1]
    assert (last["commit"], last["against"]) == (str(len(kinds)) * 40, ["baseline", *kinds][-2])
    assert (float(last["speedup"]), float(last["cumulative"])) == (2, 2 ** len(kinds))


def test_history_and_the_answer_go_by_git_s_order(project):
    commits = []
    for number, cost in enumerate((2, 1, 4, 1)):
        project.study(WORKLOAD.format(cost=cost), model="m")
        commits.append(project.commit())
        if number:
            project.run("--commits", "HEAD^..HEAD", out=f"artifacts/{number}")
    project.git("switch", "--detach", commits[2])
    project.run("--commits", "HEAD^..HEAD", out="artifacts/again")
    project.git("switch", "main")
    made = pages(project.folder)
    figure, table, _ = charts(source(made, "history/index.md"))["Mean step"]
    assert figure["layout"]["xaxis"]["ticktext"] == [commit[:7] for commit in commits] == [r["Commit"] for r in table]
    traces = {trace["name"]: trace for trace in figure["data"]}
    assert (traces["regression"]["x"], traces["gain"]["x"]) == ([2], [1, 3])
    assert traces["regression"]["y"] == [pytest.approx(4, rel=0.01)]
    assert recommended(made)[0].startswith(commits[3][:7])
    project.workload(WORKLOAD.format(cost=9))
    assert recommended(pages(project.folder)) == ["nothing code changed since"]


def run_the_card(project):
    [(_, command)] = commands(card(pages(project.folder)))
    return subprocess.check_output(["sh", "-ec", command], cwd=project.folder, env=project.env, text=True).strip()


def test_a_card_s_command_has_its_variables_folder_and_commit(project):
    project.workload(WORKLOAD.format(cost=1), "in here/work.py")
    study = project.write(
        "in here/study.yaml",
        """
        workload: work.py:generate
        usage: sh serve.sh --method {method} --overlap {overlap}
        settings: {method: slow, overlap: false}
        rounds: 3
        steps: 2
        candidates: [{name: c, set: {method: fast}, env: {FAST: "a b"}, revision: new}]
        """,
    )
    project.write("in here/serve.sh", "echo old")
    project.commit()
    project.git("switch", "-c", "new")
    project.write("in here/serve.sh", 'echo "$FAST|$*"')
    project.commit()
    project.git("switch", "main")
    project.call("harness", "run", study, "--steps", "3")
    made = pages(project.folder)
    assert ("sh", "cd 'in here'\nharness run study.yaml --only c --steps 3") in commands(source(made, "results/.*md"))
    assert run_the_card(project) == "a b|--method fast"


def test_a_command_workload_s_card_runs_at_the_top(project):
    project.write("sub/say.sh", "sleep $1; echo same > $2; echo said $1")
    study = "workload: {command: 'sh say.sh {delay} {out}/a', outputs: ['{out}/a']}\nsettings: {delay: 0}\n"
    project.write("sub/study.yaml", f"{study}rounds: 1\nsteps: 1\ncandidates: []")
    project.commit()
    project.call("harness", "run", "sub/study.yaml")
    assert run_the_card(project) == "said 0"


def test_a_command_that_was_not_run_starts_in_its_folder(tmp_path):
    waiting = result({"gpu": side(variant={"not_run": "it needs a GPU"})}, source=Source(folder="a", study="s.yaml"))
    assert "cd a && harness run s.yaml --only gpu" in reading(site(tmp_path, waiting), "acceptance/index.md")


@given(st.text(st.sampled_from("a '\"$`\\!();\n{x}*"), min_size=1))
def test_a_value_in_a_usage_stays_text_inside_any_quotes(value):
    command = fill_usage("""printf '%s|' {x} "<{x}>" '<{x}>' --x {x} --x={x}""", {"x": value})
    printed = subprocess.check_output(["sh", "-c", command], text=True)
    assert printed == f"{value}|<{value}>|<{value}>|--x|{value}|--x={value}|"


def test_a_switch_in_a_usage_is_there_or_not():
    settings = {"on": True, "off": False, "none": None}
    assert fill_usage("go --a {on} --b {off} --c {none} --d={off} ${on}", settings) == "go --a --d=false ${on}"
