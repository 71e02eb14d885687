"""Each extra installs wherever it is meant to. The platforms are those of the published wheels."""

import tomllib

import pytest
from packaging.requirements import Requirement

from pytflite.jit.availability import LLVMLITE_SERIES
from tests.support.manual import page_text

EXTRAS = tomllib.loads(page_text("pyproject.toml"))["project"]["optional-dependencies"]


@pytest.mark.parametrize(
    ("platform", "machine", "has_wheels"),
    [
        ("linux", "x86_64", True),
        ("linux", "aarch64", True),
        ("darwin", "arm64", True),
        ("win32", "AMD64", True),
        ("win32", "ARM64", True),
        ("darwin", "x86_64", False),
        ("linux", "armv7l", False),
        ("linux", "riscv64", False),
    ],
)
@pytest.mark.parametrize(("extra", "package"), [("all", "llvmlite"), ("native", "ai-edge-litert")])
def test_a_package_is_asked_for_where_it_has_a_wheel(extra, package, platform, machine, has_wheels):
    [needed] = [each for each in map(Requirement, EXTRAS[extra]) if each.name == package]
    place = {"sys_platform": platform, "platform_machine": machine, "python_version": "3.14"}
    assert needed.marker.evaluate(place) == has_wheels


@pytest.mark.parametrize("extra", ["jit", "all"])
def test_the_jit_takes_the_llvmlite_that_is_installed_for_it(extra):
    assert any(each.startswith(f"llvmlite=={LLVMLITE_SERIES}*") for each in EXTRAS[extra])
