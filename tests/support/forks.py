"""Asks a native wheel thousands of small questions, where any of them may crash it."""

import faulthandler
import gc
import os
import signal

_MOST_SECONDS = 3  # of the processor's time. A wheel that has damaged its heap can loop for good.


def in_forks(ask, questions):
    """`ask(*question)` for each, as a bool. A crash or a hang counts as False.

    Import the wheel first, so that no fork has to.
    """
    verdicts = []
    while len(verdicts) < len(questions):
        answered = _until_a_crash(ask, questions[len(verdicts) :])
        # An earlier question may have damaged the heap, so only a fork's first crash is believed.
        verdicts += answered or [False]
    return verdicts


def _until_a_crash(ask, questions):
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            faulthandler.disable()
            gc.freeze()  # or each collection would copy the parent's pages
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            for question in questions:
                signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
                os.write(writer, bytes([ask(*question)]))
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        verdicts = list(map(bool, pipe.read()))
    os.waitpid(child, 0)
    return verdicts
