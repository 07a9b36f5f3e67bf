"""The `source` section of the agent's config."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from edge.settings import FilePath, Settings
from edge.window import FloatArray
from firmware_interface.ads7841 import MOST_MINUS_VOLTS, Input
from firmware_interface.emulated_board import BoardName, Fault


class ReplayConfig(Settings):
    type: Literal["replay"]
    manifest: FilePath
    pace: PositiveFloat = 1


class InputConfig(Settings):
    channel: int = Field(ge=0, le=3)
    differential: bool = False
    volts_per_unit: PositiveFloat
    zero_volts: float = Field(ge=0)

    @property
    def adc_input(self) -> Input:
        return Input(self.channel, self.differential)

    def volts(self, samples: FloatArray) -> FloatArray:
        """A signal as it is at the ADC's pin."""
        return self.zero_volts + self.volts_per_unit * samples


class FaultConfig(Settings):
    kind: Fault | Literal["lost_bias", "hum", "drop_out"]
    from_window: NonNegativeInt = 0
    windows: PositiveInt | None = None  # None: to the end

    def is_on(self, window: int) -> bool:
        since = window - self.from_window
        return since >= 0 and (self.windows is None or since < self.windows)


class EmulatorConfig(Settings):
    board: BoardName = "pi4"
    clocks_per_byte: float | None = Field(default=None, ge=8, le=10)  # None: the board's own
    bufsiz: PositiveInt = 65_536
    faults: tuple[FaultConfig, ...] = ()


class AdcConfig(Settings):
    type: Literal["ads7841"]
    device: FilePath = Path("/dev/spidev0.0")
    vref_volts: float = Field(default=3.3, ge=0.1, le=5.25)
    inputs: dict[str, InputConfig] = Field(min_length=1)
    emulate: FilePath | None = None
    emulator: EmulatorConfig = EmulatorConfig()
    pace: PositiveFloat = 1

    @model_validator(mode="after")
    def _is_real_or_emulated(self) -> Self:
        if self.emulate and "device" in self.model_fields_set:
            raise ValueError("give `device` or `emulate`, not both")
        if not self.emulate and (stray := self.model_fields_set & {"pace", "emulator"}):
            raise ValueError(f"`{min(stray)}` needs `emulate`; a real device cannot use it")
        return self

    @model_validator(mode="after")
    def _can_be_wired(self) -> Self:
        pins = Counter(pin for each in self.inputs.values() for pin in each.adc_input.pins)
        pin, uses = pins.most_common(1)[0]
        if uses > 1:
            raise ValueError(
                f"two inputs use channel {pin}; give each its own "
                "(a differential input takes both 0 and 1, or both 2 and 3)"
            )
        for name, each in self.inputs.items():
            if each.zero_volts >= self.vref_volts:
                raise ValueError(
                    f"zero_volts of {name} is not below vref_volts ({self.vref_volts:g}); "
                    "give the volts at the ADC's pin for a signal of zero"
                )
            if each.differential and each.zero_volts == 0:
                raise ValueError(
                    f"zero_volts of {name} is 0, but a differential pair reads nothing below 0; "
                    f"hold its minus input under {MOST_MINUS_VOLTS:g} V, bias its plus input "
                    "above that, and give the difference"
                )
        return self


SourceConfig = Annotated[ReplayConfig | AdcConfig, Field(discriminator="type")]
