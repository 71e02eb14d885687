"""A toy language model, whose logits are the mean of the embeddings in its cache."""

from functools import partial

import numpy as np
import pytest

import pytflite
from pytflite.commands.evaluate.report import evaluation_report
from pytflite.format.records import Model, Signature
from pytflite.format.writer import write_model
from tests.support.build import Net, const, out, rand

ROOM, WIDTH, WORDS = 12, 4, 7
RNG = np.random.default_rng(0)
TABLE, OTHER = RNG.normal(size=(2, WORDS, WORDS)).astype(np.float32)
TOKENS = RNG.integers(WORDS, size=(3, ROOM + 1))
evaluate = partial(pytflite.evaluate, backend="numpy")


def signature(key, index, table, count, has_mask):
    net, floats = Net(), out("float32")

    def reshaped(x, *shape):
        return net.op("RESHAPE", [x, const(shape)], floats)

    specs = {"tokens": rand("int32", (1, count)), "input_pos": rand("int32", (count,))}
    specs["kv_cache_k_0"] = rand("float32", (1, ROOM, 1, WORDS))
    if has_mask:
        specs["mask"] = rand("float32", (1, 1, count, ROOM))
    inputs = {name: net.input(spec) for name, spec in specs.items()}
    rows = net.op("GATHER", [const(table, "float32"), inputs["tokens"]], floats)
    start = net.op("GATHER", [inputs["input_pos"], const([0])], out("int32"))
    corner = net.op("MUL", [start, const([0, 1, 0, 0])], out("int32"))
    update = [inputs["kv_cache_k_0"], reshaped(rows, 1, count, 1, WORDS), corner]
    outputs = {"kv_cache_k_0": net.op("DYNAMIC_UPDATE_SLICE", update, floats)}
    if count == 1:
        causal = const(np.triu(np.full((ROOM, ROOM), -np.inf), 1), "float32")
        mask = inputs["mask"] if has_mask else net.op("GATHER", [causal, start], floats)
        weights = net.op("SOFTMAX", [reshaped(mask, 1, 1, ROOM)], floats, beta=1.0)
        cache = reshaped(outputs["kv_cache_k_0"], 1, ROOM, WORDS)
        outputs["logits"] = net.op("BATCH_MATMUL", [weights, cache], floats)
    return net.subgraph(*outputs.values()), Signature(key, index, inputs, outputs)


def toy(table, has_mask=False, prefill_table=None):
    prefill = table if prefill_table is None else prefill_table
    ends = (
        signature("prefill_4", 0, prefill, WIDTH, has_mask),
        signature("decode", 1, table, 1, has_mask),
    )
    return write_model(Model(*zip(*ends, strict=True)))


def log_probabilities(table, rows):
    logits = np.concatenate(
        [np.cumsum(table[row[:-1]], 0) / np.arange(1, len(row))[:, None] for row in rows]
    )
    return logits - np.log(np.exp(logits).sum(1, keepdims=True))


def perplexity(table, rows):
    wanted = np.concatenate([row[1:] for row in rows])
    return np.exp(-log_probabilities(table, rows)[np.arange(len(wanted)), wanted].mean())


@pytest.mark.parametrize("has_mask", [False, True])
def test_perplexity_and_divergence(npz, has_mask):
    near = TABLE + OTHER / 3
    result = evaluate(toy(near, has_mask), npz(tokens=TOKENS), against=toy(TABLE))
    p, q = log_probabilities(TABLE, TOKENS), log_probabilities(near, TOKENS)
    agrees = p.argmax(1) == q.argmax(1)
    expected = {
        "perplexity": perplexity(near, TOKENS),
        "kl": (np.exp(p) * (p - q)).sum(1).mean(),
        "agreement": agrees.mean(),
    }
    assert (result.task, result.tokens) == ("language", 3 * ROOM)
    assert result.metrics == pytest.approx(expected, rel=1e-4)
    assert result.against.metrics == pytest.approx({"perplexity": perplexity(TABLE, TOKENS)})
    row, step = divmod(int(agrees.argmin()), ROOM)
    line = f"The best tokens first differ at position {step + 1} of row {row}."
    assert line in evaluation_report(result)


@pytest.mark.parametrize("length", [5, ROOM])
def test_a_fault_in_prefill_alone_shows(npz, length):
    data = npz(tokens=TOKENS[:, :length])
    assert evaluate(toy(TABLE), data, against=toy(TABLE)).metrics["kl"] == 0
    assert evaluate(toy(TABLE, prefill_table=OTHER), data, against=toy(TABLE)).metrics["kl"] > 0.01


def test_padding_is_not_predicted_in_any_process(npz):
    is_kept = np.arange(ROOM + 1) < [[4], [9], [2]]
    expected = perplexity(TABLE, [row[kept] for row, kept in zip(TOKENS, is_kept, strict=True)])
    negative = evaluate(toy(TABLE), npz(tokens=np.where(is_kept, TOKENS, -100)))
    assert negative.metrics["perplexity"] == pytest.approx(expected)
    assert negative == evaluate(toy(TABLE), npz(input_ids=TOKENS, attention_mask=is_kept), jobs=2)


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [
        (np.zeros((1, ROOM + 2), int), "14 tokens, and the model has room for 13"),
        ([[0, WORDS]], "has the token 7"),
        ([[0.5, 1]], "whole numbers"),
        ([3], "fewer than two tokens"),
    ],
)
def test_tokens_that_do_not_suit_are_refused(npz, tokens, cause):
    with pytest.raises(pytflite.UsageError, match=cause):
        evaluate(toy(TABLE), npz(tokens=tokens))
