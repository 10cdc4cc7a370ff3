"""LPIPS 0.1 with AlexNet (Zhang et al. 2018): the package's linear heads, on a trunk whose origin is recorded."""

import hashlib
import importlib.util
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch.nn import functional

from harness.errors import InputError
from harness.quality.frames.media import Frame

LAYERS = {0: (64, 4, 2), 3: (192, 1, 2), 6: (384, 1, 1), 8: (256, 1, 1), 10: (256, 1, 1)}
"""torchvision's index of each convolution, with its channels, stride and padding."""
SHIFT, SCALE = (-0.030, -0.088, -0.188), (0.458, 0.448, 0.450)
SMALLEST = 31


def _official() -> Any:
    from torchvision.models import AlexNet_Weights

    return AlexNet_Weights.IMAGENET1K_V1.get_state_dict(progress=False, check_hash=True)


def _from_file(path: Path) -> Any:
    advice = "name a file of torchvision's AlexNet weights"
    try:
        is_safetensors = path.suffix == ".safetensors"
        weights = safetensors.torch.load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError, safetensors.SafetensorError):
        raise InputError(f"{path}: cannot be read as weights; {advice}") from None
    for index, (channels, _, _) in LAYERS.items():
        for key in (f"features.{index}.weight", f"features.{index}.bias"):
            if not isinstance(weights, dict) or key not in weights or len(weights[key]) != channels:
                raise InputError(f"{path}: lacks AlexNet's {key}; {advice}")
    return weights


def _linear_heads(device: str) -> list[Any]:
    package = importlib.util.find_spec("lpips")  # importing it would load torchvision, which takes seconds
    assert package and package.origin
    heads = torch.load(Path(package.origin).parent / "weights" / "v0.1" / "alex.pth", device, weights_only=True)
    return [heads[f"lin{layer}.model.1.weight"].flatten() for layer in range(len(LAYERS))]


class Lpips:
    def __init__(self, weights_file: Path | None = None) -> None:
        """Without a file it uses torchvision's download. If that fails it scores nothing: never a random trunk."""
        self._trunk: list[tuple[Any, Any]] = []
        if weights_file:
            weights = _from_file(weights_file)
            checksum = hashlib.sha256(weights_file.read_bytes()).hexdigest()
            self.note = f"AlexNet from {weights_file.name}, SHA-256 {checksum[:12]}"
        else:
            try:
                weights = _official()
                self.note = "torchvision's ImageNet AlexNet"
            except (OSError, RuntimeError):
                self.note = (
                    "not run here, because torchvision's AlexNet weights could not be downloaded; name a copy with "
                    "`lpips: FILE` in the study, or `--lpips-weights FILE`"
                )
                return
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._heads = _linear_heads(self._device)
        for index in LAYERS:
            weight = weights[f"features.{index}.weight"].float().to(self._device)
            bias = weights[f"features.{index}.bias"].float().to(self._device)
            self._trunk.append((weight.contiguous(memory_format=torch.channels_last), bias))
        shift = torch.tensor(SHIFT, device=self._device)
        scale = torch.tensor(SCALE, device=self._device)
        self._gain = 1 / 127.5 / scale
        self._bias = (-1 - shift) / scale

    def _features(self, frame: Frame) -> list[Any]:
        """For each layer, a unit vector at every position: `[H * W, C]`."""
        pixels = torch.tensor(frame, device=self._device).float().mul_(self._gain).add_(self._bias)
        x = pixels[None].permute(0, 3, 1, 2)
        features = []
        for layer, (_, stride, padding) in enumerate(LAYERS.values()):
            weight, bias = self._trunk[layer]
            if layer in (1, 2):
                x = functional.max_pool2d(x, 3, 2)
            x = functional.conv2d(x, weight, bias, stride, padding).relu_()
            vectors = x.permute(0, 2, 3, 1).flatten(0, 2)
            features.append(vectors / (torch.linalg.vector_norm(vectors, dim=1, keepdim=True) + 1e-10))
        return features

    def _distance(self, reference_features: list[Any], frame: Frame) -> float:
        total = 0
        for candidate, reference, head in zip(self._features(frame), reference_features, self._heads, strict=True):
            total += (candidate.sub_(reference).square_() @ head).mean()
        return float(total)

    def __call__(self, reference: Frame, candidates: Sequence[Frame]) -> list[float] | None:
        """The reference's features are computed once for all candidates, and not at all if all are identical to it."""
        if not self._trunk:
            return None
        if min(reference.shape[:2]) < SMALLEST:
            self.note = f"not run, because AlexNet needs frames of {SMALLEST}×{SMALLEST} pixels or more"
            return None
        reference_features: list[Any] = []
        distances = []
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            for frame in candidates:
                if np.array_equal(frame, reference):
                    distances.append(0.0)
                    continue
                if not reference_features:
                    reference_features = self._features(reference)
                distances.append(self._distance(reference_features, frame))
        return distances
