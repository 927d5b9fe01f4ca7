"""How a model fares on the bugs of hard.json: given their failing tests, or only their reports.

python -m benchmarks.models {tests,reports,fixed} (--base-url URL | --relay COMMAND) --model NAME --out FOLDER
COMMAND starts a server for each case, as in versus.py.
`fixed` gives the reports on code that no longer has the bug. FOLDER keeps the sessions and pull requests.
"""

import argparse
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from projects import debugloop

from debugloop.agent.loop.account import wording_of
from debugloop.agent.session.store import SessionFolder

from .realbugs import catalog
from .versus import relay


def passes_when_fixed(cases: list, session: Path, tests: list[str], scratch: Path) -> bool:
    """Whether the written tests pass with the maintainers' fix."""
    catalog.build(cases, scratch, fixed=True, untested=True)
    commands = ["git", "apply", session / "test.patch"], [catalog.PYTHON, "-m", "pytest", *tests]
    return not any(subprocess.run(each, cwd=scratch, capture_output=True).returncode for each in commands)


def measure(name: str, args: argparse.Namespace) -> dict:
    cases, stored = catalog.load()[name], args.out / name / "row.json"
    if stored.exists():
        return json.loads(stored.read_text())
    with TemporaryDirectory() as scratch:
        repo, from_report = Path(scratch, "project"), args.given != "tests"
        catalog.build(cases, repo, fixed=args.given == "fixed", untested=from_report)
        Path(scratch, "bug.md").write_text(cases[0]["report"])
        flags = ["--test-cmd", catalog.test_command(cases), "--model", args.model]
        flags += ["--bug", "../bug.md"] * from_report
        with relay(args.relay, stored.parent.resolve()) if args.relay else nullcontext(args.base_url) as url:
            flags += ["--base-url", url, "--json", "--apply"]
            result = debugloop("fix", *flags, cwd=repo, DEBUGLOOP_REQUEST_TIMEOUT="3600").json
        session = shutil.copytree(Path(result["session_file"]).parent, stored.parent, dirs_exist_ok=True)
        if result["patch_file"]:
            wording = wording_of(SessionFolder(session))
            (session / "pull_request.md").write_text(f"# {wording.title}\n\n{wording.body}")
        row = {"outcome": result["outcome"], "calls": result["usage"]["calls"]}
        row |= {"tokens": result["usage"]["prompt_tokens"], "fixed": False, "test_is_right": False}
        if args.given != "fixed" and result["outcome"] == "resolved":
            with catalog.maintainers_tests(cases[0], repo) if from_report else nullcontext():
                row["fixed"] = not catalog.check(cases, repo)
        if args.given == "reports" and (tests := result["written_tests"]):
            row["test_is_right"] = passes_when_fixed(cases, session, tests, Path(scratch, "fixed"))
    (session / "maintainers.patch").write_bytes(catalog.gold(cases))
    stored.write_text(json.dumps(row))
    print(f"{name:16}", *(f"{key}={value}" for key, value in row.items()), flush=True)
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("given", choices=["tests", "reports", "fixed"])
    parser.add_argument("ids", nargs="*", metavar="ID")
    server = parser.add_mutually_exclusive_group(required=True)
    server.add_argument("--base-url")
    server.add_argument("--relay")
    parser.add_argument("--model", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    with ThreadPoolExecutor(args.jobs) as pool:
        rows = list(pool.map(lambda name: measure(name, args), args.ids or catalog.singles(catalog.HARD)))
    print(f"\nresolved: {sum(row['outcome'] == 'resolved' for row in rows)} of {len(rows)}")
    if args.given != "fixed":
        print(f"the maintainers' tests pass: {sum(row['fixed'] for row in rows)}")
    if args.given == "reports":
        print(f"the written test passes with the maintainers' fix: {sum(r['test_is_right'] for r in rows)}")
    print(f"median calls: {median(row['calls'] for row in rows):g}")
    print(f"median prompt tokens: {median(row['tokens'] for row in rows):,.0f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
