# yaml-language-server: $schema=../../reportgen/starter/study.schema.json
name: smollm-tensor-parallel
model: HuggingFaceTB/SmolLM2-135M-Instruct
task: text generation
description: Greedy decoding with each feed-forward block split over the ranks. Every variant has the same cores.
workload: shard.py:generate
settings:
  new_tokens: 16
steps: 3
candidates:
  - name: two-ranks
    ranks: 2
    class: parallelism
    why: Each rank reads half of the feed-forward weights, which are most of the model.
    learned: Both ranks share the same cores and memory, so splitting adds communication and no capacity.
