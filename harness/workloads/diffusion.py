"""`workload: diffusers`: any image or video pipeline. One step is one call of the pipeline."""

from __future__ import annotations

import copy
import functools
import inspect
from pathlib import Path
from typing import Any

from .prompts import read_prompts
from .quantization import quantize_layers

TORCH_KERNELS = {
    "native": None,
    "_native_flash": "FLASH_ATTENTION",
    "_native_efficient": "EFFICIENT_ATTENTION",
    "_native_cudnn": "CUDNN_ATTENTION",
    "_native_math": "MATH",
}
"""Those of diffusers' backends that are PyTorch's own."""


def _set_attention(denoiser: Any, backend: str) -> None:
    """UNets, CogVideoX and others call PyTorch's attention directly, and pass over diffusers' setting."""
    import torch

    denoiser.set_attention_backend(backend)
    processors = [module.processor for module in denoiser.modules() if hasattr(module, "processor")]
    if processors and all(hasattr(processor, "_attention_backend") for processor in processors):
        return
    if backend.lower() not in TORCH_KERNELS:
        name = type(denoiser).__name__
        raise ValueError(f"{name} cannot use the attention backend {backend!r}; use one of {', '.join(TORCH_KERNELS)}")
    if kernel := TORCH_KERNELS[backend.lower()]:
        forward = denoiser.forward

        @functools.wraps(forward)
        def with_kernel(*args: Any, **kwargs: Any) -> Any:
            with torch.nn.attention.sdpa_kernel(getattr(torch.nn.attention.SDPBackend, kernel)):
                return forward(*args, **kwargs)

        denoiser.forward = with_kernel


def _to_channels_last(denoiser: Any) -> bool:
    """Returns whether it has any convolution."""
    import torch

    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    convolutions = (torch.nn.Conv2d, torch.nn.Conv3d, torch.nn.ConvTranspose2d, torch.nn.ConvTranspose3d)
    weights = [module.weight for module in denoiser.modules() if isinstance(module, convolutions)]
    for weight in weights:
        weight.data = weight.data.to(memory_format=layouts[weight.ndim])
    return bool(weights)


def _compile(denoiser: Any, mode: str | None) -> None:
    """A CUDA graph writes each output over the last, and guidance needs two at once. So they are copied."""
    import torch

    compiled = torch.compile(denoiser.forward, mode=mode)

    @functools.wraps(denoiser.forward)
    def copying(*args: Any, **kwargs: Any) -> Any:
        torch.compiler.cudagraph_mark_step_begin()
        return copy.deepcopy(compiled(*args, **kwargs))

    denoiser.forward = copying if mode in ("reduce-overhead", "max-autotune") else compiled


def _cast_input(vae: Any, method: str) -> None:
    """Most pipelines take it for granted that the VAE has the denoiser's type."""
    original = getattr(vae, method)

    @functools.wraps(original)
    def cast(x: Any, *args: Any, **kwargs: Any) -> Any:
        return original(x.to(vae.dtype), *args, **kwargs)

    setattr(vae, method, cast)


def _time_calls(probe: Any, module: Any, name: str) -> None:
    """Through hooks, since offloading rewrites `forward` after every call."""
    stage = probe.stage(name)
    module.register_forward_pre_hook(lambda *_: stage.__enter__())
    module.register_forward_hook(lambda *_: stage.__exit__(None, None, None), always_call=True)


def _time_decoding(probe: Any, vae: Any) -> None:
    decode = vae.decode

    @functools.wraps(decode)
    def timed(*args: Any, **kwargs: Any) -> Any:
        if args:
            args = (probe.pin("latents", args[0]).to(args[0].dtype), *args[1:])
        with probe.stage("decode"):
            return decode(*args, **kwargs)

    vae.decode = timed


def _time_stages(probe: Any, parts: dict[str, Any], denoisers: list[Any]) -> None:
    for name, part in parts.items():
        if part in denoisers:
            _time_calls(probe, part, "denoise")
        elif name.startswith(("text_encoder", "image_encoder")):
            _time_calls(probe, part, "encode")
        elif hasattr(part, "decode"):
            _time_decoding(probe, part)


