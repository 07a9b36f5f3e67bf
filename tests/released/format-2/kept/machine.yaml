name: motor
bearing:
- model: '6205'
  signals: []
shafts: []
window_s: 1.0
signals:
- name: x
  kind: vibration
  unit: g
  sample_rate_hz: 8000.0
sensitivity: normal
