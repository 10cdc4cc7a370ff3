"""All that knows about MkDocs. The pages themselves are plain values, which another builder can take from `export`."""

import contextlib
import dataclasses
import logging
import os
import posixpath
import socket
import tempfile
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import jinja2

from harness.errors import InputError, JobError
from harness.project import CONFIG_NAMES, find_config
from harness.records.store import find_results
from reportgen.cache import Cache
from reportgen.catalogue.reading import read_catalogue
from reportgen.pages.page import Page, Site
from reportgen.site.embeds import Embeds
from reportgen.site.export import exported_to
from reportgen.site.options import Options
from reportgen.site.rendering import Rendering
from reportgen.site.section import all_pages
from reportgen.site.watching import watch

log = logging.getLogger("mkdocs.plugins.perfledger")
STARTER = Path(__file__).parents[1] / "starter"
NOTICE = """This is not the latest release. <a href="{{ base_url }}/../"><strong>Go to the latest.</strong></a>
<script>fetch("{{ base_url }}/../versions.json").then(reply => reply.json()).then(versions => {
  if (!versions.some(version => version.aliases.length)) document.querySelector("[data-md-component=outdated]").remove()
})</script>"""
"""Until a version has an alias, none is the latest, and the notice would only lead back to its own page."""
SAME_PAGE = """<script>addEventListener("click", event => {
  const link = event.target.closest(".md-version__link"), base = new URL("{{ base_url }}/", location).pathname
  if (!link) return
  event.preventDefault(), event.stopPropagation()
  const same = new URL(location.pathname.slice(base.length), link.href)
  fetch(same, {method: "HEAD"}).then(reply => location.assign(reply.ok ? same : link.href))
}, true)</script>"""
"""The theme stays on the page across versions only with a sitemap, which needs a `site_url`."""


@dataclass
class Request:
    """What a `reportgen` command asks of a build, beyond `mkdocs.yml`."""

    options: Options
    root: Path
    previous: tuple[str, str] | None = None
    lenient: bool = False
    """Other results than the project's own are shown, so its pages may name studies that are not there."""
    site: Site | None = field(default=None, init=False)


_request: ContextVar[Request | None] = ContextVar("request", default=None)
_cache = Cache()


def add_pages() -> None:
    from mkdocs.exceptions import PluginError
    from mkdocs_gen_files.editor import FilesEditor

    editor = FilesEditor.current()
    config_file = Path(editor.config.config_file_path).resolve()
    try:
        request = _request.get() or Request(Options.read(editor.config.extra, config_file), config_file.parent)
        _add_pages(editor, request)
    except JobError as error:
        if _request.get():
            raise
        raise PluginError(str(error)) from None


def _add_pages(editor: Any, request: Request) -> None:
    options = request.options
    _cache.begin_build()
    catalogue = read_catalogue([*options.results, *options.artifacts], request.root, _cache)
    for problem in catalogue.damaged:
        log.warning(problem)
    site = Site(catalogue, options, editor.config.use_directory_urls, request.previous, _cache)
    request.site = site
    _drop_sources(editor, options)
    complain = log.info if request.lenient else log.warning
    embeds = Embeds(site, request.root, complain)
    for file in editor._files.values():
        if file.is_documentation_page() and b"perfledger show:" in file.content_bytes:
            embeds.check(file.content_string, file.src_uri)
    pages = {f"{options.section}/{page.path}".lstrip("/"): page for page in all_pages(site)}
    _add_files(editor, _without_clashes(editor, pages, options.section))
    Rendering(pages, options.section).register(editor.config.plugins.events)
    editor.config.plugins.events["serve"].append(partial(watch, catalogue, request.root))
    editor.config.plugins.events["post_page"].insert(0, embeds.on_post_page)  # before any plugin that strips comments


