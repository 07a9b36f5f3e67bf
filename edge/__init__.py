"""All that runs on the Pi."""