def generate(
    probe: Any,
    *,
    model: str,
    revision: str | None = None,
    prompt: str | None = None,
    prompts: str | None = None,
    negative_prompt: str | None = None,
    num_inference_steps: int | None = None,
    guidance_scale: float | None = None,
    height: int | None = None,
    width: int | None = None,
    num_frames: int | None = None,
    arguments: dict[str, Any] | None = None,
    seed: int = 0,
    device: str = "cpu",
    dtype: str = "float32",
    vae_dtype: str = "float32",
    scheduler: str | None = None,
    attention: str | None = None,
    channels_last: bool = False,
    compile: bool | str = False,
    offload: str | None = None,
    vae_tiling: bool = False,
    quantize: str | None = None,
) -> None:
    """Step n uses the seed `seed + n`. The stages are `encode`, `denoise` and `decode`, and the pin is `latents`.

    `prompts` names a JSON Lines file with a `prompt` on each line, which the steps take in turn.
    `arguments` holds any other keywords of the pipeline's call. `scheduler` names a diffusers class, and `attention`
    one of its attention backends; UNets and CogVideoX take only `native` and `_native_*`. `dtype` leaves the VAE to
    `vae_dtype`. `compile` is true or a `torch.compile` mode. `offload` is `model` or `sequential`. `quantize` is as for
    `transformers`. It applies to the denoiser, as do `attention`, `channels_last` and `compile`.
    """
    import diffusers
    import numpy as np
    import torch

    if offload not in (None, "model", "sequential"):
        raise ValueError(f"offload cannot be {offload!r}; use model or sequential")
    texts = read_prompts(Path(prompts)) if prompts else [prompt]
    diffusers.utils.logging.disable_progress_bar()
    dtypes = {"default": getattr(torch, dtype), "vae": getattr(torch, vae_dtype)}
    pipeline = diffusers.DiffusionPipeline.from_pretrained(model, revision=revision, torch_dtype=dtypes)
    pipeline.set_progress_bar_config(disable=True)
    if scheduler:
        pipeline.scheduler = getattr(diffusers, scheduler).from_config(pipeline.scheduler.config)
    parts = {name: part for name, part in pipeline.components.items() if isinstance(part, torch.nn.Module)}
    denoisers = [part for name, part in parts.items() if name.startswith(("unet", "transformer"))]
    probe.resolved(**quantize_layers(denoisers, quantize, None if offload else device))
    if not offload:
        pipeline.to(device)
    probe.resolved(channels_last=channels_last and any(list(map(_to_channels_last, denoisers))))
    for denoiser in denoisers:
        if compile:
            _compile(denoiser, None if compile is True else compile)
        if attention:
            _set_attention(denoiser, attention)
    if "vae" in parts:
        probe.resolved(vae_dtype=parts["vae"].dtype)
        for method in ("encode", "decode"):
            _cast_input(parts["vae"], method)
    if vae_tiling:
        pipeline.vae.enable_tiling()
    if offload:
        getattr(pipeline, f"enable_{offload}_cpu_offload")(device=device)
    _time_stages(probe, parts, denoisers)

    given = {
        "prompt": texts[0],
        "negative_prompt": negative_prompt,
        "num_inference_steps": num_inference_steps,
        "guidance_scale": guidance_scale,
        "height": height,
        "width": width,
        "num_frames": num_frames,
    }
    call = {name: value for name, value in given.items() if value is not None} | (arguments or {})
    parameters = inspect.signature(pipeline.__call__).parameters
    defaults = {name: parameters[name].default for name in given.keys() - call.keys() if name in parameters}
    probe.resolved(
        **defaults,
        dtype=denoisers[0].dtype if denoisers else pipeline.dtype,
        scheduler=type(pipeline.scheduler).__name__,
        decode=type(parts["vae"]).__name__ if "vae" in parts else "none",
        pipeline=type(pipeline).__name__,
    )
    for step in probe.steps():
        if prompts:
            call["prompt"] = texts[step % len(texts)]
        output = pipeline(**call, generator=torch.Generator().manual_seed(seed + step), output_type="np")
        pictures = np.asarray(output.frames if "frames" in output else output.images)
        probe.frames(pictures, range=(0, 1), layout="BTHWC" if pictures.ndim == 5 else "BHWC")
        if output.get("audio") is not None:
            probe.audio(output.audio, pipeline.vocoder.config.output_sampling_rate)
    probe.resolved(shape=pictures.shape)
