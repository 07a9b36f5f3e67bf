"""What the agent saw, for reports: levels, events and spectra as plain data, and their file."""
