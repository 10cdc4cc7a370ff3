import csv
import io
import json
import re
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import plotly.graph_objects as go
import pytest
from made_up import MACHINE, frames, gave, result, side, stored
from reader import pages, reading

from harness.records.policy import Terms
from reportgen.cache import Cache
from reportgen.site.builder import STARTER

NASTY = "=1+<script>alert(1)</script> **bold** [l](x.md) {{ 7*7 }} | `c`\n\n# h ../../x %{y}"


def typical(**more):
    candidates = {
        "steady": side(0.5, variant={"changed": {"a": 2}, "why": "Less work.", "learned": "It was the copies."}),
        "erratic": side(lambda r, s, c: [0.3, 0.6, 0.4, 0.5, 0.45][r], variant={"changed": {"a": 3}}),
        "lossy": side(0.2, variant={"terms": Terms(kind="approximate")}, quality=gave(frames(20))),
        "broken": side(outcome="crashed", error="boom"),
        "gpu": side(variant={"not_run": "it needs 1 CUDA GPU"}),
    }
    return result(candidates, side(variant={"settings": {"a": 1}}), **more)


def test_the_card_names_the_pick(tmp_path):
    stored(tmp_path / "artifacts", typical())
    stored(tmp_path / "artifacts", result({"later": side(0.1)}, number=1, rounds=1, quick=True))
    (tmp_path / "docs/model-notes/org").mkdir(parents=True)
    (tmp_path / "docs/model-notes/org/Model.md").write_bytes("\ufeff# Title\r\nMy *own* words.".encode())
    card = reading(pages(tmp_path), r"models/[^/]+/index.md")
    for words in (
        "Recommended steady on Test CPU, 4 cores Set a to 2, in place of 1.",
        "2.00×",
        "The cost. Nothing that was measured got worse.",
        "1 frame of 16×16",
        "torch 2.0",
        "denoise 80% decode 20%",
        "It is shortened, so it does not take this one's place",
        "not a guarantee",
        "My *own* words.",
        "lossy",
    ):
        assert words in card
    assert "harness run study.yaml --debug=steady" in card and "git switch" not in card


def test_every_row_stays_with_its_log_or_command(tmp_path):
    store = stored(tmp_path / "artifacts", typical())
    (store.folder / "logs").mkdir()
    (store.folder / "logs/broken.default.turns.round1.log").write_text("the traceback")
    made = pages(tmp_path)
    table = reading(made, "acceptance/index.md")
    assert "It crashed in round 1: boom. Log" in table and "not run here" in table and "--only gpu" in table
    assert made["results/study-0/logs/broken.default.turns.round1.txt"] == "the traceback"
    assert "It was the copies." in reading(made, "learnings/index.md")
    assert "the stage denoise takes 400 ms on average, or 80% of a step" in reading(made, "summary/index.md")


def test_stacks_and_software_changes_are_told_apart(tmp_path):
    for number, more in enumerate([{}, {"torch": "2.1"}, {"machine": MACHINE.model_copy(update={"cpu": "Other CPU"})}]):
        stored(tmp_path / "artifacts", result({}, side(1 + number), number=number, **more))
    made = pages(tmp_path)
    history = reading(made, "history/index.md")
    assert "torch 2.0 → 2.1" in history and "regression:" not in history
    environments = [reading(made, re.escape(path)) for path in made if re.search("environment.*md$", path)]
    assert len(environments) == 2 and "CPU Other CPU Test CPU torch 2.0 2.1" in environments[0]


def test_a_study_that_could_not_run_does_not_describe_its_stack(tmp_path):
    stored(tmp_path / "artifacts", result({}))
    stored(tmp_path / "artifacts", result({}, side(variant={"not_run": "it needs a GPU"}), number=1, name="gpu"))
    made = pages(tmp_path)
    [environment] = [reading(made, re.escape(path)) for path in made if re.search("environment.*md$", path)]
    assert "torch 2.0" in environment


