"""The command, with the toy framework and a scripted server, through every edge of the graph.

Each scenario states the whole route that the run must take, and the last test checks that those routes
leave out no edge.
"""

import json
import re
from itertools import pairwise
from pathlib import Path
from textwrap import dedent

import pytest
from scripted import CutOff, analysis, change, conclusion, text_of
from shop import BREAKS_COUNT, BUGGY, FILES, FIX, results, useless, validate

from debugloop.agent.loop.journal import STEPS
from debugloop.graphs.fix import graph

pytestmark = pytest.mark.usefixtures("toy")

START = "reproduce locate"
THINK = "analyze update_hypothesis"
TRY = f"{THINK} minimal_change test decide"
PASS = f"{THINK} minimal_change test verify decide"
REFUSED = f"{THINK} minimal_change minimal_change minimal_change decide"
GIVE_UP = f"{THINK} decide escalate"
ROUTES = {
    "two_step": f"{START} {TRY} {PASS} conclude",
    "nothing": "reproduce",
    "flaky": "reproduce escalate",
    "gather": f"{START} analyze gather {THINK} minimal_change gather minimal_change gather minimal_change "
    "test verify decide conclude",
    "stuck": f"{START} {TRY} {TRY} re_hypothesize consult {TRY} {TRY} re_hypothesize {TRY} escalate",
    "regression": f"{START} {TRY} revert_all re_hypothesize {TRY} consult {PASS} conclude",
    "rethink": f"{START} {TRY} {THINK} decide re_hypothesize {GIVE_UP}",
    "refusals": f"{START} {REFUSED} {REFUSED} consult {THINK} minimal_change decide escalate",
    "lucky": f"{START} {PASS} {PASS} re_hypothesize consult {PASS} escalate",
    "lucky_then_stuck": f"{START} {REFUSED} {PASS} consult {GIVE_UP}",
    "edited": f"{START} consult {GIVE_UP}",
    "completed": "reproduce conclude",
    "reported": "write_test write_test write_test",
    "tested": "write_test write_test reproduce",
    "refitted": f"reproduce write_test write_test reproduce bisect locate {GIVE_UP}",
    "extended": f"{START} {PASS} conclude minimal_change test verify decide conclude",
    "autofixed": "reproduce autofix test verify decide conclude",
    "half_autofixed": f"reproduce autofix test decide locate {GIVE_UP}",
    "half_autofixed_bisected": f"reproduce autofix test decide bisect locate {GIVE_UP}",
    "no_autofix": f"reproduce autofix locate {GIVE_UP}",
    "no_autofix_bisected": f"reproduce autofix bisect locate {GIVE_UP}",
    "snapshot": f"{START} {PASS} minimal_change decide escalate",
    "unrepaired": f"{START} {TRY} {TRY} consult {REFUSED} revert_all re_hypothesize {GIVE_UP}",
}


def run(repo, route, *arguments, command="fix"):
    done = repo.run(command, "--json", *arguments)
    nodes = {step: node for node, step in STEPS.items()}
    steps = re.findall(r"^(?:\[\d+/\d+\] )?(.*)\.\.\.$", done.stderr, re.MULTILINE)
    assert " ".join(nodes[step] for step in steps if step in nodes) == ROUTES[route], done.text
    validate(done.session)
    return done


