"""`triage --fix --apply` on each mix, with a scripted server that answers with the known fixes.

It measures the harness, not a fix rate: no more changes may be asked for than there are causes.

python -m benchmarks.triage_fix [MIX ...]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from scripted import ScriptedServer

from debugloop.agent.host.settings import Settings
from debugloop.graphs.triage import triage

from .realbugs import catalog, known_fix

WAYS = ((1, True), (1, False), (2, True), (2, False))
"""The number of jobs, and whether tests are traced."""


def measure(name: str, cases: list[catalog.Case], jobs: int, traces: bool) -> bool:
    """Prints a row, and says whether it holds."""
    with TemporaryDirectory() as scratch, ScriptedServer(known_fix.answerer(cases)) as server:
        repo = Path(scratch, name)
        catalog.build(cases, repo)
        settings = Settings(test_cmd=catalog.test_command(cases), base_url=server.url, model="scripted")
        settings = settings.changed(trace_seconds=None if traces else 0)
        batch = triage(repo, settings=settings, fix=True, jobs=jobs, apply=True)
        problems, changes = catalog.check(cases, repo), server.purposes.count("change")
    groups = sum(1 + len(group.merged) for group in batch.groups)
    row = [name, jobs, "on" if traces else "off", len(cases), groups, changes, batch.usage.calls]
    cells = " | ".join(map(str, [*row, batch.exit_status, problems[0] if problems else "passes"]))
    print(f"| {cells} |", flush=True)
    return not (problems or batch.exit_status) and changes <= len(cases)


def main() -> int:
    headings = "Mix", "Jobs", "Tracing", "Causes", "Groups", "Changes asked for", "Calls", "Exit", "`check`"
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    mixes = {name: cases for name, cases in catalog.mixes().items() if name in (sys.argv[1:] or [name])}
    held = [measure(name, cases, *way) for way in WAYS for name, cases in mixes.items()]
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
