"""What a triage can say of its combined patch."""

from contextlib import suppress
from pathlib import Path

from ..domain.text import counted
from ..errors import UsageError
from ..evidence.patched import as_wholes, places_in
from ..host.git import prefix_of
from ..loop.account import proposal_of
from ..loop.proposal import NAMED, Proposal, Tally
from ..session.run import StyleCheck
from ..session.session import Session
from ..session.store import SessionFolder, sessions_folder
from .batch import Batch

LAST_RUN = "combined.json"
"""Among the triage's logs, the run with the combined patch."""


def combined_proposal(batch: Batch, repo: Path, folder: SessionFolder, patch: bytes) -> Proposal:
    parts = []
    for group in batch.fixed:
        with suppress(UsageError):  # The session may have been pruned.
            stored = SessionFolder.named(sessions_folder(repo), group.session_id or "")
            if (session := stored.load()).loop.outcome == "resolved":
                session.loop.repo, session.guilty_commit = str(repo), group.guilty_commit
                parts.append(_own_part(session, stored))
    tally = Tally(command=batch.command, failing=batch.remaining)
    with suppress(UsageError):  # An earlier release kept only the failures.
        tally = Tally.of(folder.report(LAST_RUN))
    mended = [test for group in batch.fixed for test in group.tests]
    places = places_in(patch, repo, prefix_of(repo), edited=[part.places[0].file for part in parts])
    named = {place.file for part in parts for place in part.places if place.name}
    places = as_wholes(places, {place.file for place in places if place.name} - named)
    changed = {(place.file, place.name) for place in places}
    main = [part for part in parts if part.deed != "style"] or parts
    return Proposal(
        origin=f"triage {batch.id}",
        model=next((part.model for part in parts if part.model), ""),
        deed="style" if parts and all(part.deed == "style" for part in parts) else "fix",
        subjects=_subjects(main if len(parts) == len(batch.fixed) else [], len(mended)),
        is_partial=any(batch.is_to_fix(group) and group.outcome != "resolved" for group in batch.groups),
        findings=[finding for part in parts for finding in part.findings],
        causes=[cause for part in parts for cause in part.causes],
        places=places,
        tally=tally,
        is_chosen=any(part.is_chosen for part in parts),
        mended=mended,
        failed_before=batch.tests,
        errors={test: error for part in parts for test, error in list(part.errors.items())[:1]},
        commands=[command for part in parts for command in part.commands],
        checks=_joined([check for part in parts for check in part.checks]),
        tools_skipped=list(dict.fromkeys(each for part in parts for each in part.tools_skipped)),
        snapshots=sorted({file for part in parts for file in part.snapshots}),
        flaky=[target for part in parts for target in part.flaky],
        kindred=[
            each for part in parts for each in part.kindred if (each.file, each.function) not in changed
        ],
        caveats=list(dict.fromkeys(caveat for part in parts for caveat in part.caveats)),
    )


def _own_part(session: Session, folder: SessionFolder) -> Proposal:
    """Without what a session says of the earlier groups' patches, which its own patch holds too."""
    run = session.loop
    run.warnings = [warning for warning in run.warnings if not warning.is_of_batch]
    part, given, repo = proposal_of(session, folder), run.task.given_start, Path(run.repo)
    if given and given.patch:
        earlier = {(at.file, at.name) for at in places_in(folder.patch(given.patch), repo, prefix_of(repo))}
        part.places = [at for at in part.places if (at.file, at.name) not in earlier] or part.places
    return part


def _joined(checks: list[StyleCheck]) -> list[StyleCheck]:
    """One for each tool. Each ran on a group's patch, with those that it builds on."""
    joined: dict[str, StyleCheck] = {}
    for check in checks:
        whole = joined.setdefault(check.tool, StyleCheck(tool=check.tool, kind=check.kind))
        whole.files = sorted({*whole.files, *check.files})
        whole.findings = list(dict.fromkeys([*whole.findings, *check.findings]))
    return list(joined.values())


def _subjects(parts: list[Proposal], tests: int) -> list[str]:
    if len(parts) == 1:
        return parts[0].subjects
    names = list(dict.fromkeys(part.places[0].name or Path(part.places[0].file).name for part in parts))
    plain = [f"Fix {counted(tests, 'failing test')}"]
    return [f"Fix {' and '.join(names)}", *plain] if 0 < len(names) < NAMED else plain
