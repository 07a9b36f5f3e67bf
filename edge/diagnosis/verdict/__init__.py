"""From the detectors' findings to each component's state."""
