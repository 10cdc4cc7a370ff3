"""All that knows about MkDocs. The pages themselves are plain values, which another builder can take from `export`."""

import contextlib
import functools
import logging
import os
import tempfile
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2

from harness.errors import InputError, JobError
from reportgen.cache import Cache
from reportgen.catalogue.reading import read_catalogue
from reportgen.pages.page import Page, Site
from reportgen.site import embeds
from reportgen.site.options import Options
from reportgen.site.rendering import Rendering
from reportgen.site.section import all_pages

log = logging.getLogger("mkdocs.plugins.perfledger")
STARTER = Path(__file__).parents[1] / "starter"
NOTICE = """This is not the latest release. <a href="{{ base_url }}/../"><strong>Go to the latest.</strong></a>
<script>fetch("{{ base_url }}/../versions.json").then(reply => reply.json()).then(versions => {
  if (!versions.some(version => version.aliases.length)) document.querySelector("[data-md-component=outdated]").remove()
})</script>"""
"""Until a version has an alias, none is the latest, and the notice would only lead back to its own page."""
CONFIG_NAMES = ("mkdocs.yml", "mkdocs.yaml")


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
    _prepare_docs(editor, request, site)
    pages = {f"{options.section}/{page.path}".lstrip("/"): page for page in all_pages(site)}
    _add_files(editor, pages)
    Rendering(pages, options.section).register(editor.config.plugins.events)


def _prepare_docs(editor: Any, request: Request, site: Site) -> None:
    """Drops results and notes, which lie in the docs folder but are sources, and fills the embeds of the rest."""
    folders = (*request.options.results, request.root / "docs" / "results", request.options.notes)
    sources = tuple(f"{folder}{os.sep}" for folder in folders)
    complain = log.info if request.lenient else log.warning
    real_folder = functools.cache(os.path.realpath)
    for file in list(editor._files.values()):
        if file.abs_src_path and f"{real_folder(file.abs_src_path.rpartition(os.sep)[0])}{os.sep}".startswith(sources):
            editor._files.maps[-1].pop(file.src_uri, None)  # gen-files has no call to drop a file
        elif file.is_documentation_page() and b"perfledger show:" in file.content_bytes:
            markdown = embeds.embed(site, file.content_string, file.src_uri, file.url, complain)
            with editor.open(file.src_uri, "w") as page:
                page.write(markdown)
            editor.set_edit_path(file.src_uri, file.src_uri)


def _add_files(editor: Any, pages: dict[str, Page]) -> None:
    """From memory, or straight from their place. `editor.open` would copy each through a temporary folder."""
    from mkdocs.structure.files import File, InclusionLevel

    for path, page in pages.items():
        source = {"abs_src_path": str(page.content)} if isinstance(page.content, Path) else {"content": page.encoded}
        unlisted = path.endswith(".md") and not page.label
        inclusion = InclusionLevel.NOT_IN_NAV if unlisted else InclusionLevel.UNDEFINED
        editor._files[path] = File.generated(editor.config, path, inclusion=inclusion, **source)


def find_config(root: Path) -> Path | None:
    for name in CONFIG_NAMES:
        if (root / name).is_file():
            return root.resolve() / name
    return None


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
def _config_file(root: Path) -> Iterator[Path]:
    """The project's, or else one for a site of nothing but results."""
    if config_file := find_config(root):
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
            "base.html": ("{% block outdated %}", f"{{% block outdated %}}{NOTICE}"),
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


def _check_generator(config: Any, config_file: Path) -> None:
    scripts = config.plugins["gen-files"].config.scripts if "gen-files" in config.plugins else []
    if not any(b"reportgen" in Path(script).read_bytes() for script in scripts):
        raise InputError(f"{config_file.name}: does not generate the result pages yet; run `reportgen init`")


def build(request: Request, site_dir: Path | None, *, strict: bool = False, version: str = "") -> Path:
    from mkdocs.commands.build import build as build_site
    from mkdocs.exceptions import MkDocsException

    with _config_file(request.root) as config_file:
        if not site_dir and not find_config(request.root):
            site_dir = request.root / "site"
        config = _load(config_file, site_dir=site_dir and str(site_dir.resolve()), strict=strict or None)
        target = Path(config.site_dir)
        _check_site_dir(target)
        _check_generator(config, config_file)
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
