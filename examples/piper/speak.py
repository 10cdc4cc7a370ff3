import json
import re
import tempfile
from pathlib import Path

import onnxruntime as ort
from huggingface_hub import hf_hub_download
from piper import PiperConfig, PiperVoice, SynthesisConfig

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
WITHOUT_NOISE = SynthesisConfig(noise_scale=0, noise_w_scale=0)  # Piper's noise cannot be seeded


def load(model, optimize, int8):
    path, settings = (hf_hub_download(model, name) for name in (VOICE, f"{VOICE}.json"))
    options = ort.SessionOptions()
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    with tempfile.TemporaryDirectory() as folder:
        if int8:
            from onnxruntime.quantization import QuantType, quantize_dynamic

            quantize_dynamic(path, path := f"{folder}/int8.onnx", weight_type=QuantType.QUInt8)
        session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return PiperVoice(session, PiperConfig.from_dict(json.loads(Path(settings).read_text("utf-8"))))


def speak(probe, *, model, optimize=False, int8=False):
    voice = load(model, optimize, int8)
    for text in probe.each(Path(__file__).with_name("texts.txt").read_text("utf-8").splitlines()):
        for index, sentence in enumerate(voice.synthesize(text, WITHOUT_NOISE)):
            truth = None if index else re.sub(r"[^\w ]", "", text.lower())
            probe.audio(sentence.audio_float_array, sentence.sample_rate, truth=truth)
