"""Where Micro leaves an output unwritten, tests/micro/test_streams.py takes over."""

import numpy as np

from pytflite.format.enums import TensorType
from tests.support import cases
from tests.support.build import const, given, out, rand, variable
from tests.support.cases import MICRO, refusal

I16, U32, FLAG = out("int16"), out("uint32"), out("bool")
FULL = {"int16": {}, "int32": {"low": -(2**31), "high": 2**31 - 1}, "float32": {}}


def case(op, inputs, outputs, invokes=4, **options):
    return cases.case(op, inputs, outputs, wheels=MICRO, invokes=invokes, **options)


def typed(type_):
    return {"T": TensorType[type_.upper()].value}


def of_every_size(type_, count, seed=0):
    """Unsigned values of each bit length, with those at and next to each power of two."""
    bits, rng = 8 * np.dtype(type_).itemsize, np.random.default_rng(seed)
    edges = [(2**k + step) % 2**bits for k in range(bits + 1) for step in (-1, 0, 1)]
    drawn = rng.integers(0, 2**bits, count, type_) >> rng.integers(0, bits, count, type_)
    return given(type_, rng.permutation(np.concatenate([np.array(edges, type_), drawn])))


def framing(size, step, prefill=True):
    return {"frame_size": size, "frame_step": step, "prefill": prefill}


def stacking(left, right, step, channels=3):
    contexts = {"stacker_left_context": left, "stacker_right_context": right}
    return {"num_channels": channels, "stacker_step": step, **contexts}


def subtraction(**changes):
    return {
        "alternate_one_minus_smoothing": 15401,
        "alternate_smoothing": 983,
        "clamping": False,
        "min_signal_remaining": 819,
        "num_channels": 41,
        "one_minus_smoothing": 9000,
        "smoothing": 7384,
        "smoothing_bits": 10,
        "spectral_subtraction_bits": 14,
    } | changes


def bank(first_bins=(0, 2, 5, 5), low=0):
    weights = const(rand("int16", (12,), low=low))
    layout = [const(row, "int16") for row in (first_bins, (0, 4, 8, 7), (4, 4, 0, 5))]
    return [rand("uint32", (10,), high=2**32 - 1), weights, weights, *layout]


def auto_scale(*samples):
    return case("SignalFftAutoScale", [given("int16", samples)], [I16, out("int32")], invokes=1)


def classifier(shape, targets):
    return [rand("int32", shape), const(targets), rand("int32", (len(targets),))]


HALFWAY = [n * n + n + step for n in (7, 65535, 10**8 + 1, 2**32 - 2) for step in (0, 1)]
SQUARES = [n * n + step for n in (10**8 + 1, 3 * 10**9 + 7, 2**32 - 1) for step in (-1, 0, 1)]

