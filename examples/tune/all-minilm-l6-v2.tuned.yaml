name: all-minilm-l6-v2
workload: transformers-task
model: sentence-transformers/all-MiniLM-L6-v2
task: text embedding
description: The baseline is its library's default. The inputs are samples; --inputs takes yours.
limits:
  cosine: 0.98
settings:
  device: cpu
  task: text-embedding
  pooling: mean
  dtype: float32
candidates:
  - set:
      runtime: onnx
    why: ONNX Runtime fuses operators, and has no Python between them.
  - set:
      runtime: onnx-int8
    kind: approximate
    why: ONNX Runtime multiplies matrices in int8.
