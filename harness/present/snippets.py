"""A few lines of Python that run a model as a built-in workload did, without perfledger."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from harness.workloads.diffusion import TORCH_KERNELS
from harness.workloads.quantization import CONFIGS, OPTIONS
from harness.workloads.tasks import PROCESSORS, TASKS

Given = Mapping[str, Any]
"""The workload's keywords, with its defaults."""
CALL = ("prompt", "negative_prompt", "num_inference_steps", "guidance_scale", "height", "width", "num_frames")
PROMPT = "The three primary colours are"
POOLINGS = {
    "mean": ['mask = inputs["attention_mask"][..., None]', "output = (output * mask).sum(1) / mask.sum(1)"],
    "first": ["output = output[:, 0]"],
    "last": ['output = output[range(len(output)), inputs["attention_mask"].cumsum(1).argmax(1)]'],
}


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _keywords(**values: object) -> list[str]:
    return [f"{name}={_literal(value)}" for name, value in values.items() if value is not None]


def _attribute(owner: str, name: object) -> str:
    """A result may come from someone else, so only a plain name is written as code."""
    return f"{owner}.{name}" if str(name).isidentifier() else f"getattr({owner}, {_literal(str(name))})"


def _compiled(module: str, mode: object, **options: object) -> str:
    arguments = [f"{module}.forward", *_keywords(mode=None if mode is True else mode, **options)]
    return f"{module}.forward = torch.compile({', '.join(arguments)})"


def _quantized(module: str, scheme: str) -> str:
    options = ", ".join(_keywords(**OPTIONS.get(scheme, {})))
    return f"quantization.quantize_({module}, {_attribute('quantization', CONFIGS.get(scheme, scheme))}({options}))"


def _with_kernel(kernel: str | None, line: str) -> list[str]:
    if not kernel:
        return [line]
    backend = _attribute("torch.nn.attention.SDPBackend", str(kernel).upper())
    return [f"with torch.nn.attention.sdpa_kernel({backend}):", f"    {line}"]


def _loading(given: Given) -> tuple[str, str, str]:
    """The arguments that find a model, those that load it, and what moves it to its device."""
    source, device = ["name", *_keywords(revision=given.get("revision"))], given.get("device", "cpu")
    loading = [*source, f"dtype={_attribute('torch', given.get('dtype', 'float32'))}"]
    loading += _keywords(attn_implementation=given.get("attention"))
    return ", ".join(source), ", ".join(loading), "" if device == "cpu" else f".to({_literal(device)})"


