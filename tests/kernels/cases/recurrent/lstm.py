from dataclasses import replace

from pytflite.format.enums import Activation
from tests.support.build import const, out, rand, variable
from tests.support.cases import BOTH, LITERT, MICRO, refusal
from tests.support.recurrent import (
    FEATURES,
    UNITS,
    by_gate,
    cell_tensors,
    lstm_case,
    lstm_tensors,
    weights,
)

STEP, SEQUENCE, TWO_WAY = "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM"
SHAPES = {STEP: (3, FEATURES), SEQUENCE: (2, 5, FEATURES)}
CLIPS = {"cell_clip": 0.7, "proj_clip": 0.4}
FORMS = [
    {"coupled": True},
    {"peephole": True},
    {"projection": 6},
    {"projection": 13, "projection_bias": False},
    {"norm": True},
    {"coupled": True, "peephole": True, "projection": UNITS, "norm": True},
]


def one_way(op, format_, form=None, wheels=LITERT, count=24, **options):
    form = form or {}
    time_major = options.get("time_major", False)
    inputs, *rest = lstm_tensors(format_, SHAPES[op], time_major, **form)
    note = "-".join([format_, *form, *options])
    return lstm_case(op, inputs[:count], *rest, wheels=wheels, note=note, **options)


def hidden_scales_disagree():
    inputs, output, intermediates = lstm_tensors("int8", SHAPES[SEQUENCE])
    intermediates[4] = replace(intermediates[4], scale=0.009, zero_point=-3)
    return lstm_case(SEQUENCE, inputs, output, intermediates, note="hidden-scales")


def saturating():
    inputs, *rest = lstm_tensors("int8", SHAPES[SEQUENCE], cell_exponent=-15)
    inputs[1:9] = [replace(spec, scale=spec.scale * 20) for spec in inputs[1:9]]
    return lstm_case(SEQUENCE, inputs, *rest, note="saturating")


def weights_as_inputs(format_):
    inputs, *rest = lstm_tensors(format_, SHAPES[SEQUENCE])
    inputs[6] = replace(inputs[6], is_constant=False)
    inputs[0] = inputs[0] if format_ == "float32" else replace(inputs[0], zero_point=0)
    return lstm_case(SEQUENCE, inputs, *rest, wheels=BOTH if format_ == "float32" else MICRO)


def narrow_tensors(**form):
    form = {"coupled": True, "norm": True, "projection": 6} | form
    inputs, output, _ = lstm_tensors("int8", SHAPES[STEP], cell_exponent=-15, **form)
    intermediates = [
        out("int8", (0,), scale=scale * (1 + gate / 7), zero_point=zero_point * gate)
        for gate in range(4)
        for scale, zero_point in [(0.00043, 0), (0.021, 3), (0.0093, -5)]
    ]
    return inputs, output, intermediates


def basic_tensors(type_, state=variable):
    matrix, states = (4 * UNITS, FEATURES + UNITS), (2, UNITS)
    if type_ == "float32":
        parameters = [weights(type_, matrix), weights(type_, matrix[:1])]
        inputs = [rand(type_, (2, FEATURES)), state(type_, states), *parameters]
        return [*inputs, state(type_, states)], [out(type_)] * 4
    unit = {"scale": 1 / 128, "zero_point": 128}
    inputs = [
        rand("uint8", (2, FEATURES), **unit),
        state("uint8", states, **unit),
        const(rand("uint8", matrix, scale=0.011, zero_point=120)),
        const(rand("int32", matrix[:1], scale=0.011 / 128, low=-9000, high=9000)),
        state("int16", states, scale=2**-11),
    ]
    wide = [out("int16", scale=2**-11), out("int16", scale=2**-12)]
    return inputs, [out("uint8", **unit), wide[0], out("uint8", **unit), wide[1]]


def basic(type_, state):
    tensors = basic_tensors(type_, state)
    return lstm_case(STEP, *tensors, [], kernel_type=1, wheels=LITERT, note="basic")


def two_way_tensors(format_, aux=None, batch=2, time_major=False, merge_outputs=False, **form):
    """`aux` is "weighted", or "backward" for a second input that has no weights."""
    shape = (5, batch, FEATURES) if time_major else (batch, 5, FEATURES)
    parameters, states, aux_weights = [], [], []
    for _ in ("forward", "backward"):
        parameters += cell_tensors(format_, **form)[0]
        widths = (form.get("projection") or UNITS, UNITS)
        states += [variable("float32", (batch, width)) for width in widths]
        aux_weights += by_gate(
            lambda gate: weights(format_, (UNITS, FEATURES), gate + 2), form.get("coupled")
        )
    x = rand("float32", shape)
    aux_weights = aux_weights if aux == "weighted" else [None] * 8
    inputs = [x, *parameters, *states, x if aux else None, *aux_weights]
    return inputs, [out("float32")] * (1 if merge_outputs else 2)


