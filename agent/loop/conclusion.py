"""The loop's own good ending: the patch, its cause, and what its reader must know."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from ..domain.diffs import lines_changed
from ..domain.ending import Conclusion
from ..domain.text import clip, counted, headline, listed
from ..errors import BudgetExhaustedError, ModelUnavailableError
from ..evidence.codebase import Codebase
from ..evidence.kindred import kindred_places
from ..evidence.patched import places_in
from ..llm.structured import BadReplyError, read_object
from ..session.run import Draft, Tree
from ..session.schema import ErrorAnalysis, Fix, Recommendations, RootCause
from ..session.session import Session
from . import hypotheses, policy, prompt, style
from .journal import Journal
from .replies import Parts, Sentence
from .toolkit import Toolkit
from .trees import error_line


def conclude(session: Session, tools: Toolkit) -> None:
    """End the run, unless the model goes on to kindred places. No fault of the model's undoes the pass."""
    run, ending = session.loop, session.loop.ending
    tools.check_out(run.trees.kept.patch)
    run.located.findings = []  # They are of the code before the patch.
    ran = [suspect.label for suspect in run.located.evidence.suspects]
    read = "\n".join(turn.content for turn in run.conversation.turns if not ending.was_asked)
    ending.kindred = kindred_places(
        Codebase(tools.workspace), style.models_part(session, tools), tools.masker, ran, read
    )
    try:
        if policy.may_extend(session) and not tools.client.is_small:
            ending.was_asked = True
            _ask_of_kindred(session, tools)
        if not (ending.conclusion or run.progress.draft.extends):
            ending.conclusion = _ask_for_conclusion(session, tools)
    except (ModelUnavailableError, BudgetExhaustedError) as error:
        Journal(session).note(f"The model could not be asked to conclude: {headline(str(error), 200)}")
    if not run.progress.draft.extends:
        _finish(session, tools, ending.conclusion or Conclusion(explanation=""))


@contextmanager
def unless_a_pass_stands(session: Session) -> Iterator[None]:
    """Around a step. Once a patch passes, a cap or an outage stops only the further change."""
    draft = session.loop.progress.draft
    try:
        yield
    except (ModelUnavailableError, BudgetExhaustedError) as error:
        if not draft.extends:
            raise
        session.loop.progress.draft = Draft(extends=True, handover=error.outcome)
        Journal(session).note(f"The further change was given up: {headline(str(error), 200)}")


def _ask_of_kindred(session: Session, tools: Toolkit) -> None:
    run, theory = session.loop, hypotheses.theory_of_patch(session)
    reply = prompt.ask(session, tools, "conclude", "extend")
    parts = Parts(reply.text)
    if parts.has_edit or parts.lookups:
        run.progress.draft = Draft(
            extends=True,
            ahead=prompt.to_keep(reply, tools),
            analysis=ErrorAnalysis(is_new_error=False, is_related_to_change=False, root_cause_theory=theory),
            update=session.iterations[-1].hypothesis_update if session.iterations else None,
        )
        Journal(session).record("The tests pass, and the model goes on to kindred places", "milestone")
    else:
        run.ending.conclusion = parts.conclusion(tools.bounded) or run.ending.conclusion


def _ask_for_conclusion(session: Session, tools: Toolkit) -> Conclusion | None:
    small = tools.prompts.small_model
    form = Sentence if small else Conclusion
    text = prompt.ask(session, tools, "conclude", schema=form, max_tokens=120 * small).text
    with suppress(BadReplyError):
        if small:
            return Conclusion(explanation=tools.bounded(read_object(text, Sentence).cause))
    return Parts(text).conclusion(tools.bounded)


def _finish(session: Session, tools: Toolkit, conclusion: Conclusion) -> None:
    trees, progress, journal = session.loop.trees, session.loop.progress, Journal(session)
    tools.publish(trees.kept, tools.folder.fix_patch)
    warn_of_patch(session, tools, trees.kept)
    session.loop.record_streaks(trees.kept)
    records, kindred = hypotheses.kept_iterations(session), session.loop.ending.kindred
    if not (explanation := conclusion.explanation.strip()):
        journal.note("The root cause is taken from the last analysis")
        first = trees.start.targets[0]
        explanation = hypotheses.theory_of_patch(session) or error_line(
            first, tools.report(trees.start).failure_of(first)
        )
    suite = tools.report(trees.kept)
    files, lines = tools.workspace.edited(), lines_changed(tools.patch_text(trees.kept))
    size: Literal["Simple", "Moderate", "Complex"] = "Simple" if len(records) == 1 else "Moderate"
    size = "Complex" if len(records) > 2 or len(files) > 2 else size

    def bounded(*texts: str) -> list[str]:
        return [clip(tools.masker.mask(text), 1500) for text in texts[:5] if text]

    session.root_cause = _root_cause(
        session, tools, *bounded(conclusion.category or "Unclassified", explanation)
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
        immediate=[
            "Review the patch before you merge it.",
            *(
                f"Review the snapshots that were rewritten in {file}."
                for file in session.loop.ending.snapshots
            ),
            *(f"Left alone: {place}." for place in kindred),
        ],
        short_term=bounded(*conclusion.short_term),
        long_term=bounded(*conclusion.long_term),
        monitoring=bounded(*conclusion.monitoring) or [f"Keep {headline(trees.kept.targets[0], 200)} in CI."],
    )
    session.metadata.bug_complexity = _complexity(session)
    if build := tools.runner.builds.command:
        journal.warn("rebuilt", build)
    failed = suite.having("failed")
    others = [test for test in failed if test not in session.loop.baseline.unstable]
    if suite.part:
        journal.warn("nearest_only")
    elif others:
        journal.warn("other_failures", listed(others, 3))
    journal.complete_phase(
        3, f"{counted(len(records), 'change')} kept in {counted(len(progress.attempts), 'iteration')}"
    )
    journal.complete_phase(4, f"On the final patch: {suite.summary()}")
    is_part = failed or any(each.sets_aside for each in session.loop.warnings)
    streaks = "".join(f" {each}." for each in session.loop.flaky[:3])
    journal.finish("resolved", f"The {'targets' if is_part else 'tests'} pass ({suite.summary()}).{streaks}")
    tools.folder.partial_patch.unlink(missing_ok=True)


def warn_of_patch(session: Session, tools: Toolkit, tree: Tree) -> None:
    if not tree.patch:
        return
    tools.check_out(tree.patch)
    if (given := session.loop.task.given_start) and given.patch and tools.workspace.with_adopted(b""):
        Journal(session).warn("builds_on")
    for path in filter(tools.workspace.is_allowed, tools.workspace.edited()):
        Journal(session).warn("opened_file", path)
    style.report(session, tools, tree)


def _root_cause(session: Session, tools: Toolkit, category: str, explanation: str) -> RootCause:
    """The place is one of the final patch, in the lines of the file as the user has it."""
    tree, records = session.loop.trees.kept, hypotheses.kept_iterations(session)
    patch, edited = tools.folder.patch(tree.patch), hypotheses.edited_files(session, tree)
    place = places_in(patch, tools.workspace.root, tools.workspace.prefix, explanation, edited)[0]
    evidence = [each.hypothesis_update.evidence for each in records[-1:] if each.hypothesis_update]
    evidence += [each.test_result.output_summary for each in records[-1:]]
    return RootCause(
        component=place.name or place.file,
        file=place.file,
        line_numbers="-".join(map(str, sorted({*place.lines[:1], *place.lines[-1:]}))) or None,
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
