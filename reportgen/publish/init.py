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


def _starter(name: str) -> str:
    return (STARTER / name).read_text("utf-8")


def _project_files(docs: str, requirement: str) -> dict[str, str]:
    files = {path: _starter(name) for path, name in FILES.items()}
    files[f"{docs}/.gen_pages.py"] = _starter("gen_pages.py")
    files["artifacts/.gitignore"] = "*\n!.gitignore\n"
    line = requirement or "# perfledger[measure] @ git+https://HOST/OWNER/perfledger@COMMIT"
    files["studies/requirements.txt"] = (
        f"# What the workflows install: perfledger, and whatever your workloads import.\n{line}\n"
    )
    return files


def _has_pages(docs: Path) -> bool:
    if not any(docs.glob("**/[!.]*.md")):
        return False
    return not all(page.is_relative_to(docs / "results") for page in docs.rglob("*.md"))


def _new_site_files(root: Path, docs: str) -> dict[str, str]:
    config = _starter("mkdocs.yml")
    if _has_pages(root / docs):
        config = config.replace("nav:\n  - Home: index.md\n  - Performance: performance/\n", "")
    files = {"mkdocs.yml": config, ".gitignore": "/site/\n"}
    if not (root / docs / "README.md").exists():
        files[f"{docs}/index.md"] = "# Performance\n\nSee [the results](performance/index.md).\n"
    return files


def init(root: Path) -> tuple[list[str], list[str]]:
    """Returns the files that were written, and what is left for the user to do."""
    config_file = find_config(root)
    docs, edited = "docs", None
    if config_file:
        docs, edited = with_our_lines(config_file)
    requirement = _requirement()
    wanted = _project_files(docs, requirement)
    if not config_file:
        wanted |= _new_site_files(root, docs)
    written = [path for path in wanted if not (root / path).exists()]
    for path in written:
        write_atomically(root / path, wanted[path])
    if config_file and edited:
        write_atomically(config_file.resolve(), edited)
        written.append(f"{config_file.name} (lines added)")
    steps = ["Measure the starter study: harness run studies/starter/study.yaml", "Read its pages: mkdocs serve"]
    if not requirement:
        steps.append("For CI, say where perfledger is installed from, in studies/requirements.txt")
    return written, steps
