# yaml-language-server: $schema=../../reportgen/starter/study.schema.json
# First make the clips: pip install piper-tts && python examples/whisper/speak.py
name: whisper-int8
model: openai/whisper-tiny
task: speech to text
description: Transcribes short sentences, read by a synthetic voice (Piper, trained on the LJ Speech Dataset).
workload: transcribe.py:transcribe
steps: 4
check_steps: 80
limits: {wer: 0.02}   # there is a truth, so this is how far the rate may rise
candidates:
  - name: int8-weights
    set: {quantize: int8}
    class: quantization
    approved: This example accepts any change that stays within its limit.
    why: Decoding reads every weight for each token, and the linear layers' now take a quarter of the bytes.
  - name: int8-dynamic
    set: {quantize: int8-dynamic}
    class: quantization
    approved: This example accepts any change that stays within its limit.
    why: The encoder is bound by compute, and with inputs in int8 too its products can use integer instructions.
