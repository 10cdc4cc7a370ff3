"""From a reply's bytes to its times, and from those to measures. The times are given, so nothing here waits."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from harness.analysis.timing.requests import measures_of
from harness.quality.kinds.replies import compare_replies, divergence
from harness.records.outputs import Outputs, Reply
from harness.records.run import Reported, Request
from harness.runner.process import serving
from harness.workloads.server import _request
from harness.workloads.serving import client
from harness.workloads.serving.client import Exchange, poisson_arrivals_s
from harness.workloads.serving.dialect import Dialect
from harness.workloads.serving.stream import Stream, read_stream
from harness.workloads.serving.texts import Texts

ROLE = {"choices": [{"delta": {"role": "assistant", "content": ""}}]}
END = {"choices": [{"delta": {}, "finish_reason": "length"}]}


def event(chunk):
    return f"data: {chunk if isinstance(chunk, str) else json.dumps(chunk, ensure_ascii=False)}\n\n".encode()


def text(content):
    return {"choices": [{"delta": {"content": content}}]}


def request(*timed, due=10):
    exchange = Exchange(0, due, due + 0.5, [(at, event(chunk)) for at, chunk in timed], 200)
    return Request(**_request(exchange, exchange.read(), 10))


def usage(tokens):
    return {"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": tokens}}


def test_an_opening_message_is_no_token_and_a_chunk_may_hold_several():
    found = request((11, ROLE), (12, text("a")), (13, text("b c")), (16, text("d e")), (16, END), (17, usage(5)))
    measures = measures_of([found], {})
    assert [measures[name] for name in ("ttft_s", "tpot_s", "itl_s", "request_s")] == [2, 1, 2, 6]
    assert measures["tokens_per_s"] == 5 / 6


def delta(**parts):
    return {"choices": [{"delta": parts}]}


def test_every_part_of_a_reply_is_read_however_it_is_chunked():
    def read(*chunks):
        return read_stream([(1, event(chunk)) for chunk in (*chunks, END)])

    def call(**function):
        return [{"index": 0, "id": str(function), "function": function}]

    apart = read(
        delta(reasoning="so"), text("Yes"), delta(tool_calls=call(name="f")), delta(tool_calls=call(arguments="{1}"))
    )
    whole = read(
        delta(reasoning="so", reasoning_content="so", content="Yes", tool_calls=call(name="f", arguments="{1}"))
    )
    assert "".join(apart.chunks) == "".join(whole.chunks) == "so\n\n[answer]\nYes\n\n[tool call]\nf {1}"
    assert read(delta(reasoning="so"), delta(reasoning="Yes")).chunks != read(delta(reasoning="so"), text("Yes")).chunks
    assert whole.answer == ["Yes", "f {1}"]


HIDDEN = {"choices": [], "usage": {"completion_tokens": 8, "completion_tokens_details": {"reasoning_tokens": 5}}}


@pytest.mark.parametrize(
    ("contents", "counted"),
    [
        ([None] * 5 + ["a", "b", "c"], HIDDEN),
        ([" some", " text", *[None] * 6], usage(8)),
        (["a", *[""] * 7], usage(8)),
        ([*[""] * 6, "a", "b"], usage(8)),
    ],
    ids=["hidden reasoning", "special tokens that are not sent", "or are, last", "or first"],
)
def test_tokens_without_text_take_their_time(contents, counted):
    chunks = [(11 + at, text(content)) for at, content in enumerate(contents) if content is not None]
    assert measures_of([request((10.6, ROLE), *chunks, (18, END), (19, counted))], {})["tpot_s"] == 1


def test_a_reply_that_is_all_hidden_reasoning_is_no_failure():
    measures = measures_of([request((18, END), (18, HIDDEN))], {})
    assert measures["tokens_per_s"] == 1 and "ttft_s" not in measures


def fields_for(server, **body):
    async def send(fields):
        return server(fields)

    dialect = Dialect(send, body, 16)
    with ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, dialect.find()).result()
    return dialect.fields()


def serving_with(obeys, refuses=()):
    def server(fields):
        return (
            Stream(error="no") if fields.keys() & set(refuses) else Stream(output_tokens=16 if obeys in fields else 9)
        )

    return server


def test_the_field_that_is_obeyed_sets_the_length():
    assert fields_for(serving_with("ignore_eos"))["ignore_eos"]
    for refused in ([], ["ignore_eos"]):
        fields = fields_for(serving_with("min_tokens", refused))
        assert fields["min_tokens"] == fields["max_tokens"] == 16 and "ignore_eos" not in fields


def test_greedy_has_no_penalty_and_a_field_can_be_removed():
    assert fields_for(serving_with(""))["repetition_penalty"] == 1
    fields = fields_for(serving_with("", ["max_tokens", "repeat_penalty"]), temperature=None, repetition_penalty=1.2)
    assert (fields["max_completion_tokens"], fields["repetition_penalty"], fields["frequency_penalty"]) == (16, 1.2, 0)
    assert not fields.keys() & {"max_tokens", "repeat_penalty", "temperature"}


def test_a_reply_of_one_token_has_no_tpot():
    assert "tpot_s" not in measures_of([request((12, text("a")), (13, END), (13, usage(1)))], {"tpot_s": 1})


@pytest.mark.parametrize(
    ("last", "words"),
    [
        (b"", "ended before its reply did"),
        (event({"error": {"message": "out of blocks"}}) + event("[DONE]"), "reported an error: out of blocks"),
        (b'event: error\ndata: {"message": "gone"}\n\n', "reported an error: gone"),
        (b'error: {"message": "no slot"}\n\n', "reported an error: no slot"),
        (event({"choices": [{"finish_reason": "abort"}]}), "'abort'"),
        (b'data: {"choices": [{"del', "not OpenAI's"),
    ],
)
def test_a_stream_that_goes_wrong_is_a_failure(last, words):
    assert words in read_stream([(1, event(text("a"))), (2, last)]).error


def test_an_error_in_a_plain_200_is_a_failure():
    assert read_stream([(1, b'{"error": "busy"}')]).error.endswith("busy")


@given(st.lists(st.integers(0, 200), max_size=8), st.sampled_from([b"\n", b"\r\n", b"\r"]))
def test_a_stream_reads_the_same_however_it_is_cut(cuts, line_end):
    whole = b": ping\n\n" + b"".join(map(event, [ROLE, text("é\u2028"), text(" 日本"), "[DONE]"]))
    whole, ends = whole.replace(b"\n", line_end), [0, *sorted(cuts), None]
    stream = read_stream([(1, whole[start:end]) for start, end in zip(ends, ends[1:], strict=False)])  # noqa: RUF007
    assert (stream.chunks, stream.error) == (["é\u2028", " 日本"], "")


@pytest.mark.parametrize("line_end", [b"\r", b"\r\n"])
def test_an_event_counts_from_when_it_came(line_end):
    blocks = [(at, event(chunk).replace(b"\n", line_end)) for at, chunk in enumerate([text("a"), text("b"), END], 1)]
    assert read_stream(blocks).times == [1, 2]


def test_a_reply_in_one_chunk_meets_no_goal_for_tpot():
    assert measures_of([request((12, text("a b")), (12, END), (12, usage(2)))], {"tpot_s": 1})["goodput_per_s"] == 0


def test_replies_that_are_left_do_not_vouch_for_those_that_failed():
    good = [Reply(prompt=index, pieces=["a"], tokens=1) for index in range(2)]
    sides = (
        Outputs(replies={"alone": replies})
        for replies in (good, [good[0], good[1].model_copy(update={"failed": True})])
    )
    assert "1 of its 2 requests failed" in compare_replies("alone", *sides).unmeasured["token_agreement"]


def test_goodput_counts_requests_that_meet_every_limit():
    good, late = (Request(due_s=0, chunks_s=[at, at + 1], seconds=at + 1, output_tokens=11) for at in (1, 3))
    slow = Request(due_s=1, chunks_s=[1, 4], seconds=4, output_tokens=11)
    measures = measures_of([good, late, slow, Request(due_s=0, seconds=1, error="x")], {"ttft_s": 2, "tpot_s": 0.2})
    assert (measures["goodput_per_s"], measures["good_share"], measures["requests_per_s"]) == (0.2, 0.25, 0.6)


def test_arrivals_are_seeded_and_poisson():
    arrivals = poisson_arrivals_s(4, 2000, "a")
    assert arrivals == poisson_arrivals_s(4, 2000, "a") != poisson_arrivals_s(4, 2000, "b")
    assert stats.kstest(np.diff(arrivals), "expon", (0, 1 / 4)).pvalue > 0.01


@pytest.mark.parametrize("length", [None, 1, 20])
def test_no_two_prompts_are_alike(length):
    prompts = [Texts("", length, 0, 0, salt)[number] for salt in ("", "a", "b") for number in range(300)]
    assert len(set(prompts)) == 900
    shared = Texts("", length, 50, 0, "")
    assert shared[0].split()[:50] == shared[1].split()[:50] and shared[0] != shared[1]


def test_replies_count_up_to_their_first_difference_however_they_are_chunked():
    def outputs(*replies):
        listed = [Reply(prompt=index, pieces=pieces, tokens=4) for index, pieces in enumerate(replies)]
        return Outputs(replies={"alone": listed})

    series = compare_replies("alone", outputs([*"abcd"], [*"efgh"]), outputs(["ab", "cd"], ["efXh"])).series
    assert (series["forced_agreeing"].values, series["forced_agreeing"].reference) == ([4, 2], [4, 3])


def test_kl_from_a_few_log_probabilities_is_a_close_lower_bound():
    p, q = special.softmax([[9, 8, 6, 5, 4, 0, 0], [9, 7.5, 6.2, 5, 4, 0, 1]], axis=1)
    ours = divergence(*({str(index): float(np.log(value)) for index, value in enumerate(side[:5])} for side in (p, q)))
    assert 0.99 * stats.entropy(p, q) < ours <= stats.entropy(p, q)


@pytest.mark.parametrize("busy_s", [0, 0.03])
def test_a_client_that_lacks_time_is_named_as_the_bottleneck(monkeypatch, busy_s):
    clock = SimpleNamespace(now=0.0, used=0.0, ticks=0)

    async def sleep(seconds, yielding=asyncio.sleep):
        clock.now, clock.used, clock.ticks = clock.now + seconds + busy_s, clock.used + busy_s, clock.ticks + 1
        await yielding(0)

    async def load():
        with client.watching_strain() as strain:
            while clock.ticks < 20:
                await asyncio.sleep(0)
        return strain

    monkeypatch.setattr(
        client, "time", SimpleNamespace(perf_counter=lambda: clock.now, process_time=lambda: clock.used)
    )
    monkeypatch.setattr(client, "asyncio", SimpleNamespace(sleep=sleep, ensure_future=asyncio.ensure_future))
    benchmark = Reported(variant="v", case="c", part="concurrency=9", producer="")
    with ThreadPoolExecutor() as pool:  # the browser tests leave a loop running on this thread
        strain = pool.submit(asyncio.run, load()).result()
    warnings = serving._warnings(benchmark, {"uncounted": False, **vars(strain)}, "timed")
    assert ["bottleneck at concurrency=9" in warning for warning in warnings] == ([True] if busy_s else [])
