import gc
import importlib
import logging
import multiprocessing
import os
import signal
import socket
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
from PIL import Image

import pytflite
from pytflite.format.writer import write_model
from tests.support.build import Net, const, given, out, rand
from tests.support.flow import accumulate, initialiser, program
from tests.support.wheels import run_wheel

evaluating = importlib.import_module("pytflite.commands.evaluate.evaluate")

NAMES = ["ant", "bee", "cow"]


def scaling(factors):
    """A classifier whose scores are its input, times a factor for each class."""
    net = Net()
    x = rand("float32", (1, len(factors)))
    return write_model(net.model(net.op("MUL", [x, const(factors, "float32")], out("float32"))))


ECHO = scaling([1, 1, 1])


def evaluate(model, dataset, **options):
    return pytflite.evaluate(model, dataset, backend="numpy", **options)


def cells(accuracy):
    return {(cell.actual, cell.predicted): cell.count for cell in accuracy.confusion}


@pytest.fixture
def folders(tmp_path):
    """A sample in each named folder, whose best score is at the folder's position in the list."""

    def write(names):
        for position, name in enumerate(names):
            (tmp_path / "set" / name).mkdir(parents=True)
            np.save(tmp_path / "set" / name / "a.npy", np.eye(3, dtype=np.float32)[position])
        return tmp_path / "set"

    return write


@pytest.fixture
def labels(tmp_path):
    def write(names):
        (tmp_path / "labels.txt").write_text("\n".join(names), encoding="utf-8")
        return tmp_path / "labels.txt"

    return write


def test_the_demo_model_scores_as_it_does_on_litert(models):
    model, data = models / "digits_float32.tflite", np.load(models / "digits_test.npz")
    outputs = run_wheel("litert", model.read_bytes(), [[image[None]] for image in data["image"]])
    order = np.argsort([-scores[0] for [scores] in outputs], kind="stable")
    result = evaluate(model, models / "digits_test.npz", top=2)
    assert (result.samples, result.accuracy.top1) == (360, 349 / 360)
    assert result.accuracy.top_k == (order[:, :2] == data["labels"][:, None]).any(1).mean()
    assert cells(result.accuracy) == Counter(zip(data["labels"], order[:, 0], strict=True))


def test_ties_go_to_the_lower_class_and_nan_to_none(npz):
    x = np.float32([[1, 1, 1], [1, 1, 1], [1, 1, 1], [0, np.nan, 0]])
    accuracy = evaluate(ECHO, npz(x=x, y=[0, 1, 2, 1]), top=2).accuracy
    assert (accuracy.top1, accuracy.top_k) == (1 / 4, 2 / 4)
    assert cells(accuracy) == {(0, 0): 1, (1, 0): 1, (2, 0): 1, (1, None): 1}


def test_against_gives_the_drop_and_the_samples_that_change(npz):
    data = npz(x=np.float32([[3, 1, 0], [3, 2, 0], [0, 1, 3], [0, 3, 1]]), y=[0, 0, 2, 1])
    against = evaluate(scaling([1, 2, 1]), data, against=ECHO).against
    assert (against.accuracy.top1, against.top1_drop, against.top_k_drop) == (1, 1 / 4, 0)
    assert [vars(change) for change in against.changed] == [
        {"sample": "row 1", "actual": 0, "predicted": 1, "other_predicted": 0}
    ]


@pytest.mark.parametrize(
    "truth",
    [
        [2, 0, 1],
        [[2.0], [0.0], [1.0]],
        np.eye(3)[[2, 0, 1]],
        ["cow", "ant", "bee"],
        [b"2", b"0", b"1"],
    ],
)
def test_classes_in_each_form(npz, truth):
    x = np.eye(3, dtype=np.float32)[[2, 0, 1]]
    assert evaluate(ECHO, npz(x=x, labels=truth)).accuracy.top1 == 1


@pytest.mark.parametrize(
    ("names", "lines", "rule"),
    [
        (NAMES, None, "sorted order, from 'ant' = 0 to 'cow' = 2"),
        (["0", "01"], None, "its class's number"),
        (["0", "1", "2"], NAMES, "its class's number"),
        (["sea_cow", "Bee"], ["Sea cow", "bee", "ant"], "found in the labels"),
        (["2", "1", "0"], ["2", "1", "0"], "found in the labels"),
        (["cafe\u0301"], ["caf\u00e9", "bar", "pub"], "found in the labels"),
    ],
)
def test_folders_map_to_classes_by_a_stated_rule(folders, labels, caplog, names, lines, rule):
    with caplog.at_level(logging.INFO):
        result = evaluate(ECHO, folders(names), labels=lines and labels(lines))
    assert (result.samples, result.accuracy.top1) == (len(names), 1)
    assert rule in result.class_rule
    assert result.class_rule in caplog.text


