# yaml-language-server: $schema=../../reportgen/starter/study.schema.json
# It needs llama.cpp and `pip install gguf "transformers[serving]"`. First make the weights, in this folder:
#   python ../smollm/to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct f32.gguf && llama-quantize f32.gguf q8_0.gguf q8_0
name: smollm-serving
model: HuggingFaceTB/SmolLM2-135M-Instruct
task: serving
description: Short chat prompts with replies of 24 tokens, one and four at a time. The baseline is llama-server with one slot.
workload:
  server: llama-server -m {weights}.gguf --port {port} -np {slots} -c 2048
  ready: /health
settings: {weights: f32, slots: 1}
load:
  api: chat
  output_tokens: 24
  requests: 8
  concurrency: [1, 4]
goal: {ttft_s: 2, tpot_s: 0.25}
target: throughput
rounds: 3
check_steps: 64
candidates:
  - name: four-slots
    set: {slots: 4}
    why: Decoding reads every weight for each step, so four requests in one batch cost little more than one.
  - name: q8_0
    set: {weights: q8_0}
    class: quantization
    approved: This example accepts any change that stays within the default limits.
    why: The weights take about a quarter of the bytes.
  - name: transformers-serve
    server: transformers serve HuggingFaceTB/SmolLM2-135M-Instruct --host 127.0.0.1 --port {port} --device cpu --dtype float32
    why: The same weights, on another engine.
