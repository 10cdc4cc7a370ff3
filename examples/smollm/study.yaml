# yaml-language-server: $schema=../../reportgen/starter/study.schema.json
name: smollm-decode
model: HuggingFaceTB/SmolLM2-135M-Instruct  # any causal language model's name works here
task: text generation
description: Greedy decoding of short chat prompts, one request at a time. The baseline has no KV cache.
workload: transformers
settings:
  dtype: float32
  attention: eager
  cache: none
  new_tokens: 16
warmup: 1
steps: 3
candidates:
  - name: kv-cache
    set: {cache: dynamic}
    why: Without a cache, every token runs the whole sequence through the model again.
    learned: Nearly all of the exact gain is here. The fused kernel and the static cache add nothing that stands out from noise.
  - name: sdpa
    set: {attention: sdpa}
    changes: attention
    why: A fused attention kernel makes fewer passes over memory.
  - name: kv-cache-sdpa
    set: {cache: dynamic, attention: sdpa}
    changes: attention
    why: With one token a pass, the overhead of each operator counts for more, and the fused kernel has fewer.
  - name: static-cache
    set: {cache: static}
    why: A preallocated cache avoids growing a tensor at every token.
  - name: kv-cache-bf16
    set: {cache: dynamic, dtype: bfloat16}
    kind: approximate
    why: Decoding reads every weight for each token, so half the bytes should take less time.
    learned: Close choices between tokens can flip. Whether half the bytes take less time depends on the CPU.
references:
  - name: llama.cpp
    file: llama-bench.json
    model: HuggingFaceTB/SmolLM2-135M-Instruct
    note: The same float32 weights. It times decoding alone, with a float16 KV cache.
