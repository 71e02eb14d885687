"""The three stages of a convolution by Winograd's method, and when they beat one product."""

from dataclasses import dataclass

from pytflite.arrays import Shape
from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.routine import ceil_div, floor_power_of_two
from pytflite.jit.codegen.routines.winograd import BAND, POINTS, TAPS, FromPoints, ToPoints
from pytflite.jit.codegen.target import Dot, Target
from pytflite.jit.plan.launch import Binder, Launch, Operation
from pytflite.jit.plan.product import Multiply
from pytflite.jit.plan.views import View
from pytflite.kernels.base.window import Window

_FEWEST_PIXELS = 12  # in a point's product: with fewer, the doubled weights set the pace
_MOST_ELEMENTS = 2**24  # of the points and their products, which the workspace must hold
_COST_OF_A_CHANNEL = 4  # of one pixel going to the points or back, in multiplying instructions


def winograd_pays(target: Target, dot: Dot, window: Window, input_: Shape, channels: int) -> bool:
    """Whether the products that it saves outweigh two more passes over the images."""
    (down, across), (images, _, _, inputs) = window, input_
    if (down.taps, down.stride, down.dilation) != (TAPS, 1, 1) or channels < target.lanes:
        return False
    bands = ceil_div(down.outputs, BAND)
    products_at_once = max(target.lanes * dot.depth // (1 if dot.accumulates else 2), 8)
    saved = (TAPS * down.outputs - POINTS * bands) * across.taps * inputs * channels
    added = _COST_OF_A_CHANNEL * BAND * bands * (inputs * across.stride + channels)
    elements = images * bands * POINTS * (across.padded_size * inputs + across.outputs * channels)
    return (
        saved >= added * products_at_once
        and images * bands * across.outputs >= _FEWEST_PIXELS
        and elements <= _MOST_ELEMENTS
    )


@dataclass(eq=False, repr=False)
class EvaluateBands(Operation):
    """Writes the points of each band of rows."""

    padded: View  # dense: [images, height, width, channels]
    points: View  # dense: [images, bands, point, width, channels]

    has_epilogue = False

    def launch(self, target: Target, epilogue: Epilogue[View]) -> Launch:
        (images, bands, _, width, channels), bind = self.points.shape, Binder()
        length = width * channels
        lanes = min(4 * target.lanes // self.points.dtype.itemsize, floor_power_of_two(length))
        rows = bind(self.padded.reshape((*self.padded.shape[:2], length)))
        points = bind(self.points.reshape((images, bands, POINTS, length)))
        return Launch(ToPoints((images, bands, length), lanes, rows, points), bind.views)


class MultiplyPoints(Multiply):
    """Each point is a group: [images, bands, width, point, channels]."""

    def _by_pixel_and_group(self, result: View) -> View:
        return result


@dataclass(eq=False, repr=False)
class InterpolateBands(Operation):
    """The convolution's sums: [images, height, width, channels]."""

    products: View  # as `MultiplyPoints` gives them
    patches: View | None = None  # for floats: [images, height, width, tap row, tap column, run]
    weights: View | None = None  # for floats: [tap row, tap column, run, channel]

    def launch(self, target: Target, epilogue: Epilogue[View]) -> Launch:
        shape, bind = epilogue.stores[0][1].shape, Binder()
        # Integers narrow two registers at a time.
        widest = target.lanes * (1 if self.weights else 2)
        routine = FromPoints(
            shape,
            min(widest, floor_power_of_two(shape[3])),
            bind(self.products),
            self.weights.shape[:3] if self.weights else (),
            bind(self.patches) if self.patches else None,
            bind(self.weights) if self.weights else None,
            epilogue.map(bind),
        )
        return Launch(routine, bind.views)
