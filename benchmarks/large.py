"""Whether the first request holds a faulty place of each bug in large.json, and at what size. No model.

A function counts if all its code is in the request, and a table if its faulty lines are.
"""

import argparse
import time
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from scripted import ScriptedServer, completion, text_of

from debugloop.agent.host.settings import Settings
from debugloop.agent.languages.registry import language_of
from debugloop.graphs.api import fix

from .locate import faulty_places, place_of_fault
from .realbugs import catalog


def holds_fault(case, repo, request):
    for hunk in case["hunks"]:
        outline = language_of(hunk["file"]).outline(hunk["file"], (repo / hunk["file"]).read_text())
        for unit in faulty_places([hunk], outline.units):
            code = outline.code(unit)
            wanted = code if unit.kind == "function" else code.keys() & hunk["fault_lines"]
            if unit.short_name in request and wanted and all(code[line] in request for line in wanted):
                return True
    return False


def measure(case):
    repo = catalog.built(case["id"])
    with TemporaryDirectory() as scratch, ScriptedServer() as server:
        settings = Settings(base_url=server.url, model="scripted", test_cmd=catalog.test_command([case]))
        steps = []

        def note(session):
            steps.append((time.perf_counter(), session.loop.located.evidence))

        fix(repo, settings=settings, sessions=Path(scratch), on_progress=note)
        request = server.requests[0]
    evidence = steps[-1][1]
    seconds = next((end - start for (start, _), (end, found) in pairwise(steps) if found.suspects), 0)
    ranking = [SimpleNamespace(file=s.file, name=s.function, lines=s.lines) for s in evidence.suspects]
    row = SimpleNamespace(
        place=place_of_fault(case, ranking),
        shown=holds_fault(case, repo, text_of(request)),
        tokens=completion(request, "")["usage"]["prompt_tokens"],
        seconds=seconds,
    )
    print(
        f"{case['id']:14} place {row.place:2}  shown {row.shown!s:5}  {row.tokens:5} tokens",
        f"located in {seconds:4.1f} s",
        *evidence.gaps,
        flush=True,
    )
    return row


def main():
    cases = catalog.singles(catalog.LARGE)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", nargs="*", metavar="ID", help="by default, every case")
    rows = [measure(cases[name]) for name in parser.parse_args().ids or cases]
    print(f"\nof {len(rows)} bugs, first: {sum(row.place == 1 for row in rows)}")
    print(f"in the top five: {sum(row.place <= 5 for row in rows)}")
    print(f"a faulty place whole in the first request: {sum(row.shown for row in rows)}")
    print(f"first request: median {median(row.tokens for row in rows):,.0f} tokens")
    print(f"tracing and ranking: median {median(row.seconds for row in rows):.1f} s")


if __name__ == "__main__":
    main()