def _drop_sources(editor: Any, options: Options) -> None:
    """Results and notes may lie in the docs folder, but are no pages. A page of the user's beside them stays."""
    docs = Path(editor.config.docs_dir).resolve()
    sources = {os.path.relpath(options.notes.resolve(), docs).replace(os.sep, "/")}
    for kept in filter(Path.is_dir, {*options.results, docs / "results"}):
        inside = os.path.relpath(kept.resolve(), docs).replace(os.sep, "/")
        for folder in os.scandir(kept):
            if folder.is_dir() and (folder.name.startswith(".") or find_results(Path(folder))):
                sources.add(posixpath.normpath(f"{inside}/{folder.name}"))
    depths = {source.count("/") + 1 for source in sources}
    own = editor._files.maps[-1]  # gen-files has no call to drop a file
    for path in [path for path in own if any("/".join(path.split("/")[:depth]) in sources for depth in depths)]:
        del own[path]


def _without_clashes(editor: Any, pages: dict[str, Page], section: str) -> dict[str, Page]:
    """A file of the user's own stays, and is named. One that `reportgen export` wrote is ours."""
    folder = Path(editor.config.docs_dir, section)
    exported = {f"{section}/{path}".lstrip("/") for path in exported_to(folder)}
    own = {
        file.dest_uri: path
        for path, file in editor._files.maps[-1].items()
        if path not in exported and not file.generated_by
    }
    for path in [path for path in pages if path.endswith(".md")]:
        if taken := own.get(f"{path.removesuffix('.md')}.html") or own.get(f"{path.removesuffix('.md')}/index.html"):
            log.warning(
                f"{taken}: has the address of one of perfledger's pages; set another `extra.perfledger.section`"
            )
            pages[path] = dataclasses.replace(pages[path], content=editor._files[taken].content_string, is_html=False)
            editor._files.maps[-1].pop(taken)
    return pages


def _add_files(editor: Any, pages: dict[str, Page]) -> None:
    """From memory, or straight from their place. `editor.open` would copy each through a temporary folder."""
    from mkdocs.structure.files import File, InclusionLevel

    for path, page in pages.items():
        source = {"abs_src_path": str(page.content)} if isinstance(page.content, Path) else {"content": page.encoded}
        unlisted = path.endswith(".md") and not page.label
        inclusion = InclusionLevel.NOT_IN_NAV if unlisted else InclusionLevel.UNDEFINED
        editor._files[path] = File.generated(editor.config, path, inclusion=inclusion, **source)


def _one_line(message: str) -> str:
    return " ".join(message.split())


def _load(config_file: Path, **overrides: Any) -> Any:
    os.environ.update(NO_MKDOCS_2_WARNING="1", DISABLE_MKDOCS_2_WARNING="true")
    from mkdocs.config import load_config
    from mkdocs.exceptions import MkDocsException

    logging.basicConfig(level=logging.WARNING, format="warning: %(message)s")
    try:
        return load_config(str(config_file), **overrides)
    except MkDocsException as error:
        raise InputError(f"{config_file.name}: {_one_line(error.message)}") from None


def _read_options(config_file: Path) -> Options:
    from mike.mkdocs_utils import RoundTripLoader  # reads any tag, and loads no plugin
    from mkdocs.exceptions import MkDocsException
    from mkdocs.utils.yaml import yaml_load

    try:
        with config_file.open("rb") as file:
            config = yaml_load(file, RoundTripLoader)
    except MkDocsException as error:
        raise InputError(f"{config_file.name}: {_one_line(error.message)}") from None
    return Options.read(config.get("extra") or {}, config_file)


def read_request(root: Path, results: list[Path] | None = None) -> Request:
    """The project's options. `results` replaces its folders of results."""
    for folder in results or []:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder; name a result, or a folder of results")
    if config_file := find_config(root):
        options = _read_options(config_file)
    else:
        options = Options.read({"perfledger": {"section": ""}}, root.resolve() / CONFIG_NAMES[0])
    if results:
        options = options.model_copy(update={"results": [folder.resolve() for folder in results], "artifacts": []})
    return Request(options, root.resolve(), lenient=bool(results))


