"""A session as a report in Markdown: the answers first, and the details folded away."""

from collections.abc import Iterator

from ..domain.markdown import bullets, code, fenced, folded, inline, within_limit
from ..domain.text import counted, dollars
from .schema import result_in_words
from .view import SessionView


def markdown_report(view: SessionView) -> str:
    return within_limit((*_answers(view), *_details(view), _footer(view)))


def _answers(view: SessionView) -> Iterator[str]:
    session, run = view.session, view.session.run
    yield f"## {inline(view.title)}"
    yield f"**{view.status.answer}.** {inline(view.detail)}".rstrip()
    for warning in run.warnings if run else []:
        yield f"> **Warning:** {inline(str(warning))}"
    if run:
        yield inline(run.delivery.error and f"Not delivered: {run.delivery.error}")
        yield bullets(f"Next: {code(step)}" for step in view.status.next_steps)
    if run and (written := run.reproduction).patch:
        failure = f"Without a fix: {inline(written.failure)}"
        yield _section("The test, written by the model", fenced(written.diff, "diff"), failure)

    if cause := session.root_cause:
        place = f"{cause.file}:{cause.line_numbers}" if cause.line_numbers else cause.file
        yield _section(
            "Why it broke",
            inline(cause.explanation),
            f"{code(place)} · {inline(cause.category)}",
            bullets(map(inline, cause.evidence)),
        )
    elif view.theory:
        yield _section("Best theory so far", inline(view.theory))
    if commit := session.guilty_commit:
        yield f"It broke with commit {code(commit.sha[:10])}: {inline(commit.subject)}"

    patch = fenced(view.patch, "diff") if view.patch else ""
    if fix := session.fix:
        risk, testing = f"Risk: {inline(fix.risk_assessment)}", f"Testing: {inline(fix.testing_strategy)}"
        yield _section("What changed", inline(fix.approach), patch, bullets([risk, testing]))
    else:
        yield _section("The best partial patch", patch)

    if run and run.handover:
        yield _section("Still failing", bullets(map(inline, run.handover.failing)))
        if difference := run.handover.snapshot_difference:
            yield _section("The snapshots would change", fenced(difference, "diff"))
        yield _section("Where to look next", bullets(map(inline, run.handover.look_next)))


def _details(view: SessionView) -> Iterator[str]:
    session, run = view.session, view.session.run
    bug = [inline(session.bug_summary.description), bullets(map(code, run.targets if run else []))]
    for test, failure in view.failures.items():
        bug.append(f"{code(test)} fails" + f" at {code(failure.place)}" * bool(failure.place) + ":")
        bug.append(fenced(failure.text or f"{failure.type}: {failure.message}", "text", 1500))
    yield folded("The bug", *bug)
    steps = []
    for each in session.iterations:
        result = result_in_words(each.test_result)
        steps.append(f"**{each.iteration}. {result.capitalize()}.** {inline(each.change.description or '')}")
        plans = (plan.diff for plan in session.planned_changes if plan.iteration == each.iteration)
        steps += [fenced(diff, "diff") for diff in (each.change.diff, *plans) if diff]
    yield folded(counted(len(session.iterations), "iteration"), *steps)
    untried = ((inline(plan.reason), fenced(plan.diff, "diff")) for plan in session.untried_plans)
    yield folded("Planned changes", *(block for plan in untried for block in plan))
    theories = (f"**{each.status.capitalize()}:** {inline(each.description)}" for each in session.hypotheses)
    yield folded("Hypotheses", bullets(theories))
    dead_ends = (f"{inline(each.title)}: {inline(each.reason)}" for each in session.ruled_out)
    yield folded("Ruled out", bullets(dead_ends))
    if run and run.progress.consult:
        yield folded("The consult", inline(run.progress.consult.advice))
    if advice := session.recommendations:
        everything = advice.immediate + advice.short_term + advice.long_term + advice.monitoring
        yield folded("Recommendations", bullets(map(inline, everything)))


def _footer(view: SessionView) -> str:
    parts, usage = [f"debugloop session {code(view.id)}"], view.session.usage
    parts += [code(view.session.run.setup.model)] if view.session.run and usage.calls else []
    parts += [counted(usage.calls, "call")] * bool(usage.calls)
    parts += [f"{usage.tokens:,} tokens"] * bool(usage.tokens)
    parts += [dollars(usage.cost_usd)] * bool(usage.calls if view.session.run else usage.cost_usd)
    return f"<sub>{' · '.join(parts)}</sub>"


def _section(title: str, *blocks: str) -> str:
    return "\n\n".join([f"### {title}", *filter(None, blocks)]) if any(blocks) else ""
