"""The Fourier transform of real rows."""

import math

import numpy as np

from pytflite.arrays import Array
from pytflite.jit.codegen.ir import F32, U64
from pytflite.jit.codegen.target import DOUBLE_DOT
from pytflite.jit.lower.dispatch import lower, only_if, takes_complex
from pytflite.jit.lower.layouts import materialize
from pytflite.jit.lower.linear_map import BoundedInput, LinearMap
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.views import View
from pytflite.kernels.base.window import Span
from pytflite.kernels.signal.spectrogram import Rfft2d
from pytflite.runtime.node import Node

_LONGEST = 4096  # beyond it, NumPy's transform takes fewer operations than two products do


@lower.register
@takes_complex
def _(kernel: Rfft2d, node: Node, builder: Builder) -> None:
    (height, length), x = kernel.lengths, builder[node.inputs[0]]
    only_if(height == 1 and length <= _LONGEST, "only rows of up to 4,096 values are compiled")
    count, given = math.prod(x.shape[:-2]), min(x.shape[-1], length)
    rows = builder.pick(x, (count, given), (x.shape[-2] * x.shape[-1], 1), 0)
    if given < length:
        rows = builder.pad(rows, [(0, 0), (0, length - given)], 0)
    builder[node.outputs[0]] = _transform(builder, rows)


def _transform(builder: Builder, rows: LazyArray) -> LazyArray:
    """One step of Cooley and Tukey's, as two products in float64, which LiteRT's is in too.

    A row of `inner * outer` values is `outer` interleaved rows. The first product transforms each,
    and turns it by its delay. The second combines them.
    """
    count, length = rows.shape
    inner = 1 << (length.bit_length() - 1) // 2
    outer, bins = length // inner, length // inner // 2 + 1
    apart = LazyArray.at(builder.view(rows).split(1, inner).transpose(0, 2, 1))
    times = np.arange(length).reshape(inner, outer).T[:, None]
    turned = _phasors(times * np.arange(inner)[:, None], length)
    first = np.stack([turned.real, turned.imag], axis=2).reshape(2 * length, 1, 1, inner)
    x = builder.reshape(apart, (count, 1, 1, length))
    x = _product(builder, x, LinearMap(first, outer, (_whole(1), _whole(1))))
    turned = _phasors(np.outer(np.arange(bins), np.arange(outer)), outer)
    second = np.array([[turned.real, -turned.imag], [turned.imag, turned.real]])
    second = second.transpose(2, 0, 3, 1).reshape(2 * bins, outer, 1, 2)
    x = builder.reshape(x, (count, outer, inner, 2))
    x = _product(builder, x, LinearMap(second, 1, (_whole(outer), Span(inner, 1, 1, 1, 0, inner))))
    pairs = materialize(builder, x, F32).block
    spectra = LazyArray.at(View(pairs, U64, (count, bins, inner), (inner * bins, 1, bins)))
    return builder.pick(spectra, (count, length // 2 + 1), (bins * inner, 1), 0)


def _product(builder: Builder, x: LazyArray, linear_map: LinearMap) -> LazyArray:
    return linear_map.sums(builder, BoundedInput(x, 0, math.inf), DOUBLE_DOT)


def _whole(size: int) -> Span:
    return Span(size, size, 1, 1, 0, 1)


def _phasors(steps: Array, period: int) -> Array:
    """Those on an axis are exact, so that the first and the last bin have no imaginary part."""
    phasors = np.exp(-2j * np.pi * (steps % period) / period)
    return np.asarray(np.where(4 * steps % period, phasors, phasors.round()))
