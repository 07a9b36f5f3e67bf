"""The HTML report of `train` and `evaluate`."""
