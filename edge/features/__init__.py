"""Pure functions from samples to numbers."""
