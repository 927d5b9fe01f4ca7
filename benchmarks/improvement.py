"""How often `improve` claims a gain with a scripted model that ignores its prompts and fixes by chance."""

import argparse
import random
import tempfile
from collections import Counter
from pathlib import Path

from eval_examples import answer, make_suite_of_unrelated, proposing
from projects import EMPTY_PYTHON
from scripted import ScriptedServer, analysis, purpose_of

from debugloop.agent.host.settings import Settings
from debugloop.graphs.improve import improve


def outcome(seed: int, cases: int, candidates: int) -> tuple[bool, str]:
    """Whether a candidate came to the held-out cases, and the verdict."""
    chance = random.Random(seed)

    def reply(request: dict) -> object:
        if purpose_of(request) == "improve":
            return proposing(f"Rule {chance.random()}.")
        gives_up = purpose_of(request) == "analyze" and chance.random() < 0.5
        return analysis(handover="Too hard.") if gives_up else answer(request)

    with ScriptedServer(reply) as server, tempfile.TemporaryDirectory() as name:
        make_suite_of_unrelated(folder := Path(name), cases)
        settings = Settings(base_url=server.url, model="scripted", python=str(EMPTY_PYTHON), sandbox=False)
        found = improve(
            folder, out=folder / "out", seed=seed, candidates=candidates, repo=folder, settings=settings
        )
    if found.ending != "complete":
        raise SystemExit(f"seed {seed} ended as {found.ending}: {found.warnings}")
    return bool(found.comparison), found.verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--cases", type=int, default=24)
    parser.add_argument("--candidates", type=int, default=3)
    given = parser.parse_args()
    found = Counter(outcome(seed, given.cases, given.candidates) for seed in range(given.runs))
    compared = sum(count for (is_compared, _), count in found.items() if is_compared)
    print(f"{compared} of {given.runs} runs had a candidate that was better on the learning cases")
    print(f"{found[True, 'b_better']} of {given.runs} claimed a gain")


if __name__ == "__main__":
    main()
