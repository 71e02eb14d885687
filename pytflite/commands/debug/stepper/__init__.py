"""The interactive debugger of `pytflite debug`."""
