# One ADXL1002 with a gain of 5, behind a fourth-order low-pass filter at 10 kHz.
id: pump-7
machine: machine.yaml
# model: pump-7.spall
state_dir: /var/lib/spallwatch

# Straight on the mains. On a drive that publishes its speed:
# speed: {from: mqtt, topic: plant/pump-7/drive, key: rpm}
speed: {rpm: 1475}

source:
  type: ads7841
  device: /dev/spidev0.0
  vref_volts: 3.3
  inputs:
    vibration: {channel: 0, volts_per_unit: 0.13, zero_volts: 1.65}  # 12 g either way

mqtt:
  host: broker.example  # TLS on port 8883, unless you add `tls: false`
  # username: pump-7
  # password_file: mqtt-password
