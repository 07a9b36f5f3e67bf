"""The same messages as Sparkplug B metrics."""