@pytest.mark.parametrize(
    ("names", "lines", "message"),
    [
        (["ant", "cow"], None, "names 2 classes and the model has 3"),
        (["1", "2", "3"], None, "has the class 3, and the model's are 0 to 2"),
        (["ant", "wasp"], NAMES, "'wasp' is not a label"),
        (["crane"], ["crane", "ant", "crane"], r"each of the classes \[0, 2\]"),
    ],
)
def test_folders_that_could_map_wrongly_are_refused(folders, labels, names, lines, message):
    with pytest.raises(pytflite.UsageError, match=message):
        evaluate(ECHO, folders(names), labels=lines and labels(lines))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.eye(3)}, "answers under one of the names"),
        ({"x": np.eye(3), "y": [0, 1]}, "a row for each sample"),
        ({"x": np.eye(3), "y": [0, 1, -1]}, "has the class -1"),
        ({"x": np.eye(3), "y": [0, 1, 0.5]}, "must be whole numbers"),
        ({"x": np.eye(3), "y": np.ones((3, 3))}, "one-hot rows of 3"),
        ({"w": np.eye(3), "z": np.eye(3), "y": [0, 1, 2]}, "could be the input"),
        ({"x": np.eye(2), "y": [0, 1]}, r"none of the 2 samples.*has the shape \[1, 2\]"),
        ({"x": np.empty((0, 3)), "y": []}, "holds no samples"),
    ],
)
def test_bad_arrays_are_refused(npz, arrays, message):
    with pytest.raises(pytflite.UsageError, match=message):
        evaluate(ECHO, npz(**arrays), task="classify")


def test_an_assumed_order_that_the_predictions_contradict_is_refused(npz, labels):
    x = np.eye(3, dtype=np.float32)[[1, 0, 2] * 2]
    data = npz(x=x, y=NAMES * 2)
    with pytest.raises(pytflite.UsageError, match=r"'ant' in class 1, 'bee' in class 0.*--labels"):
        evaluate(ECHO, data)
    assert evaluate(ECHO, data, labels=labels(["bee", "ant", "cow"])).accuracy.top1 == 1
    assert evaluate(scaling([0, 0, 0]), data).accuracy.top1 == 1 / 3  # only a broken model


def test_numbers_that_were_sorted_as_text_are_noticed(npz):
    names = sorted(map(str, range(12)))
    with pytest.raises(pytflite.UsageError, match="'2' in class 4"):
        evaluate(scaling([1] * 12), npz(x=np.eye(12, dtype=np.float32), y=names))


@pytest.mark.parametrize("order", ["C", "F"])
def test_memory_does_not_grow_with_a_file(npz, order):
    x = np.zeros((100, 4096), np.float32, order)
    x[np.arange(100), np.arange(100)] = 1
    data, model = npz(x=x, y=np.arange(100)), scaling([1] * 4096)
    evaluate(model, data, task="classify")  # which imports what it needs
    tracemalloc.start()
    assert evaluate(model, data, task="classify").accuracy.top1 == 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (peak < x.nbytes / 2) == (order == "C")


def test_models_that_do_not_suit_are_refused(npz):
    data = npz(x=np.eye(3), y=[0, 1, 2])
    with pytest.raises(pytflite.UsageError, match="has 3 classes, and the other has 2"):
        evaluate(ECHO, data, against=scaling([1, 1]))
    with pytest.raises(pytflite.UsageError, match="a score for each class"):
        evaluate(scaling([1]), data, task="classify")


@pytest.mark.parametrize("numerics", ["litert", "micro"])
def test_each_sample_starts_from_the_initial_state(npz, numerics, backend):
    """The scores are the input plus a variable, which starts at [0, 0, 2] and keeps the sum."""
    start = initialiser(given("float32", [[0, 0, 2]]))
    x = rand("float32", (1, 3))
    model = write_model(program(accumulate(x), x, callees=[start])(Net()))
    data = npz(x=np.float32([[9, 0, 0], [0, 3, 0], [1, 0, 0]]), y=[0, 1, 2])
    assert pytflite.evaluate(model, data, numerics=numerics, backend=backend).accuracy.top1 == 1


def test_several_inputs_and_outputs_go_by_name(npz):
    net = Net()
    a, b = (net.input(rand("float32", (1, 3))) for _ in range(2))
    model = write_model(net.model(*(net.op(op, [a, b], out("float32")) for op in ("ADD", "SUB"))))
    data = npz(t1=np.float32([[3, 0, 1]]), t0=np.float32([[0, 1, 1]]), y=[1])
    with pytest.raises(pytflite.UsageError, match=r"--scores .* \['t2', 't3'\]"):
        evaluate(model, data)
    assert cells(evaluate(model, data, scores="t2").accuracy) == {(1, 0): 1}
    assert cells(evaluate(model, data, scores="t3").accuracy) == {(1, 1): 1}


