"""Two commands or two functions, with no study file. Their times are real, so only their own figures are asserted."""

import asyncio
import inspect
import itertools
import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import ROOT, found, ruled
from made_up import result, side, stored
from reader import card, commands, pages

import harness
from harness.errors import InputError
from harness.records.store import Store
from harness.worker.probe import Probe
from harness.worker.timing.calls import time_of
from harness.workloads.functions import _awaited, hand_over

OWN_TIME = ["--time", r"latency: ([\d.]+)", "--unit", "ms"]


def ab(project, *arguments, code=0):
    project.decision = project.json("harness", "ab", *arguments, code=code)
    return project.decision["candidates"]


def test_a_script_s_own_time_decides(project):
    project.write("say.sh", 'echo "latency: $1 ms"; echo "answer $2"; date +"at %N"')
    lines = ["sh say.sh 2.900 42", "X=1.000; sh say.sh $X 42 | awk '{print}'", "sh say.sh 1.0 43", "echo no time"]
    fast, wrong, silent = ab(project, *OWN_TIME, "--ignore", "^at ", "--save-study", "studies/s.yaml", *lines)
    assert ruled(fast, "recommended", "clears-bar") and fast["speedup"]["estimate"] == pytest.approx(2.9)
    assert fast["measures"]["step_s"] == 0.001 and fast["measures"]["rss_bytes"] and not fast["warnings"]
    assert ruled(wrong, "rejected", "limit-missed", metric="wer") and "correct the pattern" in silent["reasons"][0]
    assert commands(card(pages(project.folder))) == [("sh", lines[1])]
    again = project.json("harness", "run", "studies/s.yaml", "--only", lines[1])["candidates"]
    assert again[0]["speedup"]["estimate"] == pytest.approx(2.9)


def test_a_printed_time_is_held_to_its_digits_its_lines_and_the_whole_command(project):
    lines = ["echo latency: 3.00; echo a", "sleep 1; echo latency: 1.00; echo a", "echo latency: 2; echo a"]
    lines += ["echo latency: 2.00; echo latency: 2000us; echo a", "echo latency: 1.00 and b; echo a"]
    slow, coarse, twice, other = ab(project, *OWN_TIME, "--rounds", "3", "--steps", "1", "--warmup", "0", *lines)
    assert ruled(slow, "deferred", "command-no-faster") and found(slow, "price", shift={"measure": "startup_s"})
    assert coarse["speedup"]["low"] < 1.2 and coarse["speedup"]["high"] > 2 and found(coarse, "coarse-time")
    assert twice["speedup"]["estimate"] == pytest.approx(0.75) and ruled(other, "rejected", "limit-missed")


@pytest.mark.parametrize(
    ("printed", "words"), [("1,234.5", "took only '1'"), ("2e-3", "took only '2'"), ("900000", "check the unit")]
)
def test_a_time_that_is_misread_is_refused(project, printed, words):
    [verdict] = ab(project, *OWN_TIME, "--rounds", "1", "echo latency: 1", f"echo latency: {printed}")
    assert verdict["status"] == "rejected" and words in verdict["reasons"][0]


def test_a_command_reports_any_measure(project):
    lines = [f"""echo '{{"measures": {{"ttft_s": {seconds}}}}}'; echo same""" for seconds in (0.4, 0.1)]
    [verdict] = ab(project, "--measure", "ttft_s", "--rounds", "3", *lines)
    assert verdict["speedup"]["estimate"] == pytest.approx(4) and verdict["checks"][0]["state"] == "pass"
    assert "did you mean 'ttft_s'" in project.refuses(
        "harness", "import", project.write("m.json", '{"measures": {"ttft": 1}}')
    )


def test_files_are_compared_in_place_of_what_is_printed(project):
    lines = [f"echo {word} > {{out}}/a.txt; date +%N" for word in ("a", "'a'", "b")]
    same, other = ab(project, "--output", "{out}/a.txt", "--rounds", "1", *lines)
    assert [verdict["checks"][0]["state"] for verdict in (same, other)] == ["pass", "fail"]


