"""Sentence embeddings, as sentence-transformers makes them. One step is one batch."""

import json
from pathlib import Path

import torch
import transformers
from torchao import quantization

SCHEMES = {
    "int8": quantization.Int8WeightOnlyConfig,
    "int8-dynamic": quantization.Int8DynamicActivationInt8WeightConfig,
}


def embed(probe, *, model, sentences, batch_size=12, quantize=None):
    texts = [json.loads(line)["prompt"] for line in Path(sentences).read_text("utf-8").splitlines()]
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModel.from_pretrained(model)
    if quantize:
        quantization.quantize_(network, SCHEMES[quantize]())
    with torch.no_grad():
        for step in probe.steps():
            start = step * batch_size % len(texts)
            batch = tokenizer(texts[start : start + batch_size], padding=True, return_tensors="pt")
            mask = batch.attention_mask[..., None]
            vectors = (network(**batch).last_hidden_state * mask).sum(1) / mask.sum(1)
            probe.tensor("embeddings", torch.nn.functional.normalize(vectors))
