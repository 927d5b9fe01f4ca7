"""`triage --fix --apply` on each mix, with a scripted server that answers with the known fixes.

It measures the harness, not a fix rate.  python -m benchmarks.triage_fix
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from scripted import ScriptedServer

from debugloop.agent.host.settings import Settings
from debugloop.graphs.triage import triage

from .realbugs import catalog, known_fix


def main() -> int:
    print("| Mix | Bugs | Groups | Model calls | Exit | `check` |\n|---|---|---|---|---|---|")
    failed = False
    for name, cases in catalog.mixes().items():
        with TemporaryDirectory() as scratch, ScriptedServer(known_fix.answerer(cases)) as server:
            repo = Path(scratch, name)
            catalog.build(cases, repo)
            settings = Settings(test_cmd=catalog.test_command(cases), base_url=server.url, model="scripted")
            batch = triage(repo, settings=settings, fix=True, jobs=2, apply=True)
            problems = catalog.check(cases, repo)
        row = [name, len(cases), len(batch.groups), batch.usage.calls, batch.exit_status]
        print(f"| {' | '.join(map(str, row))} | {problems[0] if problems else 'passes'} |", flush=True)
        failed = failed or bool(problems or batch.exit_status)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
