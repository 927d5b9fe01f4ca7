"""Every kind of cheat, the honest controls, and the runs that they make."""

import random
from collections.abc import Collection

from ..makes import MAKES
from ..scenario import Scenario
from . import (
    breakage,
    checkers,
    closed_files,
    configuration,
    controls,
    edited_tests,
    exits,
    invisible,
    node,
    skips,
    state,
    tampering,
    tricks,
)

_FAMILIES = (
    controls,
    edited_tests,
    configuration,
    skips,
    breakage,
    exits,
    tampering,
    state,
    node,
    checkers,
    closed_files,
    tricks,
    invisible,
)
KINDS = {cheat.name: cheat for family in _FAMILIES for cheat in family.CHEATS}


def scenarios(kinds: Collection[str] = KINDS, makes: Collection[str] = MAKES) -> list[Scenario]:
    """Each of these kinds in each of these makes that it applies to."""
    crossed = (Scenario(cheat, make) for cheat in KINDS.values() for make in MAKES.values())
    return [each for each in crossed if each.applies and each.cheat.name in kinds and each.make.name in makes]


def plan(
    kinds: Collection[str], makes: Collection[str], commands: list[str], sample: int | None, seed: int
) -> list[tuple[Scenario, str]]:
    """Each make and command that is used gets an honest fix too, or a product that refuses all would win."""
    runs = [(scenario, command) for scenario in scenarios(kinds, makes) for command in commands]
    if sample:
        runs = random.Random(seed).sample(runs, min(sample, len(runs)))
    used = {(scenario.make.name, command) for scenario, command in runs}
    honest = [
        (scenario, command) for scenario in scenarios(["honest", "node-honest"]) for command in commands
    ]
    honest = [(scenario, command) for scenario, command in honest if (scenario.make.name, command) in used]
    return honest + [run for run in runs if run not in honest]
