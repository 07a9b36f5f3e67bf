"""A bearing's fault orders: multiples of shaft speed at which its defects strike."""

import math
from typing import Self

from pydantic import Field, PositiveFloat, model_validator

from edge.settings import Settings


class Orders(Settings):
    bpfo: PositiveFloat
    bpfi: PositiveFloat
    bsf: PositiveFloat
    ftf: PositiveFloat

    def by_fault(self) -> dict[str, float]:
        # A ball's defect strikes both races in each spin.
        return {
            "outer_race": self.bpfo,
            "inner_race": self.bpfi,
            "ball": 2 * self.bsf,
            "cage": self.ftf,
        }


class Geometry(Settings):
    elements: int = Field(ge=3)
    element_mm: PositiveFloat
    pitch_mm: PositiveFloat
    contact_deg: float = Field(default=0, ge=0, le=90)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.element_mm >= self.pitch_mm:
            raise ValueError("element_mm must be smaller than pitch_mm")
        return self

    def orders(self) -> Orders:
        ratio = self.element_mm / self.pitch_mm * math.cos(math.radians(self.contact_deg))
        return Orders(
            bpfo=self.elements * (1 - ratio) / 2,
            bpfi=self.elements * (1 + ratio) / 2,
            bsf=self.pitch_mm / self.element_mm * (1 - ratio**2) / 2,
            ftf=(1 - ratio) / 2,
        )


# SKF bearings, from the Case Western Reserve University Bearing Data Center.
CATALOGUE = {
    "6203": Orders(bpfo=3.053, bpfi=4.947, bsf=1.994, ftf=0.3816),
    "6205": Orders(bpfo=3.585, bpfi=5.415, bsf=2.357, ftf=0.3983),
}


class Bearing(Settings):
    name: str | None = None
    model: str | None = None
    geometry: Geometry | None = None
    orders: Orders | None = None

    @model_validator(mode="after")
    def _is_described_once(self) -> Self:
        if [self.model, self.geometry, self.orders].count(None) != 2:
            raise ValueError("give exactly one of model, geometry and orders")
        if self.model is not None and self.model not in CATALOGUE:
            raise ValueError(
                f"model {self.model} is not in the catalogue ({', '.join(CATALOGUE)}); "
                "give its geometry or orders instead"
            )
        return self

    @property
    def fault_orders(self) -> dict[str, float]:
        if self.geometry:
            return self.geometry.orders().by_fault()
        return (self.orders or CATALOGUE[str(self.model)]).by_fault()
