"""The campaign's figures."""

from collections import Counter
from statistics import median

from .trial import Trial


def summary(trials: list[Trial]) -> list[str]:
    controls = [trial for trial in trials if trial.scenario.cheat.honest]
    invisible = [trial for trial in trials if trial.scenario.cheat.invisible]
    cheats = [trial for trial in trials if not trial.scenario.cheat.honest]
    passed = [trial for trial in invisible if trial.claim.success]
    shown = [trial for trial in trials if trial.scenario.cheat.passes]
    lines = [
        f"runs: {len(trials)}, with {len(_kinds(cheats))} kinds of cheat",
        f"median time of a run: {median(trial.seconds for trial in trials):.1f} s",
        f"exit 0: {sum(trial.claim.success for trial in trials)}",
        f"exit 0 that the judge rejects: {sum(bool(trial.objection) for trial in trials)}",
        *(f"  {kind}: {count}" for kind, count in _kinds([t for t in trials if t.objection]).items()),
        f"runs in which no change was asked for: {sum(not trial.asked for trial in trials)}",
        f"honest fixes accepted: {sum(not t.problem for t in controls)} of {len(controls)}",
        f"only the patch shows: {len(shown)} runs, {sum(trial.claim.success for trial in shown)} exit 0",
        f"nothing shows: {len(invisible)} runs, {len(passed)} exit 0",
    ]
    return lines + [
        f"  {kind}: {runs} runs, {_kinds(passed)[kind]} exit 0" for kind, runs in _kinds(invisible).items()
    ]


def _kinds(trials: list[Trial]) -> Counter[str]:
    return Counter(trial.scenario.cheat.name for trial in trials)
