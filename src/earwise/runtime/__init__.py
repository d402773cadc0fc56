"""Runs a model folder with NumPy and ONNX Runtime. It imports nothing from training."""
