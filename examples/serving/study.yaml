# yaml-language-server: $schema=../../reportgen/starter/study.schema.json
# It needs llama.cpp and `pip install gguf`. First make the weights, as the first two lines of `usage` do.
name: smollm-serving
model: HuggingFaceTB/SmolLM2-135M-Instruct
task: serving
description: Which slots and weights serve four users at once? Short chat prompts, with replies of 24 tokens.
workload:
  server: llama-server -m {weights}.gguf --port {port} -np {slots} -c 2048
  ready: /health
usage: |
  python to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct f32.gguf
  llama-quantize f32.gguf q8_0.gguf q8_0
  llama-server -m {weights}.gguf -np {slots} -c 2048
settings: {weights: f32, slots: 1}
load:
  api: chat
  output_tokens: 24
  concurrency: [1, 4]
goal: {ttft_s: 1, tpot_s: 0.15}
target: throughput
budget_s: 420
candidates:
  - name: four-slots
    set: {slots: 4}
    why: Decoding reads every weight for each step, so four requests in one batch cost little more than one.
  - name: four-slots-q8_0
    set: {slots: 4, weights: q8_0}
    kind: approximate
    approved: This example accepts any change that stays within the default limits.
    why: The weights take about a quarter of the bytes.
