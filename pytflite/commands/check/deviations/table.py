"""What a row of the table holds, and how a family adds one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum

from pytflite.commands.check.checked_subgraph import CheckedNode
from pytflite.runtime.tensor import Tensor

NodeTest = Callable[[CheckedNode], object]
TensorTest = Callable[[Tensor], object]

# What a runtime does. Each completes a sentence that begins with the runtime's name.
REFUSES = "refuses it"
CRASHES = "crashes"
GARBAGE = "returns garbage"
UNWRITTEN = "leaves the output unwritten"

# What pytflite does when no numerics are named.
COMPUTES = "computes it"
AN_ERROR = "an error"
SATURATES = "saturates"


class Kernels(Enum):
    """A set of native kernels. With no options, LiteRT runs a node on XNNPACK or else OPTIMISED."""

    REFERENCE = "LiteRT with its reference kernels"
    OPTIMISED = "LiteRT with its optimised kernels"
    XNNPACK = "XNNPACK"
    MICRO = "TFLite Micro"
    CMSIS_NN = "TFLite Micro with CMSIS-NN"


@dataclass(frozen=True, eq=False)
class Deviation:
    """One case. At most one of the two tests is set, and a row without any is only documented.

    `when` is given a node of one of `ops` whose tensors are sound and as many as its kernel
    declares. Their shapes may be the stored ones. If it raises an `Error`, it has found nothing.
    """

    family: str
    ops: tuple[str, ...]  # empty for any operator
    case: str  # completes the word "with"
    effects: Mapping[Kernels, str]
    ours: str
    remedy: str
    depends_on_values: bool
    rule: str | None  # the rule that reports it, if that is not the usual one
    when: NodeTest | None
    when_tensor: TensorTest | None

    def rule_for(self, kernels: Kernels) -> str | None:
        if self.rule or not (self.when or self.when_tensor):
            return self.rule
        if self.depends_on_values:
            return "native-risk"
        return "micro-variant" if kernels in (Kernels.MICRO, Kernels.CMSIS_NN) else "litert-variant"

    def describe(self, kernels: Kernels) -> str:
        return f"with {self.case}, {self.subject(kernels)} {self.effects[kernels]}"

    def subject(self, kernels: Kernels) -> str:
        """The runtime's name, which is a plain one if its other kernels do the same."""
        if kernels is Kernels.CMSIS_NN and Kernels.MICRO in self.effects:
            return Kernels.MICRO.value
        own = (Kernels.REFERENCE, Kernels.OPTIMISED)
        is_alike = self.effects.get(own[0]) == self.effects.get(own[1])
        return "LiteRT" if kernels in own and is_alike else kernels.value


DEVIATIONS: list[Deviation] = []


@dataclass(frozen=True)
class Family:
    """A section of the table."""

    title: str

    def __call__(
        self,
        ops: str,
        case: str,
        remedy: str = "",
        *,
        litert: str = "",
        reference: str = "",
        optimised: str = "",
        xnnpack: str = "",
        micro: str = "",
        cmsis_nn: str = "",
        ours: str = COMPUTES,
        depends_on_values: bool = False,
        rule: str | None = None,
        when: NodeTest | None = None,
        when_tensor: TensorTest | None = None,
    ) -> None:
        """Add a row. `litert` means `reference` and `optimised`, and `micro` covers CMSIS-NN."""
        effects = {
            Kernels.REFERENCE: reference or litert,
            Kernels.OPTIMISED: optimised or litert,
            Kernels.XNNPACK: xnnpack,
            Kernels.MICRO: micro,
            Kernels.CMSIS_NN: micro or cmsis_nn,
        }
        known = {kernels: effect for kernels, effect in effects.items() if effect}
        facts = self.title, tuple(ops.split()), case, known, ours, remedy, depends_on_values, rule
        DEVIATIONS.append(Deviation(*facts, when, when_tensor))
