"""The raw windows that are kept for labelling."""
