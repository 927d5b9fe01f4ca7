"""What a test that prints 1 GB adds to the peak memory of our own process, and to the logs."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from projects import Project

import debugloop.agent.project
from debugloop.agent.host.settings import Settings

from .memory import peak_megabytes

LIMIT_MB = 50
TEST = """
    import sys

    def test_prints():
        for _ in range({megabytes}):
            sys.stdout.write({line!r} * (2**20 // {width}))
        assert False
"""
WAYS = {
    "lines, captured by pytest": ("python -m pytest", "x" * 63 + "\n"),
    "lines, not captured": ("python -m pytest -s", "x" * 63 + "\n"),
    "one endless line, not captured": ("python -m pytest -s", "x"),
    "lines, from a plain command": ("python -c 'import test_a; test_a.test_prints()'", "x" * 63 + "\n"),
}


def measure(way: str, megabytes: int) -> None:
    """Runs in a process of its own, since a peak can only rise. Prints that peak and the log's size."""
    command, line = WAYS[way]
    with TemporaryDirectory() as scratch:
        files = {"test_a.py": TEST.format(megabytes=megabytes, line=line, width=len(line))}
        project, settings = Project.create(Path(scratch, "project"), files), Settings(test_cmd=command)
        with debugloop.agent.project.Project(project.path, settings, logs=Path(scratch)) as opened:
            run = opened.runner.run()
        assert [run.failure_of(test).type for test in run.results] == ["AssertionError"], run
        print(peak_megabytes(), Path(scratch, run.log).stat().st_size / 1024)


def in_new_process(way: str, megabytes: int) -> list[float]:
    command = [sys.executable, "-m", "benchmarks.output", way, str(megabytes)]
    return [float(number) for number in subprocess.check_output(command).split()]


def main() -> int:
    added = []
    for way in WAYS:
        (quiet, _), (loud, log) = in_new_process(way, 0), in_new_process(way, 1024)
        added.append(loud - quiet)
        print(f"{way:32} {quiet:.0f} MB -> {loud:.0f} MB ({loud - quiet:+.1f}), log {log:.0f} KB", flush=True)
    return 0 if max(added) <= LIMIT_MB else 1


if __name__ == "__main__":
    sys.exit(measure(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else main())
