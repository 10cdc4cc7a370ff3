"""Mutates valid inputs of our parsers. Anything but a result or a one-line InputError is a fault. Not part of CI."""

import argparse
import json
import random
import re
import shutil
import sys
import tempfile
import time
import traceback
from pathlib import Path

from conftest import ROOT
from importing.test_import import OWN

from harness.actions.profile import profile_trace
from harness.analysis.timing.requests import measures_of
from harness.analysis.verdict.decide import decide
from harness.errors import InputError
from harness.importers.reading import read_file
from harness.importers.results import Facts, results_of
from harness.present import profiles
from harness.records.run import Request
from harness.records.store import find_results
from harness.study.plan import read_plan
from harness.workloads.server import _request
from harness.workloads.serving.client import Exchange
from reportgen.catalogue.reading import read_catalogue
from reportgen.pages.page import Site
from reportgen.publish.config_edit import with_our_lines
from reportgen.site.options import Options
from reportgen.site.section import all_pages

VALUES = ["null", "0", "-1", "1e999", "1e300", "1e-320", "true", '""', '"x"', '"nan"', "[]", "{}", "[[]]", "9" * 30]
PIECES = [*VALUES, *"\n\r\t ,;:#'\"[]{}&*!|-\0é\ufeff", "\\ud800", "\\0"]
TRACE = [
    {"ph": "X", "cat": category, "name": name, "ts": 10 * at, "dur": 7, "pid": 1, "tid": at % 2}
    for at, (category, name) in enumerate(
        [("cpu_op", "aten::mm"), ("cuda_runtime", "cudaLaunchKernel"), ("kernel", "gemm"), ("kernel", "ncclAllReduce")]
    )
]
STREAM = [
    {"choices": [{"delta": {"role": "assistant", "content": ""}}]},
    {"choices": [{"delta": {"content": "a"}, "logprobs": {"content": [{"token": "a", "logprob": -1}]}}]},
    {"choices": [{"text": "b", "logprobs": {"tokens": ["b"], "top_logprobs": [{"b": -0.5}]}, "finish_reason": "stop"}]},
    {"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 2}},
]  # fmt: skip


def mutate(text, chance):
    for _ in range(chance.choice([1, 1, 2, 4])):
        start = chance.randrange(len(text) + 1)
        end = start + chance.choice([0, 1, 2, 8, 40])
        piece = chance.choice([*PIECES, text[chance.randrange(len(text) + 1) :][:30]])
        values = list(re.finditer(r'(?<=[:,\[]) ?("[^"]*"(?!:)|[\w.-]+|\[[^\[\]]*\])', text))
        if values and chance.random() < 0.7:  # a whole value, so that the syntax survives
            (start, end), piece = chance.choice(values).span(1), chance.choice(VALUES)
        text = text[:start] + piece + text[end:]
    return text


def build_pages(path):
    folder = next(parent for parent in path.parents if (parent / "result.json").exists())
    site = Site(read_catalogue([folder], folder), Options.read({}, folder / "mkdocs.yml"))
    return list(all_pages(site))


def read_reply(path):
    """In blocks that end anywhere, as a socket gives them."""
    body = path.read_bytes()
    exchange = Exchange(0, 0, 0, [(1 + at, body[at : at + 37]) for at in range(0, len(body), 37)], 200)
    return measures_of([Request(**_request(exchange, exchange.read(), 0))], {})


def targets(folder):
    def written(texts, suffix):
        for number, text in enumerate(texts):
            path = folder / f"{len(list(folder.iterdir()))}-{number}{suffix}"
            path.write_text(text if isinstance(text, str) else json.dumps(text))
            yield path

    examples, formats, imports = (
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.gguf"))
        for name in ("examples", "tests/formats", "tests/imports")
    )
    stream = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in STREAM) + "data: [DONE]\n\n"
    tables = ["Title\nstep;phase;step_ms;decode (ms)\n0;warmup;9,5;1\n1;steady;1.204,5;2\n", "name,ttft_ms\na,1\nb,2\n"]
    reports = ["Start (ns),Duration (ns),Name\n1,5,a\n9,2,b\n", "Total Time (ns),Instances,Name\n50,2,a\n"]
    return {
        "study": (list(examples.glob("*/study.yaml")), lambda path: read_plan(path, candidates_required=False)),
        "import": (
            [*written([*(content for content, _ in OWN.values()), *tables], ".txt"), *imports.glob("[a-z]*.*")],
            lambda path: [decide(result) for result in results_of(read_file(path), Facts())],
        ),
        "trace": (
            [*written([{"traceEvents": TRACE}], ".json"), *written(reports, ".csv")],
            lambda path: profiles.bottleneck_rows(profile_trace(path, None, "").profiles[0]),
        ),
        "stream": (list(written([stream], ".txt")), read_reply),
        "mkdocs": (list(written(["site_name: a\nplugins: [search]\nnav:\n- a.md\nwatch:\n"], ".yml")), with_our_lines),
        "result": ([file for result in find_results(formats) for file in result.rglob("*.json")], build_pages),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parsers", nargs="*", help="by default all")
    parser.add_argument("--seconds", type=float, default=60, help="for each parser")
    parser.add_argument("--seed", type=int, default=0)
    arguments, faults = parser.parse_args(), set()
    with tempfile.TemporaryDirectory() as folder:
        for name, (files, read) in targets(Path(folder)).items():
            if arguments.parsers and name not in arguments.parsers:
                continue
            chance, deadline, tries = random.Random(arguments.seed), time.monotonic() + arguments.seconds, 0
            while time.monotonic() < deadline:
                tries += 1
                path = chance.choice(sorted(files))
                original = path.read_text("utf-8")
                path.write_text(text := mutate(original, chance), "utf-8")
                try:
                    read(path)
                except InputError:
                    pass
                except Exception as error:
                    ours = [
                        frame for frame in traceback.extract_tb(error.__traceback__) if ".venv" not in frame.filename
                    ]
                    if (place := f"{ours[-1].filename}:{ours[-1].lineno}") not in faults:
                        faults.add(place)
                        at = next((i for i, (a, b) in enumerate(zip(original, text, strict=False)) if a != b), 0)
                        print(f"{place}: {error!r:.120}\n  {path.name}: {text[max(at - 40, 0) : at + 40]!r}")
                path.write_text(original, "utf-8")
            print(f"{name}: {tries:,} inputs", flush=True)
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
