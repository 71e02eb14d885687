import pytflite
from tests.support.manual import python


def test_importing_loads_no_command_line_library_and_no_extra():
    loaded = set(
        python("-c", "from pytflite import Interpreter; import sys; print(*sys.modules)").split()
    )
    assert "pytflite.interpreter" in loaded
    assert not loaded & {"typer", "rich", "PIL", "soundfile", "llvmlite"}
    assert not loaded & {"pytflite.commands", "pytflite.render"}


def test_every_public_name_exists():
    assert all(callable(getattr(pytflite, name)) for name in pytflite.__all__)
    assert set(pytflite.__all__) <= set(dir(pytflite))
    assert not hasattr(pytflite, "absent")


def test_version(cli):
    assert cli("--version").out == f"pytflite {pytflite.__version__}\n"


def test_an_unknown_option_is_a_mistake(cli):
    outcome = cli("run", "--nope")
    assert (outcome.status, outcome.out) == (2, "")
    assert "--nope" in outcome.err


def test_a_limit_is_set_before_the_command(cli, models):
    arguments = "run", models / "digits_int8.tflite", "--random"
    assert "the memory limit is 1,024" in cli.refusal("--limit", "memory=1K", *arguments)
    assert cli("--limit", "memory=8M", "--limit", "depth=1", *arguments).status == 0
    assert "The names are memory, depth" in cli.refusal("--limit", "time=3", *arguments)


def test_a_command_loads_no_other_command():
    code = (
        "import atexit, sys; from pytflite.cli import main; "
        "atexit.register(lambda: print(*sys.modules)); main()"
    )
    printed = python("-c", code, "--limit", "depth=9", "memory", "models/digits_int8.tflite")
    loaded = {name.split(".")[2] for name in printed.split() if "pytflite.commands." in name}
    assert loaded == {"memory"}
