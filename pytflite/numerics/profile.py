"""Where the native runtimes compute differently. Kernels ask a profile and never test its name."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pytflite.arrays import Array
from pytflite.errors import BadValueError
from pytflite.numerics.rescale import Rescale, Rounding


@dataclass(frozen=True, eq=False)
class Profile:
    name: str
    rounding: Rounding  # for 32-bit accumulators
    rounding_by_op: Mapping[str, Rounding]  # exceptions, for accumulators of any width
    float32_ratios: frozenset[str]  # operators that combine their scales in float32, not float64
    logistic_by_float_table: bool  # int8 LOGISTIC and TANH; otherwise in 32-bit fixed point
    softmax_table_type: type[np.floating[Any]]  # in which int16 SOFTMAX builds its tables
    rsqrt_by_table: bool  # int16 RSQRT; otherwise by Newton's iteration
    elu_by_expm1: bool  # in the int8 table; otherwise by exp(x) - 1
    cast_nan_to_largest: bool  # as an integer; otherwise to zero
    leading_nan_is_extreme: bool  # in ARG_MAX and ARG_MIN, which skip any other NaN
    totals_start_from_stored_zero: bool  # int8 ADD_N and CUMSUM; otherwise from a real zero
    always_wide: frozenset[str]  # operators that sum int16 in 64 bits, whatever their bias type
    one_weight_scale: frozenset[str]  # integer operators that read a list of scales as 0
    transpose_conv_reads_shape: bool  # from an input that is not constant; or takes the stored one
    relu6_rescales: bool  # otherwise it clamps in the input's units
    power_of_two_add: bool  # int16 ADD and SUB shift when every scale is a power of two
    whole_extremes_start_from_first: bool  # REDUCE_MAX and _MIN of all axes; or a finite limit
    int32_add_clamps: bool  # otherwise it ignores its fused activation
    space_to_batch_pads_with_zero_point: bool  # otherwise with a stored 0
    lstm_gates_by_table: bool  # integer LSTM sigmoid and tanh; otherwise 16-bit polynomials
    lstm_saturates_terms: bool  # each term of a gate's sum is held to 16 bits on its own
    lstm_cell_by_shifts: bool  # otherwise the cell state's two terms are rescaled, rounding twice
    lstm_hidden_from_intermediate: bool  # where the hidden state's scale is read from
    reset_clears_resources: bool  # resource variables return to zero; otherwise they are kept
    svdf_state_has_zero_point: bool  # otherwise it is ignored

    def ratio(self, op: str, *scales: ArrayLike, over: ArrayLike) -> Array:
        """The product of `scales` divided by `over`, in the precision that `op` uses."""
        precision = np.float32 if op in self.float32_ratios else np.float64
        product = functools.reduce(np.multiply, (np.asarray(scale, precision) for scale in scales))
        return np.asarray(product / np.asarray(over, precision), np.float64)

    def rescale(self, op: str, *scales: ArrayLike, over: ArrayLike, wide: bool = False) -> Rescale:
        """How `op` multiplies by that ratio. `wide` says that its accumulator has 64 bits."""
        rounding = self.rounding_by_op.get(op, Rounding.WIDE if wide else self.rounding)
        return Rescale.of(self.ratio(op, *scales, over=over), rounding)


LITERT = Profile(
    name="litert",
    rounding=Rounding.DOUBLE,
    rounding_by_op={"FULLY_CONNECTED": Rounding.FLOAT},
    float32_ratios=frozenset({"HARD_SWISH", "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"}),
    logistic_by_float_table=True,
    softmax_table_type=np.float64,
    rsqrt_by_table=True,
    elu_by_expm1=True,
    cast_nan_to_largest=True,
    leading_nan_is_extreme=False,
    totals_start_from_stored_zero=False,
    always_wide=frozenset(),
    one_weight_scale=frozenset({"BATCH_MATMUL"}),
    transpose_conv_reads_shape=True,
    relu6_rescales=True,
    power_of_two_add=True,
    int32_add_clamps=True,
    whole_extremes_start_from_first=True,
    space_to_batch_pads_with_zero_point=True,
    lstm_gates_by_table=False,
    lstm_saturates_terms=False,
    lstm_cell_by_shifts=True,
    lstm_hidden_from_intermediate=True,
    reset_clears_resources=False,
    svdf_state_has_zero_point=False,
)

MICRO = Profile(
    name="micro",
    rounding=Rounding.DOUBLE,
    rounding_by_op={},
    float32_ratios=frozenset(),
    logistic_by_float_table=False,
    softmax_table_type=np.float32,
    rsqrt_by_table=False,
    elu_by_expm1=False,
    cast_nan_to_largest=False,
    leading_nan_is_extreme=True,
    totals_start_from_stored_zero=True,
    always_wide=frozenset({"TRANSPOSE_CONV"}),
    one_weight_scale=frozenset(),
    transpose_conv_reads_shape=False,
    relu6_rescales=False,
    power_of_two_add=False,
    int32_add_clamps=False,
    whole_extremes_start_from_first=False,
    space_to_batch_pads_with_zero_point=False,
    lstm_gates_by_table=True,
    lstm_saturates_terms=True,
    lstm_cell_by_shifts=False,
    lstm_hidden_from_intermediate=False,
    reset_clears_resources=True,
    svdf_state_has_zero_point=True,
)

PROFILES = {profile.name: profile for profile in (LITERT, MICRO)}


def profile_named(name: str | None = None) -> Profile:
    if name is None:
        return LITERT
    if name not in PROFILES:
        raise BadValueError(f"numerics must be one of {', '.join(PROFILES)}, not {name!r}")
    return PROFILES[name]
