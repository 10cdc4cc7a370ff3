"""`workload: diffusers`: any image or video pipeline. One step is one call of the pipeline."""

from __future__ import annotations

import functools
import inspect
from typing import Any


def _time_as_stage(probe: Any, owner: Any, method: str, stage: str, pin: str = "") -> None:
    original = getattr(owner, method)

    @functools.wraps(original)
    def timed(*args: Any, **kwargs: Any) -> Any:
        if pin and args:
            args = (probe.pin(pin, args[0]).to(args[0].dtype), *args[1:])
        with probe.stage(stage):
            return original(*args, **kwargs)

    setattr(owner, method, timed)


def _time_stages(probe: Any, parts: dict[str, Any], denoisers: list[Any]) -> None:
    for name, part in parts.items():
        # Offloading rewrites `forward` after every call, and leaves `_call_impl` alone.
        if part in denoisers:
            _time_as_stage(probe, part, "_call_impl", "denoise")
        elif name.startswith(("text_encoder", "image_encoder")):
            _time_as_stage(probe, part, "_call_impl", "encode")
        elif hasattr(part, "decode"):
            _time_as_stage(probe, part, "decode", "decode", pin="latents")


def generate(
    probe: Any,
    *,
    model: str,
    revision: str | None = None,
    prompt: str | None = None,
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
    scheduler: str | None = None,
    attention: str | None = None,
    channels_last: bool = False,
    compile: bool | str = False,
    offload: str | None = None,
    vae_tiling: bool = False,
) -> None:
    """Step n uses the seed `seed + n`. The stages are `encode`, `denoise` and `decode`, and the pin is `latents`.

    `arguments` holds any other keywords of the pipeline's call. `scheduler` names a diffusers class, and `attention`
    one of its attention backends. `compile` is true or a `torch.compile` mode. `offload` is `model` or
    `sequential`.
    """
    import diffusers
    import numpy as np
    import torch

    if offload not in (None, "model", "sequential"):
        raise ValueError(f"offload cannot be {offload!r}; use model or sequential")
    diffusers.utils.logging.disable_progress_bar()
    pipeline = diffusers.DiffusionPipeline.from_pretrained(model, revision=revision, torch_dtype=getattr(torch, dtype))
    pipeline.set_progress_bar_config(disable=True)
    if scheduler:
        pipeline.scheduler = getattr(diffusers, scheduler).from_config(pipeline.scheduler.config)
    parts = {name: part for name, part in pipeline.components.items() if isinstance(part, torch.nn.Module)}
    denoisers = [part for name, part in parts.items() if name.startswith(("unet", "transformer"))]
    for denoiser in denoisers:
        if channels_last:
            denoiser.to(memory_format=torch.channels_last)
        if attention:
            denoiser.set_attention_backend(attention)
        if compile:
            denoiser.forward = torch.compile(denoiser.forward, mode=None if compile is True else compile)
    if vae_tiling:
        pipeline.vae.enable_tiling()
    if offload:
        getattr(pipeline, f"enable_{offload}_cpu_offload")(device=device)
    else:
        pipeline.to(device)
    _time_stages(probe, parts, denoisers)

    given = {
        "prompt": prompt,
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
        output = pipeline(**call, generator=torch.Generator().manual_seed(seed + step), output_type="np")
        pictures = np.asarray(output.frames if "frames" in output else output.images)
        probe.frames(pictures, range=(0, 1), layout="BTHWC" if pictures.ndim == 5 else "THWC")
    probe.resolved(shape=pictures.shape)
