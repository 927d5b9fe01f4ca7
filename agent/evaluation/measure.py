"""Reading an attempt's result off its session."""

import hashlib
import json
from collections.abc import Sequence

from ..domain.diffs import lines_changed
from ..domain.text import clip
from ..domain.usage import Usage
from ..llm.calls import Call, read_calls
from ..session.session import Session
from ..session.store import SessionFolder
from .plan import Trial
from .summary import Result, Status

_REASON_LIMIT = 600


def failed_set_up(attempt: Trial, reason: str, usage: Usage) -> Result:
    return Result(
        case=attempt.case.id,
        variant=attempt.variant.name,
        repeat=attempt.repeat,
        status="setup_error",
        reason=clip(reason, _REASON_LIMIT),
        usage=usage,
    )


def measure(attempt: Trial, folder: SessionFolder, check_passed: bool | None) -> Result:
    """The result of a session that has ended."""
    session = folder.load()
    run = session.loop
    replies = [call for call in read_calls(folder.calls) if not call.error]
    fixed = run.outcome == "resolved"
    return Result(
        case=attempt.case.id,
        variant=attempt.variant.name,
        repeat=attempt.repeat,
        status=_status(session),
        outcome=run.outcome,
        reason=clip(run.reason, _REASON_LIMIT),
        session=folder.id,
        model=run.setup.model,
        check_passed=check_passed,
        iterations=len(session.iterations),
        lines_changed=lines_changed(folder.fix_patch.read_bytes().decode(errors="replace")) if fixed else 0,
        refused_edits=sum(each.refusals for each in run.progress.attempts),
        regressions=sum(each.result == "regression" for each in run.progress.attempts),
        consults=int(run.progress.consult is not None),
        confidence=_stated_confidence(session, replies),
        usage=session.usage,
        reply_id=_first_reply(replies),
        replies_hash=_digest([call.reply for call in replies]),
    )


def _status(session: Session) -> Status:
    match session.loop.outcome:
        case "resolved":
            return "fixed"
        case "model_unavailable":
            return "provider_error"
        # With no call, the targets were flaky or too slow: that says nothing about the variant.
        case "escalated" | "not_reproduced" | "budget_exhausted" if session.usage.calls:
            return "not_fixed"
        case _:
            return "setup_error"


def _stated_confidence(session: Session, replies: Sequence[Call]) -> float | None:
    """The loop fills in a default when a model is not asked for its confidence, or gives none."""
    update = session.iterations[0].hypothesis_update if session.iterations else None
    stated = any('"confidence"' in call.reply for call in replies if call.purpose == "analyze")
    return update.new_confidence if update and stated else None


def _first_reply(replies: Sequence[Call]) -> str:
    """A cache gives back a reply's id with its text. Some servers give all replies one id, or none."""
    ids = {call.reply_id for call in replies}
    return _digest([replies[0].reply_id, replies[0].reply]) if len(ids) > 1 else ""


def _digest(texts: list[str]) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16]
