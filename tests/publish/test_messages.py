"""The message, and the documents that describe it."""

import json
import math
import re
import tomllib

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.diagnosis.states import FAULT_CODES, MACHINE_FAULT_CODES, State
from edge.messages.fields import fields_of, to_json
from edge.messages.health import FIELDS, ComponentHealth, Health, SensorLevels, health_message
from edge.mqtt.config import MqttConfig, SparkplugConfig
from edge.window import DeviceStatus
from harness.broker import wait_until
from harness.samples import INFO, ROOT, assert_fits_schema, full_health, health, publisher
from harness.schema import JSON_TYPES, schema_text


def on_the_wire(value):
    message = health_message(value, agent_id="pump", boot_id="b", seq=3, ts=4, clock_synced=True)
    return json.loads(to_json(message), parse_constant=pytest.fail)


def table(page, heading):
    section = (ROOT / "docs" / page).read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    lines = re.findall(r"^\| (`.*) \|$", section, re.MULTILINE)
    return [[cell.strip() for cell in line.split("|")] for line in lines]


def test_the_keys_are_those_of_health_and_the_envelope():
    message = on_the_wire(health(State.STOPPED, rpm=0))
    envelope = {"schema": 1, "id": "pump", "boot_id": "b", "seq": 3, "ts": 4, "clock_synced": 1}
    assert message == dict.fromkeys(Health.model_fields) | {
        **envelope,
        "state": "stopped",
        "state_code": 11,
        "reason": "as the baseline",
        "device_status": 0,
        "rpm": 0.0,
    }


@given(
    st.floats() | st.integers(-(10**9), 10**9) | st.floats(width=32).map(np.float32),
    st.booleans() | st.integers(0, 5).map(np.int64),
    st.text(st.characters()),
)
def test_types_are_fixed_and_nan_never_leaves(number, whole, text):
    given_as = {float: number, int: whole, str: text}
    message = on_the_wire(health(**{f.name: given_as[f.kind] for f in FIELDS if f.nullable}))
    for field in FIELDS:
        if field.kind is float and not math.isfinite(number):
            assert message[field.name] is None
        else:
            assert type(message[field.name]) is field.kind
    if math.isfinite(number):
        assert message["rpm"] == pytest.approx(float(number), rel=1e-5)


@pytest.mark.parametrize("value", [full_health(1), *map(health, State)])
def test_messages_fit_the_schema(value):
    assert_fits_schema(on_the_wire(value))


def test_the_schema_has_every_field_with_its_type():
    schema = json.loads((ROOT / "docs/health.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    assert set(schema["required"]) == set(schema["properties"])
    assert {name: rule["type"] for name, rule in schema["properties"].items()} == {
        f.name: [JSON_TYPES[f.kind], "null"] if f.nullable else JSON_TYPES[f.kind] for f in FIELDS
    }


def test_the_published_schema_is_the_models():
    assert (ROOT / "docs/health.schema.json").read_text() == schema_text()


def test_the_manual_has_every_field_and_code():
    assert table("messages.md", "Fields") == [
        [f"`{f.name}`", JSON_TYPES[f.kind] + " or null" * f.nullable, f.unit, f.meaning]
        for f in FIELDS
    ]
    assert [row[:3] for row in table("messages.md", "Codes") if row[1].isdigit()] == [
        *(["`state_code`", str(state.code), f"`{state}`"] for state in State),
        *(["`fault_code`", str(code), f"`{name}`"] for name, code in FAULT_CODES.items()),
        *(["`machine_fault_code`", str(c), f"`{n}`"] for n, c in MACHINE_FAULT_CODES.items()),
        *(["`device_status`", str(s.value), f"`{s.name.lower()}`"] for s in DeviceStatus),
    ]


def test_a_components_message_is_whole_and_as_documented():
    fields, level_fields = fields_of(ComponentHealth), fields_of(SensorLevels)
    assert {*(f.name for f in fields), "levels"} == ComponentHealth.model_fields.keys()
    assert {f.name for f in level_fields} == SensorLevels.model_fields.keys()
    assert table("messages.md", "`component/NAME`") == [
        [f"`{f.name}`", JSON_TYPES[f.kind] + " or null" * f.nullable, f.unit, f.meaning]
        for f in (*fields, *level_fields)
    ]


def test_the_manual_has_every_setting():
    settings = {*MqttConfig.model_fields, *(f"sparkplug.{k}" for k in SparkplugConfig.model_fields)}
    assert {row[0].strip("`") for row in table("mqtt.md", "Settings")} == settings - {"sparkplug"}


def test_info_is_as_documented_and_holds_no_nan(broker, subscriber, tmp_path):
    with publisher(broker, tmp_path) as agent:
        agent.set_info({"source": {"rate": math.nan, "drops": np.int64(2), "path": tmp_path}})
        wait_until(lambda: any("source" in info for info in subscriber.json(INFO)))
    info = subscriber.json(INFO)[-1]
    assert info.pop("source") == {"rate": None, "drops": 2, "path": str(tmp_path)}
    assert set(info) == {row[0].strip("`") for row in table("messages.md", "`info`")}


def test_the_telegraf_example_keeps_every_text_field():
    config = tomllib.loads((ROOT / "examples/scada/telegraf.conf").read_text())
    (consumer,) = config["inputs"]["mqtt_consumer"]
    kept = {*consumer["tag_keys"], *consumer["json_string_fields"]}
    assert kept == {field.name for field in FIELDS if field.kind is str}
