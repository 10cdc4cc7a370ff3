"""Speech to text with Whisper. One step is one clip. Run speak.py first."""

import re

import numpy as np
import transformers
from torchao import quantization

SCHEMES = {
    "int8": quantization.Int8WeightOnlyConfig,
    "int8-dynamic": quantization.Int8DynamicActivationInt8WeightConfig,
}


def plain(text):
    """Case and punctuation cannot be heard."""
    return re.sub(r"[^a-z0-9']+", " ", text.lower())


def transcribe(probe, *, model, quantize=None):
    clips = list(np.load("speech.npz").items())
    processor = transformers.WhisperProcessor.from_pretrained(model)
    network = transformers.WhisperForConditionalGeneration.from_pretrained(model)
    if quantize:
        quantization.quantize_(network.model, SCHEMES[quantize]())
    for step in probe.steps():
        truth, audio = clips[step % len(clips)]
        with probe.stage("features"):
            features = processor(audio, sampling_rate=16_000, return_tensors="pt").input_features
        with probe.stage("generate"):
            [ids] = network.generate(features, language="en", task="transcribe", max_new_tokens=48)
        probe.text("transcript", plain(processor.decode(ids, skip_special_tokens=True)), truth=plain(truth))
