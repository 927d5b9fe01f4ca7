"""How well `locate` ranks real bugs, and whether the first request shows their faulty lines. No model.

With `--held-out`, the bugs are those of locate_cases.json, on which no signal or weight was chosen.
With `--hard`, they are those of hard.json.
"""

import argparse
import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from evidence_scenes import SHOP, scene_of
from projects import Project
from scripted import ScriptedServer, completion

from debugloop.agent.domain.traces import Trace
from debugloop.agent.evidence import locate
from debugloop.agent.evidence.clues import Clues
from debugloop.agent.evidence.rank import TRACED, rank, read_signals
from debugloop.agent.host.settings import Settings
from debugloop.agent.languages.outline import UNNAMED
from debugloop.graphs.api import fix

from .realbugs import catalog

HELD_OUT = Path(__file__).with_name("locate_cases.json")
UNRANKED = 99
INNOCENT_CHANGES = 4


def fixed_part_of_request():
    """The tokens of a real first request, schema included, that are not the evidence."""
    with TemporaryDirectory() as scratch, ScriptedServer() as server:
        shop = Project.create(Path(scratch, "shop"), SHOP)
        fix(shop.path, settings=Settings(base_url=server.url, model="scripted"))
        with scene_of(shop) as scene:
            return completion(server.requests[0], "")["usage"]["prompt_tokens"] - len(scene.text()) // 4


def faulty_places(hunks, units):
    """The functions that the fix changes, and the named data that it changes in a class or a module."""

    def is_faulty(hunk, unit):
        inside = [line in unit.lines for line in hunk["fault_lines"]]
        if unit.file != hunk["file"] or unit.name.endswith(UNNAMED) or not any(inside):
            return False
        is_member = (unit.name.rpartition(".")[0] or UNNAMED) == hunk["function"]
        return f"{hunk['function']}.".startswith(f"{unit.name}.") or (is_member and all(inside))

    return [unit for unit in units if any(is_faulty(hunk, unit) for hunk in hunks)]


def place_of_fault(case, ranking):
    return next((n for n, unit in enumerate(ranking, 1) if faulty_places(case["hunks"], [unit])), UNRANKED)


def shows_fault(case, dossier):
    shown = {
        (listing.suspect.file, line)
        for listing in dossier.listings
        for part in listing.parts
        if part.code is not None
        for line in range(part.first, part.last + 1)
    }
    # An insertion at either end of a function has one of its two neighbours outside it.
    inside = {(s.file, line) for s in dossier.shown for line in range(s.start_line, s.end_line + 1)}
    for hunk in case["hunks"]:
        lines = {(hunk["file"], line) for line in range(hunk["fault_lines"][0], hunk["fault_lines"][1] + 1)}
        if not lines & shown or lines & inside - shown:
            return False
    return True


def diff_touching(places):
    return "".join(f"--- a/{file}\n+++ b/{file}\n@@ -{line} +{line} @@\n-\n+\n" for file, line in places)


def rankings(case, failures, traced):
    readings = read_signals(failures, traced, "")
    yield "all signals", rank(readings)
    for signal in TRACED:
        yield f"without {signal}", rank(readings, without=[signal])
    untraced = [Clues(clues.codebase, clues.test, clues.failure, "", None) for clues in failures]
    readings = read_signals(untraced, Trace(), "")
    yield "with no trace", rank(readings)
    yield "  and without nearness", rank(readings, without=["nearness"])
    # The bugs have no history, so the change signal is tried on made-up diffs of code that the test ran.
    ran = [(unit.file, unit.end) for unit in sorted(failures[0].marks) if place_of_fault(case, [unit]) > 1]
    innocent = random.Random(case["id"]).sample(ran, min(INNOCENT_CHANGES, len(ran)))
    faulty = [(hunk["file"], line) for hunk in case["hunks"] for line in hunk["fault_lines"]]
    for name, places in (("a diff with the fault", faulty + innocent), ("a diff without it", innocent)):
        yield name, rank(read_signals(failures, traced, diff_touching(places)))


def measure(cases, held_out):
    case = cases[0]
    with TemporaryDirectory() as scratch:
        repo = Path(scratch, "repo") if held_out else catalog.built(case["id"])
        if held_out:
            catalog.build(cases, repo)
        with scene_of(SimpleNamespace(path=repo), test_cmd=catalog.test_command(cases)) as scene:
            # On a busy machine, a project's timed tests fail too.
            own = [test for test in scene.targets if test in case["failing_tests"]] or scene.targets
            targets = locate.varied_sample(scene.run, own, locate.TARGETS)
            examined = locate.examine(scene.runner, scene.run, targets, scene.settings.trace_seconds)
            scene.evidence = locate.weigh(*examined, "", scene.masker)
            tokens = scene.settings.evidence_tokens
            row = SimpleNamespace(
                places={name: place_of_fault(case, ranking) for name, ranking in rankings(case, *examined)},
                shown=shows_fault(case, scene.pack(tokens)),
                named=all(hunk["file"] in scene.text(tokens=tokens) for hunk in case["hunks"]),
                tokens=len(scene.text(tokens=tokens)) // 4,
            )
    print(f"{case['id']:16} place {row.places['all signals']:2}  shown {row.shown}  {row.tokens}", flush=True)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--hard", action="store_true")
    args = parser.parse_args()
    held_out = args.held_out
    sets = catalog.load(HELD_OUT if held_out else catalog.HARD if args.hard else catalog.MANIFEST)
    with ThreadPoolExecutor(2) as pool:
        singles = [cases for cases in sets.values() if len(cases) == 1]
        rows = list(pool.map(partial(measure, held_out=held_out), singles))
    print(f"\n{f'of {len(rows)} bugs':24}  first  top 3  top 5")
    for name in rows[0].places:
        print(f"{name:24}", *(f"{sum(row.places[name] <= top for row in rows):6}" for top in (1, 3, 5)))
    sizes, fixed = [row.tokens for row in rows], fixed_part_of_request()
    print(f"\nfaulty lines in the first request: {sum(row.shown for row in rows)}")
    print(f"every file of the fix shown or named: {sum(row.named for row in rows)}")
    print(f"first request: median {median(sizes) + fixed:,.0f} tokens, largest {max(sizes) + fixed:,}")


if __name__ == "__main__":
    main()
