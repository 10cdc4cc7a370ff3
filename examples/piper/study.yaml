# yaml-language-server: $schema=../../reportgen/starter/study.schema.json
# It needs Piper: pip install piper-tts
name: piper
model: rhasspy/piper-voices
task: text to speech
description: Reads two sentences aloud with the voice en_US-ljspeech-medium, and streams each as it is ready.
workload: speak.py:speak
keep_texts: true
budget_s: 360
scorers:
  whisper: {function: listen.py:transcribe, takes: sound}
candidates:
  - name: graph-optimization
    set: {optimize: true}
    class: operator-fusion
    why: ONNX Runtime fuses operators and lays convolutions out for the CPU. Piper's own loader turns this on.
  - name: int8
    set: {optimize: true, int8: true}
    class: quantization
    limits: {wer: 0.03}
    judged_by: [wer]   # it speaks at a slightly different pace, so its waveform cannot be compared
    why: Weights in int8 take a quarter of the bytes.
