"""Greedy decoding, as a plain loop."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

PROMPTS = [
    "Explain why the sky is blue.",
    "Write a Python function that checks whether a number is prime.",
    "Give three tips for a first trip to the mountains.",
    "Summarise the causes of the French Revolution.",
]


@torch.inference_mode()
def generate(probe, *, model, new_tokens):
    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32, attn_implementation="sdpa").eval()
    chats = [[{"role": "user", "content": prompt}] for prompt in PROMPTS]
    prompts = [tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt") for chat in chats]
    probe.tokenizer(tokenizer)
    probe.resolved(prompt=PROMPTS)
    probe.resolved(prompt_tokens=[prompt.input_ids.shape[1] for prompt in prompts])
    for step in probe.steps():
        ids, cache = prompts[step % len(prompts)].input_ids, None
        for position in range(new_tokens):
            with probe.stage("decode" if position else "prefill"):
                output = network(ids, past_key_values=cache, use_cache=True)
                logits = output.logits[:, -1]
            token = probe.token(logits.argmax(-1, keepdim=True), logits)
            ids, cache = token, output.past_key_values
