import pytest
from conftest import ROOT, Project
from playwright.sync_api import expect

from reportgen.site.builder import STARTER

WORKLOAD = """
import numpy as np
def generate(probe, *, cost=1.0, wrong=None):  # wrong in green: Chromium's conversion caps blue's gain
    for step in probe.steps():
        with probe.stage("denoise"):
            spend(probe, cost)
        for frame in range(4 * step, 4 * step + 4):
            picture = np.full((1, 33, 35, 3), (frame * 12, 85 if frame == wrong else 60, 60), "uint8")
            picture[:, :4, ::2] = 255
            probe.frames(picture)
        probe.token(step + (step == 2 and wrong is not None))
"""
PIXEL = """(canvas, across) =>
    [...canvas.getContext("2d").getImageData(canvas.width * across, canvas.height / 2, 1, 1).data].slice(0, 3)"""


@pytest.fixture(scope="module")
def site(tmp_path_factory, serve, browser):
    """A real result, under a path prefix, with instant navigation."""
    folder = tmp_path_factory.mktemp("browser")
    project, address = Project(folder / "project"), f"{serve(folder / 'www')}/docs/v1/"
    candidates = [
        {"name": "wrong", "set": {"cost": 0.1, "wrong": 9}},
        {"name": "fast", "set": {"cost": 0.5}},
        {"name": "slow", "set": {"cost": 2}},
    ]
    project.study(WORKLOAD, name="demo", model="demo", candidates=candidates, fps=30)
    project.run()
    config = (
        (STARTER / "mkdocs.yml")
        .read_text()
        .replace("features: [", "features: [navigation.instant, navigation.expand, ")
    )
    project.write("mkdocs.yml", f"{config}site_url: {address}\n")
    project.write("docs/.gen_pages.py", (STARTER / "gen_pages.py").read_text())
    project.write("docs/index.md", "# perfledger\n\n<!-- perfledger show: overview -->\n")
    project.call("reportgen", "build", "--strict", "--site-dir", folder / "www/docs/v1")
    return {
        "home": address,
        "overview": f"{address}performance/",
        "model": f"{address}performance/models/demo/",
        "result": f"{address}performance/results/{project.decision['id']}/",
    }


def draw_charts(page):
    for chart in page.locator(".pl-chart").all():
        chart.scroll_into_view_if_needed()
        expect(chart.locator(".main-svg").first).to_be_visible(timeout=30_000)


def test_from_the_overview_to_evidence_with_one_copy_of_plotly(page, site):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(site["overview"], wait_until="networkidle")
    assert not [url for url in requests if "plotly" in url]
    page.evaluate("window.stayed = true")
    page.locator(".pl-table").first.get_by_role("link", name="demo").click()
    expect(page.locator(".pl-pick")).to_contain_text("fast")
    draw_charts(page)
    page.locator(".pl-tiles a").first.click()
    expect(page.get_by_role("heading", name="fast")).to_be_in_viewport()
    draw_charts(page)
    assert page.evaluate("window.stayed") and len([url for url in requests if "plotly" in url]) == 1
    expect(page.locator(".pl-command").first.get_by_role("button")).to_have_count(1)
    expect(page.locator(".pl-text mark")).to_have_text([" 2", " 3"])


def test_a_table_works_in_a_page_of_ones_own_whatever_its_headings(page, site):
    page.goto(site["home"])
    expect(page.locator(".pl-table").get_by_role("button", name="Speedup")).to_be_visible()


def test_sorting_and_filtering(page, site):
    page.goto(f"{site['model']}acceptance/")
    names = page.locator(".pl-table tbody tr:visible th a")
    page.get_by_role("button", name="Speedup").click()
    expect(names).to_have_text(["slow", "fast", "wrong", "baseline"])
    page.get_by_role("button", name="Speedup").click()
    expect(names).to_have_text(["wrong", "fast", "slow", "baseline"])
    page.get_by_label("Filter rows").fill("rejected")
    expect(names).to_have_text(["wrong", "slow"])


def test_the_viewer_shows_the_frame_that_it_names(page, site):
    page.goto(site["result"])
    viewer = page.locator(".pl-viewer").first
    viewer.scroll_into_view_if_needed()
    canvas = viewer.locator("canvas")

    def shows(frame, left, right):
        expect(viewer).to_have_attribute("data-shown", str(frame))
        for across, expected in ((0.25, left), (0.75, right)):
            pixel = canvas.evaluate(PIXEL, across)
            assert round(pixel[0] / 12) == expected[0] / 12  # red tells the frame
            assert pixel == pytest.approx(expected, abs=10)  # previews are lossy

    shows(0, [0, 60, 60], [0, 60, 60])
    for frame in (1, 2, 3):
        canvas.press("ArrowRight")
        shows(frame, [frame * 12, 60, 60], [frame * 12, 60, 60])
    viewer.get_by_role("button", name="Worst frame").click()
    shows(9, [108, 60, 60], [108, 85, 60])
    for mode, left, right in (("Wipe", [108, 60, 60], [108, 85, 60]), ("Difference", [0, 200, 0], [0, 200, 0])):
        viewer.get_by_role("button", name=mode).click()
        expect(viewer.get_by_role("button", name=mode)).to_have_attribute("aria-pressed", "true")
        shows(9, left, right)
    viewer.get_by_role("button", name="Side by side").click()
    viewer.get_by_role("button", name="Zoom").click()
    assert not canvas.evaluate("canvas => canvas.getContext('2d').imageSmoothingEnabled")
    curve = page.locator(".pl-outputs .pl-chart").first
    curve.scroll_into_view_if_needed()
    box = curve.locator(".point").nth(13).bounding_box()
    page.mouse.click(box["x"] + 3, box["y"] + 3, delay=100)
    shows(13, [156, 60, 60], [156, 60, 60])
    viewer.get_by_role("button", name="Play").click()
    expect(viewer).not_to_have_attribute("data-shown", "13")


def test_without_scripts_tables_and_a_video_remain(browser, site):
    page = browser.new_context(java_script_enabled=False).new_page()
    page.goto(site["result"])
    expect(page.locator("video").first).to_be_visible()
    expect(page.locator(".pl-chart").first).to_be_hidden()
    page.locator(".pl-numbers summary").first.click()
    expect(page.locator(".pl-numbers table").first).to_contain_text("2.00×")
    page.context.close()


@pytest.mark.parametrize(("scheme", "width"), [("light", 1300), ("dark", 375)])
def test_pages_are_accessible_and_fit(page, site, scheme, width):
    axe = ROOT / ".cache/node_modules/axe-core/axe.min.js"
    if not axe.exists():
        pytest.skip("needs axe-core, which `make test` fetches with npm")
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 900})
    for address in [
        *site.values(),
        *(site["model"] + name for name in ("summary/", "acceptance/", "ledger/", "learnings/", "history/")),
    ]:
        page.goto(address)
        draw_charts(page)
        page.add_script_tag(path=axe)
        found = page.evaluate("axe.run()")["violations"]
        serious = [(v["id"], v["nodes"][0]["html"][:200]) for v in found if v["impact"] in ("serious", "critical")]
        assert not serious, address
        assert page.evaluate("document.documentElement.scrollWidth") <= width, address