def test_figures_are_valid_plotly_and_each_has_a_table(tmp_path):
    stored(tmp_path / "artifacts", typical())
    text = "".join(content for content in pages(tmp_path).values() if isinstance(content, str))
    figures = re.findall(r"data-figure='([^']*)'", text)
    assert len(figures) == text.count("<summary>Numbers</summary><div") > 10
    for figure in set(figures):
        go.Figure(json.loads(figure))


def test_a_long_run_gives_a_light_page_that_keeps_its_spike(tmp_path):
    stored(
        tmp_path / "artifacts",
        result({}, side(lambda r, step, c: 0.777 if step == 54_321 else 0.01), steps=100_000, rounds=1),
    )
    page = pages(tmp_path)["results/study-0/index.md"]
    assert len(page) < 50_000 and "54321" in page and "777" in page


def test_the_same_records_give_the_same_bytes_and_a_kept_result_appears_once(project):
    stored(project.folder / "artifacts", typical())
    built = []
    for name in ("one", "two"):
        assert project.json("reportgen", "build", "--strict", "--site-dir", name)["results"] == 1
        built.append(
            {
                path.relative_to(project.folder / name): path.read_bytes()
                for path in (project.folder / name).rglob("*")
                if path.is_file()
            }
        )
        project.call("harness", "keep", "artifacts/study-0", "--keep-texts")
    assert built[0] == built[1]


def test_users_text_stays_text(project):
    variant = {"why": NASTY, "learned": NASTY, "changed": {"a": NASTY}, "usage": NASTY}
    candidates = {NASTY: side(0.5, variant=variant, warnings=[NASTY]), "b": side(outcome="crashed", error=NASTY)}
    stored(project.folder / "artifacts", result(candidates, name=NASTY, model=NASTY, description=NASTY))
    stored(project.folder / "artifacts", result(candidates, name="second", model=NASTY, number=1))
    project.call("reportgen", "build", "--strict")
    for file in (project.folder / "site").rglob("*.html"):
        assert not re.search(
            r"<script>alert|<strong>bold</strong>|>l</a>|<code>c</code>|<h1[^>]*>h ", file.read_text()
        ), file
    rows = list(csv.DictReader(io.StringIO((project.folder / "site/results.csv").read_text())))
    assert (rows[1]["variant"], float(rows[1]["speedup"])) == (f"'{NASTY}", 2)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda folder: (folder / "result.json").write_text('{"schema_version": 99}'), "upgrade perfledger"),
        (
            lambda folder: (folder / "runs/steady.default.turns.round2.json").write_text('{"var'),
            "round2.json: is damaged",
        ),
        (lambda folder: (folder / "runs/steady.default.turns.round2.json").unlink(), "do not match"),
        (lambda folder: (folder / "logs").symlink_to("/etc"), "outside the result"),
    ],
)
def test_a_damaged_result_is_named_and_costs_no_other(project, damage, words):
    stored(project.folder / "artifacts", typical())
    damage(stored(project.folder / "artifacts", typical(number=1)).folder)
    assert words in project.call("reportgen", "build").stderr
    overview = (project.folder / "site/index.html").read_text()
    assert words in overview and "steady" in overview and str(project.folder) not in overview
    project.call("reportgen", "build", "--strict", code=1)


def test_an_empty_site_says_how_to_begin_and_never_empties_a_user_s_folder(project):
    project.call("reportgen", "build", "--strict")
    assert "harness run" in (project.folder / "site/index.html").read_text()
    project.write("mine/notes.txt", "precious")
    assert "would be emptied" in project.refuses("reportgen", "build", "--site-dir", "mine")


def own_site(project):
    project.write("mkdocs.yml", (STARTER / "mkdocs.yml").read_text())
    project.write("docs/index.md", "# Home")
    (project.folder / "artifacts").mkdir(exist_ok=True)


