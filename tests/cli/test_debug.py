import io
import re
import signal
import sys

import numpy as np
import pytest

from pytflite import Inputs
from pytflite.commands.debug.stepper.breakpoints import Breakpoint
from pytflite.commands.debug.stepper.session import Session
from pytflite.commands.debug.stepper.stepper import Stepper
from pytflite.interpreter.options import run_options
from tests.commands.debug.examples import (
    HOSTILE,
    RAMP,
    X,
    doubled_row,
    doubling_loop,
    edited,
    folded_weights,
    with_nan_weight,
    words,
)
from tests.support.build import Net
from tests.support.flow import accumulate, initialiser, program


@pytest.fixture
def debug(cli, monkeypatch, tmp_path):
    """Pipes commands in. `replies` has what each printed."""
    monkeypatch.chdir(tmp_path)
    np.save("ramp.npy", RAMP)
    np.save("three.npy", np.int32([3]))

    def run(script, model, *inputs, status=0):
        piped = script if isinstance(script, bytes) else script.replace("; ", "\n").encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
        outcome = cli("debug", model, *(inputs or ["--random"]), "--backend", "numpy")
        assert outcome.status == status, outcome.err
        outcome.replies = re.split(r"^\(pytflite\) .*\n", outcome.out, flags=re.MULTILINE)[1:]
        return outcome

    return run


@pytest.fixture
def digits(models):
    return models / "digits_int8.tflite"


def stops(outcome):
    return re.findall(r"^node (\S+):", outcome.out, flags=re.MULTILINE)


@pytest.mark.parametrize(
    ("script", "nodes"),
    [
        ("step; s 3; restart; s", ["0", "3", "0"]),
        ("break 4; continue; c", ["4"]),
        ("b conv_2d; c; c; c; c", ["0", "2", "5"]),
        ("b residual; c; restart; c", ["3", "3"]),
        ("b 1; b 2; b 3; delete 1; c; delete; c", ["2"]),
        ("s; quit; s", ["0"]),
    ],
)
def test_where_it_stops(debug, digits, script, nodes):
    assert stops(debug(script, digits)) == nodes


def test_a_nan_is_stopped_on_and_mended(debug, save, models):
    healthy = models / "digits_float32.tflite"
    *_, want = debug("save 4 weights.npy; c; p scores", healthy).replies
    script = "b nan; c; stats in1; restart; set 4 weights.npy; c; p scores"
    outcome = debug(script, save(with_nan_weight(healthy, 5)))
    assert stops(outcome) == ["5"]
    assert "NaN 1" in outcome.replies[2]
    assert outcome.replies[-1] == want


def test_breakpoints_and_tensors_inside_a_loop(debug, save):
    script = "b 2/1; c; p [0]; c; p out[0]; p 2/1[0]; set out ramp.npy; delete; c; p out[1]; list"
    outcome = debug(script, save(doubling_loop()), "three.npy", "ramp.npy")
    assert stops(outcome) == ["2/1", "2/1"]
    printed = [outcome.replies[i].strip() for i in (2, 4, 5, 9)]
    assert printed == ["[2. 4. 6.]", "[ 4.  8. 12.]", "[2. 4. 6.]", "[ 60.  80. 100.]"]
    assert re.search(r"-> +2 +MUL", outcome.replies[-1])


@pytest.mark.parametrize(
    ("script", "nodes"),
    [("n; n; n", ["0", "1", "2"]), ("next 2", ["1"]), ("b 2/0; n 2; n; n", ["2/0", "2/1", "1/0"])],
)
def test_next_passes_over_a_loop_but_not_a_breakpoint(debug, save, script, nodes):
    assert stops(debug(script, save(doubling_loop()), "three.npy", "ramp.npy")) == nodes


def test_options_are_shown_by_name(debug, digits):
    shown = debug("s; node", digits).out
    assert re.search(r"padding +SAME.*stride_w +1.*activation_function +RELU", shown, re.DOTALL)


def test_a_name_of_wide_characters_keeps_its_end(debug, save):
    model = save(edited(folded_weights(), 4, name="模型" * 100 + "/end"))
    assert re.search(r"模.*\.\.\..*型/end", debug("list", model).out)


def test_values_are_raw_or_real_and_floats_are_quantised(debug, digits):
    np.save("ones.npy", np.ones((8, 8)))
    script = "set image ones.npy; raw image[0, -1, 2:6:2, ...]; p 0[0,0,0]; histogram image"
    _, raw, real, histogram = debug(script, digits).replies
    assert (raw, real) == ("[[127]\n [127]]\n", "[1.]\n")
    assert histogram.splitlines()[1].split()[:2] == ["1", "64"]


