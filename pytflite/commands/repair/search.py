"""Chooses the changes.

One fault can hide another: while the output saturates, no better range before it shows a gain. So
every cheap remedy is applied at first, and each is then judged by what is lost without it.
"""

import math
from collections.abc import Callable

from pytflite.commands.repair.plan import Change, Plan, combined
from pytflite.commands.repair.remedies.concatenation import Join, kept_apart
from pytflite.commands.repair.remedies.equalization import equalization
from pytflite.commands.repair.remedies.precision import MARGIN, Aim, more_bits
from pytflite.commands.repair.remedies.ranges import inner_ranges, input_scales, output_scales
from pytflite.commands.repair.remedies.weights import fresh_weights, signed_layers
from pytflite.commands.repair.trials import Trials


def search(trials: Trials, joins: list[Join], aim: Aim) -> list[Change]:
    proposals = [
        inner_ranges(trials),
        fresh_weights(trials),
        signed_layers(trials),
        equalization(trials),
        kept_apart(trials, joins, aim.allows_float),
        input_scales(trials),
        output_scales(trials),
    ]
    changes = _best_alternatives(trials, proposals)
    changes = _needed(trials, changes, lambda *_: 0)
    inside = [change for change in changes if not change.plan.ends]
    if aim.is_asked and trials.worst(combined(inside)) >= aim.sqnr + MARGIN:
        changes = inside
    changes += more_bits(trials, combined(changes), aim)
    worst = trials.worst(combined(changes))
    goal = min(worst, aim.sqnr + MARGIN) if worst >= aim.sqnr else -math.inf

    def least_gain(change: Change, without: Plan) -> float:
        """Any gain will do, if the aim depends on it."""
        return change.least_gain if trials.worst(without) >= goal else 0

    return _needed(trials, changes, least_gain)


def _best_alternatives(trials: Trials, proposals: list[list[Change]]) -> list[Change]:
    if not trials.runs(combined(options[0] for options in proposals if options)):
        proposals = [[c for c in options if trials.runs(c.plan)] for options in proposals]
    runnable = list(filter(None, proposals))
    chosen = [options[0] for options in runnable]
    for at, options in enumerate(runnable):
        before, after = chosen[:at], chosen[at + 1 :]
        sqnrs = [trials.sqnr(combined([*before, change, *after])) for change in options]
        chosen[at] = options[sqnrs.index(max(sqnrs))]
    return chosen


def _needed(
    trials: Trials, changes: list[Change], least_gain: Callable[[Change, Plan], float]
) -> list[Change]:
    """Leaves out, from the dearest to the cheapest, each change that the others do well without."""
    for change in changes[::-1]:
        others = [other for other in changes if other is not change]
        without = combined(others)
        if trials.sqnr(without) + least_gain(change, without) > trials.sqnr(combined(changes)):
            changes = others
    return changes