def test_commands_that_print_nothing_get_advice_for_commands(project):
    [verdict] = ab(project, "--rounds", "1", "true", "true")
    assert verdict["status"] != "recommended" and "--output" in " ".join(verdict["reasons"])
    assert "needs two commands" in project.refuses("harness", "ab", "true")
    assert "no regular expression" in project.refuses("harness", "ab", "--time", "(", "true", "true")


NOTEBOOK = """
import time, harness, numpy as np
def scaled(factor, seconds):
    def call(x):
        time.sleep(seconds)
        return {"y": x * factor, "words": ["a", str(x[0])], "many": list(range(5000))}
    return call
report = harness.ab(scaled(2, 0.1), scaled(2, 0.01), scaled(3, 0), inputs=(np.arange(3.0) + i for i in range(4)),
                    steps=3, rounds=3, save_study="again")
print(report.candidates[0].speedup.estimate > 2, report.candidates[0].quality, report.candidates[1].status)
report
"""


def test_closures_from_a_real_kernel(project):
    from jupyter_client.manager import start_new_kernel

    kernel, client = start_new_kernel(cwd=str(project.folder), env=project.env)
    messages = []
    try:
        reply = client.execute_interactive(NOTEBOOK, output_hook=lambda m: messages.append(m["content"]), timeout=300)
    finally:
        kernel.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok", reply["content"]
    assert "".join(m["text"] for m in messages if m.get("name") == "stdout") == "True identical rejected\n"
    assert "<td>call (2)</td>" in next(m["data"]["text/html"] for m in messages if "data" in m)
    again = project.json("harness", "run", "again/study.yaml", "--quick")["candidates"]
    assert [verdict["gate"]["outcome"] == "quality" for verdict in again] == [False, True]
    assert str(project.folder.parent) not in next(project.folder.glob("artifacts/*/result.json")).read_text()


class Taker:
    def __init__(self):
        self.taken = []

    def __getattr__(self, kind):
        return lambda *given, **_: self.taken.append((kind, given[0]) if kind != "frames" else (kind,))


def test_what_a_function_may_return():
    import pandas as pd
    from PIL import Image

    table, many = pd.DataFrame({"n": [1], "s": ["x"]}), [{"id": i} for i in range(99)]
    value = {"t": table, "pair": (np.ones(2), "a"), "rows": many, "p": [Image.new("L", (2, 2))] * 2, "set": {"b", "a"}}
    hand_over(taker := Taker(), "v", value)
    assert taker.taken == [
        ("tensor", "v.t.(index)"), ("tensor", "v.t.n"), ("text", "v.t.s"), ("tensor", "v.pair.0"), ("text", "v.pair.1"),
        ("tensor", "v.rows.id"), ("frames",), ("frames",), ("text", "v.set"),
    ]  # fmt: skip
    with pytest.raises(TypeError, match="returned a object"):
        hand_over(taker, "v", object())


def handed_over(value):
    taken = []
    probe = SimpleNamespace(
        text=lambda name, text: taken.append((name, text)),
        tensor=lambda name, numbers: taken.append((name, np.asarray(numbers).tolist())),
    )
    hand_over(probe, "v", value)
    return taken


def test_values_that_differ_are_handed_over_unlike():
    import pandas as pd

    for one, other in [
        (pd.DataFrame({"p": [1, 2]}, index=["a", "b"]), pd.DataFrame({"p": [1, 2]}, index=["b", "a"])),
        (pd.Series({"a": 1}), pd.Series({"x": 1})),
        (["a b", "c"], ["a", "b c"]),
        ("if a:\n  b\nc", "if a:\n  b\n  c"),
        (np.ma.array([1, 0], mask=[0, 1]), np.ma.array([1, 0])),
    ]:
        assert handed_over(one) == handed_over(one) != handed_over(other)
    assert handed_over((2_000_000_000, 0.9)) == [("v.0", 2_000_000_000), ("v.1", 0.9)]


