"""Copied to where Python finds it as `sitecustomize`: unittest has no other way in that needs no flag."""

import os
import sys
from importlib import import_module

if sys.version_info[:2] >= (3, 9) and "DEBUGLOOP_PLAN" in os.environ:
    import_module("debugloop_plugin.suites").install()

# The interpreter may have a sitecustomize of its own, which this one hides.
_ours, _path = sys.modules.pop(__name__), sys.path[:]
_here = os.path.dirname(__file__)  # noqa: PTH120
sys.path[:] = [entry for entry in _path if entry != _here]
try:
    import_module(__name__)
except ImportError:
    sys.modules[__name__] = _ours
finally:
    sys.path[:] = _path + [entry for entry in sys.path if entry not in _path]
