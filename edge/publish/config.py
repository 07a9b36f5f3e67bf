"""The `mqtt` section of the agent's config."""

from edge.settings import Settings


class MqttConfig(Settings):
    host: str = "localhost"
    port: int = 1883
