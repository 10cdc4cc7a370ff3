"""In a team's own site, nothing of theirs is lost or changed."""

import re
import socket
import time
import urllib.request

import pytest
from made_up import result, side, stored
from playwright.sync_api import expect

FAST = result({"fast": side(0.5)})
THEIRS = "site_name: Theirs\ntheme: {name: material, font: false}\n"


@pytest.mark.parametrize("config", ["", THEIRS, f"{THEIRS}extra:\n  theirs: 1\nnav: [index.md]\n"])
@pytest.mark.parametrize("name", ["performance.md", "performance/index.md"])
def test_their_pages_stay(project, config, name):
    for page in ("index.md", name, "results/notes.md", "results/2025/paper.md"):
        project.write(f"docs/{page}", "# Theirs")
    if config:
        project.write("mkdocs.yml", config)
    stored(project.folder / "docs/results", FAST)
    project.call("reportgen", "init")
    project.call("reportgen", "build", "--strict")
    site = project.folder / "site"
    for address in ("performance", "results/notes", "results/2025/paper"):
        assert ">Theirs" in (site / address / "index.html").read_text().partition("<article")[2]
    assert "fast" in (site / "benchmarks/index.html").read_text() and not (site / "results/study-0").exists()


def test_a_later_clash_is_named_and_their_page_wins(project):
    project.call("reportgen", "init")
    project.write("docs/performance.md", "# Theirs")
    assert "performance.md: has the address" in project.call("reportgen", "build").stderr
    assert "Theirs" in (project.folder / "site/performance/index.html").read_text()


def test_a_site_in_its_own_folder_is_found_and_followed(project):
    config = f"{THEIRS}docs_dir: pages\nnav: [index.md]\nextra: {{perfledger: {{section: speed}}}}\n"
    project.write("website/mkdocs.yml", config)
    project.write("website/pages/index.md", "# Theirs")
    project.write("website/pages/model-notes/model.md", "Their notes.")
    project.commit()
    assert "keeps fresh results out of git" in project.call("reportgen", "init").stdout
    stored(project.folder / "artifacts", result({}, number=1, name="fresh"))
    project.call("harness", "keep", stored(project.folder.parent, FAST).folder)
    project.call("mkdocs", "build", "--strict", "-f", "website/mkdocs.yml")
    assert not {"docs", "mkdocs.yml"} & {path.name for path in project.folder.iterdir()}
    [card] = (page.read_text() for page in project.folder.glob("website/site/speed/models/*/index.html"))
    assert "Their notes." in card and "fresh" in card and (project.folder / "website/pages/results/study-0").is_dir()


def test_embeds_work_in_any_block_and_leave_their_look_alone(project, page, serve):
    marker = "<!-- perfledger show: {} study -->".format
    extensions = "markdown_extensions: [admonition, pymdownx.superfences, {pymdownx.tabbed: {alternate_style: true}}]"
    project.write("mkdocs.yml", f"{THEIRS}plugins: [blog]\n{extensions}\n")
    project.write("docs/index.md", "# Theirs\n\nA [link](own.md).")
    blocks = f'!!! note\n\n    {marker("acceptance")}\n\n=== "Tab"\n\n    {marker("speedups")}\n\n    After it.\n'
    project.write("docs/own.md", f"# Theirs\n\nA [link](index.md).\n\n{blocks}")
    project.write("docs/blog/posts/post.md", f"---\ndate: 2026-01-02\n---\n# Post\n\n{marker('acceptance')}\n")
    stored(project.folder / "artifacts", FAST)
    project.call("reportgen", "init")
    project.call("reportgen", "build", "--strict")
    address, looks = serve(project.folder / "site"), []
    for path in ("", "own/"):
        page.goto(f"{address}/{path}", wait_until="networkidle")
        link = page.get_by_role("link", name="link", exact=True)
        style = link.evaluate("a => [getComputedStyle(a).color, getComputedStyle(a).textDecorationLine]")
        looks.append([*style, page.locator(".md-main__inner").bounding_box()["width"]])
    assert looks[0] == looks[1]
    expect(page.locator(".admonition .pl-table")).to_be_visible()
    expect(page.locator(".tabbed-block .pl-chart .main-svg").first).to_be_visible(timeout=30_000)
    expect(page.locator(".tabbed-block")).to_contain_text("After it.")
    for path in ("blog/", "blog/2026/01/02/post/"):
        page.goto(f"{address}/{path}")
        page.locator(".pl-table").get_by_role("link", name="fast").click()
        page.wait_for_url(re.compile("results/study-0"))
        expect(page.get_by_role("heading", name="fast")).to_be_visible()


def test_serve_needs_no_configuration(project):
    stored(project.folder / "artifacts", FAST)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "--port" in project.refuses("reportgen", "serve", "--port", port)
    server, opener = (
        project.start("reportgen", "serve", "--port", port, "--no-browser"),
        urllib.request.build_opener(urllib.request.ProxyHandler({})),
    )
    try:
        for _ in range(600):
            try:
                overview = opener.open(f"http://127.0.0.1:{port}/").read().decode()
                break
            except OSError:
                time.sleep(0.1)
    finally:
        server.terminate()
        server.communicate()
    assert "results/study-0/" in overview and [path.name for path in project.folder.iterdir()] == ["artifacts"]
