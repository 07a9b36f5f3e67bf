"""The machine file: what is measured, and on which bearings."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from edge.machine.bearings import Bearing
from edge.machine.component import MOTOR_SHAFT, Component
from edge.settings import Settings

SignalKind = Literal["vibration", "current"]
Unit = Literal["g", "m/s2", "A", "raw"]

UNITS_OF_KIND = {"vibration": ("g", "m/s2", "raw"), "current": ("A", "raw")}
M_S2_PER_G = 9.80665
MIN_RATE_HZ = 1000
MAX_RATE_HZ = 200_000
MIN_WINDOW_SAMPLES = 128
ISO_LIMITS_MM_S: dict[tuple[int | None, str | None], tuple[float, float, float]] = {
    (1, "rigid"): (2.3, 4.5, 7.1),
    (1, "flexible"): (3.5, 7.1, 11.0),
    (2, "rigid"): (1.4, 2.8, 4.5),
    (2, "flexible"): (2.3, 4.5, 7.1),
}


class SignalSpec(Settings):
    name: str = Field(min_length=1)
    kind: SignalKind
    unit: Unit
    sample_rate_hz: float = Field(ge=MIN_RATE_HZ, le=MAX_RATE_HZ)

    @model_validator(mode="after")
    def _unit_suits_kind(self) -> Self:
        if self.unit not in UNITS_OF_KIND[self.kind]:
            raise ValueError(f"the unit of {self.kind} is {' or '.join(UNITS_OF_KIND[self.kind])}")
        return self

    @property
    def shows_velocity(self) -> bool:
        """Calibrated, and fast enough to reach the 1 kHz that ISO 20816 asks for."""
        return self.unit in ("g", "m/s2") and self.sample_rate_hz >= 2500


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


class IsoSettings(Settings):
    """The machine's class in ISO 20816-3, or the user's own limits between the zones."""

    group: Literal[1, 2] | None = None
    support: Literal["rigid", "flexible"] | None = None
    limits_mm_s: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None

    @model_validator(mode="after")
    def _is_given_once(self) -> Self:
        if [self.group, self.support].count(None) != (2 if self.limits_mm_s else 0):
            raise ValueError("give `group` and `support`, or else `limits_mm_s`")
        if self.limits_mm_s and sorted(set(self.limits_mm_s)) != list(self.limits_mm_s):
            raise ValueError("`limits_mm_s` must rise: the tops of zones A, B and C")
        return self

    def zone(self, velocity_mm_s: float) -> int:
        """1 for zone A to 4 for zone D."""
        limits = self.limits_mm_s or ISO_LIMITS_MM_S[self.group, self.support]
        return 1 + sum(velocity_mm_s > limit for limit in limits)


@dataclass(frozen=True)
class Layout:
    """What is measured. A baseline, a model or a folder of recordings fits only the same."""

    signals: tuple[SignalSpec, ...]
    window_s: float

    def __str__(self) -> str:
        signals = (f"{s.name} ({s.kind}, {s.unit}, {s.sample_rate_hz:g} Hz)" for s in self.signals)
        return f"{self.window_s:g} s windows of {', '.join(signals)}"

    def fits(self, other: "Layout", *, at_any_rate: bool = False) -> bool:
        def measured(layout: Layout) -> object:
            leave_out = {"sample_rate_hz"} if at_any_rate else None
            return layout.window_s, [each.model_dump(exclude=leave_out) for each in layout.signals]

        return measured(self) == measured(other)


class Machine(Settings):
    name: str
    bearing: Annotated[tuple[Bearing, ...], BeforeValidator(_as_list), Field(min_length=1)]
    window_s: float = Field(default=1.0, gt=0, le=60)
    signals: tuple[SignalSpec, ...] = Field(min_length=1)
    iso: IsoSettings | None = None
    sensitivity: Literal["low", "normal", "high"] = "normal"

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
        if self.iso and not any(signal.shows_velocity for signal in self.signals):
            raise ValueError(
                "`iso` needs a vibration signal in g or m/s2, at 2500 Hz or more; "
                "calibrate the sensor, or leave `iso` out"
            )
        return self

    @property
    def components(self) -> list[Component]:
        signals = tuple(signal.name for signal in self.signals)
        bearings = [
            Component(b.name or "", "bearing", signals, b.fault_orders) for b in self.bearing
        ]
        return [*bearings, Component(MOTOR_SHAFT, "shaft", signals, {})]

    @property
    def layout(self) -> "Layout":
        return Layout(self.signals, self.window_s)

    def signals_of(self, kind: SignalKind) -> tuple[SignalSpec, ...]:
        return tuple(signal for signal in self.signals if signal.kind == kind)
