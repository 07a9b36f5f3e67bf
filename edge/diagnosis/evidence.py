"""The physical indicators of one window."""

import numpy as np

from edge.features.signal import Signal, amplitude_spectrum
from edge.machine import Machine


def measure(signals: dict[str, Signal], rpm: float, machine: Machine) -> dict[str, float]:
    """Broadband level and each fault's envelope lines over the floor, in dB."""
    found = {"level": 10 * np.log10(sum(np.var(s.samples) for s in signals.values()) + 1e-30)}
    for signal in signals.values():
        envelope = signal.envelope(signal.top_hz / 2, signal.top_hz)
        spectrum = amplitude_spectrum(envelope.samples - envelope.samples.mean(), envelope.rate_hz)
        for bearing in machine.bearing:
            for fault, order in bearing.fault_orders.items():
                line_hz = order * rpm / 60
                peak = spectrum.near(line_hz, 0.025 * line_hz).max(initial=1e-30)
                floor = np.median(spectrum.near(line_hz, 30 * spectrum.step_hz)) + 1e-30
                found[fault] = max(found.get(fault, 0), 20 * np.log10(peak / floor))
    return {name: float(value) for name, value in found.items()}
