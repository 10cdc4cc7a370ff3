"""Our client of servers: against a mock with known times, and beside GuideLLM on a real server and in processor time.

python benchmarks/serving.py --gguf model.gguf --guidellm PATH/bin/guidellm
"""

import argparse
import contextlib
import json
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import psutil

MOCK = [sys.executable, str(Path(__file__).resolve().parents[1] / "tests/mock_server.py")]
REPLY = 32
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


@contextlib.contextmanager
def serving(*command, log=subprocess.DEVNULL):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with subprocess.Popen([*command, "--port", str(port)], stdout=subprocess.DEVNULL, stderr=log) as server:
        try:
            url, opener = f"http://127.0.0.1:{port}", urllib.request.build_opener(urllib.request.ProxyHandler({}))
            while server.poll() is None:
                with contextlib.suppress(OSError), opener.open(f"{url}/health"):
                    break
                time.sleep(0.2)
            yield url
        finally:
            server.kill()


def busy_s():
    """Of the machine, less the server's. A client's workers need not be waited for, so its own count can lack them."""
    machine, servers = psutil.cpu_times(), psutil.Process().children()
    return machine.user + machine.system - sum(sum(server.cpu_times()[:2]) for server in servers)


def cpu_s(command, folder):
    before = busy_s()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert not done.returncode, done.stdout + done.stderr
    return busy_s() - before, done.stdout


def ours(url, concurrency, requests, tokens):
    """Its figures, and the processor time and tokens of the whole command: the check pass and one round."""
    load = {"input_tokens": 64, "output_tokens": tokens, "requests": requests, "concurrency": concurrency}
    study = {"workload": {"url": url}, "load": load, "rounds": 1, "check_steps": 1, "candidates": []}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.yaml").write_text(json.dumps(study))
        seconds, printed = cpu_s([sys.executable, "-m", "harness", "run", "study.yaml", "--json"], folder)
    baseline = json.loads(printed)["baseline"]
    strained = any("bottleneck" in warning for warning in baseline["warnings"])
    return {**baseline["measures"], "strained": strained, "cpu_s": seconds, "tokens": 2 * requests * tokens}


def theirs(program, url, concurrency, requests, tokens):
    options = {
        "backend": f"kind=openai_http,target={url},request_format=/v1/completions",
        "profile": f"kind=concurrent,streams={concurrency}",
        "constraint": f"kind=max_requests,count={requests}",
        "tokenizer": f"kind=huggingface_auto,model={SMOLLM}",
        "data": f"kind=synthetic_text,prompt_tokens=64,output_tokens={tokens}",
        "seed": f"kind=static,value={random.randrange(10**6)}",  # or the server would have its prompts cached
        "output": "kind=json,path=report.json",
    }
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    with tempfile.TemporaryDirectory() as folder:
        seconds, _ = cpu_s([program, "run", *flags, "--disable-console"], folder)
        [metrics] = (run["metrics"] for run in json.loads(Path(folder, "report.json").read_text())["benchmarks"])
    return {
        "ttft_s": metrics["time_to_first_token_ms"]["successful"]["median"] / 1000,
        "tpot_s": metrics["inter_token_latency_ms"]["successful"]["median"] / 1000,
        "request_s": metrics["request_latency"]["successful"]["median"],
        "tokens_per_s": metrics["output_tokens_per_second"]["successful"]["mean"],
        "cpu_s": seconds,
        "tokens": requests * tokens,
    }


def known_times():
    with serving(*MOCK, "--ttft", "0.1", "--tpot", "0.02") as url:
        for concurrency in (1, 8, 256):
            found = ours(url, concurrency, max(8, 2 * concurrency), 64)
            ttft_ms, tpot = (found["ttft_s"] - 0.1) * 1000, found["tpot_s"] / 0.02 - 1
            strained = ", with the warning of a bottleneck" if found["strained"] else ""
            print(f"a mock, {concurrency} at a time: TTFT {ttft_ms:+.1f} ms, TPOT {tpot:+.2%}{strained}", flush=True)


def processor_time(clients):
    """From the difference between short and long replies, so that starting up does not count."""
    with serving(*MOCK, "--ttft", "0.02", "--tpot", "0.01") as url:
        for name, client in clients.items():
            short, long = (client(url, 32, 64, tokens) for tokens in (16, 800))
            each_s = (long["cpu_s"] - short["cpu_s"]) / (long["tokens"] - short["tokens"])
            print(f"{name}: {each_s * 1e6:.0f} µs of processor time for each streamed token", flush=True)


def own_times(log, requests):
    """The medians that llama-server logged for its last requests."""
    text = log.read_text(errors="replace")
    prompt, reply = (
        [float(ms) / 1000 for ms in re.findall(rf"{words} time = *([\d.]+) ms", text)[-requests:]]
        for words in ("prompt eval", "  eval")
    )
    whole = [first + rest for first, rest in zip(prompt, reply, strict=True)]
    return {
        "ttft_s": statistics.median(prompt),
        "tpot_s": statistics.median(reply) / (REPLY - 1),
        "request_s": statistics.median(whole),
        "tokens_per_s": REPLY / statistics.mean(whole),
    }


def real_server(clients, gguf):
    """A client that shares the cores slows the server itself, so each is also set against the server's own log."""
    runs = {name: [] for name in clients}
    command = ("llama-server", "-m", gguf, "-np", "1", "-t", "1", "-c", "512")
    with tempfile.NamedTemporaryFile() as log, serving(*command, log=log) as url:
        for name, client in [*clients.items()] * 3:
            runs[name].append((client(url, 1, 12, REPLY), own_times(Path(log.name), 12)))
    for measure in ("ttft_s", "tpot_s", "request_s", "tokens_per_s"):
        mine, peer = (statistics.median(seen[measure] for seen, _ in runs[name]) for name in clients)
        print(f"llama-server, {measure}: {mine:.4g} against GuideLLM's {peer:.4g} ({mine / peer - 1:+.1%})")
        mine, peer = (statistics.median(seen[measure] / own[measure] for seen, own in runs[name]) for name in clients)
        print(f"  over the server's own: {mine:.3f} against {peer:.3f} ({mine / peer - 1:+.1%})", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gguf", required=True, help="SmolLM2, from examples/serving/to_gguf.py")
    parser.add_argument("--guidellm", default="guidellm", help="Its program, which may be in another environment")
    given = parser.parse_args()
    clients = {"perfledger": ours, "GuideLLM": lambda *load: theirs(given.guidellm, *load)}
    known_times()
    processor_time(clients)
    real_server(clients, given.gguf)


if __name__ == "__main__":
    main()
