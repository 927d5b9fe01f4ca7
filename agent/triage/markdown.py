"""A triage as Markdown for a CI job summary, within GitHub's limit of 1 MB."""

from collections.abc import Iterator, Sequence

from ..domain.markdown import bullets, cell, code, fenced, folded, inline
from ..domain.status import delivery_facts
from ..domain.text import counted, dollars
from .batch import Batch, Group

GROUPS_SHOWN = 25
TESTS_SHOWN = 10


def job_summary(batch: Batch) -> str:
    return "\n\n".join(block for block in _blocks(batch) if block) + "\n"


def _blocks(batch: Batch) -> Iterator[str]:
    yield f"## Triage: {(batch.outcome or batch.stage or 'killed').replace('_', ' ')}"
    yield inline(batch.reason)
    yield _first_bullets([f"**Warning:** {inline(warning, 500)}" for warning in batch.warnings])
    done = delivery_facts(batch.applied, batch.branch, batch.pull_request, batch.delivery_error)
    yield bullets(f"**{label}:** {inline(text)}" for label, text in done.items())
    yield _first_bullets([f"**Next:** {code(step)}" for step in batch.next_steps])
    shown = batch.groups[:GROUPS_SHOWN]
    if shown:
        yield _table(batch, shown)
    if len(batch.groups) > len(shown):
        yield f"The JSON output has {counted(len(batch.groups) - len(shown), 'further group')}."
    if batch.merge_base:
        yield f"The failing tests were also run on the merge base, {code(batch.merge_base[:10])}."
    if changes := batch.changes:
        yield f"Since {code(changes.baseline, 100)}: {changes}."
        yield folded("New", _tests(changes.new))
        yield folded("Gone", _tests(changes.gone))
        yield folded("Not run", _tests(changes.not_run))
    if batch.patch_file:
        yield f"Combined patch: {code(batch.patch_file)}"
        yield folded("Still failing with it", _tests(batch.remaining))
    if batch.usage.calls:
        yield inline(f"Spent: {counted(batch.usage.calls, 'model call')}, {dollars(batch.usage.cost_usd)}")
    for group in shown:
        yield from _group(group)


def _table(batch: Batch, groups: Sequence[Group]) -> str:
    headings = ["Group", "Kind", "Tests", "Error", "Best suspect", *["Result"] * batch.fix]
    rows = [headings, ["---"] * len(headings)]
    for group in groups:
        kind = group.kind + (f" ({', '.join(group.marks)})" if group.marks else "")
        suspect = group.suspects[0].place if group.suspects else ""
        cells = [group.id, kind, str(len(group.tests)), cell(group.title), cell(suspect, 300)]
        rows.append(cells + [group.state or "not tried"] * batch.fix)
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _group(group: Group) -> Iterator[str]:
    yield f"### {group.id}: {inline(group.title)}"
    facts = {"Evidence": " ".join(group.evidence), "Diagnosis": group.diagnosis, "Result": group.reason}
    lines = [f"**{label}:** {inline(text, 1500)}" for label, text in facts.items() if text]
    if commit := group.guilty_commit:
        lines.append(f"**Guilty commit:** {code(commit.sha[:10])} {inline(commit.subject)}")
    if group.suspects:
        lines.append(f"**Suspects:** {', '.join(code(each.place, 300) for each in group.suspects[:3])}")
    yield bullets(lines)
    yield fenced(group.snapshot_difference, "diff", 4000) if group.snapshot_difference else ""
    yield fenced(group.command, "sh", 2000) if group.command else ""
    trace = fenced(group.failure.text, "text", 1500) if group.failure and group.failure.text else ""
    yield folded(counted(len(group.tests), "test"), _tests(group.tests), trace)


def _tests(tests: Sequence[str]) -> str:
    return _first_bullets([code(test, 300) for test in tests[:TESTS_SHOWN]], len(tests))


def _first_bullets(lines: Sequence[str], total: int = 0) -> str:
    left_out = max(total, len(lines)) - TESTS_SHOWN
    return bullets([*lines[:TESTS_SHOWN], f"and {left_out} more"] if left_out > 0 else lines)
