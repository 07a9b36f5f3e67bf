"""From recordings to labelled examples."""