def test_every_input_is_checked_and_one_that_is_overwritten_is_noticed(project, monkeypatch):
    monkeypatch.chdir(project.folder)

    def in_place(x):
        x *= 2
        return x

    inputs, keys = [np.array([number]) for number in range(1200)], {"budget_s": 1e-9, "progress": False}
    wrong, overwrites = harness.ab(lambda x: x * 2, lambda x: x * 2 % 2300, in_place, inputs=inputs, **keys).candidates
    assert wrong.status == "rejected" and "in input 1150, at [0]: 2300 became 0" in wrong.reasons[0]
    assert overwrites.status == "rejected" and "changes its argument" in overwrites.reasons[0]
    assert harness.ab(in_place, lambda x: in_place(x), inputs=inputs[:9], **keys).candidates[0].quality == "identical"
    with pytest.raises(InputError, match="may never end"):
        harness.ab(abs, abs, inputs=itertools.count())


def test_a_command_s_script_is_its_measured_code(project):
    for name in ("old.sh", "new.sh"):
        project.write(name, "echo same")
    project.commit()
    ab(project, "--rounds", "1", "sh old.sh", "sh ./new.sh")
    assert "outdated" not in card(pages(project.folder))
    project.write("new.sh", "exit 1")
    assert "The measured code has changed since: new.sh" in card(pages(project.folder))


