"""Signal processing."""

from pytflite.commands.check.deviations.operands import always, constant
from pytflite.commands.check.deviations.table import AN_ERROR, CRASHES, GARBAGE, Family
from pytflite.micro.operators import OWN_OPERATORS

row = Family("Signal processing")

row(
    " ".join(sorted(OWN_OPERATORS)),
    "any operands",
    "Check with --target micro, if that is its use.",
    litert="has no kernel for it",
    rule="micro-only",
    when=always,
)
row(
    "SignalFramer SignalStacker",
    "too few samples so far, which their second output tells",
    micro="leaves stale bytes",
    ours="zeros",
    depends_on_values=True,
)
row(
    "SignalEnergy",
    "bins outside its range, which the filter bank after it does not read",
    micro="leaves stale bytes",
    ours="zeros",
    depends_on_values=True,
)
row(
    "SignalFramer",
    "`prefill`, and a step that is longer than its frame",
    micro=CRASHES,
    ours=AN_ERROR,
    rule="prepare",
)
row(
    "SignalIrfft SignalRfft",
    "a length of 2, or one that has a prime factor above 5",
    micro=CRASHES,
    ours=AN_ERROR,
    rule="prepare",
)
row(
    "RFFT2D",
    "a width of 1",
    "Transpose the input, so that the height is 1.",
    litert=GARBAGE,
    when=lambda node: constant(node.inputs[1]).ravel().tolist()[1:] == [1],
)
