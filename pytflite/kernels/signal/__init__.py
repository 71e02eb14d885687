"""Audio front ends: spectrograms, and TFLite Micro's signal and streaming operators."""
