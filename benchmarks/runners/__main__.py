"""Run a bare `debugloop fix` on bugs in real projects, against a server that answers with the known fix.

This measures the runners, the ranking and the size of the prompts. It is not a fix rate: no model takes part.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from .cases import Case, load
from .trial import Trial, flaw_of, run_trial

SHARE_SHOWN, MEDIAN_TOKENS = 0.8, 2500


def measure(cases: list[Case], jobs: int, requests: Path | None) -> int:
    def run(case: Case) -> Trial:
        trial = run_trial(case)
        shown = "lines" if trial.shows_lines else "function" if trial.shows_function else "missed"
        said = trial.problem or "accepted" + ", when sent again" * trial.is_sent_back
        print(f"{case.id:24} {shown:8} {trial.tokens:5}  {said}", flush=True)
        if requests:
            requests.mkdir(parents=True, exist_ok=True)
            (requests / f"{case.id}.md").write_text(trial.request, encoding="utf-8")
        return trial

    with ThreadPoolExecutor(jobs) as pool:
        trials = list(pool.map(run, cases))
    groups: dict[str, list[Trial]] = {}
    for group_of in (lambda case: case.package.language, lambda case: case.origin, lambda _: "all"):
        for trial in trials:
            groups.setdefault(group_of(trial.case), []).append(trial)
    print(f"\n{'':12} cases  accepted  function shown  its faulty lines  median tokens")
    for name, group in groups.items():
        print(
            f"{name:12} {len(group):5} {sum(not each.problem for each in group):9}",
            f"{sum(each.shows_function for each in group):15} {sum(each.shows_lines for each in group):17}",
            f"{_tokens(group):14,.0f}",
        )
    print(f"sent back once or more: {sum(each.is_sent_back for each in trials)}")
    is_shown = sum(each.shows_function for each in trials) >= SHARE_SHOWN * len(trials)
    return int(any(each.problem for each in trials) or not is_shown or _tokens(trials) > MEDIAN_TOKENS)


def _tokens(trials: list[Trial]) -> float:
    return median([each.tokens for each in trials if each.tokens] or [0])


def verify(cases: list[Case], jobs: int) -> int:
    flawed = 0
    with ThreadPoolExecutor(jobs) as pool:
        for case, flaw in zip(cases, pool.map(flaw_of, cases), strict=True):
            print(f"{case.id:24} {flaw or 'sound'}", flush=True)
            flawed += bool(flaw)
    return int(flawed > 0)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.runners", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a case, package, runner or language")
    parser.add_argument("--jobs", type=int, default=1, help="cases at a time")
    parser.add_argument("--requests", type=Path, metavar="FOLDER", help="keep each first request there")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--list", action="store_true", help="print the cases, and run none")
    instead.add_argument("--verify", action="store_true", help="check the cases with their own test commands")
    instead.add_argument(
        "--build", type=Path, metavar="FOLDER", help="only make the buggy repositories there"
    )
    flags, known = parser.parse_args(), load().values()
    if flags.jobs < 1:
        parser.error("--jobs must be at least 1")
    if unknown := set(flags.names).difference(*(case.names for case in known)):
        parser.error(f"no case goes by {', '.join(sorted(unknown))}; see --list")
    cases = [case for case in known if not flags.names or case.names & set(flags.names)]
    if flags.list:
        for case in cases:
            print(f"{case.id:24} {case.package.runner:10} {case.origin:8} {case.description}")
    elif flags.build:
        if taken := [case.id for case in cases if (flags.build / case.id).exists()]:
            parser.error(f"{flags.build / taken[0]} exists")
        for case in cases:
            print(case.build(flags.build.resolve() / case.id).path)
    else:
        return verify(cases, flags.jobs) if flags.verify else measure(cases, flags.jobs, flags.requests)
    return 0


if __name__ == "__main__":
    sys.exit(main())
