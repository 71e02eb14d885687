"""Types that are held wider than they are stored. LiteRT can hand them out only after a CAST."""

from tests.support.build import const, given, out, rand
from tests.support.cases import LITERT, Case


def moved(op, type_, *operands):
    def build(net):
        y = net.op(op, [const(rand(type_, (3, 4))), *operands], out(type_))
        return net.model(net.op("CAST", [y], out("float32")))

    return Case(f"{op}-{type_}", build, LITERT)


CASES = [
    each
    for type_ in ("int4", "bfloat16")
    for each in (
        moved("GATHER", type_, given("int32", [2, 0])),
        moved("SLICE", type_, given("int32", [1, 0]), const([2, 4])),
    )
]
