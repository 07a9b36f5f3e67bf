# Spallwatch for Debian's prometheus-mqtt-exporter. Copy it to /etc/prometheus/mqtt-exporter.yaml.
mqtt:
  server: tcp://localhost:1883  # in clear, so run it beside the broker
  user: prometheus  # set MQTT2PROM_MQTT_PASSWORD in /etc/default/prometheus-mqtt-exporter
  # Not `history`: the exporter would show an old value as the present one.
  topic_path: spallwatch/+/health
  device_id_regex: "spallwatch/(?P<deviceid>[^/]+)/health"
  qos: 0
cache:
  # A value that turns null, or whose agent falls silent, is gone after this. Allow 5 windows.
  timeout: 5s
metrics:
  - {prom_name: spallwatch_state_code, mqtt_name: state_code, type: gauge, help: Only 0 means healthy bearings}
  - {prom_name: spallwatch_bearing_state_code, mqtt_name: bearing_state_code, type: gauge, help: The last judged state}
  - {prom_name: spallwatch_bearing_fault_code, mqtt_name: bearing_fault_code, type: gauge, help: The last judged fault}
  - {prom_name: spallwatch_machine_state_code, mqtt_name: machine_state_code, type: gauge, help: The held state of all that is not a bearing}
  - {prom_name: spallwatch_machine_fault_code, mqtt_name: machine_fault_code, type: gauge, help: The held fault of the machine}
  - {prom_name: spallwatch_acknowledged, mqtt_name: acknowledged, type: gauge, help: 1 while every warning and alarm is acknowledged}
  - {prom_name: spallwatch_device_status, mqtt_name: device_status, type: gauge, help: The instrument as NAMUR NE 107}
  - {prom_name: spallwatch_health_index, mqtt_name: health_index, type: gauge, help: 100 at the baseline}
  - {prom_name: spallwatch_rpm, mqtt_name: rpm, type: gauge, help: Shaft speed}
  - {prom_name: spallwatch_vibration_rms_g, mqtt_name: vibration_rms_g, type: gauge, help: RMS acceleration}
  - {prom_name: spallwatch_velocity_mm_s, mqtt_name: velocity_mm_s, type: gauge, help: RMS velocity as in ISO 20816}
