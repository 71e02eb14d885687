"""`evaluate`: how well a model does its task over a data set, alone or against another.

dataset   a folder or a file as a stream of examples, and a summary of their `truth`
tasks     which task the models and the data call for; `classes` maps names to classes
worker    runs the models on one example, in any process of a `pool`, and reduces their outputs
          to `findings`, as `measures` or `language` says
tally     adds the findings up in constant memory, and gives the `records` of the result
"""
