"""Telling that a test ran out of memory, from how its process ended and what its runtime said."""

import re
import signal

from ..domain.results import Failure
from ..host.phrases import say

_SIGNS = re.compile(
    r"""(?mx) JavaScript\ heap\ out\ of\ memory | ERR_WORKER_OUT_OF_MEMORY
    | ^(?:fatal\ error:\ )?(?:runtime:\ )?(?:out\ of\ memory|cannot\ allocate\ memory)
    | memory\ allocation\ of\ \d+\ bytes\ failed
    # The kernel kills without a word. Of a worker, xdist and Vitest tell only that it is gone.
    | signal=SIGKILL | signal:\ (?:killed|9,\ SIGKILL)
    | node\ down:\ Not\ properly\ terminated | Error:\ Worker\ exited\ unexpectedly"""
)
_KILLED = -signal.SIGKILL, 128 + signal.SIGKILL


def memory_as_cause(output: str, status: int | None = None) -> str:
    """The message for a process that ended halfway; empty if nothing points to memory.

    It is the same for every sign, since which one shows may differ between two runs.
    """
    return say("dies_for_memory") if status in _KILLED or _SIGNS.search(output) else ""


def name_memory(failure: Failure) -> None:
    """For a failure that a runner reported. Python's error for it comes with no message."""
    if failure.type == "MemoryError":
        failure.message = failure.message or say("out_of_memory")
    elif failure.kind == "crash":
        failure.message = memory_as_cause(f"{failure.message}\n{failure.text}") or failure.message
