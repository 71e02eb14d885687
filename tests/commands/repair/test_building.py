"""Any choice of types gives a model that keeps the specification and runs on the wheels."""

import numpy as np
import pytest

import pytflite
from pytflite.commands.repair import opening
from pytflite.commands.repair.plan import Plan
from pytflite.commands.repair.support import Support
from pytflite.commands.repair.trials import Progress, Trials
from pytflite.format.enums import TensorType as T
from pytflite.format.writer import write_model
from pytflite.interpreter.options import run_options
from tests.commands.repair.planted import DIGITS, native_sqnr, noise_for, pair, quantizer_pair

CASES = {
    "digits": (pair("models/digits_{}.tflite"), "micro"),
    "cnn": (pair("tests/converted/cnn.{}.tflite", "uint8"), None),
    "transformer": (quantizer_pair("transformer"), None),
}


@pytest.mark.parametrize("name", CASES)
def test_layers_in_16_bits_and_in_float_lose_nothing(name):
    (original, sound), target = CASES[name]
    samples = DIGITS[:24] if name == "digits" else noise_for(original, 8, 1)
    options = run_options(target, "numpy")
    sides = [opening.open_side("", content, options) for content in (original, sound)]
    network, examples = opening.network_and_examples(*sides, [pytflite.Inputs([samples])], 24)
    trials = Trials(network, examples, options, Support(sound, target, None), Progress(None))
    layers = [layer for layer in network.layers.values() if layer.is_reduced]
    wide = trials.supported(layers, lambda some: Plan(types=dict.fromkeys(some, T.INT16)))
    assert len(wide) > 0.8 * len(layers)
    choices = np.random.default_rng(0).integers(3, size=len(wide))
    mixed = {
        layer: (T.INT8, T.INT16, T.FLOAT32)[at] for layer, at in zip(wide, choices, strict=True)
    }
    before = native_sqnr("litert", original, sound, samples)
    for types in (dict.fromkeys(wide, T.INT16), mixed):
        content = write_model(trials.build(Plan(types=types)).model)
        assert not pytflite.check(content, target=target or "litert").errors
        for wheel in ("litert", "litert-default", target or "litert-undelegated"):
            assert native_sqnr(wheel, original, content, samples) > before - 3, wheel