def test_an_index_error_then_an_attribute_error_then_a_pass(project, server):
    repo = project(
        {
            "users.py": "def active_user(users):\n    return users[0]\n",
            "views.py": """
                from users import active_user

                def login(users):
                    user = active_user(users)
                    return user.id
                """,
            "test_auth.py": "from views import login\n\ndef test_login():\n    assert login([]) is None\n",
        }
    )
    server.script(
        analysis("An empty list is indexed.", confidence=0.6),
        change(
            "users.py", "    return users[0]", "    return users[0] if users else None", "Guard the list."
        ),
        analysis("The caller does not expect None.", confidence=0.85),
        "views.py\n```python\ndef login(users):\n    user = active_user(users)\n"
        "    return user.id if user else None\n```",
        conclusion(),
    )
    done = run(
        repo, "two_step", "--apply", "--ticket", "SHOP-7", "--title", "Login", "--description", "Since Monday"
    )
    session = done.session

    assert (done.status, done.json["outcome"]) == (0, "resolved")
    assert results(session) == [("new_error", "continue_debug"), ("passed", "resolved")]
    first, second = session["iterations"]
    assert (first["error_analysis"]["error_type"], first["error_analysis"]["is_new_error"]) == (
        "IndexError",
        False,
    )
    assert second["error_analysis"] == {
        "error_type": "AttributeError",
        "is_new_error": True,
        "is_related_to_change": True,
        "root_cause_theory": "The caller does not expect None.",
    }
    assert second["hypothesis_update"]["original_hypothesis"] == "An empty list is indexed."
    assert (second["change"]["lines_changed"], second["iterations_remaining"]) == (1, 3)
    assert [step["confidence"] for step in session["confidenceJourney"]] == [6, 8.5, 9]
    assert [each["status"] for each in session["hypotheses"]] == ["confirmed"]
    assert (
        session["dashboard"] | {"status": "complete", "progress": 100, "ticketId": "SHOP-7"}
        == session["dashboard"]
    )
    assert (session["bugSummary"]["title"], session["bugSummary"]["description"]) == ("Login", "Since Monday")
    assert "Since Monday" in text_of(server.requests[0])
    assert all(phase["complete"] and phase["summary"] for phase in session["phases"].values())
    assert len(session["phases"]) == 5
    cause = session["rootCause"]
    assert (cause["component"], cause["file"], cause["lineNumbers"]) == ("active_user", "users.py", "2")
    assert session["fix"]["files"] == ["users.py", "views.py"]
    assert session["recommendations"]["shortTerm"] == ["Test the edge cases."]
    assert session["codebaseMap"]["components"] and session["metadata"]["projectType"] == "python"
    assert done.json["usage"]["calls"] == 5
    assert "if user else None" in repo.read("views.py") and "if users else None" in repo.read("users.py")


def test_nothing_fails(project, server):
    repo = project({"test_fine.py": "def test_fine():\n    assert True\n"})
    done = run(repo, "nothing")
    assert (done.status, done.json["outcome"], done.json["patch_file"]) == (0, "nothing_to_fix", None)
    assert server.requests == []

    repo.write({"test_fine.py": "def test_fine():\n    assert False\n"})
    assert repo.run("resume").status == 4


@pytest.fixture
def counted_runs(tmp_path):
    """Source of a function that tells how often it was called before, across processes."""
    return f"""
        def turn():
            with open({str(tmp_path / "turns")!r}, "a") as file:
                file.write("x")
                return file.tell() - 1
        """


def test_flaky_targets_are_handed_over_before_any_call(project, server, counted_runs):
    test = "from turns import turn\n\ndef test_sometimes():\n    assert turn() % 2\n"
    done = run(project({"turns.py": counted_runs, "test_flaky.py": test}), "flaky")
    assert (done.status, done.session["bugSummary"]["frequency"]) == (1, "Intermittent")
    assert "flaky" in done.json["reason"]
    assert server.requests == []


def test_code_that_can_vary_gets_more_reruns(project, server, counted_runs):
    test = dedent(counted_runs) + "\ndef test_rarely_passes():\n    assert turn() == 4\n"
    assert run(project({"test_flaky.py": test}), "flaky").status == 1


def test_a_second_analysis_follows_a_lookup_only_if_the_first_gave_no_theory(project, server):
    def asking(kind, target, theory):
        return analysis(theory, requests=[{"kind": kind, "target": target}])

    server.script(
        asking("values", "shop/cart.py:2 prices", ""),
        asking("search", "len(items)", "One is added."),
        "LOOKUP lines tests/test_cart.py:1-2",
        FIX,
        conclusion(),
    )
    done = run(project(FILES), "gather")
    [point] = done.session["phases"]["phase-2"]["instrumentationPlan"]["logPoints"]
    assert (point["file"], point["line"], point["data"]) == ("shop/cart.py", 2, ["prices"])
    assert "return len(items)" in text_of(server.requests[2])
    assert len(done.session["hypotheses"]) == 1


