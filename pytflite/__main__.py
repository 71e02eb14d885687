"""The `pytflite` program, and `python -m pytflite`."""

import os
import signal
import sys


def main() -> None:
    # Until a command starts there is nothing to tidy, so Ctrl-C needs no traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # A command uses one thread unless it is asked for more. Left alone, NumPy's BLAS would start
    # one for each core, and those wait on each other when the machine is busy.
    if not any(word.startswith("--threads") for word in sys.argv):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from pytflite import cli

    cli.main()


if __name__ == "__main__":
    main()
