"""The peak memory of this process."""

import re
from pathlib import Path


def peak_megabytes() -> float:
    """From /proc, since the peak that getrusage gives starts from the parent's."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
