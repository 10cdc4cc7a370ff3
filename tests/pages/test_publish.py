import json
import re
import shlex
import shutil
import subprocess
import sys
from typing import get_args

import pytest
from conftest import ROOT, Project
from made_up import frames, gave, result, side, stored
from playwright.sync_api import expect

from harness.actions.keep import keep
from harness.analysis.verdict.decide import decide
from harness.records.manifest import Source
from harness.records.quality import Preview, PreviewKind
from harness.records.store import write_atomically
from reportgen.publish.config_edit import with_our_lines

VIDEO = """
import numpy as np
def generate(probe, *, cost=1.0):
    for step in probe.steps():
        spend(probe, cost)
        frames = np.random.default_rng(step).integers(0, 256, (2, 16, 16, 3), dtype="uint8")
        frames[0, 0, 0, 0] ^= cost != 1  # identical clips get no viewer
        probe.frames(frames)
"""
FAST = [{"name": "fast", "set": {"cost": 0.5}}]
CONFIGS = {
    "blocks": """\
site_name: "Mine"   # keep me
markdown_extensions:
    - pymdownx.emoji:
          emoji_index: !!python/name:material.extensions.emoji.twemoji
plugins:
    - search:
          lang: !ENV [LANGUAGE_OF_DOCS, en]  # and me

# About the navigation
nav:
- Start: index.md
theme: material""",
    "flow": "site_name: Mine\nplugins: [search]\nnav: [index.md]\nwatch: []\n",
    "map": "\ufeffsite_name: Mine\r\nplugins:\r\n  search:\r\n",
    "own script": "site_name: Mine\nplugins:\n  - gen-files:\n      scripts:\n        - own.py\n",
    "bare": "site_name: Mine",
}


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_init_only_adds_to_an_existing_site(project, config):
    file = project.folder / "mkdocs.yml"
    file.write_bytes(config.encode())
    project.write("docs/index.md", "# Mine")
    project.write("own.py", "")
    project.write("studies/starter/workload.py", "mine")
    project.call("reportgen", "init")
    remaining = iter(file.read_bytes().decode())
    assert all(character in remaining for character in config)  # every character is still there, in order
    assert with_our_lines(file) is None and (project.folder / "studies/starter/workload.py").read_text() == "mine"
    store = stored(project.folder / "docs/results", result({"fast": side(0.5)}))
    project.call("mkdocs", "build", "--strict")
    home = (project.folder / "site/index.html").read_text()
    assert 'href="performance/"' in home and store.folder.name not in home


@pytest.mark.parametrize("lines", ["plugins: search", "INHERIT: base.yml"])
def test_init_leaves_a_config_that_it_cannot_extend(project, lines):
    file = project.write("mkdocs.yml", f"site_name: Mine\n{lines}\n")
    before = file.read_bytes()
    assert "by hand" in project.refuses("reportgen", "init")
    assert file.read_bytes() == before


@pytest.fixture
def published(project, tmp_path):
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", tmp_path / "remote.git"], check=True)
    project.call("reportgen", "init")
    project.study(VIDEO, name="video", model="video", candidates=FAST)
    project.commit()
    project.git("remote", "add", "origin", tmp_path / "remote.git")
    project.git("push", "origin", "main")
    return project


def clone(project, name):
    project.git("clone", project.git("remote", "get-url", "origin"), project.folder.parent / name)
    return Project(project.folder.parent / name)


def on_remote(project):
    listed = project.git("--git-dir", project.folder.parent / "remote.git", "show", "gh-pages:versions.json")
    return {entry["version"]: entry["aliases"] for entry in json.loads(listed)}


