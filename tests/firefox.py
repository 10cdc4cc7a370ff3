"""Drives Firefox by WebDriver BiDi. Playwright needs a build of its own."""

import asyncio
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import pytest

QUIET = {
    "network.proxy.type": 1,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}
"""So that it asks nothing of other hosts."""


async def _evaluate(endpoint, url, script):
    async with aiohttp.ClientSession() as session, session.ws_connect(f"{endpoint}/session") as socket:

        async def ask(method, **parameters):
            await socket.send_json({"id": 1, "method": method, "params": parameters})
            answer = await socket.receive_json(timeout=120)
            assert answer["type"] == "success", answer
            return answer["result"]

        await ask("session.new", capabilities={})
        context = (await ask("browsingContext.create", type="tab"))["context"]
        await ask("browsingContext.navigate", context=context, url=url, wait="complete")
        outcome = await ask("script.evaluate", expression=script, target={"context": context}, awaitPromise=True)
        assert outcome["type"] == "success", outcome
        return json.loads(outcome["result"]["value"])


def firefox(url, script, profile):
    """What a script, run in that page, gives as JSON."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        pytest.skip("needs Firefox on the PATH")
    (profile / "user.js").write_text("".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in QUIET.items()))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            endpoint = next(line.split()[-1] for line in process.stderr if "WebDriver BiDi listening" in line)
            with ThreadPoolExecutor(1) as pool:  # Playwright has this thread's event loop
                return pool.submit(asyncio.run, _evaluate(endpoint, url, script)).result()
        finally:
            process.kill()
