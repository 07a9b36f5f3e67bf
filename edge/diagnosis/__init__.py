"""From a Window to the bearing's health."""
