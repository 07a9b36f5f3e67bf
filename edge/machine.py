"""The machine file: what is measured, and on which bearings."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from edge.bearings import Bearing
from edge.settings import Settings

SignalKind = Literal["vibration", "current"]
Unit = Literal["g", "m/s2", "A", "raw"]

UNITS_OF_KIND = {"vibration": ("g", "m/s2", "raw"), "current": ("A", "raw")}
MIN_WINDOW_SAMPLES = 128


class SignalSpec(Settings):
    name: str = Field(min_length=1)
    kind: SignalKind
    unit: Unit
    sample_rate_hz: float = Field(ge=1000, le=200_000)

    @model_validator(mode="after")
    def _unit_suits_kind(self) -> Self:
        if self.unit not in UNITS_OF_KIND[self.kind]:
            raise ValueError(f"the unit of {self.kind} is {' or '.join(UNITS_OF_KIND[self.kind])}")
        return self


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


class Machine(Settings):
    name: str
    bearing: Annotated[tuple[Bearing, ...], BeforeValidator(_as_list), Field(min_length=1)]
    window_s: float = Field(default=1.0, gt=0, le=60)
    signals: tuple[SignalSpec, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len({signal.name for signal in self.signals}) < len(self.signals):
            raise ValueError("two signals have one name; give each its own")
        names = {bearing.name for bearing in self.bearing if bearing.name}
        if len(self.bearing) > 1 and len(names) < len(self.bearing):
            raise ValueError("give each bearing in the list a name of its own")
        slowest_hz = min(signal.sample_rate_hz for signal in self.signals)
        if self.window_s * slowest_hz < MIN_WINDOW_SAMPLES:
            raise ValueError(
                f"window_s holds under {MIN_WINDOW_SAMPLES} samples at {slowest_hz:g} Hz; "
                "lengthen it"
            )
        return self

    def signals_of(self, kind: SignalKind) -> tuple[SignalSpec, ...]:
        return tuple(signal for signal in self.signals if signal.kind == kind)