def _transformers(given: Given) -> tuple[list[str], list[str]]:
    imports = ["import torch", "from transformers import AutoModelForCausalLM, AutoTokenizer"]
    (source, loading, move), device = _loading(given), given.get("device", "cpu")
    lines = [
        f"name = {_literal(given.get('model'))}",
        f"tokenizer = AutoTokenizer.from_pretrained({source})",
        f"model = AutoModelForCausalLM.from_pretrained({loading}){'' if given.get('offload') else move}",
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
    given = {**given, "prompt": given.get("prompt") or ("Your prompt" if given.get("prompts") else None)}
    call = _keywords(**{name: given.get(name) for name in CALL})
    if arguments := given.get("arguments"):
        call.append(f"**{arguments!r}")
    call.append(f"generator=torch.Generator().manual_seed({_literal(given.get('seed', 0))})")
    return imports, [*lines, f"output = pipeline({', '.join(call)})"]


def _task_inputs(medium: str) -> list[str]:
    if medium == "image":
        return ['inputs = dict(processor([Image.open("picture.jpg").convert("RGB")] * 2, return_tensors="pt"))']
    if medium == "audio":
        return [
            'resampler, frames = av.AudioResampler("flt", "mono", 16_000), av.open("speech.wav").decode(audio=0)',
            "sound = np.hstack([part.to_ndarray()[0] for frame in frames for part in resampler.resample(frame)])",
            'inputs = dict(processor.feature_extractor([sound] * 2, sampling_rate=16_000, return_tensors="pt"))',
        ]
    return [
        'inputs = dict(processor(["A first text.", "And a second, longer one."], padding=True, return_tensors="pt"))'
    ]


def _in_onnx_runtime(module: str, given: Given, imports: list[str]) -> list[str]:
    imports.append("import onnxruntime")
    lines = [
        "free = torch.export.Dim.DYNAMIC",
        "shapes = {k: {0: free, 1: free} if x.ndim == 2 else {0: free} for k, x in inputs.items()}",
        f'torch.onnx.export({module}, (), "model.onnx", kwargs=inputs, dynamic_shapes=shapes)  # once',
    ]
    if is_int8 := given["runtime"] == "onnx-int8":
        imports.append("from onnxruntime.quantization import QuantType, quantize_dynamic")
        lines.append(
            'quantize_dynamic("model.onnx", "int8.onnx", ["MatMul"], per_channel=True, weight_type=QuantType.QUInt8)'
        )
    file = "int8.onnx" if is_int8 else "model.onnx"
    provider = "CPU" if given.get("device", "cpu") == "cpu" else "CUDA"
    return [
        *lines,
        f'session = onnxruntime.InferenceSession("{file}", providers=["{provider}ExecutionProvider"])',
        "feed = {each.name: inputs[each.name].numpy() for each in session.get_inputs()}",
        "output = torch.from_numpy(session.run(None, feed)[0])",
    ]


def _in_torch(module: str, given: Given, imports: list[str]) -> list[str]:
    lines = []
    if scheme := given.get("quantize"):
        imports.append("from torchao import quantization")
        lines.append(_quantized("model", scheme))
    if given.get("channels_last"):
        lines.append("model.to(memory_format=torch.channels_last)")
    if mode := given.get("compile"):
        lines.append(_compiled(module, mode, dynamic=True))
    if given.get("device", "cpu") != "cpu" or given.get("dtype", "float32") != "float32":
        lines.append(
            "inputs = {k: x.to(model.device, model.dtype if x.is_floating_point() else None) "
            "for k, x in inputs.items()}"
        )
    return [*lines, "with torch.no_grad():", f"    output = {module}(**inputs)[0]"]


def _task(given: Given) -> tuple[list[str], list[str]]:
    medium, loader, _ = TASKS.get(str(given.get("task")), TASKS["text-embedding"])
    imports = ["import torch", f"from transformers import {', '.join(sorted((loader, PROCESSORS[medium])))}"]
    imports += {"image": ["from PIL import Image"], "audio": ["import av", "import numpy as np"]}.get(medium, [])
    source, loading, move = _loading(given)
    lines = [
        f"name = {_literal(given.get('model'))}",
        f"processor = {PROCESSORS[medium]}.from_pretrained({source})",
        f"model = {loader}.from_pretrained({loading}){move if given.get('runtime', 'torch') == 'torch' else ''}",
        *(
            ["# An export needs a batch of two. It then takes any other."]
            if given.get("runtime", "torch") != "torch"
            else []
        ),
        *_task_inputs(medium),
    ]
    module = "model.get_encoder()" if given.get("task") == "speech-recognition" else "model"
    lines += (_in_torch if given.get("runtime", "torch") == "torch" else _in_onnx_runtime)(module, given, imports)
    if module != "model":
        imports.append("from transformers.modeling_outputs import BaseModelOutput")
        lines.append("tokens = model.generate(encoder_outputs=BaseModelOutput(output))")
        lines.append("output = processor.batch_decode(tokens, skip_special_tokens=True)")
    elif medium == "audio":
        lines.append("output = processor.batch_decode(output.argmax(-1))")
    elif given.get("task") == "text-embedding":
        lines += POOLINGS.get(given.get("pooling", "mean"), [])
    return imports, [*lines, "print(output)"]


BUILT_IN: dict[str, Callable[[Given], tuple[list[str], list[str]]]] = {
    "transformers": _transformers,
    "transformers-task": _task,
    "diffusers": _diffusers,
}


def snippet(workload: str, given: Given, variables: Mapping[str, str]) -> str:
    """Empty for a workload that is not built in. Variables come first, as libraries read them on import."""
    if workload not in BUILT_IN:
        return ""
    imports, lines = BUILT_IN[workload](given)
    setting = [f"os.environ[{_literal(name)}] = {_literal(value)}" for name, value in variables.items()]
    return "\n".join([*(["import os", *setting] if setting else []), *imports, "", *lines])
