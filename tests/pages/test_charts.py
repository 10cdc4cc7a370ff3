"""Every number in a chart's table, against the raw records by NumPy and SciPy."""

import json
import re

import numpy as np
import pytest
from made_up import frames, gave, result, side, stored
from reader import card, charts, pages, reading, rows, source
from scipy import stats

from harness.records.policy import Terms
from harness.records.quality import Series

UNITS = {"s": 1, "ms": 1e-3, "µs": 1e-6, "GiB": 2**30, "MiB": 2**20}
TIMES = dict(
    zip(
        ("baseline", "a", "b"),
        np.random.default_rng(0).lognormal([[[0]], [[-1]], [[-0.5]]], 0.05, (3, 5, 11)),
        strict=True,
    )
)
"""By round and step."""
ERRORS = {"a": [0.5, 2, 0, 3, 1, 1], "b": [9, 30, 12, 7, 9, 8]}


def numbers(cell):
    """Each with half a unit of its last digit."""
    found = []
    for digits, unit in re.findall(r"(∞|\d[\d,]*\.?\d*) ?([a-zA-Zµ]*)", cell):
        scale = UNITS.get(unit, 1)
        error = 0.5001 * scale * 10 ** -len(digits.partition(".")[2])
        found.append(pytest.approx(float(digits.replace(",", "").replace("∞", "inf")) * scale, abs=error))
    return found


def assert_table(table, expected):
    """`expected` has all the numbers of each row but its heading's, in order."""
    shown = {next(iter(row.values())): numbers(" | ".join(list(row.values())[1:])) for row in table}
    assert shown == {name: list(values) for name, values in expected.items()}


def speedup(name):
    logs = np.log(TIMES["baseline"].mean(1) / TIMES[name].mean(1))
    return np.exp([logs.mean(), *stats.t.interval(0.95, 4, logs.mean(), stats.sem(logs))])


def psnr(mse):
    return 10 * np.log10(255**2 / mse) if mse else np.inf


def timed(name, **more):
    return side(lambda round_, step, _: TIMES[name][round_, step], rss_bytes=len(name) << 27, **more)


def test_a_result_s_charts(tmp_path):
    candidates = {name: timed(name, quality=gave(frames(errors))) for name, errors in ERRORS.items()}
    stored(tmp_path / "artifacts", result(candidates, timed("baseline"), steps=11))
    page = pages(tmp_path)["results/study-0/index.md"]
    expected = {title: {} for title in ("Step times", "Latency distribution", "Stages", "Memory")}
    for name, times in TIMES.items():
        percentiles, mean = (
            np.median(np.percentile(times, [25, 50, 75, 90, 99], axis=1), axis=1),
            np.median(times.mean(1)),
        )
        expected["Step times"][name] = [2, percentiles[1], times.max()]
        expected["Latency distribution"][name] = [times.size, times.min(), *percentiles, times.max()]
        expected["Stages"][name] = [0.8 * mean, 0.2 * mean, mean]
        expected["Memory"][name] = [len(name) << 27]
    expected["Speedups"] = {name: speedup(name) for name in ERRORS}
    expected["Speed against quality"] = {name: [speedup(name)[0], psnr(max(ERRORS[name]))] for name in ERRORS}
    expected["PSNR of each frame"] = {
        str(frame): [psnr(mse), 0.99, mse**0.5 / 2, mse**0.5, *[0.1][:frame]] for frame, mse in enumerate(ERRORS["b"])
    }
    found = charts(page)
    assert found.keys() == expected.keys() and "70.0 dB" not in page
    for title, (_, table, _) in found.items():
        assert_table(table, expected[title])


def test_an_interval_that_says_nothing_is_not_drawn(tmp_path):
    wild = side(lambda round_, *_: (0.1, 1)[round_])
    stored(tmp_path / "artifacts", result({"a": wild}, rounds=2))
    figure, table, _ = charts(pages(tmp_path)["results/study-0/index.md"])["Speedups"]
    assert table[0]["95% interval"] == "too noisy for an interval" and figure["data"][0]["error_x"]["array"] == [0]


def test_the_charts_of_a_chain(tmp_path):
    commits = {name: timed(name, variant={"revision": name * 40}) for name in "ba"}
    stored(
        tmp_path / "artifacts", result(commits, timed("baseline", variant={"revision": "c" * 40}), steps=11, chain=True)
    )
    made, medians = pages(tmp_path), {name: np.median(times.mean(1)) for name, times in TIMES.items()}
    levels = {"baseline": [medians["baseline"]], **{name: [medians[name], *speedup(name)] for name in "ba"}}
    assert_table(charts(source(made, "ledger/index.md"))["From baseline to final"][1], levels)
    history = charts(source(made, "history/index.md"))["Mean step"][1]
    assert [numbers(row["Mean step"]) for row in history] == [[medians[name]] for name in ("baseline", "b", "a")]
    assert f"cumulative speedup over the baseline is {speedup('a')[0]:.2f}×" in reading(made, "summary/index.md")


