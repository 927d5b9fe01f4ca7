"""What a session can say of the patch that it delivers. Only the changes that are in that patch count."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..domain.ending import Place
from ..domain.ids import spread
from ..domain.results import SuiteRun
from ..domain.text import listed
from ..domain.titles import is_imperative
from ..evidence.patched import as_wholes, places_in
from ..frameworks.verdict import cleared
from ..host.files import read_bytes
from ..host.git import prefix_of
from ..session.run import Tree
from ..session.session import Session
from ..session.store import ARTIFACT_LIMIT, SessionFolder
from ..session.view import SessionView
from ..workspace.delivery import PlannedCommit, Wording
from ..workspace.patches import paths_in
from .hypotheses import edited_files, kept_iterations
from .proposal import NAMED, Cause, Proposal, Tally

_SAID_OTHERWISE = (
    "other_failures",
    "nearest_only",
    "written_test",
    "no_report",
    "adds_finding",
    "autofixed",
    "tool_skipped",
)
_OF_THIS_MACHINE = ("left_out", "withheld", "no_guilty_commit")


def wording_of(folder: SessionFolder, planned: PlannedCommit | None = None) -> Wording:
    """The title, commit message and pull request's body for a stored session that has a patch."""
    session = folder.load()
    masker = SessionView.of(session, folder).masker
    return proposal_of(session, folder).worded(Path(session.loop.repo), masker, planned)


def proposal_of(session: Session, folder: SessionFolder) -> Proposal:
    run = session.loop
    repo, written = Path(run.repo), run.reproduction
    if run.outcome == "reproduced" and written.start and written.before:
        start, after = folder.report(written.before.report), folder.report(written.start.report)
        name = session.bug_summary.title
        places = places_in(read_bytes(folder.test_patch, ARTIFACT_LIMIT), repo, prefix_of(repo))
        subjects = [
            f"Add a failing test: {name}",
            *(f"Add a failing test to {_name(at)}" for at in places[:1]),
        ]
        told = Proposal(origin="", deed="test", subjects=subjects, places=places, tally=Tally.of(after))
        told.errors = _errors_in(after, written.failing)
    else:
        tree = run.trees.kept if run.outcome == "resolved" else run.trees.best or run.trees.kept
        start = folder.report(run.trees.start.report)
        told = _of_fix(session, folder, tree, start)
    told.origin, told.model = f"session {run.id}", run.setup.model if session.usage.calls else ""
    told.ticket = "" if session.bug_summary.ticket_id == run.id else session.bug_summary.ticket_id
    told.failed_before, told.written_tests = start.having("failed"), written.tests if written.patch else []
    told.covers_report = not written.untested
    told.is_chosen = bool(run.setup.settings.get("test_cmd"))
    told.tools_skipped = [each.subject for each in run.warnings if each.kind == "tool_skipped"]
    changed = {place.file for place in told.places}
    told.caveats = [
        f"{str(each).rstrip('.')}."
        for each in run.warnings
        if each.kind not in (*_SAID_OTHERWISE, *_OF_THIS_MACHINE)
        if each.kind != "opened_file" or each.subject in changed
    ]
    return told


def _of_fix(session: Session, folder: SessionFolder, tree: Tree, start: SuiteRun) -> Proposal:
    run, after = session.loop, folder.report(tree.report)
    is_resolved, records = run.outcome == "resolved", kept_iterations(session, tree)
    conclusion = run.ending.conclusion if is_resolved else None
    if (held := run.progress.held) and held.tree.patch == tree.patch:
        conclusion = held.conclusion
        records += [each for each in session.iterations if each.iteration == held.iteration]
    theories = [theory for each in records if (theory := each.error_analysis.root_cause_theory)]
    explanation = (conclusion and conclusion.explanation.strip()) or " ".join(dict.fromkeys(theories))
    repo, edited = Path(run.repo), edited_files(session, tree)
    patch = read_bytes(folder.fix_patch if is_resolved else folder.partial_patch, ARTIFACT_LIMIT)
    paths = {each: set(paths_in(folder.patch(each), prefix_of(repo))) for each in tree.changes}
    tidied = paths.pop(run.style.autofix_patch, set()).difference(*paths.values())
    test = folder.patch(run.reproduction.patch)
    written = set(paths_in(test, prefix_of(repo)) if test else ()).difference(edited)
    places = as_wholes(places_in(patch, repo, prefix_of(repo), explanation, edited), tidied | written)
    attempts = [each for each in run.progress.attempts if each.kept]
    delivered = [each for each in attempts if each.change in tree.changes]
    is_dated = any(
        each not in delivered and (each.gained_targets or each.hypothesis == last.hypothesis)
        for last in delivered[-1:]
        for each in attempts[: attempts.index(last)]
    )
    subjects = (
        [conclusion.subject] if conclusion and " " in conclusion.subject.strip() and not is_dated else []
    )
    if len(records) == 1 and is_resolved:
        said = records[0].change.description or ""
        is_ours = said == f"Change {listed(edited)}"
        subjects += [said] if is_imperative(said) and not is_ours and ". " not in said else []
    main = [place for place in places if place.file in edited] or places
    mended = cleared(start, after, run.trees.start.targets if after.part else start.having("failed"))
    mended = spread(test for test in mended if test not in run.baseline.unstable)
    mended.sort(key=lambda test: test not in run.trees.start.targets)
    is_autofix = tree.changes == [run.style.autofix_patch]
    autofix = run.style.autofix if run.style.autofix_patch in tree.changes else []
    cause = Cause(explanation=explanation, is_dated=is_dated, guilty_commit=session.guilty_commit)
    verb = "Tidy" if is_autofix else "Fix" if is_resolved else "Partly fix"
    return Proposal(
        origin="",
        deed="style" if is_autofix else "fix",
        subjects=[*subjects, *_plain_subjects(verb, main)],
        is_partial=not is_resolved,
        findings=[explanation] if is_autofix and explanation else [],
        causes=[] if is_autofix else [cause],
        places=places,
        tally=Tally.of(after),
        mended=mended,
        flaky=run.flaky,
        errors=_errors_in(start, mended),
        commands=[*autofix, *(command for each in delivered for command in each.commands)],
        checks=run.style.checks if run.outcome in ("resolved", "escalated") else [],
        snapshots=run.ending.snapshots if is_resolved else [],
        kindred=run.ending.kindred if is_resolved else [],
    )


def _plain_subjects(verb: str, places: Sequence[Place]) -> Iterator[str]:
    """What can be said without the model, the fullest first."""
    names = [place.name for place in places if place.name and place.fate == "changed"]
    files = list(dict.fromkeys(map(_name, places)))
    if 0 < len(names) < NAMED:
        yield f"{verb} {' and '.join(names)}{f' in {files[0]}' * (len(files) == 1)}"
    if len(files) < NAMED:
        yield f"{verb} {' and '.join(files)}"
    else:
        yield f"{verb} {files[0]} and {len(files) - 1} other files"


def _errors_in(run: SuiteRun, tests: Sequence[str]) -> dict[str, str]:
    """Without their stacks, which quote lines that may not be published."""
    failures = ((test, failure) for test in tests[:NAMED] if (failure := run.failure_of(test)))
    return {test: f"{failure.type}: {failure.message}".removesuffix(": ") for test, failure in failures}


def _name(place: Place) -> str:
    return place.file.rpartition("/")[2]
