import os
import signal
import subprocess
from contextlib import suppress

import pytest

from harness import rig
from harness.broker import HOST, PATIENCE_S, wait_until
from harness.served import Served


def test_the_demo_serves_failing_motors_until_ctrl_c():
    command = [*rig.SPALLWATCH, "demo", "--fleet", "--listen", f"{HOST}:0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as demo:
        try:
            assert "SIMULATED" in demo.stdout.readline()
            url = next(line for line in demo.stdout if "http://" in line).split()[-1]

            def has_failed():
                return Served(demo, url).rows().get("feed-pump", {}).get("bearing_fault")

            wait_until(has_failed, "a failing motor")
            os.killpg(demo.pid, signal.SIGINT)
            assert "Traceback" not in demo.communicate(timeout=PATIENCE_S)[1]
            assert demo.returncode == 0
            with pytest.raises(ProcessLookupError):
                os.killpg(demo.pid, 0)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(demo.pid, signal.SIGKILL)
