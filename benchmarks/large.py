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
from debugloop.graphs.api import fix, resume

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


def measure(case, budgets):
    repo = catalog.built(case["id"])
    with TemporaryDirectory() as scratch, ScriptedServer() as server:
        settings = Settings(base_url=server.url, model="scripted", test_cmd=catalog.test_command([case]))
        steps = []

        def note(session):
            steps.append((time.perf_counter(), session.loop.located.evidence))

        fix(repo, settings=settings, sessions=Path(scratch), on_progress=note)
        for tokens in budgets:  # The server refuses every request, so each run stops at its first.
            resume(repo, settings=settings.changed(evidence_tokens=tokens), sessions=Path(scratch))
    sizes = [completion(each, "")["usage"]["prompt_tokens"] for each in server.requests]
    held = [holds_fault(case, repo, text_of(each)) for each in server.requests]
    evidence = steps[-1][1]
    seconds = next((end - start for (start, _), (end, found) in pairwise(steps) if found.suspects), 0)
    ranking = [SimpleNamespace(file=s.file, name=s.function, lines=s.lines) for s in evidence.suspects]
    row = SimpleNamespace(
        place=place_of_fault(case, ranking),
        shown=held[0],
        tokens=sizes[0],
        others=list(zip(held[1:], sizes[1:], strict=True)),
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
    parser.add_argument("--budget", type=int, action="append", default=[], help="another evidence_tokens")
    args = parser.parse_args()
    rows = [measure(cases[name], args.budget) for name in args.ids or cases]
    print(f"\nof {len(rows)} bugs, first: {sum(row.place == 1 for row in rows)}")
    print(f"in the top five: {sum(row.place <= 5 for row in rows)}")
    print(f"a faulty place whole in the first request: {sum(row.shown for row in rows)}")
    print(f"first request: median {median(row.tokens for row in rows):,.0f} tokens")
    print(f"tracing and ranking: median {median(row.seconds for row in rows):.1f} s")
    for at, budget in enumerate(args.budget):
        held, sizes = zip(*(row.others[at] for row in rows), strict=True)
        print(
            f"with evidence_tokens = {budget}: {sum(held)} whole, at a median of {median(sizes):,.0f} tokens"
        )


if __name__ == "__main__":
    main()
