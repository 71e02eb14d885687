"""The sources that need none of TFLite Micro's headers are compiled and run."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import pytflite
from pytflite.format import edit
from tests.micro.firmware_models import firmware_model
from tests.micro.wheel import play_on_both
from tests.support.build import Net, const, out, rand

COMPILER = shutil.which("c++")
STRICT = ["-std=c++11", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror"]
NASTY = 'a"; */ ??/\n#error é\\'

PROGRAM = r"""
#include <stdio.h>
#include "net_log.cpp"
#include "net_tflite.cpp"
#include "net_vectors.cpp"
using namespace net_tflite;
void Print(const char* text) { fputs(text, stdout); }
int main() {
  FILE* file = fopen("model.bin", "wb");
  fwrite(kModel, 1, kModelBytes, file);
  fclose(file);
  file = fopen("name.bin", "wb");
  fputs(kInputs[0].name, file);
  fclose(file);
  const Vector& vector = kVectors[0];
  const int32_t numbers[] = {static_cast<int32_t>(reinterpret_cast<uintptr_t>(kModel) % 16),
                             static_cast<int32_t>(kArenaBytes), kInputs[1].zero_point,
                             IsExpected(kOutputs[0], vector.outputs[0], vector.outputs[0]),
                             IsExpected(kOutputs[0], vector.inputs[0], vector.outputs[0]),
                             IsExpected(kOutputs[1], vector.inputs[1], vector.outputs[1])};
  LogValues(Print, "numbers", 0, Type::kInt32, numbers, 6);
  LogValues(Print, "scale", 0, Type::kFloat32, &kInputs[1].scale, 1);
  for (int i = 0; i < kOutputCount; ++i) {
    LogValues(Print, "node", i, kOutputs[i].type, kVectors[0].outputs[i], kOutputs[i].count);
  }
}
"""


def logged(text):
    parts = re.split(r"^(\w+ \d+):", text, flags=re.MULTILINE)
    return {label: values.split() for label, values in zip(parts[1::2], parts[2::2], strict=True)}


@pytest.mark.skipif(not COMPILER, reason="there is no C++ compiler")
def test_the_sources_compile_and_hold_the_model_and_its_answers(cli, save, tmp_path):
    rng = np.random.default_rng(0)
    floats = rng.integers(0, 2**32, 2000, np.uint32).view(np.float32).copy()
    floats[:8] = np.nan, np.inf, -np.inf, 0, 1e-45, 3.4028235e38, 1e10, 0.99999994
    codes, wide = np.arange(-128, 128, dtype=np.int8), np.int64([-(2**63), 2**63 - 1, 0])
    net, scaling = Net(), {"scale": 0.1, "zero_point": -7}
    model = net.model(
        net.op("NEG", [rand("float32", floats.shape)], out("float32", floats.shape)),
        net.op("RELU", [rand("int8", (256,), **scaling)], out("int8", (256,), **scaling)),
        net.op("RESHAPE", [rand("int64", (3,))], out("int64", (3,)), new_shape=(3,)),
    )
    model = edit.replace_tensors(model, 0, {0: replace(model.subgraphs[0].tensors[0], name=NASTY)})
    path, folder = save(model, "net.tflite"), tmp_path / "firmware"
    inputs = pytflite.Inputs([floats, codes, wide], raw=True)
    pytflite.export(path, inputs, target="cortex-m4", output=folder)
    (folder / "main.cpp").write_text(PROGRAM)
    subprocess.run([COMPILER, *STRICT, "main.cpp", "-o", "main"], cwd=folder, check=True)
    printed = subprocess.run(
        [folder / "main"], cwd=folder, capture_output=True, text=True, check=True
    )
    values = logged(printed.stdout)
    arena = pytflite.memory(path, target="cortex-m4").arena_bytes
    assert (folder / "model.bin").read_bytes() == path.read_bytes()
    assert (folder / "name.bin").read_bytes() == NASTY.encode()
    assert list(map(int, values["numbers 0"])) == [0, arena, -7, 1, 0, 0]
    assert np.float32(values["scale 0"]) == np.float32(0.1)
    np.testing.assert_array_equal(np.float32(values["node 0"]), -floats)
    assert list(map(int, values["node 1"])) == np.maximum(codes, -7).tolist()
    assert list(map(int, values["node 2"])) == wide.tolist()


def array_in(path, name):
    body = re.search(rf"{name}\[\] = {{(.*?)}}", path.read_text(), re.DOTALL)[1]
    return np.float32(body.replace("f", "").split(",")[:-1])


def test_vectors_are_consecutive_invokes_as_on_the_wheel(cli, save, tmp_path):
    path = save(firmware_model("resource variable"), "net.tflite")
    result = cli.json("export", path, "--target", "micro", "--vectors", 2, "-o", tmp_path)
    assert (result["vectors"], result["is_lower_bound"]) == (2, True)
    vectors = tmp_path / "net_vectors.cpp"
    script = [[array_in(vectors, f"kVector{i}Input0")] for i in range(2)]
    _, (_, theirs) = play_on_both(path.read_bytes(), script, backend="numpy")
    for i, [expected] in enumerate(theirs):
        np.testing.assert_array_equal(array_in(vectors, f"kVector{i}Output0"), expected)
    text = (tmp_path / "net_interpreter.cpp").read_text()
    assert "kResourceVariables = 1;" in text
    assert "MicroMutableOpResolver<5>" in text


def test_the_model_is_read_back_from_its_array(cli, models, tmp_path):
    path = models / "digits_int8.tflite"
    result = cli.json(
        "export", path, models / "digits_test.npz", "--target", "cortex-m4", "-o", tmp_path
    )
    assert result["vectors"] == 8
    assert cli("compare", path, tmp_path / "digits_int8_tflite.cpp", "--random").status == 0


def test_helium_gets_the_larger_arena_unless_it_is_built_for_size(cli, save, tmp_path):
    path = save(firmware_model("dense with many scales"))
    result = cli.json("export", path, "--target", "cortex-m55", "-o", tmp_path, "--name", "2 fast!")
    header = (tmp_path / "model_2_fast_tflite.h").read_text()
    sizes = re.search(r"FOR_SIZE\n.* = (\d+) .*\n#else.*\n.* = (\d+) ", header).groups()
    assert list(map(int, sizes)) == [result["arena_bytes"], result["arena_bytes_for_speed"]]


def test_an_edited_file_is_never_replaced(cli, save, tmp_path):
    arguments = (
        "export",
        save(firmware_model("conv")),
        "--target",
        "cortex-m4",
        "-o",
        tmp_path / "f",
    )
    assert cli(*arguments).status == cli(*arguments, "--seed", 1).status == 0
    (tmp_path / "f/model_interpreter.cpp").write_text("mine")
    before = {path: path.read_bytes() for path in (tmp_path / "f").iterdir()}
    assert "holds something else" in cli.refusal(*arguments, "--seed", 2)
    assert {path: path.read_bytes() for path in (tmp_path / "f").iterdir()} == before


def test_a_known_fault_of_the_device_or_a_wrong_stored_shape_is_refused(cli, save, tmp_path):
    flags = "--target", "cortex-m4", "-o", tmp_path / "firmware"
    net = Net()
    joined = net.op("CONCATENATION", [rand("float32", (1,))] * 11, out("float32", (11,)))
    assert "more than 10 inputs" in cli.refusal("export", save(net.model(joined)), *flags)
    net = Net()
    misshapen = net.op("NEG", [rand("float32", (4,))], out("float32", (2,)))
    assert "would not run correctly" in cli.refusal("export", save(net.model(misshapen)), *flags)


def test_a_fault_of_the_model_itself_is_pointed_out(cli, save, tmp_path):
    net = Net()
    y = net.op("RESHAPE", [rand("int8", (4,), scale=1), const([4])], out("int8", (4,), scale=2))
    outcome = cli("export", save(net.model(y)), "--target", "cortex-m4", "-o", tmp_path / "to")
    assert (outcome.status, "same-parameters" in outcome.err) == (0, True)


def test_a_file_is_not_taken_for_the_folder(cli, models, tmp_path):
    (taken := tmp_path / "taken").write_text("mine")
    flags = "--target", "cortex-m4", "-o", taken
    assert "is a file" in cli.refusal("export", models / "digits_int8.tflite", *flags)
    assert taken.read_text() == "mine"


def test_what_cannot_run_on_the_device_is_refused(cli, save, tmp_path):
    net, folder = Net(), tmp_path / "firmware"
    path = save(net.model(net.op("GELU", [rand("float32", (4,))], out("float32", (4,)))))
    assert "GELU" in cli.refusal("export", path, "--target", "cortex-m4", "-o", folder)
    assert "cortex-m55" in cli.refusal("export", path, "--target", "litert", "-o", folder)
    assert not folder.exists()
