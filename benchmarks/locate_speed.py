"""The whole `debugloop locate` command against a plain run, and tracing time on a suite of 10,000 tests."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from evidence_scenes import scene_of
from projects import DEBUGLOOP, Project

from .realbugs import catalog

MODULES, TESTS_EACH = 100, 100


def seconds(command, folder, status):
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return time.perf_counter() - start


def ratio(name):
    repo, command = catalog.built(name), catalog.test_command(catalog.load()[name])
    # The first plain run writes the bytecode that a developer's checkout would have.
    plain = min(seconds(["sh", "-c", f"unset PYTHONDONTWRITEBYTECODE; {command}"], repo, 1) for _ in range(2))
    located = seconds([DEBUGLOOP, "locate", "--json", "--test-cmd", command], repo, 0)
    print(f"{name:16} plain {plain:.2f} s  locate {located:.2f} s  {located / plain:.2f} times", flush=True)
    return located / plain


def large_suite():
    files = {}
    for module in range(MODULES):
        numbers = range(TESTS_EACH)
        files[f"part{module}.py"] = "".join(
            f"def sum{n}():\n    return sum(x for x in range({n + ((module, n) == (50, 50))}))\n"
            for n in numbers
        )
        files[f"test_part{module}.py"] = f"import part{module} as part\n" + "".join(
            f"def test_{n}():\n    assert part.sum{n}() == {sum(range(n))}\n" for n in numbers
        )
    with TemporaryDirectory() as scratch, scene_of(Project.create(Path(scratch, "large"), files)) as scene:
        summary, start = scene.run.summary(), time.perf_counter()
        first = scene.evidence.suspects[0].label
        spent, budget = time.perf_counter() - start, scene.settings.trace_seconds
    print(f"{summary}; tracing and ranking took {spent:.1f} s of {budget:g}; first suspect {first}")


if __name__ == "__main__":
    ratios = [ratio(name) for name in sys.argv[1:] or catalog.singles()]
    print(f"\nmedian {median(ratios):.2f} times a plain run, at most {max(ratios):.2f}")
    large_suite()
