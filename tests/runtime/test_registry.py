"""What is registered, against LiteRT's own list and against the page that lists it."""

from pytflite.format.enums import BUILTIN_CODES
from pytflite.format.records import Model, OperatorRecord, SubgraphRecord
from pytflite.format.writer import write_model
from pytflite.runtime.registry import REGISTRY
from tests.support.manual import python
from tests.support.wheels import in_child, needs_wheel
from tools import make_operator_table

PAST_THE_NEWEST = 2


def newest_versions_in_litert(limits):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    def is_registered(op, version):
        subgraph = SubgraphRecord((), (OperatorRecord(op, (), (), version=version),), (), ())
        try:
            Interpreter(
                model_content=write_model(Model((subgraph,))),
                experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
            )
        except ValueError as error:
            return "Didn't find op" not in str(error)
        return True

    return {
        op: next((version for version in range(limit, 0, -1) if is_registered(op, version)), 0)
        for op, limit in limits.items()
    }


@needs_wheel("litert")
def test_the_builtins_and_their_versions_are_those_of_litert():
    ours = {
        op: REGISTRY[op].max_version if op in REGISTRY else 0
        for op in BUILTIN_CODES.keys() - {"CUSTOM"}
    }
    limits = {op: version + PAST_THE_NEWEST for op, version in ours.items()}
    assert in_child(newest_versions_in_litert, limits) == ours


def test_the_operator_page_is_fresh():
    stored = make_operator_table.PAGE.read_text(encoding="utf-8")
    assert stored == make_operator_table.page(), "run: python tools/make_operator_table.py"


def test_each_common_operator_is_in_the_module_where_it_is_looked_for():
    assert "ADD" in REGISTRY
    assert {op: REGISTRY[op].kernel.__module__ for op in REGISTRY.homes} == REGISTRY.homes != {}


def test_the_operators_are_found_whatever_was_imported_first():
    code = "from pytflite.runtime.registry import REGISTRY; print('ADD' in REGISTRY)"
    assert python("-c", code) == "True\n"
