"""The workload of `loops.py` and `rounds.py` that compiles: a Llama of four layers, with random weights."""

import torch
import transformers


def generate(probe, *, compile):
    torch.manual_seed(0)
    shape = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4, "vocab_size": 1000}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(num_hidden_layers=4, **shape)).eval()
    forward = torch.compile(model) if compile else model
    with torch.no_grad():
        for step in probe.steps():
            for start in range(20):
                logits = forward(torch.arange(8)[None] + step + start, use_cache=False).logits
            probe.tensor("logits", logits)
