"""Run the kernels' cases on Arm, under emulation.

    python tools/test_on_arm.py FOLDER [neon-dot] [neon] [armhf] [litert]

`neon-dot` and `neon` run the compiled cases on the JIT's two arm64 targets. `armhf` runs every case
on 32-bit Arm, where NumPy's default integer has 32 bits and there is no llvmlite. `litert` holds
the profile xnnpack-arm64, on both back ends, to LiteRT's own wheel for arm64.

Needs x86-64 Debian 12 with qemu-user, and the `test` extra. Each Arm Python is unpacked into FOLDER
and kept. The native wheels give the expected outputs here, and the emulated Python compares.
For `litert` the wheel is emulated too.

Some tables follow the last bit of the C library's functions, in LiteRT as in pytflite. A case that
parts for that reason must agree once it is given this machine's values, and is counted apart.
"""

import importlib.metadata
import os
import pickle
import platform
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np

PROJECT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(PROJECT))


@dataclass(frozen=True)
class System:
    architecture: str  # as Debian names it
    release: str
    python: str
    packages: tuple[str, ...]  # besides Python
    emulator: str
    backend: str


ARM64 = System("arm64", "bookworm", "3.11", ("libstdc++6",), "qemu-aarch64", "jit")
# NumPy has no wheel for it, and Debian has NumPy 2 from this release on.
ARMHF = System("armhf", "trixie", "3.13", ("python3-numpy",), "qemu-arm", "numpy")
C_FUNCTIONS = ("erfc", "exp", "expm1", "log", "tanh")
RUNS = {
    "neon-dot": (ARM64, "cortex-a76"),
    "neon": (ARM64, "cortex-a72"),
    "armhf": (ARMHF, "cortex-a7"),
    "litert": (ARM64, "cortex-a76"),
}
DRAWS = 8  # of each kind of node, for `litert`; the first is compiled too
# LiteRT reads these, and crashes on the host's. The emulator looks for a file under its root first.
CORTEX_A76_FILES = {
    "proc/cpuinfo": "processor\t: 0\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
    "CPU variant\t: 0x0\nCPU part\t: 0xd0b\nCPU revision\t: 0\n\n",
    "sys/devices/system/cpu/possible": "0\n",
    "sys/devices/system/cpu/present": "0\n",
}


def unpack_debian(root, system):
    """Uses a package index of its own, so that the host's is left as it is."""
    for name in "lists/partial", "archives/partial":
        (root / name).mkdir(parents=True, exist_ok=True)
    query = ["apt-get", "indextargets", "--format=$(REPO_URI)", "Label: Debian"]
    mirror = subprocess.run(query, check=True, capture_output=True, text=True).stdout.split()[0]
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (root / "sources.list").write_text(
        f"deb [signed-by={keyring}] {mirror} {system.release} main\n"
    )
    settings = (
        f"APT::Architecture={system.architecture}",
        f"APT::Architectures={system.architecture}",
        f"Dir::Etc::SourceList={root}/sources.list",
        "Dir::Etc::SourceParts=/dev/null",
        f"Dir::State::Lists={root}/lists",
        f"Dir::Cache={root}",
        "Dir::State::Status=/dev/null",
        "Debug::NoLocking=true",
    )
    apt = ["apt-get", "-qq", *(f"-o{setting}" for setting in settings)]
    subprocess.run([*apt, "update"], check=True)
    download = ["install", "--download-only", "--no-install-recommends"]
    subprocess.run([*apt, *download, f"python{system.python}", *system.packages], check=True)
    for package in root.glob("archives/*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    if not (root / "lib").exists():  # where the loader is looked for
        (root / "lib").symlink_to("usr/lib")


def install_wheels(root, system):
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    options = [f"--python-version={system.python}", "--only-binary=:all:", f"--target={root}/site"]
    if system is ARM64:
        wanted = [*project["dependencies"], *project["optional-dependencies"]["jit"], "pytest"]
        options += [f"--platform=manylinux_2_{minor}_aarch64" for minor in (17, 27, 28)]
    else:  # pure Python, and with no dependencies, so that Debian's NumPy stays the only one
        wanted = [each for each in project["dependencies"] if not each.startswith("numpy")]
        wanted += ["pytest", "pluggy", "iniconfig", "packaging", "pygments"]
        options += ["--no-deps", "--platform=any"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *options, *wanted], check=True)


def install_litert(root):
    """The release that the tests use here."""
    wanted = f"ai-edge-litert=={importlib.metadata.version('ai-edge-litert')}"
    options = [f"--python-version={ARM64.python}", "--only-binary=:all:", "--no-deps"]
    options += [f"--target={root}/site", "--platform=manylinux_2_27_aarch64"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *options, wanted], check=True)
    for name, text in CORTEX_A76_FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def record_drawn_nodes(path):
    from tests.support.drawn_nodes import KINDS, drawn

    nodes = {(kind, seed): drawn(kind, seed) for kind in KINDS for seed in range(DRAWS)}
    path.write_bytes(pickle.dumps(nodes))


