"""Requests that only grow, replies that run ahead, and a passing patch that is extended to kindred places."""

from itertools import pairwise

import pytest
from scripted import CutOff, Raw, analysis, change, conclusion, content_of, text_of
from shop import BUGGY, FILES, FIX, results, useless

from debugloop.agent.loop.conversation import add, next_turn
from debugloop.agent.loop.replies import Parts
from debugloop.agent.session.run import Conversation
from debugloop.graphs.api import fix

pytestmark = pytest.mark.usefixtures("toy")

TWINS = FILES | {"shop/post.py": f"def weight(prices):\n{BUGGY}\n"}
TWIN = "shop/post.py:2 weight has a line like one changed in total"
FURTHER = change("shop/post.py", BUGGY, "    return sum(prices)")
AHEAD = f"{analysis()}\n{FIX}\n{conclusion(explanation='One was added.')}"


def grows(earlier, later):
    return later["messages"][: len(earlier["messages"])] == earlier["messages"]


def last_said(request):
    return content_of(request["messages"][-1])


def test_a_reply_that_runs_ahead_fixes_in_one_call_and_fills_the_whole_session(project, server):
    server.script(AHEAD)
    done = project(FILES).run("fix", "--json")
    session = done.session
    assert (done.status, server.purposes, done.json["kindred"]) == (0, ["analyze"], [])
    assert (session["rootCause"]["explanation"], session["fix"]["approach"]) == (
        "One was added.",
        "Mend the line.",
    )
    assert session["hypotheses"][0]["description"] == "The guard is missing."
    assert "response_format" not in server.requests[0]


def test_requests_grow_and_repeat_nothing_until_a_new_hypothesis(project, server):
    lookup = "LOOKUP definition textwrap.dedent"
    server.script(lookup, analysis("A"), "No edit.", useless(1), lookup, analysis("A") + useless(2))
    server.script("Advice.", analysis("B") + FIX, conclusion())
    done = project(FILES).run("fix", "--json")
    *first, consult, fresh, last = server.requests

    assert (done.status, len(first)) == (0, 6)
    assert all(grows(*pair) for pair in pairwise(first)) and grows(fresh, last)
    assert (len(consult["messages"]), len(fresh["messages"])) == (2, 2)
    said = "\n".join(content_of(each) for each in first[-1]["messages"] if each["role"] == "user")
    for once in ("def total(", "def dedent(", "## Edits", "## Look-ups", "Iteration 1", "def test_total("):
        assert said.count(once) == 1, once
    assert "def dedent(" in text_of(fresh) and "Advice." in text_of(fresh)


def test_a_resumed_run_goes_on_with_its_conversation(project, server):
    repo = project(FILES)
    server.script(analysis())
    assert repo.run("fix").status == 4
    server.script(FIX + conclusion())
    assert repo.run("resume").status == 0
    assert server.requests[1]["messages"] == server.requests[2]["messages"]


def test_a_conversation_that_overflows_starts_afresh_with_what_it_needs(project, server):
    full = Raw(
        400, {"error": {"code": "context_length_exceeded", "message": "maximum context length is 9000"}}
    )
    server.script(analysis("One is added."), "Not an edit.", full, FIX + conclusion())
    assert project(FILES).run("fix").status == 0
    fresh = server.requests[3]
    assert len(fresh["messages"]) == 2
    assert all(part in text_of(fresh) for part in ("def total(", "One is added.", "Not an edit.", "## Edits"))


def test_the_reply_that_gives_up_a_hypothesis_serves_for_the_next(project, server):
    server.script(analysis("A") + useless(1), analysis("B", still_valid=False) + FIX + conclusion())
    done = project(FILES).run("fix", "--json")
    assert (done.status, len(server.requests)) == (0, 2)
    assert [(each["title"], each["status"]) for each in done.session["hypotheses"]] == [
        ("A", "rejected"),
        ("B", "confirmed"),
    ]


def test_an_edit_that_was_cut_off_is_asked_for_again(project, server):
    server.script(CutOff(analysis() + "\n" + FIX), FIX + conclusion())
    assert (project(FILES).run("fix").status, server.purposes) == (0, ["analyze", "change"])


def test_an_edit_that_is_questioned_need_not_be_sent_again(project, server):
    doubtful = change(
        "shop/cart.py", BUGGY, "    try:\n        return sum(prices)\n    except Exception:\n        pass"
    )
    server.script(analysis() + doubtful + conclusion(), "CONFIRM")
    done = project(FILES).run("fix", "--json")
    assert (done.status, server.purposes) == (0, ["analyze", "change"])
    assert "except Exception" in done.session["fix"]["implementation"]


def test_a_variants_own_step_is_not_passed_over(project, server, tmp_path):
    (variant := tmp_path / "variant").mkdir()
    (variant / "change.md").write_text('{% include "evidence.md" %}\n## Task\nMend it my way.')
    server.script(analysis(), FIX, conclusion())
    assert project(FILES).run("fix", "--prompts", variant).status == 0
    assert "SEARCH" not in text_of(server.requests[0])
    assert last_said(server.requests[1]) == "## Task\nMend it my way."


def test_a_small_model_gets_each_request_whole_and_with_its_schema(project, server):
    server.script(analysis(), FIX, conclusion())
    done = project(TWINS).run("fix", "--json", DEBUGLOOP_CONTEXT_WINDOW="8000")
    assert [(len(each["messages"]), "response_format" in each) for each in server.requests] == [
        (2, True),
        (2, False),
        (2, True),
    ]
    assert done.json["kindred"] == [TWIN]


