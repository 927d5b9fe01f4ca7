"""Machines that allow less than this one, made with a real seccomp filter as Docker makes them.

python tests/machines.py docker make demo
"""

import errno
import os
import sys
import time

import psutil
import pytest
from needs import has

from debugloop.agent.host.sandbox.inside import kernel, landlock
from debugloop.agent.host.sandbox.mechanism import Mechanism

NAMESPACES = Mechanism("namespaces", overlays=True)
LANDLOCK = Mechanism("landlock", landlock.version() if has("Landlock") else 0)
REFUSED = {
    "docker": ["unshare"],
    "ubuntu": ["mount"],  # AppArmor grants a namespace, and no right within it.
    "no-seccomp": ["unshare", "seccomp"],
    "neither": ["unshare", "landlock_create_ruleset"],
}


def under(*mechanisms, in_matrix=()):
    """Runs a test once with each, in this process. The test must ask for the fixture `confined`."""
    cases = [*mechanisms, *(pytest.param(each, marks=pytest.mark.matrix) for each in in_matrix)]
    return pytest.mark.parametrize(
        "confined", cases, ids=lambda each: f"{each}{', overlaying' * each.overlays}", indirect=True
    )


def become(machine):
    """Refuses this process, and all that it starts, what that machine would."""
    kernel.call("prctl", 38, 1, 0, 0, 0)
    rules = [(name, None, kernel.REFUSE + errno.EPERM) for name in REFUSED[machine]]
    kernel.install_filter(rules, kernel.ALLOW)


class Sleepers:
    """Finds our `sleep SECONDS` by that number, since a sandbox has process ids of its own."""

    def __init__(self):
        self.seconds = f"600.{os.getpid()}{time.monotonic_ns()}"

    def running(self):
        processes = psutil.process_iter(["cmdline"])
        return [each for each in processes if each.info["cmdline"] == ["sleep", self.seconds]]


if __name__ == "__main__":
    become(sys.argv[1])
    os.execvp(sys.argv[2], sys.argv[2:])
