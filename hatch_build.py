"""Leaves llvmlite out of the `all` extra when the package is built where that has no wheel.

Environment markers cannot tell musl from glibc, or a 32-bit Python from its 64-bit kernel, as on
Raspberry Pi OS. pip would then try to compile llvmlite, and install nothing.
"""

import sys

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags


def has_llvmlite_wheel():
    if sys.platform == "linux":
        return bool({"manylinux_2_27_x86_64", "manylinux_2_27_aarch64"} & set(platform_tags()))
    return sys.maxsize > 2**32


class DropLlvmlite(BuildHookInterface):
    def initialize(self, version, build_data):
        if not has_llvmlite_wheel():
            extra = self.metadata.core.optional_dependencies["all"]
            extra[:] = [needed for needed in extra if not needed.startswith("llvmlite")]
