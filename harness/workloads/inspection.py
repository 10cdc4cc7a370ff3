"""Finds out what kind of model a name stands for, and what this machine can run it with. It loads no weights."""

from __future__ import annotations

import importlib.util
import json
import os
import shutil
from pathlib import Path
from typing import Any

PACKAGES = ("torchao", "onnxruntime", "onnxscript", "flash_attn", "sageattention", "triton")
ENDINGS = {
    "ForSequenceClassification": "text-classification",
    "ForTokenClassification": "token-classification",
    "ForImageClassification": "image-classification",
    "ForCTC": "speech-recognition-ctc",
}


def _file(model: str, name: str, revision: str | None) -> Any:
    """None if the model has none of that name."""
    from transformers.utils import cached_file

    try:
        return json.loads(Path(cached_file(model, name, revision=revision)).read_bytes())
    except (OSError, TypeError):  # a folder without it gives None
        return None


def _pooling(model: str, revision: str | None) -> str | None:
    """As sentence-transformers has it."""
    if not (modes := _file(model, "1_Pooling/config.json", revision)):
        return None
    return "first" if modes.get("pooling_mode_cls_token") else "last" if modes.get("pooling_mode_lasttoken") else "mean"


def _task(config: Any) -> str | None:
    from transformers.models.auto import modeling_auto

    architecture = (config.architectures or [""])[0]
    if task := next((task for ending, task in ENDINGS.items() if architecture.endswith(ending)), None):
        return task
    if config.model_type in modeling_auto.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING_NAMES:
        return "speech-recognition"
    if config.is_encoder_decoder or not architecture.endswith(("Model", "ForMaskedLM")):
        return None
    return (
        "text-embedding"
        if hasattr(config, "vocab_size")
        else "image-embedding"
        if hasattr(config, "num_channels")
        else None
    )


def default_study(model: str, revision: str | None) -> dict[str, Any]:
    """The workload and the settings with which its library runs it by default. transformers keeps the weights' type."""
    import transformers
    from transformers.models.auto import modeling_auto

    if not _file(model, "config.json", revision):
        if parts := _file(model, "model_index.json", revision):
            return {"workload": "diffusers", "settings": {}, "takes_prompts": any("text_encoder" in n for n in parts)}
        raise ValueError("has no config.json or model_index.json that can be reached; check its name, and your access")
    config, pooling = transformers.AutoConfig.from_pretrained(model, revision=revision), _pooling(model, revision)
    settings = {"dtype": str(config.dtype or "float32").removeprefix("torch.")}
    architecture = (config.architectures or [config.model_type])[0]
    if pooling:
        return {"workload": "transformers-task", "settings": {"task": "text-embedding", "pooling": pooling, **settings}}
    if architecture in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values():
        return {"workload": "transformers", "settings": settings}
    if task := _task(config):
        return {"workload": "transformers-task", "settings": {"task": task, **settings}}
    raise ValueError(f"is a {architecture}, for which there is no built-in workload; write a study with `search`")


def abilities() -> dict[str, Any]:
    """The best device, and the packages and features that are there."""
    import torch

    has = [name for name in PACKAGES if importlib.util.find_spec(name)]
    device = torch.accelerator.current_accelerator().type if torch.accelerator.is_available() else "cpu"
    if shutil.which(os.environ.get("CXX", "c++")) and (device in ("cpu", "mps") or "triton" in has):
        has.append("compiler")
    if device == "cuda" and not torch.version.hip:
        has += [
            name
            for name, least in (("ampere", (8, 0)), ("float8", (8, 9)))
            if torch.cuda.get_device_capability() >= least
        ]
    if (
        "onnxruntime" in has
        and "CUDAExecutionProvider" in importlib.import_module("onnxruntime").get_available_providers()
    ):
        has.append("onnxruntime-gpu")
    return {"device": device, "has": has}


def generate(probe: Any, *, model: str | None, revision: str | None) -> None:
    """A workload, so that it runs in the study's interpreter."""
    probe.resolved(found=json.dumps(abilities() | (default_study(model, revision) if model else {})))
    for _ in probe.steps():
        pass
