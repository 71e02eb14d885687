"""How much of the outputs' error each layer answers for.

A trial runs the float twin with one run of neighbouring layers as the quantised model has them.
The outputs' error is then theirs alone: from their weights, and from rounding what they read and
write. So an outlier channel shows in the layer that writes it and in those that read it, which
must change together.

The number of trials is bounded, so the cost grows as one invoke does. In a deep model the first
trials take long runs, and later ones divide the runs that matter.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from pytflite.arrays import Array
from pytflite.commands.repair.network import Layer
from pytflite.commands.repair.plan import Plan
from pytflite.commands.repair.running import NodeRunner, hand_over
from pytflite.commands.repair.samples import Example
from pytflite.commands.repair.scoring import Score, measure
from pytflite.commands.repair.trials import Trials

_TRIALS_IN_A_ROUND = 48
_LATER_ROUNDS = 3
_PIECES = 4  # into which a later round divides a run
_MOST_SAMPLES = 12

Run = tuple[Layer, ...]
Errors = dict[Run, float]  # noise as a share of the outputs' signal, in running order


def attribute(trials: Trials, plan: Plan, examples: Sequence[Example]) -> Errors:
    layers = tuple(layer for layer in trials.network.layers.values() if layer.is_reduced)
    mixer, examples = _Mixer(trials, plan), examples[:_MOST_SAMPLES]
    errors = mixer.errors(_divided(layers, _TRIALS_IN_A_ROUND), examples)
    for _ in range(_LATER_ROUNDS):
        heaviest = sorted(errors, key=errors.__getitem__)[-_TRIALS_IN_A_ROUND // _PIECES :]
        if not (long := [run for run in heaviest if len(run) > 1]):
            break
        errors = {run: error for run, error in errors.items() if run not in long}
        errors |= mixer.errors([part for run in long for part in _divided(run, _PIECES)], examples)
    return dict(sorted(errors.items(), key=lambda item: item[0][0].node))


def _divided(run: Run, most: int) -> list[Run]:
    cuts = np.linspace(0, len(run), min(most, len(run)) + 1).round().astype(int)
    return [run[start:stop] for start, stop in pairwise(cuts)]


class _Mixer:
    """The plan's model and its float twin, side by side."""

    def __init__(self, trials: Trials, plan: Plan) -> None:
        self._trials = trials
        twin, built = trials.build(plan.in_float(trials.network)), trials.build(plan)
        # A trial runs half of the twin, on average, and a sample's trials run the model once.
        invokes = _MOST_SAMPLES * min(len(twin.nodes), _TRIALS_IN_A_ROUND) // 2
        self._twin = NodeRunner(twin.model, replace(trials.options, invokes=invokes))
        self._model = NodeRunner(built.model, replace(trials.options, invokes=_MOST_SAMPLES))
        self._nodes = {layer: (node, built.nodes[layer]) for layer, node in twin.nodes.items()}
        self._has_state = any(
            layer.declared.has_effects or layer.declared.state_inputs for layer in self._nodes
        )

    def errors(self, runs: Sequence[Run], examples: Sequence[Example]) -> Errors:
        # From the last to the first, so that each trial finds the layers before it undisturbed.
        runs = sorted(runs, key=lambda run: -run[0].node)
        parts, rows = self._trials.parts, []
        for example in self._trials.progress.over(examples):
            wanted = self._twin.run(example.inputs)
            self._model.feed(example.inputs)
            trials = (self._trial(run, example) for run in runs)
            rows.append([[measure(p.of(wanted), p.of(got)) for p in parts] for got in trials])
        sums = np.array(rows).reshape(len(rows), len(runs), len(parts), 3).transpose(1, 3, 0, 2)
        return {run: float(Score(*s).errors.mean()) for run, s in zip(runs, sums, strict=True)}

    def _trial(self, run: Run, example: Example) -> list[Array]:
        twin, model, done = self._twin, self._model, self._nodes[run[0]][0]
        if self._has_state:
            twin.feed(example.inputs)
            model.feed(example.inputs)
            done = 0
        for in_twin, in_model in map(self._nodes.__getitem__, run):
            twin.run_nodes(done, in_twin)
            exact, rounded = twin.subgraph.nodes[in_twin], model.subgraph.nodes[in_model]
            hand_over(exact.inputs, rounded.inputs)
            model.run_nodes(in_model, in_model + 1)
            hand_over(rounded.outputs, exact.outputs)
            done = in_twin + 1
        twin.run_nodes(done)
        return twin.outputs()
