"""Run `debugloop fix --apply` on each real bug against a server that answers with the known fix at once.

This measures the harness and the size of the prompts. It is not a fix rate: no model takes part.
With `--hard` or `--large`, the bugs are those of hard.json or large.json, and each fix is sent as one planned
change. A fix counts only if it is delivered byte for byte as it was sent.
Each fix is timed as clock.py says, beside a run of its suite without us. For that, give `--jobs 1`.
"""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import jsonschema
from projects import Done
from scripted import ScriptedServer, completion, purpose_of, text_of

from .clock import ENVIRONMENT, bare_seconds, timed
from .realbugs import catalog, known_fix

ALLOWED_SECONDS = 10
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
    with TemporaryDirectory() as scratch, ScriptedServer(known_fix.answerer(cases, ahead=True)) as server:
        repo = Path(scratch, name)
        catalog.build(cases, repo)
        flags = ["--test-cmd", catalog.test_command(cases), "--base-url", server.url, "--model", "scripted"]
        suite = bare_seconds(catalog.test_command(cases), repo)
        with timed() as times:
            command = [*times.command, "fix", "--json", "--apply", *flags]
            ran = subprocess.run(command, cwd=repo, env=ENVIRONMENT, capture_output=True, text=True)
        done = Done(ran.returncode, ran.stdout, ran.stderr)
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
            "sent_back": sum(purpose_of(each) == "change" for each in server.requests),
            "warnings": len(done.json["warnings"]),
            "files_named": all(hunk["file"] in first for case in cases for hunk in case["hunks"]),
            "calls": usage["calls"],
            "first": completion(server.requests[0], "")["usage"]["prompt_tokens"] if server.requests else 0,
            "tokens": usage["prompt_tokens"],
            "suite": round(suite, 1),
        }
    print(
        f"{name:16}",
        *(f"{key}={value}" for key, value in row.items()),
        f"\n{'':16} {times}",
        *done.json["warnings"],
        *problems,
        flush=True,
    )
    return row | {"ours": times.ours, "traced": times.of("traced"), "reruns": times.of("rerun")}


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
    print(f"in one call: {sum(row['calls'] == 1 for row in rows)}")
    print(f"most calls: {max(row['calls'] for row in rows)}")
    print(f"median first request: {median(row['first'] for row in rows):,.0f} tokens")
    print(f"median prompt tokens in all: {median(row['tokens'] for row in rows):,.0f}")
    suite, ours, traced, reruns = (
        median(row[key] for row in rows) for key in ("suite", "ours", "traced", "reruns")
    )
    print(
        f"median outside the project's tests: {ours:.1f} s, with traced runs ({traced:.1f} s) counted as ours"
    )
    print(f"median run of the suite without us: {suite:.1f} s; of all reruns of chosen tests: {reruns:.1f} s")
    within = sum(row["ours"] <= max(ALLOWED_SECONDS, row["suite"]) for row in rows)
    print(f"within {ALLOWED_SECONDS} s, or one run of its suite if that is more: {within} of {len(rows)}")
    return 0 if all(row["ok"] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
