"""A video from an image model: a walk through its noise, denoised a few frames at a time.

Like a streaming video model, it carries state between chunks. Each frame is blended with a rolling window of the frames
before it, which steadies the picture.
"""

import math
from collections import deque

import torch
from diffusers import DDIMScheduler, UNet2DModel

FRAMES_PER_LEG = 24


def noise_at(frame: int, seed: int) -> torch.Tensor:
    """A point on the great circle between two draws of noise: `[3, 32, 32]`."""
    leg, along = divmod(frame, FRAMES_PER_LEG)
    start, end = (torch.randn(3, 32, 32, generator=torch.Generator().manual_seed(seed + leg + i)) for i in (0, 1))
    angle = along / FRAMES_PER_LEG * math.pi / 2
    return start * math.cos(angle) + end * math.sin(angle)


def predict(unet: UNet2DModel, x: torch.Tensor, timestep: torch.Tensor, deep: torch.Tensor | None):
    """The UNet's forward pass. Given `deep`, the features of an earlier step, it runs only its outermost blocks."""
    time = unet.time_embedding(unet.time_proj(timestep.expand(len(x)).to(x.device)).to(x.dtype))
    x = unet.conv_in(x)
    skips = [x]
    for block in unet.down_blocks if deep is None else unet.down_blocks[:1]:
        x, outputs = block(x, time)
        skips += outputs
    if deep is None:
        x = unet.mid_block(x, time)
        for block in unet.up_blocks[:-1]:
            x = block(x, tuple(skips[-3:]), time)
            del skips[-3:]
        deep = x
    x = unet.up_blocks[-1](deep, tuple(skips[:3]), time)
    return unet.conv_out(unet.conv_act(unet.conv_norm_out(x))), deep


def denoise(unet: UNet2DModel, scheduler: DDIMScheduler, x: torch.Tensor, cheap: set[int], layout: torch.memory_format):
    deep = None
    for index, timestep in enumerate(scheduler.timesteps):
        noise, deep = predict(unet, x.to(unet.dtype, memory_format=layout), timestep, deep if index in cheap else None)
        x = scheduler.step(noise.float(), timestep, x).prev_sample
    return x


@torch.no_grad()
def generate(
    probe,
    *,
    model: str,
    seed: int = 0,
    device: str = "cpu",
    dtype: str = "float32",
    channels_last: bool = False,
    denoise_steps: int = 10,
    reuse: int = 1,
    reuse_from: int = 0,
    chunk: int = 2,
    window: int = 4,
    reset_at: int | None = None,
    clear_on_reset: bool = True,
):
    """From denoising step `reuse_from` on, each `reuse` of them share one set of deep features.

    At step `reset_at` the walk starts again.
    """
    cheap = {index for index in range(reuse_from, denoise_steps) if index % reuse}
    layout = torch.channels_last if channels_last else torch.contiguous_format
    unet = UNet2DModel.from_pretrained(model, torch_dtype=getattr(torch, dtype)).to(device, memory_format=layout).eval()
    scheduler = DDIMScheduler.from_pretrained(model)
    scheduler.set_timesteps(denoise_steps)
    probe.resolved(
        dtype=unet.dtype,
        device=unet.device.type,
        channels_last=not unet.conv_in.weight.is_contiguous(),
        denoise_steps=len(scheduler.timesteps),
        scheduler=type(scheduler).__name__,
        shape=[chunk, 32, 32, 3],
    )

    cache, frame = deque(maxlen=window), 0
    for step in probe.steps():
        if step == reset_at:
            frame = 0
            if clear_on_reset:
                cache.clear()
            probe.mark("reset")
        if len(cache) == window:
            probe.mark("window")
        noise = torch.stack([noise_at(frame + i, seed) for i in range(chunk)]).to(device)
        with probe.stage("denoise"):
            images = denoise(unet, scheduler, noise, cheap, layout)
        with probe.stage("blend"):
            video = []
            for image in images.clamp(-1, 1):
                video.append(image.lerp(torch.stack(list(cache)).mean(0), 0.25) if cache else image)
                cache.append(image)
        probe.frames(torch.stack(video), range=(-1, 1), layout="TCHW")
        frame += chunk
