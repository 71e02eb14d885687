"""Damages a model: one thing in its records, or some of its bytes.

Each function takes a `random.Random`, so a seed names a damaged model.
"""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

import pytflite
from pytflite.format.enums import TensorType
from pytflite.format.layout import OFFSET, layout
from pytflite.format.offline_plan import OFFLINE_PLAN
from pytflite.format.options import Options, decode_custom_options
from pytflite.format.packing import pack, unpack
from pytflite.format.records import ABSENT, BlockQuantization, Quantization, Signature
from pytflite.runtime.registry import REGISTRY
from tests.support.build import encode_custom_options

INTEGERS = [0, 0, 1, 1, -1, -1, 2, 3, 5, -2, 33, 64, 300, 5000, 2**16, 2**24, 2**30]
INTEGERS += [2**31 - 1, -(2**31), 2**40, 2**63 - 1, -(2**63)]
REALS = [0.0, -1.0, 1.0, 0.5, 1e-45, 1e-38, 1e-20, 1e-9, 1e-4, 300.0, 1e9, 1e20, 3e38, -3e38]
REALS += [math.nan, math.inf, -math.inf]
LARGEST_NEW_CONSTANT = 2**17  # elements


def integer(rng, old=0, dtype="int32"):
    """An edge value, or a neighbour of the old one."""
    value = rng.choice(INTEGERS if rng.random() < 0.75 else [old + 1, old - 1, 2 * old, -old])
    return min(max(value, np.iinfo(dtype).min), np.iinfo(dtype).max)


def number(rng, old, dtype):
    kind = np.dtype(dtype).kind
    if kind == "b":
        return not old
    return integer(rng, int(old), dtype) if kind in "iu" else rng.choice(REALS)


def with_item(items, position, item):
    return (*items[:position], item, *items[position + 1 :])


def edited(rng, items, change):
    """The sequence with one item changed, added or dropped, with two swapped, or empty."""
    items, position = list(items), rng.randrange(len(items) or 1)
    match rng.choice("ccccaddse") if items else "a":
        case "c":
            items[position] = change(items[position])
        case "a":
            items.insert(position + rng.randrange(2), rng.choice([1, change(1)]))
        case "d":
            del items[position]
        case "s":
            items[position], items[0] = items[0], items[position]
        case "e":
            items = []
    return tuple(items)


def values_of(tensor):
    """None unless it is a dense constant that can be read."""
    if tensor.data and not tensor.sparsity and min(tensor.shape, default=0) >= 0:
        with suppress(pytflite.Error, ValueError):
            return unpack(tensor, tensor.data)
    return None


def reshaped(tensor, shape):
    """Its data and scales follow, or loading would refuse it before any kernel saw it."""
    values, quantization, shape = values_of(tensor), tensor.quantization, tuple(map(int, shape))
    if min(shape, default=0) < 0 or math.prod(filter(None, shape)) > LARGEST_NEW_CONSTANT:
        return replace(tensor, shape=shape)
    if values is not None and values.size:
        tensor = replace(tensor, data=pack(np.resize(values, math.prod(shape)), tensor.type))
    if quantization and quantization.scales.size > 1 and 0 <= quantization.axis < len(shape):
        pair = quantization.scales, quantization.zero_points
        resized = (np.resize(each, shape[quantization.axis]) for each in pair)
        tensor = replace(tensor, quantization=Quantization(*resized, quantization.axis))
    return replace(tensor, shape=shape)


def retyped(tensor, type_):
    values = values_of(tensor)
    if values is not None and values.dtype.kind in "iufb" and type_.dtype.kind in "iufbc":
        tensor = replace(tensor, data=pack(values, type_))
    return replace(tensor, type=type_)


def change_shape(rng, tensor):
    if rng.random() < 0.02:  # a size with more digits than Python will print
        return replace(tensor, shape=(2**31 - 1,) * 600)
    if rng.random() < 0.1:
        return reshaped(tensor, tuple(rng.choice([0, 1, size, 2000]) for size in tensor.shape))
    if rng.random() < 0.05:
        return reshaped(
            tensor, (1,) * rng.choice([3, 6, 28, 32 - len(tensor.shape)]) + tensor.shape
        )
    return reshaped(tensor, edited(rng, tensor.shape, lambda size: integer(rng, size)))