def test_unreadable_samples_are_named_and_system_files_are_not_samples(folders):
    root = folders(NAMES)
    (root / "bee" / "deeper").mkdir()
    (root / "bee" / "deeper" / "cut.npy").write_bytes(b"\x93NUMPY")
    np.save(root / "cow" / "long.npy", np.zeros(4, np.float32))
    (root / "cow" / "loop").symlink_to(root)
    (root / ".cache").mkdir()
    for name in ("ant/.DS_Store", "ant/Thumbs.db", "README.txt"):
        (root / name).touch()
    result = evaluate(ECHO, root)
    assert (result.samples, result.accuracy.top1) == (3, 1)
    assert [u.sample for u in result.unreadable] == [
        "bee/deeper/cut.npy",
        "cow/long.npy",
        "cow/loop",
    ]
    assert "has the shape [4]" in result.unreadable[1].reason


def test_each_conversion_is_stated_once(models, tmp_path, caplog):
    names = models / "digits_labels.txt"
    for size, name in enumerate(names.read_text().split()):
        (tmp_path / name).mkdir()
        image = Image.open(models / "samples" / f"{name}.png")
        image.resize((64 + size, 64), Image.Resampling.NEAREST).save(tmp_path / name / "a.png")
    with caplog.at_level(logging.INFO):
        assert evaluate(models / "digits_int8.tflite", tmp_path, labels=names).samples == 10
    assert [message for message in caplog.messages if message.startswith("input")] == [
        "input 'image': resized from 72x64 to 8x8 (bilinear), or the like, in 10 of 10 samples",
        "input 'image': 128 taken from each pixel, from the model's metadata, in 10 of 10 samples",
    ]


def test_memory_does_not_grow_with_a_folder(tmp_path):
    def peak(count):
        folder = tmp_path / str(count) / "0"
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(count):
            np.save(folder / f"{number:0200}.npy", np.float32([1, 0, 0]))
        held = []
        tracemalloc.start()
        evaluate(ECHO, folder.parent, progress=lambda done, total: done % 50 or held.append(live()))
        tracemalloc.stop()
        return max(held)

    def live():
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    # The names alone of the extra files would take 80,000 bytes.
    # pathlib interns names, and Python's table of those is now and then made anew: so try twice.
    assert min(peak(450), peak(450)) - peak(50) < 30_000


@pytest.fixture
def many(npz):
    """A data set, and its confusion matrix."""
    rng = np.random.default_rng(0)
    x, y = rng.random((1500, 3), np.float32), rng.integers(3, size=1500)
    return npz(x=x, y=y), Counter(zip(y, x.argmax(1), strict=True))


def test_local_processes_give_the_same_result(many):
    data, expected = many
    result = evaluate(ECHO, data, against=scaling([1, 2, 1]), jobs=2)
    assert cells(result.accuracy) == expected
    assert result == evaluate(ECHO, data, against=scaling([1, 2, 1]))


@pytest.mark.parametrize("is_first_lost", [False, True])
def test_a_worker_is_not_sent_the_models_with_every_batch(many, monkeypatch, is_first_lost):
    jobs_sent = []

    class Counting(ThreadPoolExecutor):
        def submit(self, task, token, job, batch):
            job = None if is_first_lost and not jobs_sent else job
            jobs_sent.append(job is not None)
            return super().submit(task, token, job, batch)

    with Counting(1) as pool:
        monkeypatch.setattr(evaluating, "local_pool", lambda jobs: nullcontext((pool, 1)))
        result = evaluate(ECHO, many[0], jobs=2)
    assert cells(result.accuracy) == many[1]
    assert len(jobs_sent) > 20
    assert sum(jobs_sent) == (2 if is_first_lost else 1)  # two batches are under way at once


def test_a_lost_local_process_is_reported(many):
    others = set(multiprocessing.active_children())

    def kill_a_worker(done, total):
        if done == 1:
            (set(multiprocessing.active_children()) - others).pop().kill()

    with pytest.raises(pytflite.Error, match="a worker process died"):
        evaluate(ECHO, many[0], jobs=2, progress=kill_a_worker)


def test_a_dask_cluster_that_loses_a_worker_counts_each_sample_once(many):
    from distributed import LocalCluster

    data, expected = many
    with LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        victim, calls = cluster.workers[0].process.process, []

        def kill_midway(done, total):
            calls.append(done)
            if done == 200:
                os.kill(victim.pid, signal.SIGKILL)

        result = evaluate(ECHO, data, scheduler=cluster.scheduler_address, progress=kill_midway)
        assert victim.exitcode == -signal.SIGKILL
    assert cells(result.accuracy) == expected
    assert calls == list(range(1, 1501))


def test_a_scheduler_that_does_not_answer_is_reported(many):
    import dask

    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "100ms"}):
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(pytflite.UsageError, match="could not reach a Dask scheduler"):
            evaluate(ECHO, many[0], scheduler=f"127.0.0.1:{deaf.getsockname()[1]}")
