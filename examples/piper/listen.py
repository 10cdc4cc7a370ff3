import functools
import re

from scipy.signal import resample_poly
from transformers import pipeline


@functools.cache
def whisper():
    return pipeline("automatic-speech-recognition", "openai/whisper-base")


def transcribe(samples, rate):
    heard = whisper()(resample_poly(samples, 16000, rate), generate_kwargs={"language": "en", "num_beams": 1})
    return re.sub(r"[^\w ]", "", heard["text"].lower())  # so that case and punctuation are no errors
