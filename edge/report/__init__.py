"""The HTML report of `spallwatch diagnose`."""