def test_five_misses_end_in_a_hand_over_with_one_consult(project, server):
    repo = project(FILES)
    before = repo.snapshot()
    server.script(analysis("A"), useless(1), analysis("A"), useless(2), "Look at the constant.")
    server.script(analysis("B"), useless(3), analysis("B"), useless(4), analysis("C"), useless(5))
    done = run(repo, "stuck", "--apply", "--consult-model", "second")

    assert (done.status, done.json["outcome"], done.json["patch_file"]) == (1, "escalated", None)
    actions = ["continue_debug", "re_hypothesize", "continue_debug", "re_hypothesize", "escalate"]
    assert results(done.session) == [("same_error", action) for action in actions]
    assert [request["model"] for request in server.requests].count("second") == 1
    assert server.requests[4]["model"] == "second"
    assert "Look at the constant." in text_of(server.requests[5])
    assert [entry["title"] for entry in done.session["ruledOut"]] == ["A", "B", "C"]
    assert (
        done.session["confidenceJourney"][1]["confidence"]
        < done.session["confidenceJourney"][0]["confidence"]
    )
    for part in ("Still failing", "test_total", "Tried", "Ruled out", "Where to look next", "--hint"):
        assert part in done.stderr
    assert repo.snapshot() == before


def test_a_regression_is_undone(project, server):
    server.script(
        analysis("A"), BREAKS_COUNT, analysis("B"), useless(1), "Advice.", analysis("B"), FIX, conclusion()
    )
    done = run(project(FILES), "regression")
    assert results(done.session) == [
        ("regression", "revert_all"),
        ("same_error", "continue_debug"),
        ("passed", "resolved"),
    ]
    assert "test_count" in text_of(server.requests[2])
    assert "return 0" not in done.session["fix"]["implementation"]


def test_an_unrelated_error_that_disproves_the_theory_starts_afresh(project, server):
    server.script(
        analysis("A"),
        change("shop/cart.py", BUGGY, "    return sum(prices) + None"),
        analysis("B", related_to_change=False, still_valid=False),
        analysis("C", still_valid=False, handover="The test expects the wrong sum."),
    )
    done = run(project(FILES), "rethink")
    assert results(done.session) == [("new_error", "continue_debug"), (None, "escalate")]
    assert [entry["title"] for entry in done.session["ruledOut"]] == ["A"]
    assert done.session["run"]["trees"]["kept"]["patch"] == ""
    assert "The test expects the wrong sum." in done.json["reason"]


def test_three_refusals_spend_the_iteration(project, server):
    repo = project(FILES)
    edit_test = change("tests/test_cart.py", "    assert total([2, 3]) == 5", "    assert True")
    too_long = change("shop/cart.py", BUGGY, "    x = 1\n" * 10 + "    return sum(prices)")
    server.script(analysis(), edit_test, CutOff(FIX), too_long)
    server.script(
        analysis(), change("shop/cart.py", BUGGY, BUGGY), "I am not sure.", change("../out.py", "", "x = 1")
    )
    server.script("Advice.", analysis(), "HANDOVER: the fix is too large")
    done = run(repo, "refusals")
    assert results(done.session) == [(None, "continue_debug"), (None, "continue_debug"), (None, "escalate")]
    assert [step["confidence"] for step in done.session["confidenceJourney"]] == [7, 7, 7]
    assert "cut off" in text_of(server.requests[3])
    assert (done.status, done.json["reason"]) == (1, "The model handed over: the fix is too large")


def lucky(number):
    """Passes until it is called for that time, counting from 0."""
    return change(
        "shop/cart.py", BUGGY, f"    from turns import turn\n    return sum(prices) + (not turn() - {number})"
    )


def test_a_pass_that_does_not_repeat_is_no_pass(project, server, counted_runs):
    server.script(analysis(), lucky(1), analysis(), lucky(3), "Advice.", analysis(), lucky(5))
    done = run(project(FILES | {"turns.py": counted_runs}), "lucky", "--max-iterations", 3)
    assert done.status == 1
    assert [result for result, _ in results(done.session)] == ["same_error"] * 3
    assert done.json["partial_patch_file"] is None


def test_resuming_after_the_user_edits_passes_the_gate_too(project, server, counted_runs):
    repo = project(FILES | {"turns.py": counted_runs})
    server.script(analysis(), "?", "?", "?", analysis(), lucky(1), "Advice.", analysis(handover="Unsure."))
    run(repo, "lucky_then_stuck")
    server.script(analysis(), "?", "?", "?", analysis(), "?", "?", "?")
    assert repo.run("fix", "--max-iterations", 2).status == 1
    repo.write({"notes.txt": "changed"})
    server.script("Advice.", analysis(handover="Unsure."))
    assert run(repo, "edited", command="resume").session["run"]["progress"]["consult"]["iteration"] == 3


