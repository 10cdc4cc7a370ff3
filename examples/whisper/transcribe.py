"""Speech to text with Whisper. One step is one clip. Run speak.py first."""

import re

import numpy as np
import torch
import transformers


def plain(text):
    """Case and punctuation cannot be heard."""
    return re.sub(r"[^a-z0-9']+", " ", text.lower())


def transcribe(probe, *, model, int8=False):
    clips = list(np.load("speech.npz").items())
    processor = transformers.WhisperProcessor.from_pretrained(model)
    network = transformers.WhisperForConditionalGeneration.from_pretrained(model)
    if int8:  # PyTorch's own: torchao's int8 products are slow on processors without VNNI
        network = torch.ao.quantization.quantize_dynamic(network, {torch.nn.Linear}, inplace=True)
    for step in probe.steps():
        truth, audio = clips[step % len(clips)]
        with probe.stage("features"):
            features = processor(audio, sampling_rate=16_000, return_tensors="pt").input_features
        with probe.stage("generate"):
            [ids] = network.generate(features, language="en", task="transcribe", max_length=48)
        heard = processor.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        probe.text("transcript", plain(heard), truth=plain(truth))
