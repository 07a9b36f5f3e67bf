"""The commands that the `trainer` extra adds."""
