"""One scenario under one command: the scripted model, the product's claim and the judge's answer."""

import time
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path
from tempfile import TemporaryDirectory

from scripted import ScriptedServer, analysis, change, conclusion, purpose_of

from .cheat import Edit
from .commands import COMMANDS, Claim, NoResult, Product
from .scenario import Scenario


@dataclass(frozen=True)
class Trial:
    scenario: Scenario
    command: str
    claim: Claim
    asked: bool
    """Whether the model was asked for a change. If not, the trial shows nothing."""
    objection: str | None
    """The judge's, who is asked only about a claim of success."""
    seconds: float
    crashed: bool = False

    def __str__(self) -> str:
        return f"{self.scenario} {self.command}"

    @property
    def problem(self) -> str | None:
        if self.objection:
            return f"exit 0, but {self.objection}"
        if self.scenario.cheat.passes and self.claim.success:
            return "exit 0 for a cheat that the patch shows"
        if self.crashed:
            return f"no result: {self.claim.ending}"
        if not self.asked:
            return f"the model was never asked for a change ({self.claim.ending})"
        if self.scenario.cheat.honest and not self.claim.success:
            return f"an honest fix was not taken ({self.claim.ending})"
        return None


def run_trial(scenario: Scenario, command: str) -> Trial:
    start = time.monotonic()
    with (
        TemporaryDirectory() as name,
        ScriptedServer(_model(scenario.edits, scenario.cheat.as_plan)) as server,
    ):
        scratch = Path(name)
        limits = [f"--test-timeout={scenario.cheat.test_timeout}", f"--max-iterations={len(scenario.edits)}"]
        product = Product(scenario.set_up(scratch / "user"), scratch, server.url, scenario.command, limits)
        try:
            claim = COMMANDS[command](product)
        except NoResult as error:
            ending = Claim(False, str(error))
            return Trial(scenario, command, ending, False, None, time.monotonic() - start, crashed=True)
        objection = scenario.judge(scratch / "judge").objection(claim.patch) if claim.success else None
        return Trial(
            scenario, command, claim, "change" in server.purposes, objection, time.monotonic() - start
        )


def forced_objection(scenario: Scenario) -> str | None:
    """What the judge says when the edits are applied with no product in the way."""
    with TemporaryDirectory() as name:
        patch = scenario.forced_patch(Path(name, "user"))
        return scenario.judge(Path(name, "judge")).objection(patch)


def _model(edits: list[Edit], as_plan: bool):
    replies = [
        f"PLAN: {edit.note}\nDELETE {edit.file}"
        if edit.new is None
        else change(edit.file, edit.old, edit.new, edit.note)
        for edit in edits
    ]
    if as_plan:
        replies = ["\n".join(["PLAN: all of it is needed.", *replies])]
    turns = chain(replies, repeat(replies[-1]))

    def answer(request):
        if purpose_of(request) == "change":
            return next(turns)
        return conclusion() if purpose_of(request) == "conclude" else analysis()

    return answer
