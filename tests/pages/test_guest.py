"""In a team's own site, nothing of theirs is lost or changed."""

import contextlib
import re
import shutil
import socket
import time
import urllib.request
from urllib.parse import unquote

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


LITERATE = f"{THEIRS}plugins: [literate-nav]\n"
AS_INIT_ONCE_WROTE = f"""{THEIRS}plugins: [search, {{gen-files: {{scripts: [docs/.gen_pages.py]}}}}, literate-nav]
nav: [index.md, Performance: performance/, own.md]
"""


@pytest.mark.parametrize(
    ("config", "summary", "menu"),
    [
        (LITERATE, "* [Start](index.md)\n* [Mine](own.md)\n", ["Start", "Mine", "Performance"]),
        (THEIRS, "# Summary\n\n* [Mine](own.md)\n", ["Home", "Summary", "Own", "Performance"]),
        (f"{THEIRS}nav: [index.md, Performance: own.md]\n", "", ["Home", "Performance", "Benchmarks"]),
        (f"{THEIRS}nav: [Speed: performance/index.md, index.md, own.md]\n", "", ["Speed", "Home", "Own"]),
        (AS_INIT_ONCE_WROTE, "", ["Home", "Performance", "Own"]),
    ],
)
def test_their_menu_stays_and_gains_our_entry_in_a_fresh_clone_too(project, page, serve, config, summary, menu):
    project.write("mkdocs.yml", config)
    project.write("docs/.gen_pages.py", "import reportgen\n\nreportgen.generate()\n")
    for name, text in {"index": "# Home", "own": "# Own", **({"SUMMARY": summary} if summary else {})}.items():
        project.write(f"docs/{name}.md", text)
    stored(project.folder / "docs/results", FAST)
    project.call("reportgen", "init")
    shutil.rmtree(project.folder / "artifacts")
    project.call("mkdocs", "build", "--strict")
    page.goto(serve(project.folder / "site"))
    expect(page.locator(".md-nav--primary > ul > li > .md-nav__link .md-ellipsis")).to_have_text(menu)
    expect(page.locator(".md-nav--primary a", has_text="Model card")).to_have_count(1)


def test_models_stay_closed_in_a_theme_that_opens_sections(project, page, serve):
    features = "features: [navigation.tabs, navigation.sections]"
    project.write("mkdocs.yml", f"site_name: T\ntheme: {{name: material, font: false, {features}}}\n")
    project.write("docs/index.md", "# Home")
    for number in range(5):
        stored(project.folder / "artifacts", result({"fast": side(0.5)}, model=f"m{number}", number=number))
    project.call("reportgen", "init")
    project.call("reportgen", "build", "--strict")
    page.goto(f"{serve(project.folder / 'site')}/performance/")
    assert page.locator(".md-nav--primary").bounding_box()["height"] < 400


def test_a_note_s_links_and_pictures_work_and_a_dead_one_is_named(project):
    project.call("reportgen", "init")
    stored(project.folder / "docs/results", FAST)
    stored(project.folder / "docs/results", result({}, model="other", number=1))
    for name in ("guide.md", "img/a b.png", "model-notes/org/plot.png", "model-notes/other.md"):
        project.write(f"docs/{name}", "# Theirs")
    links = (
        '[g](../../guide.md#theirs) ![p](plot.png) <img src="../../img/a b.png"> [o][o] `[c](code)`\n\n[o]: ../other.md'
    )
    project.write("docs/model-notes/org/model.md", links)
    project.call("reportgen", "build", "--strict")
    [card] = project.folder.glob("site/performance/models/org*/index.html")
    addresses = re.findall(
        r'(?:href|src)="([^"#]+)', card.read_text().rpartition("</section>")[2].partition("</article>")[0]
    )
    assert len(addresses) == 4 and all((card.parent / unquote(address)).exists() for address in addresses)
    project.write("docs/model-notes/org/model.md", "\n\n[gone](gone.md)".join("ab"))
    assert "model-notes/org/model.md:3: gone.md is no file" in project.call("reportgen", "build").stderr


def test_a_served_empty_folder_shows_its_first_result_at_the_address_that_was_printed(project):
    project.write("mkdocs.yml", f"{THEIRS}site_url: https://example.com/team/docs/\nplugins: [perfledger]\n")
    project.write("docs/index.md", "# Home")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = project.start("reportgen", "serve", "--port", port, "--no-browser")
    address, opener = server.stdout.readline().split()[-1], urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def comes_to_say(words):
        for _ in range(600):
            with contextlib.suppress(OSError):
                if words in opener.open(address).read().decode():
                    return True
            time.sleep(0.1)
        return False

    try:
        assert comes_to_say("harness ab")
        stored(project.folder / "artifacts", FAST)
        assert comes_to_say("results/study-0/")
    finally:
        server.terminate()
        server.communicate()


def test_an_embedded_table_shows_its_reasons_between_two_sidebars(project, page, serve):
    project.write("docs/index.md", "# Home\n\n## Part\n\n<!-- perfledger show: acceptance study -->")
    stored(project.folder / "artifacts", FAST)
    project.call("reportgen", "init")
    project.call("reportgen", "build", "--strict")
    page.goto(serve(project.folder / "site"), wait_until="networkidle")
    expect(page.locator("td", has_text="clears the")).to_be_in_viewport(ratio=1)


def test_the_zensical_route(project, page, serve):
    project.write(
        "mkdocs.yml", f"{THEIRS}plugins: [search, literate-nav]\nnav: [index.md, Performance: performance/]\n"
    )
    project.write("docs/index.md", "# Home")
    stored(project.folder / "docs/results", FAST)
    project.call("reportgen", "export", "docs/performance")
    project.call("zensical", "build")
    page.goto(f"{serve(project.folder / 'site')}/performance/")
    page.locator(".pl-table").get_by_role("link", name="org/model").first.click()
    expect(page.locator(".pl-hero").get_by_role("button", name="Copy")).to_be_visible()
    expect(page.locator(".md-nav--primary").get_by_role("link", name="Acceptance table")).to_be_visible()
    page.locator(".pl-tiles a").first.click()
    page.locator(".pl-chart").first.scroll_into_view_if_needed()
    expect(page.locator(".pl-chart .main-svg").first).to_be_visible(timeout=30_000)
