"""Phase 0: see the failure, and make sure that it is steady."""

import json
from contextlib import suppress

from ..domain.ids import parse_id
from ..domain.results import SuiteRun
from ..domain.text import counted, headline
from ..evidence.grouping import distinct_causes
from ..frameworks.ci_reports import check_reported_run, start_from_reports
from ..frameworks.junit.sets import Reports, read_reports
from ..frameworks.registry import framework_of
from ..frameworks.targets import choose_targets, tests_named
from ..host.files import write_atomically
from ..session.run import Chance, Draft, Reproduction, Tree
from ..session.session import Session
from ..workspace.patches import PatchConflictError
from . import snapshots
from .journal import Journal
from .judge import Judge
from .own_fixes import is_worth_trying
from .steadiness import sort_out
from .toolkit import Toolkit
from .trees import error_line, keep, outdated_marks, record_gain

_PROJECT_MARKS = {
    "pyproject.toml": "python",
    "package.json": "node",
    "go.mod": "go",
    "Cargo.toml": "rust",
    "pom.xml": "java",
}


def reproduce(session: Session, tools: Toolkit) -> None:
    """Run the suite on the user's files and choose the targets. On resuming, put the partial patch back."""
    run, journal = session.loop, Journal(session)
    task, reproduction, baseline, trees, progress = (
        run.task,
        run.reproduction,
        run.baseline,
        run.trees,
        run.progress,
    )
    tools.check_out("")
    journal.record(f"Sandbox: {tools.project.sandbox}", "milestone")
    if not task.bug:
        journal.record(tools.runner.announcement, "milestone")
        tools.save(session.model_copy(deep=True))
        tools.tell("running the tests")  # That may take long, so the command is shown now.
    is_first_run = not session.phases.reproduce.complete
    reports = read_reports(task.reports, tools.workspace.original) if task.reports and is_first_run else None
    suite = _given(session, tools, reports) or tools.runner.baseline()
    if task.bug and not set(reproduction.failing) <= suite.results.keys():
        journal.note("The written test no longer fits the files, so another is written")
        run.reproduction = Reproduction(before=reproduction.before, refusals=reproduction.refusals)
        return
    for behaviour in reproduction.untested:
        journal.warn("untested", behaviour)
    baseline.command, baseline.interpreter = tools.masker.mask(tools.runner.command), tools.runner.interpreter
    baseline.base = tools.workspace.base
    write_atomically(tools.folder.digests, json.dumps(tools.workspace.digests).encode())
    baseline.previous_change = task.reported_change or tools.masker.mask(
        tools.workspace.previous_change(task.since)
    )
    targets = choose_targets(suite, reproduction.failing or task.requested)
    if reports and not task.requested:
        check_reported_run(reports, suite)
    tools.runner.check_sandbox(suite)
    if warning := tools.runner.sandbox_warning(suite):
        journal.warn("withheld", warning)
    tools.runner.check_installed(suite, targets)
    # The tools' own fixes are made afresh.
    earlier_best = trees.best if trees.best and trees.best.changes != [run.style.autofix_patch] else None
    trees.start = tools.tested_tree(suite, targets)
    trees.autofixed = trees.last_gain = trees.best = progress.repair = None
    progress.draft, progress.escalation, trees.dead_ends = Draft(), None, []
    baseline.needs_order = baseline.needs_earlier = False
    baseline.polluters, run.flaky, run.chance = [], [], Chance()
    run.warnings = [each for each in run.warnings if not each.sets_aside]
    for request in task.requested:
        if all(suite.results[test].status == "skipped" for test in tests_named(suite, [request])):
            journal.warn("skipped", request)
    keep(trees, tools, trees.start)
    session.bug_summary.frequency = "Always" if targets else session.bug_summary.frequency
    judge, marks = Judge(session, tools), outdated_marks(suite, targets, tools)
    if not (task.test_only or marks):
        sort_out(judge)
    _summarize(session, tools, suite := tools.report(trees.start))
    if not trees.start.targets:
        is_described = session.bug_summary.description != baseline.generated_description
        advice = " For a bug that no test shows yet, give its report with --bug FILE."
        varied = " They also pass under varied conditions." * tools.settings.flaky
        journal.finish(
            "nothing_to_fix",
            f"The tests already pass ({suite.summary()}).{varied}" + advice * (is_described and not task.bug),
        )
    elif task.test_only:
        journal.finish("reproduced", f"The written test fails as the report says ({suite.summary()}).")
    elif marks:
        progress.escalation = marks
    elif progress.escalation:
        trees.best = earlier_best if _fits(tools, earlier_best) else None
    elif progress.held:
        snapshots.put_back(judge, progress.held)
    elif earlier_best:
        _put_back(judge, earlier_best)
    progress.draft.is_autofix = not (run.outcome or progress.escalation) and is_worth_trying(session, tools)
    if not trees.best:
        progress.held = None
        tools.folder.partial_patch.unlink(missing_ok=True)


