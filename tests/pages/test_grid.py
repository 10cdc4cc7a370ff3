"""The grid over cases, machines, models and imported figures."""

import csv
import io
import json

from made_up import MACHINE, frames, gave, result, side, stored
from reader import card, charts, pages, reading, rows, source, words

from harness.records.manifest import External, Gpu

H100 = MACHINE.model_copy(update={"gpus": [Gpu(name="NVIDIA H100 80GB HBM3")]})
CPU, GPU = "Test CPU, 4 cores", "1 × NVIDIA H100 80GB HBM3, Test CPU, 4 cores"


def site(folder, *results):
    for made in results:
        stored(folder / "artifacts", made)
    return pages(folder)


def grid(markup):
    return rows(markup[markup.index(" data-grid") :])


def by_case(**times):
    return side(lambda round_, _, case: times[case.replace("=", "")] * (1 + round_ / 1000))


CROSSING = result(
    {"gemv": by_case(M1=0.5, M64=1, M2048=2), "<b>wrong</b>": side(0.1, quality=gave(frames(900)))},
    cases=["M=1", "M=64", "M=2048"],
)


def test_a_card_with_cases_has_a_grid_a_chart_and_a_download(tmp_path):
    made = site(tmp_path, CROSSING)
    first, middle, last = grid(card(made))
    assert first["gemv"].startswith("★ 501 ms ±0.2% 2.00× (") and first["Pick"] == "gemv"
    assert "★" not in "".join(middle.values()) and middle["Pick"] == "baseline (no winner)"
    assert last["baseline"].startswith("★ 1.00 s") and last["<b>wrong</b>"].endswith("Rejected for its output")
    text = words(card(made))
    assert "Run gemv for M=1; the baseline for M=64 and M=2048." in text and "Keep the baseline" not in text
    assert "Crossover: gemv is ahead at M=1, and the baseline at M=2048." in text
    assert [bars["name"] for bars in charts(card(made))["Speedups by row"][0]["data"]] == ["baseline", "gemv"]
    lines = list(csv.DictReader(io.StringIO(source(made, "grid.csv"))))
    assert [(line["case"], line["variant"]) for line in lines if line["winner"] == "True"] == [
        ("M=1", "gemv"),
        ("M=2048", "baseline"),
    ]
    assert grid(source(made, "results/study-0/index.md")) == [first, middle, last]


def test_one_row_is_no_grid(tmp_path):
    made = site(tmp_path, result({"fast": side(0.5)}))
    assert "data-grid" not in card(made) and not [path for path in made if path.endswith("grid.csv")]


def on_two_machines():
    here = result(
        {"int8": side(0.5, variant={"why": "Less to read."}), "graphs": side(variant={"not_run": "it needs a GPU"})}
    )
    return here, result({"int8": side(0.2), "fp8": side(0.05)}, side(0.1), machine=H100, number=1)


def test_machines_are_rows_with_ratios_of_their_own_and_an_empty_cell_says_why(tmp_path):
    gpu, cpu = grid(card(site(tmp_path, *on_two_machines())))
    assert (gpu["Hardware"], cpu["Hardware"]) == (GPU, CPU)
    assert gpu["int8"].startswith("200 ms ±0.1% 0.50×") and cpu["int8"].startswith("★ 500 ms ±0.1% 2.00×")
    assert (cpu["graphs"], cpu["fp8"], gpu["graphs"]) == ("– not run here", "– not measured", "– not measured")


def test_a_setting_that_loses_elsewhere_says_so_wherever_it_is_recommended(tmp_path):
    made = site(tmp_path, *on_two_machines())
    for page in ("models/[^/]+", "summary", "acceptance", "ledger", "final", "learnings", "study-0"):
        assert f"On other hardware ({GPU}), int8 is Rejected. The speedup of 0.50×" in reading(made, f"{page}/index.md")
    assert f"int8 Rejected on {GPU}" in [row["Recommended"] for row in rows(made["index.md"])]


