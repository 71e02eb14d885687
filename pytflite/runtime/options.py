"""How a model is to be run."""

from collections.abc import Callable, Mapping
from dataclasses import field

from pytflite.limits import Limits, current_limits
from pytflite.numerics.profile import Profile, profile_named
from pytflite.plain_data import plain_data
from pytflite.runtime.backend import Backend
from pytflite.runtime.node import Kernel


def numpy_backend(options: "RunOptions") -> Backend:
    return Backend()


@plain_data(kw_only=True)
class RunOptions:
    """A public function builds this once, with `run_options`, and passes it on whole.

    It holds no state, so one record serves any number of graphs, in any process.
    """

    profile: Profile = field(default_factory=profile_named)
    backend: Callable[["RunOptions"], Backend] = numpy_backend
    invokes: int | None = None  # how many there will be, if known: too few do not pay for a compile
    threads: int = 1
    signature: str | None = None  # where `Entry.open` enters the model
    custom_ops: Mapping[str, type[Kernel]] = field(default_factory=dict)
    preserve_all: bool = False  # no two tensors share memory
    arena_size: int | None = None
    scratch_limit: int | None = None
    limits: Limits = field(default_factory=current_limits)
