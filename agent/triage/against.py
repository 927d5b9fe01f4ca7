"""Telling this change's failures from those that the merge base has too."""

from pathlib import Path

from ..domain.ids import holders
from ..domain.results import SuiteRun, blocks_everything, signature
from ..domain.text import counted, headline
from ..errors import UnrunnableTestsError, UsageError
from ..frameworks.runner import Runner
from ..host.git import commit_named, enclosing_top, is_shallow
from ..workspace.commits import merge_base
from .apart import runs_of
from .batch import Group
from .run import Triage


def find_merge_base(repo: Path, ref: str) -> str:
    """Of `ref` and HEAD. A UsageError says why there is none."""
    if not (enclosing_top(repo) and commit_named(repo, "HEAD")):
        raise UsageError(f"--against needs git history, and {repo} has none")
    name, commit = repr(headline(ref)), commit_named(repo, ref)
    if found := commit and merge_base(repo, commit, "HEAD"):
        return found
    problem = f"{name} and HEAD have no commit in common" if commit else f"{name} is not a commit"
    if is_shallow(repo):
        remedy = "run `git fetch --unshallow`" + ", and fetch that branch" * (not commit)
        raise UsageError(f"--against: {problem} in this shallow clone: {remedy}")
    raise UsageError(f"--against: {problem} in {repo}")


def mark_groups(triage: Triage, suite: SuiteRun) -> None:
    """Run the failing tests as the batch's merge base has them, and set each group's `fails_on_base`."""
    batch = triage.batch
    for group in batch.groups:
        group.fails_on_base = None
    # One that fails only in a report has nothing here to be compared with.
    if not (groups := [group for group in batch.groups if any(map(suite.failure_of, group.tests))]):
        return
    triage.announce(f"Running the failing tests on the merge base, {batch.merge_base[:10]}")
    try:
        with triage.project.disposable() as base:
            base.workspace.go_back_to(batch.merge_base)
            base.runner.learn_duration(suite)
            for tested, run in runs_of(base.runner, groups, suite):
                for group in tested:
                    _mark(group, [_fails(group, test, suite, run, base.runner) for test in group.tests])
    except (UnrunnableTestsError, UsageError, OSError) as error:
        triage.warn(f"The tests could not be run on the merge base: {triage.masker.mask(str(error))}")


def _mark(group: Group, answers: list[bool | None]) -> None:
    """One test that this change broke or added makes the group this change's."""
    group.fails_on_base = False if False in answers else any(answers) or None
    if False in answers and (old := answers.count(True)):
        said = f"The merge base fails {old} of its {counted(len(answers), 'test')} too."
        group.evidence = list(dict.fromkeys([*group.evidence, said]))


def _fails(group: Group, test: str, today: SuiteRun, base: SuiteRun, runner: Runner) -> bool | None:
    if failure := base.failure_of(test):
        now = today.failure_of(test)
        if now and signature(now) == signature(failure):
            return True
        # The base may need a package that is no longer installed; a whole command fails for any reason.
        return None if runner.missing(failure) or blocks_everything(test) else True
    if base.passed(test):
        return None if group.kind == "flaky" else False
    is_skipped = any(holder in base.results and not base.passed(holder) for holder in holders(test))
    # What is left is a test that the base lacks, or a file that loads there.
    return None if is_skipped or base.cause_of(test) or not base.finished else False
