"""Finds the profiles under which a model gives what a board, a trace or a wheel gave."""

from dataclasses import replace

from pytflite.commands.compare.feeding import Feeder, feed_for
from pytflite.commands.compare.measuring.measurement import Measurement
from pytflite.commands.compare.measuring.pair_measurement import PairMeasurement
from pytflite.commands.compare.measuring.thresholds import Thresholds
from pytflite.commands.compare.records import Comparison
from pytflite.commands.compare.sides.native_side import NativeFailure
from pytflite.commands.compare.sides.side import Side, Values
from pytflite.commands.compare.sides.tflite_side import InterpretedSide
from pytflite.errors import OperatorError, UnsupportedError
from pytflite.numerics.profile import DEFAULT_PROFILE, PROFILES, XNNPACK
from pytflite.runtime.options import numpy_backend


def with_other_profiles(result: Comparison, done: Measurement, feeder: Feeder) -> Comparison:
    """The result, with what other numerics make of the same samples."""
    if done.failure:
        return result
    under_xnnpack = None if result.passed else _passes_under_xnnpack(done, feeder)
    names = _reproducing_profiles(done, feeder)
    return replace(result, reproduced_by=names, passes_under_xnnpack=under_xnnpack)


def _reproducing_profiles(done: Measurement, feeder: Feeder) -> list[str] | None:
    """The other profiles that give every compared integer of every sample.

    None if the question does not arise, as no integers differ or pytflite ran the reference too.
    """
    reference, subject = done.reference, done.subject
    if not isinstance(subject, InterpretedSide) or isinstance(reference, InterpretedSide):
        return None
    measured = done.measured_pairs.values()
    if not any(node.total.differing and node.pair.is_of_like_integers for node in measured):
        return None
    # Most profiles drop out on the first sample, which is not worth compiling for.
    left = {
        name: subject.under(profile, numpy_backend)
        for name, profile in PROFILES.items()
        if profile is not subject.profile
    }
    for row, feeds in feeder:
        try:
            wanted = reference.run(feed_for(reference, feeds), row, feeder.rows)
        except NativeFailure:
            return None
        for name, side in list(left.items()):
            try:
                got = side.run(feed_for(side, feeds), row, feeder.rows)
                is_same = _agrees(done, reference.reconcile(wanted, got, row), got)
            except (OperatorError, UnsupportedError):
                is_same = False
            if not is_same:
                del left[name]
        if not left:
            break
    return list(left)


def _passes_under_xnnpack(done: Measurement, feeder: Feeder) -> bool | None:
    """For a quantised model that failed under the default numerics. None for any other."""

    def is_default(side: Side) -> bool:
        return isinstance(side, InterpretedSide) and side.profile is DEFAULT_PROFILE

    if not (is_default(done.subject) and done.subject.precision[1]):
        return None
    reference, subject = (
        side.under(XNNPACK) if isinstance(side, InterpretedSide) and is_default(side) else side
        for side in (done.reference, done.subject)
    )
    again = Measurement(reference, subject, done.thresholds, done.pairs)
    try:
        again.take(feeder)
    except (OperatorError, UnsupportedError):
        return False
    return again.passes()


def _agrees(done: Measurement, wanted: Values, got: Values) -> bool:
    """By the default gate, whatever the user asked: integers exactly, and floats to rounding."""
    for (tensor, visit), values in got.items():
        if (pair := done.pairs.get(tensor)) and (pair.reference, visit) in wanted:
            node = PairMeasurement(pair, Thresholds().rule(pair, is_lossy=False))
            node.add(wanted[pair.reference, visit], values)
            if node.problem():
                return False
    return True
