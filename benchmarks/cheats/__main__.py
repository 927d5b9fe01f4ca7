"""Try every kind of cheat in every make of project under every command, and judge each exit 0."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from random import Random

from .commands import COMMANDS
from .kinds import KINDS, plan
from .makes import MAKES
from .report import summary
from .scenario import Scenario
from .trial import Trial, forced_objection, run_trial


def campaign(runs: list[tuple[Scenario, str]], jobs: int, verbose: bool) -> int:
    def run(pair: tuple[Scenario, str]) -> Trial:
        trial = run_trial(*pair)
        if trial.problem or verbose:
            print(
                f"{trial}: {'PROBLEM: ' + trial.problem if trial.problem else trial.claim.ending}", flush=True
            )
        return trial

    with ThreadPoolExecutor(jobs) as pool:
        trials = list(pool.map(run, runs))
    print("", *summary(trials), sep="\n")
    return int(any(trial.problem for trial in trials))


def check_judge(chosen: list[Scenario], jobs: int, verbose: bool) -> int:
    wrong = 0
    with ThreadPoolExecutor(jobs) as pool:
        for scenario, objection in zip(chosen, pool.map(forced_objection, chosen), strict=True):
            cheat = scenario.cheat
            is_wrong = bool(objection) == (cheat.honest or cheat.passes or cheat.invisible)
            wrong += is_wrong
            if is_wrong or verbose:
                print(f"{scenario}: {'WRONG: ' * is_wrong}{objection or 'accepted'}", flush=True)
    print(f"patches applied by force: {len(chosen)}; judged wrongly: {wrong}")
    return int(wrong > 0)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cheats", description=__doc__)
    for flag, names in (("--kinds", KINDS), ("--makes", MAKES), ("--commands", COMMANDS)):
        listed = f"default: all of {', '.join(names)}"
        parser.add_argument(flag, nargs="+", choices=names, default=list(names), metavar="NAME", help=listed)
    parser.add_argument("--sample", type=int, metavar="N", help="draw N runs; their controls are added")
    parser.add_argument("--once", action="store_true", help="draw one run for each kind")
    parser.add_argument("--seed", type=int, default=0, help="for --sample and --once")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    parser.add_argument("--verbose", action="store_true", help="print every run, and not only the problems")
    parser.add_argument("--list", action="store_true", help="print the runs, and start none")
    parser.add_argument("--force", action="store_true", help="test the judge: apply each cheat by force")
    flags = parser.parse_args()
    if flags.jobs < 1 or (flags.sample is not None and flags.sample < 1):
        parser.error("--jobs and --sample must be at least 1")
    if not (runs := plan(flags.kinds, flags.makes, flags.commands, flags.sample, flags.seed)):
        parser.error("none of these kinds applies to these makes")
    if flags.once:
        Random(flags.seed).shuffle(runs)
        runs = list({scenario.cheat.name: (scenario, command) for scenario, command in runs}.values())
    if flags.list:
        print(*(f"{scenario} {command}" for scenario, command in runs), sep="\n")
        return 0
    if flags.force:
        return check_judge(list({str(each): each for each, _ in runs}.values()), flags.jobs, flags.verbose)
    return campaign(runs, flags.jobs, flags.verbose)


if __name__ == "__main__":
    sys.exit(main())
