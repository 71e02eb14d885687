import numpy as np

from pytflite.format.enums import TensorType as T
from tests.support.build import Spec, const, given, out, rand
from tests.support.cases import LITERT, Case, Refusal, case, refusal
from tests.support.flow import program, subgraph


def words(*values):
    return Spec("string", (len(values),), values=np.array(values, object))


WORDS = words(b"a", b"", b"nul\0", b"nul", b"a")
NUMBERS = given("int64", [3, -1, 2**40, 0, 3])
REVERSED = given("int64", [3, 0, 2**40, -1, 7])


def table(net, keys, values):
    types = {"key_dtype": T[keys.type.upper()], "value_dtype": T[values.type.upper()]}
    return net.op("HASHTABLE", [], out("resource", (1,)), table_id=7, **types)


def lookup(keys, values, wanted, default, imports=1):
    def fill(net):
        for shift in range(imports):
            shifted = Spec(values.type, values.shape, values=np.roll(values.values, shift))
            net.op("HASHTABLE_IMPORT", [table(net, keys, values), const(keys), const(shifted)], [])
        return []

    def build(net, x):
        net.op("CALL_ONCE", [], [], init_subgraph_index=1)
        handle = table(net, keys, values)
        return [
            net.op("HASHTABLE_FIND", [handle, x, const(default)], out(values.type)),
            net.op("HASHTABLE_SIZE", [handle], out("int64")),
        ]

    return program(build, wanted, callees=[subgraph(fill)])


def rows(make, type_, shape, keys=(-5, 0, 2, 3), **keywords):
    inputs = [rand("int32", (20,), low=-6, high=4), const(keys), rand(type_, shape)]
    return make("HASHTABLE_LOOKUP", inputs, [out(type_), out("uint8")], **keywords)


BY_WORD = WORDS, REVERSED, rand("string", (3, 5)), given("int64", -9)
BY_NUMBER = NUMBERS, words(b"x\0", b"", b"y", b"z", b"late"), rand("int64", (9,), low=-1, high=3)

CASES = [
    Case("string-to-int64", lookup(*BY_WORD), LITERT),
    Case("int64-to-string", lookup(*BY_NUMBER, words(b"?\0", b"unused")), LITERT),
    Case("imported-twice", lookup(*BY_WORD, imports=2), LITERT),
    rows(case, "float32", (4, 2, 3), wheels=LITERT),
    rows(case, "int8", (4,), wheels=LITERT),
    rows(case, "string", (4,), wheels=LITERT),
]

REFUSALS = [
    *(
        Refusal(match, build, match)
        for match, build in {
            "before its entries are imported": lookup(*BY_WORD, imports=0),
            "maps int64 to string, or the reverse": lookup(NUMBERS, NUMBERS, NUMBERS, NUMBERS),
            "maps string to int64, not int64 to int64": lookup(WORDS, NUMBERS, NUMBERS, NUMBERS),
            "must have the same shape": lookup(words(b"a"), NUMBERS, WORDS, NUMBERS),
            "the default value is empty": lookup(*BY_NUMBER, words()),
        }.items()
    ),
    rows(refusal, "float32", (4,), keys=(1, 3, 2, 4), match="ascending order"),
    rows(refusal, "float32", (3,), match="a row for each of 4 keys"),
]
