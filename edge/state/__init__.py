"""The baseline and the alarm state on disk, with their migrations."""
