import numpy as np
import pytest

from pytflite.format.writer import write_model
from tests.support.build import Net, const, out
from tests.support.cases import one_node, run_ours

COUNT = 20_000
PROBABILITIES = [0.1, 0.2, 0.7]
MODELS = {
    "RANDOM_UNIFORM": ([const([COUNT])], out("float32")),
    "RANDOM_STANDARD_NORMAL": ([const([COUNT - 1])], out("float32")),
    "MULTINOMIAL": ([const(np.log([PROBABILITIES]), "float32"), const(COUNT)], out("int32")),
}


def two_draws(op, seed):
    content = write_model(one_node(op, *MODELS[op], seed=seed)(Net()))
    return [outputs[0] for outputs in run_ours(content, [[], []])]


@pytest.mark.parametrize(
    ("op", "mean", "variance"),
    [
        ("RANDOM_UNIFORM", 1 / 2, 1 / 12),
        ("RANDOM_STANDARD_NORMAL", 0, 1),
        ("MULTINOMIAL", 1.6, 0.44),
    ],
)
def test_draws_have_the_distribution(op, mean, variance):
    values, _ = two_draws(op, seed=1)
    assert abs(values.mean() - mean) < 4 * np.sqrt(variance / COUNT)
    assert values.var() == pytest.approx(variance, rel=0.05)


@pytest.mark.parametrize("op", MODELS)
def test_without_a_seed_no_two_draws_are_alike(op):
    draws = two_draws(op, seed=0) + two_draws(op, seed=0)
    assert len({values.tobytes() for values in draws}) == 4