def compare_with_litert(path):
    from tests.support.cases import assert_same, run_ours
    from tests.support.wheels import run_with_delegate

    nodes, failures = pickle.loads(path.read_bytes()), 0
    for (kind, seed), (content, feeds) in nodes.items():
        want, _ = run_with_delegate(content, feeds)
        try:
            for backend in ("numpy",) if seed else ("numpy", "jit"):
                got = run_ours(content, feeds, numerics="xnnpack-arm64", backend=backend)
                assert_same(got, want)
        except Exception as error:  # noqa: BLE001  (every case is reported)
            failures += 1
            print(kind, seed, backend, repr(error), flush=True)
    print(f"litert: {len(nodes) - failures} of {len(nodes)} drawn models agree with the wheel")
    return bool(failures)


def c_library_values(content, numerics):
    """What each function of this machine's C library returns while a model is prepared."""
    import pytflite
    from pytflite.numerics import libm

    values = {}

    def recording(name, function):
        def call(x):
            values[name, np.asarray(x).tobytes()] = result = function(x)
            return result

        return call

    with mock.patch.multiple(libm, **{n: recording(n, getattr(libm, n)) for n in C_FUNCTIONS}):
        pytflite.Interpreter(model_content=content, numerics=numerics).allocate_tensors()
    return values


def with_c_library(values):
    from pytflite.numerics import libm

    def replaying(name):
        return lambda x: values[name, np.asarray(x).tobytes()]

    return mock.patch.multiple(libm, **{name: replaying(name) for name in C_FUNCTIONS})


def record_cases(path, system):
    from pytflite.format.writer import write_model
    from tests.jit import test_winograd
    from tests.jit.test_targets import COMPILED
    from tests.kernels.cases import collect
    from tests.support.cases import expectations

    cases = {}
    compiled = COMPILED | {f"winograd.{i}": each for i, each in enumerate(test_winograd.CASES)}
    for name, case in (compiled if system.backend == "jit" else collect("CASES")).items():
        content, feeds = write_model(case.built[0]), case.built[1]
        for numerics, want in expectations(case):
            values = c_library_values(content, numerics)
            cases[f"{name}@{numerics}"] = content, feeds, numerics, want, values
    path.write_bytes(pickle.dumps(cases))


def replay_cases(path, run):
    from tests.support.cases import assert_same, run_ours

    backend = RUNS[run][0].backend
    if backend == "jit":
        from pytflite.jit.native.targets import choose_target

        assert choose_target().name == run, f"the processor was taken for {choose_target()}"

    def fault(content, feeds, numerics, want):
        try:
            assert_same(run_ours(content, feeds, numerics=numerics, backend=backend), want)
        except Exception as error:  # noqa: BLE001  (every case is reported)
            return repr(error)
        return None

    cases, failures, ties = pickle.loads(path.read_bytes()), 0, 0
    for name, (*case, values) in cases.items():
        if (found := fault(*case)) and values:
            with with_c_library(values):
                found = fault(*case)
            ties += not found
        if found:
            failures += 1
            print(name, found, flush=True)
    print(
        f"{run}: {len(cases) - failures} of {len(cases)} cases agree with the wheels, "
        f"{ties} of them only with the host's C library"
    )
    return bool(failures)


def start(root, run):
    system, processor = RUNS[run]
    algebra = [*root.glob("usr/lib/*/blas"), *root.glob("usr/lib/*/lapack")]
    environment = os.environ | {
        "PYTHONPATH": str(root / "site"),
        "PYTFLITE_CACHE": str(root / "code"),
        "QEMU_SET_ENV": f"LD_LIBRARY_PATH={os.pathsep.join(map(str, algebra))}",
    }
    python = [root / f"usr/bin/python{system.python}", __file__, root, run]
    return subprocess.Popen(
        [system.emulator, "-cpu", processor, "-L", root, *python], env=environment
    )


def main(folder, runs):
    for system in {RUNS[run][0] for run in runs}:
        root = folder / system.architecture
        if not (root / "site").exists():
            unpack_debian(root, system)
            install_wheels(root, system)
        if any(RUNS[run][0] is system for run in runs if run != "litert"):
            record_cases(root / "cases.pickle", system)
    if "litert" in runs:
        root = folder / ARM64.architecture
        if not (root / "site/ai_edge_litert").exists():
            install_litert(root)
        record_drawn_nodes(root / "drawn.pickle")
    started = [start(folder / RUNS[run][0].architecture, run) for run in runs]
    return sum(process.wait() != 0 for process in started)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not RUNS.keys() >= set(sys.argv[2:]):
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).resolve()
    if platform.machine() != "x86_64" and sys.argv[2] == "litert":
        sys.exit(compare_with_litert(folder / "drawn.pickle"))
    if platform.machine() != "x86_64":
        sys.exit(replay_cases(folder / "cases.pickle", sys.argv[2]))
    sys.exit(main(folder, sys.argv[2:] or list(RUNS)))
