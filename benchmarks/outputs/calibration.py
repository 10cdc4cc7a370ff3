"""Sets harmless changes and planted bugs in small real models against the default limits. It times nothing.

    python benchmarks/outputs/calibration.py [--models NAME ...] [--prompts 24]

Half-precision products are worked out in float32 and then rounded, as a GPU does. Most CPUs are far slower otherwise.
"""

import argparse
import tempfile
from pathlib import Path

import diffusers
import torch
import transformers

from harness.analysis.quality.checker import Checker
from harness.analysis.quality.limits import Limits
from harness.present import wording
from harness.quality.comparator import Comparators, Options
from harness.quality.kinds.tokens import script
from harness.quality.produced import Produced
from harness.records.policy import Policy, Terms
from harness.records.quality import Quality
from harness.records.run import RunKey
from harness.runner.process.reports import parse_report
from harness.worker.job import Job
from harness.worker.probe import Probe
from harness.workloads.prompts import BUILT_IN, read_prompts

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2", "distilbert/distilgpt2"]
PICTURES = "google/ddpm-cifar10-32"
TOKENS = 32
OUTCOMES = {"fail": "fails", "missing": "cannot tell", "pass": "passes"}


def accumulating_in_float32(product):
    def wide(*given, **options):
        result = product(*(each.float() if torch.is_tensor(each) else each for each in given), **options)
        return result.to(given[1].dtype)

    return wide


def quantized(bits):
    def change(network):
        for layer in network.modules():
            kind = type(layer).__name__
            if kind in ("Linear", "Conv1D") and layer is not network.get_output_embeddings():
                weight = layer.weight.T if kind == "Conv1D" else layer.weight
                groups = weight.reshape(-1, 32)
                step = groups.abs().amax(1, keepdim=True).clamp_min(1e-20) / (2 ** (bits - 1) - 1)
                weight.copy_(((groups / step).round() * step).reshape(weight.shape))

    return change


def wrong_epsilon(network):
    for layer in network.modules():
        for name in {"eps", "variance_epsilon"} & vars(layer).keys():
            setattr(layer, name, 1e-3)


def scale_off(network):
    for layer in network.modules():
        if hasattr(layer, "scaling"):
            layer.scaling *= 1.05


