# yaml-language-server: $schema=../../reportgen/starter/study.schema.json
name: sglang-serving
model: Qwen/Qwen2.5-1.5B-Instruct
task: serving
description: SGLang on one GPU, with made-up prompts of 512 tokens and replies of 128, and vLLM beside it.
requires: {cuda: true, packages: [sglang]}
workload:
  server: python -m sglang.launch_server --model-path {model} --host 127.0.0.1 --port {port} --context-length 2048 {flags}
  ready: /health
settings: {model: Qwen/Qwen2.5-1.5B-Instruct, flags: []}
load: {input_tokens: 512, output_tokens: 128, concurrency: [1, 16, 64]}
goal: {p99_ttft_s: 1, tpot_s: 0.03}
target: throughput
candidates:
  - name: triton-attention
    set: {flags: [--attention-backend, triton]}
    why: Which attention kernel is fastest depends on the GPU.
  - name: vllm   # from an environment of its own, add `python: PATH`
    server: vllm serve {model} --host 127.0.0.1 --port {port} --max-model-len 2048
    kind: approximate
    requires: {packages: [vllm]}
    why: The same weights, on another engine.
