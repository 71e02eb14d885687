"""Users' images, sound, arrays, text and labels, turned into what a model takes.

Each conversion is stated on the "pytflite" logger, which the command line prints.
"""