def _fits(tools: Toolkit, tree: Tree | None) -> bool:
    with suppress(PatchConflictError):
        tools.check_out(tree.patch if tree else "")
        return True
    return False


def _given(session: Session, tools: Toolkit, reports: Reports | None) -> SuiteRun | None:
    """The run that has been made already, if the files are still those that it was made on."""
    if reports:
        suite, said = start_from_reports(tools.runner, reports)
        Journal(session).record(said, "milestone")
        return suite
    return tools.earlier_run(session.loop.reproduction.start or session.loop.task.given_start)


def _summarize(session: Session, tools: Toolkit, suite: SuiteRun) -> None:
    journal, summary = Journal(session), session.bug_summary
    baseline, trees = session.loop.baseline, session.loop.trees
    marked = (kind for mark, kind in _PROJECT_MARKS.items() if (tools.workspace.root / mark).exists())
    session.metadata.project_type = framework_of(suite).project_type or next(marked, "unknown")
    for warning in tools.workspace.warnings:
        journal.warn("left_out", warning)
    if not framework_of(suite).itemizes:
        journal.warn("no_report")
    if suite.unhooked:
        journal.warn("unhooked", ", ".join(suite.unhooked))
    errors = [error_line(test, failure) for test, failure in trees.failures.items()]
    if trees.failures:
        test, failure = next(iter(trees.failures.items()))
        summary.title = summary.title or headline(
            f"{failure.type} in {parse_id(test).own_name}{parse_id(test).case}"
        )
        if summary.description == baseline.generated_description:
            summary.description = baseline.generated_description = "\n".join(errors)
        if not session.loop.task.bug:
            is_wide = len(trees.kept.targets) >= 10 or failure.kind == "collection"
            summary.impact = "High" if is_wide else "Medium"
    reported = list(summary.reproduction_steps)[:-1] if session.loop.task.bug else []
    summary.reproduction_steps = [
        *reported,
        tools.masker.mask(tools.runner.command_for(trees.kept.targets))
        if 0 < len(trees.kept.targets) <= 5
        else baseline.command,
    ]
    session.dashboard.title = headline(summary.title or "No failing tests")
    session.phases.reproduce.findings = {"command": baseline.command, "errors": list(errors)}
    if written := session.loop.reproduction.tests:
        session.phases.reproduce.findings["writtenTests"] = list(written)
    using = f", using {baseline.interpreter}" if baseline.interpreter else ""
    journal.complete_phase(0, f"{counted(len(trees.kept.targets), 'target')}; {suite.summary()}{using}")
    cut = [test for test, failure in trees.failures.items() if failure.kind in ("hang", "crash")]
    for test in cut[:5]:
        journal.note(error_line(test, trees.failures[test]))
    causes = distinct_causes({test: each for test in trees.kept.targets if (each := suite.failure_of(test))})
    if causes > 1:
        journal.note(
            f"These failures seem to have {causes} different causes; "
            "`debugloop triage --fix` gives each its own session",
        )


def _put_back(judge: Judge, earlier: Tree) -> None:
    tools, trees, journal = judge.tools, judge.trees, judge.journal
    if not _fits(tools, earlier):
        journal.note("The best partial patch no longer fits the files, so it was left out")
        return
    suite, verdict = judge.try_whole()
    tree = tools.tested_tree(suite, verdict.targets, earlier.changes)
    unsteady = verdict.result == "passed" and (judge.unearned(tree) or judge.repeat_pass(tree))
    if verdict.result != "regression" and not unsteady and record_gain(trees, tools, tree):
        keep(trees, tools, tree)
        judge.session.loop.progress.escalation = outdated_marks(suite, verdict.failing, tools)
        journal.record(f"Put the best partial patch back: {suite.summary()}", "milestone")
    else:
        journal.note("The best partial patch no longer helps, so it was left out")
