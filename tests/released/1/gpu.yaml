# yaml-language-server: $schema=../../reportgen/starter/study.schema.json
name: smollm-gpu
model: HuggingFaceTB/SmolLM2-135M-Instruct
task: text generation
description: Greedy decoding on one GPU, where a small model is bound by launching kernels.
workload: transformers
requires: {cuda: true}
settings:
  device: cuda
  dtype: float32
  attention: eager
  cache: static
  new_tokens: 64
warmup: 4  # one step for each prompt, so that no shape is new afterwards
steps: 8
candidates:
  - name: compile
    set: {compile: true}
    changes: compilation
    class: compilation
    why: Fused operators need fewer launches.
  - name: cuda-graphs
    set: {compile: reduce-overhead}
    changes: cuda-graphs
    class: CUDA-graph coverage
    why: A replayed graph is one launch for a whole token.
  - name: sdpa
    set: {attention: sdpa}
    changes: attention
    class: kernel selection
    why: One fused kernel replaces several small ones in each layer.
  - name: cudnn-attention
    set: {attention: sdpa, sdpa_kernel: cudnn_attention, dtype: float16}
    kind: approximate
    changes: attention
    why: cuDNN's kernel is tuned for each architecture. It takes only half precision.
  - name: fp16
    set: {dtype: float16}
    kind: approximate
    why: Half the bytes to read for each token, and half the memory.
  - name: offload
    set: {offload: true}
    class: offload
    requires: {packages: [accelerate]}
    why: It trades speed for GPU memory.