def test_the_reason_the_table_the_curve_and_the_viewer_name_one_frame(project):
    clip = frames([9, 9, 20, 9, 9, 9])
    clip.series["sharpness"] = Series(values=[60, 90, 90, 90, 30, 90], reference=[100] * 6)
    clip = clip.model_copy(update={"window": 3})
    soft = side(0.5, quality=gave(clip), variant={"terms": Terms(kind="approximate")})
    stored(project.folder / "artifacts", result({"soft": soft}))
    page = pages(project.folder)["results/study-0/index.md"]
    soft = rows(page)[1]
    assert "0.300×" in soft["Quality"] and re.search(r"0\.300×.* frame 4", soft["Reason"])
    assert [title for title in charts(page) if "each frame" in title] == [
        "Sharpness of each frame",
        "PSNR of each frame",
    ]


def serving(concurrency, tokens_per_s, *, prompt=250, reply=100, failed=0, **more):
    completed = 200 - failed
    return {
        "backend": "vllm", "model_id": "org/m", "num_prompts": 200, "request_rate": "inf", "duration": 10,
        "max_concurrency": concurrency, "completed": completed, "failed": failed, "request_throughput": 1,
        "total_input_tokens": prompt * completed, "total_output_tokens": reply * completed,
        "output_throughput": tokens_per_s, "median_ttft_ms": 10 * concurrency, "mean_ttft_ms": 1, **more,
    }  # fmt: skip


def test_imported_sweeps_have_a_line_each(project):
    loads, expected = (1, 8, 32, 128), {}
    for engine, pace, reply in (("vllm", 10, 100), ("sglang", 12, 100), ("vllm", 11, 400)):
        for index, load in enumerate(loads):
            failed = 120 if (engine, load) == ("sglang", 128) else 0
            run = serving(load, pace * load, prompt=243 + 6 * index, reply=reply, failed=failed, tag=f"{pace}-{load}")
            project.write(f"runs/{engine}/c{load}-{reply}.json", json.dumps(run))
        expected[f"{engine} {reply}"] = [pace * load for load in loads]
    project.call("harness", "import", "runs")
    made = pages(project.folder)
    figure, table, caption = charts(card(made))["TTFT against throughput"]
    assert {line["name"]: line["x"] for line in figure["data"]} == expected and "lengths differ" in caption
    for name, rates in expected.items():
        shown = [numbers(" | ".join(list(row.values())[1:])) for row in table if row["Series"] == name]
        assert shown == [[load, rate, load / 100] for load, rate in zip(loads, rates, strict=True)]
    assert figure["data"][0]["marker"]["symbol"][-1] == "x-open"
    assert rows(made["index.md"])[0]["Best output throughput"] == "1,408/s"
    header, *lines = (line.split(",") for line in source(made, "imported.csv").splitlines())
    assert [int(line[header.index("concurrency")]) for line in lines] == sorted(loads * 3)
    assert len([path for path in made if re.search("environment.*md$", path)]) == 1

    project.write("local.json", json.dumps(serving(1, 5, model_id="/models/m")))
    assert "pass --model" in project.call("harness", "import", "local.json").stderr
    project.call("reportgen", "init")
    project.write("docs/a.md", "<!-- perfledger show: measures org/m -->\n\n<!-- perfledger show: stages org/m -->")
    assert "'org/m' has nothing to show as 'stages'" in project.call("reportgen", "build").stderr
    assert len(rows((project.folder / "site/a/index.html").read_text())) == 12


def test_the_changes_page_has_imported_figures(project):
    project.call("reportgen", "init")
    project.commit()
    for version, rate in (("1.0", 100), ("1.1", 50)):
        project.call("harness", "import", project.write("run.json", json.dumps(serving(8, rate))))
        project.call("reportgen", "deploy", version, "--artifacts")
    changes = rows(project.git("show", "gh-pages:1.1/performance/changes/index.html"))
    assert {"What": "Output tokens per second", "1.0": "100/s", "Now": "50.0/s"} in changes


def test_files_that_differ_in_their_backend_are_no_repeats(project):
    for backend, rate in (("vllm", 100), ("sglang", 50)):
        for load in (1, 4):
            project.write(f"in/{backend}{load}.json", json.dumps(serving(load, rate * load, backend=backend)))
    project.call("harness", "import", "in")
    figure, *_ = next(iter(charts(card(pages(project.folder))).values()))
    assert {line["name"] for line in figure["data"]} == {"vllm", "sglang"}
