"""The player of sound, in real browsers."""

import numpy as np
import pytest
from conftest import Project
from firefox import firefox
from playwright.sync_api import expect
from sounds import RATE, loud_at, speech, write

SAMPLES = np.concatenate([speech(), speech(3), speech(6)])
AT = loud_at(SAMPLES, 8)
RENDER = """async () => {
    // What the player would send to the speakers, if it were switched to the baseline after so many seconds.
    const player = document.querySelector(".pl-player"), rendered = [];
    const until = async (condition) => { while (!condition()) await new Promise((done) => setTimeout(done, 20)); };
    const named = (start) => [...player.querySelectorAll("button")].find((b) => b.textContent.startsWith(start));
    const offline = new OfflineAudioContext(1, 32000, 16000);
    offline.resume = () => {};
    window.AudioContext = function () { return offline; };
    player.scrollIntoView();
    await until(() => named("Dropout"));
    named(SIDE).click();
    named("Dropout").click();
    await until(() => named("Pause"));
    return JSON.stringify([...(await offline.startRendering()).getChannelData(0)]);
}"""


@pytest.fixture(scope="module")
def address(tmp_path_factory, serve):
    project = Project(tmp_path_factory.mktemp("player"))
    write(project.folder / "a.wav", SAMPLES)
    write(project.folder / "b.wav", np.where(abs(np.arange(len(SAMPLES)) - AT - 400) < 400, 0, SAMPLES))
    project.call("harness", "compare", "a.wav", "b.wav", "--out", "artifacts/compared")
    project.call("harness", "keep", "artifacts/compared")
    project.call("reportgen", "build", "--strict", "--results", "docs/results")
    [kept] = project.folder.glob("docs/results/*")
    return f"{serve(project.folder / 'site')}/results/{kept.name}/"


def test_it_opens_at_the_fault_and_keeps_its_place_when_it_is_switched(page, address):
    page.goto(address)
    player = page.locator(".pl-player")
    player.scroll_into_view_if_needed()
    time = player.get_by_role("slider", name="Time")
    assert float(player.locator("output").inner_text().split()[0]) == pytest.approx(AT / RATE - 0.4, abs=0.02)
    assert player.locator("img").evaluate("async image => (await image.decode(), image.naturalWidth)") == 1000
    began = float(time.input_value())
    player.get_by_role("button", name="Play").click()
    page.wait_for_function("([time, began]) => time.value > began + 0.3", arg=[time.element_handle(), began])
    player.get_by_role("button", name="baseline").click()
    expect(player.get_by_role("button", name="baseline")).to_have_attribute("aria-pressed", "true")
    expect(player.get_by_role("button", name="Pause")).to_be_visible()


@pytest.mark.parametrize("program", ["chromium", "firefox"])
def test_both_sides_play_the_same_samples_at_the_same_time(request, address, tmp_path, program):
    heard = []
    for side in ("baseline", "b.wav"):
        script = f"({RENDER.replace('SIDE', repr(side))})()"
        if program == "firefox":
            heard.append(np.array(firefox(address, script, tmp_path)))
        else:
            (page := request.getfixturevalue("page")).goto(address)
            heard.append(np.array(page.evaluate(f"{script}.then(JSON.parse)")))
    differing = np.flatnonzero(abs(heard[0] - heard[1]) > 1e-3) / RATE
    assert [differing.min(), differing.max()] == pytest.approx([0.42, 0.47], abs=0.01)
    assert heard[0].std() > 0.01
