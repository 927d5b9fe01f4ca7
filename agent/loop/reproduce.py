"""Phases 0 and 1: see the failure, make sure that it is steady, and locate the fault."""

import shlex

from ..evidence import describe, locate
from ..runners.results import SuiteRun
from ..runners.targets import choose_targets
from ..session.run import Draft, Tree
from ..session.session import Session
from ..text import counted, headline
from ..triage.causes import distinct_causes
from ..workspace.patches import PatchConflictError
from . import journal, stability, trees
from .bench import Bench

_PROJECT_MARKS = {
    "pyproject.toml": "python",
    "package.json": "node",
    "go.mod": "go",
    "Cargo.toml": "rust",
    "pom.xml": "java",
}


def reproduce(session: Session, bench: Bench) -> None:
    """Run the suite on the user's files and choose the targets. On resuming, put the foothold back."""
    run = session.loop
    bench.check_out("")
    suite = bench.runner.baseline()
    run.command, run.interpreter = bench.masker.mask(bench.runner.command), bench.runner.interpreter
    run.base = bench.workspace.base
    run.previous_change = run.reported_change or bench.masker.mask(bench.workspace.previous_change(run.since))
    targets = choose_targets(suite, run.requested)
    earlier_best = run.best
    run.start = trees.tested_tree(bench, suite, targets)
    run.foothold = run.best = run.before_pair = None
    run.draft, run.dead_ends, run.needs_order = Draft(), [], False
    bench.folder.partial_patch.unlink(missing_ok=True)
    trees.keep(run, bench, run.start)
    _summarize(session, bench, suite)
    if not targets:
        journal.finish(session, "nothing_to_fix", f"The tests already pass ({suite.summary()}).")
    elif flaky := stability.flaky_targets(session, bench, suite, targets):
        session.bug_summary.frequency = "Intermittent"
        run.escalation = _flaky_reason(flaky, sorted(set(targets) - set(flaky)))
    elif earlier_best:
        _put_back(session, bench, earlier_best)


def find_suspects(session: Session, bench: Bench) -> None:
    collect_evidence(session, bench)
    summary = session.phases.locate.summary or counted(len(session.loop.evidence.suspects), "suspect")
    journal.complete_phase(session, 1, summary)


def collect_evidence(session: Session, bench: Bench) -> None:
    """Rank the suspects for what fails on the kept tree."""
    run = session.loop
    bench.check_out(run.kept.patch)
    suite = bench.report(run.kept)
    run.evidence = locate.locate(
        bench.workspace,
        bench.runner,
        suite,
        trees.failing_targets(run.kept, suite),
        bench.settings,
        bench.masker,
        previous_change=run.previous_change,
        edited=bench.patch_text(run.kept),
    )
    run.evidence_patch, run.findings = run.kept.patch, []
    if not run.kept.patch:  # The public record describes the user's code, not a state in between.
        describe.describe(session, run.evidence)


def _summarize(session: Session, bench: Bench, suite: SuiteRun) -> None:
    run, summary = session.loop, session.bug_summary
    marked = (kind for mark, kind in _PROJECT_MARKS.items() if (bench.workspace.root / mark).exists())
    session.metadata.project_type = "python" if suite.kind == "pytest" else next(marked, "unknown")
    for warning in bench.workspace.warnings:
        journal.warn(session, warning)
    if suite.kind == "plain":
        journal.warn(session, "The command gives no test report, so regressions and skips were not checked")
    errors = [trees.error_line(test, failure) for test, failure in run.failures.items()]
    if run.failures:
        test, failure = next(iter(run.failures.items()))
        summary.title = summary.title or headline(f"{failure.type} in {test.rpartition('::')[2]}")
        if summary.description == run.generated_description:
            summary.description = run.generated_description = "\n".join(errors)
        summary.frequency = "Always"
        summary.impact = "High" if len(run.targets) >= 10 or failure.kind == "collection" else "Medium"
    summary.reproduction_steps = [
        bench.masker.mask(bench.runner.command_for(run.targets)) if 0 < len(run.targets) <= 5 else run.command
    ]
    session.dashboard.title = headline(summary.title or "No failing tests")
    session.phases.reproduce.findings = {"command": run.command, "errors": list(errors)}
    using = f", using {run.interpreter}" if run.interpreter else ""
    journal.complete_phase(session, 0, f"{counted(len(run.targets), 'target')}; {suite.summary()}{using}")
    causes = distinct_causes({test: each for test in run.targets if (each := suite.failure_of(test))})
    if causes > 1:
        journal.note(
            session,
            f"These failures seem to have {causes} different causes; "
            "`debugloop triage --fix` gives each its own session",
        )


def _flaky_reason(flaky: list[str], steady: list[str]) -> str:
    reason = (
        f"{counted(len(flaky), 'target')} gave different results or ids on unchanged code "
        f"({', '.join(flaky[:3])}): a flaky test cannot show that a change helped."
    )
    if 0 < len(steady) <= 10:
        return f"{reason} To fix only the steady ones: debugloop fix {shlex.join(steady)}"
    return f"{reason} `debugloop triage` tells the steady ones apart." if steady else reason


def _put_back(session: Session, bench: Bench, earlier: Tree) -> None:
    run = session.loop
    try:
        bench.check_out(earlier.patch)
    except PatchConflictError:
        journal.note(session, "The best partial patch no longer fits the files, so it was left out")
        return
    suite, verdict = stability.judge_change(session, bench)
    tree = trees.tested_tree(bench, suite, verdict.targets, earlier.changes)
    unsteady = verdict.result == "passed" and stability.repeat_pass(session, bench, tree)
    if verdict.result != "regression" and not unsteady and trees.gain_foothold(run, bench, tree):
        trees.keep(run, bench, tree)
        journal.record(session, f"Put the best partial patch back: {suite.summary()}", "milestone")
    else:
        journal.note(session, "The best partial patch no longer helps, so it was left out")
