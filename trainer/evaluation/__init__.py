"""Scores on data that was kept from training."""
