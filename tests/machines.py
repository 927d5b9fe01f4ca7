"""Machines that allow less than this one, made with a real seccomp filter as Docker makes them.

python tests/machines.py docker make demo
"""

import errno
import os
import sys
import time

import psutil
import pytest

from debugloop.agent.host.sandbox.inside import kernel, landlock
from debugloop.agent.host.sandbox.mechanism import Mechanism

NAMESPACES, LANDLOCK = Mechanism("namespaces", overlays=True), Mechanism("landlock", landlock.version())
REFUSED = {
    "docker": ["unshare"],
    "ubuntu": ["mount"],  # AppArmor grants a namespace, and no right within it.
    "no-seccomp": ["unshare", "seccomp"],
    "neither": ["unshare", "landlock_create_ruleset"],
}


def under(*mechanisms):
    """Runs a test once with each, in this process. The test must ask for the fixture `confined`."""
    names = [f"{each}{', overlaying' * each.overlays}" for each in mechanisms]
    return pytest.mark.parametrize("confined", mechanisms, ids=names, indirect=True)


def on(machine):
    """What goes before a command. `laptop` is a user who is not root, and may have namespaces."""
    if machine == "laptop":
        return ["unshare", "--map-user=1000", "--map-group=1000"] * (os.getuid() == 0)
    return [sys.executable, __file__, machine]


class Sleepers:
    """Finds our `sleep SECONDS` by that number, since a sandbox has process ids of its own."""

    def __init__(self):
        self.seconds = f"600.{os.getpid()}{time.monotonic_ns()}"

    def running(self):
        processes = psutil.process_iter(["cmdline"])
        return [each for each in processes if each.info["cmdline"] == ["sleep", self.seconds]]


if __name__ == "__main__":
    kernel.call("prctl", 38, 1, 0, 0, 0)
    rules = [(name, None, kernel.REFUSE + errno.EPERM) for name in REFUSED[sys.argv[1]]]
    kernel.install_filter(rules, kernel.ALLOW)
    os.execvp(sys.argv[2], sys.argv[2:])
