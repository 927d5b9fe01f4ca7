"""What the reader of a result must know, though it stops nothing: the result's `warnings`."""

from typing import Literal

from pydantic import BaseModel

CaveatKind = Literal[
    "opened_file",
    "rebuilt",
    "other_failures",
    "nearest_only",
    "builds_on",
    "written_test",
    "untested",
    "conventions_cut",
    "conventions_unreadable",
    "no_report",
    "unhooked",
    "unstable_ids",
    "flaky_others",
    "flaky",
    "too_rare",
    "cannot_run",
    "skipped",
    "left_out",
    "withheld",
    "no_guilty_commit",
    "adds_finding",
    "tool_skipped",
    "autofixed",
    "earlier",
    "earlier_of_patch",
]
"""The last two hold the sentences of a session that was stored before warnings had kinds."""

_WORDING: dict[CaveatKind, str] = {
    "opened_file": "The patch changes {}, as --allow-edit lets it: review it",
    "rebuilt": "The tests read a build that git ignores, so `{}` ran before them: run it after you apply",
    "other_failures": "Beside the targets, these fail with the patch as they did without it: {}",
    "nearest_only": "Only the tests nearest the change were run on this patch: "
    "the triage runs the whole suite on all its patches together",
    "builds_on": "The patch also holds those of the triage's earlier groups, on which it was built",
    "written_test": "The test was written by the model from the report: check that it asks for what you want",
    "untested": "The report also describes this, which no failing test shows, so it may not be fixed: {}",
    "conventions_cut": "The model read only the start of {}: the conventions are over their limit",
    "conventions_unreadable": "The model did not read {}: save it as UTF-8",
    "adds_finding": "The patch adds what {}",
    "tool_skipped": "{}, so the patch was not checked with it",
    "autofixed": "A part of the patch is what {} wrote",
    "no_report": "The command gives no test report, so regressions and skips were not checked",
    "unhooked": "debugloop's hook does not fit this version of {}, so only what that reports by itself was "
    "read: there is no trace, no test is named for a hang or a crash, and each rerun is of the whole command",
    "unstable_ids": "Some test ids change between runs, so those tests cannot be compared by id",
    "flaky_others": "Not counted as regressions: flaky tests beside the targets ({})",
    "flaky": "Set aside and not fixed, for passing and failing on the same code: {}",
    "too_rare": "Set aside and not fixed, for failing too rarely to show that a change helps: {}",
    "cannot_run": "Set aside and not fixed, for being unable to run here: {}",
    "skipped": "Skipped, and so not among the targets: {}",
}


class Caveat(BaseModel, frozen=True):
    kind: CaveatKind
    subject: str = ""
    """The file, tests or command that it is about; or the account of the part that noticed it."""

    def __str__(self) -> str:
        return _WORDING.get(self.kind, "{}").format(self.subject)

    @property
    def is_of_patch(self) -> bool:
        """It does not outlast the patch that it was given for."""
        of_style = "adds_finding", "tool_skipped", "autofixed"
        return self.kind in ("opened_file", "builds_on", "earlier_of_patch", *of_style)

    @property
    def sets_aside(self) -> bool:
        return self.kind in ("flaky", "too_rare", "cannot_run", "skipped")

    @property
    def is_of_batch(self) -> bool:
        """It holds for every session of a triage, and not for their combined patch."""
        return self.kind in ("other_failures", "nearest_only", "builds_on")