def test_a_kindred_place_that_is_left_alone_is_named(project, server):
    server.script(AHEAD, conclusion(explanation="Weights do need one more."))
    done = project(TWINS).run("fix", "--json")
    assert TWIN in last_said(server.requests[1]) and grows(*server.requests)
    assert (done.status, done.json["kindred"], len(done.session["iterations"])) == (0, [TWIN], 1)
    assert TWIN in done.stderr and TWIN in " ".join(done.session["recommendations"]["immediate"])
    assert done.session["rootCause"]["explanation"] == "Weights do need one more."


def test_in_a_folder_of_a_repository_the_patch_is_read_from_the_projects_root(project, server):
    server.script(AHEAD, conclusion())
    result = fix(project({f"api/{path}": text for path, text in TWINS.items()}).path / "api")
    assert result.kindred == [TWIN] and "+++ b/shop/cart.py" in result.session().fix.implementation
    assert "+++ b/api/shop/cart.py" in result.patch_file.read_text()


def test_the_model_may_look_first_and_then_extend_or_not(project, server):
    server.script(AHEAD, "LOOKUP lines shop/post.py", FURTHER + conclusion())
    repo = project(TWINS)
    assert repo.run("fix", "--json").session["fix"]["files"] == ["shop/cart.py", "shop/post.py"]
    server.script(AHEAD, "LOOKUP lines shop/post.py", conclusion())
    done = repo.run("fix", "--json")
    assert (done.status, done.json["kindred"], len(done.session["iterations"])) == (0, [TWIN], 1)


BREAKS = change("shop/cart.py", "    return len(items)", "    return 0") + conclusion(explanation="Untrue.")


@pytest.mark.parametrize(
    ("replies", "flags", "further"),
    [
        ([BREAKS], [], [("regression", "resolved")]),
        ([change("tests/test_cart.py", "x", "y")] * 3, [], [(None, "resolved")]),
        (["LOOKUP lines shop/post.py"], ["--max-calls", 2], []),
        (["LOOKUP lines shop/post.py"], [], []),
        ([], ["--max-iterations", 1], []),
        ([], [], []),
    ],
)
def test_whatever_becomes_of_a_further_change_the_patch_that_passed_stands(
    project, server, replies, flags, further
):
    repo = project(TWINS)
    server.script(AHEAD, *replies)
    done = repo.run("fix", "--json", "--apply", *flags)
    assert (done.status, done.json["applied"], done.json["kindred"]) == (0, ["shop/cart.py"], [TWIN])
    assert results(done.session) == [("passed", "resolved"), *further]
    assert done.session["rootCause"]["explanation"] == "One was added."
    assert "return len(items)" in repo.read("shop/cart.py")
    assert "Every target passes" in done.session["rootCause"]["evidence"][-1]


EDIT = change("a.json", '{"theory": "old"}', '{"theory": "new", "explanation": "x"}').strip()
FUNCTION = 'a.py::f\n```python\ndef f():\n    return {"explanation": "x"}\n```'


@pytest.mark.parametrize("edit", [EDIT, FUNCTION])
@pytest.mark.parametrize("wrap", ["{}", "```json\n{}\n```", "```\n{}\n```"])
def test_records_are_told_from_the_json_in_an_edit(edit, wrap):
    first, last = (wrap.format(each) for each in (analysis("T"), conclusion(explanation="E")))
    parts = Parts(f"{first}\n{edit}\n{last}")
    assert (parts.rest.strip(), parts.has_edit) == (edit, True)
    assert (parts.analysis().theory, parts.conclusion(str).explanation) == ("T", "E")
    assert Parts(edit).conclusion(str) is None


def test_a_reply_with_no_json_is_an_analysis_by_what_it_does():
    assert Parts(FIX).analysis().theory == "Mend the line."
    assert Parts("HANDOVER: OUTDATED_TEST: it wants 6").analysis().handover == "OUTDATED_TEST: it wants 6"
    assert [each.kind for each in Parts("LOOKUP uses f\nLOOKUP calls a.f").analysis().requests] == [
        "uses",
        "calls",
    ]
    assert Parts("Hm.").analysis() is None
    assert not Parts(f"{analysis()}\nFor example:\n```\ntotal([])\n```").has_edit


@pytest.mark.parametrize("unit", ["-", "a.", "`", "```\n", "{", "\n", " ", "<", '{"theory": ""}', "a.b::"])
def test_a_long_and_senseless_reply_is_read_to_its_end(unit):
    parts = Parts(unit * (200_000 // len(unit)))
    assert (parts.analysis(), parts.conclusion(str)) == (None, None)


def test_code_is_not_sent_again_for_the_sake_of_a_new_error_beside_it():
    talk, code = Conversation(), "```\n" + "step()\n" * 30 + "```"
    for error in ("KeyError", "TypeError", "TypeError"):
        add(talk, next_turn(talk, f"## Failing\n{code}\n{error}\n\n## Task"), "")
    assert [turn.content for turn in talk.turns[2::2]] == [
        "## Failing\n(the same code as above)\nTypeError\n\n## Task",
        "## Task",
    ]


def test_a_fenced_block_is_new_or_old_as_a_whole():
    talk, code = Conversation(), "f\n```\na\n\n## b\n```"
    add(talk, next_turn(talk, f"## Code\n\n{code}\n\n## Task\nGo."), "")
    other = code.replace("a", "c")
    turn = next_turn(talk, f"## Code\n\n{code}\n\n{other}\n## Task\nGo.")
    assert turn.content == f"## Code\n\n{other}\n\n## Task\nGo."
