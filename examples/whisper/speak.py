"""Makes speech.npz: the built-in prompts, read by Piper's LJSpeech voice. It needs `pip install piper-tts`.

The voice was trained on the LJ Speech Dataset (Keith Ito and Linda Johnson), which is in the public domain.
"""

import json
import re
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig
from scipy.signal import resample_poly

HERE = Path(__file__).parent
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"

lines = (HERE / "../../harness/workloads/prompts.jsonl").read_text("utf-8").splitlines()
sentences = [text for line in lines if re.fullmatch(r"[A-Za-z ,.?]+", text := json.loads(line)["prompt"])]
voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, f"{VOICE}.json")))
clips = {}
for sentence in sentences:
    chunks = voice.synthesize(sentence, SynthesisConfig(noise_scale=0, noise_w_scale=0))
    audio = np.concatenate([chunk.audio_float_array for chunk in chunks])
    clips[sentence] = resample_poly(audio, 16_000, voice.config.sample_rate).astype(np.float32)
np.savez(HERE / "speech.npz", **clips)
print(f"{len(clips)} clips are in {HERE / 'speech.npz'}")
