"""Units as ONNX operators."""
