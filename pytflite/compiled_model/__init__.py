"""LiteRT's CompiledModel API, on the CPU: `from pytflite.compiled_model import CompiledModel`."""

from pytflite.compiled_model.model import CompiledModel
from pytflite.compiled_model.options import (
    CpuKernelMode,
    CpuOptions,
    Environment,
    EnvironmentOptions,
    GpuOptions,
    HardwareAccelerator,
    Options,
)
from pytflite.compiled_model.tensor_buffer import TensorBuffer

__all__ = [
    "CompiledModel",
    "CpuKernelMode",
    "CpuOptions",
    "Environment",
    "EnvironmentOptions",
    "GpuOptions",
    "HardwareAccelerator",
    "Options",
    "TensorBuffer",
]
