import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from pytflite.kernels.base.overlapping_slices import slices


def walk(extent, size, **keywords):
    found = slices((extent,), 0, size, **keywords)
    return [(s.before, list(range(extent))[s.index[0]], s.after) for s in found]


def test_the_last_slice_is_clipped():
    assert walk(5, 2) == [(0, [0, 1], 0), (0, [2, 3], 0), (0, [4], 0)]


def test_overlap_ends_with_the_first_slice_that_reaches_the_end():
    assert walk(5, 3, overlap=2) == [(0, [0, 1, 2], 0), (0, [1, 2, 3], 0), (0, [2, 3, 4], 0)]


def test_a_negative_overlap_skips_cells():
    assert walk(6, 2, overlap=-1) == [(0, [0, 1], 0), (0, [3, 4], 0)]


def test_each_slice_reports_the_padding_that_it_has():
    assert walk(4, 4, overlap=2, before=3, after=2) == [
        (3, [0], 0),
        (1, [0, 1, 2], 0),
        (0, [1, 2, 3], 1),
        (0, [3], 2),
    ]


def test_a_slice_may_be_all_padding():
    assert walk(1, 2, before=3, after=1) == [(2, [], 0), (1, [0], 0), (0, [], 1)]


def test_an_empty_axis_has_no_slices():
    assert walk(0, 2) == []


def test_contiguous_slices_follow_each_other_in_memory():
    x = np.arange(2 * 3 * 5 * 2).reshape(2, 3, 5, 2)
    pieces = [x[s.index] for s in slices(x.shape, 2, 3)]
    assert [piece.shape for piece in pieces] == [(1, 1, 3, 2), (1, 1, 2, 2)] * 6
    assert np.concatenate(pieces, axis=None).tolist() == list(range(x.size))


def test_interleaved_slices_take_channels_of_every_pixel():
    x = np.arange(2 * 3 * 5).reshape(2, 3, 5)
    pieces = [x[s.index] for s in slices(x.shape, 2, 2, interleaved=True)]
    np.testing.assert_equal(pieces, np.split(x, [2, 4], axis=2))


@pytest.mark.parametrize(
    "wrong", [{"axis": 2}, {"size": 0}, {"overlap": 2}, {"before": -1}, {"after": -1}]
)
def test_a_walk_that_makes_no_sense_is_refused(wrong):
    with pytest.raises(ValueError, match="cannot slice"):
        list(slices((3, 4), **{"axis": 1, "size": 2} | wrong))


@given(st.data(), array_shapes(max_dims=4), st.integers(1, 6), st.integers(0, 4), st.integers(0, 4))
def test_slices_with_their_padding_are_those_of_the_padded_tensor(data, shape, size, before, after):
    axis, overlap = data.draw(st.integers(0, len(shape) - 1)), data.draw(st.integers(0, size - 1))
    x = 1 + np.arange(np.prod(shape)).reshape(shape)

    def padded(array, *widths):
        return np.pad(array, [widths if i == axis else (0, 0) for i in range(x.ndim)])

    found = slices(shape, axis, size, overlap=overlap, before=before, after=after, interleaved=True)
    first, *others = (padded(x[s.index], s.before, s.after).swapaxes(0, axis) for s in found)
    assert all(len(piece) == size for piece in [first, *others][:-1])
    assert all(overlap < len(piece) <= size for piece in others)
    joined = np.concatenate([first, *(piece[overlap:] for piece in others)])
    np.testing.assert_equal(joined.swapaxes(0, axis), padded(x, before, after))