def test_from_init_to_three_versions_in_a_browser(published, page, serve, tmp_path):
    project = published
    assert project.json("reportgen", "init")["written"] == []
    assert (
        project.json("harness", "run", "studies/starter/study.yaml", "--rounds", "3")["candidates"][0]["checks"][0][
            "state"
        ]
        == "pass"
    )
    project.run()
    first = project.decision["id"]
    project.call("harness", "keep", project.result)
    project.commit()
    project.git("push", "origin", "main")
    assert list(project.json("reportgen", "deploy", "1.0", "latest", "--push")["versions_bytes"]) == ["1.0"]

    project.study(VIDEO, name="video", model="video", candidates=[{"name": "faster", "set": {"cost": 0.25}}])
    project.run(out="artifacts/ci")
    project.call("harness", "keep", project.result, "--branch", "perfledger-results", "--push")
    # Both pushes wait for each other, so that they really do race.
    hook = project.write(
        "../remote.git/hooks/pre-receive",
        '#!/bin/sh\ntouch "came.$$"\nfor i in $(seq 300); do [ "$(ls came.* | wc -l)" -ge 2 ] && exit 0; '
        "sleep 0.1; done\n",
    )
    hook.chmod(0o755)
    racers = [
        clone(project, name).start("reportgen", "deploy", *words, "--push")
        for name, words in (("a", ["1.1", "latest"]), ("b", ["dev"]))
    ]
    assert [(racer.communicate()[1], racer.returncode) for racer in racers] == [("", 0)] * 2
    assert len(list(tmp_path.glob("remote.git/came.*"))) == 3
    assert on_remote(project) == {"dev": [], "1.1": ["latest"], "1.0": []}

    project.git("clone", "-b", "gh-pages", tmp_path / "remote.git", tmp_path / "www/team/repo")
    assert [path.name for path in tmp_path.glob("www/team/repo/1.0/performance/results/*")] == [first]  # not artifacts/
    address = f"{serve(tmp_path / 'www')}/team/repo/"
    page.goto(address)
    page.wait_for_url(f"{address}latest/")
    page.goto(f"{address}latest/performance/changes/")
    expect(page.locator(".pl-table tbody tr").first).to_have_text("Recommendedfastfaster")
    expect(page.get_by_text("not the latest release")).to_be_hidden()
    page.goto(f"{address}latest/performance/models/video/")
    page.locator(".md-version__current").hover(force=True)
    page.locator(".md-version__link", has_text="1.0").click()
    page.wait_for_url(f"{address}1.0/performance/models/video/")
    expect(page.get_by_text("not the latest release")).to_be_visible()
    page.goto(f"{address}1.0/performance/results/{first}/")
    page.locator(".pl-viewer").scroll_into_view_if_needed()
    page.get_by_role("button", name="Play").click()
    page.wait_for_function("document.querySelector('.pl-viewer').dataset.shown > 0")


def test_failures_publish_nothing_and_can_be_repeated(published):
    project = published
    project.call("reportgen", "deploy", "0.9")  # not pushed, and about to be overtaken
    clone(project, "other").call("reportgen", "deploy", "1.0", "latest", "--push")
    hook = project.write("../remote.git/hooks/pre-receive", "#!/bin/sh\necho protected >&2\nexit 1\n")
    hook.chmod(0o755)
    assert "protected" in project.refuses("reportgen", "deploy", "1.1", "--push", code=1)
    hook.unlink()
    broken = project.write("docs/results/x/result.json", "{")
    project.call("reportgen", "deploy", "1.1", "--push", code=1)
    assert on_remote(project) == {"1.0": ["latest"]}
    broken.unlink()
    project.write("mkdocs.yml", (project.folder / "mkdocs.yml").read_text() + "extra: {perfledger: {budget_mb: 1}}\n")
    assert "over its budget" in project.call("reportgen", "deploy", "1.1", "--push").stderr
    assert list(on_remote(project)) == ["1.1", "1.0", "0.9"]
    project.call("reportgen", "prune", "--keep", "1", "--push")
    assert list(on_remote(project)) == ["1.1", "1.0"]
    assert "is an alias of version 1.0" in project.refuses("reportgen", "deploy", "latest")
    assert "cannot name a version" in project.refuses("reportgen", "deploy", "feature/x")


def test_latest_is_the_highest_release_and_pruning_can_be_pushed_later(published, tmp_path):
    def warned(*arguments):
        return published.call("reportgen", *arguments).stderr

    assert not warned("deploy", "1.1", "latest", "--push")
    published.git("worktree", "add", tmp_path / "pages", "gh-pages")
    assert "1.1 is a higher release" in warned("deploy", "1.0.1", "latest", "--push")
    assert "a pre-release" in warned("deploy", "2.0rc1", "latest", "--push") and (tmp_path / "pages/2.0rc1").is_dir()
    assert on_remote(published) == {"2.0rc1": [], "1.1": ["latest"], "1.0.1": []}
    assert "push" not in published.call("reportgen", "prune").stdout.lower()
    assert "so name 1.1" in published.refuses("reportgen", "prune", "latest")
    assert "now names 1.0.1" in warned("prune", "1.1") and not warned("prune", "1.1", "--push")
    assert on_remote(published) == {"2.0rc1": [], "1.0.1": ["latest"]}


