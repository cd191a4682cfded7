"""What runs on the box."""

import os

# onnxruntime reads this once, at import, and otherwise uploads telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
