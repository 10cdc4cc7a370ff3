# yaml-language-server: $schema=../../reportgen/starter/study.schema.json
# The candidates are the commits that changed decode.py: see docs/campaign.md.
name: smollm-campaign
model: HuggingFaceTB/SmolLM2-135M-Instruct
task: text generation
description: A plain decoding loop, improved one commit at a time.
workload: decode.py:generate
settings:
  new_tokens: 16
warmup: 1
steps: 3
goal: {ttft_s: 0.5}
report:
  untested:
    - Batches of more than one request.
    - Prompts longer than about 45 tokens.
    - Any GPU.
