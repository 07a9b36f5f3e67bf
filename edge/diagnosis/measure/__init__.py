"""From a window to what it shows, before any comparison."""
