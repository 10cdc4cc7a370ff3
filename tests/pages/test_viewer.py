"""Whatever `keep` leaves of a large clip is enough for the viewer, at true pixels."""

import io
import re

import numpy as np
import pytest
from conftest import Project
from PIL import Image
from playwright.sync_api import expect
from test_browser import COLOURS


@pytest.fixture(scope="module")
def kept(tmp_path_factory, serve):
    """By budget. The clip is a checkerboard of single pixels over noise, with a patch in frame 1 and a seam in 3."""
    project = Project(tmp_path_factory.mktemp("viewer"))
    board = np.indices((720, 1280)).sum(0) % 2 * 120
    before = (board[..., None] + np.random.default_rng(0).integers(0, 32, (720, 1280, 3))).astype("uint8")
    before = np.stack([before + 10 * frame for frame in range(5)])
    after = before.copy()
    after[1, 300:316, 900:916] = 255
    after[3, 500] += 30
    after[4] += 4
    for name, clip in (("a", before), ("b", after)):
        np.save(project.folder / name, clip)
    project.call("harness", "compare", "a.npy", "b.npy", "--out", "artifacts/result")
    addresses = {}
    for budget in ("default", "small", "large"):
        flags = {"default": [], "small": ["--budget-mb", "0.3"], "large": ["--budget-mb", "100"]}[budget]
        project.call("harness", "keep", "artifacts/result", "--out", budget, *flags)
        [result] = (project.folder / budget).iterdir()
        for video in result.glob("media/*difference.mp4"):
            video.unlink()
        project.call("reportgen", "build", "--results", budget, "--site-dir", f"site-{budget}")
        addresses[budget] = f"{serve(project.folder / f'site-{budget}')}/results/{result.name}/"
    return addresses


def viewer_at(page, address):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(address)
    (viewer := page.locator(".pl-viewer")).scroll_into_view_if_needed()
    return viewer


@pytest.mark.parametrize("budget", ["default", "small", "large"])
def test_each_failure_has_a_jump_to_true_pixels(page, kept, budget):
    viewer = viewer_at(page, kept[budget])
    for metric, frame in (("PSNR", 4), ("Patch error", 1), ("Seam error", 3)):
        viewer.get_by_role("button", name=f"Worst frame: {metric}").click()
        expect(viewer).to_have_attribute("data-shown", str(frame))
        expect(viewer.get_by_role("status").first).to_contain_text(re.compile("(is|are) lossless"))
    viewer.get_by_role("button", name="Worst frame: Patch").click()
    expect(viewer).to_have_attribute("data-shown", "1")
    viewer.get_by_role("button", name="1:1").click()
    assert [255, 212, 0] in viewer.locator("canvas").evaluate(COLOURS)
    viewer.get_by_role("button", name="Where it is worst").click()
    assert [255, 212, 0] not in viewer.locator("canvas").evaluate(COLOURS)
    shot = np.asarray(Image.open(io.BytesIO(viewer.locator("canvas").screenshot())).convert("L")).astype(int)
    top, left = shot.shape[0] // 2, shot.shape[1] // 4
    part = shot[top - 30 : top + 30, left - 30 : left + 30]
    assert min(np.abs(np.diff(part, axis=axis)).min() for axis in (0, 1)) > 80


@pytest.mark.parametrize("budget", ["small", "large"])
def test_the_difference_is_never_a_black_panel(page, kept, budget):
    viewer = viewer_at(page, kept[budget])
    viewer.get_by_role("button", name="Worst frame: Patch").click()
    viewer.get_by_role("button", name="Difference").click()
    viewer.get_by_role("button", name="Next frame").click()
    expect(viewer).to_have_attribute("data-shown", "2" if budget == "large" else "3")
