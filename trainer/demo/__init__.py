"""The whole chain on one computer, with simulated motors."""
