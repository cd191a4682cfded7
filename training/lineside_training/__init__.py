"""Offline training and export: the `train` extra."""

import lineside  # noqa: F401  (switches onnxruntime's telemetry off before anything here imports it)
