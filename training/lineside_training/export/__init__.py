"""Estimators to ONNX, and ONNX to a model file."""
