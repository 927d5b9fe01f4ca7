"""Suspects and causes as GitHub Actions annotations."""

from collections.abc import Iterator

from ..agent.domain.text import headline, printable
from ..agent.session.session import Session
from ..agent.triage.batch import Batch

MOST = 10
"""GitHub shows no more of one kind for a step."""


def of_session(session: Session, prefix: str) -> Iterator[str]:
    """`prefix` leads from the repository's top to the project."""
    suspects = session.run.located.evidence.suspects if session.run else []
    if cause := session.root_cause:
        line = (cause.line_numbers or "1").partition("-")[0]
        yield _annotation(prefix + cause.file, line, "Cause", cause.explanation)
    for suspect in [] if cause else suspects[:3]:
        text = "; ".join([session.bug_summary.title, *suspect.reasons])
        yield _annotation(
            prefix + suspect.file, str(suspect.start_line), f"Suspect: {suspect.function}", text
        )


def of_triage(batch: Batch, prefix: str) -> Iterator[str]:
    for group in [group for group in batch.groups if group.suspects][:MOST]:
        suspect, text = group.suspects[0], f"{group.title} ({group.tests[0]}) {group.diagnosis}"
        yield _annotation(
            prefix + suspect.file, str(suspect.start_line), f"Suspect: {suspect.function}", text
        )


def _annotation(file: str, line: str, title: str, text: str) -> str:
    def escaped(value: str, special: str) -> str:
        return "".join(f"%{ord(each):02X}" if each in special else each for each in printable(value))

    facts = {"file": file, "line": line, "title": headline(title)}
    named = ",".join(f"{name}={escaped(value, '%:,' + chr(10))}" for name, value in facts.items())
    return f"::error {named}::{escaped(text[:2000].strip(), '%' + chr(10))}"
