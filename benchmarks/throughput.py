"""Attempts per minute of `eval` at several `--jobs`, against a scripted server with slow replies."""

import argparse
import shlex
import shutil
import tempfile
import time
from pathlib import Path

from eval_examples import answer
from projects import PLAIN_PYTHON
from scripted import ScriptedServer

from debugloop.agent.evaluation.suite import SHIPPED
from debugloop.agent.host.settings import Settings
from debugloop.graphs.evaluate import evaluate

CASES = ["pages", "ratings", "headers", "stock"]


def attempts_per_minute(jobs: int, repeats: int, delay: float) -> float:
    with ScriptedServer(answer, delay) as server, tempfile.TemporaryDirectory() as folder:
        # The example cases, but in a virtualenv of a usual size: ours is large, and slow to clone.
        suite = shutil.copytree(SHIPPED / "example", Path(folder, "suite")) / "suite.toml"
        suite.write_text(suite.read_text().replace("{python}", shlex.quote(str(PLAIN_PYTHON))))
        settings = Settings(base_url=server.url, model="scripted")
        started = time.perf_counter()
        evaluation = evaluate(
            suite, cases=CASES, repeats=repeats, jobs=jobs, repo=Path(folder), settings=settings
        )
        seconds = time.perf_counter() - started
    if evaluation.variants[0].fixed != evaluation.planned:
        raise SystemExit(f"not every attempt ended in a fix: {evaluation.warnings}")
    return 60 * evaluation.planned / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delay", type=float, default=5, help="seconds per reply")
    parser.add_argument("--repeats", type=int, default=2, help=f"of each of {len(CASES)} cases")
    arguments = parser.parse_args()
    attempts_per_minute(4, 1, 0)  # Otherwise the first figure alone would pay for the imports.
    rates = {jobs: attempts_per_minute(jobs, arguments.repeats, arguments.delay) for jobs in (1, 8)}
    for jobs, rate in rates.items():
        print(f"--jobs {jobs}: {rate:.1f} attempts a minute, {rate / rates[1]:.1f} times --jobs 1")


if __name__ == "__main__":
    main()