def test_another_workload_is_no_other_machine_s_row(tmp_path):
    other = result({"int8": side(2)}, machine=H100, number=1, name="other", workload="other.py:run")
    text = card(site(tmp_path, result({"int8": side(0.5)}), other))
    assert "data-grid" not in text and "is Rejected" not in text


def test_no_gap_is_closed_to_a_reference_from_other_hardware(tmp_path):
    def reference(name, hardware):
        return External(name=name, source="a blog", metrics={"mean_step_s": 0.2}, conditions={"hardware": hardware})

    references = [reference("far", "NVIDIA B200"), reference("near", "H100")]
    text = card(site(tmp_path, result({"fast": side(0.6)}, machine=H100, references=references)))
    far, near = rows(text[text.index("Gap to references") :])
    assert (far["Reference"], far["Gap closed"], far["Gap left"]) == ("200 ms far, unverified", "–", "other hardware")
    assert (near["Gap closed"], near["Gap left"]) == ("50%", "3.00×")


def test_a_measured_reference_feeds_the_gap_and_is_never_recommended(tmp_path):
    upstream = side(0.2, variant={"reference": True})
    made = site(tmp_path, result({"fast": side(0.6), "upstream": upstream}))
    text = card(made)
    assert rows(text[text.index("Gap to references") :])[0]["Gap closed"] == "50%"
    assert rows(made["index.md"])[0]["Recommended"] == "fast"
    row = rows(source(made, "acceptance/index.md"))[-1]
    assert (row["Variant"], row["Status"], row["Speedup"][:5]) == ("upstream", "", "5.00×")


def test_a_grid_is_embedded_and_put_in_a_readme_over_several_models(project):
    for number, model in enumerate(["small", "large"]):
        stored(project.folder / "docs/results", result({"fast": side(0.5)}, model=model, number=number))
    project.call("reportgen", "init")
    project.write("docs/mine.md", "# Mine\n\n<!-- perfledger show: grid small, large -->\n")
    project.write("README.md", "<!-- perfledger: grid study -->\n<!-- /perfledger -->\n")
    project.call("reportgen", "check", "--fix")
    assert (
        "| large | 1.00 s ±0.1% | ★ 500 ms ±0.1%, 2.00× (2.00 to 2.00) | fast |"
        in (project.folder / "README.md").read_text()
    )
    project.call("reportgen", "build")
    assert [row["Model"] for row in grid((project.folder / "site/mine/index.html").read_text())] == ["large", "small"]
    project.write("README.md", "<!-- perfledger: grid small -->\n<!-- /perfledger -->\n")
    assert "has only one row" in project.call("reportgen", "check", code=1).stdout


def served(users, rate, prompt=100, failed=0):
    counts = {"completed": 50 - failed, "failed": failed, "num_prompts": 50, "max_concurrency": users}
    tokens = {"total_input_tokens": prompt * (50 - failed), "total_output_tokens": 20 * (50 - failed)}
    figures = {"output_throughput": rate, "median_ttft_ms": 10, "request_throughput": 1, "duration": 5}
    return json.dumps({"backend": "openai", "model_id": "m", "request_rate": "inf", **counts, **tokens, **figures})


def test_imported_engines_fill_cells_and_unlike_lengths_share_no_row(project):
    engines = {"a": [(1, 100), (8, 500), (8, 90, 4000)], "b": [(1, 50), (8, 900, 100, 10)]}
    for label, runs in engines.items():
        for number, run in enumerate(runs):
            project.write(f"{label}/{number}.json", served(*run))
        project.call("harness", "import", label, "--label", label)
    light, heavy, long = grid(card(pages(project.folder)))
    assert (light["a"], light["b"]) == ("100/s", "50.0/s 0.50× (no interval)")
    assert heavy["b"].endswith("10 requests failed") and "★" not in "".join(heavy.values())
    assert (long["a"], long["b"]) == ("90.0/s", "– not measured")
