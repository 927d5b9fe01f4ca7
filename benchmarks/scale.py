"""A whole `debugloop fix` at a usual size and at ten times that, along each way in which a project is large.

Replies are scripted. Memory and processor time are those of our own process, without the tests'.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from projects import Project
from scripted import ScriptedServer, analysis, conclusion, purpose_of
from shop import FILES, FIX

from . import memory

ROUNDS = 3
REPLIES = {"analyze": analysis(), "change": FIX, "conclude": conclusion()}
MEASURED = f"""
import atexit, json, runpy, time
from debugloop.app.cli import main

peak = runpy.run_path({memory.__file__!r})["peak_megabytes"]
atexit.register(lambda: print(json.dumps([time.process_time(), peak()])))
main()
"""


def source_files(count: int) -> dict[str, str]:
    return {f"shop/part{n // 50}/module{n}.py": f"def rate():\n    return {n}\n" * 40 for n in range(count)}


def lines_in_the_faulty_file(count: int) -> dict[str, str]:
    others = "".join(f"\n\ndef rate{n}(x):\n    return x + {n}\n" for n in range(count // 4))
    return {"shop/cart.py": "def total(prices):\n    return sum(prices) + 1\n\n\ncount = len\n" + others}


def _tests(count: int, head: str, check: str, each_file: int) -> dict[str, str]:
    body = "".join(f"def test_case{n}():\n    {check}\n\n" for n in range(each_file))
    return {f"tests/test_more{n}.py": f"{head}\n\n{body}" for n in range(count // each_file)}


def passing_tests(count: int) -> dict[str, str]:
    return _tests(count, "from shop.cart import count", "assert count([1]) == 1", 50)


def failing_tests(count: int) -> dict[str, str]:
    return _tests(count, "from shop.cart import total", "assert total([1]) == 1", 50)


def modules_that_fail_to_import(count: int) -> dict[str, str]:
    return _tests(10 * count, "from shop.cart import total\nassert total([]) == 0", "pass", 10)


def lines_of_output(count: int) -> dict[str, str]:
    return _tests(1, "from shop.cart import total", f"print('a line\\n' * {count}); assert not total([])", 1)


USUAL = {
    source_files: 5_000,
    lines_in_the_faulty_file: 4_000,
    passing_tests: 2_000,
    failing_tests: 1_000,
    modules_that_fail_to_import: 100,
    lines_of_output: 1_000_000,
}


class Cost(NamedTuple):
    seconds: float
    """Of the whole command, the project's tests included."""
    own_seconds: float
    """Of processor time."""
    megabytes: float


def measure(files: dict[str, str], url: str) -> Cost:
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-P", "-c", MEASURED, "fix", "--base-url", url, "--model", "scripted"]
    with TemporaryDirectory() as scratch:
        repo = Project.create(Path(scratch, "shop"), FILES | files).path
        rounds = []
        for _ in range(ROUNDS):
            start = time.perf_counter()
            done = subprocess.run(command, cwd=repo, env=environment, capture_output=True, text=True)
            if done.returncode:
                sys.exit(done.stdout + done.stderr)
            rounds.append([time.perf_counter() - start, *json.loads(done.stdout.splitlines()[-1])])
    return Cost(*map(median, zip(*rounds, strict=True)))


def main() -> int:
    growths = []
    with ScriptedServer(lambda request: REPLIES[purpose_of(request)]) as server:
        print(*(f"{name} {value:.1f}" for name, value in measure({}, server.url)._asdict().items()), sep=", ")
        for make, count in USUAL.items():
            if sys.argv[1:] and make.__name__ not in sys.argv:
                continue
            usual, large = (measure(make(size), server.url) for size in (count, 10 * count))
            pairs = list(zip(usual, large, strict=True))
            growths += [after / before for before, after in pairs]
            cells = (f"{before:.1f} to {after:.1f} (x{after / before:.1f})" for before, after in pairs)
            print(f"{count:,} {make.__name__.replace('_', ' ')}", *cells, sep=" | ", flush=True)
    return 0 if max(growths) <= 10 else 1


if __name__ == "__main__":
    sys.exit(main())
