"""Where the native runtimes compute differently: one record for each, and their registry."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from pytflite.arrays import Array
from pytflite.errors import BadValueError
from pytflite.format.records import SubgraphRecord
from pytflite.numerics.cmsis_nn_kernels import reasons_to_fall_back
from pytflite.numerics.rescale import ANY_INT32, Rescale, Rounding, true_rescale
from pytflite.numerics.xnnpack_delegate import reasons_to_leave
from pytflite.numerics.xnnpack_rewrites import squares
from pytflite.plain_data import plain_data


@plain_data()
class Rewrite:
    """Some nodes that a delegate takes, and replaces by another operator before it runs them."""

    find: Callable[[SubgraphRecord, list[str | None]], set[int]]  # given its reasons to leave nodes
    profile: "Profile"


@plain_data()
class Delegate:
    """A library that takes some of a runtime's nodes, and computes them in its own way."""

    reasons_to_leave: Callable[[SubgraphRecord], list[str | None]]  # None for a node that it takes
    profile: "Profile"  # of the nodes that it takes
    rewrite: Rewrite | None = None


@plain_data(eq=False, kw_only=True)
class Profile:
    """The arithmetic of one native runtime, as one build of it computes.

    A kernel reads the fields of `node.profile`, and never tests its name. A profile chooses
    between formulas, and does not narrow what runs. The defaults are what LiteRT's reference
    kernels do, except under "Rescaling", so a record lists little more than where it differs.
    """

    name: str  # for `numerics=`, `--numerics`, `--target` and `MODEL@name`
    description: str  # one line, for help texts
    runtime: Literal["litert", "micro"]  # the interpreter around the kernels, for `check`
    delegate: Delegate | None = None  # if there is one, the fields below are for the other nodes

    # LiteRT's optimised kernels, which round in ways of their own wherever they have vector code.
    optimized: bool = False
    optimized_for_arm64: bool = False  # they are its NEON ones, with fused multiply-add

    # Rescaling. Fields that hold operators go by their names in the schema.

    # The build's MultiplyByQuantizedMultiplier for 32 bits: DOUBLE, or SINGLE for a build with
    # TFLITE_SINGLE_ROUNDING. Steps inside an operator that are no ratio of its scales use it too.
    rounding: Rounding
    # Operators whose kernel applies its ratio of scales in another way, at any accumulator width.
    rounding_by_op: Mapping[str, Rounding] = field(default_factory=dict)
    uint8_layer_rounding: Rounding | None = None  # replaces that, in weighted sums of uint8
    # Operators that combine their scales in float32, and not in float64.
    float32_ratios: frozenset[str] = frozenset()
    # Operators that multiply their scales in float32 and then divide in float64. A layer with a
    # scale for each channel does both in float64 even so.
    float32_products: frozenset[str] = frozenset()
    # Operators that sum int16 products in 32 bits if they have no bias.
    narrow_without_bias: frozenset[str] = frozenset()
    # Operators that sum int16 products in 64 bits, whatever their bias type.
    always_wide: frozenset[str] = frozenset()
    # Integer operators that expect one weight scale, and read a list of them as 0.
    one_weight_scale: frozenset[str] = frozenset()
    # A quantised value that overflows wraps, as in native code; or it is the true one, saturated.
    wraps: bool = True

    # Activations and other functions of one value.

    # Real numbers become integers with ties to even, in QUANTIZE, tables and the bounds of fused
    # activations; or with ties away from zero.
    quantizes_to_even: bool = False
    logistic_by_float_table: bool = True  # int8 LOGISTIC and TANH; or 32-bit fixed point
    logistic_in_float64: bool = False  # for that table of LOGISTIC; or in float32
    softmax_table_type: type[np.floating[Any]] = np.float64  # of int16 SOFTMAX's tables
    softmax_always_rounds_twice: bool = False  # for 8 bits; or it follows `rounding`
    rsqrt_by_table: bool = True  # int16 RSQRT; or Newton's iteration
    elu_by_expm1: bool = True  # in the table of int8 ELU; or exp(x) - 1
    relu6_rescales: bool = True  # to the output's scale; or it clamps on the input's
    cast_nan_to_largest: bool = True  # in a CAST to integers; or to 0

    # Sums and reductions.

    hybrid_as_in_xnnpack: bool = False  # how layers quantise a float input; or as each kernel does
    squares_by_table: bool = False  # 8-bit MUL of a tensor by itself; or as any other MUL
    add_by_multipliers: bool = False  # 8-bit ADD and SUB round once; or they rescale three times
    sum_in_float32: bool = False  # 8-bit SUM and MEAN rescale in it; or in fixed point
    add_shifts_powers_of_two: bool = True  # int16 ADD and SUB with such scales; or they rescale
    arithmetic_keeps_infinity: bool = False  # in ADD, SUB, MUL, DIV; or gives the largest float
    add_clamps_int32: bool = True  # or int32 ADD ignores its fused activation
    add_n_starts_from_stored_zero: bool = False  # int8 ADD_N and CUMSUM; or from a real zero
    empty_sum_is_stored_zero: bool = True  # quantised SUM and MEAN; or it is a real zero
    max_drops_nan: bool = True  # in MAX_POOL_2D, MAXIMUM, REDUCE_MAX and their kin; or it gives NaN
    arg_max_takes_leading_nan: bool = False  # ARG_MIN too; or they skip every NaN
    reduce_max_starts_from_first: bool = True  # REDUCE_MIN too, over all axes; or a finite limit

    # Shapes and padding.

    resize_with_11_bits: bool = False  # in the weights of 8-bit RESIZE_BILINEAR; or as the type has
    transpose_conv_reads_shape: bool = True  # from an input that varies; or it takes the stored one
    transpose_conv_clamps_integers: bool = True  # or it ignores their fused activation
    space_to_batch_pads_with_zero_point: bool = True  # or with a stored 0

    # Integer recurrent layers, and state.

    lstm_gates_by_table: bool = False  # sigmoid and tanh; or 16-bit polynomials
    lstm_saturates_terms: bool = False  # each term of a gate's sum, to 16 bits; or only the sum
    lstm_cell_by_shifts: bool = True  # the cell state's two terms; or they are rescaled
    lstm_hidden_from_intermediate: bool = True  # the output's scale; or from the hidden state
    lstm_loses_output_term: bool = True  # the output gate's recurrent one, if gates have 8 bits
    lstm_keeps_state: bool = True  # from one invoke to the next; or each starts afresh
    lstm_candidate_is_always_tanh: bool = True  # or any other activation makes it a sigmoid
    svdf_wraps_state: bool = False  # an int8 one, once saturated to 16 bits; or it saturates to 8
    svdf_state_has_zero_point: bool = False  # or SVDF ignores it
    reset_clears_resources: bool = False  # resource variables return to zero; or they are kept
    unassigned_variables_are_zero: bool = False  # or reading one that nothing assigns is an error

    def for_nodes(self, subgraph: SubgraphRecord) -> list["Profile"]:
        """The arithmetic of each node: the delegate's, if there is one and it takes the node."""
        if (delegate := self.delegate) is None:
            return [self] * len(subgraph.operators)
        reasons = delegate.reasons_to_leave(subgraph)
        profiles = [self if reason else delegate.profile for reason in reasons]
        if rewrite := delegate.rewrite:
            for index in rewrite.find(subgraph, reasons):
                profiles[index] = rewrite.profile
        return profiles

    def ratio(
        self, op: str, *scales: ArrayLike, over: ArrayLike, per_channel: bool = False
    ) -> Array:
        """The product of `scales` divided by `over`, in the precision that `op` uses."""
        precision = np.float32 if op in self.float32_ratios else np.float64
        of_product = np.float32 if op in self.float32_products and not per_channel else precision
        product = functools.reduce(np.multiply, (np.asarray(scale, of_product) for scale in scales))
        return np.asarray(product / np.asarray(over, precision), np.float64)

    def rescale(
        self,
        op: str,
        *scales: ArrayLike,
        over: ArrayLike,
        per_channel: bool = False,
        wide: bool = False,
        largest: int = ANY_INT32,
        rounding: Rounding | None = None,
    ) -> Rescale:
        """How `op` multiplies by that ratio. `wide` says that its accumulator has 64 bits.

        `largest` bounds the magnitude of what is multiplied. A tight bound lets a profile that
        never wraps prove that it needs no guard. `rounding`, if given, replaces the profile's.
        """
        rounding = rounding or self.rounding_by_op.get(op, Rounding.WIDE if wide else self.rounding)
        ratio = self.ratio(op, *scales, over=over, per_channel=per_channel)
        return Rescale.of(ratio, rounding) if self.wraps else true_rescale(ratio, rounding, largest)


