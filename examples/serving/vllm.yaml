# yaml-language-server: $schema=../../reportgen/starter/study.schema.json
name: vllm-serving
model: Qwen/Qwen2.5-1.5B-Instruct
task: serving
description: vLLM on one GPU, with made-up prompts of 512 tokens and replies of 128.
requires: {cuda: true, packages: [vllm]}
workload:
  server: vllm serve {model} --host 127.0.0.1 --port {port} --max-model-len 2048 {flags}
  ready: /health
settings: {model: Qwen/Qwen2.5-1.5B-Instruct, flags: []}
load: {input_tokens: 512, output_tokens: 128, concurrency: [1, 16, 64]}
goal: {p99_ttft_s: 1, tpot_s: 0.03}
target: throughput
candidates:
  - name: larger-batches
    set: {flags: [--max-num-batched-tokens, 16384]}
    why: More prompt tokens in one step fill the GPU better, and make running requests wait longer.
  - name: fp8-cache
    set: {flags: [--kv-cache-dtype, fp8]}
    class: quantization
    why: Attention reads half the bytes.