def test_correcting_a_wrong_test_completes_the_partial_patch(project, server):
    wrong = "from shop.cart import count\n\ndef test_wrong():\n    assert count('ab') == 3\n"
    repo = project(FILES | {"tests/test_wrong.py": wrong})
    server.script(analysis(), FIX, analysis(handover="test_wrong is wrong."))
    first = repo.run("fix", "--json")
    assert (first.status, results(first.session)[0]) == (1, ("new_error", "continue_debug"))
    assert first.json["partial_patch_file"]

    repo.write({"tests/test_wrong.py": wrong.replace("3", "2")})
    server.script(conclusion())
    done = run(repo, "completed", "--apply", command="resume")
    assert (done.status, done.json["applied"]) == (0, ["shop/cart.py"])


def test_a_report_is_given_up_then_tested_then_tested_again_on_changed_files(project, server):
    repo, valid = project(FILES | {"bug.md": "The count is wrong."}), '{"valid": true}'
    test = change("tests/test_cart.py", "", "def test_none():\n    assert count('') == 1")
    server.script("?", "HANDOVER: Which count?", test, valid, test, valid, analysis(handover="Unsure."))
    assert run(repo, "reported", "--bug", "bug.md", command="reproduce").status == 1
    done = run(repo, "tested", "--bug", "bug.md", command="reproduce")
    repo.write({"tests/test_cart.py": "from shop.cart import count\n\ndef test_one():\n    pass\n"})
    repo.commit()
    stored = done.session
    stored["run"]["task"]["bisect"] = True
    Path(done.json["session_file"]).write_text(json.dumps(stored))
    assert run(repo, "refitted", command="resume").status == 1


def test_a_plan_whose_last_step_is_refused_is_undone(project, server):
    remark = change("shop/cart.py", "    return 0", "    return 0  # None.")
    server.script(analysis(), f"PLAN: both\n{BREAKS_COUNT}", analysis(), remark, "Advice.")
    server.script(analysis(), "?", "?", "?", analysis(handover="Unsure."))
    assert run(project(FILES), "unrepaired").status == 1


def test_a_patch_that_passes_is_extended_to_a_kindred_place(project, server):
    twin = f"def weight(prices):\n{BUGGY}\n"
    server.script(analysis() + FIX, change("shop/post.py", BUGGY, "    return sum(prices)") + conclusion())
    done = run(project(FILES | {"shop/post.py": twin}), "extended")
    assert results(done.session) == [("passed", "resolved")] * 2
    assert (done.session["fix"]["files"], done.json["kindred"]) == (["shop/cart.py", "shop/post.py"], [])
    assert server.purposes == ["analyze", "conclude"]


@pytest.mark.parametrize("route", [name for name in ROUTES if "autofix" in name])
def test_a_formatter_mends_all_some_or_none_of_the_failures(project, server, route):
    repo = project({"cart.py": "tax = 1\n" if route.startswith("no") else "tax=1\n"})
    server.script(analysis(handover="Unsure."))
    command = "ruff format --check" + " && false" * (route != "autofixed")
    done = run(repo, route, "--test-cmd", command, *["--bisect"] * route.endswith("bisected"))
    assert len(server.requests) == done.status == (route != "autofixed")


def test_the_model_is_asked_about_a_snapshot_that_its_patch_changes(project, server):
    receipt = "from shop.cart import total\ndef test_receipt():\n    snapshot('sum', total([5, 6]))\n"
    server.script(analysis(), FIX, "CONFIRM")
    done = run(project(FILES | {"tests/test_receipt.py": receipt, "__snapshots__/sum": "12\n"}), "snapshot")
    assert done.status == 1 and "-12\n  +11\n" in done.stderr and "--update-snapshots" in done.stderr


def test_the_routes_above_cover_every_edge():
    walked = {edge for route in ROUTES.values() for edge in pairwise([*route.split(), "__end__"])}
    drawn = {(edge.source, edge.target) for edge in graph.get_graph().edges if edge.source != "__start__"}
    assert drawn == walked