def test_a_fresh_clone_is_told_where_the_results_are(published):
    stored(published.folder / "artifacts", result({"fast": side(0.5)}))
    published.call("harness", "keep", "artifacts", "--branch", "perfledger-results", "--push")
    fresh = clone(published, "fresh")
    fresh.write(
        "docs/a.md",
        "<!-- perfledger show: acceptance study -->\n<!-- perfledger: headline study --><!-- /perfledger -->",
    )
    assert "the branch perfledger-results" in fresh.call("reportgen", "check", code=1).stdout
    [command] = re.findall("`(git archive.*?)`", fresh.call("reportgen", "build", "--strict", code=1).stderr)
    subprocess.run(command, shell=True, cwd=fresh.folder, check=True)
    fresh.call("reportgen", "build", "--strict")


def test_check_names_each_stale_claim(published):
    project = published
    project.run()
    kept = project.json(
        "harness", "keep", project.result, "--budget-mb", "0.08", "--base-url", "https://example.com/r/"
    )
    assert kept["left_out"] and kept["size_bytes"] < 120_000
    project.call("reportgen", "build", "--results", "docs/results")
    assert (
        f'href="https://example.com/r/{kept["left_out"][0]}"'
        in next(project.folder.glob("site/performance/results/*/index.html")).read_text()
    )

    def problems(*flags, code=1):
        return " ".join(project.json("reportgen", "check", *flags, code=code)["problems"])

    readme = project.folder / "README.md"
    before, after = (
        b"\xef\xbb\xbf# Caf\xe9\r\n<!-- perfledger: headline -->",
        b"<!-- /perfledger -->\r\n\r\n```\r\n<!-- perfledger: x -->\r\n```\r\n",
    )
    readme.write_bytes(before + b"9.99x" + after)
    assert "README.md:2: the headline block" in problems()
    assert problems("--fix", code=0) == problems(code=0) == ""
    content = readme.read_bytes()
    assert content.startswith(before) and content.endswith(after) and "| fast | 2.00×".encode() in content

    config = (project.folder / "mkdocs.yml").read_text()
    for cost, code in ((0.5, 0), (1.0, 0), (0.7, 1)):
        project.write("mkdocs.yml", config + f"extra: {{perfledger: {{defaults: {{video: {{cost: {cost}}}}}}}}}\n")
        assert ("not Recommended" in problems(code=code)) == bool(code)
    next(project.folder.glob("docs/results/*/media/*")).unlink()
    project.workload(VIDEO + "# changed\n")
    stored(project.folder / "docs/results", result({}, source=Source(dirty=True)))
    for words in ("is missing", "work.py has changed since commit", "uncommitted changes", "lacks its commit"):
        assert words in problems()
    project.call("reportgen", "build", "--results", "docs/results")
    assert "This result is outdated" in (project.folder / "site/performance/models/video/index.html").read_text()


@pytest.mark.parametrize(
    ("candidate", "outcome", "gate", "code"),
    [
        (side(1.0), "passed", "passed", 0),
        (side(1.2), "slower", "failed", 1),
        (side(0.5, quality=gave(frames(99))), "quality", "failed", 1),
        (side(lambda r, s, c: [0.8, 1.3, 1, 1.2, 0.9][r]), "noisy", "cannot tell", 0),
        (side(1.0, quality={}), "no-evidence", "cannot tell", 1),
    ],
)
def test_gate(project, candidate, outcome, gate, code):
    made = result({"c": candidate})
    assert decide(made).candidates[0].gate.outcome == outcome
    assert project.json("harness", "verdict", stored(project.folder, made).folder, "--gate", code=code)["gate"] == gate


