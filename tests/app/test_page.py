"""What the session page holds, and `debugloop report`."""

import html
import json
import re
from typing import get_args

import pytest
from sample_sessions import WHEN, finished, hypothesis
from typer.testing import CliRunner

from debugloop.agent.domain.shown_diff import diff_lines
from debugloop.agent.domain.status import STATES
from debugloop.agent.llm.calls import read_calls
from debugloop.agent.session.listing import State
from debugloop.agent.session.markdown import markdown_report
from debugloop.agent.session.run import Consult, Node
from debugloop.agent.session.view import SessionView
from debugloop.app.cli import build
from debugloop.app.dashboard import figures
from debugloop.app.dashboard.pages import session_page
from debugloop.graphs.fix import graph
from debugloop.graphs.sessions import update_session


def text_of(folder):
    return html.unescape(re.sub("<[^>]*>", "", session_page(folder, live=False)))


def report(repo, *arguments):
    return CliRunner().invoke(build(), ["report", "--repo", str(repo), *arguments], catch_exceptions=False)


def test_the_page_holds_the_whole_investigation(tmp_path):
    folder = finished(tmp_path)
    session = folder.load()
    session.run.progress.consult = Consult(iteration=3, model="second", advice="Look at the caller.")
    folder.save(session)
    dead_end = {
        "id": "h0",
        "title": "Clock",
        "reason": "It fails at noon too.",
        "evidence": [],
        "timestamp": WHEN,
    }
    update_session(folder.id, {"ruledOut": [dead_end]}, repo=tmp_path)
    calls = read_calls(folder.calls)
    assert len(calls) == session.usage.calls > 0

    page = text_of(folder)
    expected = [
        session.bug_summary.description,
        *session.dashboard.top_suspects,
        *(each.description for each in session.hypotheses),
        "It fails at noon too.",
        *(each.reasoning for each in session.confidence_journey),
        *(each.change.diff.splitlines()[-1] for each in session.iterations),
        *(each.test_result.output_summary for each in session.iterations),
        "Look at the caller.",
        *(each.role for each in session.codebase_map.components),
        session.root_cause.explanation,
        session.fix.risk_assessment,
        *session.recommendations.short_term,
        *(each.event for each in session.timeline),
        f"{session.usage.prompt_tokens:,}",
        *(message["content"] for call in calls for message in call.messages),
        *(call.reply for call in calls),
    ]
    assert [text for text in expected if text not in page] == []


def test_every_state_has_its_wording():
    assert set(STATES) == {state for choice in get_args(State) for state in get_args(choice)}


def test_the_drawing_has_every_node_of_the_graph_and_only_real_edges():
    assert set(figures.picture().nodes) == set(get_args(Node)) - {"end"}
    assert (
        {("write_test", "reproduce"), ("test", "verify")}
        < set(figures.picture().edges)
        <= {(edge.source, edge.target) for edge in graph.get_graph().edges}
    )


def test_diff_lines_are_numbered_and_told_apart():
    diff = (
        "diff --git a/q.sql b/q.sql\n--- a/q.sql\n+++ b/q.sql\n@@ -9,2 +9,3 @@\n--- old\n+new\n+more\n end\n"
    )
    assert diff_lines(diff) == [
        ("file", "q.sql", None),
        ("hunk", "@@ -9,2 +9,3 @@", None),
        ("removed", "--- old", 9),
        ("added", "+new", 9),
        ("added", "+more", 10),
        ("context", " end", 11),
    ]


@pytest.mark.parametrize("moment", ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "2026-03-01"])
def test_odd_but_valid_values_still_make_a_page(tmp_path, moment):
    folder = finished(tmp_path)
    odd = {"dashboard.startedAt": moment, "hypotheses": [hypothesis(description="a\x00b\u202e\x1b[31mc")]}
    update_session(folder.id, odd | {"phases.items.findings": {"keys": [None, 1e300]}}, repo=tmp_path)
    document = json.loads(folder.file.read_text())
    document["rootCause"]["explanation"] = "half a pair: \ud83d"
    folder.file.write_text(json.dumps(document))
    for page in (text_of(folder), markdown_report(SessionView.load(folder)).replace("`", "")):
        assert r"a\x00b\u202ec" in page
        assert r"half a pair: \ud83d" in page


def test_a_secret_in_the_context_of_the_patch_is_not_shared(tmp_path):
    folder, secret = finished(tmp_path), "ghp_" + "a1B2" * 9
    folder.fix_patch.write_text(f"{folder.fix_patch.read_text()} TOKEN = '{secret}'\n")
    for page in (text_of(folder), markdown_report(SessionView.load(folder))):
        assert "TOKEN = " in page
        assert secret not in page


def test_an_html_report_needs_nothing_else(tmp_path):
    finished(tmp_path)
    report(tmp_path, "finished", "--out", str(tmp_path / "new" / "report.html"))
    page = (tmp_path / "new" / "report.html").read_text()
    assert page == report(tmp_path).stdout
    assert "<script" not in page
    assert {link[:1] for link in re.findall(r'(?:href|src)="(?!data:)([^"]*)"', page)} == {"#"}


def test_markdown_is_chosen_by_flag_or_by_the_name_of_the_file(tmp_path):
    expected = markdown_report(SessionView.load(finished(tmp_path)))
    report(tmp_path, "--out", str(tmp_path / "PR.MD"))
    assert (tmp_path / "PR.MD").read_text() == report(tmp_path, "--format", "markdown").stdout == expected
