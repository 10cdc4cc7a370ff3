"""Sets a repository up. It adds files and lines, and never changes or removes one of the user's."""

import json
from importlib import metadata
from pathlib import Path

from harness.records.store import write_atomically
from reportgen.publish.config_edit import with_our_lines
from reportgen.site.builder import STARTER, find_config

FILES = {
    "studies/study.schema.json": "study.schema.json",
    "studies/starter/study.yaml": "study.yaml",
    "studies/starter/workload.py": "workload.py",
    ".github/workflows/perf-pull-request.yml": "perf-pull-request.yml",
    ".github/workflows/perf-publish.yml": "perf-publish.yml",
    ".github/workflows/perf-gpu.yml": "perf-gpu.yml",
}


def _requirement() -> str:
    """How CI can install the perfledger that is running now. Its bare name could find a stranger's package."""
    origin = metadata.distribution("perfledger").read_text("direct_url.json") or "{}"
    facts = json.loads(origin)
    if "vcs_info" in facts and facts["url"].startswith("https://") and "@" not in facts["url"]:
        return f"perfledger[measure] @ git+{facts['url']}@{facts['vcs_info']['commit_id']}"
    return ""


def init(root: Path) -> tuple[list[str], list[str]]:
    """Returns the files that were written, and what is left for the user to do."""
    config_file = find_config(root)
    docs, edited = "docs", None
    if config_file:
        docs, edited = with_our_lines(config_file)
    wanted = {path: (STARTER / name).read_text("utf-8") for path, name in FILES.items()}
    wanted |= {
        f"{docs}/.gen_pages.py": (STARTER / "gen_pages.py").read_text("utf-8"),
        "artifacts/.gitignore": "*\n!.gitignore\n",
    }
    requirement = _requirement()
    wanted["studies/requirements.txt"] = (
        "# What the workflows install: perfledger, and whatever your workloads import.\n"
        + (requirement or "# perfledger[measure] @ git+https://HOST/OWNER/perfledger@COMMIT")
        + "\n"
    )
    if not config_file:
        wanted["mkdocs.yml"] = (STARTER / "mkdocs.yml").read_text("utf-8")
        if any((root / docs).glob("**/[!.]*.md")) and not all(
            p.is_relative_to(root / docs / "results") for p in (root / docs).rglob("*.md")
        ):
            wanted["mkdocs.yml"] = wanted["mkdocs.yml"].replace(
                "nav:\n  - Home: index.md\n  - Performance: performance/\n", ""
            )
        wanted[".gitignore"] = "/site/\n"
        if not (root / docs / "README.md").exists():
            wanted[f"{docs}/index.md"] = "# Performance\n\nSee [the results](performance/index.md).\n"
    written = [path for path in wanted if not (root / path).exists()]
    for path in written:
        write_atomically(root / path, wanted[path])
    if config_file and edited:
        write_atomically(config_file.resolve(), edited)
        written.append(f"{config_file.name} (lines added)")
    steps = ["Measure the starter study: harness run studies/starter/study.yaml", "Read its pages: mkdocs serve"]
    steps += [] if requirement else ["For CI, say where perfledger is installed from, in studies/requirements.txt"]
    return written, steps
