"""The one path from users' files and arrays to the values of a model's inputs.

    request    `Inputs`: what the user gives, and how it is to be read
    ports      `Port`: one input, as one model or a pair of models takes it
    matching   which file or array goes to which port
    samples    `Sample`: a source for each port, for one invoke. Folders and stacks hold many.
    load       a sample to arrays: `sources` and `readers/` read, `fit` converts, and
               `two_models` gives the second model of a pair the same real values
    front_end  a feature model, which turns a sample of sound into samples of features
    streams    all of that, for each invoke of `run` and `trace`
    pixels     the scaling of pixels that a model's file states or shows

`labels` and `calibration` read the files that give a model's outputs their meaning.

Each conversion is stated on the "pytflite" logger, which the command line prints. One that is
only a guess also leaves a `doubt` on its array, on which `run` and `eval` stop.
"""
