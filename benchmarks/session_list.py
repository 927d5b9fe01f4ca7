"""How long the list of sessions takes to open, beside the time that it takes merely to parse their files.

Every session is a copy of a real finished one, but for one whose file is cut in half.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from dashboard_browser import chromium
from projects import DEBUGLOOP, debugloop
from sample_sessions import RELEASED

from debugloop.agent.host.files import write_atomically
from debugloop.agent.session.store import sessions_folder

ROUNDS = 5


def seconds(action: Callable[..., object], *arguments: object, **keywords: object) -> float:
    start = time.perf_counter()
    action(*arguments, **keywords)
    return time.perf_counter() - start


@contextmanager
def dashboard(repo: Path) -> Iterator[tuple[str, psutil.Process]]:
    """A new process, so that it has no row cached."""
    command = [DEBUGLOOP, "dashboard", "--port", "0", "--repo", str(repo)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process.stdout.readline().strip(), psutil.Process(process.pid)
        finally:
            process.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=1000)
    parser.add_argument("--sample", type=Path, default=RELEASED / "session/1/session.json")
    arguments = parser.parse_args()
    sample = arguments.sample.read_bytes()

    times: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as temporary, chromium() as browser:
        repo = Path(temporary)
        files = [sessions_folder(repo) / f"s{n:05}" / "session.json" for n in range(arguments.sessions)]
        for file in files:
            write_atomically(file, sample)
        files[-1].write_bytes(sample[: len(sample) // 2])
        page = browser.new_page()
        for _ in range(ROUNDS):
            times["json.loads"].append(
                seconds(lambda: [json.loads(f.read_bytes()) and 0 for f in files[:-1]])
            )
            with dashboard(repo) as (address, server):
                idle = sum(server.cpu_times()[:2])
                times["first page"].append(seconds(page.goto, address))
                times["its server CPU"].append(sum(server.cpu_times()[:2]) - idle)
                times["page again"].append(seconds(page.goto, address))
                assert page.inner_text("#state-resolved .count") == str(len(files) - 1)
                assert page.inner_text("#state-unreadable .count") == "1"
                page.goto("about:blank")
            times["session list"].append(seconds(debugloop, "session", "list", cwd=repo))

    print(f"{len(files):,} sessions of {len(sample) / 1000:.0f} kB, one corrupt; median of {ROUNDS}")
    floor = statistics.median(times["json.loads"])
    for name, taken in times.items():
        median = statistics.median(taken)
        print(f"{name:16}{median:6.2f} s  {median / floor:5.1f} x json.loads")


if __name__ == "__main__":
    main()
