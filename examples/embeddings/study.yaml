# yaml-language-server: $schema=../../reportgen/starter/study.schema.json
name: minilm-int8
model: sentence-transformers/all-MiniLM-L6-v2
task: sentence embeddings
description: Embeds 96 short sentences, twelve at a time. Every embedding must stay close to the float32 one.
workload: embed.py:embed
settings:
  sentences: ../../harness/workloads/prompts.jsonl
steps: 7
limits: {cosine: 0.99}
candidates:
  - name: int8-weights
    set: {quantize: int8}
    class: quantization
    approved: This example accepts any change that stays within its limit.
    why: The linear layers' weights take a quarter of the bytes.
  - name: int8-dynamic
    set: {quantize: int8-dynamic}
    class: quantization
    approved: This example accepts any change that stays within its limit.
    why: With their inputs in int8 too, the products can use integer instructions.
