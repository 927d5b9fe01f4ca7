"""Run `debugloop fix --apply` on each real bug against a server that answers with the known fix.

This measures the harness and the size of the prompts. It is not a fix rate: no model takes part.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from projects import debugloop
from scripted import ScriptedServer, completion

from .realbugs import catalog, known_fix


def measure(name: str) -> dict[str, float]:
    cases = catalog.load()[name]
    with TemporaryDirectory() as scratch, ScriptedServer(known_fix.answerer(cases)) as server:
        repo = Path(scratch, name)
        catalog.build(cases, repo)
        flags = ["--test-cmd", catalog.test_command(cases), "--base-url", server.url, "--model", "scripted"]
        done = debugloop("fix", "--json", "--apply", *flags, cwd=repo)
        problems = catalog.check(cases, repo) if done.status == 0 else [done.text[-2000:]]
        usage = done.json["usage"]
        row = {
            "ok": not problems,
            "iterations": len(done.session["iterations"]),
            "calls": usage["calls"],
            "first": completion(server.requests[0], "")["usage"]["prompt_tokens"] if server.requests else 0,
            "tokens": usage["prompt_tokens"],
        }
    print(
        f"{name:16}",
        *(f"{key}={value}" for key, value in row.items()),
        *done.json["warnings"],
        *problems,
        flush=True,
    )
    return row


def main() -> int:
    with ThreadPoolExecutor(2) as pool:
        rows = list(pool.map(measure, sys.argv[1:] or catalog.singles()))
    print(f"\nexit 0 and a passing check: {sum(row['ok'] for row in rows)} of {len(rows)}")
    print(f"in one iteration: {sum(row['iterations'] == 1 for row in rows)}")
    print(f"most calls: {max(row['calls'] for row in rows)}")
    print(f"median first request: {median(row['first'] for row in rows):,.0f} tokens")
    print(f"median prompt tokens in all: {median(row['tokens'] for row in rows):,.0f}")
    return 0 if all(row["ok"] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
