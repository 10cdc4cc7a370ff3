"""A decoder with random weights, for `gpu.py` and the GPU tests. Like a small real one, it is bound by launches."""

import torch
from busy import work

VOCABULARY, LAYERS, TOKENS = 4096, 24, 32


def make_decoder(device, width):
    """Returns a function from a token to the next, and the state that it carries along."""
    chance = torch.Generator().manual_seed(0)

    def weights(rows, columns):
        return (torch.randn(rows, columns, generator=chance) / rows**0.5).to(device)

    embedding, head = weights(VOCABULARY, width) * VOCABULARY**0.5, weights(width, VOCABULARY)
    layers = [(weights(width, 2 * width), weights(2 * width, width)) for _ in range(LAYERS)]
    state = torch.zeros(1, width, device=device)

    def decode(token):
        x = embedding[token] + state / 2
        for up, down in layers:
            x = torch.nn.functional.layer_norm(x + torch.nn.functional.gelu(x @ up) @ down, (width,))
        state.copy_(x)
        return (x @ head).argmax(-1)

    return decode, state


def captured(decode, device):
    given = torch.zeros(1, dtype=torch.long, device=device)
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):  # libraries must have set themselves up before a capture
        decode(given)
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        chosen = decode(given)

    def replay(token):
        given.copy_(token)
        graph.replay()
        return chosen

    return replay


def generate(probe, *, device="cuda", width=1024, graph=False, host_work=0, overlap=False):
    """`host_work` follows each token, as turning it into text would. With `overlap`, the device works meanwhile."""
    decode, state = make_decoder(device, width)
    if graph:
        decode = captured(decode, device)
    for step in probe.steps():
        state.zero_()
        token = torch.full((1,), step % VOCABULARY, device=device)
        for _ in range(TOKENS):
            with probe.stage("decode"):
                token = probe.token(decode(token))
            if host_work and not overlap:
                token.item()
            work(host_work)
