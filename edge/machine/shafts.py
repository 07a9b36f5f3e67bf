"""A shaft that the motor drives."""

from pydantic import Field

from edge.settings import Settings

BELT_SLIP = 0.02  # a V-belt in fair order loses 1 to 2 %


class Shaft(Settings):
    name: str = Field(min_length=1)
    ratio: float = Field(ge=0.01, le=100)  # its turns for one of the motor's
    vanes: int | None = Field(default=None, ge=1)
    teeth: int | None = Field(default=None, ge=1)

    @property
    def is_coupled(self) -> bool:
        """It turns as one with the motor's."""
        return self.ratio == 1

    @property
    def slip(self) -> float:
        """How far off its ratio may be. Couplings and gears do not slip."""
        return 0 if self.is_coupled or self.teeth else BELT_SLIP

    @property
    def passes(self) -> list[int]:
        """In each of its turns."""
        return [count for count in (self.vanes, self.teeth) if count]
