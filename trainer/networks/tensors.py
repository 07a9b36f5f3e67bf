"""TensorFlow, loaded without chatter and set up so that a seed gives one model."""

import contextlib
import os
import sys
from collections.abc import Iterator

__all__ = ["quietly", "tf"]


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """TensorFlow's C++ writes some notes straight to standard error, whatever its log level."""
    sys.stderr.flush()
    saved, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(null, 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(null)


# The networks are small, so one CPU thread is quickest, and its sums then run in one order.
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "-1")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

with quietly():
    import tensorflow as tf

# Each shape of network gets a graph of its own, which it would warn of.
tf.get_logger().setLevel("ERROR")
