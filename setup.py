"""Builds the EMD kernel. All other metadata is in setup.cfg."""

import sys

from setuptools import Extension, setup

if sys.maxsize < 2**32:  # pip would only say that it finds no ai-edge-litert
    sys.exit("Spallwatch needs a 64-bit system, and this Python is 32-bit.")

# Fused multiply-add rounds differently, so it is off: x86 and Arm then agree bit for bit.
# Python's own flags let integers wrap, which keeps the compiler from simplifying array indices.
FLAGS = ["-O3", "-ffp-contract=off", "-fno-wrapv"]

setup(
    ext_modules=[
        Extension("edge.features._sift", ["edge/features/_sift.c"], extra_compile_args=FLAGS)
    ]
)
