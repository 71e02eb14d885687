"""Float spectra: the Fourier transform, a spectrogram, and its cepstral coefficients.

All compute in float64, as LiteRT does.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_rank, require_same_type, require_type
from pytflite.kernels.base.custom_options import integer_option
from pytflite.kernels.base.integer_inputs import integers, one_integer
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register

_LEAST_BAND_ENERGY = 1e-12
_MOST_BANDS = 4096


@register("RFFT2D")
class Rfft2d(Kernel):
    inputs = 2
    types = (T.FLOAT32,)
    shape_inputs = (1,)

    def prepare(self, node: Node) -> None:
        (x, lengths), (output,) = node.inputs, node.outputs
        require(x.ndim >= 2, f"the input must have rank 2 or more, not {x.ndim}")
        require_type(output, "the output", T.COMPLEX64)
        self.lengths = integers(lengths, "the lengths")
        require(
            len(self.lengths) == 2 and all(n > 0 and n.bit_count() == 1 for n in self.lengths),
            f"the lengths must be two powers of two, not {self.lengths}",
        )
        height, width = self.lengths
        output.resize((*x.shape[:-2], height, width // 2 + 1))

    def eval(self, node: Node) -> None:
        x = node.inputs[0].data.astype(np.float64)
        node.outputs[0].data[...] = np.fft.rfft2(x, self.lengths)


@register("AudioSpectrogram")
class AudioSpectrogram(Kernel):
    """From [samples, channels] to [channels, frames, bins], through a periodic Hann window."""

    types = (T.FLOAT32,)

    def prepare(self, node: Node) -> None:
        (x,), (output,) = node.inputs, node.outputs
        require_rank(x, "the sound", 2)
        require_same_type(x, output)
        self.window_size = integer_option(node, "window_size", least=2)
        self.stride = integer_option(node, "stride", least=1)
        self.length = 1 << (self.window_size - 1).bit_length()
        samples, channels = x.shape
        frames = max((samples - self.window_size) // self.stride + 1, 0)
        output.resize((channels, frames, self.length // 2 + 1))

    def eval(self, node: Node) -> None:
        (x,), (output,) = node.inputs, node.outputs
        if not output.size:
            return
        frames = sliding_window_view(x.data.T, self.window_size, axis=1)[:, :: self.stride]
        spectra = np.fft.rfft(frames * np.hanning(self.window_size + 1)[:-1], self.length)
        output.data[...] = spectra.real**2 + spectra.imag**2
        if not node.options.get("magnitude_squared"):
            np.sqrt(output.data, out=output.data)


def mel(hertz: Array | float) -> Array:
    return np.asarray(1127 * np.log1p(np.divide(hertz, 700)))


def mel_triangles(hertz: Array, low: float, high: float, bands: int) -> Array:
    """[frequencies, bands]: each band rises from one neighbour's peak and falls to the other's."""
    position = (mel(hertz) - mel(low)) / (mel(high) - mel(low)) * (bands + 1)
    return np.asarray(np.maximum(1 - np.abs(position[:, None] - np.arange(1, bands + 1)), 0))


def cosine_basis(size: int, count: int) -> Array:
    """The first columns of the DCT-II."""
    angles = np.outer(np.arange(size) + 0.5, np.arange(count)) * (np.pi / size)
    return np.asarray(np.sqrt(2 / size) * np.cos(angles))


@register("Mfcc")
class Mfcc(Kernel):
    """Mel-frequency cepstral coefficients of a squared spectrogram."""

    inputs = 2
    types = (T.FLOAT32,)

    def prepare(self, node: Node) -> None:
        x, output = node.inputs[0], node.outputs[0]
        require_rank(x, "the spectrogram", 3)
        require_same_type(x, output)
        require(x.shape[2] >= 2, f"the spectrogram needs 2 bins or more, and has {x.shape[2]}")
        # LiteRT drops any fraction of a hertz.
        self.low = integer_option(node, "lower_frequency_limit", least=0)
        self.high = integer_option(node, "upper_frequency_limit", least=self.low + 1)
        count = integer_option(node, "dct_coefficient_count", least=1)
        bands = integer_option(node, "filterbank_channel_count", least=count)
        require(bands <= _MOST_BANDS, f"there are {bands} bands, and the limit is {_MOST_BANDS}")
        weights = bands * max(x.shape[2], x.shape[0] * x.shape[1], count)
        node.context.budget.require_possible(8 * weights, "its filter bank")
        self.basis = cosine_basis(bands, count)
        output.resize((*x.shape[:2], count))

    def eval(self, node: Node) -> None:
        x, rate = node.inputs[0].data, one_integer(node.inputs[1], "the sample rate")
        require(rate > 0, f"the sample rate must be positive, not {rate}")
        spacing = rate / 2 / (x.shape[2] - 1)
        first, last = int(1.5 + self.low / spacing), int(self.high / spacing)
        require(
            last < x.shape[2],
            f"upper_frequency_limit, {self.high} Hz, is above half the sample rate of {rate} Hz",
        )
        hertz = np.arange(first, last + 1) * spacing
        triangles = mel_triangles(hertz, self.low, self.high, len(self.basis))
        bands = np.sqrt(x[..., first : last + 1], dtype=np.float64) @ triangles
        node.outputs[0].data[...] = np.log(np.maximum(bands, _LEAST_BAND_ENERGY)) @ self.basis
