"""The long fault campaign: kill -9 at random moments, a misbehaving server, and a full disk."""

import argparse
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from campaign import Campaign
from scripted import ScriptedServer

KILLED = ["fix", "apply", "triage", "report", "eval", "apply", "fix", "report", "apply", "fix"]
LANES = 2


def lane(seed: str, plan: list[str]) -> Counter[str]:
    """A kill that comes after the command has ended is checked too, but does not count and is tried again."""
    tally: Counter[str] = Counter()
    with TemporaryDirectory() as scratch, ScriptedServer() as server:
        campaign = Campaign(Path(scratch), server, Random(seed))
        for fault in plan:
            try:
                if fault == "server":
                    campaign.bad_server()
                elif fault == "disk":
                    tally["disks that did fill up"] += campaign.full_disk()
                else:
                    while not campaign.kill(fault):
                        pass
            except AssertionError as error:
                tally["FAILED"] += 1
                print(f"{fault}, seed {seed}, trial {campaign.trials}: {error}", flush=True)
            tally[fault] += 1
            print(f"lane {seed}: {dict(tally)}", file=sys.stderr, flush=True)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--others", type=int, default=10, help="trials each of a bad server and a full disk")
    parser.add_argument("--seed", default="1")
    args = parser.parse_args()
    plan = [fault for fault, _ in zip(cycle(KILLED), range(args.kills))]
    plan += ["server"] * args.others + ["disk"] * args.others
    Random(args.seed).shuffle(plan)
    with ThreadPoolExecutor(LANES) as pool:
        lanes = [pool.submit(lane, f"{args.seed}-{number}", plan[number::LANES]) for number in range(LANES)]
    tally = sum((each.result() for each in lanes), Counter())
    print(", ".join(f"{name}: {count}" for name, count in sorted(tally.items())))
    print(f"{len(plan) - tally['FAILED']} of {len(plan)} trials held")
    return 1 if tally["FAILED"] else 0


if __name__ == "__main__":
    sys.exit(main())
