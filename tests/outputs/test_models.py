"""The built-in workloads and the examples, on real models."""

import json

import pytest
from conftest import ONLY_CHECK, ROOT

from harness.records.store import Store
from harness.study.plan import read_plan


@pytest.mark.parametrize(
    "study", sorted(ROOT.glob("examples/*/*.yaml")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_example_is_a_valid_study(study):
    assert read_plan(study, candidates_required=False).cases


@pytest.mark.weights
def test_transformers_decodes_as_its_own_generate_does(project):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name, prompt = "distilbert/distilgpt2", "The capital of France is"
    settings = {"prompt": prompt, "new_tokens": 8, "cache": "none"}
    candidates = [{"set": {"cache": cache}} for cache in ("dynamic", "static")]
    project.write(
        "study.yaml",
        json.dumps(
            {"workload": "transformers", "model": name, "settings": settings, "steps": 1, "candidates": candidates}
        ),
    )
    verdicts = project.run("--quick")
    ids = AutoTokenizer.from_pretrained(name)(prompt, return_tensors="pt").input_ids
    expected = (
        AutoModelForCausalLM.from_pretrained(name).generate(ids, max_new_tokens=8, do_sample=False)[0, -8:].tolist()
    )
    store = Store(project.result)
    for run in store.load().runs:
        if run.purpose == "check":
            assert [token.ids[0] for token in store.outputs(run).tokens] == expected * 2
        assert not run.drift
        assert len(run.resolved["weights"]) == 40
    assert {"ttft_s", "tpot_s", "tokens_per_s"} <= verdicts["cache=static"]["measures"].keys()


@pytest.mark.weights
def test_diffusers_on_a_pretrained_image_pipeline(project):
    study = {
        "workload": "diffusers",
        "model": "google/ddpm-cifar10-32",
        "settings": {"num_inference_steps": 3},
        "steps": 1,
    }
    project.write("study.yaml", json.dumps({**study, "candidates": [{"set": {"channels_last": True}}]}))
    [verdict] = project.run("--quick").values()
    assert list(verdict["stages_s"]) == ["denoise"] and {check["state"] for check in verdict["checks"]} == {
        "pass",
        "shown",
    }


def test_diffusers_on_a_tiny_video_pipeline(project):
    import diffusers
    import transformers

    project.write("vocab.json", json.dumps({"<|startoftext|>": 0, "<|endoftext|>": 1, "a</w>": 2}))
    project.write("merges.txt", "#version: 0.2\n")
    blocks = {"block_out_channels": (8, 8), "layers_per_block": 1, "norm_num_groups": 2}
    text = transformers.CLIPTextConfig(
        vocab_size=3,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        bos_token_id=0,
        eos_token_id=1,
    )
    diffusers.AnimateDiffPipeline(
        vae=diffusers.AutoencoderKL(
            down_block_types=["DownEncoderBlock2D"] * 2, up_block_types=["UpDecoderBlock2D"] * 2, **blocks
        ),
        text_encoder=transformers.CLIPTextModel(text),
        tokenizer=transformers.CLIPTokenizer.from_pretrained(project.folder, model_max_length=8),
        unet=diffusers.UNet2DConditionModel(
            down_block_types=["CrossAttnDownBlock2D", "DownBlock2D"],
            up_block_types=["UpBlock2D", "CrossAttnUpBlock2D"],
            cross_attention_dim=8,
            attention_head_dim=2,
            **blocks,
        ),
        motion_adapter=diffusers.MotionAdapter(
            block_out_channels=(8, 8), motion_layers_per_block=1, motion_norm_num_groups=2, motion_num_attention_heads=2
        ),
        scheduler=diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
    ).save_pretrained(project.folder / "tiny")
    settings = {"prompt": "a", "num_inference_steps": 2, "num_frames": 3, "height": 16, "width": 16}
    decoder = {"name": "decoder", "set": {"seed": 5}, "changes": "decoder", "pins": ["latents"]}
    project.write(
        "study.yaml",
        json.dumps(
            {
                "workload": "diffusers",
                "model": "tiny",
                "settings": settings,
                "steps": 1,
                "candidates": [decoder],
                **ONLY_CHECK,
            }
        ),
    )
    [verdict] = project.run().values()
    [quality] = Store(project.result).load().quality_of("decoder")
    assert list(verdict["stages_s"]) == ["encode", "denoise", "decode"]
    assert quality.output("frames").series["mse"].values == [0] * 6  # another seed, but the baseline's latents
