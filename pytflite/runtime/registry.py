"""Which kernel runs which operator."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from pytflite.format.enums import BUILTIN_CODES
from pytflite.format.records import OperatorRecord
from pytflite.host import import_late
from pytflite.plain_data import plain_data
from pytflite.runtime.declarations import Declarations
from pytflite.runtime.node import Kernel, Node

K = TypeVar("K", bound=type[Kernel])


@plain_data()
class Registration:
    op: str
    kernel: type[Kernel]
    max_version: int

    @property
    def is_custom(self) -> bool:
        return self.op not in BUILTIN_CODES


_REGISTERED: dict[str, Registration] = {}


class _Registry(Mapping[str, Registration]):
    """Imports `modules` only until it finds the operator, as few models need them all."""

    def __init__(self) -> None:
        self.modules: list[str] = []
        self.homes: dict[str, str] = {}  # the module of each common operator

    def __getitem__(self, op: str) -> Registration:
        if op not in _REGISTERED:
            modules = self._listed()
            for module in [self.homes[op]] if op in self.homes else modules:
                import_late(module)
                if op in _REGISTERED:
                    break
        return _REGISTERED[op]

    def __iter__(self) -> Iterator[str]:
        for module in self._listed():
            import_late(module)
        return iter(sorted(_REGISTERED))

    def _listed(self) -> list[str]:
        if not self.modules:
            import_late("pytflite.kernels")  # which lists them
        return self.modules

    def __len__(self) -> int:
        return sum(1 for _ in self)


REGISTRY = _Registry()


def register(op: str, max_version: int = 1) -> Callable[[K], K]:
    """Make the decorated class the kernel for `op`: a builtin's name or a custom operator's."""

    def add(kernel: K) -> K:
        # A module registers its kernels again if Ctrl-C stopped its first import.
        earlier = _REGISTERED[op].kernel if op in _REGISTERED else kernel
        assert repr(earlier) == repr(kernel), f"{op} is registered twice"
        _REGISTERED[op] = Registration(op, kernel, max_version)
        return kernel

    return add


def declarations_of(operator: OperatorRecord) -> type[Declarations]:
    """What the operator's kernel declares, whatever its version. With no kernel, the defaults."""
    found = REGISTRY.get(operator.op)
    return found.kernel if found and found.is_custom == operator.is_custom else Declarations


def find_kernel(operator: OperatorRecord) -> type[Kernel] | None:
    """The built-in kernel that runs this version of the operator."""
    found = REGISTRY.get(operator.op)
    if found and found.is_custom == operator.is_custom and operator.version <= found.max_version:
        return found.kernel
    return None


def is_built_in(node: Node) -> bool:
    """Whether it runs our own kernel, and not one that a user gave."""
    registration = REGISTRY.get(node.op)
    return registration is not None and type(node.kernel) is registration.kernel