def test_a_dict_is_a_study_and_a_report_can_be_loaded(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.workload(
        "def generate(probe, cost=1):\n    for step in probe.steps():\n        spend(probe, cost); probe.token(step)\n"
    )
    study = {"workload": "work.py:generate", "rounds": 3, "steps": 2, "candidates": [{"set": {"cost": 0.5}}]}
    report = harness.run(study, progress=False)
    assert harness.load(report.folder) == report and report.pick == "cost=0.5" and "Recommended" in repr(report)
    assert report.to_pandas().set_index("variant").loc["cost=0.5", "speedup"] == pytest.approx(2, rel=0.01)
    with pytest.raises(harness.Error, match=r"harness\.run: unknown key 'round'; did you mean 'rounds'"):
        harness.run({**study, "round": 3})
    with pytest.raises(harness.Error, match="cannot be sent"):
        harness.ab(len, len, inputs=[(x for x in "a")])


def test_a_report_keeps_users_text_as_text(tmp_path):
    assert "<b>" not in harness.load(stored(tmp_path, result({"<b>": side(0.5)})).folder)._repr_html_()


def test_the_protocol_is_the_probe_s_public_side():
    for name, method in inspect.getmembers(harness.Probe, inspect.isfunction):
        if not name.startswith("_"):
            real = getattr(Probe, name)
            assert (method.__doc__, [*inspect.signature(method).parameters]) == (
                real.__doc__,
                [*inspect.signature(real).parameters],
            )
            assert f"`probe.{name}(" in (ROOT / "docs/reference/probe.md").read_text()
    script = "import harness, sys, json; harness.Probe; print(json.dumps('pydantic' in sys.modules))"
    assert not json.loads(subprocess.check_output([sys.executable, "-c", script]))


def test_commands_can_be_resumed(project):
    arguments = [
        *OWN_TIME,
        "--rounds",
        "3",
        "--steps",
        "2",
        "--warmup",
        "0",
        "echo latency: 2.00; echo a",
        "echo latency: 1.00; echo a",
    ]
    ab(project, *arguments)
    [folder] = project.folder.glob("artifacts/*")
    manifest = json.loads((folder / "result.json").read_text())
    (folder / "result.json").write_text(json.dumps(manifest | {"complete": False}))
    (folder / "verdict.json").unlink()
    [verdict] = ab(project, "--resume", *arguments)
    assert verdict["status"] == "recommended" and project.decision["id"] == folder.name and manifest["steps"] == 2


def test_functions_may_be_async():
    async def double(x):
        return 2 * x

    async def counted(x):
        for number in range(x):
            yield number

    assert [asyncio.run(_awaited(function(3))) for function in (double, counted)] == [6, [0, 1, 2]]


def ticking(seconds):
    """A function that only moves its process's clock on."""

    def tick(x):
        import time

        if not hasattr(time, "spent_s"):
            real, began, time.spent_s = time.perf_counter, time.perf_counter(), 0
            time.perf_counter = lambda: began + (real() - began) / 1e4 + time.spent_s
        time.spent_s += seconds[len(x)]
        return x * 2

    return tick


def test_cases_get_picks_from_many_calls_a_step_in_shared_launches(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    plain, fused = ticking({1: 28e-6, 2048: 1e-3}), ticking({1: 20e-6, 2048: 2e-3})
    fused.__name__ = "fused"
    cases = {f"M={m}": [np.full((m, 512), n, float) for n in (1, 2, 3)] for m in (1, 2048)}
    report = harness.ab(plain, fused, cases=cases, work=lambda x: {"flops": x.size}, progress=False, out="result")
    assert report.picks == {"M=1": "fused", "M=2048": "baseline"} and report.pick is None
    assert report.crossovers == ["Crossover: fused is ahead at M=1, and the baseline at M=2048."]
    assert report.candidates[0].cases["M=1"].estimate == pytest.approx(1.4, rel=0.01) and "★ 20.0 µs" in repr(report)
    table = report.to_pandas(by_case=True)
    assert list(table[table.winner].flops_per_s) == pytest.approx([512 / 20e-6, 2048 * 512 / 1e-3], rel=0.01)
    runs = [run for run in Store(report.folder).load().runs if run.purpose == "timed"]
    assert {(run.case, run.calls > 200, run.follows) for run in runs} == {("M=1", True, False), ("M=2048", False, True)}
    assert not list(report.folder.glob("outputs/blobs/*"))


@pytest.mark.parametrize(
    ("call", "repeats"),
    [
        (lambda: (np.ones(3), {"a": "b"}, None), True),
        (lambda: np.random.random(3), False),
        (itertools.count().__next__, False),
        (lambda: (x for x in range(3)), False),
        (lambda: [SimpleNamespace(__array__=None)], False),
    ],
    ids=["arrays and text", "random", "stateful", "a generator", "a lazy array"],
)
def test_only_a_call_that_is_done_and_the_same_each_time_is_repeated_in_a_step(call, repeats):
    assert bool(time_of(call, bool)) == repeats


@pytest.mark.parametrize("count", [1, 9])
def test_a_short_function_that_only_remembers_its_results_wins_nothing(project, monkeypatch, count):
    monkeypatch.chdir(project.folder)
    plain, lookup, seen = ticking({1: 50e-6}), ticking({1: 2e-6}), {}

    def cached(x):
        lookup(x)
        return seen[x[0]] if x[0] in seen else seen.setdefault(x[0], plain(x))

    inputs = [np.array([n + 1.0]) for n in range(count)]
    remembers, honest = harness.ab(plain, cached, lookup, inputs=inputs, progress=False).candidates
    assert (remembers.status, honest.status) == ("deferred", "recommended") and "cache" in remembers.reasons[0]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"cases": [[1], [2]]}, "write cases="),
        ({"cases": {"a": [1]}, "inputs": [1]}, "takes the place of `inputs`"),
        ({"cases": {"a": 1}}, "the case 'a' holds one input for each call"),
        ({"cases": {1: [1], "1": [2]}}, "a name of its own"),
        ({"inputs": [1], "work": {"flops": 1}}, "a function of one input"),
        ({"inputs": [1], "work": lambda _: 5}, "returns a dict"),
    ],
)
def test_mistakes_in_cases_and_work(keys, words):
    with pytest.raises(InputError, match=words):
        harness.ab(abs, abs, **keys)
