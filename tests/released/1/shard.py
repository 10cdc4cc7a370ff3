"""Tensor parallelism on the CPU: each rank keeps a slice of every feed-forward block, and their outputs are summed."""

import torch
import torch.distributed as dist
from transformers import AutoModelForCausalLM, AutoTokenizer


def keep_own_slice(probe, block):
    """The first two layers are split by output and the last by input, so that a block needs only one sum."""
    for layer, axis in ((block.gate_proj, 0), (block.up_proj, 0), (block.down_proj, 1)):
        piece = layer.weight.tensor_split(dist.get_world_size(), axis)[dist.get_rank()]
        layer.weight = torch.nn.Parameter(piece.clone(memory_format=torch.contiguous_format))

    def sum_over_ranks(_block, _inputs, output):
        with probe.stage("all-reduce"):
            dist.all_reduce(output)

    if dist.get_world_size() > 1:
        block.register_forward_hook(sum_over_ranks)


@torch.no_grad()
def generate(probe, *, model, new_tokens, prompt="The sky is blue because"):
    dist.init_process_group("gloo")
    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    for layer in network.model.layers:
        keep_own_slice(probe, layer.mlp)
    probe.tokenizer(tokenizer)
    start = tokenizer(prompt, return_tensors="pt").input_ids
    for _ in probe.steps():
        ids, cache = start, None
        for position in range(new_tokens):
            with probe.stage("decode" if position else "prefill"):
                output = network(ids, past_key_values=cache, use_cache=True)
                logits = output.logits[:, -1]
            # Every rank reports its tokens, so the harness checks that they agree.
            ids, cache = probe.token(logits.argmax(-1, keepdim=True), logits), output.past_key_values