LITERT = Profile(
    name="litert",
    description="LiteRT's reference kernels",
    runtime="litert",
    rounding=Rounding.DOUBLE,
    rounding_by_op={"FULLY_CONNECTED": Rounding.FLOAT},
    float32_ratios=frozenset({"HARD_SWISH", "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"}),
    one_weight_scale=frozenset({"BATCH_MATMUL"}),
)

MICRO = Profile(
    name="micro",
    description="TFLite Micro's reference kernels",
    runtime="micro",
    rounding=Rounding.DOUBLE,
    always_wide=frozenset({"TRANSPOSE_CONV"}),
    logistic_by_float_table=False,
    softmax_table_type=np.float32,
    rsqrt_by_table=False,
    elu_by_expm1=False,
    relu6_rescales=False,
    cast_nan_to_largest=False,
    add_shifts_powers_of_two=False,
    add_clamps_int32=False,
    add_n_starts_from_stored_zero=True,
    arg_max_takes_leading_nan=True,
    reduce_max_starts_from_first=False,
    transpose_conv_reads_shape=False,
    space_to_batch_pads_with_zero_point=False,
    lstm_gates_by_table=True,
    lstm_saturates_terms=True,
    lstm_cell_by_shifts=False,
    lstm_hidden_from_intermediate=False,
    svdf_state_has_zero_point=True,
    reset_clears_resources=True,
    unassigned_variables_are_zero=True,
)

