import logging

import numpy as np
import pytest

from pytflite import Inputs
from pytflite.inputs.load import load_inputs
from pytflite.runtime.tensor import Tensor


@pytest.fixture(autouse=True)
def notes_in_an_empty_folder(caplog, tmp_path, monkeypatch):
    caplog.set_level(logging.INFO, "pytflite")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def load():
    """The arrays that a model whose inputs are `specs`, named a, b and so on, would get."""

    def load(specs, *sources, **options):
        rng, many = np.random.default_rng(0), isinstance(specs, list)
        named = zip("abcdef", specs if many else [specs], strict=False)
        tensors = {name: Tensor(0, spec.record(name, rng)) for name, spec in named}
        arrays = load_inputs(Inputs(sources, **options), tensors)
        assert [a.dtype for a in arrays.values()] == [t.dtype for t in tensors.values()]
        return list(arrays.values()) if many else arrays["a"]

    return load
