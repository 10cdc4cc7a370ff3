"""`workload: transformers-task`: classifiers, embedders and speech recognition. One step is one batch."""

from __future__ import annotations

import functools
import hashlib
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from .items import Item, built_in_items, label_number, read_items
from .onnx_export import in_onnx_runtime
from .quantization import quantize_layers


class Task(NamedTuple):
    medium: str
    loader: str
    """A class of transformers."""
    output: str


TASKS = {
    "text-classification": Task("text", "AutoModelForSequenceClassification", "logits"),
    "token-classification": Task("text", "AutoModelForTokenClassification", "logits"),
    "text-embedding": Task("text", "AutoModel", "embedding"),
    "image-classification": Task("image", "AutoModelForImageClassification", "logits"),
    "image-embedding": Task("image", "AutoModel", "embedding"),
    "speech-recognition": Task("audio", "AutoModelForSpeechSeq2Seq", "transcript"),
    "speech-recognition-ctc": Task("audio", "AutoModelForCTC", "transcript"),
}
PROCESSORS = {"text": "AutoTokenizer", "image": "AutoImageProcessor", "audio": "AutoProcessor"}
RUNTIMES = ("torch", "onnx", "onnx-int8")
LONGEST = 512
"""In tokens, for a tokenizer that states no length."""


def _picture(item: Item) -> Any:
    from PIL import Image

    picture = Image.open(item.input).convert("RGB")
    if not item.crop:
        return picture
    margins = [random.Random(f"{item.crop} {side}").uniform(0, 0.25) for side in range(4)]
    width, height = picture.size
    return picture.crop((margins[0] * width, margins[1] * height, (1 - margins[2]) * width, (1 - margins[3]) * height))


