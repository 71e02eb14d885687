from pytflite.micro.resolver import resolver_lines
from tests.commands.check.planted import INT8, ROWS, single, with_node
from tests.support.build import out


def test_the_resolver_has_a_slot_for_each_registration():
    model = with_node(with_node(INT8, 1, op="CONV_2D", is_custom=True), 2, op="SIGN")
    assert resolver_lines(model) == [
        "tflite::MicroMutableOpResolver<2> resolver;",
        "resolver.AddConv2D();",
        'resolver.AddCustom("CONV_2D", /* your registration */);',
        "// SIGN has no kernel in TFLite Micro",
    ]


def test_an_operator_s_name_stays_one_string_in_the_resolver():
    name = '"); system("x"); //*/\\\n??/\x1b[2Jé\x007'
    _, line = resolver_lines(single(name, [ROWS], out("float32")))
    before, literal, after = line.split('"')
    assert (before, after) == ("resolver.AddCustom(", ", /* your registration */);")
    assert literal.isascii() and literal.isprintable() and not set("?/*") & set(literal)
    # Python reads octal escapes as C++ does.
    assert literal.encode().decode("unicode_escape").encode("latin-1") == name.encode()