def two_way(format_, form, time_major=True, merge_outputs=False, **options):
    layout = {"time_major": time_major, "merge_outputs": merge_outputs}
    tensors = two_way_tensors(format_, **layout, **form)
    note = "-".join([format_, *form, *options, *filter(layout.get, layout)])
    return lstm_case(TWO_WAY, *tensors, [], wheels=LITERT, note=note, **layout, **options)


CASES = [
    *(
        one_way(SEQUENCE, format_, wheels=wheels, **options)
        for format_, wheels in [("float32", BOTH), ("int8", BOTH), ("int16", MICRO)]
        for options in [{}, {"time_major": True, **CLIPS}]
    ),
    *(one_way(SEQUENCE, "int8", {"cell_exponent": e}, BOTH) for e in (-15, -12, -9)),
    one_way(SEQUENCE, "int8", {"cell_exponent": -7}, MICRO),
    hidden_scales_disagree(),
    saturating(),
    *map(weights_as_inputs, ["float32", "int8"]),
    *(one_way(SEQUENCE, f, form) for f in ("float32", "hybrid", "int8") for form in FORMS),
    *(one_way(SEQUENCE, f, {"diagonal": True}) for f in ("float32", "hybrid")),
    *(one_way(SEQUENCE, "float32", fused_activation_function=a) for a in Activation if a),
    *(
        one_way(op, "hybrid", form, asymmetric_quantize_inputs=True)
        for op in SHAPES
        for form in [{}, FORMS[-1]]
    ),
    one_way(SEQUENCE, "hybrid-uint8", FORMS[-1], time_major=True),
    *(one_way(op, f, count=20) for op in SHAPES for f in ("float32", "hybrid", "int8")),
    *(one_way(STEP, f, FORMS[-1], **CLIPS) for f in ("float32", "hybrid", "int8")),
    *(
        lstm_case(STEP, *narrow_tensors(), wheels=LITERT, invokes=12, note="narrow", **clips)
        for clips in [{}, CLIPS, {"cell_clip": 3.0}]
    ),
    lstm_case(STEP, *narrow_tensors(units=37, projection=20), wheels=LITERT, invokes=150),
    *(basic(type_, state) for type_ in ("float32", "uint8") for state in (variable, rand)),
    *(
        made
        for f in ("float32", "hybrid")
        for made in [
            two_way(f, {}),
            two_way(f, {"aux": "backward"}, time_major=False),
            two_way(f, {"aux": "weighted", "peephole": True}, merge_outputs=True),
            two_way(f, {"aux": "weighted", "coupled": True, "projection": 6}, **CLIPS),
            two_way(f, {"batch": 1}, time_major=False, merge_outputs=True),
        ]
    ),
    two_way("hybrid", {"aux": "weighted", "projection": 6}, asymmetric_quantize_inputs=True),
]


def altered(format_, changes, match, form=None, **options):
    inputs, output, intermediates = lstm_tensors(format_, SHAPES[SEQUENCE], **form or {})
    inputs = [changes.get(position, spec) for position, spec in enumerate(inputs)]
    options = {"intermediates": intermediates} | options
    return refusal(SEQUENCE, inputs, output, match=match, **options)


NARROW_WITH_INPUT_GATE = narrow_tensors(coupled=False)

REFUSALS = [
    altered("float32", {0: rand("float32", (3, 5, FEATURES))}, "batch size is fixed"),
    altered("float32", {0: rand("float32", (2, 5, 9))}, r"input weights must have the shape"),
    altered("float32", {1: None}, "the input gate has recurrent weights"),
    altered("float32", {13: None}, "leaves out the forget gate's bias"),
    altered("float32", {10: None}, "leaves out a peephole", {"peephole": True}),
    altered("float32", {16: None}, "leaves out the projection weights", {"projection": 6}),
    altered("float32", {19: rand("float32", (2, UNITS))}, "must be a variable tensor"),
    altered("float32", {}, "cell_clip must be 0 or more", cell_clip=-1.0),
    altered("float32", {}, "no activation with the code 9", fused_activation_function=9),
    altered("int8", {19: variable("int16", (2, UNITS), scale=0.0003)}, "a power of two"),
    altered("int8", {18: variable("int8", (2, UNITS), zero_point=200)}, "does not fit in int8"),
    altered("int8", {}, "needs 5 intermediate tensors", {"norm": True}, intermediates=[]),
    refusal(
        STEP, *NARROW_WITH_INPUT_GATE[:2], intermediates=NARROW_WITH_INPUT_GATE[2], match="coupled"
    ),
    refusal(STEP, *basic_tensors("float32"), match="20 or 24 inputs"),
    refusal(STEP, *basic_tensors("float32"), kernel_type=2, match="kernel_type"),
    refusal(
        TWO_WAY,
        *two_way_tensors("float32"),
        time_major=False,
        merge_outputs=True,
        match="asks for 1 outputs",
    ),
]
