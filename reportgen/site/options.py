"""The site's settings: `extra.perfledger` in `mkdocs.yml`."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import Field, PrivateAttr, ValidationError

from harness.errors import InputError, suggest
from harness.project import docs_folder
from harness.records.base import Record, Settings


class Options(Record):
    """Paths start at the folder of `mkdocs.yml`. In the defaults, `docs` stands for its `docs_dir`."""

    results: list[Path] = Field(default=[Path("docs/results")])
    """Folders of kept results."""
    artifacts: list[Path] = Field(default=[Path("artifacts")])
    """Folders of fresh results. A deploy leaves them out unless told."""
    notes: Path = Path("docs/model-notes")
    """Your own prose for model cards: `ORGANISATION/NAME.md` or `NAME.md` for each model."""
    templates: Path = Path("docs/.templates")
    """A template here replaces the built-in one of the same name."""
    section: str = Field(default="performance", pattern=r"^[\w-]*$")
    """The folder of the site that the pages go to."""
    defaults: dict[str, Settings] = Field(default_factory=dict)
    """For a study or a model, the settings that your project ships as its default. `reportgen check` tests them."""
    results_branch: str = "perfledger-results"
    """The branch of results that CI measured. A deploy shows them too."""
    budget_mb: float = Field(default=500, gt=0)
    """A deploy warns when all versions together pass this size."""
    _docs: Path = PrivateAttr(Path("docs"))

    @property
    def docs(self) -> Path:
        return self._docs

    @classmethod
    def read(cls, extra: Mapping[str, object], config_file: Path) -> "Options":
        try:
            options = cls.model_validate(extra.get("perfledger") or {})
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(["extra", "perfledger", *map(str, first["loc"])])
            if first["type"] == "extra_forbidden":
                problem = f"unknown key; {suggest(first['loc'][0], cls.model_fields)}"
            else:
                problem = f"{first['msg']}; correct it"
            raise InputError(f"{config_file}: {place}: {problem}") from None
        here, docs = config_file.parent, docs_folder(config_file)
        top = next((folder for folder in (here, *here.parents[:1]) if (folder / ".git").exists()), here)

        def places(name: str, path: Path) -> list[Path]:
            """A default is also looked for at the top of the repository, where the harness may have been run."""
            if name in options.model_fields_set:
                return [here / path]
            in_site = docs.joinpath(*path.parts[1:]) if path.parts[0] == "docs" else here / path
            return list(dict.fromkeys([in_site, here / path, top / path]))

        update: dict[str, object] = {}
        for name in ("results", "artifacts"):
            update[name] = [place for path in getattr(options, name) for place in places(name, path)]
        for name in ("notes", "templates"):
            update[name] = max(places(name, getattr(options, name)), key=Path.is_dir)
        options._docs = docs.resolve()
        return options.model_copy(update=update)
