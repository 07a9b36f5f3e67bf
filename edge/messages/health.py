"""The health message and the component messages. Their keys and types never vary."""

from typing import Any, Self, get_args

from edge.diagnosis.states import TOP_LEVEL, State
from edge.diagnosis.verdict.growth import Trend
from edge.diagnosis.wording.reasons import joined
from edge.messages.fields import (
    SCHEMA_VERSION,
    Content,
    Envelope,
    Message,
    described,
    fields_of,
    optional,
)
from edge.window import DeviceStatus

CANNOT_START = "the agent cannot start"  # begins the `reason` of the one message that it sends
# These keep their value through stops and sensor faults, so SCADA alarms on them.
HELD_CODES = (
    "bearing_state_code",
    "bearing_fault_code",
    "machine_state_code",
    "machine_fault_code",
)
ACKNOWLEDGEMENT = ("acknowledged", "acknowledged_by", "acknowledged_note")
HELD = [0, 1, 2, None]
PERCENT: dict[str, Any] = {"minimum": 0, "maximum": 100}


class Health(Content):
    state_code: int = described("The code of `state`", enum=[each.code for each in State])
    state: State | str = described(
        "The state of the bearings, or why they are not assessed", enum=list(State)
    )
    reason: str = described("One sentence that gives the evidence for the state")
    device_status: DeviceStatus | int = described(
        "The condition of the monitor itself, as in NAMUR NE 107", enum=list(DeviceStatus)
    )
    fault: str | None = optional("The damaged part; null while the bearings are not assessed")
    fault_code: int | None = optional("The code of `fault`", minimum=0)
    bearing_state_code: int | None = optional(
        "The last assessed state, held through stops and sensor faults", enum=HELD
    )
    bearing_fault_code: int | None = optional(
        "The last assessed fault, held through stops and sensor faults", minimum=0
    )
    bearing: str | None = optional("The name of the damaged bearing, if it can be identified")
    machine_state_code: int | None = optional(
        "The held state of the machine, apart from its bearings", enum=HELD
    )
    machine_fault: str | None = optional("The held fault of the machine, apart from its bearings")
    machine_fault_code: int | None = optional("The code of `machine_fault`", minimum=0)
    trend: str | None = optional(
        "`steady`, `worsening` or `worsening_fast`; null at first", enum=[*get_args(Trend), None]
    )
    advice: str | None = optional("One sentence that says what to do, and how soon")
    acknowledged: int | None = optional(
        "1 while every warning and alarm is acknowledged, else 0", enum=[0, 1, None]
    )
    acknowledged_by: str | None = optional("Who acknowledged the most urgent warning or alarm")
    acknowledged_note: str | None = optional("The note that they gave")
    since_ts: int | None = optional("When the held state began; a restart does not change it", "ms")
    judged_ts: int | None = optional("When a window was last assessed", "ms")
    line_order: float | None = optional(
        "The frequency of the peaks behind a warning or alarm, in multiples of shaft speed",
        minimum=0,
    )
    severity: float | None = optional(
        "The size of the damage from a trained model, in the manifest's unit"
    )
    severity_level: int | None = optional(
        "0 healthy, 1 and 2 warning, 3 to 5 alarm", minimum=0, maximum=TOP_LEVEL
    )
    health_index: float | None = optional("100 at the baseline, falling to 0", **PERCENT)
    health_index_per_day: float | None = optional(
        "The change in `health_index` for each day of running", "1/d"
    )
    model_fault: str | None = optional("The model's most likely class for this window")
    model_confidence: float | None = optional(
        "The probability that the model gives to that class", minimum=0, maximum=1
    )
    model_severity: float | None = optional(
        "The size of the damage that the model gives for that class"
    )
    novelty: float | None = optional("Above 1, the window is unlike the model's training data")
    learning_percent: float | None = optional(
        "Progress in learning the first baseline", "%", **PERCENT
    )
    baseline_provisional: int | None = optional(
        "1 while the baseline is still being refined, then 0", enum=[0, 1, None]
    )
    rpm: float | None = optional("Shaft speed", "rpm")
    vibration_rms_g: float | None = optional(
        "RMS of the strongest calibrated vibration signal", "g"
    )
    vibration_rms_raw: float | None = optional("RMS of the strongest uncalibrated vibration signal")
    kurtosis: float | None = optional(
        "The highest kurtosis of the vibration signals; 3 for random noise"
    )
    current_rms_a: float | None = optional("RMS of the largest calibrated current", "A")
    temperature_c: float | None = optional("The highest temperature signal", "°C")
    rise_db: float | None = optional("Broadband vibration over the baseline", "dB")
    outer_race_db: float | None = optional("Outer-race defect peaks over the baseline", "dB")
    inner_race_db: float | None = optional("Inner-race defect peaks over the baseline", "dB")
    ball_db: float | None = optional("Ball defect peaks over the baseline", "dB")
    cage_db: float | None = optional("Cage defect peaks over the baseline", "dB")
    imbalance_db: float | None = optional("Vibration at shaft speed over the baseline", "dB")
    misalignment_db: float | None = optional(
        "Vibration at 2 and 3 times shaft speed over the baseline", "dB"
    )
    velocity_mm_s: float | None = optional("RMS velocity as in ISO 20816", "mm/s")
    iso_zone: str | None = optional("ISO 20816 zone, A to D", enum=[*"ABCD", None])
    iso_zone_code: int | None = optional("1 for zone A to 4 for zone D", enum=[1, 2, 3, 4, None])

    def needing_attention(self, notice: str | None) -> Self:
        """Adds a notice, and asks for maintenance unless the status already reports a problem."""
        status = self.device_status or DeviceStatus.MAINTENANCE_REQUIRED
        return self.model_copy(
            update={"reason": joined(self.reason, notice), "device_status": status}
        )