@pytest.mark.parametrize(("builder", "urls"), [("mkdocs", "true"), ("properdocs", "false")])
def test_own_pages_and_templates_under_both_builders(project, builder, urls):
    own_site(project)
    stored(project.folder / "docs/results", typical())
    project.write("mkdocs.yml", (project.folder / "mkdocs.yml").read_text() + f"use_directory_urls: {urls}\n")
    project.write(
        "docs/guide/own.md", "# Own\n\n<!-- perfledger show: acceptance study -->\n\n`<!-- perfledger show: x -->`\n"
    )
    project.write(
        "docs/.templates/learnings.md", '{% extends "built-in/learnings.md" %}{% block content %}Ours.{% endblock %}'
    )
    project.call(builder, "build", "--strict", "-f", "mkdocs.yml")
    site = project.folder / "site"
    assert "Ours." in next(site.rglob("learnings/index.html")).read_text() and not (site / "results").exists()
    assert "Useful opt-in" in (site / ("guide/own/index.html" if urls == "true" else "guide/own.html")).read_text()
    for file in (file for file in site.rglob("*.html") if file.name != "404.html"):
        for address in re.findall(r'(?:href|src)="([^"#:]+)(?:#[^"]*)?"', file.read_text()):
            target = file.parent / address
            assert (target / "index.html" if target.is_dir() else target).is_file(), (file, address)


def test_serve_picks_up_a_new_result_and_changed_code(project):
    own_site(project)
    project.study("def generate(probe):\n    for step in probe.steps(): probe.token(step)\n", candidates=[])
    project.commit()
    project.run()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = project.start("mkdocs", "serve", "-a", f"127.0.0.1:{port}")

    def wait_for(words):
        for _ in range(600):
            try:
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                    f"http://127.0.0.1:{port}/performance/"
                ) as answer:
                    if words in answer.read().decode():
                        return
            except OSError:
                pass
            time.sleep(0.1)
        pytest.fail(f"the overview never said {words!r}")

    try:
        wait_for("mean step")
        stored(project.folder / "artifacts", typical())
        wait_for("steady")
        project.write("work.py", "# another workload")
        wait_for("code changed since")
    finally:
        server.kill()
        server.communicate()


def test_a_rebuild_makes_anew_only_what_changed_and_equals_a_fresh_one(tmp_path):
    cache = Cache()

    def changed_by(action):
        before = pages(tmp_path, cache)
        action()
        cache.begin_build()
        after = pages(tmp_path, cache)
        assert after == pages(tmp_path)
        return {path for path in after if path.endswith("index.md") and after[path] is not before.get(path)}

    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    for number, model in enumerate("aaab"):
        stored(tmp_path / "artifacts", typical(number=number, model=model))
    assert changed_by(lambda: None) == {"index.md"}
    made = changed_by(lambda: stored(tmp_path / "artifacts", typical(number=4, model="a")))
    assert {path for path in made if not path.startswith("models/a/")} == {
        "index.md",
        "results/study-2/index.md",  # which has lost its place
        "results/study-4/index.md",
    }
    assert "models/b/index.md" in changed_by(lambda: write("docs/model-notes/b.md", "Mine."))
    assert "results/study-0/index.md" in changed_by(lambda: write("docs/.templates/result.md", "Ours."))
    assert changed_by(lambda: write("artifacts/study-4/verdict.json", "{")) > {"models/a/index.md"}


def test_help_and_pages_need_no_heavy_import():
    script = (
        "import sys, harness.cli.main, reportgen.cli; assert not {'pydantic', 'numpy', 'scipy'} & sys.modules.keys();"
        "sys.modules.update(dict.fromkeys(['fcntl', 'resource', 'torch', 'av', 'numba']));"
        "import reportgen.site.builder, reportgen.publish.check, reportgen.publish.deploy, reportgen.publish.init"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=Path.home(), check=False).returncode == 0
