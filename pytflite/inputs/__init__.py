"""The one path from users' files and arrays to the values of a model's inputs.

    request    `Inputs`: what the user gives, and how it is to be read
    ports      `Port`: one input, as one model or a pair of models takes it
    matching   which file or array goes to which port
    samples    `Sample`: a source for each port, for one invoke. Folders and stacks hold many.
    load       a sample to arrays: `sources` and `readers/` read, `fit` converts, and
               `two_models` gives the second model of a pair the same real values

Each conversion is stated on the "pytflite" logger, which the command line prints.
"""
