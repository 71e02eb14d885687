"""What `--target` names: a runtime, or a processor that runs TFLite Micro with CMSIS-NN."""

from collections.abc import Collection
from dataclasses import dataclass

from pytflite.errors import BadValueError
from pytflite.micro.cmsis_nn_scratch import Build, cmsis_nn_scratch
from pytflite.micro.scratch import SCRATCH_RULES, ScratchRules
from pytflite.numerics.profile import CMSIS_NN, MICRO, PROFILES, Profile


@dataclass(frozen=True)
class Target:
    name: str
    description: str
    profile: Profile
    build: Build | None = None  # for a processor; only then is the whole of the arena known

    @property
    def scratch_rules(self) -> ScratchRules:
        return cmsis_nn_scratch(self.build) if self.build else SCRATCH_RULES


TARGETS = {
    target.name: target
    for target in (
        *(Target(name, profile.description, profile) for name, profile in PROFILES.items()),
        Target("cortex-m4", "CMSIS-NN's DSP kernels", CMSIS_NN, Build(has_helium=False)),
        Target("cortex-m55", "CMSIS-NN's Helium kernels", CMSIS_NN, Build(has_helium=True)),
        Target(
            "cortex-m55-speed",
            "those, with KERNELS_OPTIMIZED_FOR_SPEED",
            CMSIS_NN,
            Build(has_helium=True, is_for_speed=True),
        ),
    )
}
MICRO_TARGETS = [name for name, t in TARGETS.items() if t.profile.runtime == "micro"]
# Those whose arena can be planned. CMSIS-NN's scratch depends on the processor.
ARENA_TARGETS = [name for name, t in TARGETS.items() if t.build or t.profile is MICRO]


def target_named(name: str, among: Collection[str] = TARGETS) -> Target:
    if name not in among:
        raise BadValueError(f"the target must be one of {', '.join(among)}, not {name!r}")
    return TARGETS[name]


def describe_targets(names: Collection[str] = TARGETS) -> str:
    """Each name with its description, for a help text."""
    return ", ".join(f"{name} ({TARGETS[name].description})" for name in names)
