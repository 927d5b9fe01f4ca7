"""debugloop or mini-swe-agent on the bugs of large.json, with the model behind a relay that logs its bills.

python -m benchmarks.versus {debugloop,mini} --relay COMMAND --out FOLDER [--mini PROGRAM]
COMMAND, given a folder, serves chat completions, writes its base URL to `url` there, and adds a line to
`log.jsonl` for each reply, with `prompt_tokens`, `billed_tokens` and `completion_tokens`.
Both tools get the test command and nothing else. A case that FOLDER already holds is not run again.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from projects import debugloop

from .realbugs import catalog

BILLS = ("prompt_tokens", "billed_tokens", "completion_tokens")


@contextmanager
def relay(command: str, folder: Path) -> Iterator[str]:
    shutil.rmtree(folder, ignore_errors=True)
    with subprocess.Popen([*shlex.split(command), folder]) as server:
        try:
            while not (folder / "url").exists() and server.poll() is None:
                time.sleep(0.05)
            yield (folder / "url").read_text()
        finally:
            server.terminate()


def run_debugloop(repo: Path, tests: str, url: str, args: argparse.Namespace) -> str:
    flags = ["--test-cmd", tests, "--base-url", url, "--model", "relay"]
    return debugloop("fix", "--json", "--apply", *flags, cwd=repo, DEBUGLOOP_REQUEST_TIMEOUT="3600").text


def run_mini(repo: Path, tests: str, url: str, args: argparse.Namespace) -> str:
    task = f"Some tests fail under `{tests}`. Fix the source so that they pass. Do not change any test."
    variables = {"OPENAI_API_KEY": "none", "OPENAI_API_BASE": url, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    variables |= {"MSWEA_CONFIGURED": "true", "MSWEA_COST_TRACKING": "ignore_errors"}
    variables["MSWEA_GLOBAL_CONFIG_DIR"] = str(repo.parent / "mini")
    command = [args.mini, "--yolo", "--exit-immediately", "--model", "openai/relay", "--task", task]
    command += ["--config", "mini.yaml", "--config", "environment.timeout=600"]
    command += ["--config", "model.model_kwargs.timeout=3600"]  # A request sent again would count as cached.
    done = subprocess.run(
        command,
        cwd=repo,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    return done.stdout + done.stderr


TOOLS = {"debugloop": run_debugloop, "mini": run_mini}


def measure(name: str, args: argparse.Namespace) -> dict:
    cases, folder = catalog.load()[name], args.out.resolve() / name
    if not (stored := folder / "row.json").exists():
        with TemporaryDirectory() as scratch:
            catalog.build(cases, repo := Path(scratch, "project"))
            with relay(args.relay, folder) as url:
                said = TOOLS[args.tool](repo, catalog.test_command(cases), url, args)
            diff = subprocess.run(["git", "diff"], cwd=repo, capture_output=True).stdout
            problems = catalog.check(cases, repo)
        (folder / "output.txt").write_text("\n".join([said, *problems]))
        (folder / "patch.diff").write_bytes(diff)
        calls = [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]
        row = {"passes": not problems, "calls": len(calls)}
        stored.write_text(json.dumps(row | {key: sum(call[key] for call in calls) for key in BILLS}))
    row = json.loads(stored.read_text())
    print(f"{name:14}", *(f"{key}={value}" for key, value in row.items()), flush=True)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=TOOLS)
    parser.add_argument("ids", nargs="*", metavar="ID")
    parser.add_argument("--relay", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--mini", default="mini", help="mini-swe-agent's program")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    with ThreadPoolExecutor(args.jobs) as pool:
        rows = list(pool.map(lambda name: measure(name, args), args.ids or catalog.singles(catalog.LARGE)))
    print(f"\nthe maintainers' tests pass, all: {sum(r['passes'] for r in rows)} of {len(rows)}")
    for key in ("calls", *BILLS):
        print(
            f"{key}: median {median(row[key] for row in rows):,.0f}, in all {sum(row[key] for row in rows):,}"
        )


if __name__ == "__main__":
    main()
