"""Operators with state, fed a piece at a time."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pytflite
from pytflite import micro
from pytflite.format.writer import write_model
from tests.kernels.cases.signal.micro_ops import FLAG, I16, framing, stacking, subtraction
from tests.micro.wheel import play_on_both
from tests.support.build import Net, const, out, rand, variable
from tests.support.cases import assert_same, one_node, run_ours, with_inferred_shapes
from tests.support.wheels import run_wheel


def built(op, inputs, outputs, invokes=9, **options):
    net = Net()
    model = one_node(op, inputs, outputs, **options)(net)
    return write_model(with_inferred_shapes(model, "micro")), net.feeds(invokes)


@given(
    size=st.integers(1, 12),
    step=st.integers(1, 6),
    frames_per_call=st.integers(1, 4),
    leading=st.sampled_from([(), (2,), (2, 3)]),
    prefill=st.booleans(),
)
def test_a_stream_in_chunks_gives_the_frames_of_the_whole(
    size, step, frames_per_call, leading, prefill
):
    prefill = prefill and step <= size
    chunk = rand("int16", (*leading, step * frames_per_call))
    content, feeds = built("SignalFramer", [chunk], [I16, FLAG], 14, **framing(size, step, prefill))
    results = run_ours(content, feeds, backend="numpy")

    silence = np.zeros((*leading, size - step if prefill else 0), np.int16)
    stream = np.concatenate([silence, *(samples for [samples] in feeds)], axis=-1)
    whole = [stream[..., at : at + size] for at in range(0, stream.shape[-1] - size + 1, step)]
    early = 14 * frames_per_call - len(whole)
    expected = np.stack([np.zeros_like(whole[0])] * early + whole, axis=-2)
    np.testing.assert_array_equal(np.concatenate([f for f, _ in results], axis=-2), expected)
    assert [valid for _, valid in results] == [i * frames_per_call >= early for i in range(14)]


WARMING_UP = {
    "framer": ("SignalFramer", (2, 4), framing(9, 2, prefill=False)),
    "stacker": ("SignalStacker", (3,), stacking(1, 2, 1)),
    "stacker with a step": ("SignalStacker", (3,), stacking(2, 1, 3)),
}


@pytest.mark.parametrize(("op", "shape", "options"), WARMING_UP.values(), ids=WARMING_UP)
def test_valid_outputs_are_the_wheels_and_others_are_zeros(op, shape, options, backend):
    content, feeds = built(op, [rand("int16", shape)], [I16, FLAG], **options)
    ours, theirs = run_ours(content, feeds, backend=backend), run_wheel("micro", content, feeds)
    assert {bool(valid) for _, valid in theirs} == {False, True}
    assert_same(ours, [[values * valid, valid] for values, valid in theirs])


def test_energy_is_zero_outside_its_range():
    spectrum = rand("int16", (12,))
    content, feeds = built("SignalEnergy", [spectrum], out("uint32"), end_index=5, start_index=2)
    in_range = np.isin(np.arange(6), [2, 3, 4])
    theirs = [[energy * in_range] for [energy] in run_wheel("micro", content, feeds)]
    assert_same(run_ours(content, feeds), theirs)


STATEFUL = {
    "SignalFramer": (rand("int16", (2, 4)), [I16, FLAG], framing(7, 2)),
    "SignalDelay": (rand("int16", (4,)), [I16], {"delay_length": 6}),
    "SignalStacker": (rand("int16", (3,)), [I16, FLAG], stacking(2, 0, 1)),
    "SignalOverlapAdd": (rand("int16", (2, 5)), [I16], {"T": 7, "frame_step": 2}),
    "SignalFilterBankSpectralSubtraction": (
        rand("uint32", (41,)),
        [out("uint32")] * 2,
        subtraction(),
    ),
}


@pytest.mark.parametrize("op", STATEFUL)
def test_reset_restarts_a_stream_as_in_the_wheel(op):
    x, outputs, options = STATEFUL[op]
    content, feeds = built(op, [x], outputs, 3, **options)
    (_, ours), (_, theirs) = play_on_both(content, [*feeds, "reset", *feeds], len(outputs))
    assert_same(ours, theirs)
    assert_same(ours[3:], ours[:3])


def streaming_model(slots, cell=(1, 3), layers=1, **options):
    """Histories, each followed by an ADD that runs only when the history lets it."""
    net = Net()
    x = net.input(rand("int8", (1, 1, *cell)))
    for _ in range(layers):
        shape = (1, slots, *cell)
        history = net.op("CIRCULAR_BUFFER", [x], variable("int8", shape), **options)
        y = net.op("ADD", [history, const(rand("int8", shape))], out("int8", shape, scale=0.1))
    if not options:
        net.operators = [replace(operator, custom_options=b"") for operator in net.operators]
    return net.model(y), net


@pytest.mark.parametrize("cycles", [1, 2, 3])
def test_a_circular_buffer_stops_all_but_one_invoke_in_each_cycle(cycles, backend):
    model, net = streaming_model(4, cycles_max=cycles)
    script = [*net.feeds(7), "reset", *net.feeds(4)]
    (statuses, ours), (wanted, theirs) = play_on_both(write_model(model), script, backend=backend)
    assert statuses == wanted
    assert wanted.count(0) == 7 // cycles + 4 // cycles
    assert_same(ours, [[y * (status == 0)] for [y], status in zip(theirs, wanted, strict=True)])


@pytest.mark.parametrize(
    ("slots", "cell", "layers"), [(5, (1, 3), 1), (3, (2, 96), 5), (4, (1, 3), 2)]
)
def test_a_circular_buffer_without_options_guesses_its_cycle(slots, cell, layers):
    # Micro counts layers across the process. The first two models end by clearing that count.
    model, net = streaming_model(slots, cell, layers)
    content = write_model(model)
    (ours, _), (theirs, _) = play_on_both(content, net.feeds(33), backend="numpy")
    assert ours == theirs


def test_steps_end_at_a_circular_buffer_that_is_waiting(backend):
    content = write_model(streaming_model(4, cycles_max=2)[0])
    interpreter = pytflite.Interpreter(model_content=content, backend=backend)
    interpreter.allocate_tensors()
    assert [step.op for step in interpreter.steps()] == ["CIRCULAR_BUFFER"]
    assert [step.op for step in interpreter.steps()] == ["CIRCULAR_BUFFER", "ADD"]


@pytest.mark.parametrize("op", ["ethos-u", "TFLM_DECODE"])
def test_accelerator_and_compression_operators_are_refused_by_name(op):
    content = write_model(one_node(op, [rand("int8", (4,))], out("int8", (4,)))(Net()))
    with pytest.raises(pytflite.UnsupportedError, match=op):
        micro.Interpreter.from_bytes(content)


@pytest.mark.parametrize(("op", "width"), [("SignalRfft", 240), ("SignalIrfft", 242)])
def test_float_transforms_are_the_wheels_to_the_bit(op, width):
    content, feeds = built(op, [rand("float32", (2, width))], out("float32"), T=0, fft_length=240)
    np.testing.assert_array_equal(run_ours(content, feeds), run_wheel("micro", content, feeds))