class HealthMessage(Health, Envelope):
    pass


class SensorLevels(Content):
    signal: str = described("The signal's name")
    unit: str = described("The unit of `rms`")
    rms: float | None = optional("The signal's RMS")
    kurtosis: float | None = optional("The signal's kurtosis; 3 for random noise")
    velocity_mm_s: float | None = optional("RMS velocity as in ISO 20816", "mm/s")
    iso_zone: str | None = optional("ISO 20816 zone, A to D")
    rise_db: float | None = optional("Broadband vibration over the baseline", "dB")


class ComponentHealth(Content):
    name: str = described("The component's name in the machine file")
    kind: str = described("`bearing`, `shaft`, or `housing` for a temperature")
    state: State | str = described("The component's state, or why it is not assessed")
    state_code: int = described("The code of `state`")
    held_state_code: int | None = optional("Its last assessed state, 0 to 2")
    fault: str | None = optional("Its last assessed fault")
    fault_code: int | None = optional(
        "The code of `fault`; for a shaft, as in `machine_fault_code`"
    )
    since_ts: int | None = optional("When the held state began", "ms")
    trend: str | None = optional("The component's trend, as in the health message")
    acknowledged: int | None = optional("1 while its warning or alarm is acknowledged, else 0")
    acknowledged_by: str | None = optional("Who acknowledged it")
    acknowledged_note: str | None = optional("The note that they gave")
    severity_level: int | None = optional("0 to 5; null while it is not assessed")
    line_order: float | None = optional(
        "The frequency of its fault's peaks, in multiples of shaft speed"
    )
    health_index: float | None = optional("100 to 0; null while it is not assessed")
    temperature_c: float | None = optional("A housing's temperature", "°C")
    levels: tuple[SensorLevels, ...] = ()  # for its signals; empty if the window failed


FIELDS = fields_of(HealthMessage)
LEVELS_INTERVAL_S = 60
_VERDICT_KEYS = (
    "clock_synced",
    *(f.name for f in fields_of(ComponentHealth) if f.kind is not float),
)


def health_message(
    health: Health, *, agent_id: str, boot_id: str, seq: int, ts: int, clock_synced: int
) -> Message:
    envelope = {"schema": SCHEMA_VERSION, "id": agent_id, "boot_id": boot_id, "seq": seq, "ts": ts}
    envelope["clock_synced"] = clock_synced
    return Envelope.model_validate(envelope).as_message() | health.as_message()


def component_message(component: ComponentHealth, health: Message) -> Message:
    """`health` is the same window's message."""
    return {"ts": health["ts"], "clock_synced": health["clock_synced"], **component.as_message()}


def is_due(component: Message, sent: Message | None, is_last: bool) -> bool:
    """A new state is sent at once. New levels wait for their interval, or for the agent to stop."""
    if sent is None or any(component[key] != sent[key] for key in _VERDICT_KEYS):
        return True
    apart_s = abs(component["ts"] - sent["ts"]) / 1000  # a clock may be set either way
    return component != sent if is_last else bool(apart_s >= LEVELS_INTERVAL_S)


def is_start_failure(health: Message) -> bool:
    """An agent that cannot start sends one message, a sensor fault, and may not know its alarm.

    A running agent's first message can look the same, but its second message then replaces it.
    """
    return health.get("seq") == 0 and health.get("state") == State.SENSOR_FAULT
