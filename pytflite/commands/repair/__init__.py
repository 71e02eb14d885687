"""`repair`: a quantised model, rewritten so that it is nearer to its float original.

samples      the samples: those for the search, and those held out to judge it
network      the quantised graph without its conversions: layers, and the values between them
originals    each layer's constants as the float model has them, through `compare`'s pairing
plan         what is to be stored differently. A remedy proposes a `Change`, which holds a plan.
building     a network and a plan to a model, with `forms` and `constants`
trials       builds, checks (`support`), runs (`running`) and scores (`scoring`) a plan
attribution  how much of the outputs' error each layer answers for
remedies/    one module for each remedy
search       which changes to keep
judging      what they gained on the held-out samples, as `records` for `report` and `chart`
"""
