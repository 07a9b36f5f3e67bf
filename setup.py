"""Builds the EMD kernel. All other metadata is in setup.cfg."""

from setuptools import Extension, setup

# Fused multiply-add rounds differently, so it is off: x86 and Arm then agree bit for bit.
FLAGS = ["-O3", "-ffp-contract=off"]

setup(
    ext_modules=[
        Extension("edge.features._sift", ["edge/features/_sift.c"], extra_compile_args=FLAGS)
    ]
)
