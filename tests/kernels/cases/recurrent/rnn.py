from pytflite.format.enums import Activation
from tests.support.build import const, out, rand, variable
from tests.support.cases import BOTH, LITERT, MICRO, case, refusal
from tests.support.recurrent import FEATURES, UNITS, weights

SEQUENCE, TWO_WAY = "UNIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_RNN"
ARITHMETICS = [
    ("float32", {}),
    ("hybrid", {}),
    ("hybrid-uint8", {}),
    ("hybrid", {"asymmetric_quantize_inputs": True}),
]


def cell(format_, batch, units=UNITS):
    matrices = [weights(format_, (units, FEATURES)), weights(format_, (units, units), 3)]
    return [*matrices, weights("float32", (units,)), variable("float32", (batch, units))]


def rnn(op, inputs, outputs=1, **options):
    options = {"fused_activation_function": Activation.TANH} | options
    return case(op, inputs, [out("float32")] * outputs, wheels=LITERT, invokes=3, **options)


def two_way_inputs(format_, batch, aux=None):
    x = rand("float32", (2, 5, FEATURES))
    aux_weights = [
        weights(format_, (n, FEATURES), 5) if aux == "weighted" else None for n in (UNITS, 6)
    ]
    return [x, *cell(format_, batch), *cell(format_, batch, 6), x if aux else None, *aux_weights]


def two_way(format_, aux, time_major, merge, **options):
    inputs = two_way_inputs(format_, 5 if time_major else 2, aux)
    layout = {"time_major": time_major, "merge_outputs": merge}
    return rnn(TWO_WAY, inputs, 1 if merge else 2, note=aux or "", **layout, **options)


def svdf_tensors(format_, state_type=None, rank=2, bias=True, state_zero_point=0, memory=4):
    filters = 12
    features, state = weights(format_, (filters, FEATURES)), (3, filters * memory)
    if not state_type:
        time_weights = weights(format_, (filters, memory), 2)
        offsets = weights("float32", (filters // rank,)) if bias else None
        inputs = [rand("float32", (3, FEATURES)), features, time_weights, offsets]
        return [*inputs, variable("float32", state)], out("float32")
    state_scale, time_scale = (0.043, 0.006) if state_type == "int8" else (0.00031, 0.00009)
    reach = 127 if state_type == "int8" else 8000
    inputs = [
        rand("int8", (3, FEATURES), scale=0.031, zero_point=-7),
        features,
        const(rand(state_type, (filters, memory), scale=time_scale, low=-reach, high=reach)),
        const(rand("int32", (filters // rank,), scale=state_scale * time_scale)) if bias else None,
        variable(state_type, state, scale=state_scale, zero_point=state_zero_point),
    ]
    return inputs, out("int8", scale=0.037, zero_point=11)


def svdf(format_, form, wheels=BOTH, **options):
    options = {"fused_activation_function": Activation.RELU, "rank": form.get("rank", 2)} | options
    return case("SVDF", *svdf_tensors(format_, **form), wheels=wheels, invokes=6, **options)


ROWS, SEQUENCES = rand("float32", (3, FEATURES)), rand("float32", (2, 5, FEATURES))

CASES = [
    *(rnn("RNN", [ROWS, *cell("float32", 3)], fused_activation_function=a) for a in Activation),
    *(
        made
        for f, options in ARITHMETICS
        for made in [
            rnn("RNN", [ROWS, *cell(f, 3)], **options),
            rnn(SEQUENCE, [SEQUENCES, *cell(f, 2)], **options),
            rnn(SEQUENCE, [SEQUENCES, *cell(f, 5)], time_major=True, **options),
            two_way(f, None, time_major=f == "float32", merge=False, **options),
            two_way(f, "weighted", time_major=False, merge=True, **options),
            svdf(f, {}, BOTH if f == "float32" else LITERT, **options),
        ]
    ),
    two_way("float32", "backward", time_major=True, merge=False),
    two_way("float32", "weighted", time_major=True, merge=True),
    svdf("float32", {"bias": False}, LITERT),
    svdf("float32", {"rank": 1}, fused_activation_function=Activation.TANH),
    svdf("float32", {"rank": 3, "memory": 1}, fused_activation_function=Activation.NONE),
    svdf("int8", {"state_type": "int16"}),
    svdf("int8", {"state_type": "int16", "rank": 1, "bias": False}, LITERT),
    svdf("int8", {"state_type": "int16", "state_zero_point": 900}),
    svdf("int8", {"state_type": "int8"}, MICRO),
    svdf("int8", {"state_type": "int8", "state_zero_point": 30}, MICRO),
]

REFUSALS = [
    refusal("RNN", [SEQUENCES, *cell("float32", 2)], out("float32"), match="rank 2, not 3"),
    refusal("RNN", [ROWS, *cell("float32", 2)], out("float32"), match="a batch of 3 needs 3 x 10"),
    refusal(
        TWO_WAY,
        [*two_way_inputs("float32", 2)[:10], *two_way_inputs("float32", 2, "weighted")[10:]],
        [out("float32")] * 2,
        match="no auxiliary input",
    ),
    *(refusal("SVDF", *svdf_tensors("float32"), rank=r, match=f"rank of {r}") for r in (0, 5)),
]
