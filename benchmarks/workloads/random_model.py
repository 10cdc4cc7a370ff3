"""A decoder with random weights, for `gpu.py`. Like a small real one, it is bound by launches."""

import torch
from busy import work
from torch.nn import functional

VOCABULARY, LAYERS, HEADS, CONTEXT, TOKENS = 4096, 8, 8, 1024, 32


def make_decoder(device, width, dtype, sdpa, int8):
    """Returns a function from a token to the next one's logits. It attends to a fixed context."""
    chance = torch.Generator().manual_seed(0)

    def random(*shape):
        return torch.randn(*shape, generator=chance).bfloat16().to(device, getattr(torch, dtype))

    def linear(inputs, outputs):
        weight = random(inputs, outputs) / 2 ** (inputs.bit_length() // 2)
        if not int8:
            return lambda x: x @ weight
        step = weight.abs().amax(0) / 127
        whole = (weight.float() / step.float()).round().clamp(-127, 127).to(torch.int8)
        return lambda x: x @ whole.to(x.dtype) * step

    def attend(query, keys, values):
        if sdpa:
            return functional.scaled_dot_product_attention(query, keys, values)
        return (query @ keys.mT * keys.shape[-1] ** -0.5).softmax(-1) @ values

    embedding, head = random(VOCABULARY, width), linear(width, VOCABULARY)
    contexts = [random(2, 1, HEADS, CONTEXT, width // HEADS).unbind() for _ in range(LAYERS)]
    layers = [(linear(width, width), linear(width, 2 * width), linear(2 * width, width)) for _ in range(LAYERS)]

    def decode(token):
        x = embedding[token]
        for context, (query, up, down) in zip(contexts, layers, strict=True):
            x = x + attend(query(x).view(1, HEADS, 1, -1), *context).reshape(1, width)
            x = functional.layer_norm(x + down(functional.gelu(up(x))), (width,))
        return head(x)

    return decode


def captured(decode, device):
    given = torch.zeros(1, dtype=torch.long, device=device)
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):  # libraries must have set themselves up before a capture
        decode(given)
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = decode(given)

    def replay(token):
        given.copy_(token)
        graph.replay()
        return logits

    return replay


def generate(
    probe,
    *,
    device="cuda",
    width=1024,
    dtype="bfloat16",
    compile=False,
    graph=False,
    overlap=False,
    sdpa=False,
    int8=False,
):
    """Some work on the host follows each token, as turning it into text would. With `overlap`, the device works on."""
    decode = make_decoder(device, width, dtype, sdpa, int8)
    if compile:
        decode = torch.compile(decode)
    if graph:
        decode = captured(decode, device)
    for step in probe.steps():
        token = torch.full((1,), step % VOCABULARY, device=device)
        for position in range(TOKENS):
            with probe.stage("decode"):
                logits = decode((token + position * (step + 1)) % VOCABULARY)  # so that it falls into no short loop
                token = probe.token(logits.argmax(-1), logits)
            if not overlap:
                token.item()
            work(2000)
