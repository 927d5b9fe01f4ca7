"""Where a command's time goes. As a program, `clock.py LOG ARGUMENT...` is debugloop, noting each run in LOG.

The project's own tests are the untraced runs of its command, from the sandbox's start to the end of the
process. All else is ours: start-up, the copy, ranking, and the runs that we trace or that repeat a test to
watch what it reads. The scripted model answers at once, and what little it takes counts as ours too.
"""

import atexit
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
"""With a bytecode cache, as on a developer's machine."""


@dataclass
class Times:
    command: list[str]
    """Stands for `debugloop`. Its first argument may also be `api`, for `fix` through Python."""
    total: float = 0
    notes: list[tuple[str, float]] = field(default_factory=list)

    def of(self, *kinds: str) -> float:
        return sum(seconds for kind, seconds in self.notes if kind in kinds)

    @property
    def ours(self) -> float:
        return self.total - self.of("whole", "rerun")

    def __str__(self) -> str:
        kinds = [kind for kind, _ in self.notes]
        runs = (
            f"{kinds.count(each)} {each} {self.of(each):.1f}"
            for each in ("whole", "rerun", "traced", "watched")
        )
        return (
            f"ours {self.ours:.1f} s of {self.total:.1f} (our process's CPU {self.of('cpu'):.1f}); runs: "
            + ", ".join(runs)
        )


@contextmanager
def timed() -> Iterator[Times]:
    with TemporaryDirectory() as folder:
        (log := Path(folder, "log")).touch()
        times, start = Times([sys.executable, "-P", __file__, str(log)]), time.perf_counter()
        yield times
        times.total = time.perf_counter() - start
        times.notes = [tuple(json.loads(line)) for line in log.read_text().splitlines()]


def bare_seconds(command: str, repo: Path) -> float:
    """One run of the suite without us."""
    start = time.perf_counter()
    subprocess.run(command, shell=True, cwd=repo, env=ENVIRONMENT, capture_output=True)
    return time.perf_counter() - start


def main(log: str) -> None:
    from debugloop.agent.frameworks.launch import Launcher

    def note(kind: str, seconds: float) -> None:
        with Path(log).open("a") as file:
            print(json.dumps([kind, seconds]), file=file)

    def noted(self, plan, launch=Launcher.launch):
        execution, recording = launch(self, plan)
        kind = "whole" if plan.only is None else "watched" if plan.watches else "rerun"
        note("traced" if plan.probe else kind, execution.seconds)
        return execution, recording

    Launcher.launch = noted
    atexit.register(lambda: note("cpu", time.process_time()))
    if sys.argv[1] == "api":
        from debugloop.graphs import api

        sys.exit(api.fix().exit_status)
    from debugloop.app.cli import main

    main()


if __name__ == "__main__":
    main(sys.argv.pop(1))
