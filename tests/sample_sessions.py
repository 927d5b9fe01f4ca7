"""Documents for sessions that another agent keeps, and the stored sessions of each format version."""

import shutil
from pathlib import Path

from debugloop.agent.session.store import SessionFolder, sessions_folder

FIXTURES = Path(__file__).parent / "sessions" / "formats"
WHEN = "2026-03-01T09:30:00.000Z"


def hypothesis(id="h1", **fields):
    scores = {"likelihood": 7, "evidenceStrengthScore": 6, "testabilityScore": 9, "impactScope": 4}
    words = {"title": "Stale cache", "description": "The cache outlives a logout.", "reasoning": "Timing."}
    return {"id": id, "status": "pending"} | words | scores | fields


def event(text="Analysis complete", type="note"):
    return {"timestamp": WHEN, "phase": "1", "event": text, "type": type}


def finished(repo, name="finished"):
    """A copy, in that repository, of a session that the loop resolved."""
    return SessionFolder(shutil.copytree(FIXTURES / "1", sessions_folder(repo) / name))
