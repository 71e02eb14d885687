"""Models in C source, as tools and editors write it."""

import pytest

from pytflite import ModelError
from pytflite.format.containers.opening import model_bytes


@pytest.fixture(scope="module")
def content(models):
    return (models / "digits_int8.tflite").read_bytes()


def listed(content, form="0x{:02x}, ", end="\n"):
    rows = (content[at : at + 12] for at in range(0, len(content), 12))
    return "".join("".join(map(form.format, row)) + end for row in rows)


def signed(content):
    return [byte - 256 * (byte > 127) for byte in content]


SOURCES = {
    "xxd": lambda c: (
        f"unsigned char m[] = {{\n{listed(c)[:-3]}\n}};\nunsigned int m_len = {len(c)};"
    ),
    "xxd from a pipe": listed,
    "one line": lambda c: f"alignas(16) const unsigned char m[] = {{{','.join(map(hex, c))}}};",
    "stale length": lambda c: f"const char m[] = {{{listed(c)}}};\nconst int m_len = 999999;",
    "decimal": lambda c: (
        f"#pragma once\r\nstatic const uint8_t m[{len(c)}] __attribute__((aligned(8))) =\r\n"
        f"{{{listed(c, '{},', ' // 1, 2 };' + chr(13) + chr(10))}}};"
    ),
    "signed": lambda c: f"const int8_t m[kSize] PROGMEM = {{{listed(signed(c), '{}, ')}}};",
    "octal": lambda c: f"\ufeffuint8_t m[]{{{listed(c, '0{:o}, ', chr(13))}}};",
    "casts": lambda c: f"std::array<char, 9> m = {{{{{listed(c, '(char)0X{:X}u, ')}}}}};",
    "macros": lambda c: (
        "#if defined __GNUC__\n#define ALIGN(X) \\\n  __attribute__((aligned(X))) {\n#else\n"
        '#define ALIGN(X)\n#endif\nextern "C" {\n'
        f"MODEL_SECTION(EI_MODEL_SECTION) ALIGN(16) const unsigned char m[] = {{{listed(c)}}};\n}}"
    ),
    "two declarations": lambda c: (
        "#ifdef ESP32\nalignas(8) const byte m[] = {\n#else\nconst byte m[] = {\n#endif\n"
        f"{listed(c)}}};"
    ),
    "an old model turned off": lambda c: (
        f"#if 0\nbyte m[] = {{{listed(c[:99])}}};\n#else\nbyte m[] = {{{listed(c)}}};\n#endif\n"
        f"/* byte old[] = {{{listed(c[:99])}}}; */"
    ),
    "sketch": lambda c: (
        'const char* names[] = {"a//b", "}"};\nconst int shape[2] = {1, N};\nchar brace = \'{\';\n'
        f"namespace {{\nconst byte m[] = {{{listed(c, '/* x */ {}, ')}}};\n}}\n"
        "void loop(int a[]) { for (int i = 0; i < n[0]; i++) { a[i] = m[i]; } }"
    ),
}


@pytest.mark.parametrize("style", SOURCES)
def test_the_bytes_come_back(style, content, tmp_path):
    source = SOURCES[style](content).encode() + "\n// caf\xe9".encode("latin-1")
    (tmp_path / "model.cc").write_bytes(source)
    assert model_bytes(tmp_path / "model.cc") == model_bytes(source) == content


def test_one_of_several_is_named_by_its_array(content, tmp_path):
    path = tmp_path / "models.h"
    path.write_text(f"byte a[] = {{{listed(content[:40])}}}, b[] = {{{listed(content)}}};")
    assert model_bytes(path / "b") == content
    with pytest.raises(ModelError, match=r"holds 2 models(.|\n)*models.h.a'  \(40 bytes"):
        model_bytes(path)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda c: f"byte m[] = {{{listed(c[:500])}0x", "'m' is cut off: it ends after 501"),
        (lambda c: f"byte m[] = {{{listed(c[:500])}\nint m_len = 9;", "'m' is cut off"),
        (lambda c: f"byte m[501] = {{{listed(c[:500])}}};", "cut off: it has 500 .* with 501"),
        (
            lambda c: f"byte m[] = {{{listed(c[:600] + c[612:])}}};\nint m_len = {len(c)};",
            "'m' is cut off: it has .* the length beside it",
        ),
        (lambda c: "byte m[] = {0x1c, 0x00,", "'m' is cut off"),
        (lambda c: f"byte m[] = {{{listed(c[:24])} ..., 0}};", "'...' where a number"),
        (lambda c: f"byte m[] = {{{listed(c[:24])} 1 2}};", "'1 2' where a number"),
        (lambda c: f"int m[] = {{{listed(c[:24])} 256}};", "not bytes"),
        (lambda c: f"byte m[] = {{{listed(c[:24])}#ifdef A\n1,\n#endif\n}};", "#if among"),
        (lambda c: "extern const unsigned char m[];", "only declares"),
        (lambda c: 'INCBIN(m, "tflite-model/m.tflite");', "includes 'tflite-model/m.tflite'"),
        (lambda c: "const int8_t tensor_data1[2] = {1, 2};", "tensor_data1.*EON"),
    ],
)
def test_what_is_wrong_is_named(source, message, content, tmp_path):
    (tmp_path / "model.h").write_text(source(content))
    with pytest.raises(ModelError, match=message):
        model_bytes(tmp_path / "model.h")


def test_an_array_of_many_pieces(content):
    long = content + bytes(range(256)) * 1000
    assert model_bytes(SOURCES["xxd"](long).encode()) == long