def change_type(rng, tensor):
    return retyped(tensor, rng.choice(list(TensorType)))


def change_values(rng, tensor):
    if (values := values_of(tensor)) is None or values.dtype.kind not in "iufb" or not values.size:
        return tensor
    flat, position = values.flatten(), rng.randrange(values.size)
    flat[rng.choice([position, position, ...])] = number(rng, flat[position], flat.dtype)
    return replace(tensor, data=pack(flat, tensor.type))


def change_quantization(rng, tensor):
    old = tensor.quantization or Quantization(np.float32([0.1]), np.int64([0]))
    scales, zero_points, axis = old.scales.copy(), old.zero_points.copy(), old.axis
    match rng.choice("ssssszzzadc"):
        case "s":
            scales[rng.choice([slice(1), ...])] = rng.choice(REALS)
        case "z":
            zero_points[rng.choice([slice(1), ...])] = integer(rng)
        case "a":
            axis = integer(rng, axis)
        case "d":
            return replace(tensor, quantization=None)
        case "c" if tensor.shape:
            axis = rng.randrange(len(tensor.shape))
            count = rng.choice([1, min(max(tensor.shape[axis], 1), 999)])
            scales, zero_points = np.resize(scales, count), np.resize(zero_points, count)
    return replace(tensor, quantization=Quantization(scales, zero_points, axis))


def change_storage(rng, tensor):
    if sparsity := tensor.sparsity:
        field = rng.choice(["traversal_order", "block_map"])
        numbers = edited(rng, getattr(sparsity, field), lambda old: integer(rng, old))
        return replace(tensor, sparsity=replace(sparsity, **{field: numbers}))
    if tensor.block_quantization or rng.random() < 0.2:
        blocks = tensor.block_quantization or BlockQuantization(0, ABSENT, 2)
        field = rng.choice(["scales_tensor", "zero_points_tensor", "block_size", "axis"])
        blocks = replace(blocks, **{field: integer(rng, getattr(blocks, field))})
        return replace(tensor, block_quantization=blocks)
    if rng.random() < 0.2:
        return replace(tensor, shape_signature=edited(rng, tensor.shape, lambda _: -1))
    return replace(tensor, is_variable=not tensor.is_variable)


def change_option(rng, operator, tensor_count):
    if operator.is_custom:
        return replace(operator, custom_options=changed_flexbuffer(rng, operator.custom_options))
    table = operator.options.table
    if not table or not layout(table) or rng.random() < 0.05:
        return replace(operator, options=Options())
    name, field = rng.choice(list(layout(table).items()))
    old = operator.options.get(name)
    if field.element is not None:
        value = edited(rng, old or (), lambda item: number(rng, item, field.element))
        value = tuple(np.array(value).astype(field.element).tolist())
    elif field.type == OFFSET:
        value = rng.choice([None, b"", b"\xff"])
    else:
        value = number(rng, old or 0, field.type.lower())
    return replace(operator, options=Options(table, **{**operator.options, name: value}))


def changed_flexbuffer(rng, stored):
    try:
        values = dict(decode_custom_options(stored))
    except pytflite.Error:
        values = {}
    if not values or rng.random() < 0.15 or not all(key.isascii() for key in values):
        return damage_bytes(rng, stored or b"\0\0\0")
    name = rng.choice(list(values))
    old = values.pop(name)
    if rng.random() < 0.9:
        whole = integer(rng, old if isinstance(old, int) else 0, "int64")
        other = rng.choice(
            [rng.choice(REALS[:12] + REALS[-3:]), None, "text", [1, 2], {}, b"", True]
        )
        values[name] = whole if rng.random() < 0.75 else other
    return encode_custom_options(values)


def change_wiring(rng, operator, tensor_count):
    side = rng.choice(["inputs"] * 4 + ["outputs", "intermediates"])
    indices = edited(rng, getattr(operator, side), lambda _: rng.randrange(ABSENT, tensor_count))
    return replace(operator, **{side: indices})


def change_operator(rng, operator, tensor_count):
    other = rng.choice(list(REGISTRY.values()))
    return replace(operator, op=other.op, is_custom=other.is_custom, version=1)