# A build with CMSIS-NN. Its source is older than the wheel, and forms more ratios in float32.
_FIRMWARE = replace(
    MICRO,
    float32_ratios=frozenset({"SUB", "DIV", "RELU", "LEAKY_RELU", "ABS", "HARD_SWISH", "SVDF"}),
    float32_products=frozenset(
        {"FULLY_CONNECTED", "BATCH_MATMUL", "UNIDIRECTIONAL_SEQUENCE_LSTM", "RSQRT"}
    ),
    transpose_conv_clamps_integers=False,
)


def _cmsis_nn(name: str, description: str, rounding: Rounding) -> Profile:
    """`rounding` is that of CMSIS-NN's kernels. The reference kernels beside them round twice."""
    kernels = replace(
        _FIRMWARE,
        rounding=rounding,
        narrow_without_bias=frozenset({"CONV_2D"}),
        always_wide=frozenset({"DEPTHWISE_CONV_2D", "FULLY_CONNECTED"}),
        softmax_always_rounds_twice=True,
        lstm_saturates_terms=False,
        lstm_keeps_state=False,
        lstm_candidate_is_always_tanh=False,
        svdf_wraps_state=True,
        svdf_state_has_zero_point=False,
    )
    delegate = Delegate(reasons_to_fall_back, kernels)
    return replace(_FIRMWARE, name=name, description=description, delegate=delegate)


CMSIS_NN = _cmsis_nn("cmsis-nn", "TFLite Micro with CMSIS-NN, for a Cortex-M", Rounding.DOUBLE)
CMSIS_NN_SINGLE_ROUNDING = _cmsis_nn(
    "cmsis-nn-single-rounding", "the same, built with CMSIS_NN_USE_SINGLE_ROUNDING", Rounding.SINGLE
)

_PRODUCTS = (
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"),
    *("FULLY_CONNECTED", "BATCH_MATMUL", "MUL"),
)

_XNNPACK_KERNELS = replace(
    LITERT,
    rounding_by_op=dict.fromkeys(_PRODUCTS, Rounding.FLOAT32)
    | dict.fromkeys(("QUANTIZE", "LEAKY_RELU"), Rounding.Q8),
    float32_ratios=frozenset({*_PRODUCTS, "QUANTIZE", "LEAKY_RELU", "ADD", "SUB", "MEAN", "SUM"}),
    quantizes_to_even=True,
    logistic_in_float64=True,
    hybrid_as_in_xnnpack=True,
    add_by_multipliers=True,
    arithmetic_keeps_infinity=True,
    sum_in_float32=True,
    resize_with_11_bits=True,
)


def _xnnpack(kernels: Profile) -> Delegate:
    rewrite = Rewrite(squares, replace(kernels, squares_by_table=True))
    return Delegate(reasons_to_leave, kernels, rewrite)


XNNPACK = replace(
    LITERT,
    name="xnnpack",
    description="LiteRT as it runs with no options on x86-64",
    delegate=_xnnpack(_XNNPACK_KERNELS),
    optimized=True,
)

# XNNPACK's "rndnu" rounds once, with ties up.
_XNNPACK_ARM64_KERNELS = replace(
    _XNNPACK_KERNELS,
    rounding_by_op={**_XNNPACK_KERNELS.rounding_by_op, "MUL": Rounding.SINGLE},
    uint8_layer_rounding=Rounding.SINGLE,
    optimized_for_arm64=True,
)

XNNPACK_ARM64 = replace(
    XNNPACK,
    name="xnnpack-arm64",
    description="LiteRT as it runs with no options on 64-bit Arm",
    delegate=_xnnpack(_XNNPACK_ARM64_KERNELS),
    optimized_for_arm64=True,
)

# Every list of runtimes that a user can name is derived from this one.
PROFILES = {
    profile.name: profile
    for profile in (LITERT, XNNPACK, XNNPACK_ARM64, MICRO, CMSIS_NN, CMSIS_NN_SINGLE_ROUNDING)
}

# It stands for no runtime, so it is not in that list, and is no target for `check`.
DEFAULT_PROFILE = replace(
    LITERT,
    name="default",
    description="litert's integers, but the true value where LiteRT is wrong",
    one_weight_scale=frozenset(),
    wraps=False,
    empty_sum_is_stored_zero=False,
    max_drops_nan=False,
    reduce_max_starts_from_first=False,
    lstm_loses_output_term=False,
)


def numerics_names() -> list[str]:
    """All that `numerics=` takes."""
    return [DEFAULT_PROFILE.name, *PROFILES]


def profile_named(name: str | None = None) -> Profile:
    if name is None or name == DEFAULT_PROFILE.name:
        return DEFAULT_PROFILE
    if name not in PROFILES:
        raise BadValueError(f"numerics must be one of {', '.join(numerics_names())}, not {name!r}")
    return PROFILES[name]


def describe_profiles() -> str:
    """Each name with its description, for a help text."""
    return ", ".join(f"{name} ({profile.description})" for name, profile in PROFILES.items())
