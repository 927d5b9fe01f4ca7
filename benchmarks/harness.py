"""Run `debugloop fix --apply` on each real bug against a server that answers with the known fix.

This measures the harness and the size of the prompts. It is not a fix rate: no model takes part.
With `--hard` or `--large`, the bugs are those of hard.json or large.json, and each fix is sent as one planned
change. A fix counts only if it is delivered byte for byte as it was sent.
"""

import argparse
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import jsonschema
from projects import debugloop
from scripted import ScriptedServer, completion, purpose_of, text_of

from .realbugs import catalog, known_fix

SCHEMAS = Path(__file__).parents[1] / "tests/schemas"


def misfits(session: dict) -> list[str]:
    """Where the session departs from the spec's schemas."""
    parts = [("session", session), *(("iteration", each) for each in session["iterations"])]
    return [
        f"{name}: {error.message}"
        for name, part in parts
        for error in jsonschema.Draft7Validator(
            json.loads((SCHEMAS / f"{name}.json").read_text())
        ).iter_errors(part)
    ]


def measure(name: str) -> dict[str, float]:
    cases = catalog.load()[name]
    with TemporaryDirectory() as scratch, ScriptedServer(known_fix.answerer(cases)) as server:
        repo = Path(scratch, name)
        catalog.build(cases, repo)
        flags = ["--test-cmd", catalog.test_command(cases), "--base-url", server.url, "--model", "scripted"]
        done = debugloop("fix", "--json", "--apply", *flags, cwd=repo)
        problems = [done.text[-2000:]]
        if done.status == 0:
            problems = [f"not as sent: {file}" for file in catalog.departures(cases, repo)]
            problems += catalog.check(cases, repo)
        problems += misfits(done.session)
        first = text_of(server.requests[0]) if server.requests else ""
        usage = done.json["usage"]
        row = {
            "ok": not problems,
            "iterations": len(done.session["iterations"]),
            "sent_back": max(0, sum(purpose_of(each) == "change" for each in server.requests) - 1),
            "warnings": len(done.json["warnings"]),
            "files_named": all(hunk["file"] in first for case in cases for hunk in case["hunks"]),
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
    parser = argparse.ArgumentParser(description=__doc__)
    sets = parser.add_mutually_exclusive_group()
    sets.add_argument("--hard", dest="manifest", action="store_const", const=catalog.HARD)
    sets.add_argument("--large", dest="manifest", action="store_const", const=catalog.LARGE)
    parser.add_argument("--jobs", type=int, default=2, help="cases at a time")
    parser.add_argument("ids", nargs="*", metavar="ID")
    args = parser.parse_args()
    with ThreadPoolExecutor(args.jobs) as pool:
        rows = list(pool.map(measure, args.ids or catalog.singles(args.manifest or catalog.MANIFEST)))
    accepted = sum(row["ok"] for row in rows)
    print(f"\nresolved, delivered as sent, checked and within the spec's schema: {accepted} of {len(rows)}")
    print(f"in one iteration: {sum(row['iterations'] == 1 for row in rows)}")
    print(f"sent back once or more: {sum(row['sent_back'] > 0 for row in rows)}")
    print(f"with no warning: {sum(not row['warnings'] for row in rows)}")
    print(f"every file of the fix is in the first request: {sum(row['files_named'] for row in rows)}")
    print(f"most calls: {max(row['calls'] for row in rows)}")
    print(f"median first request: {median(row['first'] for row in rows):,.0f} tokens")
    print(f"median prompt tokens in all: {median(row['tokens'] for row in rows):,.0f}")
    return 0 if all(row["ok"] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
