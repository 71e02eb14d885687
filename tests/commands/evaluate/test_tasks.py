"""The tasks other than classifying with labels, each against plain maths."""

from functools import partial

import numpy as np
import pytest

import pytflite
from pytflite.commands.evaluate import statistics
from pytflite.format.writer import write_model
from tests.support.build import Net, const, out, rand

RNG = np.random.default_rng(0)
evaluate = partial(pytflite.evaluate, backend="numpy")


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def dense(*weights, last=None):
    net, x = Net(), rand("float32", (1, weights[0].shape[1]))
    for matrix in weights:
        x = net.op("FULLY_CONNECTED", [x, const(matrix, "float32")], out("float32"))
    return write_model(net.model(net.op(last, [x], out("float32")) if last else x))


def area(scores, truth):
    differences = scores[truth == 1][:, None] - scores[truth == 0]
    return np.mean((np.sign(differences) + 1) / 2)


def cosines(a, b):
    return (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


@pytest.mark.parametrize("y", [normal(20), normal(20, 2), np.arange(20)])
def test_regression(npz, y):
    x, w = normal(20, 3), normal(y[0].size, 3)
    errors = x @ w.T - y.reshape(20, -1)
    result = evaluate(dense(w), npz(x=x, y=y), against=dense(0 * w))
    assert (result.task, result.accuracy) == ("regress", None)
    assert result.metrics["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert result.metrics["mae"] == pytest.approx(np.mean(abs(errors)))
    assert result.against.metrics["rmse"] == pytest.approx(np.sqrt(np.mean(y**2)))


def test_an_autoencoder_is_judged_by_its_error_and_gets_no_top_1(npz):
    x, y, down, up = normal(40, 12), np.arange(40) % 2, normal(3, 12), normal(12, 3)
    expected = area(np.mean((x @ down.T @ up.T - x) ** 2, 1), y)
    assert evaluate(dense(down, up), npz(x=x, y=y)).metrics == {"auc": pytest.approx(expected)}
    named = npz(x=x, y=np.array(["Normal", "leak", "Normal", "crack"] * 10))
    assert evaluate(dense(down, up), named, task="anomaly").metrics["auc"] == pytest.approx(
        expected
    )
    with pytest.raises(pytflite.UsageError, match="both normal samples and anomalies"):
        evaluate(dense(down, up), npz(x=x, y=2 * y - 1), task="anomaly")


def test_an_anomaly_that_the_input_clips_still_counts_as_error(npz):
    net = Net()
    model = write_model(net.model(net.input(rand("int8", (1, 2), scale=1, zero_point=0))))
    data = npz(x=np.float32([[1, 2], [200, 0]]), y=[0, 1])
    assert evaluate(model, data, task="anomaly").metrics["auc"] == 1


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (dense(normal(2, 4), normal(4, 2)), [0, 1, 0]),
        (dense(normal(2, 4), normal(4, 2), last="L2_NORMALIZATION"), [0, 1, 0]),
        (dense(normal(8, 4), last="L2_NORMALIZATION"), [0, 1, 2]),
        (dense(normal(1, 4)), [0, 1, 0]),
        (dense(normal(2, 4)), [[1, 1], [0, 1], [0, 0]]),
    ],
    ids=["small autoencoder", "normalised", "embedding", "one logit", "several labels"],
)
def test_a_task_in_doubt_is_asked_for(npz, model, y):
    with pytest.raises(pytflite.UsageError, match="--task anomaly"):
        evaluate(model, npz(x=normal(3, 4), y=y))


def test_one_probability_is_two_classes(npz):
    x, y, w = normal(30, 3), np.arange(30) % 2, normal(1, 3)
    metrics = evaluate(dense(w, last="LOGISTIC"), npz(x=x, y=y)).metrics
    assert metrics["top1"] == np.mean((x @ w[0] > 0) == y)
    assert metrics["auc"] == pytest.approx(area(x @ w[0], y))


def test_embeddings_against_a_model_or_stored_vectors(npz):
    x, a, b = normal(10, 3), normal(6, 3), normal(6, 3)
    ours, theirs = (dense(w, last="L2_NORMALIZATION") for w in (a, b))
    expected = cosines(x @ a.T, x @ b.T)
    for result in (
        evaluate(ours, npz(x=x), against=theirs),
        evaluate(ours, npz(x=x, y=x @ b.T)),
        evaluate(ours, npz(x=x, y=np.arange(10)), against=theirs, task="embed"),
    ):
        assert result.task == "embed"
        assert result.metrics["cosine"] == pytest.approx(expected.mean(), abs=1e-6)
        assert result.metrics["min_cosine"] == pytest.approx(expected.min(), abs=1e-6)


def test_agreement_needs_no_labels_and_is_the_same_in_other_processes(tmp_path):
    x, a = normal(200, 3), normal(5, 3)
    b = a + normal(5, 3) / 2
    np.save(tmp_path / "x.npy", x)
    result = evaluate(dense(a), tmp_path / "x.npy", against=dense(b))
    agrees = (x @ a.T).argmax(1) == (x @ b.T).argmax(1)
    assert result.metrics["agreement"] == agrees.mean() < 1
    assert [c.sample for c in result.against.changed] == [f"row {n}" for n in np.where(~agrees)[0]]
    assert result == evaluate(dense(a), tmp_path / "x.npy", against=dense(b), jobs=2)


def test_the_area_stays_close_when_scores_must_share_a_count(monkeypatch):
    monkeypatch.setattr(statistics, "_MOST_SCORES", 256)
    truth = np.arange(2000) % 2
    scores = RNG.normal(size=2000) + truth
    found = []
    for order in (slice(None), slice(None, None, -1)):
        curve = statistics.AreaUnderCurve()
        for score, side in zip(scores[order], truth[order], strict=True):
            curve.add(score, bool(side))
        found.append(curve.value)
    assert found[0] == found[1] == pytest.approx(area(scores, truth), abs=2e-3)
    assert found[0] != area(scores, truth)
