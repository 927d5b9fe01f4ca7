"""A fix or a triage, as an MCP tool gives it."""

from pathlib import Path
from typing import TYPE_CHECKING

from ...agent.domain.status import STATES
from ...agent.host.settings import Settings
from ...agent.session.session import Session
from ...agent.session.store import SessionFolder
from ...agent.session.view import masker_at, read_patch
from .calls import Answer

if TYPE_CHECKING:
    from ...agent.loop.result import FixResult
    from ...agent.triage.batch import Batch

TESTS_NAMED = 20


def with_patch(result: "FixResult") -> Answer:
    """The caller may have no way to read our files."""
    masker = masker_at(result.session_file.parent)
    cause = masker.mask_all(result.session().root_cause)
    return masker.mask_all(result).model_dump(mode="json") | {
        "patch": read_patch(result.patch_file, masker) if result.patch_file else None,
        "root_cause": cause.explanation if cause else None,
    }


def of_stored_session(session: Session, folder: SessionFolder, repo: Path) -> Answer:
    """As `with_patch`, for a session that has ended. Nothing is run, delivered or written."""
    from ...agent.loop.result import deliver
    from ...agent.project import Project
    from ...agent.workspace.delivery import Destination

    result = deliver(session, folder, Project(repo, Settings()), Destination(), is_later=True)
    done = session.loop.delivery
    result.applied, result.delivery_error = done.applied, done.error or None
    result.branch, result.pull_request = done.branch or None, done.pull_request or None
    result.reason = result.reason or STATES["stopped"].answer
    return with_patch(result)


def abridged(batch: "Batch", limit: int) -> Answer:
    """A wall of red would fill the caller's context."""
    patch = Path(batch.patch_file) if batch.patch_file else None
    groups = [
        group.model_dump(mode="json", exclude={"failure": {"text", "frames"}})
        | {"tests": group.tests[:TESTS_NAMED], "test_count": len(group.tests)}
        for group in batch.groups[:limit]
    ]
    return batch.model_dump(mode="json", exclude={"groups"}) | {
        "groups": groups,
        "group_count": len(batch.groups),
        "remaining": batch.remaining[:TESTS_NAMED],
        "remaining_count": len(batch.remaining),
        "patch": read_patch(patch, masker_at(patch.parent)) if patch else None,
    }
