"""The `pytflite` program, and `python -m pytflite`."""

import signal


def main() -> None:
    # Until a command starts there is nothing to tidy, so Ctrl-C needs no traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from pytflite import cli

    cli.main()


if __name__ == "__main__":
    main()
