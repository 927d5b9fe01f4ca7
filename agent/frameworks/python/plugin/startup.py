"""Copied to where Python finds it as `sitecustomize`: the way into unittest and a test's child processes."""

import os
import sys
from importlib import import_module

_is_recent = sys.version_info[:2] >= (3, 9)
_is_wanted = "DEBUGLOOP_UNITTEST" in os.environ and "DEBUGLOOP_UNHOOKED" not in os.environ
try:
    if _is_recent and _is_wanted and "DEBUGLOOP_PLAN" in os.environ:
        import_module("debugloop_plugin.suites").install()
    if _is_recent and "DEBUGLOOP_CHILD" in os.environ:
        import_module("debugloop_plugin.marks").trace_child()
except Exception:
    pass  # On a Python that they do not fit, the tests run unwatched.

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
