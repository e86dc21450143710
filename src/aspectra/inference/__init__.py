"""Rating and embedding in ONNX Runtime. Nothing here imports PyTorch."""