def test_an_export_touches_no_file_of_the_user_s(project):
    store = stored(project.folder / "artifacts", result({"fast": side(0.5)}))
    project.call("reportgen", "export", "pages")
    assert list(project.folder.glob("pages/results/*/*"))
    mine = project.write("pages/mine.md", "mine")
    shutil.rmtree(store.folder)
    project.call("reportgen", "export", "pages")
    assert mine.exists() and not list(project.folder.glob("pages/results/*/*"))
    assert "your own file" in project.refuses("reportgen", "export", project.write("docs/index.md", "mine").parent)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_does_its_job_without_the_measure_extra(project, tmp_path, source):
    copy = Project(tmp_path / "source")
    for name in ("harness", "reportgen"):
        shutil.copytree(ROOT / name, copy.folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy.folder)
    copy.commit()
    pip, target = [sys.executable, "-m", "pip", "--quiet"], f"git+{copy.folder.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, copy.folder], check=True)
        target = next(tmp_path.glob("*.whl"))
    subprocess.run(
        [*pip, "install", "--no-deps", "--no-build-isolation", "--target", tmp_path / "installed", target], check=True
    )
    hidden = "import sys; sys.modules.update(dict.fromkeys(['torch', 'av', 'numba', 'PIL', 'lpips']))"
    (tmp_path / "installed/sitecustomize.py").write_text(hidden)
    project.env["PYTHONPATH"] = str(tmp_path / "installed")
    where = subprocess.check_output(
        [sys.executable, "-c", "import reportgen; print(reportgen.__file__)"],
        cwd=project.folder,
        env=project.env,
        text=True,
    )
    assert where.startswith(str(tmp_path / "installed"))
    project.call("reportgen", "init")
    project.call("harness", "run", "studies/starter/study.yaml", "--quick")
    assert project.json("reportgen", "build", "--strict")["results"] == 1
    assert "measure extra" in project.refuses("harness", "compare", "a.png", "b.png", code=1)


def test_a_small_budget_goes_to_the_pictures_that_show_something(tmp_path):
    def shown(name, mse):
        previews = [Preview(kind=kind, path=f"media/{name}.{kind}", size_bytes=10) for kind in get_args(PreviewKind)]
        return gave(frames(mse), previews=previews)

    sides = {"same": (0.5, 0), "broken": (0.5, 900), "lossy": (0.5, 2)}
    store = stored(tmp_path, result({name: side(s, quality=shown(name, mse)) for name, (s, mse) in sides.items()}))
    for preview in (preview for quality in store.load().quality for preview in quality.previews):
        write_atomically(store.file(preview.path), bytes(10))
    kept, _ = keep(store, tmp_path / "kept", 40)
    assert {file.name for file in kept.folder.glob("media/*")} == {
        "same.video",  # the card's
        "same.side-by-side",  # the pick's
        "lossy.side-by-side",
        "broken.side-by-side",
    }


def test_no_version_is_called_outdated_before_there_is_a_latest(published, page, serve, tmp_path):
    published.call("reportgen", "deploy", "dev", "--push")
    published.git("clone", "-b", "gh-pages", tmp_path / "remote.git", tmp_path / "www")
    page.goto(f"{serve(tmp_path / 'www')}/dev/")
    expect(page.locator(".md-version__current")).to_have_text("dev")
    expect(page.get_by_text("not the latest release")).to_have_count(0)


def test_a_switch_of_version_keeps_the_reader_with_the_model(published, page, serve, tmp_path):
    published.run()
    published.call("reportgen", "deploy", "1.0", "latest", "--artifacts")
    published.run(out="artifacts/later")
    published.call("reportgen", "deploy", "dev", "--artifacts", "--push")
    published.git("clone", "-b", "gh-pages", tmp_path / "remote.git", tmp_path / "www")
    plain = page.context.new_page()  # whose console may have the 404 of the page that is looked for
    plain.goto(f"{serve(tmp_path / 'www')}/dev/performance/results/{published.decision['id']}/")
    expect(plain.get_by_text("not the latest release")).to_be_visible()
    plain.locator(".md-version").hover()
    plain.locator(".md-version__link", has_text="1.0").click()
    plain.wait_for_url(re.compile("/1.0/performance/models/[^/]+/$"))
    expect(plain.locator(".md-version__current")).to_contain_text("1.0")
    expect(plain.get_by_text("not the latest release")).to_have_count(0)


def test_check_notices_changed_limits(published):
    published.run()
    published.call("harness", "keep", published.result)
    published.call("reportgen", "check")
    published.study(VIDEO, name="video", model="video", candidates=FAST, limits={"psnr_db": 90})
    said = published.call("reportgen", "check", code=1)
    published.call(*shlex.split(re.search("now has other limits.*`(.*)`", said.stdout + said.stderr)[1]))
    published.call("reportgen", "check")


def test_a_site_that_was_published_without_versions_is_not_taken_over(published):
    published.git("switch", "--orphan", "gh-pages")
    published.write("index.html", "Ours")
    published.git("add", "index.html")
    published.git("commit", "-m", "Our site")
    published.git("switch", "main")
    assert "holds a site without versions" in published.refuses("reportgen", "deploy", "dev")