def _samples(item: Item, rate: int) -> Any:
    import av
    import numpy as np

    resampler = av.AudioResampler("flt", "mono", rate)
    with av.open(item.input) as file:
        frames = [part for frame in [*file.decode(audio=0), None] for part in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def _prepare(processor: Any, medium: str, batch: list[Item]) -> dict[str, Any]:
    if medium == "image":
        return dict(processor(list(map(_picture, batch)), return_tensors="pt"))
    if medium == "audio":
        extractor = processor.feature_extractor
        sounds = [_samples(item, extractor.sampling_rate) for item in batch]
        padding = "max_length" if hasattr(extractor, "n_samples") else True
        return dict(extractor(sounds, sampling_rate=extractor.sampling_rate, padding=padding, return_tensors="pt"))
    texts, seconds = [item.input for item in batch], [item.second for item in batch]
    longest = processor.model_max_length if processor.model_max_length < 10**6 else LONGEST
    options = {"padding": True, "truncation": True, "max_length": longest, "return_tensors": "pt"}
    return dict(processor(texts, seconds if any(seconds) else None, **options))


def _pooled(hidden: Any, mask: Any, pooling: str) -> Any:
    if hidden.ndim == 4:  # a convolution's channels
        return hidden.mean((2, 3))
    if pooling == "first":
        return hidden[:, 0]
    if mask is None:
        return hidden.mean(1)
    mask = mask.to(hidden.device)
    if pooling == "last":
        return hidden[range(len(hidden)), mask.cumsum(1).argmax(1)]
    return (hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def _in_torch(module: Any, device: str, compile: bool | str, *, channels_last: bool) -> Callable[..., Any]:
    import torch

    if channels_last:
        module.to(memory_format=torch.channels_last)
    run = torch.compile(module, mode=None if compile is True else compile, dynamic=True) if compile else module

    def forward(**inputs: Any) -> Any:
        moved = {name: x.to(device, module.dtype if x.is_floating_point() else None) for name, x in inputs.items()}
        return run(**moved)[0]

    return forward


def generate(
    probe: Any,
    *,
    model: str,
    task: str,
    revision: str | None = None,
    inputs: str | None = None,
    batch_size: int = 1,
    pooling: str = "mean",
    device: str = "cpu",
    dtype: str = "float32",
    attention: str | None = None,
    channels_last: bool = False,
    compile: bool | str = False,
    quantize: str | None = None,
    runtime: str = "torch",
) -> None:
    """A step prepares a batch and runs the model on it. Those are the stages `prepare` and `model`.

    `task` is `text-classification`, `token-classification`, `text-embedding`, `image-classification`,
    `image-embedding`, `speech-recognition` or `speech-recognition-ctc`. `inputs` names
    [a file](tuning.md#input-files); without one there are built-in texts, pictures and speech. The output is the
    tensor `logits`, with the score `accuracy` if inputs have a truth; the tensor `embedding`; or the text `transcript`.
    `pooling` makes the embedding: `mean`, `first` or `last`. `runtime` is `torch`, `onnx` or `onnx-int8`. The last two
    need onnxruntime and onnxscript, and take no other setting of speed. Where a model has a decoder, `runtime` and
    `compile` apply to its encoder. The other settings are as for `transformers`.
    """
    import torch
    import transformers

    for name, value, known in (
        ("task", task, TASKS),
        ("runtime", runtime, RUNTIMES),
        ("pooling", pooling, ("mean", "first", "last")),
    ):
        if value not in known:
            raise ValueError(f"{name} cannot be {value!r}; use one of {', '.join(known)}")
    if runtime != "torch" and (dtype != "float32" or attention or channels_last or compile or quantize):
        raise ValueError("ONNX Runtime takes the model as it is, in float32; remove the other settings of speed")
    medium, loader, output = TASKS[task]
    items = read_items(Path(inputs), medium) if inputs else built_in_items(medium)
    transformers.utils.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(model, revision=revision)
    processor = getattr(transformers, PROCESSORS[medium]).from_pretrained(model, revision=revision)
    has_decoder = task == "speech-recognition"
    is_labelled = task in ("text-classification", "image-classification") and items[0].truth is not None
    truths = {item: label_number(item, config.id2label) for item in items if is_labelled and config.num_labels > 1}

    @functools.cache
    def network() -> Any:
        options = {"revision": revision, "dtype": getattr(torch, dtype), "attn_implementation": attention}
        return getattr(transformers, loader).from_pretrained(model, **options)

    def module() -> Any:
        return network().get_encoder() if has_decoder else network()

    if runtime == "torch":
        probe.resolved(**quantize_layers([network()], quantize, device))
        forward = _in_torch(module().to(device), device, compile, channels_last=channels_last)
        has_filters = any(weight.ndim == 4 for weight in network().parameters())
        probe.resolved(attention=network().config._attn_implementation, channels_last=channels_last and has_filters)
    else:
        example = _prepare(processor, medium, (items * 2)[:2])
        name = hashlib.sha256(ascii((model, revision, task)).encode()).hexdigest()[:12]
        forward = in_onnx_runtime(module, example, name, device, int8=runtime == "onnx-int8")
    if has_decoder:
        network().to(device)

    with torch.no_grad():
        for batch in probe.each([items[start : start + batch_size] for start in range(0, len(items), batch_size)]):
            with probe.stage("prepare"):
                prepared = _prepare(processor, medium, batch)
            with probe.stage("model"):
                result = forward(**prepared)
                if has_decoder:
                    result = network().generate(encoder_outputs=transformers.modeling_outputs.BaseModelOutput(result))
            probe.requests(len(batch))
            if output == "embedding":
                probe.tensor(output, _pooled(result, prepared.get("attention_mask"), pooling))
            elif output == "transcript":
                tokens = result if has_decoder else result.argmax(-1)
                texts = processor.batch_decode(tokens, skip_special_tokens=has_decoder)
                probe.text(output, texts, None if items[0].truth is None else [item.truth for item in batch])
            else:  # a lone score is the odds of yes, against no
                probe.tensor(output, torch.nn.functional.pad(result, (1, 0)) if config.num_labels == 1 else result)
            if truths:
                probe.labels("accuracy", result.argmax(-1), truth=[truths[item] for item in batch])
