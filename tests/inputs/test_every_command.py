"""A file means the same to a command that takes one sample as to those that take many."""

from pathlib import Path

import numpy as np
import pytest

import pytflite
from pytflite import Inputs, UsageError
from pytflite.format.writer import write_model
from tests.support.build import Net, out, rand

IMAGE = np.arange(24, dtype=np.float32).reshape(1, 2, 4, 3)


def negation(shape, signature=None):
    x = rand("float32", shape, record_fields={"shape_signature": signature})
    net = Net()
    return write_model(net.model(net.op("NEG", [x], out("float32"))))


def saved(name, *arrays, **named):
    (np.savez if name.endswith(".npz") else np.save)(name, *arrays, **named)
    return name


@pytest.mark.parametrize(
    "write",
    [
        lambda: saved("set.npz", y=[3], x=IMAGE),
        lambda: saved("set.npz", IMAGE, [3]),
        lambda: saved("set.npz", x=IMAGE.transpose(0, 3, 1, 2), y=[3]),
        lambda: saved("nchw.npy", IMAGE.transpose(0, 3, 1, 2)),
        lambda: saved("rows.npy", IMAGE.reshape(1, 8, 3)),
    ],
)
@pytest.mark.parametrize("is_named", [False, True])
def test_run_and_compare_read_a_file_alike(write, is_named):
    model = negation(IMAGE.shape)
    inputs = Inputs(named={"t0": write()}) if is_named else Inputs([write()])
    [output] = pytflite.run(model, inputs, backend="numpy").outputs
    assert output.values.tolist() == (-IMAGE).tolist()
    assert pytflite.compare({"t1": -IMAGE}, model, inputs, backend="numpy").passed


def test_a_sequence_for_an_open_axis_is_one_sample():
    model, x = negation((1, 1), (1, -1)), np.float32([1, 2, 3])
    assert pytflite.run(model, Inputs([x]), backend="numpy").outputs[0].shape == (1, 3)
    assert pytflite.compare(model, model, x, backend="numpy").samples == 1


def test_a_stack_is_split_by_the_rule_that_fits_one_sample():
    model = negation((1, 12))
    assert pytflite.compare(model, model, IMAGE[0], backend="numpy").samples == 2


def test_several_samples_are_refused_where_one_is_taken(load):
    spec = rand("float32", IMAGE.shape)
    with pytest.raises(UsageError, match="2 inputs are given for 'a'"):
        load(spec, IMAGE, IMAGE)
    with pytest.raises(UsageError, match="is a folder"):
        load(spec, ".")


def test_lone_arrays_in_archives_fill_the_inputs_in_order():
    net = Net()
    a, b = (net.input(rand("float32", (1, 2))) for _ in range(2))
    model = write_model(net.model(net.op("SUB", [a, b], out("float32"))))
    files = [saved("a.npz", p=np.float32([[5, 7]])), saved("b.npz", q=np.float32([[1, 2]]))]
    assert pytflite.run(model, Inputs(files), backend="numpy").outputs[0].values.tolist() == [
        [4, 5]
    ]
    assert pytflite.compare({"t2": np.float32([[4, 5]])}, model, files, backend="numpy").passed


def test_a_folder_holds_the_same_samples_for_compare_and_eval():
    model = negation((1, 3))
    Path("set/0/__MACOSX").mkdir(parents=True)
    for name in ("set/0/a.npy", "set/0/__MACOSX/a.npy", "set/0/.b.npy"):
        saved(name, np.float32([0, 1, 2]))
    assert pytflite.compare(model, model, "set", backend="numpy").samples == 1
    assert pytflite.evaluate(model, "set", backend="numpy").samples == 1
