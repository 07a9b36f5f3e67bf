"""From the bearing's health to the broker."""
