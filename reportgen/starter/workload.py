"""A toy language model, to show the shape of a workload. It imports nothing from perfledger."""


def attend(tokens, state=0):
    for token in tokens:
        state = (state * 31 + token) % 1_000_003
    return state


def generate(probe, *, cache, new_tokens):
    # Load your model here: everything before the first step counts as start-up.
    for _ in probe.steps():
        tokens, state = [probe.seed + 1], 0
        for _ in range(new_tokens):
            with probe.stage("decode"):
                state = attend(tokens[-1:], state) if cache else attend(tokens)
            tokens.append(probe.token(state % 50_000))
