"""Gather, scatter and the window reductions, some of which name a body subgraph."""

from tests.support.build import Net, const, given, out, rand
from tests.support.cases import LITERT, Case, Refusal, case, refusal
from tests.support.typed import COMMON, FIXED_WIDTH, for_types

X, F32 = rand("float32", (3, 4, 5)), out("float32")


def body(*ops, type_="float32"):
    """With no operator, it returns its second input."""
    net = Net()
    old, result = (net.input(rand(type_, (), scale=None)) for _ in range(2))
    for op in ops:
        result = net.op(op, [old, result], out(type_, scale=None))
    return net.subgraph(result)


def with_body(op, nodes, callee, **options):
    def build(net):
        outputs = [net.op(op, inputs, out(inputs[0].type), **options) for inputs in nodes]
        return net.model(*outputs, callees=[callee])

    return build


def wild(*shape, type_="int32"):
    """Indices of which many are out of range."""
    return rand(type_, shape, low=-2, high=5)


GATHER = {
    "offset_dims": [1, 3],
    "collapsed_slice_dims": [0],
    "start_index_map": [2, 0],
    "index_vector_dim": 2,
    "slice_sizes": [1, 3, 2],
}


def gather(make, indices, rank=4, **keywords):
    """LiteRT takes the result's rank from the file."""
    return make("STABLEHLO_GATHER", [X, indices], out("float32", (1,) * rank), **GATHER | keywords)


SCATTER = {
    "update_window_dims": [1, 2],
    "inserted_window_dims": [0],
    "scatter_dims_to_operand_dims": [2, 0],
    "index_vector_dim": 1,
    "update_computation_subgraph_index": 1,
}
SCATTER_TYPES = (*COMMON, "float16", "float64", "uint16", "uint32", "uint64")


def scatter(ops, types=("float32",), indices=None, updates=(9, 4, 2), **options):
    indices = indices or wild(9, 2)
    nodes = [[rand(type_, X.shape), indices, rand(type_, updates)] for type_ in types]
    return with_body("STABLEHLO_SCATTER", nodes, body(*ops), **SCATTER | options)


WINDOW = {"window_dimensions": [2, 1, 3], "body_subgraph_index": 1}
SPREAD = {
    "window_strides": [1, 2, 3],
    "base_dilations": [2, 1, 2],
    "window_dilations": [1, 1, 2],
    "padding": [1, 0, -1, 2, 2, -1],
}
WINDOW_TYPES = (*COMMON, "float64")


def windows(op, types=("float32",), **options):
    nodes = [[rand(type_, X.shape), rand(type_, ())] for type_ in types]
    callee = body(op, type_="bool" if "bool" in types else "float32")
    return with_body("STABLEHLO_REDUCE_WINDOW", nodes, callee, **WINDOW | options)


def window_inputs(type_, window=(2, 1, 2)):
    layout = [const(numbers, "int64") for numbers in (window, [1, 2, 1], [1, 1, 3])]
    return [rand(type_, X.shape), rand(type_, ()), *layout]


CASES = [
    *for_types(
        "STABLEHLO_GATHER",
        lambda type_: [rand(type_, X.shape), wild(2, 3, 2)],
        outputs=lambda type_: out(type_, (1, 1, 1, 1)),
        litert=FIXED_WIDTH,
        **GATHER,
    ),
    gather(case, wild(2, 4, 3, type_="int64"), index_vector_dim=0, wheels=LITERT),
    gather(case, wild(2), 2, offset_dims=[0, 1], index_vector_dim=0, wheels=LITERT),
    gather(
        case,
        given("int32", [2, 7, -1]),
        3,
        offset_dims=[1, 2],
        start_index_map=[0],
        index_vector_dim=1,
        wheels=(),
        expected=lambda x, _: [x[[2, 2, 0], :3, :2]],
    ),
    Case("STABLEHLO_SCATTER-replace", scatter([], (*SCATTER_TYPES, "bool")), LITERT),
    *(
        Case(f"STABLEHLO_SCATTER-{op}", scatter([f"STABLEHLO_{op}"], SCATTER_TYPES), LITERT)
        for op in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM")
    ),
    Case(
        "STABLEHLO_SCATTER-transposed",
        scatter(
            [],
            indices=wild(2, 6, type_="int64"),
            updates=(2, 6, 3),
            update_window_dims=[0, 2],
            index_vector_dim=0,
        ),
        LITERT,
    ),
    *(
        Case(f"STABLEHLO_REDUCE_WINDOW-{op}", windows(op, WINDOW_TYPES, **SPREAD), LITERT)
        for op in ("ADD", "STABLEHLO_MULTIPLY", "MAXIMUM", "STABLEHLO_MINIMUM")
    ),
    *(
        Case(f"STABLEHLO_REDUCE_WINDOW-{op}", windows(op, ["bool"], **SPREAD), LITERT)
        for op in ("STABLEHLO_AND", "LOGICAL_OR")
    ),
    Case("STABLEHLO_REDUCE_WINDOW-defaults", windows("STABLEHLO_ADD"), LITERT),
    *(
        each
        for function in range(1, 7)
        for each in for_types(
            "REDUCE_WINDOW",
            window_inputs,
            litert=WINDOW_TYPES + ("bool",) * (function > 1),
            reduce_function=function,
        )
    ),
    case(
        "REDUCE_WINDOW",
        window_inputs("int32", (4, 1, 1)),
        out("int32"),
        reduce_function=1,
        wheels=LITERT,
    ),
]

REFUSALS = [
    gather(refusal, wild(2, 3, 3), match="indexed axes must have 3 numbers"),
    gather(refusal, wild(2, 3, 2), index_vector_dim=4, match="index_vector_dim 4"),
    gather(refusal, wild(2, 3, 2), start_index_map=[0, 0], match="must be distinct"),
    gather(refusal, wild(2, 3, 2), offset_dims=[3, 1], match="rising order"),
    gather(refusal, wild(2, 3, 2), slice_sizes=[1, 5, 2], match="do not fit"),
    gather(refusal, wild(2, 3, 2), slice_sizes=[2, 3, 2], match="axis 0 is collapsed"),
    Refusal("STABLEHLO_SCATTER-updates", scatter([], updates=(8, 4, 2)), "do not match"),
    Refusal(
        "STABLEHLO_SCATTER-body", scatter(["ADD", "MUL"]), r"\['ADD', 'MUL'\] is not supported"
    ),
    Refusal("STABLEHLO_REDUCE_WINDOW-body", windows("SUB"), r"\['SUB'\] is not supported"),
    Refusal(
        "STABLEHLO_REDUCE_WINDOW-subgraph", windows("ADD", body_subgraph_index=2), "no subgraph 2"
    ),
    Refusal(
        "STABLEHLO_REDUCE_WINDOW-strides", windows("ADD", window_strides=[1, 0, 1]), "at least 1"
    ),
    refusal("REDUCE_WINDOW", window_inputs("float32"), F32, match="reduce_function 0"),
]