def dead_head(network):
    layers = [layer for name, layer in network.named_modules() if name.endswith(("o_proj", "attn.c_proj", "n.dense"))]
    layer = layers[len(layers) // 2]
    (layer.weight if type(layer).__name__ == "Conv1D" else layer.weight.T)[:64] = 0


def wrong_positions(network):
    """Half of RoPE's frequencies, or learned positions that start at 1."""
    for name, values in (*network.named_parameters(), *network.named_buffers()):
        if name.endswith(".inv_freq"):
            values /= 2
        elif name.endswith("wpe.weight"):
            values.copy_(values.roll(-1, 0))


BUGS = {"wrong epsilon": wrong_epsilon, "scale 5% off": scale_off, "dead head": dead_head, "positions": wrong_positions}


def recorded(folder, steps, take_step, baseline=None):
    """An accuracy run, in this process. With a baseline, it is fed that one's tokens."""
    sketches = baseline and baseline.outputs.logits
    logits = str(folder / sketches.blob) if sketches else ""
    forced = script(baseline.outputs.tokens) if baseline else None
    probe = Probe(Job(steps=steps, check=True, blobs=str(folder), logits=logits, forced=forced))
    for step in probe.steps():
        take_step(probe, step)
    outputs = parse_report(probe.report().to_json(), RunKey(variant="", case="", group="")).outputs
    return Produced(outputs, folder, forced=outputs)


def judged(baseline, candidate, kind, control, output_kind):
    def quality(produced, reference):
        outputs = [o for o in Comparators(Options()).compare(baseline, [produced])[0] if o.kind == output_kind]
        return Quality(variant="", case="", reference=reference, outputs=outputs)

    limits = Limits(Terms(kind=kind), Policy(), [quality(control, "control")] if control else [])
    checks = Checker("", limits).checks(quality(candidate, "baseline"))
    states = {check.state for check in checks}
    return next((OUTCOMES[state] for state in OUTCOMES if state in states), "–"), {c.metric: c for c in checks}


def show(change, baseline, candidate, kind, control, metrics):
    cells = [f"{change:34}"]
    for output_kind, names in metrics.items():
        outcome, checks = judged(baseline, candidate, kind, control, output_kind)
        cells += [f"{name} {wording.metric(name, checks[name].worst):9}" for name in names]
        cells.append(f"limit {wording.metric(names[0], checks[names[0]].limit):9} {outcome:11}")
        if control:
            cells.append(f"alone {judged(baseline, candidate, kind, None, output_kind)[0]:11}")
    print(*cells, flush=True)


def language_model(name, prompts, folder):
    def load(dtype, attention="eager", change=None):
        network = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype, attn_implementation=attention)
        if change:
            change(network)
        return network

    tokenizer, texts, writer = transformers.AutoTokenizer.from_pretrained(name), [], load("float32")
    torch.manual_seed(0)
    for prompt in read_prompts(BUILT_IN)[:prompts]:
        if tokenizer.chat_template:
            turn = [{"role": "user", "content": prompt}]
            prompt = tokenizer.apply_chat_template(turn, add_generation_prompt=True, tokenize=False)
        lengths = {"min_new_tokens": TOKENS, "max_new_tokens": TOKENS}
        texts.append(
            writer.generate(**tokenizer(prompt, return_tensors="pt"), do_sample=True, pad_token_id=0, **lengths)
        )

    def run(network, baseline=None):
        def take_step(probe, step):
            output = network(texts[step][:, :-1], logits_to_keep=TOKENS, output_hidden_states=True)
            probe.tensor("hidden", output.hidden_states[-1][0, -TOKENS:])
            for logits in output.logits[0]:
                probe.token(logits.argmax(), logits)

        return recorded(folder, prompts, take_step, baseline)

    tokens = {"tokens": ["kl", "token_agreement", "clear_agreement"]}
    both = tokens | {"tensor": ["tensor_error"]}
    print(f"\n{name}")
    wide = run(writer)
    show("float32: SDPA", wide, run(load("float32", "sdpa"), wide), "exact", None, both)
    for bug, change in BUGS.items():
        show(f"float32: {bug}", wide, run(load("float32", "sdpa", change), wide), "exact", None, both)
    approximate = {"bfloat16": ("bfloat16", None), "int8": ("float32", quantized(8)), "int4": ("float32", quantized(4))}
    for label, (dtype, change) in approximate.items():
        show(f"float32: approximate, {label}", wide, run(load(dtype, change=change), wide), "approximate", None, tokens)
    for dtype in ("bfloat16", "float16"):
        half = run(load(dtype))
        control = run(writer, half)
        show(f"{dtype}: the control", half, control, "exact", None, both)
        for label, change in {"SDPA": None, **BUGS}.items():
            show(f"{dtype}: {label}", half, run(load(dtype, "sdpa", change), half), "exact", control, both)


def pictures(folder):
    def run(dtype, change=None):
        network = diffusers.UNet2DModel.from_pretrained(PICTURES, torch_dtype=dtype)
        scheduler = diffusers.DDIMScheduler.from_pretrained(PICTURES)
        scheduler.set_timesteps(20)
        if change:
            change(network)

        def take_step(probe, step):
            sample = torch.randn(8, 3, 32, 32, generator=torch.Generator().manual_seed(step)).to(dtype)
            for moment in scheduler.timesteps:
                sample = scheduler.step(network(sample, moment).sample, moment, sample).prev_sample
            probe.frames(sample, range=(-1, 1), layout="BCHW")

        return recorded(folder, 1, take_step)

    def unfused_attention(network):
        for layer in network.modules():
            if hasattr(layer, "set_processor"):
                layer.set_processor(diffusers.models.attention_processor.AttnProcessor())

    def dead_channels(network):
        network.up_blocks[-1].resnets[-1].conv2.weight[:, :8] = 0

    print(f"\n{PICTURES}")
    half, control, metrics = run(torch.bfloat16), run(torch.float32), {"frames": ["psnr_db"]}
    show("bfloat16: the control", half, control, "exact", None, metrics)
    changes = {"unfused attention": unfused_attention, "wrong epsilon": wrong_epsilon, "dead channels": dead_channels}
    for label, change in changes.items():
        show(f"bfloat16: {label}", half, run(torch.bfloat16, change), "exact", control, metrics)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", nargs="+", default=[*MODELS, PICTURES])
    parser.add_argument("--prompts", type=int, default=24)
    options = parser.parse_args()
    transformers.utils.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    for owner, name in ((torch.nn.functional, "linear"), (torch.nn.functional, "conv2d"), (torch, "addmm")):
        setattr(owner, name, accumulating_in_float32(getattr(owner, name)))
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            if name == PICTURES:
                pictures(Path(folder))
            else:
                language_model(name, options.prompts, Path(folder))


if __name__ == "__main__":
    main()
