"""The processors that we make code for, and which of them this one is."""

import ctypes
import functools
import os
import sys

from pytflite.errors import BadValueError, import_extra
from pytflite.host import fork_waits
from pytflite.jit.codegen.ir import I8, I16, U8
from pytflite.jit.codegen.target import Dot, Target
from pytflite.jit.native import elf

TARGET_VARIABLE = "PYTFLITE_TARGET"

_AT_HWCAP, _HWCAP_ASIMDDP = 16, 1 << 20  # Linux's elf.h and asm/hwcap.h
_PF_ARM_V82_DP = 43  # Windows' winnt.h

# Where glibc's sys/platform/x86.h has each feature: its leaf, its register and its bit.
_GLIBC_BITS = {
    "fma": (0, 2, 12),
    "f16c": (0, 2, 29),
    "bmi": (1, 1, 3),
    "avx2": (1, 1, 5),
    "avx512f": (1, 1, 16),
    "avx512dq": (1, 1, 17),
    "avx512bw": (1, 1, 30),
    "avx512vl": (1, 1, 31),
    "avx512vnni": (1, 2, 11),
    "avxvnni": (6, 0, 4),
}

_AVX2 = ("avx2", "fma", "f16c", "bmi")
_AVX512 = (*_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vnni")

# The best first. AVX2 has a byte product too, but it saturates and so is not exact.
TARGETS = {
    target.name: target
    for target in (
        Target(
            "avx512vnni",
            _AVX512,
            lanes=16,
            registers=32,
            word_dot=Dot(I16, I16, 2, "x86.avx512.vpdpwssd.{bits}"),
            byte_dot=Dot(U8, I8, 4, "x86.avx512.vpdpbusd.{bits}"),
        ),
        Target(
            "avxvnni",
            (*_AVX2, "avxvnni"),
            lanes=8,
            registers=16,
            word_dot=Dot(I16, I16, 2, "x86.avx512.vpdpwssd.{bits}"),
            byte_dot=Dot(U8, I8, 4, "x86.avx512.vpdpbusd.{bits}"),
        ),
        Target(
            "avx2",
            _AVX2,
            lanes=8,
            registers=16,
            word_dot=Dot(I16, I16, 2, "x86.avx2.pmadd.wd", accumulates=False),
        ),
        Target(
            "neon-dot",
            ("neon", "dotprod"),
            lanes=4,
            registers=32,
            word_dot=Dot(I16, I16, 1),
            byte_dot=Dot(I8, I8, 4, "aarch64.neon.sdot.v4i32.v16i8"),
        ),
        Target("neon", ("neon",), lanes=4, registers=32, word_dot=Dot(I16, I16, 1)),
        Target("portable", (), lanes=4, registers=16, word_dot=Dot(I16, I16, 1, accumulates=False)),
    )
}


def _host_features() -> set[str]:
    if elf.IS_SUPPORTED and (features := _features_from_glibc()) is not None:
        return features
    llvm = import_extra("llvmlite.binding", "jit")
    triple = llvm.get_process_triple()
    if triple.startswith("x86_64"):
        return {name for name, enabled in llvm.get_host_cpu_features().items() if enabled}
    if triple.startswith(("aarch64", "arm64")):
        return {"neon", "dotprod"} if _has_arm_dot_product() else {"neon"}
    return set()


def _features_from_glibc() -> set[str] | None:
    """Those that the processor has and the system supports. It spares a cached start LLVM."""
    leaf_at = getattr(ctypes.CDLL(None), "__x86_get_cpuid_feature_leaf", None)  # since 2.33
    if leaf_at is None:
        return None
    leaf_at.restype = ctypes.POINTER(ctypes.c_uint32 * 4 * 2)  # CPUID's words, then the usable bits
    return {
        name
        for name, (leaf, register, bit) in _GLIBC_BITS.items()
        if leaf_at(leaf).contents[1][register] >> bit & 1
    }


def _has_arm_dot_product() -> bool:
    """LLVM does not look for it, so the system is asked."""
    if sys.platform == "darwin":  # every Mac with an Arm processor
        return True
    if sys.platform == "win32":
        return bool(ctypes.windll.kernel32.IsProcessorFeaturePresent(_PF_ARM_V82_DP))
    if sys.platform in ("linux", "android"):
        return bool(ctypes.CDLL(None).getauxval(ctypes.c_ulong(_AT_HWCAP)) & _HWCAP_ASIMDDP)
    return False


@functools.cache
@fork_waits()
def available_targets() -> list[str]:
    present = _host_features()
    return [name for name, target in TARGETS.items() if present.issuperset(target.features)]


def choose_target() -> Target:
    """The best target that this processor runs, unless the environment names one."""
    available = available_targets()
    name = os.environ.get(TARGET_VARIABLE) or available[0]
    if name not in available:
        raise BadValueError(
            f"{TARGET_VARIABLE} is {name!r}, and this processor runs {', '.join(available)}"
        )
    return TARGETS[name]
