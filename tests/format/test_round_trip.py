"""The reader gives back what the writer was given, and LiteRT agrees."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytflite.format import records
from pytflite.format.enums import BUILTIN_CODES, TensorType
from pytflite.format.options import UNIONS, Options, decode_custom_options
from pytflite.format.reader import load_model
from pytflite.format.writer import write_model
from tests.format.files import X, Y, dense, plain, schema
from tests.support.build import encode_custom_options
from tests.support.wheels import run_wheel


def tuples(elements, fewest=0):
    return st.lists(elements, min_size=fewest, max_size=3).map(tuple)


def arrays(elements, dtype, size):
    return st.lists(elements, min_size=size, max_size=size).map(lambda v: np.array(v, dtype))


def floats(size):
    return arrays(st.floats(width=32, allow_nan=False), np.float32, size)


names = st.text("aZ/;: \0é雪", max_size=6)
int32s = st.integers(-(2**31), 2**31 - 1)
counts = st.integers(0, 200)
quantizations = st.integers(1, 3).flatmap(
    lambda size: st.builds(
        records.Quantization,
        floats(size),
        arrays(st.integers(-(2**63), 2**63 - 1), np.int64, size),
        int32s,
    )
)
indices = st.sampled_from([np.uint8, np.uint16, np.int32]).flatmap(lambda t: arrays(counts, t, 2))
dimensions = st.builds(records.SparseDimension, counts) | st.builds(
    records.SparseDimension, segments=indices, indices=indices
)
tensors = st.builds(
    records.TensorRecord,
    names,
    st.sampled_from(TensorType),
    tuples(int32s),
    st.none() | st.binary(min_size=1).map(memoryview),
    st.none() | quantizations,
    st.none() | st.builds(records.BlockQuantization, int32s, int32s, int32s, int32s),
    st.none() | st.builds(records.Sparsity, tuples(counts), tuples(counts), tuples(dimensions)),
    st.none() | tuples(int32s, 1),
    st.booleans(),
    is_appended=st.booleans(),
    real_range=st.none() | st.builds(records.RealRange, floats(1), floats(1)),
    variant_elements=tuples(st.builds(records.VariantElement, st.integers(0, 20), tuples(counts))),
).filter(lambda t: not (t.quantization and t.block_quantization) and (t.data or not t.is_appended))
options = (
    st.just(Options())
    | st.builds(Options, st.just("ReshapeOptions"), new_shape=tuples(int32s))
    | st.builds(Options, st.just("SoftmaxOptions"), beta=st.floats(width=32, allow_nan=False))
    | st.builds(Options, st.just("StablehloConcatenateOptions"), dimension=int32s)
)
wiring = {"inputs": tuples(int32s), "outputs": tuples(int32s)}
operators = st.builds(
    records.OperatorRecord,
    st.sampled_from(sorted(BUILTIN_CODES.keys() - {"CUSTOM"})),
    options=options,
    version=counts,
    intermediates=tuples(int32s),
    mutating_variable_inputs=tuples(st.booleans()),
    debug_metadata_index=int32s,
    **wiring,
) | st.builds(
    records.OperatorRecord,
    names,
    is_custom=st.just(True),
    custom_options=st.binary(min_size=1),
    has_appended_options=st.booleans(),
    **wiring,
)
ends = st.dictionaries(names, counts, max_size=2)
models = st.builds(
    records.Model,
    tuples(
        st.builds(records.SubgraphRecord, tuples(tensors), tuples(operators), name=names, **wiring),
        1,
    ),
    tuples(st.builds(records.Signature, names, counts, ends, ends)),
    st.dictionaries(names, st.binary(), max_size=2),
    names,
    unnamed_metadata=tuples(st.binary()),
)


@given(models)
def test_any_model_survives_a_round_trip(model):
    assert plain(load_model(write_model(model))) == plain(model)


def with_options(options):
    operator = records.OperatorRecord("ADD", (), (), options)
    return write_model(records.Model((records.SubgraphRecord((), (operator,), (), ()),)))


def options_of(content):
    return load_model(content).subgraphs[0].operators[0].options


def changed(default, position):
    if isinstance(default, bool):
        return not default
    return {tuple: (1, 0), bytes: b"name"}.get(type(default), position + 2)


@pytest.mark.parametrize("union", UNIONS)
def test_every_field_of_every_option_table_is_where_litert_s_schema_has_it(union):
    for table in UNIONS[union].keys() - {"NONE"}:
        defaults = options_of(with_options(Options(table)))
        values = {name: changed(value, i) for i, (name, value) in enumerate(defaults.items())}
        content = with_options(Options(table, **values))
        operator = schema().ModelT.InitFromPackedBuf(content, 0).subgraphs[0].operators[0]
        theirs = vars(operator.builtinOptions or operator.builtinOptions2)
        theirs = {name.lower(): value for name, value in theirs.items() if name != "quantSpec"}
        assert len(theirs) == len(values), table
        for name, written in values.items():
            stored, read = theirs[name.replace("_", "")], options_of(content)[name]
            if isinstance(written, bytes | tuple):
                written, stored, read = list(written), list(stored), list(read)
            assert written == stored == read, (table, name)


def test_custom_options_survive_a_round_trip():
    values = {"classes": 90, "threshold": 0.5, "regular": True, "name": "nms"}
    assert dict(decode_custom_options(encode_custom_options(values))) == values


@pytest.mark.parametrize("wheel", ["litert", "micro"])
def test_the_wheels_run_what_the_writer_writes(wheel):
    np.testing.assert_equal(run_wheel(wheel, write_model(dense()), [[X]]), [[Y]])


def test_litert_gives_the_same_for_a_converted_model_and_our_copy_of_it(models):
    original = (models / "digits_int8.tflite").read_bytes()
    feeds = [[np.random.default_rng(0).integers(-128, 128, (1, 8, 8, 1), np.int8)]]
    copy = write_model(load_model(original))
    np.testing.assert_equal(run_wheel("litert", copy, feeds), run_wheel("litert", original, feeds))
