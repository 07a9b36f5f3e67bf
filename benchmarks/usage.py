"""What one `spallwatch` command costs."""

import json
import subprocess
import sys
from typing import NamedTuple

# Linux starts a child's peak memory at its parent's, so a small process stands between.
BETWEEN = """
import resource, subprocess, sys, time
started_s = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print([time.perf_counter() - started_s, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6])
"""


class Usage(NamedTuple):
    took_s: float
    cpu_s: float
    peak_mb: float  # of its largest process


def usage_of(*arguments, env=None):
    command = [
        sys.executable,
        "-c",
        BETWEEN,
        sys.executable,
        "-m",
        "spallwatch",
        *map(str, arguments),
    ]
    return Usage(*json.loads(subprocess.check_output(command, env=env)))
