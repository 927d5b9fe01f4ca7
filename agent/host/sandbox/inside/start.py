"""Starting the command under the plan, staying to answer its gate, and ending as it ended."""

import _signal as signal  # type: ignore[import-not-found]  # `signal` takes a third of our start to import.
import _thread
import marshal
import os
import sys

from . import CANNOT_START, Rule, landlock, namespaces
from .gate import Gate
from .kernel import call, give_up_privileges

_ADOPT_ORPHANS, _DUMPABLE, _SHARE_HANDLES = 36, 4, 0x400


def main() -> None:
    """The arguments are the plan's folder and the command."""
    try:
        stage, *command = sys.argv[1:]
        with open(f"{stage}/plan", "rb") as file:
            plan = marshal.load(file)
        rules, abi, network, *_ = plan
        # A run that hangs is asked for its stacks with this, and `kill 0` reaches us too.
        for number in (signal.SIGABRT, signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: None)
        notes = os.open(f"{stage}/missed", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        gate = Gate(plan, notes)
        if abi:
            status = _supervise(command, gate, (rules, abi, network))
        else:
            status = _in_namespaces(command, gate, rules, stage, network)
    except OSError as error:
        os.write(2, os.fsencode(f"the sandbox cannot start: {error}\n"))
        os._exit(CANNOT_START)
    if status < 0:
        call("prctl", _DUMPABLE, 0, 0, 0, 0)
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status % 256)


def _in_namespaces(command: list[str], gate: Gate, rules: list[Rule], stage: str, network: bool) -> int:
    is_mapped = namespaces.enter(network)
    # The first process of a namespace cannot die of a signal of its own, so it says how the command ended.
    hear, say = os.pipe()
    if child := os.fork():
        os.close(say)
        ending = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return int(os.read(hear, 8) or ending)
    namespaces.View(rules, stage, is_mapped).become_root()
    os.write(say, b"%d" % _supervise(command, gate))
    os._exit(0)


def _become(command: list[str], variables: dict[bytes, bytes]) -> None:
    try:
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would too.
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(command[0], command, variables)
    except OSError as error:
        os.write(2, os.fsencode(f"{command[0]}: {error.strerror}\n"))
    finally:
        os._exit(127)


def _supervise(command: list[str], gate: Gate, limits: tuple[list[Rule], int, bool] | None = None) -> int:
    call("prctl", _ADOPT_ORPHANS, 1, 0, 0, 0)
    with open("/proc/self/environ", "rb") as file:  # Python has added a locale to its own.
        variables = dict(each.partition(b"=")[::2] for each in file.read().split(b"\0") if each)
    hear, say = os.pipe()
    # Until it becomes the command, the child shares our handles, so the gate that it makes is ours too.
    if not (child := call("clone", _SHARE_HANDLES | signal.SIGCHLD, 0, 0, 0, 0)):
        give_up_privileges()
        if limits:
            landlock.restrict(*limits)
        if (listener := gate.install()) is not None:
            os.write(say, b"%d" % listener)
        _become(command, variables)
    _thread.start_new_thread(lambda: gate.serve(int(os.read(hear, 16))), ())
    while (ended := os.wait())[0] != child:
        continue
    return os.waitstatus_to_exitcode(ended[1])
