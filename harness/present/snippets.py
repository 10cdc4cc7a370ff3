"""A few lines of Python that run a model as a built-in workload did, without perfledger."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from harness.workloads.diffusion import TORCH_KERNELS
from harness.workloads.quantization import CONFIGS, OPTIONS

Given = Mapping[str, Any]
"""The workload's keywords, with its defaults."""
CALL = ("prompt", "negative_prompt", "num_inference_steps", "guidance_scale", "height", "width", "num_frames")
PROMPT = "The three primary colours are"


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _keywords(**values: object) -> list[str]:
    return [f"{name}={_literal(value)}" for name, value in values.items() if value is not None]


def _attribute(owner: str, name: object) -> str:
    """A result may come from someone else, so only a plain name is written as code."""
    return f"{owner}.{name}" if str(name).isidentifier() else f"getattr({owner}, {_literal(str(name))})"


def _compiled(module: str, mode: object) -> str:
    arguments = [f"{module}.forward", *_keywords(mode=None if mode is True else mode)]
    return f"{module}.forward = torch.compile({', '.join(arguments)})"


def _quantized(module: str, scheme: str) -> str:
    options = ", ".join(_keywords(**OPTIONS.get(scheme, {})))
    return f"quantization.quantize_({module}, {_attribute('quantization', CONFIGS.get(scheme, scheme))}({options}))"


def _with_kernel(kernel: str | None, line: str) -> list[str]:
    if not kernel:
        return [line]
    backend = _attribute("torch.nn.attention.SDPBackend", str(kernel).upper())
    return [f"with torch.nn.attention.sdpa_kernel({backend}):", f"    {line}"]


def _transformers(given: Given) -> tuple[list[str], list[str]]:
    imports = ["import torch", "from transformers import AutoModelForCausalLM, AutoTokenizer"]
    source, device = ["name", *_keywords(revision=given.get("revision"))], given.get("device", "cpu")
    loading = [*source, f"dtype={_attribute('torch', given.get('dtype', 'float32'))}"]
    loading += _keywords(attn_implementation=given.get("attention"))
    move = "" if device == "cpu" else f".to({_literal(device)})"
    lines = [
        f"name = {_literal(given.get('model'))}",
        f"tokenizer = AutoTokenizer.from_pretrained({', '.join(source)})",
        f"model = AutoModelForCausalLM.from_pretrained({', '.join(loading)}){'' if given.get('offload') else move}",
    ]
    if scheme := given.get("quantize"):
        imports.append("from torchao import quantization")
        lines.append(_quantized("model", scheme))
    if given.get("offload"):
        imports.append("import accelerate")
        lines.append(f"accelerate.cpu_offload(model, execution_device=torch.device({_literal(device)}))")
    if given.get("compile"):
        lines.append(_compiled("model", given["compile"]))
    prompt = given.get("prompt") or PROMPT
    batch = f"[{_literal(prompt if isinstance(prompt, str) else prompt[0])}]"
    if given.get("batch_size", 1) != 1:
        batch += f" * {_literal(given['batch_size'])}"
    lines.append(f'inputs = tokenizer({batch}, return_tensors="pt"){move}')
    options = _keywords(max_new_tokens=given.get("new_tokens", 32), do_sample=False)
    match given.get("cache", "dynamic"):
        case "static":  # on a GPU, `generate` would compile it unasked
            options += _keywords(cache_implementation="static", disable_compile=True)
        case cache:
            options += _keywords(use_cache=cache != "none")
    lines += _with_kernel(given.get("sdpa_kernel"), f"tokens = model.generate(**inputs, {', '.join(options)})")
    return imports, [*lines, "print(tokenizer.decode(tokens[0]))"]


def _denoiser_lines(given: Given, imports: list[str]) -> list[str]:
    lines = []
    if scheme := given.get("quantize"):
        imports.append("from torchao import quantization")
        lines.append(_quantized("denoiser", scheme))
    if given.get("channels_last"):
        lines += [
            "for weight in denoiser.parameters():",
            "    if layout := {4: torch.channels_last, 5: torch.channels_last_3d}.get(weight.ndim):",
            "        weight.data = weight.data.to(memory_format=layout)",
        ]
    if mode := given.get("compile"):
        lines.append(_compiled("denoiser", mode))
        if mode in ("reduce-overhead", "max-autotune"):
            imports.append("import copy")
            lines.append("denoiser.register_forward_hook(lambda _, __, y: copy.deepcopy(y))")
    if (backend := given.get("attention")) and backend.lower() not in TORCH_KERNELS:
        lines.append(f"denoiser.set_attention_backend({_literal(backend)})")
    elif backend and (kernel := TORCH_KERNELS[backend.lower()]):
        imports.append("from torch.nn.attention import SDPBackend, sdpa_kernel")
        lines.append(f"denoiser.forward = sdpa_kernel(SDPBackend.{kernel.upper()})(denoiser.forward)")
    if not lines:
        return []
    loop = ["for part, denoiser in pipeline.components.items():"]
    loop.append('    if denoiser is not None and part.startswith(("unet", "transformer")):')
    return loop + [f"        {line}" for line in lines]


def _diffusers(given: Given) -> tuple[list[str], list[str]]:
    imports, device = ["import diffusers", "import torch"], given.get("device", "cpu")
    dtype, vae_dtype = (_attribute("torch", given.get(name, "float32")) for name in ("dtype", "vae_dtype"))
    types = dtype if dtype == vae_dtype else f'{{"default": {dtype}, "vae": {vae_dtype}}}'
    loading = [_literal(given.get("model")), *_keywords(revision=given.get("revision")), f"torch_dtype={types}"]
    move = "" if device == "cpu" or given.get("offload") else f".to({_literal(device)})"
    lines = [f"pipeline = diffusers.DiffusionPipeline.from_pretrained({', '.join(loading)}){move}"]
    if scheduler := given.get("scheduler"):
        lines.append(
            f"pipeline.scheduler = {_attribute('diffusers', scheduler)}.from_config(pipeline.scheduler.config)"
        )
    lines += _denoiser_lines(given, imports)
    if dtype != vae_dtype:
        lines += [
            'if vae := getattr(pipeline, "vae", None):',
            "    vae.decode = lambda x, *a, decode=vae.decode, **k: decode(x.to(vae.dtype), *a, **k)",
        ]
    if given.get("vae_tiling"):
        lines.append("pipeline.vae.enable_tiling()")
    if offload := given.get("offload"):
        lines.append(f"{_attribute('pipeline', f'enable_{offload}_cpu_offload')}(device={_literal(device)})")
    call = _keywords(**{name: given.get(name) for name in CALL})
    if arguments := given.get("arguments"):
        call.append(f"**{arguments!r}")
    call.append(f"generator=torch.Generator().manual_seed({_literal(given.get('seed', 0))})")
    return imports, [*lines, f"output = pipeline({', '.join(call)})"]


BUILT_IN: dict[str, Callable[[Given], tuple[list[str], list[str]]]] = {
    "transformers": _transformers,
    "diffusers": _diffusers,
}


def snippet(workload: str, given: Given, variables: Mapping[str, str]) -> str:
    """Empty for a workload that is not built in. Variables come first, as libraries read them on import."""
    if workload not in BUILT_IN:
        return ""
    imports, lines = BUILT_IN[workload](given)
    setting = [f"os.environ[{_literal(name)}] = {_literal(value)}" for name, value in variables.items()]
    return "\n".join([*(["import os", *setting] if setting else []), *imports, "", *lines])
