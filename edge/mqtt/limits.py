"""What an MQTT 5 broker says that it does not take."""

from typing import Any, NamedTuple

MAX_IN_FLIGHT = 40
LARGEST_PACKET_BYTES = {"json": 4096, "sparkplug": 12288}  # `info` and a birth, with room to spare
_FRAME_BYTES = 10  # of a PUBLISH, besides its topic and payload


class Limits(NamedTuple):
    retain: bool = True
    qos: int = 1
    packet_bytes: int = 2**28
    in_flight: int = MAX_IN_FLIGHT

    def as_announced(self, properties: Any) -> "Limits":
        return Limits(
            bool(getattr(properties, "RetainAvailable", self.retain)),
            min(self.qos, getattr(properties, "MaximumQoS", self.qos)),
            getattr(properties, "MaximumPacketSize", self.packet_bytes),
            min(self.in_flight, getattr(properties, "ReceiveMaximum", self.in_flight)),
        )

    def after_refusal(self, reason: str) -> "Limits":
        """A broker refuses a will that breaks a limit before it has said what its limits are."""
        return self._replace(
            retain=self.retain and reason != "Retain not supported",
            qos=0 if reason == "QoS not supported" else self.qos,
        )

    def room_bytes(self, topic: str) -> int:
        return self.packet_bytes - len(topic.encode()) - _FRAME_BYTES

    def problem(self, wire_format: str) -> str | None:
        """What the agent cannot do here that its consumers count on."""
        largest, problems = LARGEST_PACKET_BYTES[wire_format], []
        if not self.retain and wire_format == "json":
            problems.append("retains nothing, so a new subscriber gets no state, status or info")
        if not self.qos:
            problems.append("takes only QoS 0, so a consumer that is away misses messages")
        if self.packet_bytes < largest:
            problems.append(
                f"limits the packet size to {self.packet_bytes} bytes, "
                f"and the agent needs up to {largest}"
            )
        return f"the broker {'; it '.join(problems)}" if problems else None
