"""Writes a model that gives the same answers in less RAM and flash on TFLite Micro."""
