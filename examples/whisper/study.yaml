# yaml-language-server: $schema=../../reportgen/starter/study.schema.json
# First make the clips: pip install piper-tts && python examples/whisper/speak.py
name: whisper-int8
model: openai/whisper-tiny
task: speech to text
description: Transcribes short sentences, read by a synthetic voice (Piper, trained on the LJ Speech Dataset).
workload: transcribe.py:transcribe
steps: 4
rounds: 3
check_steps: 83
limits: {wer: 0.02}   # there is a truth, so this is how far the rate may rise
candidates:
  - name: int8
    set: {int8: true}
    class: quantization
    approved: This example accepts any change that stays within its limit.
    why: With weights and inputs in int8, the linear layers read a quarter of the bytes and use integer instructions.
