"""Plots of plain data, and the page of `diagnose --report` and `spallwatch report`."""
