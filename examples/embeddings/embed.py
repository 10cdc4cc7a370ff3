"""Sentence embeddings, as sentence-transformers makes them. One step is one batch."""

import json
from pathlib import Path

import torch
import transformers


def embed(probe, *, model, sentences, batch_size=12, int8=False):
    texts = [json.loads(line)["prompt"] for line in Path(sentences).read_text("utf-8").splitlines()]
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModel.from_pretrained(model)
    if int8:  # PyTorch's own: torchao's int8 products are slow on processors without VNNI
        network = torch.ao.quantization.quantize_dynamic(network, {torch.nn.Linear}, inplace=True)
    with torch.no_grad():
        for step in probe.steps():
            start = step * batch_size % len(texts)
            chosen = texts[start : start + batch_size]
            batch = tokenizer(chosen, padding="max_length", max_length=32, return_tensors="pt")  # one shape for all
            mask = batch.attention_mask[..., None]
            vectors = (network(**batch).last_hidden_state * mask).sum(1) / mask.sum(1)
            probe.tensor("embeddings", torch.nn.functional.normalize(vectors))
