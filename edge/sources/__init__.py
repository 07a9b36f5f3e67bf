"""The ADC and replay: each yields Windows."""
