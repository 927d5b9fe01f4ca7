"""Running one command so that its output is bounded and none of its processes outlives it, or us."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from ..errors import CancelledError
from .settings import VARIABLE_PREFIX, Settings

MARK = "DEBUGLOOP_RUN"
"""Every process of a run inherits this variable, which finds those that leave the process group."""

HEAD_BYTES = 128 * 1024
TAIL_BYTES = 384 * 1024

# We hold the only writing end of the shell's input. However we die, the read returns and the group is killed.
_LIFELINE = 'exec 3<&0 </dev/null; ( (read _ <&3; kill -s KILL 0) >/dev/null 2>&1 & ); exec "$@" 3<&-'
_CHECK_SECONDS = 0.1
_STACK_SECONDS = 0.3

_MODEL_KEYS = frozenset(
    f"{provider}_API_KEY"
    for provider in (
        *("ANTHROPIC", "AZURE_OPENAI", "COHERE", "DEEPSEEK", "FIREWORKS", "GEMINI", "GROQ", "LANGCHAIN"),
        *("LANGSMITH", "MISTRAL", "OLLAMA", "OPENAI", "OPENROUTER", "TOGETHER", "XAI"),
        *("AZURE", "AZURE_AI", "CEREBRAS", "CO", "DASHSCOPE", "GOOGLE", "MOONSHOT", "NVIDIA", "PERPLEXITY"),
    )
) | {
    "AZURE_OPENAI_AD_TOKEN",
    "OPENAI_ADMIN_KEY",
    "OPENAI_CUSTOM_HEADERS",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_ADMIN_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
}
_FORGE_KEYS = (
    *("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    *("ACTIONS_RUNTIME_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"),
    *("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "GLAB_TOKEN", "OAUTH_TOKEN", "CI_JOB_TOKEN"),
)
# These are a model's keys only when the caller brings a chat model, which may be on Bedrock or Vertex.
_CLOUD_KEYS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "GOOGLE_APPLICATION_CREDENTIALS",
)
# Under a git hook the first aim the tests' git at the user's repository; the rest describe a run around us.
_NOT_OURS_TO_PASS = (
    *("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"),
    *("PYTEST_CURRENT_TEST", "PYTEST_XDIST_WORKER", "PYTEST_XDIST_TESTRUNUID", VARIABLE_PREFIX),
    *("MAKEFLAGS", "MAKELEVEL", "MFLAGS"),
    *("LANGCHAIN_TRACING", "LANGCHAIN_HANDLER"),
)


@dataclass(frozen=True)
class Blocked:
    """What the sandbox kept a command from. Hidden files are known only if it was watched."""

    services: set[str] = field(default_factory=set)
    """The addresses and sockets of this machine's."""
    network: set[str] = field(default_factory=set)
    hidden: set[Path] = field(default_factory=set)
    read_only: set[Path] = field(default_factory=set)


@dataclass(frozen=True)
class Execution:
    status: int | None
    """None if we ended it for taking too long; negative if a signal did."""
    output: str
    """Standard output and error together; of a long one, the start and the end."""
    started: float
    ended: float
    blocked: Blocked = field(default_factory=Blocked)

    @property
    def seconds(self) -> float:
        return self.ended - self.started


