"""What an unattended agent needs around its measuring loop."""
