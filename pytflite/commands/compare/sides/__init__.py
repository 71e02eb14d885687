"""What can be compared: a model under each runtime, an ONNX file, a trace, or plain arrays."""
