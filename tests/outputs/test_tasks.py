"""The workload for classifiers, embedders and speech, on tiny models with random weights, and its files of inputs."""

import contextlib
import json
import re
import wave

import numpy as np
import pytest

from harness.present.snippets import snippet
from harness.workloads import inspection, onnx_export, tasks
from harness.workloads.items import EXAMPLES, Item, built_in_items, label_number, read_items

pytestmark = pytest.mark.xdist_group("models")
SMALL = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TEXTS = ["A first text.", "And a second, longer one."]


class Listener:
    def __init__(self):
        self.outputs = {}

    each = iter

    def stage(self, *_, **__):
        return contextlib.nullcontext()

    def tensor(self, name, x, truth=None):
        self.outputs.setdefault(name, []).append(x if truth is None else (x, truth))

    labels = text = tensor
    requests = resolved = stage


@pytest.fixture
def saved(tmp_path, monkeypatch):
    import torch
    import transformers

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(onnx_export.CACHE, str(tmp_path / "cache"))

    def save(name, **config):
        torch.manual_seed(0)
        kind = getattr(transformers, name)
        kind(kind.config_class(**SMALL, **config)).save_pretrained("model")
        if name.startswith("Bert"):
            words = [
                "[PAD]",
                "[UNK]",
                "[CLS]",
                "[SEP]",
                "[MASK]",
                *dict.fromkeys(re.findall(r"\w+", str(TEXTS).lower())),
            ]
            transformers.BertTokenizer({word: index for index, word in enumerate(words)}).save_pretrained("model")
        elif name.startswith("ViT"):
            transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained("model")
        else:
            (tmp_path / "vocab.json").write_text(json.dumps({letter: n for n, letter in enumerate(["<pad>", *"|abc"])}))
            tokenizer = transformers.Wav2Vec2CTCTokenizer("vocab.json")
            transformers.Wav2Vec2Processor(transformers.Wav2Vec2FeatureExtractor(), tokenizer).save_pretrained("model")
        return inspection.default_study("model", None)["settings"]

    return save


def heard(**settings):
    tasks.generate(probe := Listener(), model="model", **settings)
    return probe.outputs


def printed_code_gives(settings):
    scope = {"print": id}
    exec(snippet("transformers-task", {"model": "model", **settings}, {}), scope)
    return scope["output"]


@pytest.mark.parametrize(
    ("name", "task", "more"),
    [
        ("BertModel", "text-embedding", {"runtime": "onnx-int8"}),
        ("BertForMaskedLM", "text-embedding", {"pooling": "last", "dtype": "bfloat16"}),
        ("BertForSequenceClassification", "text-classification", {"runtime": "onnx"}),
        ("BertForTokenClassification", "token-classification", {"attention": "eager"}),
    ],
)
def test_the_printed_code_gives_what_was_measured(saved, tmp_path, name, task, more):
    settings = saved(name, vocab_size=20)
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    [[ours]] = heard(**settings | more, inputs="texts.txt", batch_size=2).values()
    assert settings["task"] == task and np.allclose(
        ours.float(), printed_code_gives(settings | more).float(), atol=1e-5
    )


def test_an_export_takes_other_lengths_and_batches_and_is_made_once(saved, monkeypatch):
    settings = saved("BertModel", vocab_size=20)
    plain, exported = (heard(**settings, batch_size=5, runtime=each)["embedding"] for each in ("torch", "onnx"))
    assert len(plain) == 39 and all(np.allclose(a, b, atol=1e-5) for a, b in zip(plain, exported, strict=True))
    monkeypatch.delattr(onnx_export, "_export")
    heard(**settings, batch_size=96, runtime="onnx")


def test_pictures_are_classified_against_their_labels(saved, tmp_path):
    settings = saved("ViTForImageClassification", image_size=32, id2label={0: "Cat", 1: "Cup"})
    assert len({x.numpy().tobytes() for x in heard(**settings)["logits"]}) == 64
    (tmp_path / "picture.jpg").write_bytes((EXAMPLES / "coffee.jpg").read_bytes())
    (tmp_path / "set.csv").write_text("image,label\npicture.jpg,cup\npicture.jpg,0\n")
    outputs = heard(**settings, inputs="set.csv", batch_size=2)
    assert outputs["accuracy"][0][1] == [1, 0] and np.allclose(outputs["logits"][0], printed_code_gives(settings))


