"""One module for each network, defined in PyTorch and exported to ONNX."""
