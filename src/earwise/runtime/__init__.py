"""Runs a model folder with NumPy and ONNX Runtime alone."""
