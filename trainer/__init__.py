"""All that runs on the workstation alone."""
