# yaml-language-server: $schema=../../reportgen/starter/study.schema.json
name: minilm-int8
model: sentence-transformers/all-MiniLM-L6-v2
task: sentence embeddings
description: Embeds 96 short sentences, twelve at a time. Every embedding must stay close to the float32 one.
workload: embed.py:embed
settings:
  sentences: ../../harness/workloads/prompts.jsonl
steps: 7
rounds: 3
limits: {cosine: 0.99}
candidates:
  - name: int8
    set: {int8: true}
    class: quantization
    approved: This example accepts any change that stays within its limit.
    why: With weights and inputs in int8, the linear layers read a quarter of the bytes and use integer instructions.
