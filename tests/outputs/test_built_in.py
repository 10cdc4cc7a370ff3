"""The built-in workloads, on tiny models with random weights. They run here, with a probe that only listens."""

import contextlib
import json
import os
from types import SimpleNamespace

import numpy as np
import pytest

from harness.present.snippets import snippet
from harness.study.plan import BUILT_IN_PROMPTS, read_plan
from harness.workloads import causal_lm, diffusion
from harness.workloads.prompts import BUILT_IN, read_prompts

pytestmark = pytest.mark.xdist_group("models")
SMALL = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "vocab_size": 64, "pad_token_id": 0}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2}
ARCHITECTURES = {
    "llama": HEADS,
    "mistral": {**HEADS, "sliding_window": 4},
    "qwen3": {**HEADS, "head_dim": 8},
    "gemma2": {**HEADS, "head_dim": 8, "sliding_window": 4},
    "mixtral": {**HEADS, "num_local_experts": 2},
    "phi": HEADS,
    "gpt2": {"n_head": 4},
    "gpt_neox": {"num_attention_heads": 4},
    "opt": {"num_attention_heads": 4, "ffn_dim": 32, "word_embed_proj_dim": 32},
    "bloom": {"n_head": 4},
    "falcon": {"num_attention_heads": 4},
    "mamba": {},
    "falcon_mamba": {},
    "mamba2": {"num_heads": 4, "head_dim": 16, "n_groups": 1, "state_size": 8, "chunk_size": 4},
    "jamba": {**HEADS, "attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 2, "use_mamba_kernels": False},
    "lfm2": {**HEADS, "layer_types": ["conv", "full_attention"]},
    "rwkv": {},
}


class Listener:
    checking = True

    def __init__(self):
        self.tokens, self.pictures, self.facts = [], [], {}

    def steps(self):
        return range(2)

    def stage(self, _):
        return contextlib.nullcontext()

    def token(self, token, logits):
        self.tokens.append(token)
        return token

    def frames(self, x, **_):
        self.pictures.append(x)

    def resolved(self, **facts):
        self.facts |= facts

    def pin(self, _, value):
        return value

    tokenizer = requests = stage


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Idle threads spin, at the cost of the tests that run beside them."""
    import torch

    torch.set_num_threads(1)


def words_tokenizer():
    import tokenizers
    import transformers

    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: i for i, word in enumerate("_abcdefg")}, "_"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="_")


@pytest.fixture
def decode(monkeypatch):
    import torch
    import transformers

    def run(architecture, **settings):
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(architecture, **SMALL, **ARCHITECTURES[architecture])
        network, probe = transformers.AutoModelForCausalLM.from_config(config).eval(), Listener()
        for weight in network.parameters():  # or each token would all but follow from the last one
            weight.data += torch.randn_like(weight) * 0.3
        monkeypatch.setattr(transformers.AutoTokenizer, "from_pretrained", lambda *_, **__: words_tokenizer())
        monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", lambda *_, **__: network)
        batch = 1 if architecture == "rwkv" else 2  # its own cache mixes up the sequences of a batch
        causal_lm.generate(probe, model="tiny", prompt="a b c d e", new_tokens=8, batch_size=batch, **settings)
        ids = torch.arange(1, 6)[None]
        probe.settings = {"model": "tiny", "prompt": "a b c d e", "new_tokens": 8, "batch_size": batch, **settings}
        expected = network.generate(ids, max_new_tokens=8, do_sample=False, use_cache=False)[0, 5:].tolist()
        return probe, [int(token[-1]) for token in probe.tokens], expected * 2

    return run


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_loop_decodes_as_generate_does(decode, architecture):
    for cache in ("dynamic", "none", "static")[: 3 if architecture in ("llama", "gemma2", "gpt2", "mamba") else 2]:
        probe, ours, theirs = decode(architecture, cache=cache)
        assert ours == theirs and probe.facts["cache"] == cache


def run_snippet(workload, settings, variables=()):
    exec(snippet(workload, settings, dict(variables)), names := {})
    return names


@pytest.mark.parametrize(
    "settings",
    [
        {"cache": "static", "attention": "sdpa", "sdpa_kernel": "math"},
        {"cache": "none", "quantize": "int8"},
        {"offload": True, "compile": "reduce-overhead", "revision": "main"},
    ],
)
def test_a_card_s_python_decodes_as_the_workload_did(decode, monkeypatch, settings):
    compiled = []
    monkeypatch.setattr("torch.compile", lambda function, mode: compiled.append(mode) or function)
    monkeypatch.setenv("PLANTED", "")
    monkeypatch.setattr("accelerate.cpu_offload", lambda *_, **__: compiled.append("offload"))
    probe, ours, _ = decode("llama", **settings)
    if "quantize" in settings:  # it is handed the same network, which cannot be quantized twice
        monkeypatch.setattr("torchao.quantization.quantize_", lambda _, config: compiled.append(type(config).__name__))
    by_workload, compiled[:] = list(compiled), []
    names = run_snippet("transformers", probe.settings, {"PLANTED": 'a "b"'})
    assert names["tokens"][:, 5:].tolist() == [ours[:8]] * 2 and os.environ["PLANTED"] == 'a "b"'
    assert compiled == (["Int8WeightOnlyConfig"] if "quantize" in settings else by_workload)


def test_the_check_pass_notices_a_cache_that_is_swallowed(decode, monkeypatch):
    from transformers import MambaForCausalLM

    run = causal_lm.Decoder.run

    def swallowing(decoder, *arguments):
        decoder.later = lambda **given: MambaForCausalLM.forward(decoder.network, **given | {"cache": None})
        run(decoder, *arguments)

    monkeypatch.setattr(causal_lm.Decoder, "run", swallowing)
    with pytest.raises(RuntimeError, match=r"as its generate\(\) does, at token 1"):
        decode("mamba")


def test_quantize_says_what_took_effect(decode):
    probe, _, _ = decode("llama", quantize="int8")
    assert (probe.facts["quantize"], probe.facts["quantized_layers"]) == ("int8", 15)


def test_prompts_are_read_as_people_save_them(tmp_path):
    asked = {"role": "user", "content": "b"}
    entries = [
        {"prompt": "a\u2028"},
        {"messages": [asked, {"role": "assistant", "content": "c"}]},
        {"conversations": [{"from": "gpt", "value": "hello"}, {"from": "human", "value": "d"}]},
    ]
    path = tmp_path / "prompts.jsonl"
    lines = "\r\n\r\n".join(json.dumps(entry, ensure_ascii=False) for entry in entries)
    for text in (lines, json.dumps(entries, indent=1)):
        path.write_text(text, "utf-8-sig")
        assert read_prompts(path) == ["a\u2028", [asked], "d"]
    for text, words in (('"a"\n{"text": 1}', ":2: has no prompt"), ("\nplain", ":2: is not JSON"), ("", "no prompts")):
        path.write_text(text)
        with pytest.raises(ValueError, match=words):
            read_prompts(path)


def test_an_approximate_candidate_gets_enough_prompts_by_default(tmp_path):
    study = tmp_path / "study.yaml"
    study.write_text(
        "workload: transformers\nmodel: m\ncandidates:\n"
        "- {name: exact, set: {cache: static}}\n- {set: {dtype: bfloat16}, kind: approximate}"
    )
    plan = read_plan(study)
    assert plan.check_steps + plan.warmup == 64 and not plan.narrowed(only=["exact"]).check_steps
    assert len(set(read_prompts(BUILT_IN))) == BUILT_IN_PROMPTS


def wan(diffusers):
    vae = {"base_dim": 3, "z_dim": 16, "dim_mult": [1, 1, 1, 1], "num_res_blocks": 1}
    sizes = {"num_attention_heads": 2, "attention_head_dim": 12, "text_dim": 32, "ffn_dim": 32, "rope_max_seq_len": 32}
    return diffusers.WanPipeline, {
        "vae": diffusers.AutoencoderKLWan(**vae),
        "transformer": diffusers.WanTransformer3DModel(num_layers=1, **sizes),
        "scheduler": diffusers.FlowMatchEulerDiscreteScheduler(),
    }


def ltx(diffusers):
    blocks = {"block_out_channels": (8,) * 4, "decoder_block_out_channels": (8,) * 4, "latent_channels": 8}
    blocks |= {"layers_per_block": (1,) * 5, "decoder_layers_per_block": (1,) * 5, "patch_size": 1}
    sizes = {"num_attention_heads": 4, "attention_head_dim": 8, "cross_attention_dim": 32, "caption_channels": 32}
    return diffusers.LTXPipeline, {
        "vae": diffusers.AutoencoderKLLTXVideo(**blocks),
        "transformer": diffusers.LTXVideoTransformer3DModel(in_channels=8, out_channels=8, num_layers=1, **sizes),
        "scheduler": diffusers.FlowMatchEulerDiscreteScheduler(),
    }


def cogvideox(diffusers):
    vae = {"block_out_channels": (8,) * 4, "latent_channels": 4, "layers_per_block": 1, "norm_num_groups": 2}
    sizes = {"num_attention_heads": 4, "attention_head_dim": 8, "time_embed_dim": 2, "text_embed_dim": 32}
    sizes |= {"sample_width": 4, "sample_height": 4, "sample_frames": 9, "max_text_seq_length": 8}
    return diffusers.CogVideoXPipeline, {
        "vae": diffusers.AutoencoderKLCogVideoX(**vae),
        "transformer": diffusers.CogVideoXTransformer3DModel(in_channels=4, out_channels=4, num_layers=1, **sizes),
        "scheduler": diffusers.CogVideoXDDIMScheduler(),
    }


@pytest.fixture(scope="module", params=[wan, ltx, cogvideox])
def video(request, tmp_path_factory):
    import diffusers
    import torch
    import transformers

    torch.manual_seed(0)
    kind, parts = request.param(diffusers)
    text = transformers.T5Config(vocab_size=8, d_model=32, d_kv=8, d_ff=8, num_layers=1, num_heads=2)
    folder = tmp_path_factory.mktemp("pipeline")
    kind(tokenizer=words_tokenizer(), text_encoder=transformers.T5EncoderModel(text), **parts).save_pretrained(folder)

    def run(**settings):
        probe = Listener()
        call = {"prompt": "a b", "negative_prompt": "c", "num_inference_steps": 2, "guidance_scale": 5}
        size = {"height": 32, "width": 32, "num_frames": 9, "arguments": {"max_sequence_length": 8}}
        with torch.profiler.profile() if "attention" in settings else contextlib.nullcontext() as profiler:
            diffusion.generate(probe, model=str(folder), **call, **size, **settings)
        names = [event.name() for event in profiler.profiler.kineto_results.events()] if profiler else []
        return SimpleNamespace(
            frames=np.stack(probe.pictures),
            facts=probe.facts,
            kernels=names,
            given={"model": str(folder), **call, **size, **settings},
        )

    return SimpleNamespace(run=run, plain=run(), kind=request.param)


def test_channels_last_keeps_the_output_or_says_that_it_did_nothing(video):
    changed = video.run(channels_last=True)
    assert changed.frames == pytest.approx(video.plain.frames, abs=1e-3)
    assert changed.facts["channels_last"] == (video.kind is not ltx)


def test_attention_takes_effect(video):
    fused, unfused = (video.run(attention=name).kernels for name in ("native", "_native_math"))
    math = "aten::_scaled_dot_product_attention_math"
    assert unfused.count(math) > fused.count(math)
    if video.kind is cogvideox:
        with pytest.raises(ValueError, match="cannot use the attention backend 'flex'"):
            video.run(attention="flex")


def test_dtype_and_quantize_leave_the_vae_alone(video):
    changed = video.run(dtype="bfloat16", quantize="int8")
    assert [str(changed.facts[name]) for name in ("dtype", "vae_dtype")] == ["torch.bfloat16", "torch.float32"]
    assert changed.facts["quantized_layers"] and 0 < np.abs(changed.frames - video.plain.frames).mean() < 0.1


def test_a_card_s_python_draws_what_the_workload_did(video):
    measured = video.run(dtype="bfloat16", quantize="int8", channels_last=True, attention="_native_math", seed=3)
    given = measured.given | {"arguments": measured.given["arguments"] | {"output_type": "np"}}
    assert run_snippet("diffusers", given)["output"].frames == pytest.approx(measured.frames[0], abs=1e-6)


def test_guidance_survives_a_graph_that_writes_over_its_output(video, monkeypatch):
    def graphed(forward, mode):
        memory = []

        def replay(*args, **kwargs):
            [output] = forward(*args, **kwargs)
            memory[:] = [memory[0].copy_(output) if memory else output]
            return tuple(memory)

        return replay

    monkeypatch.setattr("torch.compile", graphed)
    assert video.run(compile="reduce-overhead").frames == pytest.approx(video.plain.frames, abs=1e-5)
