"""Where the shaft speed comes from."""

from pydantic import PositiveFloat

from edge.settings import Settings


class SpeedConfig(Settings):
    rpm: PositiveFloat
