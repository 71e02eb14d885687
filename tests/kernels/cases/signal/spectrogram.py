import numpy as np

from tests.support.build import const, given, out, rand
from tests.support.cases import LITERT, case, refusal


def rfft(shape, lengths):
    return "RFFT2D", [rand("float32", shape), lengths], out("complex64")


def spectrogram(shape):
    return "AudioSpectrogram", [rand("float32", shape)], out("float32")


def mfcc(bins, rate):
    return "Mfcc", [rand("float32", (2, 3, bins), low=0), given("int32", [rate])], out("float32")


def bands(low=20, high=4000, count=40, kept=13):
    return {
        "lower_frequency_limit": low,
        "upper_frequency_limit": high,
        "filterbank_channel_count": count,
        "dct_coefficient_count": kept,
    }


CASES = [
    *(
        case(*rfft((3, 2, width), const([1, length])), wheels=LITERT, note=str(length))
        for width, length in ((3, 2), (4, 4), (50, 32), (400, 512))
    ),
    case(*rfft((3, 1, 32), const([1, 32])), wheels=LITERT),
    case(*rfft((2, 2, 5, 11), const([8, 16])), wheels=LITERT, note="padded"),
    case(*rfft((9, 11), const([4, 2])), wheels=LITERT, note="cropped"),
    case(*rfft((4, 8), given("int32", [4, 8])), wheels=LITERT),
    # LiteRT returns garbage for a width of 1. Two rows give their sum and their difference.
    case(
        *rfft((2, 3), const([2, 1])),
        wheels=(),
        expected=lambda x: [np.complex64([[1, 1], [1, -1]] @ x[:, :1])],
    ),
    case(*spectrogram((100, 2)), window_size=24, stride=7, magnitude_squared=True, wheels=LITERT),
    case(*spectrogram((90, 1)), window_size=16, stride=20, magnitude_squared=False, wheels=LITERT),
    case(*spectrogram((10, 1)), window_size=16, stride=1, wheels=LITERT),
    case(*mfcc(257, 16000), **bands(), wheels=LITERT),
    case(*mfcc(129, 22050), **bands(0, 11025, 10, 10), wheels=LITERT),
    case(*mfcc(17, 8000), **bands(125.7, 3800.9), wheels=LITERT, note="empty-bands"),
]

REFUSALS = [
    refusal(*rfft((4, 8), const([4, 6])), match="two powers of two"),
    refusal(*rfft((8,), const([1, 8])), match="rank 2 or more"),
    refusal(*spectrogram((90, 1)), window_size=16, stride=0, match="stride must be 1 or more"),
    refusal(*mfcc(129, 4000), **bands(), match="above half the sample rate"),
    refusal(*mfcc(129, 0), **bands(), match="rate must be positive"),
    refusal(*mfcc(129, 16000), **bands(count=10), match="channel_count must be 13 or more"),
    refusal(*mfcc(129, 16000), **bands(count=10**8), match="the limit is 4096"),
]