def test_a_histogram_counts_every_value(debug, save):
    np.save("wide.npy", np.float32([[np.nan, np.inf, -3e38], *np.arange(39).reshape(13, 3)]))
    model = save(edited(folded_weights(), 0, shape=(14, 3)))
    [histogram] = debug("histogram 0", model, "wide.npy").replies
    counts = [int(line.replace("#", "").split()[-1]) for line in histogram.splitlines()[1:]]
    assert counts == [1, *[0] * 10, 39, 1, 1]


def test_restart_undoes_changes_and_state(debug, save):
    model = save(program(accumulate(X), X, callees=[initialiser(X)])(Net()))
    np.save("zeros.npy", 0 * RAMP)
    script = "c; p 3; restart; set 0 zeros.npy; c; p 3; restart; c; p 3"
    first, changed, again = (debug(script, model, "ramp.npy").replies[i] for i in (1, 5, 8))
    assert first == again != changed


def test_save_all_and_strings(debug, save):
    np.save("word.npy", np.array(["\x1b[2J"]))
    outcome = debug("s; p; save all 'so far.npz'", save(words()), "word.npy")
    assert outcome.replies[1] == r"[b'\x1b[2J' b'nul\x00' b'\x00\x00']" + "\n"
    assert list(np.load("so far.npz")) == ["t0", "t2"]


def test_a_script_may_come_from_windows(debug, digits):
    assert stops(debug(b"\xef\xbb\xbfstep\r\n\r\n# why\r\nstep", digits)) == ["0", "1"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("bogus", "no command 'bogus'"),
        ("!ls", "no command"),
        ("help me", "no command 'me'"),
        ("p out[__import__('os').getpid()]", "not an integer"),
        ("p 1+1", "no tensor has"),
        ("p out[9]", "out of bounds"),
        ("p out[::0]", "cannot be zero"),
        ("p 99", "no tensor 99"),
        ("p 1/0", "no subgraph 1"),
        ("p in7", "no input 7"),
        ("p 19", "not been computed"),
        ("p logits", "try 2, 3, 19"),
        ("step 0", "not a positive"),
        ("continue 3", "takes nothing"),
        ("b 9", "no node 9"),
        ("b MUL_", "not a node, an operator"),
        ("delete 1", "no breakpoint 1"),
        ("list 20:", "nodes 0:9"),
        ("explain 0,0", "no element"),
        ("explain 0:2", "not a slice"),
        ("set out", "then a file"),
        ("set out missing.npy", "could not open"),
        ("set out ramp.npy", "has the shape [2, 3]"),
        ("save out x.txt", "writes a .npy"),
        ("save out missing/x.npy", "could not write"),
    ],
)
def test_a_mistake_is_named_and_the_session_goes_on(debug, digits, command, message):
    outcome = debug(f"s; {command}; s", digits, status=2)
    assert message in outcome.err
    assert stops(outcome) == ["0", "1"]


def test_an_input_is_not_saved_over(debug, save):
    outcome = debug("c; save out ramp.npy", save(folded_weights()), "ramp.npy", status=2)
    assert "one of the inputs" in outcome.err


def test_tensors_can_be_read_after_a_node_fails(debug, save):
    np.save("nine.npy", np.int32([9]))
    outcome = debug("c; p out[0]; s", save(doubled_row()), "nine.npy", "ramp.npy", status=2)
    assert re.search(r"GATHER.*`restart`", outcome.err, flags=re.DOTALL)
    assert outcome.replies[1] == "[0. 2. 4.]\n"


def test_names_stay_text_within_80_columns(debug, save):
    model = save(edited(folded_weights(), 4, name=HOSTILE))
    outcome = debug("s 3; node; list; help; help print; help break; stats", model)
    assert max(map(len, "".join(outcome.replies[:-1]).splitlines())) <= 80
    assert r"name: [bold red]\x1b[2J<script>" in outcome.out
    assert "\x1b" not in outcome.out


@pytest.fixture
def stepper(digits):
    return Stepper(Session(digits, Inputs(random=True), run_options(backend="numpy")), [])


def test_ctrl_c_stops_after_the_node_that_is_running(stepper):
    def press_at_node_3(node):
        return node.index == 3 and signal.raise_signal(signal.SIGINT)

    stepper.breakpoints[1] = Breakpoint("", press_at_node_3)
    stepper.onecmd("continue")
    assert stepper.session.node.index == 3
    stepper.onecmd("")
    assert stepper.session.node.index == 8
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize(
    ("line", "text", "offered"),
    [
        ("b DEP", "DEP", ["DEPTHWISE_CONV_2D"]),
        ("print digits/res", "res", ["residual/Add"]),
        ("set sc", "sc", ["scores"]),
        ("set out ra", "ra", ["ramp.npy"]),
        ("b digits/stem/c", "c", []),  # a weight, which no node gives
        ("step ", "", []),
    ],
)
def test_completion(debug, stepper, line, text, offered):
    assert stepper.completedefault(text, line, len(line) - len(text), len(line)) == offered
