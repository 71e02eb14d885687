"""Run the cases of compiled operators on the Arm targets, under emulation.

    python tools/test_on_arm.py FOLDER

Needs x86-64 Debian 12 with qemu-user, and the `test` extra. An arm64 Python is unpacked into FOLDER
and kept. The native wheels give the expected outputs here, and the emulated Python compares.
"""

import os
import pickle
import platform
import subprocess
import sys
import tomllib
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(PROJECT))

DEBIAN_PACKAGES = """python3.11-minimal libpython3.11-minimal libpython3.11-stdlib libc6 libgcc-s1
    libstdc++6 libexpat1 zlib1g libffi8 libssl3 libbz2-1.0 liblzma5 libuuid1""".split()  # noqa: SIM905
PROCESSORS = {"neon-dot": "cortex-a76", "neon": "cortex-a72"}


def unpack_python(root):
    """Uses a package index of its own, so that the system's is left as it is."""
    for name in "lists/partial", "debs":
        (root / name).mkdir(parents=True, exist_ok=True)
    settings = (
        "APT::Architecture=arm64",
        "APT::Architectures=arm64",
        f"Dir::State::Lists={root}/lists",
        f"Dir::Cache={root}",
        "Dir::State::Status=/dev/null",
    )
    apt = ["apt-get", "-qq", *(f"-o{setting}" for setting in settings)]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "download", *DEBIAN_PACKAGES], cwd=root / "debs", check=True)
    for package in root.glob("debs/*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    wanted = [*project["dependencies"], *project["optional-dependencies"]["jit"], "pytest"]
    options = ["--python-version=3.11", "--only-binary=:all:", f"--target={root}/site"]
    options += [f"--platform=manylinux_2_{minor}_aarch64" for minor in (17, 27, 28)]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *options, *wanted], check=True)


def record_cases(path):
    from pytflite.format.writer import write_model
    from tests.jit.test_targets import COMPILED
    from tests.support.cases import expectations

    cases = {
        name: (write_model(case.built[0]), case.built[1], *next(expectations(case)))
        for name, case in COMPILED.items()
    }
    path.write_bytes(pickle.dumps(cases))


def replay_cases(path, target):
    from pytflite.jit.native.targets import choose_target
    from tests.support.cases import assert_same, run_ours

    assert choose_target().name == target, f"the processor was taken for {choose_target()}"
    cases, failures = pickle.loads(path.read_bytes()), 0
    for name, (content, feeds, numerics, want) in cases.items():
        try:
            assert_same(run_ours(content, feeds, numerics=numerics, backend="jit"), want)
        except AssertionError as error:
            failures += 1
            print(name, error, flush=True)
    print(f"{target}: {len(cases) - failures} of {len(cases)} cases agree with the wheels")
    return bool(failures)


def main(root):
    if not (root / "site").exists():
        unpack_python(root)
    record_cases(root / "cases.pickle")
    environment = os.environ | {
        "PYTHONPATH": str(root / "site"),
        "PYTFLITE_CACHE": str(root / "code"),
    }
    python = root / "usr/bin/python3.11"
    runs = [
        subprocess.Popen(
            ["qemu-aarch64", "-cpu", cpu, "-L", root, python, __file__, root, target],
            env=environment,
        )
        for target, cpu in PROCESSORS.items()
    ]
    return sum(run.wait() != 0 for run in runs)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).resolve()
    if platform.machine() == "aarch64":
        sys.exit(replay_cases(folder / "cases.pickle", sys.argv[2]))
    sys.exit(main(folder))
