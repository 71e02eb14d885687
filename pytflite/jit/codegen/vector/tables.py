"""Looking values up."""

import numpy as np

from pytflite.jit.codegen.ir import I8, I16, DType, Pointer, Value, concatenate


def look_up(x: Value, table: Pointer, stored: DType) -> Value:
    """The entries at the bits that `x` has as a `stored` value, read as unsigned numbers."""
    return table.gather(x.astype(np.dtype(f"u{stored.itemsize}")))


def look_up_by_shuffles(x: Value, table: Pointer) -> Value:
    """The same for 256 bytes on x86, with the table's rows of 16 in the order 0, 8, 1, 9 and so on.

    A shuffle picks from one row in each half of a register by an index's low four bits, and gives
    zero if its top bit is set. The three bits between choose among eight such shuffles.
    """
    x = x.astype(I8)
    if x.lanes > 16:
        halves = (x.part(start, x.lanes // 2) for start in (0, x.lanes // 2))
        return concatenate([look_up_by_shuffles(half, table) for half in halves])
    whole = x.shuffle([lane % x.lanes for lane in range(16)])
    index = concatenate([whole, whole ^ 128])
    choices = [x.f.call("x86.avx2.pshuf.b", index, table.load(32 * i, 32), index) for i in range(8)]
    for bit in (4, 5, 6):
        is_set = (index.view(I16) << (7 - bit)).view(I8).compare("lt", 0)
        choices = [
            is_set.where(odd, even) for even, odd in zip(choices[::2], choices[1::2], strict=True)
        ]
    return (choices[0].part(0, x.lanes) | choices[0].part(16, x.lanes)).view(table.dtype)
