"""All that runs on the workstation alone."""

import os

# TensorFlow reads these as it loads: no chatter, and sums in one order, so a seed gives one model.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "-1")
