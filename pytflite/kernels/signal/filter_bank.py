"""From a spectrum's energy to features. As in Micro, unsigned arithmetic wraps."""

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_rank, require_same_type, require_type
from pytflite.kernels.signal.checks import (
    FLAG,
    LENGTH,
    NATURAL,
    SHIFT,
    WIDE_SHIFT,
    positional_options,
    vector_size,
)
from pytflite.numerics.fixed_point import bit_length, round_half_away
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register


def _prepare_output(node: Node, type_: T, size: int) -> None:
    require_type(node.outputs[0], "the output", type_)
    node.outputs[0].resize([size])


@register("SignalFilterBank")
class FilterBank(Kernel):
    """Triangular filters: a channel rises through one band of bins, and falls through the next."""

    inputs = 6
    types = (T.UINT32,)
    shape_inputs = (3, 4, 5)  # so that the bands are laid out once

    def prepare(self, node: Node) -> None:
        _, weights, unweights, *layout = node.inputs
        [channels] = positional_options(node, num_channels=LENGTH)
        for table in node.inputs[1:]:
            require_type(table, "each table", T.INT16)
            require_rank(table, "each table", 1)
        bands = channels + 1
        require(all(t.size >= bands for t in layout), f"the tables must describe {bands} bands")
        first_bins, first_weights, widths = (t.data[:bands].astype(np.intp) for t in layout)
        widths = np.maximum(widths, 0)
        weight_count = min(weights.size, unweights.size)
        for starts, limit, noun in (
            (first_bins, vector_size(node), "bins"),
            (first_weights, weight_count, "weights"),
        ):
            fits = (widths == 0) | ((starts >= 0) & (starts + widths <= limit))
            require(fits.all(), f"band {fits.argmin()} reaches outside the {limit} {noun}")
        node.context.budget.require_possible(8 * sum(widths.tolist()), "listing each band's bins")
        self.edges = np.concatenate([[0], np.cumsum(widths)])
        within_band = np.arange(self.edges[-1]) - np.repeat(self.edges[:-1], widths)
        self.bins = np.repeat(first_bins, widths) + within_band
        self.weights = np.repeat(first_weights, widths) + within_band
        _prepare_output(node, T.UINT64, channels)

    def eval(self, node: Node) -> None:
        energy = node.inputs[0].data[self.bins].astype(np.int64)
        falling, rising = (self._band_sums(energy * t.data[self.weights]) for t in node.inputs[1:3])
        node.outputs[0].data[...] = rising[:-1] + falling[1:]

    def _band_sums(self, products: Array) -> Array:
        running: Array = np.concatenate([[0], np.cumsum(products)])
        return np.diff(running.take(self.edges))


def _nearest_root(x: Array) -> Array:
    """The rounded square root, capped at 2^16 - 1 for x below 2^32, and at 2^32 - 1 otherwise."""
    largest = np.where(x >> 32, np.uint64(2**32 - 1), np.uint64(2**16 - 1))
    root = np.minimum(np.sqrt(x).astype(np.uint64), largest)
    root -= root * root > x  # float64 can land one too high
    return np.asarray(np.minimum(root + (x - root * root > root), largest))


@register("SignalFilterBankSquareRoot")
class SquareRoot(Kernel):
    inputs = 2
    types = (T.UINT64,)

    def prepare(self, node: Node) -> None:
        require_type(node.inputs[1], "the scale bits", T.INT32)
        require_rank(node.inputs[1], "the scale bits", 0)
        _prepare_output(node, T.UINT32, vector_size(node))

    def eval(self, node: Node) -> None:
        shift = int(node.inputs[1].data)
        require(0 <= shift < 32, f"the scale bits must be from 0 to 31, not {shift}")
        node.outputs[0].data[...] = _nearest_root(node.inputs[0].data) >> shift


