"""What `check` and `record` do at the machine, with or without a running agent."""
