"""`workload: transformers`: greedy decoding with any causal language model. One step is one request."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

PROMPTS = [
    "Explain why the sky is blue.",
    "Write a Python function that checks whether a number is prime.",
    "Give three tips for a first trip to the mountains.",
    "Summarise the causes of the French Revolution.",
]


def _encode(tokenizer: Any, prompt: str, batch_size: int) -> Any:
    if not tokenizer.chat_template:
        return tokenizer([prompt] * batch_size, return_tensors="pt").input_ids
    text = tokenizer.apply_chat_template(
        [{"role": "user", "content": prompt}], add_generation_prompt=True, tokenize=False
    )
    return tokenizer([text] * batch_size, return_tensors="pt", add_special_tokens=False).input_ids


def _allowed_kernels(sdpa_kernel: str | None) -> Any:
    import torch

    if not sdpa_kernel:
        return nullcontext()
    backend = getattr(torch.nn.attention.SDPBackend, sdpa_kernel.upper())
    return torch.nn.attention.sdpa_kernel(backend)


def _cache_kind(state: Any) -> str:
    import transformers

    if state is None:
        return "none"
    return "static" if isinstance(state, transformers.StaticCache) else "dynamic"


def generate(
    probe: Any,
    *,
    model: str,
    revision: str | None = None,
    prompt: str | list[str] | None = None,
    new_tokens: int = 32,
    batch_size: int = 1,
    device: str = "cpu",
    dtype: str = "float32",
    attention: str | None = None,
    cache: str = "dynamic",
    compile: bool | str = False,
    sdpa_kernel: str | None = None,
    offload: bool = False,
) -> None:
    """Decodes exactly `new_tokens` tokens, past any end-of-text token, so that all variants do the same work.

    `prompt` may be a list, which the steps go through in turn. `attention` is transformers' `attn_implementation`.
    `cache` is `dynamic`, `static` or `none`. `compile` is true or a `torch.compile` mode, and applies to decoding.
    `sdpa_kernel` allows only one of PyTorch's: `flash_attention`, `efficient_attention`, `cudnn_attention` or `math`.
    `offload` keeps the weights on the host, and moves each layer to the device for its turn; it needs accelerate.
    """
    import inspect

    import torch
    import transformers

    if cache not in ("dynamic", "static", "none"):
        raise ValueError(f"cache cannot be {cache!r}; use dynamic, static or none")
    transformers.utils.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(model, revision=revision)
    network = transformers.AutoModelForCausalLM.from_pretrained(
        model, revision=revision, dtype=getattr(torch, dtype), attn_implementation=attention
    )
    if offload:
        import accelerate

        accelerate.cpu_offload(network, execution_device=torch.device(device))
    else:
        network.to(device)
    allowed = _allowed_kernels(sdpa_kernel)
    texts = [prompt] if isinstance(prompt, str) else prompt or PROMPTS
    prompts = [_encode(tokenizer, text, batch_size).to(device) for text in texts]
    decode = network
    if compile:
        decode = torch.compile(network, mode=None if compile is True else compile)
    parameters = inspect.signature(network.forward).parameters
    options: dict[str, Any] = {"use_cache": cache != "none"}
    if "logits_to_keep" in parameters:
        options["logits_to_keep"] = 1
    state_name = "cache_params" if "cache_params" in parameters else "past_key_values"
    longest = max(ids.shape[1] for ids in prompts) + new_tokens
    static = transformers.StaticCache(config=network.config, max_cache_len=longest) if cache == "static" else None
    probe.tokenizer(tokenizer)
    probe.resolved(
        dtype=network.dtype,
        attention=network.config._attn_implementation,
        prompt=prompt or PROMPTS,
        prompt_tokens=[ids.shape[1] for ids in prompts],
    )

    with torch.no_grad(), allowed:
        for step in probe.steps():
            ids = prompts[step % len(prompts)]
            state = static
            if static is not None:
                static.reset()
            for position in range(new_tokens):
                forward = decode if position else network
                with probe.stage("decode" if position else "prefill"):
                    output = forward(input_ids=ids, **{state_name: state}, **options)
                    logits = output.logits[:, -1]
                    token = logits.argmax(-1, keepdim=True)
                token = probe.token(token, logits)
                state = output.get(state_name)
                ids = token if state is not None else torch.cat([ids, token], dim=1)
            probe.requests(batch_size)
    probe.resolved(cache=_cache_kind(state))
