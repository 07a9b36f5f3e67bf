# A four-pole pump motor. The sensor sits on the drive end, and hears both bearings.
name: pump-7
bearing:
  - {name: drive end, model: "6205"}
  - {name: fan end, model: "6203"}
window_s: 1.0
signals:
  # Its band reaches 9.6 kHz, where early damage rings the housing.
  - {name: vibration, kind: vibration, unit: g, sample_rate_hz: 24000}
