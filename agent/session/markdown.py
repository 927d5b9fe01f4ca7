"""A session as Markdown for a pull request: the answers first, and the details folded away."""

from collections.abc import Iterable, Iterator

from ..domain.markdown import code, fenced, inline
from ..domain.text import counted, dollars
from .schema import result_in_words
from .session import Session
from .view import SessionView

SIZE_LIMIT = 60_000
"""GitHub refuses a description of more than 65,536 characters."""
_CUT_SHORT = "Some details were left out for length. The HTML report has them all."


def markdown_report(view: SessionView) -> str:
    return within_limit((*_answers(view), *_details(view.session), _footer(view)))


def within_limit(wanted: Iterable[str]) -> str:
    blocks: list[str] = []
    room, cut_short = SIZE_LIMIT, False
    for block in filter(None, wanted):
        if len(block) < room:
            blocks.append(block)
            room -= len(block) + 2
        else:
            cut_short = True
    return "\n\n".join([*blocks, _CUT_SHORT] if cut_short else blocks) + "\n"


def _answers(view: SessionView) -> Iterator[str]:
    session, run = view.session, view.session.run
    yield f"## {inline(view.title)}"
    yield f"**{view.status.answer}.** {inline(view.detail)}".rstrip()
    for warning in run.warnings if run else []:
        yield f"> **Warning:** {inline(str(warning))}"
    if run:
        yield inline(run.delivery.error and f"Not delivered: {run.delivery.error}")
        yield _bullets(f"Next: {code(step)}" for step in view.status.next_steps)
    if run and (written := run.reproduction).patch:
        failure = f"Without a fix: {inline(written.failure)}"
        yield _section("The test, written by the model", fenced(written.diff, "diff"), failure)

    if cause := session.root_cause:
        place = f"{cause.file}:{cause.line_numbers}" if cause.line_numbers else cause.file
        yield _section(
            "Why it broke",
            inline(cause.explanation),
            f"{code(place)} · {inline(cause.category)}",
            _bullets(map(inline, cause.evidence)),
        )
    elif view.theory:
        yield _section("Best theory so far", inline(view.theory))
    if commit := session.guilty_commit:
        yield f"It broke with commit {code(commit.sha[:10])}: {inline(commit.subject)}"

    patch = fenced(view.patch, "diff") if view.patch else ""
    if fix := session.fix:
        risk, testing = f"Risk: {inline(fix.risk_assessment)}", f"Testing: {inline(fix.testing_strategy)}"
        yield _section("What changed", inline(fix.approach), patch, _bullets([risk, testing]))
    else:
        yield _section("The best partial patch", patch)

    if run and run.handover:
        yield _section("Still failing", _bullets(map(inline, run.handover.failing)))
        yield _section("Where to look next", _bullets(map(inline, run.handover.look_next)))


def _details(session: Session) -> Iterator[str]:
    run = session.run
    yield _folded(
        "The bug", inline(session.bug_summary.description), _bullets(map(code, run.targets if run else []))
    )
    steps = []
    for each in session.iterations:
        result = result_in_words(each.test_result)
        steps.append(f"**{each.iteration}. {result.capitalize()}.** {inline(each.change.description or '')}")
        plans = (plan.diff for plan in session.planned_changes if plan.iteration == each.iteration)
        steps += [fenced(diff, "diff") for diff in (each.change.diff, *plans) if diff]
    yield _folded(counted(len(session.iterations), "iteration"), *steps)
    theories = (f"**{each.status.capitalize()}:** {inline(each.description)}" for each in session.hypotheses)
    yield _folded("Hypotheses", _bullets(theories))
    dead_ends = (f"{inline(each.title)}: {inline(each.reason)}" for each in session.ruled_out)
    yield _folded("Ruled out", _bullets(dead_ends))
    if run and run.progress.consult:
        yield _folded("The consult", inline(run.progress.consult.advice))
    if advice := session.recommendations:
        everything = advice.immediate + advice.short_term + advice.long_term + advice.monitoring
        yield _folded("Recommendations", _bullets(map(inline, everything)))


def _footer(view: SessionView) -> str:
    parts, usage = [f"debugloop session {code(view.id)}"], view.session.usage
    if view.session.run and usage.calls:
        tokens = f"{usage.prompt_tokens + usage.completion_tokens:,} tokens"
        parts += [
            code(view.session.run.setup.model),
            counted(usage.calls, "call"),
            tokens,
            dollars(usage.cost_usd),
        ]
    return f"<sub>{' · '.join(parts)}</sub>"


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _section(title: str, *blocks: str) -> str:
    return "\n\n".join([f"### {title}", *filter(None, blocks)]) if any(blocks) else ""


def _folded(title: str, *blocks: str) -> str:
    body = "\n\n".join(filter(None, blocks))
    return body and f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