def execute(
    arguments: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    mark: Path,
    overdue: Callable[[], bool],
    cancel: threading.Event,
) -> Execution:
    """Run until the command exits or `overdue()`. `mark` is a path in the scratch folder, one per run."""
    started = time.monotonic()
    process = subprocess.Popen(
        ["/bin/sh", "-c", _LIFELINE, "sh", *arguments],
        cwd=folder,
        env={**environment, MARK: str(mark)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdin and process.stdout
    reader = _OutputReader(os.dup(process.stdout.fileno()))
    process.stdout.close()
    waiter = threading.Thread(target=process.wait, daemon=True)
    try:
        reader.start()
        waiter.start()
        while waiter.is_alive() and not overdue():
            if cancel.is_set():
                raise CancelledError("stopped on request")
            waiter.join(_CHECK_SECONDS)
        status, ended = process.returncode, time.monotonic()
        if status is None:
            _ask_for_stacks(process.pid)
    finally:
        # Children that left the group and cleared their variables can be found only while their parent lives.
        family = _family(process.pid) if process.returncode is None else []
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        _send(signal.SIGKILL, family)
        end_strays(mark)
        process.stdin.close()
        process.wait()
    reader.join(1)
    return Execution(status, reader.text(), started, ended)


def end_strays(scratch: Path) -> None:
    """End the test processes of every run whose mark lies in this folder."""
    ended: set[int] = set()
    # More than one round, since a process may fork while we look.
    for _ in range(10):
        strays = [process for process in _marked(scratch) if process.pid not in ended]
        if not strays:
            return
        _send(signal.SIGKILL, strays)
        ended.update(process.pid for process in strays)


def _marked(scratch: Path) -> Iterator[psutil.Process]:
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            mark = process.environ().get(MARK)
            if mark and pid != os.getpid() and Path(mark).is_relative_to(scratch):
                yield process


def _family(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        return [parent, *parent.children(recursive=True)]
    return []


def _send(number: signal.Signals, processes: Sequence[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def _ask_for_stacks(pid: int) -> None:
    """Our plugin answers SIGURG in a file. Any other Python, or Go test, answers in its output, and dies."""
    family = _family(pid)
    _send(signal.SIGURG, family)
    time.sleep(_STACK_SECONDS)
    pythons, go_tests = [], []
    for process in family:
        with suppress(psutil.Error):
            if Path(process.exe()).name.startswith("python"):
                if hasattr(process, "rlimit"):
                    process.rlimit(psutil.RLIMIT_CORE, (0, 0))
                pythons.append(process)
            elif process.exe().endswith(".test"):
                go_tests.append(process)
    _send(signal.SIGQUIT, go_tests)
    _send(signal.SIGABRT, pythons)
    time.sleep(_STACK_SECONDS if pythons or go_tests else 0)


class _OutputReader(threading.Thread):
    """Drains a pipe, keeping its first and last bytes."""

    def __init__(self, pipe: int) -> None:
        super().__init__(daemon=True)
        self._pipe = pipe
        self._kept = bytearray()
        self._total = 0

    def run(self) -> None:
        with os.fdopen(self._pipe, "rb", buffering=0) as pipe:
            while chunk := pipe.read(2**16):
                self._total += len(chunk)
                self._kept += chunk
                if len(self._kept) > HEAD_BYTES + 4 * TAIL_BYTES:
                    del self._kept[HEAD_BYTES:-TAIL_BYTES]

    def text(self) -> str:
        kept = bytes(self._kept)
        if self._total > HEAD_BYTES + TAIL_BYTES:
            # Whole lines only: half of a secret would escape masking.
            head = kept[:HEAD_BYTES].rpartition(b"\n")[0]
            tail = kept[-TAIL_BYTES:].partition(b"\n")[2]
            kept = b"%s\n[... %d bytes left out ...]\n%s" % (head, self._total - len(head) - len(tail), tail)
        return kept.decode(errors="replace")


def inheritable(settings: Settings) -> dict[str, str]:
    """Our variables, without the keys to models and forges under any name, unless the user passes them on."""
    keys = {
        *_MODEL_KEYS,
        *_FORGE_KEYS,
        settings.api_key_env,
        *(_CLOUD_KEYS if settings.provider == "langchain" else ()),
    }
    secrets = {value for name in keys if len(value := os.environ.get(name, "")) >= 16}
    return {
        name: value
        for name, value in os.environ.items()
        if name in settings.pass_env
        or not (
            name in keys or any(secret in value for secret in secrets) or name.startswith(_NOT_OURS_TO_PASS)
        )
    }
