"""What a person changes in an escalated session reaches the resumed run."""

import pytest
from sample_sessions import HALF_MENDED, ONE_STEP_FIX, WHEN, event, hypothesis
from scripted import analysis, text_of

from debugloop.graphs import api
from debugloop.graphs.sessions import read_session, update_session

pytestmark = pytest.mark.usefixtures("toy")


def test_resume_uses_what_a_person_changed(project, server):
    repo = project(HALF_MENDED).path
    server.script(analysis("The filter is inverted."), "HANDOVER: I cannot tell what is wanted.")
    assert api.fix(repo, session_id="s").outcome == "escalated"
    server.requests.clear()

    dead_end = {
        "id": "h9",
        "title": "A stale cache",
        "reason": "It fails cold.",
        "evidence": [],
        "timestamp": WHEN,
    }
    changes = {
        "hypotheses[0].status": "rejected",
        "hypotheses[1]": hypothesis("mine", description="The empty list needs a guard."),
        "ruledOut": [*read_session("s", "ruledOut", repo=repo), dead_end],
        "bugSummary.description": "Guests must be able to log in.",
        "timeline": [*read_session("s", "timeline", repo=repo), event("Nobody active means None.")],
    }
    update_session("s", changes, repo=repo)
    server.script(*ONE_STEP_FIX)
    assert api.resume(repo, "s").outcome == "resolved"

    prompt = text_of(server.requests[0])
    expected = [
        "The empty list needs a guard.",
        "A stale cache",
        "Guests must be",
        "Nobody active means None.",
    ]
    assert [text for text in expected if text not in prompt] == []
    statuses = {each["id"]: each["status"] for each in read_session("s", "hypotheses", repo=repo)}
    assert (statuses["h1"], statuses["mine"]) == ("rejected", "confirmed")


def test_a_run_stopped_halfway_survives_a_person_emptying_all_that_they_may(project, server):
    repo = project(HALF_MENDED).path
    server.script(ONE_STEP_FIX[0])
    assert api.fix(repo, session_id="s").outcome == "model_unavailable"
    emptied = {"hypotheses": [], "ruledOut": [], "confidenceJourney": [], "codebaseMap": None}
    update_session("s", emptied, repo=repo)
    server.script(*ONE_STEP_FIX[1:])
    assert api.resume(repo, "s").outcome == "resolved"