@register("SignalFilterBankSpectralSubtraction")
class SpectralSubtraction(Kernel):
    """Takes away a moving average of each channel, and also gives that estimate of the noise."""

    outputs = 2
    types = (T.UINT32,)

    def prepare(self, node: Node) -> None:
        odd_old, odd_new, self.clamps, self.floor, channels, old, new, self.gain, self.bits = (
            positional_options(
                node,
                alternate_one_minus_smoothing=NATURAL,
                alternate_smoothing=NATURAL,
                clamping=FLAG,
                min_signal_remaining=NATURAL,
                num_channels=LENGTH,
                one_minus_smoothing=NATURAL,
                smoothing=NATURAL,
                smoothing_bits=SHIFT,
                spectral_subtraction_bits=WIDE_SHIFT,
            )
        )
        require(vector_size(node) == channels, f"the input must have {channels} channels")
        require_same_type(node.inputs[0], *node.outputs)
        self.old_share = np.resize(np.array([old, odd_old], np.uint64), channels)
        self.new_share = np.resize(np.array([new, odd_new], np.uint64), channels)
        self.noise = node.state(np.zeros(channels, np.uint32))
        for output in node.outputs:
            output.resize([channels])

    def eval(self, node: Node) -> None:
        x, noise = node.inputs[0].data, self.noise.data
        raised = x << self.gain
        noise[...] = (raised * self.new_share + noise * self.old_share) >> self.bits
        removed = np.minimum(noise, raised)
        if self.clamps:
            noise[...] = removed
        floor = ((x.astype(np.uint64) * self.floor) >> self.bits).astype(np.uint32)
        node.outputs[0].data[...] = np.maximum((raised - removed) >> self.gain, floor)
        node.outputs[1].data[...] = noise


def _octave_position(x: Array, bits: int) -> tuple[Array, Array]:
    """The place of a positive number's leading one, and the `bits` bits that follow it."""
    octave = bit_length(x) - 1
    return octave, ((x << bits) >> octave) - (1 << bits)


def _gain(noise: Array, table: Array) -> Array:
    """The table has the gains for 0 and 1, then a parabola for each octave, four entries apart."""
    octave, fraction = _octave_position(np.maximum(noise, 2), 10)
    is_listed = noise <= 2
    start = np.where(is_listed, noise, 4 * octave - 2)
    needed = int((start + np.where(is_listed, 1, 3)).max(initial=0))
    require(needed <= table.size, f"the noise needs {needed} gains, and the table has {table.size}")
    places = start.astype(np.intp) + np.arange(3)[:, None]
    base, slope, curve = table.take(places, mode="clip").astype(np.int64)
    rise = ((((curve * fraction) >> 5) + (slope << 5)) * fraction + (1 << 14)) >> 15
    return np.asarray(np.where(is_listed, base, base + rise)).astype(np.int16)


@register("SignalPCAN")
class Pcan(Kernel):
    """Per-channel gain control: scales each channel by its noise, then shrinks what is faint."""

    inputs = 3
    types = (T.UINT32,)

    def prepare(self, node: Node) -> None:
        x, noise, table = node.inputs
        [self.shift] = positional_options(node, snr_shift=WIDE_SHIFT)
        require_same_type(x, noise)
        require(noise.shape == x.shape, "the noise estimate must have the input's shape")
        require_type(table, "the gain table", T.INT16)
        require_rank(table, "the gain table", 1)
        _prepare_output(node, T.UINT32, vector_size(node))

    def eval(self, node: Node) -> None:
        x, noise, table = (tensor.data for tensor in node.inputs)
        gain = _gain(noise.astype(np.int64), table).astype(np.uint32)
        ratio = ((x.astype(np.uint64) * gain) >> self.shift).astype(np.uint32)
        node.outputs[0].data[...] = np.where(ratio < 8192, (ratio * ratio) >> 20, (ratio >> 6) - 64)


_ONE = 1 << 16
_KNOTS = np.arange(129) / 128
_ABOVE_CHORD = round_half_away(_ONE * (np.log2(1 + _KNOTS) - _KNOTS)).astype(np.int64)
_LN_2 = round(_ONE * np.log(2))


def _natural_log(x: Array) -> Array:
    """ln(x) of positive integers, with 16 fraction bits."""
    octave, fraction = _octave_position(x, 16)
    knot, past_knot = np.divmod(fraction, 512)
    # True interpolation would shift by 9. Micro shifts by 16, so this term is almost always 0.
    between = ((_ABOVE_CHORD[knot + 1] - _ABOVE_CHORD[knot]) * past_knot) >> 16
    log2 = octave * _ONE + fraction + _ABOVE_CHORD[knot] + between
    return np.asarray((log2 * _LN_2 + _ONE // 2) >> 16)


@register("SignalFilterBankLog")
class Log(Kernel):
    types = (T.UINT32,)

    def prepare(self, node: Node) -> None:
        self.shift, self.scale = positional_options(
            node, input_correction_bits=SHIFT, output_scale=NATURAL
        )
        _prepare_output(node, T.INT16, vector_size(node))

    def eval(self, node: Node) -> None:
        raised = np.maximum(node.inputs[0].data << self.shift, 1).astype(np.int64)
        scaled = (_natural_log(raised) * self.scale + _ONE // 2).astype(np.uint32) >> 16
        node.outputs[0].data[...] = np.minimum(scaled, 2**15 - 1)
