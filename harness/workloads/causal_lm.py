"""`workload: transformers`: greedy decoding with any causal language model. One step is one request."""

from __future__ import annotations

import hashlib
import inspect
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from .prompts import BUILT_IN, Prompt, read_prompts
from .quantization import quantize_layers

CACHE_NAMES = ("cache", "cache_params", "past_key_values", "state")
"""What a model may call it. Any other keyword is swallowed without a word."""
VERIFIED_TOKENS = 8
MOST_PROMPTS = 4096
"""All are encoded before the first step, so that a static cache has one size in every run."""


def _encode(tokenizer: Any, prompt: Prompt, batch_size: int) -> Any:
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    if not tokenizer.chat_template:
        text = "\n\n".join(message["content"] for message in messages)
        return tokenizer([text] * batch_size, return_tensors="pt").input_ids
    text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
    return tokenizer([text] * batch_size, return_tensors="pt", add_special_tokens=False).input_ids


def _prompts(prompt: str | list[str] | None, file: str | None) -> tuple[list[Prompt], dict[str, Any]]:
    """With the facts that tell them from others."""
    if prompt and file:
        raise ValueError("both prompt and prompts are set; keep one")
    if prompt:
        return [prompt] if isinstance(prompt, str) else list(prompt), {"prompt": prompt}
    prompts = read_prompts(Path(file) if file else BUILT_IN)
    return prompts, {"prompts_digest": hashlib.sha256(ascii(prompts).encode()).hexdigest()[:12]}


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


class Decoder:
    """The loop of one request. `later` runs the passes after the first, and may be compiled."""

    def __init__(self, network: Any, cache: str, longest: int) -> None:
        import transformers

        parameters = inspect.signature(network.forward).parameters
        self.network = self.later = network
        self.state: Any = None
        self._name = next((name for name in CACHE_NAMES if name in parameters), "")
        self._options: dict[str, Any] = {"use_cache": cache != "none"}
        if "logits_to_keep" in parameters:
            self._options["logits_to_keep"] = 1
        self._static = transformers.StaticCache(network.config, longest) if cache == "static" else None

    def run(self, ids: Any, count: int, stage: Callable[[str], Any], take: Callable[[Any, Any], Any]) -> None:
        import torch

        self.state = self._static
        if self._static is not None:
            self._static.reset()
        for position in range(count):
            with stage("decode" if position else "prefill"):
                state = {self._name: self.state} if self._name else {}
                output = (self.later if position else self.network)(input_ids=ids, **state, **self._options)
                logits = output.logits[:, -1]
                token = logits.argmax(-1, keepdim=True)
            token = take(token, logits)
            self.state = output.get(self._name) if self._options["use_cache"] else None
            ids = token if self.state is not None else torch.cat([ids, token], dim=1)

    def verify(self, ids: Any, count: int) -> None:
        """Follows the model's own `generate`, and raises where the logits part by more than rounding explains."""
        import torch
        import transformers

        self.later, self.network.generation_config = self.network, transformers.GenerationConfig()
        options = {"max_new_tokens": count, "do_sample": False, "return_dict_in_generate": True, "output_logits": True}
        expected = self.network.generate(ids, attention_mask=torch.ones_like(ids), **options)
        steps = enumerate(zip(expected.logits, expected.sequences[:, ids.shape[1] :].T, strict=True))
        allowed = max(0.02, 32 * torch.finfo(self.network.dtype).eps)

        def take(_: Any, logits: Any) -> Any:
            position, (theirs, token) = next(steps)
            finite = theirs.isfinite()
            if (logits.float() - theirs)[finite].norm() > allowed * theirs[finite].norm():
                raise RuntimeError(
                    f"the built-in loop does not decode this model as its generate() does, at token {position}; "
                    "set `cache: none`, or write a workload of your own"
                )
            return token[:, None]

        self.run(ids, len(expected.logits), lambda _: nullcontext(), take)


def generate(
    probe: Any,
    *,
    model: str,
    revision: str | None = None,
    prompt: str | list[str] | None = None,
    prompts: str | None = None,
    new_tokens: int = 32,
    batch_size: int = 1,
    device: str = "cpu",
    dtype: str = "float32",
    attention: str | None = None,
    cache: str = "dynamic",
    compile: bool | str = False,
    sdpa_kernel: str | None = None,
    offload: bool = False,
    quantize: str | None = None,
) -> None:
    """Decodes exactly `new_tokens` tokens, past any end-of-text token, so that all variants do the same work.

    The steps go through the prompts in turn: `prompt` is one or a list, `prompts` names a JSON Lines file with a
    `prompt` or `messages` on each line, and without either there are 96 built in. The accuracy run holds this loop to
    the model's own `generate`. `attention` is transformers' `attn_implementation`.
    `cache` is `dynamic`, `static` or `none`. `compile` is true or a `torch.compile` mode, and applies to decoding.
    `sdpa_kernel` allows only one of PyTorch's: `flash_attention`, `efficient_attention`, `cudnn_attention` or `math`.
    `offload` keeps the weights on the host, and moves each layer to the device for its turn; it needs accelerate.
    `quantize` is `int8`, `int4` or `float8` for the linear layers' weights, or `int8-dynamic` or `float8-dynamic` for
    their inputs too; it needs torchao, and `int4` a CUDA GPU and bfloat16.
    """
    import torch
    import transformers

    if cache not in ("dynamic", "static", "none"):
        raise ValueError(f"cache cannot be {cache!r}; use dynamic, static or none")
    texts, prompt_facts = _prompts(prompt, prompts)
    transformers.utils.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(model, revision=revision)
    network = transformers.AutoModelForCausalLM.from_pretrained(
        model, revision=revision, dtype=getattr(torch, dtype), attn_implementation=attention
    )
    quantized = quantize_layers([network], quantize, None if offload else device)
    if not offload:
        network.to(device)
    else:
        import accelerate

        accelerate.cpu_offload(network, execution_device=torch.device(device))
    encoded = [_encode(tokenizer, text, batch_size).to(device) for text in texts[:MOST_PROMPTS]]
    decoder = Decoder(network, cache, max(ids.shape[1] for ids in encoded) + new_tokens)
    if compile:
        decoder.later = torch.compile(network, mode=None if compile is True else compile)
    probe.tokenizer(tokenizer)
    probe.resolved(
        dtype=network.dtype,
        attention=network.config._attn_implementation,
        prompt_tokens=[ids.shape[1] for ids in encoded[:8]],
        **prompt_facts,
        **quantized,
    )

    with torch.no_grad(), _allowed_kernels(sdpa_kernel):
        for step in probe.steps():
            decoder.run(encoded[step % len(encoded)], new_tokens, probe.stage, probe.token)
            probe.requests(batch_size)
        probe.resolved(cache=_cache_kind(decoder.state))
        if probe.checking:
            decoder.verify(encoded[0], min(new_tokens, VERIFIED_TOKENS))
