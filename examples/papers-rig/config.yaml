# Two axes of a LIS3L02AS4 and one phase through an L08P050D15, wired as in docs/hardware.md.
id: motor-1
machine: machine.yaml
# model: motor-1.spall
state_dir: /var/lib/spallwatch

# From the rating plate. The supply frequency is read from the current.
speed: {from: current, rated_rpm: 3450, rated_hz: 60}

source:
  type: ads7841
  device: /dev/spidev0.0
  vref_volts: 3.3
  inputs:
    vib_x: {channel: 0, volts_per_unit: 0.22, zero_volts: 1.65}  # the 6 g range
    vib_y: {channel: 1, volts_per_unit: 0.22, zero_volts: 1.65}
    current: {channel: 2, volts_per_unit: 0.03, zero_volts: 1.65}  # 80 mV/A, scaled by 0.375

mqtt:
  host: broker.example  # TLS on port 8883, unless you add `tls: false`
  # username: motor-1
  # password_file: mqtt-password
