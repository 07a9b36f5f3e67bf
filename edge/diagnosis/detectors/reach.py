"""Whether this measurement could have shown a defect's peaks. If not, it cannot show health."""

from edge.diagnosis.detectors.findings import Cause, Doubt, Finding, Kind
from edge.diagnosis.detectors.line_sources import RACES
from edge.diagnosis.detectors.view import View
from edge.features.signal import envelope_band_hz

LEAST_IMPACTS = 6  # in what is analysed at once; with fewer, the harmonics run together
USUAL_RACE_ORDERS = (3, 5)  # of the smallest common bearings


def reach(view: View) -> list[Finding]:
    bearing, latest, spans = view.component, view.latest, view.of_spans()
    orders = [bearing.fault_orders[race] for race in RACES if bearing.fault_orders]
    outer_hz, inner_hz = (
        order * latest.shaft_hz
        for order in orders or [bearing.ratio * n for n in USUAL_RACE_ORDERS]
    )
    rates_hz = [s.spec.sample_rate_hz for s in latest.signals if s.spec.name in view.signals]
    if spans and (spans.reference or not view.reference):
        latest = spans.latest
    if inner_hz > envelope_band_hz(max(rates_hz)):
        kind, value = Kind.OUT_OF_BAND, inner_hz
    elif outer_hz * latest.duration_s < LEAST_IMPACTS and not latest.is_scrap:
        kind, value = Kind.FEW_TURNS, latest.shaft_hz * bearing.ratio * latest.duration_s
    else:
        return []
    sign = view.sign(kind, 0, 1, value=value, is_absolute=True, is_limit=True)
    return [Doubt(sign, Cause.STATED_SPEED, f"{latest.stated_rpm:.0f}")]
