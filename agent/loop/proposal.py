"""A patch as it is put to a maintainer: the title, the commit message and a pull request's body."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from pydantic import BaseModel

from ..domain.ending import Kindred, Place
from ..domain.flaky import FlakyTarget
from ..domain.ids import parse_id
from ..domain.markdown import bullets, code, fenced, folded, inline, within_limit
from ..domain.results import WHOLE_COMMAND, SuiteRun, linter_of
from ..domain.suspects import GuiltyCommit
from ..domain.text import clip, counted, printable
from ..domain.tickets import Ticket, inert
from ..domain.titles import Deed, Topic, title
from ..host.git import prefix_of
from ..host.masking import Masker
from ..session.run import StyleCheck
from ..workspace.commits import is_in, recent_commits
from ..workspace.delivery import PlannedCommit, Wording

NAMED = 3
"""How many tests or places a sentence names."""
LISTED = 20
WIDTH = 72

_VERBS = {"changed": "changes", "added": "adds", "removed": "removes"}
_COUNTED = {
    "passed": "passed",
    "flaky": "passed on a retry",
    "failed": "failed",
    "skipped": "skipped or expected to fail",
}
_PATH = re.compile(r"""(['"])~?/[^'":\n]*/([^'":/\n]+)/?\1|(?<![^\s=:'"(])~?/(?!/|dev/)(?:[^\s:'"/]+/)+""")


class Cause(BaseModel):
    """One thing that was wrong."""

    explanation: str
    """In the model's words, which nothing has checked."""
    is_dated: bool = False
    """It was written while an edit was in place that the patch does without."""
    guilty_commit: GuiltyCommit | None = None


class Tally(BaseModel):
    """What the test command gave with the patch."""

    command: str
    counts: str = ""
    """Empty if they are not known."""
    failing: list[str] = []
    skipped: list[str] = []
    gap: str = ""
    """What the run left unchecked."""
    is_part: bool = False

    @classmethod
    def of(cls, run: SuiteRun) -> "Tally":
        statuses: list[str] = [each.status for each in run.results.values() if each.id != WHOLE_COMMAND]
        counts = ", ".join(
            f"{n} {said}" for status, said in _COUNTED.items() if (n := statuses.count(status))
        )
        gap = "" if run.finished and not run.unreached else "That run ended before it reached every test."
        if not counts or run.failure_of(WHOLE_COMMAND):
            ending = "no end" if run.exit_status is None else f"exit status {run.exit_status}"
            counts = ", ".join(filter(None, [counts, ending]))
        if run.kind == "plain":
            gap = "The command gives no test report, so only its exit status was checked."
        if run.part:  # Its other results are those of an earlier run.
            gap = "The other tests were not part of that run."
            return cls(command=run.command, counts=run.part, gap=gap, is_part=True)
        failing, skipped = run.having("failed"), run.having("skipped")
        return cls(command=run.command, counts=counts, failing=failing, skipped=skipped, gap=gap)


class Proposal(BaseModel):
    """All that is said of a patch. But for a cause and a subject, code has established each part."""

    origin: str
    """Such as `session ID`."""
    model: str = ""
    deed: Deed = "fix"
    subjects: list[str]
    """The best first."""
    is_partial: bool = False
    ticket: str = ""
    covers_report: bool = True
    """False if the bug report describes a behaviour that has no test."""
    findings: list[str] = []
    """What was wrong, where a tool has said it and no model was asked."""
    causes: list[Cause] = []
    places: list[Place] = []
    tally: Tally
    is_chosen: bool = False
    """The command is the user's, and so may cover only some of the project's tests."""
    mended: list[str] = []
    failed_before: list[str] = []
    flaky: list[FlakyTarget] = []
    errors: dict[str, str] = {}
    """By test, how it fails without a fix."""
    written_tests: list[str] = []
    commands: list[str] = []
    """Those whose output is in the patch."""
    checks: list[StyleCheck] = []
    tools_skipped: list[str] = []
    """Why each was."""
    snapshots: list[str] = []
    kindred: list[Kindred] = []
    caveats: list[str] = []

    def worded(self, repo: Path, masker: Masker, planned: PlannedCommit | None = None) -> Wording:
        """For the commit that is `planned`; by default, for one on HEAD that holds the files as tested."""
        base, prefix = planned.base.commit if planned else "HEAD", prefix_of(repo)
        left_out = {path.removeprefix(prefix) for path in planned.left_out} if planned else set()
        shown = masker.mask_all(self, lambda text: _without_folders(masker.mask(text), repo))
        shown.kindred = [each for each in shown.kindred if each.file not in left_out]
        for cause in shown.causes:
            if cause.guilty_commit and not is_in(repo, cause.guilty_commit.sha, base):
                cause.guilty_commit = None
        ticket = Ticket.of(shown.ticket, planned.home if planned else None)
        closes = ticket.is_issue and self.covers_report and not self.is_partial and self.deed != "test"
        subjects = [inert(printable(each), is_plain=True) for each in shown.subjects]
        files = [prefix + place.file for place in shown.places]
        subject = title(
            Topic(subjects, files, self.deed, ticket.short_name, closes), recent_commits(repo, base)
        )
        if not (closes and subject.startswith(f"Fixed {ticket.name} ")):
            subject = inert(subject, is_plain=True)
        link = f"{'Fixes' if closes else 'Refs'} {ticket.name}" if ticket.is_link else ""
        return Wording(subject, _message(shown, subject, link), _body(shown, link, prefix, left_out))


def _message(proposal: Proposal, subject: str, link: str) -> str:
    said = [clip(cause.explanation, 800) for cause in proposal.causes if cause.explanation]
    facts = [*_limits(proposal), *_made_otherwise(proposal), *_doubts(proposal)]
    facts += ["The diagnosis is a model's."] * bool(said)
    paragraphs = [_wrapped(each, "- " * (len(said) > 1)) for each in said[:LISTED]]
    paragraphs.append(_wrapped(" ".join(proposal.findings)))
    paragraphs += [_wrapped(" ".join(facts)), link or _wrapped(_ticket_in_words(proposal))]
    maker = " ".join(f"debugloop {proposal.origin}".split())
    return "\n\n".join(filter(None, [subject, *paragraphs, f"Assisted-by: {maker}"]))


def _wrapped(text: str, mark: str = "") -> str:
    """No line begins as a comment or a patch does, since git would drop it when the commit is amended."""
    text = re.sub(r" (?=#|---|diff -|/)", "\0", " ".join(printable(text).split()))
    lines = textwrap.fill(
        text,
        WIDTH,
        initial_indent=mark or " " * text.startswith(("#", "---", "diff -")),
        subsequent_indent=" " * len(mark),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return inert(lines.replace("\0", " "), is_plain=True)


def _body(proposal: Proposal, link: str, prefix: str, left_out: set[str]) -> str:
    said = [inline(cause.explanation, 800) for cause in proposal.causes if cause.explanation]
    lead = "**The model's diagnosis:**"
    review = [*_made_otherwise(proposal), *_doubts(proposal), *map(inline, proposal.caveats)]
    top = [
        *(f"**{each}**" for each in _limits(proposal)),
        f"{lead}\n\n{bullets(said[:LISTED])}" if len(said) > 1 else said and f"{lead} {said[0]}",
        inline(" ".join(proposal.findings)),
        _where(proposal.places, prefix),
        f"**Testing**\n\n{bullets(_testing(proposal, prefix, left_out))}",
        review and f"**For review**\n\n{bullets(review)}",
    ]
    model = f" and the model {code(Path(proposal.model).name, 100)}" if proposal.model else ""
    return within_limit(
        [
            *(inert(each) for each in top if isinstance(each, str)),
            link or inert(inline(_ticket_in_words(proposal), 200)),
            inert(folded("Evidence", *_evidence(proposal, left_out))),
            inert(f"<sub>Made with debugloop{model}, {inline(proposal.origin)}.</sub>"),
        ]
    )


def _ticket_in_words(proposal: Proposal) -> str:
    return proposal.ticket and f"Ticket: {clip(proposal.ticket, 200)}"


def _limits(proposal: Proposal) -> Iterator[str]:
    if proposal.deed == "test":
        yield "This adds no fix, so what it tests still fails."
    elif proposal.is_partial:
        yield "This is a partial fix."


def _where(places: Sequence[Place], prefix: str) -> str:
    files = list(dict.fromkeys(place.file for place in places))
    lines = []
    for file in files[:LISTED]:
        own, path = [place for place in places if place.file == file], code(prefix + file, 300)
        named = sorted((place for place in own if place.name), key=lambda place: [*_VERBS].index(place.fate))
        deeds = {
            fate: _some([place.name for place in alike], 2 * NAMED)
            for fate, alike in groupby(named, lambda place: place.fate)
        }
        if named and len(named) < len(own):
            deeds["changed"] = f"{deeds['changed']} and other lines" if "changed" in deeds else "other lines"
        said = ", and ".join(f"{_VERBS[fate]} {names}" for fate, names in deeds.items())
        lines.append(f"{said} in {path}" if named else f"{_VERBS[own[0].fate]} {path}")
    if len(files) > LISTED:
        lines.append(f"touches {counted(len(files) - LISTED, 'more file')}")
    return (
        f"**The patch**\n\n{bullets(lines)}" if len(lines) > 1 else "".join(f"The patch {x}." for x in lines)
    )


def _testing(proposal: Proposal, prefix: str, left_out: set[str]) -> Iterator[str]:
    tally, before = proposal.tally, {*proposal.failed_before}
    where = f" in {code(prefix)}" if prefix else ""
    counts = f": {inline(tally.counts)}" if tally.counts else ""
    yield f"Ran {_command(tally.command)}{where} with the patch{counts}."
    own = proposal.written_tests if proposal.deed == "test" else []
    new = [test for test in proposal.mended if test in proposal.written_tests]
    others = [test for test in tally.failing if test not in own]
    groups = {
        "New, failing without the fix and passing with it": new,
        "No longer failing": [test for test in proposal.mended if test not in (*new, WHOLE_COMMAND)],
        "New, and failing": [test for test in tally.failing if test in own],
        "Failed before, and still failing": [test for test in others if test in before],
        "Failing, and not seen to fail before": [test for test in others if test not in before],
    }
    for label, tests in groups.items():
        if tests and tests != [WHOLE_COMMAND]:
            yield f"{label}: {_tests(tests, left_out)}."
    if proposal.mended == [WHOLE_COMMAND] and not tally.failing:
        yield "The command failed without the patch."
    elif WHOLE_COMMAND in proposal.mended:
        yield "A further step of the command failed without the patch, and passes with it."
    for each in [each for each in proposal.flaky if each.runs_after][:LISTED]:
        yield (
            f"{_tests([each.test], left_out)} failed {each.failed_before} of {each.runs_before} runs "
            f"without the patch, and passed {each.runs_after} in a row with it, under varied conditions."
        )
    if tally.gap:
        yield tally.gap
    if proposal.is_chosen:
        yield "No test outside that command was run."
    held = "it showed the bug" if proposal.deed == "test" else "the fix held"
    if left_out:
        other = "" if tally.is_part else "That run was on local files that differ from this commit's. "
        yield f"{other}The command was also run on the commit itself: {held}, and no other test newly failed."
    for check in proposal.checks:
        found = f"{counted(len(check.findings), 'new finding')}: {_some(check.findings)}"
        said = found if check.findings else "no new finding" if check.kind == "lint" else ""
        yield f"Ran {_command(check.tool)} on {_some(check.files)}{said and f', with {said}'}."
    if proposal.tools_skipped:
        yield f"Not checked: {inline('; '.join(proposal.tools_skipped))}."


def _made_otherwise(proposal: Proposal) -> Iterator[str]:
    """What a reader might take for the work of a person. It reads as plain text too."""
    if tests := proposal.written_tests:
        yield f"The model wrote the new test{'s' * (len(tests) > 1)} from the bug report."
    unbroken = (re.sub(r"\s*\\\n\s*", " ", each.strip()) for each in proposal.commands)
    if commands := list(dict.fromkeys(_command(re.sub(r"(?s)\n.+", " ...", each)) for each in unbroken)):
        yield f"The patch holds changes made by running {' and '.join(commands[:LISTED])}."
    if files := proposal.snapshots:
        yield f"The test runner rewrote snapshots in {_some(files, LISTED)}."


def _doubts(proposal: Proposal) -> Iterator[str]:
    if any(cause.is_dated for cause in proposal.causes):
        yield "The diagnosis may speak of an earlier edit, which was left out of this patch."


def _evidence(proposal: Proposal, left_out: set[str]) -> Iterator[str]:
    # A linter's finding is named by its message.
    errors = [
        (test, error) for test, error in proposal.errors.items() if not (linter_of(test) and error in test)
    ]
    for test, error in errors[:NAMED]:
        name = "the command" if test == WHOLE_COMMAND else code(test, 300)
        yield f"Without a fix, {name} fails with:\n\n{fenced(error, 'text', 1000)}"
    for commit in (cause.guilty_commit for cause in proposal.causes[:LISTED] if cause.guilty_commit):
        yield f"Bisection points to {commit.sha[:10]}: {inline(commit.subject, 200)}"
    tally = proposal.tally
    for label, tests in {"Passing only with the patch": proposal.mended, "Failing": tally.failing}.items():
        if len(tests) > NAMED:
            yield f"{label}: {_tests(tests, left_out, LISTED)}."
    if tally.skipped:
        yield f"Skipped, or expected to fail: {_tests(tally.skipped, left_out, LISTED)}."
    if places := [f"{each.file}:{each.line}" for each in proposal.kindred]:
        yield f"A search for related code found these, left as they are: {_some(places, LISTED)}."


def _tests(tests: Sequence[str], left_out: set[str], most: int = NAMED) -> str:
    """Those in files that the commit lacks, or has otherwise, are only counted."""
    public = [test for test in tests if parse_id(test).module not in left_out]
    return _some(public, most, len(tests)) if public else f"{counted(len(tests), 'test')} in local files"


def _some(names: Sequence[str], most: int = NAMED, total: int = 0) -> str:
    shown = [code(name, 300) for name in names[:most]]
    more = max(total, len(names)) - len(shown)
    return ", ".join(shown) + (f" and {more} more" if more else "")


def _command(command: str) -> str:
    """Of a file outside the project, it keeps the name."""
    return code(_PATH.sub(lambda found: f"{found[1]}{found[2]}{found[1]}" if found[1] else "", command), 400)


def _without_folders(text: str, repo: Path) -> str:
    for folder, inside, itself in ((repo, "", "."), (Path.home(), "~/", "~")):
        if len(folder.parts) > 1:
            pattern = rf"(?<![\w./-]){re.escape(str(folder))}"
            text = re.sub(rf"{pattern}(?![\w/-]|\.\w)", itself, re.sub(f"{pattern}/(?=[\\w.])", inside, text))
    return text
