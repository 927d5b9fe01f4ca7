"""A whole fix on a tiny repository, with an instant right answer, against a bare pytest run of it."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from projects import DEBUGLOOP, Project
from scripted import ScriptedServer, analysis, conclusion, purpose_of
from shop import FILES, FIX

ROUNDS = 31
REPLIES = {"analyze": analysis(), "change": FIX, "conclude": conclusion()}


def timed(command: list[str], repo: Path, expected: int) -> tuple[float, float]:
    """Seconds, and the peak megabytes of the largest process."""
    # Both commands get a bytecode cache, as they do on a developer's machine.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=repo, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != expected:
        sys.exit(f"{command} did not exit with {expected}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    with (
        TemporaryDirectory() as scratch,
        ScriptedServer(lambda request: REPLIES[purpose_of(request)]) as server,
    ):
        repo = Project.create(Path(scratch, "shop"), FILES | {".gitignore": ".venv\n__pycache__\n"}).path
        # The project's own environment holds pytest alone, so that the bare run is as quick as it can be.
        python = str(repo / ".venv/bin/python")
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo / ".venv"], check=True)
        subprocess.run(
            [sys.executable, "-m", "pip", "--python", python, "install", "-q", "pytest"], check=True
        )
        fix = [DEBUGLOOP, "fix", "--base-url", server.url, "--model", "gpt-6-luna"]
        # Turn by turn, so that a change in the machine's pace weighs on all three alike.
        commands = ([python, "-m", "pytest"], 1), (fix, 0), ([*fix, "--no-sandbox"], 0)
        rounds = [[timed(command, repo, status) for command, status in commands] for _ in range(ROUNDS + 1)][
            1:
        ]
    bare, whole, unconfined = (median(each[side][0] for each in rounds) for side in range(3))
    print(f"bare pytest {bare:.2f} s, fix {whole:.2f} s: {whole / bare:.1f} times (medians of {ROUNDS})")
    print(f"with --no-sandbox {unconfined:.2f} s: the sandbox adds {whole / unconfined - 1:.1%}")
    print(f"peak memory {max(each[1][1] for each in rounds):.0f} MB")


if __name__ == "__main__":
    main()
