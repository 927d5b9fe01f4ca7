"""Measurements behind the figures in docs/. Run one as `python -m benchmarks.NAME`."""

import sys
from pathlib import Path

# The scripted server and the tiny projects are shared with the tests.
sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
