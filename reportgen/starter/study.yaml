# yaml-language-server: $schema=../study.schema.json
# A study that runs anywhere, in seconds. Replace its workload with your own.
name: starter
model: starter
description: Greedy decoding with a toy model whose every token depends on all the tokens before it.
workload: workload.py:generate
settings:
  cache: false
  new_tokens: 600
candidates:
  - set: {cache: true}
    why: Without a cache, every token goes over the whole sequence again.
