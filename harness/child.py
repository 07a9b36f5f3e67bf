"""A publisher in a process of its own, for tests to kill or to starve of disk."""

import itertools
import json
import resource
import sys
import time
from pathlib import Path

from edge.mqtt.config import MqttConfig
from edge.publish.publisher import Publisher
from harness.samples import full_health

if __name__ == "__main__":
    settings, state_dir, max_file_bytes = json.loads(sys.argv[1])
    if max_file_bytes >= 0:
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    with Publisher(MqttConfig(**settings), "pump", Path(state_dir)) as agent:
        for seq in itertools.count():
            agent.publish(full_health(seq), time.time_ns() // 1_000_000)
            print(seq, time.monotonic(), "google.protobuf" in sys.modules, flush=True)
            time.sleep(0.05)
