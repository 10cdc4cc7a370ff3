"""Paints the first seconds of the clip to a file, without measuring anything."""

import argparse
import contextlib

import av
import torch
from paint import HEIGHT, WIDTH, generate


class Player:
    """Stands in for the probe, and keeps the frames."""

    def __init__(self, chunks: int) -> None:
        self.chunks, self.painted = chunks, list[torch.Tensor]()

    def steps(self):
        return range(self.chunks)

    def stage(self, name):
        return contextlib.nullcontext()

    def pin(self, name, value):
        return value

    def frames(self, frames, **form):
        self.painted += (frames * 255).round().byte().permute(0, 2, 3, 1)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file")
parser.add_argument("--reach", type=int, default=3)
settings = vars(parser.parse_args())
with av.open(settings.pop("file"), "w") as video:
    generate(player := Player(chunks=12), model="facebook/dinov2-small", **settings)
    stream = video.add_stream("h264", rate=12, width=WIDTH, height=HEIGHT)
    for frame in player.painted:
        video.mux(stream.encode(av.VideoFrame.from_ndarray(frame.contiguous().numpy(), format="rgb24")))
    video.mux(stream.encode())
