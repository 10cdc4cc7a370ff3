"""What all records share."""

import hashlib
import math
import re
from pathlib import PurePosixPath
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, PlainSerializer


class Record(BaseModel):
    # Fields' docstrings are the reference. Reading them is slow, so only the script that writes it turns that on.
    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_inf_nan="strings", defer_build=True)


class Stored(Record):
    """A record that is one file of a result."""

    sparse: ClassVar[bool] = True
    """Whether keys that have their default are left out. A default must then never change within a format version."""

    @property
    def path(self) -> str:
        """In the result's folder."""
        raise NotImplementedError


def _inside(path: str) -> str:
    if not path or PurePosixPath(path).is_absolute() or ".." in path.split("/") or re.search(r"[\\:\0]", path):
        raise ValueError("must be a path inside the result's folder")
    return path


Number = Annotated[float, PlainSerializer(lambda x: x if math.isfinite(x) else str(x), when_used="json")]
"""May be infinite or NaN, which strict JSON lacks: those are stored as the strings `inf` and `nan`."""

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
InnerPath = Annotated[str, AfterValidator(_inside)]
Settings = dict[str, JsonValue]


def slug(text: str) -> str:
    """A name that is safe in paths and addresses on every system, and differs for different texts."""
    plain = re.sub(r"[^a-z0-9]+", "-", text.lower())[:48].strip("-")
    return plain if plain == text and plain else f"{plain}-{digest(text)[:6]}".lstrip("-")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def as_typed(name: str) -> str:
    """A file's name may hold bytes that are no text. They are spelt out."""
    return name.encode(errors="backslashreplace").decode()
