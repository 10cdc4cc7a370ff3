"""What one run produced: `outputs/*.json`. Arrays and files lie beside these, named for their content."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, with_config

from harness.records.base import Number, Record

Blob = Annotated[str, Field(pattern=r"^[0-9a-f]{32}(\.[a-z0-9]+)?$")]


class Array(Record):
    blob: Blob
    shape: list[int]
    dtype: str
    """As the workload gave it. Frames are stored as uint8, or as float32 on a 0-255 scale."""


class Fingerprint(Record):
    shape: list[int]
    dtype: str
    sample: str
    """Its values at fixed places, in Base64. For frames there is a row for each, on a 0-255 scale."""
    sample_dtype: str
    finite: bool
    whole: str = ""
    """In the last step of a confirmation: all of a sound, or far more of a tensor."""
    rate: int = 0
    """In a timed run, a large array is judged by its sample."""


class Fingerprints(Record):
    """What a timed run keeps of each call, beside its tokens."""

    frames: list[Fingerprint] = Field(default_factory=list)
    tensors: dict[str, list[Fingerprint]] = Field(default_factory=dict)
    files: dict[str, list[Blob | None]] = Field(default_factory=dict)
    """None for a large file that a later step wrote over."""
    sounds: list[Fingerprint] = Field(default_factory=list)


@with_config(Record.model_config)
@dataclass(frozen=True, slots=True)
class Token:
    step: int
    ids: list[int]
    """One for each sequence in the batch."""
    margins: tuple[Number, ...] = ()
    """When forced: how far the logit of the token chosen lay above that of the reference's."""


class Mark(Record):
    """How many outputs of each kind came before a mark."""

    frames: int = 0
    tokens: int = 0
    tensors: dict[str, int] = Field(default_factory=dict)
    texts: dict[str, int] = Field(default_factory=dict)
    files: dict[str, int] = Field(default_factory=dict)
    labels: dict[str, int] = Field(default_factory=dict)
    sounds: int = 0


class Text(Record):
    text: str
    truth: str | None = None


class Sound(Record):
    """One clip."""

    samples: Array
    """Stored as float32, `[samples, channels]`, from -1 to 1."""
    rate: int
    truth: str | None = None


class Labels(Record):
    predicted: list[str]
    truth: list[str | None]
    sizes: list[int]
    """How many labels each item has, as a sentence has one for each word."""


class Rounding(Record):
    """Of a model's logits."""

    dtype: str
    step: float
    """One unit in the last place of a usual highest logit."""


class Reply(Record):
    """A server's, to the prompt with this number."""

    prompt: int
    pieces: list[str]
    """Its tokens, if the server names them, or else its chunks."""
    tokens: int
    likeliest: list[dict[str, Number]] = Field(default_factory=list)
    """For each token, the log-probabilities of the likeliest few."""
    failed: bool = False
    truth: str | None = None


class Outputs(Record):
    frames: list[Array] = Field(default_factory=list)
    sounds: list[Sound] = Field(default_factory=list)
    tokens: list[Token] = Field(default_factory=list)
    pieces: dict[int, str] = Field(default_factory=dict)
    """The text of each token id."""
    tensors: dict[str, list[Array]] = Field(default_factory=dict)
    files: dict[str, list[Blob]] = Field(default_factory=dict)
    scores: dict[str, list[Number]] = Field(default_factory=dict)
    score_sizes: dict[str, list[int]] = Field(default_factory=dict)
    """How many values each call gave."""
    texts: dict[str, list[Text]] = Field(default_factory=dict)
    replies: dict[str, list[Reply]] = Field(default_factory=dict)
    """`alone`, and `under load`."""
    answers: list[Reply] = Field(default_factory=list)
    """A server's, to the prompts that have a truth. These end where the model ends them."""
    labels: dict[str, Labels] = Field(default_factory=dict)
    cuts: list[int] = Field(default_factory=list)
    """The frames that start a picture or a clip of their own, where the layout says so."""
    steps: dict[str, list[int]] = Field(default_factory=dict)
    """In an accuracy run, by kind and name: the step that gave each tensor, file, text, label or sound."""
    inputs: list[int] = Field(default_factory=list)
    """In an accuracy run, which of the inputs of `probe.each` each step had."""
    repeated_inputs: int = 0
    """How many of those were equal to an earlier one, and gave its outputs."""
    overwritten: list[int] = Field(default_factory=list)
    """The inputs that a function of `harness.ab` changed."""
    logits: Array | None = None
    """In the baseline's first run, a sketch of each token's distribution."""
    rounding: Rounding | None = None
    divergences: list[tuple[int, int, int, Number, Number]] = Field(default_factory=list)
    """In the others: step, position and sequence, the KL divergence from that distribution, and how far the logit of
    the token chosen lies under the highest there."""
    loop_end: Mark = Mark()
    """What follows may rightly differ between runs of unlike lengths."""
    window: Mark | None = None
    resets: list[Mark] = Field(default_factory=list)
    fingerprints: Fingerprints = Fingerprints()

    @property
    def blobs(self) -> set[str]:
        arrays = [*self.frames, *(array for arrays in self.tensors.values() for array in arrays)]
        arrays += [sound.samples for sound in self.sounds]
        if self.logits:
            arrays.append(self.logits)
        return {array.blob for array in arrays} | {blob for blobs in self.files.values() for blob in blobs}
