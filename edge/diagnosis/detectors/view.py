"""A component is judged on the signals that are tied to it."""

from collections.abc import Sequence
from dataclasses import replace

from edge.diagnosis.baseline.reference import Reference
from edge.diagnosis.measure.indicators import Indicators, Spectra
from edge.diagnosis.measure.measurement import Measurement
from edge.machine.component import Component


def seen_by(
    component: Component, recent: Sequence[Measurement], reference: Reference | None
) -> tuple[Sequence[Measurement], Reference | None]:
    every, vibrations = recent[-1].signals, recent[-1].signals_of("vibration")
    rows = [row for row, each in enumerate(every) if each.spec.name in component.signals]
    own = [row for row, each in enumerate(vibrations) if each.spec.name in component.signals]
    if len(rows) == len(every):
        return recent, reference

    def levels(by_name: Indicators) -> Indicators:
        return {n: each[own] for n, each in by_name.items() if own and len(each) == len(vibrations)}

    def spectra(by_name: Spectra) -> Spectra:
        return {name: each[rows] for name, each in by_name.items()}

    return [
        replace(
            each,
            signals=tuple(each.signals[row] for row in rows),
            indicators=levels(each.indicators),
            spectra=spectra(each.spectra),
        )
        for each in recent
    ], reference and replace(
        reference,
        levels_db=levels(reference.levels_db),
        variances=levels(reference.variances),
        spectra=spectra(reference.spectra),
    )