CASES = [
    *(
        case("SignalFramer", [rand("int16", shape)], [I16, FLAG], **options)
        for shape, options in [
            ((2,), framing(3, 2)),
            ((2, 3, 6), framing(7, 3)),
            ((2, 12), framing(4, 4, prefill=False)),
            ((1, 10), framing(2, 5, prefill=False)),
            ((5,), framing(16, 1)),
        ]
    ),
    *(
        case("SignalDelay", [rand("int16", shape)], I16, delay_length=delay)
        for shape, delay in [((4,), 0), ((2, 3, 4), 3), ((2, 3), 7)]
    ),
    case("SignalDelay", [rand("int16", (4,))], I16, a_stray_key=2, delay_length=3, note="position"),
    case("SignalStacker", [rand("int16", (3,))], [I16, FLAG], **stacking(2, 0, 1)),
    case("SignalStacker", [rand("int16", (3,))], [I16, FLAG], **stacking(0, 0, 1)),
    *(
        case("SignalOverlapAdd", [rand(type_, shape)], out(type_), frame_step=step, **typed(type_))
        for type_ in ("int16", "float32")
        for shape, step in [((1, 8), 3), ((2, 5, 7), 2), ((2, 1, 3, 4), 4), ((3, 9), 1)]
    ),
    *(
        case("SignalWindow", [rand("int16", (2, 3, 8)), const(rand("int16", (8,)))], I16, shift=k)
        for k in (0, 12, 16)
    ),
    auto_scale(0, 0, 0),
    auto_scale(1, -1, 0),
    auto_scale(100, -128, 5),
    auto_scale(16383, -20, 5),
    auto_scale(3, 32767, -4),
    auto_scale(7, 20000, -32768),
    auto_scale(20000, -32768, 5, -9),
    auto_scale(9, -32768, -30000, -200, -3),
    auto_scale(9, -32768, -30000, -200, -200, 3),
    auto_scale(-32768, 900, -32768, -30000, 0, -17),
    *(
        case(op, [rand(type_, (3, width), **bounds)], out(type_), fft_length=n, **typed(type_))
        for type_, bounds in FULL.items()
        for n in (4, 6, 10, 16, 120, 450, 512)
        for op, width in [("SignalRfft", n - n // 16), ("SignalIrfft", n + 2)]
    ),
    case("SignalEnergy", [rand("int16", (18,))], U32, end_index=9, start_index=0),
    case("SignalEnergy", [given("int16", [-32768, -32768])], U32, end_index=1, start_index=0),
    case("SignalFilterBank", bank(), out("uint64"), num_channels=3),
    case("SignalFilterBank", bank(low=-32768), out("uint64"), num_channels=2, note="negative"),
    *(
        case("SignalFilterBankSquareRoot", [values, given("int32", shift)], U32, invokes=1)
        for values in (of_every_size("uint64", 2000), given("uint64", HALFWAY + SQUARES))
        for shift in (0, 5)
    ),
    *(
        case(
            "SignalFilterBankSpectralSubtraction",
            [rand("uint32", (41,), high=high)],
            [U32, U32],
            invokes=6,
            **subtraction(clamping=clamping),
        )
        for high in (60000, 2**32 - 1)
        for clamping in (False, True)
    ),
    *(
        case(
            "SignalPCAN",
            [of_every_size("uint32", 900), of_every_size("uint32", 900, 1), rand("int16", (125,))],
            U32,
            snr_shift=shift,
        )
        for shift in (6, 20)
    ),
    *(
        case(
            "SignalFilterBankLog",
            [of_every_size("uint32", 4000)],
            I16,
            invokes=1,
            input_correction_bits=bits,
            output_scale=scale,
        )
        for bits, scale in [(0, 1400), (3, 64), (1, 60000)]
    ),
    case(
        "CIRCULAR_BUFFER",
        [rand("int8", (1, 1, 2, 3), zero_point=5)],
        variable("int8", (1, 3, 2, 3), zero_point=5),
        cycles_max=1,
    ),
    case("BasicClassifier", classifier((6,), [5, 0, 2]), [FLAG, out("int32")]),
    case("BasicClassifier", classifier((2, 3), [5, 0]), [FLAG, out("int32")]),
]


def bad_framer(match, shape=(4,), **options):
    return refusal("SignalFramer", [rand("int16", shape)], [I16, FLAG], match=match, **options)


def bad_fft(op, width, match, **options):
    return refusal(op, [rand("int16", (width,))], I16, match=match, **typed("int16") | options)


REFUSALS = [
    bad_framer("multiple of frame_step", **framing(4, 3)),
    bad_framer("frame_step must be an integer from 1", **framing(4, 0)),
    bad_framer("frame_size must be an integer", **framing(2.5, 2)),
    bad_framer("must not exceed frame_size", **framing(2, 4)),
    bad_framer("must be frame_size, frame_step, prefill", frame_size=4),
    bad_framer("sorted position, so this is 'extra'", extra=-1, **framing(4, 2)),
    bad_framer("rank 1 or more", (), **framing(4, 2)),
    bad_framer("the limit is", (100, 4), **framing(2**20, 2)),
    refusal(
        "SignalStacker", [rand("int16", (3,))], [I16, FLAG], match="2 rows", **stacking(1, 0, 3)
    ),
    refusal(
        "SignalStacker", [rand("int16", (2,))], [I16, FLAG], match="3 channels", **stacking(1, 0, 1)
    ),
    refusal("SignalOverlapAdd", [rand("int16", (1, 4))], I16, match="exceed", T=7, frame_step=5),
    refusal(
        "SignalWindow", [rand("int16", (5,)), rand("int16", (2,))], I16, match="whole", shift=0
    ),
    bad_fft("SignalRfft", 14, "factors 2, 3 and 5", fft_length=14),
    bad_fft("SignalRfft", 9, "must be even", fft_length=9),
    bad_fft("SignalRfft", 9, "must not exceed fft_length", fft_length=8),
    bad_fft("SignalRfft", 8, "T must be 7", fft_length=8, T=2),
    bad_fft("SignalIrfft", 8, r"fft_length \+ 2", fft_length=8),
    refusal("SignalEnergy", [rand("int16", (8,))], U32, match="0 to 4", end_index=5, start_index=0),
    refusal("SignalFilterBank", bank((0, 2, 5, 6)), out("uint64"), match="band 3", num_channels=3),
    refusal("SignalFilterBank", bank(), out("uint64"), match="5 bands", num_channels=4),
    refusal(
        "SignalFilterBankSquareRoot", [rand("uint64", (2,)), given("int32", -1)], U32, match="to 31"
    ),
    refusal(
        "SignalPCAN",
        [given("uint32", [1]), given("uint32", [300]), rand("int16", (20,))],
        U32,
        match="needs 33 gains",
        snr_shift=6,
    ),
    refusal("CIRCULAR_BUFFER", [rand("int8", (1, 1, 1, 3))], out("int8"), match="slots"),
    refusal("BasicClassifier", classifier((6,), [-1]), [FLAG, out("int32")], match="out of range"),
]
