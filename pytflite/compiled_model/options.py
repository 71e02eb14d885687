"""What a CompiledModel is made with. Most of it tunes native libraries, and has no effect here."""

from dataclasses import dataclass, replace
from enum import IntEnum, IntFlag
from typing import Self

from pytflite.errors import BadValueError, UnsupportedError
from pytflite.numerics.profile import LITERT, XNNPACK, Profile

_FORCE_FLOAT16 = 4  # of XNNPACK's flags


class HardwareAccelerator(IntFlag):
    CPU = 1
    GPU = 2
    NPU = 4


class CpuKernelMode(IntEnum):
    DELEGATE = XNNPACK = 0
    REFERENCE = 1
    BUILTIN = 2  # LiteRT's optimised kernels, with no delegate


@dataclass
class CpuOptions:
    num_threads: int = 0
    kernel_mode: CpuKernelMode | None = None
    enable_ynnpack: bool = False
    xnnpack_flags: int | None = None
    xnnpack_weight_cache_path: str = ""


@dataclass
class GpuOptions:
    enforce_f32: bool = False
    constant_tensor_sharing: bool = False
    infinite_float_capping: bool = False
    benchmark_mode: bool = False
    allow_src_quantized_fc_conv_ops: bool = False
    hint_waiting_for_completion: bool = False


class Options:
    """The accelerators must include the CPU, which then runs the whole model."""

    def __init__(
        self,
        hardware_accelerators: HardwareAccelerator = HardwareAccelerator.CPU,
        cpu_options: CpuOptions | None = None,
        gpu_options: GpuOptions | None = None,
        qualcomm_options: object = None,
        intel_openvino_options: object = None,
    ) -> None:
        self.hardware_accelerators = hardware_accelerators
        self.cpu_options = cpu_options or CpuOptions()
        self.gpu_options = gpu_options or GpuOptions()

    @classmethod
    def create(cls) -> Self:
        return cls()


def profile_for(options: Options) -> Profile:
    """The arithmetic that LiteRT has with these options."""
    if not options.hardware_accelerators & HardwareAccelerator.CPU:
        raise UnsupportedError("pytflite runs only on the CPU: include HardwareAccelerator.CPU")
    if max(options.cpu_options.xnnpack_flags or 0, 0) & _FORCE_FLOAT16:
        raise UnsupportedError("xnnpack_flags asks for float16 arithmetic, which pytflite lacks")
    match options.cpu_options.kernel_mode:
        case CpuKernelMode.REFERENCE:
            return LITERT
        case CpuKernelMode.BUILTIN:
            return replace(XNNPACK, delegate=None)
    return XNNPACK


@dataclass(frozen=True)
class EnvironmentOptions:
    runtime_path: str | None = None
    compiler_plugin_path: str = ""
    dispatch_library_path: str = ""
    compiler_cache_dir: str = ""


@dataclass(eq=False)
class Environment:
    """Where LiteRT finds its native libraries. pytflite loads none, and only keeps the paths."""

    options: EnvironmentOptions

    @classmethod
    def create(cls, options: EnvironmentOptions | str | None = None, **paths: str) -> Self:
        if not isinstance(options, EnvironmentOptions):
            return cls(EnvironmentOptions(paths.pop("runtime_path", options), **paths))
        if any(paths.values()):
            raise BadValueError("give either options or single paths")
        return cls(options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """There is nothing to release."""
