import numpy as np

from tests.support.build import const, given, out, rand
from tests.support.cases import LITERT, case, refusal
from tests.support.typed import COMMON, for_types, without

BILINEAR, NEAREST = "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"
MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
BOTH_MODES = MODES[1] | MODES[2]
WHEEL_TYPES = {
    BILINEAR: {"litert": ("float32", "int8", "uint8", "int16"), "micro": ("float32", "int8")},
    NEAREST: {"litert": without(COMMON, "int64"), "micro": ("float32", "int8", "int16")},
}


def resize(make, op, shape, size, type_="float32", **keywords):
    return make(op, [rand(type_, shape), const(size)], out(type_), **keywords)


def stretched_ramp(x):
    """Each step is 2/1024 of a pixel where 1.536/1024 is meant, so the edge comes early."""
    return [
        np.interp(np.arange(2000) / 512, [0, 1, 2], x.ravel()).astype(x.dtype)[None, None, :, None]
    ]


CASES = [
    *(
        each
        for op, types in WHEEL_TYPES.items()
        for mode in MODES
        for each in for_types(
            op, lambda t: [rand(t, (2, 5, 9, 3)), const([12, 4])], **types, **mode
        )
    ),
    *(resize(case, op, (1, 1, 4, 2), [3, 1], align_corners=True) for op in WHEEL_TYPES),
    resize(case, NEAREST, (1, 4, 3, 1), [7, 7], "int8", **BOTH_MODES),
    *(
        case(
            op,
            [rand("int8", (1, 3, 3, 2)), rand("int32", (2,), low=1, high=7)],
            out("int8"),
            wheels=LITERT,
            invokes=4,
        )
        for op in WHEEL_TYPES
    ),
    case(
        BILINEAR,
        [given("int16", [[[[0], [5120], [1024]]]]), const([1, 2000])],
        out("int16"),
        wheels=(),
        expected=stretched_ramp,
    ),
]

REFUSALS = [
    resize(refusal, BILINEAR, (1, 2, 2, 1), [4, 4], **BOTH_MODES, match="exclude each other"),
    resize(refusal, BILINEAR, (1, 2, 2, 1), [4, 0], match="must be positive"),
    resize(refusal, NEAREST, (1, 2, 2, 1), [2**30, 1], match="longer than 16,777,216"),
    resize(refusal, NEAREST, (1, 0, 2, 1), [4, 4], match="no pixels"),
    resize(refusal, NEAREST, (2, 2, 1), [4, 4], match="must have rank 4"),
]
