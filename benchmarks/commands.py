"""Each way of using debugloop, timed as clock.py says, on cases of large.json or on a tree of 50,000 files.

python -m benchmarks.commands [ID | files]...
python -m benchmarks.commands --repo FOLDER --test-cmd COMMAND --file TEST_FILE --reply FILE_WITH_THE_EDIT
"""

import argparse
import asyncio
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, build_opener

from mcp import Client, StdioServerParameters
from projects import Project
from scripted import ScriptedServer, analysis, conclusion, purpose_of
from shop import FILES, FIX

from debugloop.graphs.sessions import list_sessions

from .clock import ENVIRONMENT, bare_seconds, timed
from .realbugs import catalog, known_fix
from .scale import source_files
from .session_list import dashboard


async def fix_through_mcp(command: list[str], repo: Path, variables: dict[str, str]) -> None:
    server = StdioServerParameters(command=command[0], args=[*command[1:], "mcp"], cwd=repo, env=variables)
    async with Client(server) as client:
        result = await client.call_tool("fix", {"wait": 3600})
        assert result.structured_content["outcome"] == "resolved", result.content


def measure(repo: Path, test_cmd: str, file: str, edit: str) -> None:
    replies = {"change": edit, "conclude": conclusion()}
    print(f"{repo.name}: the suite alone takes {bare_seconds(test_cmd, repo):.1f} s", flush=True)
    with ScriptedServer(lambda request: replies.get(purpose_of(request), analysis())) as server:
        variables = ENVIRONMENT | {"OPENAI_BASE_URL": server.url, "DEBUGLOOP_MODEL": "scripted"}
        variables["DEBUGLOOP_TEST_CMD"] = test_cmd
        for arguments, status in (
            (["fix"], 0),
            (["locate"], 0),
            (["locate", file], 0),
            (["triage"], 1),
            (["api"], 0),
        ):
            with timed() as times:
                done = subprocess.run(
                    times.command + arguments, cwd=repo, env=variables, capture_output=True, text=True
                )
            assert done.returncode == status, done.stdout + done.stderr
            print(f"  {' '.join([arguments[0], *['FILE'] * len(arguments[1:])]):12}{times}", flush=True)
        with timed() as times:
            asyncio.run(fix_through_mcp(times.command, repo, variables))
        print(f"  {'mcp':12}{times}", flush=True)
    start = time.perf_counter()
    with dashboard(repo) as (address, _):
        browser = build_opener(HTTPCookieProcessor())
        for page in (address, urljoin(address, f"/sessions/{list_sessions(repo)[0].id}")):
            browser.open(page).read()
        print(
            f"  dashboard   {time.perf_counter() - start:.1f} s to start, list and show a session", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", nargs="*", default=["fonttools-l1", "pygments-l1", "files"], metavar="ID")
    for option in ("--repo", "--test-cmd", "--file", "--reply"):
        parser.add_argument(option)
    args = parser.parse_args()
    if args.repo:
        measure(Path(args.repo).resolve(), args.test_cmd, args.file, Path(args.reply).read_text())
        return
    for name in args.ids:
        with TemporaryDirectory() as scratch:
            repo = Path(scratch, name)
            if name == "files":
                Project.create(repo, FILES | source_files(50_000))
                measure(repo, "python -m pytest tests", "tests/test_cart.py", FIX)
            else:
                catalog.build(cases := catalog.load()[name], repo)
                file = cases[0]["failing_tests"][0].partition("::")[0]
                measure(repo, catalog.test_command(cases), file, known_fix.fix_reply(cases[0], cases))


if __name__ == "__main__":
    main()
