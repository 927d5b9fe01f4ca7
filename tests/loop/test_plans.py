"""Planned changes: several files as one, debugged by small steps, and kept or dropped whole."""

import pytest
from scripted import analysis, change, conclusion, text_of
from shop import results, validate

from debugloop.agent.edits.change import apply_reply
from debugloop.agent.host.refusal import EditRefusedError
from debugloop.graphs import api

pytestmark = pytest.mark.usefixtures("toy")

FILES = {
    "sums.py": "def add_up(prices):\n    return sum(prices)\n",
    "legacy.py": "OLD = 1\n",
    "cart.py": "from sums import add_up\n\n\ndef due(prices):\n    return add_up(prices)\n",
    "test_cart.py": "import cart\ndef test_due():\n    assert cart.due([1, 2]) == 3\n",
    "test_totals.py": "import os\ndef test_total():\n    assert os.path.exists('totals.py')\n"
    "    from totals import total\n",
}


def edit(*arguments):
    return change(*arguments, note="")


RENAME = (
    "PLAN: the helper moves\n"
    + edit("totals.py", "def add_up(", "def total(")
    + "RENAME sums.py -> totals.py\n"
)
IMPORT = edit("cart.py", "from sums import add_up", "from totals import total")
CALL = edit("cart.py", "    return add_up(prices)", "    return total(prices)")


def run(repo, server, *changes, **arguments):
    server.script(*(reply for each in changes for reply in (analysis(), each)), conclusion())
    settings = api.load_settings(max_iterations=len(changes), max_consults=0)
    result = api.fix(repo.path, settings=settings, **arguments)
    return result, validate(result.session().document())


def test_a_plan_is_applied_whole_recorded_and_delivered(project, server):
    repo = project(FILES)
    result, session = run(repo, server, RENAME + IMPORT + CALL, apply=True, branch="fix")
    assert (result.exit_status, results(session), result.warnings) == (0, [("passed", "resolved")], [])
    assert session["iterations"][0]["change"] == {"description": "the helper moves"}
    [plan] = session["plannedChanges"]
    assert (sorted(plan["files"]), plan["linesChanged"]) == (["cart.py", "sums.py", "totals.py"], 3)
    assert not (repo.path / "sums.py").exists() and "def total" in repo.read("totals.py")
    assert "sums.py" not in repo.git("ls-tree", "--name-only", "fix")
    assert api.apply(repo.path).exit_status == 0


def test_a_plan_that_breaks_a_test_stays_for_a_small_step_to_mend(project, server):
    result, session = run(project(FILES), server, RENAME + IMPORT, CALL)
    assert results(session) == [("regression", "continue_debug"), ("passed", "resolved")]
    assert "planned change stays" in text_of(server.requests[2]) and "test_due" in text_of(server.requests[2])
    assert b"+    return total(prices)" in result.patch_file.read_bytes()


def test_a_plan_that_two_steps_do_not_mend_is_undone_and_never_a_gain(project, server):
    misses = [edit("cart.py", "def due(prices):", f"def due(prices):  # {number}") for number in range(3)]
    result, session = run(project(FILES), server, RENAME + IMPORT, *misses)
    assert [action for _, action in results(session)] == [*["continue_debug"] * 2, "revert_all", "escalate"]
    assert (result.partial_patch_file, session["run"]["trees"]["kept"]["patch"]) == (None, "")


def test_a_third_plan_without_a_gain_is_refused(project, server):
    remark = edit("sums.py", "def add_up(prices):", "def add_up(prices):  # A sum.")
    plans = [f"PLAN: a\n{edit('legacy.py', '1', number)}{remark}" for number in "234"]
    _, session = run(project(FILES), server, *plans)
    assert len(session["plannedChanges"]) == 2 and "PLAN: reason" not in text_of(server.requests[5])


def test_a_plan_is_delivered_whole_though_the_test_needs_a_part(project, server):
    result, session = run(project(FILES), server, RENAME + IMPORT + CALL + edit("legacy.py", "1", "2"))
    assert (result.outcome, result.warnings) == ("resolved", [])
    assert session["fix"]["files"] == ["cart.py", "legacy.py", "sums.py", "totals.py"]


@pytest.mark.parametrize(
    ("reply", "lines", "reason"),
    [
        (IMPORT + edit("legacy.py", "1", "2"), 200, "first line `PLAN: reason`"),
        (
            edit("legacy.py", "OLD = 1", "\n".join(f"A{n} = 1" for n in range(11))),
            200,
            "first line `PLAN: reason`",
        ),
        ("DELETE legacy.py", 200, "first line `PLAN: reason`"),
        (RENAME + IMPORT, 0, "Change one file."),
        (RENAME + IMPORT + CALL, 2, "has 3 lines; the limit is 2"),
        (RENAME + edit("cart.py", "absent", "a"), 200, "not in cart.py"),
        (RENAME + "DELETE test_cart.py", 200, "read-only"),
        ("PLAN: a\nRENAME test_cart.py -> cart2.py", 200, "read-only"),
        ("PLAN: a\nRENAME legacy.py -> conftest.py", 200, "read-only"),
        ("PLAN: a\nRENAME legacy.py -> json.py", 200, "the real `json`"),
        ("PLAN: a\nRENAME legacy.py -> cart.py", 200, "already a file"),
        ("PLAN: a\nRENAME legacy.py -> ../legacy.py", 200, "not a path inside"),
        ("PLAN: a\nDELETE nowhere.py", 200, "no file nowhere.py"),
    ],
)
def test_a_plan_is_refused_whole(workspace, reply, lines, reason):
    copy = workspace(FILES)
    with pytest.raises(EditRefusedError, match=reason):
        apply_reply(copy, reply, plan_lines=lines)
    assert copy.patch() == b""


def test_a_deleted_file_is_gone_and_comes_back(workspace):
    copy = workspace(FILES | {"old/only.py": "A = 1\n"})
    made = apply_reply(copy, "```\nPLAN: unused\nDELETE `old/only.py`\n```", plan_lines=200)
    assert (made.lines_changed, "old/only.py" in copy.files(), (copy.root / "old").exists()) == (
        1,
        False,
        False,
    )
    copy.restore()
    assert copy.read("old/only.py") == "A = 1\n"


def test_an_outdated_test_is_handed_over_with_the_command_that_allows_its_edit(project, server):
    repo = project(
        {"cart.py": "FEE = 2\n", "test_cart.py": "import cart\ndef test_fee():\n    assert cart.FEE == 1\n"}
    )
    result, _ = run(repo, server, "HANDOVER: OUTDATED_TEST: the fee was raised on purpose.")
    command = result.handover.look_next[0].partition(": debugloop ")[2].split()
    assert command[-4:-2] == ["--allow-edit", "test_cart.py"]
    server.replies[:] = [analysis(), edit("test_cart.py", "== 1", "== 2"), conclusion()]
    assert repo.run(*command).status == 0
    assert "edit these test files, if they are what is out of date: test_cart.py" in text_of(
        server.requests[-2]
    )
