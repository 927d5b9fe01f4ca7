"""Sessions to test with: parts of documents, a stored one, and a project whose run makes one."""

import shutil
from pathlib import Path

from scripted import analysis, change, conclusion

from debugloop.agent.session.store import SessionFolder, sessions_folder

RELEASED = Path(__file__).with_name("released")
WHEN = "2026-03-01T09:30:00.000Z"

LOGIN = {
    "accounts.py": """
        def active_user(users):
            active = [user for user in users if user.active]
            return active[0]
    """,
    "views.py": """
        from accounts import active_user


        def login(users):
            user = active_user(users)
            return {"user_id": user.id}
    """,
    "test_login.py": """
        from types import SimpleNamespace

        from views import login


        def test_login():
            assert login([SimpleNamespace(id=7, active=True)]) == {"user_id": 7}


        def test_login_with_nobody_active():
            assert login([SimpleNamespace(id=7, active=False)]) == {"user_id": None}
    """,
}
GUARD = [
    analysis(
        "active_user takes the first item of a list that is empty when nobody is active.",
        title="No guard for an empty list",
    ),
    change(
        "accounts.py", "    return active[0]", "    return active[0] if active else None", "Guard the list."
    ),
]
CALLER = [
    analysis("login reads the id of a user that may now be None.", title="Unhandled None", confidence=0.85),
    change(
        "views.py",
        '    return {"user_id": user.id}',
        '    return {"user_id": user.id if user else None}',
        "Handle a missing user in login.",
    ),
]
CONCLUSION = conclusion(explanation="Both active_user and login assumed that some user is always active.")
TWO_STEP_FIX = [*GUARD, *CALLER, CONCLUSION]

HALF_MENDED = LOGIN | {"views.py": LOGIN["views.py"].replace("user.id", "user.id if user else None")}
ONE_STEP_FIX = [*GUARD, CONCLUSION]


def hypothesis(id="h1", **fields):
    scores = {"likelihood": 7, "evidenceStrengthScore": 6, "testabilityScore": 9, "impactScope": 4}
    words = {"title": "Stale cache", "description": "The cache outlives a logout.", "reasoning": "Timing."}
    return {"id": id, "status": "pending"} | words | scores | fields


def event(text="Analysis complete", type="note"):
    return {"timestamp": WHEN, "phase": "1", "event": text, "type": type}


def finished(repo, name="finished"):
    """A copy, in that repository, of a session that the loop resolved."""
    return SessionFolder(shutil.copytree(RELEASED / "session/1", sessions_folder(repo) / name))