def change_a_tensor(rng, graph):
    change = rng.choice(
        [change_shape] * 4
        + [change_type, change_values, change_quantization] * 2
        + [change_storage]
    )
    suitable = {change_values: "data", change_quantization: "quantization"}.get(change, "name")
    positions = [i for i, tensor in enumerate(graph.tensors) if getattr(tensor, suitable)]
    position = rng.choice(positions or range(len(graph.tensors)))
    tensors = with_item(graph.tensors, position, change(rng, graph.tensors[position]))
    return replace(graph, tensors=tensors)


def change_an_operator(rng, graph):
    if not graph.operators:
        return graph
    change = rng.choice([change_option] * 5 + [change_wiring] * 2 + [change_operator])
    position = rng.randrange(len(graph.operators))
    operator = change(rng, graph.operators[position], len(graph.tensors))
    return replace(graph, operators=with_item(graph.operators, position, operator))


def change_every_match(rng, graph):
    """One size or type changes wherever it occurs, so that the tensors still agree."""
    chosen = rng.choice(graph.tensors)
    if chosen.shape and rng.random() < 0.7:
        old = rng.choice(chosen.shape)
        new = integer(rng, old)
        tensors = (
            reshaped(t, tuple(new if size == old else size for size in t.shape))
            for t in graph.tensors
        )
    else:
        type_ = rng.choice(list(TensorType))
        tensors = (retyped(t, type_) if t.type is chosen.type else t for t in graph.tensors)
    return replace(graph, tensors=tuple(tensors))


def change_a_role(rng, graph):
    """A constant becomes an input, an input a constant, or the subgraph's ends change."""
    position = rng.randrange(len(graph.tensors))
    tensor, inputs = graph.tensors[position], graph.inputs
    if tensor.data:
        tensor, inputs = replace(tensor, data=None), (*inputs, position)
    elif position in inputs and 0 < math.prod(map(int, tensor.shape)) < LARGEST_NEW_CONSTANT:
        size = math.prod(tensor.shape) * tensor.type.dtype.itemsize
        tensor = replace(tensor, data=memoryview(rng.choice([bytes, rng.randbytes])(size)))
        inputs = tuple(index for index in inputs if index != position)
    else:
        side = rng.choice(["inputs", "outputs"])
        return replace(graph, **{side: edited(rng, getattr(graph, side), lambda _: position)})
    return replace(graph, tensors=with_item(graph.tensors, position, tensor), inputs=inputs)


def add_references(rng, model):
    """A signature, or a memory plan for TFLite Micro, whose numbers may be wrong."""
    if rng.random() < 0.5:
        count = sum(len(graph.tensors) for graph in model.subgraphs)
        words = [0, 0, count, *(rng.choice([-1, abs(integer(rng)) % 2**31]) for _ in range(count))]
        return replace(model, metadata={OFFLINE_PLAN: np.int32(words).tobytes()})
    inputs, outputs = ({rng.choice(["", "x"]): rng.randrange(5)} for _ in range(2))
    return replace(model, signatures=(Signature("f", rng.choice([0, 0, 1]), inputs, outputs),))


@np.errstate(all="ignore")
def damage_records(rng, model):
    """The model with one to three things changed."""
    for _ in range(rng.choice([1, 1, 1, 2, 2, 3])):
        position = rng.randrange(len(model.subgraphs))
        if (graph := model.subgraphs[position]).tensors:
            changes = [change_a_tensor, change_an_operator, change_every_match, change_a_role]
            [change] = rng.choices(changes, [9, 5, 3, 2])
            subgraphs = with_item(model.subgraphs, position, change(rng, graph))
            model = replace(model, subgraphs=subgraphs)
    return add_references(rng, model) if rng.random() < 0.05 else model


def damage_bytes(rng, content, places=None):
    """The file cut short, or with a few bytes or words overwritten at some of these places."""
    if rng.random() < 0.05:
        return content[: rng.randrange(len(content))]
    damaged = bytearray(content)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        place = int(rng.choice(range(len(content)) if places is None else places))
        match rng.choice("bbfw"):
            case "b":
                damaged[place] = rng.choice([0, 1, 0x7F, 0x80, 0xFF, rng.randrange(256)])
            case "f":
                damaged[place] ^= 1 << rng.randrange(8)
            case "w":
                start = place - place % 4
                damaged[start : start + 4] = integer(rng).to_bytes(4, "little", signed=True)
    return bytes(damaged)