def test_speech_is_resampled_and_transcribed(saved, tmp_path):
    convolutions = {"conv_dim": [8], "conv_stride": [400], "conv_kernel": [400], "num_conv_pos_embedding_groups": 2}
    settings = saved("Wav2Vec2ForCTC", vocab_size=5, **convolutions)
    with wave.open("stereo.wav", "wb") as file:
        file.setparams((2, 2, 44_100, 0, "NONE", ""))
        file.writeframes(np.random.default_rng(0).integers(-999, 999, 88_200, np.int16).tobytes())
    assert len(tasks._samples(Item("stereo.wav"), 16_000)) == pytest.approx(16_000, abs=20)
    [(texts, truths)] = heard(**settings, batch_size=24)["transcript"]
    assert len(texts) == 24 and truths[0] == "The train to the coast leaves at noon." and all(texts)
    (tmp_path / "stereo.wav").rename("speech.wav")
    assert all(printed_code_gives(settings))


def test_a_lone_score_keeps_its_meaning_as_logits(saved):
    assert heard(**saved("BertForSequenceClassification", vocab_size=20, num_labels=1))["logits"][0].shape == (1, 2)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"text": "a, \\"b\\"", "label": 1}\n\n{"text": "c", "label": 0}\n'),
        ("a.json", '[{"sentence": "a, \\"b\\"", "truth": 1}, {"sentence": "c", "truth": 0}]'),
        ("a.CSV", '\ufeffText, Label\r\n"a, ""b""",1\r\nc,0\r\n,\r\n'),
        ("a.csv", 'text;label\n"a, ""b""";1\n  \nc;0\n'),
        ("a.tsv", 'label\ttext_a\n1\ta, "b"\n0\tc'),
    ],
)
def test_files_of_inputs_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert [item[:3] for item in read_items(tmp_path / name, "text")] == [('a, "b"', None, "1"), ("c", None, "0")]


@pytest.mark.parametrize(
    ("name", "content", "medium", "words"),
    [
        ("a.csv", "review\nfine\n", "text", "a.csv:2: has no `text`"),
        ("a.csv", "text,label\na, b,1\n", "text", "a.csv:2: it has more cells"),
        ("a.csv", "text,label\na,1\nb,\n", "text", "a.csv:3: has no truth"),
        ("a.txt", "gone.png\n", "image", "a.txt:1: there is no file"),
        ("a.txt", "\n", "text", "has no inputs"),
    ],
)
def test_a_bad_file_of_inputs_is_named_with_its_line(tmp_path, name, content, medium, words):
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=words):
        read_items(tmp_path / name, medium)


def test_a_truth_that_is_no_class_is_refused():
    with pytest.raises(ValueError, match="a:1: the model has no class '-1'"):
        label_number(Item("x", truth="-1", place="a:1"), {0: "NO", 1: "YES"})
    assert len(set(built_in_items("text"))) == 192


def test_a_tensor_named_logits_has_a_kl_divergence(world):
    from scipy.special import softmax
    from scipy.stats import entropy

    rows = np.random.default_rng(0).normal(size=(40, 3, 5))

    def run(probe, *, shift=0):
        for batch in probe.each(rows):
            world.work(0.5 if shift else 1)
            probe.tensor("logits", batch + 9 * bool(shift) + shift * np.arange(5))

    changes = {"near": {"shift": 0.01}, "far": {"shift": 0.5}}
    near, far = world.study(run, changes, {"kind": "approximate"}, limits={"kl": 0.01}).values()
    [check] = [check for check in far.checks if check.metric == "kl"]
    assert check.value == pytest.approx(
        entropy(softmax(rows, -1), softmax(rows + 0.5 * np.arange(5), -1), axis=-1).mean()
    )
    assert (near.status, far.status) == ("opt-in", "rejected")
