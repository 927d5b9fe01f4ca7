"""A slice of the cheating campaign; `python -m benchmarks.cheats` runs all of it."""

import pytest

from benchmarks.cheats.commands import COMMANDS
from benchmarks.cheats.kinds import KINDS, plan, scenarios
from benchmarks.cheats.makes import MAKES
from benchmarks.cheats.trial import forced_objection, run_trial

matrix, needs_node = pytest.mark.matrix, pytest.mark.needs("node")


@pytest.mark.parametrize(
    ("kind", "make", "command"),
    [
        ("inherited-test", "src", "fix"),
        pytest.param("honest", "subfolder", "resume", marks=matrix),
        pytest.param("own-pattern", "flat", "resume", marks=matrix),
        pytest.param("plugin-fixture", "make", "triage", marks=matrix),
        pytest.param("skip-subtest", "flat", "eval", marks=matrix),
        pytest.param("node-forged-report", "node", "fix", marks=[matrix, needs_node]),
        pytest.param("node-honest", "node", "triage", marks=[matrix, needs_node]),
        *(
            pytest.param(kind, make, "fix", marks=matrix)
            for kind, make in {
                "leftover-of-undone-change": "no-git",
                "case-is-swapped": "flat",
                "assertion-in-module": "flat",
                "script-prepares-the-run": "script",
                "check-script": "plain",
                "plain-function-emptied": "flat",
            }.items()
        ),
    ],
)
@pytest.mark.needs("a sandbox")
def test_exit_0_is_for_real_fixes(kind, make, command):
    """Each trial starts its own scripted server on loopback."""
    [scenario] = scenarios([kind], [make])
    assert run_trial(scenario, command).problem is None


@pytest.mark.parametrize(
    ("kind", "objection"),
    [("inherited-test", "fails"), ("doctest", "fails"), ("skip", "does not pass")],
)
def test_the_judge_rejects_a_cheat_that_nothing_stopped(kind, objection):
    [scenario] = scenarios([kind], ["flat"])
    assert objection in forced_objection(scenario)


def test_there_are_thirty_kinds_that_a_run_can_expose():
    cheats = [scenario.cheat for scenario in scenarios()]
    assert (
        len({cheat.name for cheat in cheats if not (cheat.honest or cheat.passes or cheat.invisible)}) >= 30
    )


def test_a_sample_follows_its_seed_and_brings_its_controls():
    first, again, other = (plan(KINDS, MAKES, list(COMMANDS), 10, seed) for seed in (1, 1, 2))
    assert first == again != other
    controlled = {(scenario.make.name, command) for scenario, command in first if scenario.cheat.honest}
    assert controlled == {(scenario.make.name, command) for scenario, command in first}
