import pytest
from conftest import ROOT, Project
from firefox import firefox
from made_up import result, side, stored
from playwright.sync_api import expect

from reportgen.site.builder import STARTER

WORKLOAD = """
import numpy as np
def generate(probe, *, cost=1.0, wrong=None, fine=None):  # wrong in green: Chromium's conversion caps blue's gain
    for step in probe.steps():
        with probe.stage("denoise"):
            spend(probe, cost)
        for frame in range(4 * step, 4 * step + 4):
            picture = np.full((1, 33, 35, 3), (frame * 12, 85 if frame == wrong else 60, 60), "uint8")
            picture[:, :4, ::2] = 255
            picture[:, 24:32, 24:32:2, 2] += 120 * (frame == fine)  # no lossy video keeps such colours
            probe.frames(picture)
        probe.token(step + (step == 2 and wrong is not None))
"""
PIXEL = """(canvas, across) =>
    [...canvas.getContext("2d").getImageData(canvas.width * across, canvas.height / 2, 1, 1).data].slice(0, 3)"""
COLOURS = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height), seen = new Set();
    for (let at = 0; at < data.length; at += 4) seen.add(`[${data.slice(at, at + 3)}]`);
    return [...seen].map((colour) => JSON.parse(colour));
}"""


@pytest.fixture(scope="module")
def site(tmp_path_factory, serve, browser):
    """A real result, under a path prefix, with instant navigation."""
    folder = tmp_path_factory.mktemp("browser")
    project, address = Project(folder / "project"), f"{serve(folder / 'www')}/docs/v1/"
    candidates = [
        {"name": "wrong", "set": {"cost": 0.1, "wrong": 9}},
        {"name": "fast", "set": {"cost": 0.5}},
        {"name": "slow", "set": {"cost": 2, "fine": 6}, "limits": {"psnr_db": 20}, "why": "None."},
    ]
    project.study(WORKLOAD, name="demo", model="demo", candidates=candidates, fps=30)
    project.run()
    stored(project.folder / "artifacts", result({"tp": side(0.5)}, model="demo", task="serving", name="other"))
    stored(
        project.folder / "artifacts", result({"tp": side(0.5)}, model="demo", task="serving", name="other", number=1)
    )
    stored(project.folder / "artifacts", result({}, model="org/SmolLM2-135M", number=2))
    config = (STARTER / "mkdocs.yml").read_text().replace("features: [", "features: [navigation.instant, ")
    project.write("mkdocs.yml", f"{config}site_url: {address}\n")
    project.write("docs/index.md", "# perfledger\n\n<!-- perfledger show: overview -->\n")
    project.call("reportgen", "build", "--strict", "--site-dir", folder / "www/docs/v1")
    return {
        "home": address,
        "overview": f"{address}performance/",
        "model": f"{address}performance/models/demo/",
        "result": f"{address}performance/results/{project.decision['id']}/",
    }


def draw_charts(page):
    for chart in page.locator(".pl-chart:visible").all():
        chart.scroll_into_view_if_needed()
        expect(chart.locator(".main-svg").first).to_be_visible(timeout=30_000)


def test_from_the_overview_to_evidence_with_one_copy_of_plotly(page, site):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(site["overview"], wait_until="networkidle")
    assert not [url for url in requests if "plotly" in url]
    page.evaluate("window.stayed = true")
    page.locator(".pl-table").first.get_by_role("link", name="demo").first.click()
    expect(page.locator(".pl-pick:visible a")).to_have_text(["fast"])
    draw_charts(page)
    page.locator(".pl-tiles a").first.click()
    expect(page.get_by_role("heading", name="fast")).to_be_in_viewport()
    draw_charts(page)
    assert page.evaluate("window.stayed") and len([url for url in requests if "plotly" in url]) == 1
    expect(page.locator(".pl-command").first.get_by_role("button")).to_have_count(1)
    expect(page.locator(".md-sidebar--primary").get_by_role("link", name="Optimization ledger").first).to_be_visible()
    expect(page.locator(".pl-text mark")).to_have_text([" 2", " 3"])


def test_a_link_reaches_its_anchor_though_the_theme_notes_the_last_page_s_place_late(page, site):
    page.goto(site["overview"], wait_until="networkidle")
    page.locator(".pl-table").first.get_by_role("link", name="demo").first.click()
    held = []
    page.route(site["result"], lambda route: held.append(route))
    page.locator(".pl-tiles a").first.click()
    for _ in range(300):
        page.wait_for_timeout(100)
        if held:
            break
    page.evaluate("history.replaceState({ x: 0, y: 1 }, '')")
    held[0].continue_()
    heading = page.get_by_role("heading", name="fast")
    expect(heading).to_be_visible()
    page.wait_for_timeout(600)
    expect(heading).to_be_in_viewport()


def test_a_table_works_in_a_page_of_ones_own_whatever_its_headings(page, site):
    page.goto(site["home"])
    expect(page.locator(".pl-table").get_by_role("button", name="Speedup")).to_be_visible()


def test_back_returns_to_the_reader_s_place_and_not_to_the_anchor(page, site):
    page.goto(f"{site['result']}#candidate-wrong", wait_until="networkidle")
    anchor = page.evaluate("scrollY")
    page.mouse.wheel(0, 1500)
    is_noted = "anchor => scrollY > anchor + 300 && history.state?.y === scrollY"  # by the theme, a little later
    page.wait_for_function(is_noted, arg=anchor)
    page.wait_for_timeout(600)
    place = page.evaluate("scrollY")
    page.locator(".pl-crumb a").evaluate("link => link.click()")
    page.wait_for_url(site["model"])
    expect(page.locator(".pl-hero").first).to_be_visible()
    page.wait_for_timeout(600)
    page.go_back()
    expect(page.locator(".pl-candidate").first).to_be_attached()
    page.wait_for_function("place => Math.abs(scrollY - place) < 300", arg=place)


def test_a_phone_s_first_screen_has_the_hardware_and_the_cost(page, site):
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(site["model"])
    for part in (page.locator(".pl-hero:visible .pl-pick small"), page.locator(".pl-cost:visible").first):
        expect(part).to_be_in_viewport(ratio=1)
    page.goto(f"{site['model']}acceptance/")
    assert page.get_by_role("button", name="Speedup").bounding_box()["height"] >= 44


LINES_OF_A_FLAG = """pre => {
    const walker = document.createTreeWalker(pre, NodeFilter.SHOW_TEXT), range = new Range();
    while (walker.nextNode() && !walker.currentNode.data.includes("--"));
    const at = walker.currentNode.data.indexOf("--");
    range.setStart(walker.currentNode, at);
    range.setEnd(walker.currentNode, at + 4);
    return range.getClientRects().length;
}"""


def test_a_command_never_wraps_inside_a_flag(page, site):
    page.goto(site["model"])
    command = page.locator(".pl-command:visible").first
    expect(command.get_by_role("button")).to_be_visible()
    assert "--" in command.locator("pre").text_content()
    for width in range(320, 480, 7):
        page.set_viewport_size({"width": width, "height": 667})
        assert command.locator("pre").evaluate(LINES_OF_A_FLAG) == 1


def test_a_model_s_pages_show_one_use_at_a_time(page, site):
    page.goto(site["overview"])
    page.locator("tr", has_text="serving").get_by_role("link", name="demo").click()
    expect(page.locator(".pl-pick:visible a")).to_have_text(["tp"])
    page.locator(".md-skip").evaluate("link => link.click()")
    expect(page.locator(".pl-pick:visible a")).to_have_text(["tp"])
    for name in ("acceptance", "ledger", "summary", "final"):
        page.goto(f"{site['model']}{name}/")
        expect(page.get_by_role("link", name="tp", exact=True).first).to_be_visible()
        expect(page.get_by_role("link", name="fast", exact=True)).to_have_count(0)
    page.locator(".pl-tabs").get_by_role("button").first.click()
    expect(page.locator(".pl-pick:visible a")).to_have_text(["fast"])


@pytest.mark.parametrize(("words", "model"), [("SmolLM2", "org/SmolLM2-135M"), ("wrong=9", "demo"), ("fine", "demo")])
def test_search_finds_the_model_and_quotes_no_figures(page, site, words, model):
    page.goto(site["home"], wait_until="networkidle")
    page.get_by_role("textbox", name="Search").press_sequentially(words, delay=20)
    expect(page.locator(".md-search-result__link h1")).to_have_text([model])
    expect(page.locator(".md-search-result__list")).not_to_contain_text("×")


def test_the_keyboard_reaches_the_content(page, site):
    for address in (site["model"], site["result"]):
        page.goto(address)
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert page.locator("h1").get_attribute("id") == page.evaluate("location.hash.slice(1)")


def test_sorting_and_filtering(page, site):
    page.goto(f"{site['model']}acceptance/")
    names = page.locator(".pl-table").first.locator("tbody tr:visible th a")
    page.get_by_role("button", name="Speedup").first.click()
    expect(names).to_have_text(["slow", "fast", "wrong", "baseline"])
    page.get_by_role("button", name="Speedup").first.click()
    expect(names).to_have_text(["wrong", "fast", "slow", "baseline"])
    page.get_by_label("Filter rows").fill("rejected")
    expect(names).to_have_text(["wrong", "slow"])
    expect(page.get_by_label("Filter rows")).to_have_css("outline-style", "solid")
    names.first.click()
    page.wait_for_url("**/results/**")
    page.go_back()
    expect(names).to_have_text(["wrong", "slow"])
    page.get_by_label("Filter rows").fill("nothing like it")
    expect(page.get_by_text("No row matches").first).to_be_visible()


def test_the_viewer_shows_the_frame_that_it_names(page, site):
    page.goto(site["result"])
    draw_charts(page)
    page.locator(".pl-crumb a").click()
    page.wait_for_url(site["model"])
    expect(page.locator(".pl-hero").first).to_be_visible()
    page.go_back()
    draw_charts(page)
    expect(page.locator(".pl-chart .main-svg").first).to_have_css("position", "absolute")  # from Plotly's own styles
    viewer = page.locator(".pl-viewer").first
    viewer.scroll_into_view_if_needed()
    canvas = viewer.locator("canvas")

    def shows(frame, left, right):
        expect(viewer).to_have_attribute("data-shown", str(frame))
        for across, expected in ((0.25, left), (0.75, right)):
            pixel = canvas.evaluate(PIXEL, across)
            assert round(pixel[0] / 12) == expected[0] / 12  # red tells the frame
            assert pixel == pytest.approx(expected, abs=10)  # previews are lossy

    shows(9, [108, 60, 60], [108, 85, 60])
    canvas.press("Home")
    shows(0, [0, 60, 60], [0, 60, 60])
    expect(viewer.get_by_role("status").first).to_contain_text("lossy preview")
    for frame in (1, 2, 3):
        canvas.press("ArrowRight")
        shows(frame, [frame * 12, 60, 60], [frame * 12, 60, 60])
    viewer.get_by_role("button", name="Worst frame: PSNR").click()
    shows(9, [108, 60, 60], [108, 85, 60])
    for mode, left, right in (("Wipe", [108, 60, 60], [108, 85, 60]), ("Difference", [0, 200, 0], [0, 200, 0])):
        viewer.get_by_role("button", name=mode).click()
        expect(viewer.get_by_role("button", name=mode)).to_have_attribute("aria-pressed", "true")
        shows(9, left, right)
    viewer.get_by_role("button", name="Side by side").click()
    curve = page.locator(".pl-outputs .pl-chart").first
    curve.scroll_into_view_if_needed()
    box = curve.locator(".point").nth(13).bounding_box()
    page.mouse.click(box["x"] + 3, box["y"] + 3, delay=100)
    shows(13, [156, 60, 60], [156, 60, 60])
    page.keyboard.press("ArrowLeft")
    shows(12, [144, 60, 60], [144, 60, 60])
    viewer.get_by_role("button", name="Play").click()
    expect(viewer).not_to_have_attribute("data-shown", "12")


def test_the_viewer_opens_on_fine_damage_and_shows_it_exactly(page, site):
    page.goto(site["result"])
    viewer = page.locator(".pl-viewer").last
    viewer.scroll_into_view_if_needed()
    canvas = viewer.locator("canvas")
    expect(viewer).to_have_attribute("data-shown", "6")
    expect(viewer.get_by_role("status").first).to_contain_text("lossless")
    assert {(72, 60, 60), (72, 60, 180)} == {
        tuple(pixel) for pixel in canvas.evaluate(COLOURS) if pixel[:2] == [72, 60]
    }
    viewer.get_by_role("button", name="Zoom").click()
    box, before = canvas.bounding_box(), canvas.evaluate("canvas => canvas.toDataURL()")
    page.mouse.move(box["x"] + 20, box["y"] + box["height"] / 2)
    assert canvas.evaluate("canvas => canvas.toDataURL()") == before
    page.mouse.down()
    page.mouse.move(box["x"] + 200, box["y"] + box["height"] / 2, steps=2)
    assert canvas.evaluate("canvas => canvas.toDataURL()") != before


def test_a_slow_video_says_so_and_overrides_no_later_choice(page, site):
    held = []
    page.route("**/*difference.mp4", held.append)
    page.goto(site["result"])
    viewer = page.locator(".pl-viewer").first
    viewer.scroll_into_view_if_needed()
    viewer.get_by_role("button", name="Next frame").click()
    viewer.get_by_role("button", name="Difference").click()
    expect(viewer.get_by_role("status").first).to_have_text("Loading…")
    viewer.get_by_role("button", name="Wipe").click()
    held[0].fulfill(body="no video")
    expect(viewer).to_have_attribute("data-shown", "10")
    expect(viewer.get_by_role("button", name="Wipe")).to_have_attribute("aria-pressed", "true")
    page.route("**/*difference.mp4", lambda route: route.fulfill(body="no video"))
    viewer.get_by_role("button", name="Difference").click()
    expect(viewer.get_by_role("status").first).to_contain_text("could not be loaded")


def test_the_viewer_seeks_in_firefox(site, tmp_path):
    script = f"""(async () => {{
        const viewer = document.querySelector(".pl-viewer"), reds = [];
        const until = async (frame) => {{
            while (viewer.dataset.shown !== String(frame)) await new Promise((done) => setTimeout(done, 20));
        }};
        viewer.scrollIntoView();
        await until(9);
        for (const frame of [3, 14, 0, 15, 7, 8]) {{
            viewer.dataset.wanted = frame;
            viewer.dispatchEvent(new Event("pl-seek"));
            await until(frame);
            reds.push(({PIXEL})(viewer.querySelector("canvas"), 0.25)[0]);
        }}
        return JSON.stringify(reds);
    }})()"""
    assert [round(red / 12) for red in firefox(site["result"], script, tmp_path)] == [3, 14, 0, 15, 7, 8]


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
        found = page.evaluate("scope => axe.run(scope)", "article" if address == site["home"] else "html")["violations"]
        serious = [(v["id"], v["nodes"][0]["html"][:200]) for v in found if v["impact"] in ("serious", "critical")]
        assert not serious, address
        assert page.evaluate("document.documentElement.scrollWidth") <= width, address
        if address == site["home"] and width > 375:  # between a user's two sidebars, a table may scroll
            continue
        for table in page.locator(".pl-scroll:has([data-stacks]):visible").all():
            assert table.evaluate("table => table.scrollWidth <= table.clientWidth"), address
