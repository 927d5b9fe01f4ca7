"""The loop's own good ending: the patch, its cause, and what its reader must know."""

from typing import Literal

from ..domain.diffs import hunks_in, lines_changed
from ..domain.text import clip, counted, first_lines, headline, listed
from ..errors import BudgetExhaustedError, ModelUnavailableError
from ..llm.client import ContextOverflowError
from ..llm.structured import BadReplyError
from ..session.run import Tree
from ..session.schema import Fix, Iteration, Recommendations, RootCause
from ..session.session import Session
from . import prompt
from .journal import Journal
from .replies import Conclusion, Sentence
from .toolkit import Toolkit
from .trees import error_line


def conclude(session: Session, tools: Toolkit) -> None:
    trees, progress, journal = session.loop.trees, session.loop.progress, Journal(session)
    tools.publish(trees.kept, tools.folder.fix_patch)
    warn_of_patch(session, tools, trees.kept)
    records = [
        record
        for record, attempt in zip(session.iterations, progress.attempts, strict=True)
        if attempt.change in trees.kept.changes and attempt.kept
    ]
    theory = " ".join(dict.fromkeys(record.error_analysis.root_cause_theory or "" for record in records))
    diff = prompt.diff_of(trees.kept, tools)
    conclusion = _ask_for_conclusion(session, tools, theory, diff)
    suite = tools.report(trees.kept)
    files, lines = tools.workspace.edited(), lines_changed(tools.patch_text(trees.kept))
    size: Literal["Simple", "Moderate", "Complex"] = "Simple" if len(records) == 1 else "Moderate"
    size = "Complex" if len(records) > 2 or len(files) > 2 else size

    def bounded(*texts: str) -> list[str]:
        return [clip(tools.masker.mask(text), 1500) for text in texts[:5] if text]

    session.root_cause = _root_cause(
        session,
        records[0],
        files,
        *bounded(conclusion.category or "Unclassified", conclusion.explanation),
    )
    session.fix = Fix(
        approach=" ".join(record.change.description or "" for record in records),
        files=files,
        estimated_complexity=size,
        risk_assessment=" ".join(
            [
                *(_as_sentence(risk) for risk in bounded(conclusion.risk.strip())),
                f"The patch changes {counted(lines, 'line')} in {counted(len(files), 'file')}.",
                *map(str, session.loop.warnings),
            ]
        ),
        testing_strategy=f"`{suite.command}` on the final patch: {suite.summary()}; then the targets again."
        + " The written test fails without the fix." * bool(session.loop.reproduction.patch),
        implementation=tools.patch_text(trees.kept),
    )
    session.recommendations = Recommendations(
        immediate=["Review the patch before you merge it."],
        short_term=bounded(*conclusion.short_term),
        long_term=bounded(*conclusion.long_term),
        monitoring=bounded(*conclusion.monitoring) or [f"Keep {headline(trees.kept.targets[0], 200)} in CI."],
    )
    session.metadata.bug_complexity = _complexity(session)
    if build := tools.runner.builds.command:
        journal.warn("rebuilt", build)
    others = suite.having("failed")
    if suite.part:
        journal.warn("nearest_only")
    elif others:
        journal.warn("other_failures", listed(others, 3))
    journal.complete_phase(
        3, f"{counted(len(records), 'change')} kept in {counted(len(progress.attempts), 'iteration')}"
    )
    journal.complete_phase(4, f"On the final patch: {suite.summary()}")
    journal.finish("resolved", f"The {'targets' if others else 'tests'} pass ({suite.summary()}).")
    tools.folder.partial_patch.unlink(missing_ok=True)


def warn_of_patch(session: Session, tools: Toolkit, tree: Tree) -> None:
    if not tree.patch:
        return
    tools.check_out(tree.patch)
    for path in filter(tools.workspace.is_allowed, tools.workspace.edited()):
        Journal(session).warn("opened_file", path)


def _ask_for_conclusion(session: Session, tools: Toolkit, theory: str, diff: str) -> Conclusion:
    """The tests pass whether or not a model can say why, so no failure here changes the outcome."""
    tree = session.loop.trees.start
    start = tools.report(tree)
    errors = [error_line(test, start.failure_of(test)) for test in tree.targets[:2]]
    messages = tools.prompts.messages(
        "conclude", failures=errors, theory=clip(theory, 800), diff=first_lines(diff, 2400)
    )
    try:
        if tools.prompts.small_model:
            conclusion = Conclusion(
                explanation=tools.client.structured("conclude", messages, Sentence, max_tokens=120).cause
            )
        else:
            conclusion = tools.client.structured("conclude", messages, Conclusion)
    except (BadReplyError, ContextOverflowError, ModelUnavailableError, BudgetExhaustedError) as error:
        Journal(session).note(f"The root cause is taken from the last analysis: {headline(str(error), 200)}")
        conclusion = Conclusion(explanation="")
    conclusion.explanation = conclusion.explanation.strip() or theory.strip() or errors[0]
    return conclusion


def _root_cause(
    session: Session, first: Iteration, files: list[str], category: str, explanation: str
) -> RootCause:
    """The place is where the first kept change was made, in the lines of the file as it was then."""
    plans = (plan for plan in session.planned_changes if plan.iteration == first.iteration)
    diff = first.change.diff or next((plan.diff for plan in plans), "")
    changed = hunks_in(diff)
    file = first.change.file or next((file for file in changed if file in files), files[0])
    lines = [at + 1 for hunk in changed.get(file, ()) for at in hunk.old or [hunk.old.start]]
    attempt = next(each for each in session.loop.progress.attempts if each.iteration == first.iteration)
    evidence = [first.hypothesis_update.evidence or ""] if first.hypothesis_update else []
    evidence += [record.test_result.output_summary or "" for record in session.iterations[-1:]]
    return RootCause(
        component=attempt.component or file,
        file=file,
        line_numbers="-".join(map(str, sorted({lines[0], lines[-1]}))) if lines else None,
        category=headline(category),
        explanation=explanation,
        evidence=[text for text in evidence if text],
    )


def _as_sentence(risk: str) -> str:
    """Models often answer with a level alone."""
    risk = f"The risk is {risk.lower()}" if len(risk.split()) == 1 else risk
    return risk if risk.endswith((".", "!", "?")) else f"{risk}."


def _complexity(session: Session) -> str:
    iterations = len(session.iterations)
    return "Simple" if iterations == 1 else "Standard" if iterations <= 3 else "Complex"