@contextlib.contextmanager
def _config_file(config_file: Path | None) -> Iterator[Path]:
    """The project's, or else one for a site of nothing but results."""
    if config_file:
        yield config_file
        return
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "docs").mkdir()
        Path(folder, "gen_pages.py").write_bytes((STARTER / "gen_pages.py").read_bytes())
        Path(folder, "mkdocs.yml").write_text(
            f"INHERIT: '{(STARTER / 'mkdocs.yml').as_posix()}'\nnav: null\nwatch: []\n"
            "plugins: [search, {gen-files: {scripts: [gen_pages.py]}}, literate-nav]\n"
        )
        yield Path(folder, "mkdocs.yml")


def _as_version(config: Any, version: str) -> None:
    """Turns on the version selector, and the notice that Material shows on any version but `latest`."""
    config.extra["version"] = {
        "provider": "mike",
        "default": "latest",
        "alias": True,
        **config.extra.get("version", {}),
    }
    if config.site_url:
        config.site_url = f"{config.site_url.rstrip('/')}/{version}/"

    def add_notice(environment: jinja2.Environment, **_: object) -> jinja2.Environment:
        """Fills the theme's empty block, so that the user needs no override, and one that they have still wins."""
        assert environment.loader
        edits = {
            "base.html": (
                "{% block outdated %}",
                f"{{% block outdated %}}{NOTICE}{'' if config.site_url else SAME_PAGE}",
            ),
            # As the theme has it, this script throws, because the address is relative.
            "partials/javascripts/outdated.html": ('URL("{{ base_url }}")', 'URL("{{ base_url }}", location)'),
        }
        edited = {}
        for name, (old, new) in edits.items():
            with contextlib.suppress(jinja2.TemplateNotFound):  # another theme
                template = environment.loader.get_source(environment, name)[0]
                edited[name] = template.replace(old, new)
        environment.loader = jinja2.ChoiceLoader([jinja2.DictLoader(edited), environment.loader])
        return environment

    config.plugins.events["env"].append(add_notice)


def _check_site_dir(target: Path) -> None:
    if not target.exists() or (target / "sitemap.xml").exists():
        return
    if target.is_file() or any(target.glob("[!.]*")):
        raise InputError(
            f"{target}: holds files that are not a built site, and would be emptied; choose another --site-dir"
        )


def _generates_pages(config: Any) -> bool:
    scripts = config.plugins["gen-files"].config.scripts if "gen-files" in config.plugins else []
    return any(b"reportgen" in Path(script).read_bytes() for script in scripts)


def serve(request: Request, port: int, *, open_browser: bool) -> None:
    """A site that `reportgen init` has not set up is left alone, and only the results are shown."""
    from mkdocs.commands.serve import serve as serve_site

    own = find_config(request.root)
    if own and not _generates_pages(_load(own)):
        own, request.options = None, request.options.model_copy(update={"section": ""})
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        raise InputError(f"port {port} is in use; choose another with --port")
    watched = [folder for folder in (*request.options.results, *request.options.artifacts) if folder.is_dir()]
    print(f"The results will be at http://127.0.0.1:{port}/{request.options.section}. Stop with Ctrl-C.", flush=True)
    with _config_file(own) as config_file:
        _load(config_file)  # which words any fault of it
        _request.set(request)
        watch = list(map(str, watched))
        serve_site(str(config_file), watch=watch, open_in_browser=open_browser, dev_addr=f"127.0.0.1:{port}")


def build(request: Request, site_dir: Path | None, *, strict: bool = False, version: str = "") -> Path:
    from mkdocs.commands.build import build as build_site
    from mkdocs.exceptions import MkDocsException

    with _config_file(find_config(request.root)) as config_file:
        if not site_dir and not find_config(request.root):
            site_dir = request.root / "site"
        config = _load(config_file, site_dir=site_dir and str(site_dir.resolve()), strict=strict or None)
        target = Path(config.site_dir)
        _check_site_dir(target)
        if not _generates_pages(config):
            raise InputError(f"{config_file.name}: does not generate the result pages yet; run `reportgen init`")
        if version:
            _as_version(config, version)
        token = _request.set(request)
        config.plugins.on_startup(command="build", dirty=False)
        try:
            build_site(config)
        except MkDocsException as error:
            raise JobError(f"the site was not built: {_one_line(error.message)} Fix what is named above") from None
        finally:
            config.plugins.on_shutdown()
            _request.reset(token)
        return target
