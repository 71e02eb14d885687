"""What all the nodes of a model share, whichever subgraph they are in."""

from collections import Counter
from typing import Any, TypeVar

from pytflite.format.records import Model, SubgraphRecord
from pytflite.limits import Limits
from pytflite.numerics.profile import Profile
from pytflite.runtime.budget import Budget
from pytflite.runtime.guard import Guard

Place = tuple[int, int]  # a subgraph, and a node in it


class Shared:
    """State that belongs to a whole model, such as its resource variables.

    A family of kernels derives its own kind, and `Context.shared` gives it the one instance.
    """

    def __init__(self, model: Model, budget: Budget) -> None:
        pass

    def reset(self, profile: Profile) -> None:
        """Do what resetting the interpreter does to this state, which by default is nothing."""

    def restart(self) -> None:
        """Forget what invokes have changed, which a native runtime's reset may not."""


S = TypeVar("S", bound=Shared)


class Context:
    """All that a kernel may ask about the world outside its node, as in TfLiteContext.

    It refers to no node or subgraph, so dropping a graph frees its arenas at once.
    """

    def __init__(
        self, model: Model, profile: Profile, limits: Limits, scratch_limit: int | None = None
    ) -> None:
        self.model = model
        self.profile = profile
        self.limits = limits
        self.scratch_limit = scratch_limit
        self.budget = Budget(limits)
        self.guard = Guard()
        self.call_counts: dict[Place, int] = {}  # in this invoke
        self.plan_counts: Counter[tuple[Place, int]] = Counter()  # since the last allocation
        self._profiles: dict[int, list[Profile]] = {}  # of each node, by subgraph
        self.states: dict[type[Shared], Any] = {}

    def subgraph(self, index: int) -> SubgraphRecord:
        """The subgraph that the model refers to by this index."""
        return self.model.subgraph(index)

    def profile_of(self, place: Place) -> Profile:
        """The arithmetic of one node, which is the delegate's if there is one and it takes it."""
        if self.profile.delegate is None:
            return self.profile
        subgraph, node = place
        if subgraph not in self._profiles:
            self._profiles[subgraph] = self.profile.for_nodes(self.model.subgraph(subgraph))
        return self._profiles[subgraph][node]

    def shared(self, kind: type[S]) -> S:
        if kind not in self.states:
            self.states[kind] = kind(self.model, self.budget)
        state: S = self.states[kind]
        return state
