"""Machines that allow less than this one, made with a real seccomp filter as Docker makes them.

python tests/machines.py docker make demo
"""

import errno
import os
import sys

from debugloop.agent.host.sandbox.inside import kernel

REFUSED = {
    "docker": ["unshare"],
    "ubuntu": ["mount"],  # AppArmor grants a namespace, and no right within it.
    "no-seccomp": ["unshare", "seccomp"],
    "neither": ["unshare", "landlock_create_ruleset"],
}


def on(machine):
    """What goes before a command. `laptop` is a user who is not root, and may have namespaces."""
    if machine == "laptop":
        return ["unshare", "--map-user=1000", "--map-group=1000"] * (os.getuid() == 0)
    return [sys.executable, __file__, machine]


if __name__ == "__main__":
    kernel.call("prctl", 38, 1, 0, 0, 0)
    rules = [(name, None, kernel.REFUSE + errno.EPERM) for name in REFUSED[sys.argv[1]]]
    kernel.install_filter(rules, kernel.ALLOW)
    os.execvp(sys.argv[2], sys.argv[2:])
