"""A patch whose only damage is other tests' snapshots: shown to the model, kept, and updated on request."""

import shlex

import pytest
from scripted import analysis, change, conclusion, purpose_of, text_of
from shop import results, validate
from toy import COMMAND

from debugloop.agent.triage.markdown import job_summary
from debugloop.app.triage_view import summary
from debugloop.graphs import api
from debugloop.graphs.triage import triage

pytestmark = pytest.mark.usefixtures("toy")

BUG = "    return sum(prices[1:])"
RECEIPT = "__snapshots__/receipt"
FILES = {
    "cart.py": f"def total(prices):\n{BUG}\ndef receipt(prices):\n    return f'Total: {{total(prices)}}'\n",
    "test_cart.py": "import cart\ndef test_total():\n    assert cart.total([1, 2, 4]) == 7\n",
    "test_receipt.py": "import cart\ndef test_receipt():\n    snapshot('receipt', cart.receipt([5, 6]))\n",
    RECEIPT: "Total: 6\n",
}
RIGHT = change("cart.py", BUG, "    return sum(prices)")
SPARING = change("cart.py", BUG, "    return sum(prices[len(prices) % 2 == 0 :])")
USELESS = change("cart.py", BUG, "    return sum(prices[1:]) + 0")


def answer(server, *changes):
    """Each request for a change gets the next of these, and the last from then on."""
    waiting = list(changes)

    def reply(request):
        if purpose_of(request) == "change":
            return waiting.pop(0) if waiting[1:] else waiting[0]
        return analysis() if purpose_of(request) == "analyze" else conclusion()

    server.answer = reply


def fix(repo, apply=False, **settings):
    result = api.fix(repo.path, settings=api.load_settings(max_consults=0, **settings), apply=apply)
    return result, validate(result.session().document())


def resume(repo, result, *flags):
    [step] = result.next_steps
    return repo.run(*shlex.split(step)[1:], "--json", *flags)


@pytest.mark.parametrize("stand", ["CONFIRM", RIGHT])
def test_a_patch_that_the_model_stands_by_is_kept_and_resumed_without_the_model(project, server, stand):
    answer(server, RIGHT, stand)
    result, session = fix(repo := project(FILES), apply=True)
    assert server.purposes == ["analyze", "change", "change"]
    assert "-Total: 6\n+Total: 11" in text_of(server.requests[-1])
    assert (result.exit_status, result.snapshots, results(session)) == (1, [], [("regression", "escalate")])
    assert result.handover.kind == "snapshots" and "+Total: 11" in result.handover.snapshot_difference
    assert b"sum(prices)" in (patch := result.partial_patch_file.read_bytes()) and b"Total: 11" not in patch
    assert repo.git("status", "--porcelain") == "" and "+Total: 11" in (page := repo.run("report").stdout)
    assert "makes every target pass" in page and "some of the targets" not in page

    done = resume(repo, result, "--apply", "--branch", "fix")
    assert (done.status, done.json["snapshots"], len(server.requests)) == (0, [RECEIPT], 3)
    assert repo.read(RECEIPT) == repo.git("show", f"fix:{RECEIPT}") == "Total: 11\n"
    assert RECEIPT in done.session["recommendations"]["immediate"][1]
    assert "for you to review" in done.stderr and results(validate(done.session)) == [("passed", "resolved")]


def test_the_model_may_mend_the_patch_even_if_snapshots_may_be_rewritten(project, server):
    answer(server, RIGHT, SPARING)
    result, session = fix(project(FILES), update_snapshots=True)
    assert results(session) == [("regression", "continue_debug"), ("passed", "resolved")]
    assert (result.snapshots, result.partial_patch_file) == ([], None)
    assert RECEIPT not in result.patch_file.read_text()


@pytest.mark.parametrize("limit", [1, 5])
def test_with_the_flag_the_snapshots_are_delivered_with_the_patch(project, server, limit):
    answer(server, RIGHT, "CONFIRM")
    result, session = fix(repo := project(FILES), apply=True, update_snapshots=True, max_iterations=limit)
    assert (result.exit_status, result.snapshots, results(session)) == (
        0,
        [RECEIPT],
        [("passed", "resolved")],
    )
    assert repo.read(RECEIPT) == "Total: 11\n"


@pytest.mark.matrix_after(2)
@pytest.mark.parametrize(
    ("limit", "then"), [(1, RIGHT), (2, USELESS), (5, "HANDOVER: ask the shop"), (5, {"status": 401})]
)
def test_no_ending_loses_the_patch(project, server, limit, then):
    answer(server, RIGHT, then)
    result, _ = fix(repo := project(FILES), max_iterations=limit)
    assert result.exit_status and b"+    return sum(prices)\n" in result.partial_patch_file.read_bytes()
    asked = len(server.requests)
    assert resume(repo, result, "--apply", "--max-iterations", "1").status == 0
    assert (repo.read(RECEIPT), len(server.requests)) == ("Total: 11\n", asked)


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ("    assert cart.total([5]) == 0\n", "rewriting them is not enough"),
        ("def test_one():\n    assert cart.total([5]) == 0\n", "It breaks 2 tests"),
    ],
)
def test_any_other_damage_is_a_regression(project, server, more, reason):
    answer(server, RIGHT)
    repo = project(FILES | {"test_receipt.py": FILES["test_receipt.py"] + more})
    result, session = fix(repo, update_snapshots=True, max_iterations=1)
    assert (result.handover.kind, result.partial_patch_file) == ("limit", None)
    assert reason in session["iterations"][0]["test_result"]["output_summary"]


@pytest.mark.parametrize("name", ["own", "receipt"])
def test_a_targets_snapshot_is_never_rewritten(project, server, name):
    """The second shares its snapshot with another test, whose update would make it pass."""
    answer(server, RIGHT)
    target = f"import cart\ndef test_total():\n    snapshot('{name}', cart.receipt([0, 5, 6]))\n"
    repo = project(FILES | {"test_cart.py": target, "__snapshots__/own": "Total: 12\n"})
    result, _ = fix(repo, update_snapshots=True, max_iterations=1)
    assert (result.exit_status, result.snapshots, result.partial_patch_file) == (1, [], None)


def test_another_step_that_fails_on_the_old_snapshot_does_not_lose_the_patch(project, server):
    answer(server, RIGHT)
    check = f"import cart\nassert cart.receipt([5, 6]) in open('{RECEIPT}').read()\n"
    command = f"python check.py && {COMMAND}"
    result, _ = fix(project(FILES | {"check.py": check}), test_cmd=command, update_snapshots=True)
    assert (result.exit_status, result.snapshots) == (0, [RECEIPT])


def test_a_planned_change_is_held_like_a_small_one(project, server):
    answer(server, f"PLAN: all prices count\n{RIGHT}", "CONFIRM")
    result, _ = fix(project(FILES), update_snapshots=True)
    assert (result.exit_status, result.snapshots) == (0, [RECEIPT])


def test_snapshots_that_a_mended_plan_leaves_are_not_taken_for_targets(project, server):
    files = FILES | {
        "tax.py": "RATE = 2\n",
        "test_tax.py": "import tax\ndef test_rate():\n    assert tax.RATE\n",
    }
    plan = f"PLAN: all prices count\n{RIGHT}\n{change('tax.py', 'RATE = 2', 'RATE = 0', note='')}"
    answer(server, plan, change("tax.py", "RATE = 0", "RATE = 3"), "CONFIRM")
    result, _ = fix(project(files), update_snapshots=True)
    assert (result.exit_status, result.snapshots) == (0, [RECEIPT])


def test_resuming_updates_the_snapshots_of_the_files_as_they_are_now(project, server):
    answer(server, RIGHT)
    result, _ = fix(repo := project(FILES))
    repo.write({"test_receipt.py": FILES["test_receipt.py"].replace("5, 6", "7, 6")})
    assert resume(repo, result, "--apply").status == 0 and repo.read(RECEIPT) == "Total: 13\n"


def test_a_patch_that_was_applied_without_its_snapshots_is_not_debugged_away(project, server):
    answer(server, RIGHT)
    result, _ = fix(repo := project(FILES))
    assert api.apply(repo.path, partial=True).applied == ["cart.py"]
    done = resume(repo, result)
    assert done.status == 2 and "applied already" in done.text


def test_rewritten_snapshots_pass_the_test_before_a_later_delivery(project, server):
    answer(server, RIGHT)
    fix(repo := project(FILES), update_snapshots=True)
    repo.write({"notes.py": "A = 1\n"})
    result = api.apply(repo.path)
    assert (result.exit_status, result.changed_since_test, result.snapshots) == (0, ["notes.py"], [RECEIPT])


def test_a_triage_delivers_them_or_says_how_to(project, server):
    answer(server, RIGHT)
    repo = project(FILES)
    batch = triage(repo.path, fix=True, apply=True)
    assert (batch.exit_status, batch.snapshots) == (1, []) and "--update-snapshots" in batch.next_steps[0]
    for shown in ("".join(map(str, summary(batch))), job_summary(batch)):
        assert "-Total: 6" in shown and "+Total: 11" in shown
    assert resume(repo, batch).json["snapshots"] == [RECEIPT]
    done = repo.run("triage", "--fix", "--update-snapshots", "--apply", "--json")
    assert (done.status, done.json["snapshots"], repo.read(RECEIPT)) == (0, [RECEIPT], "Total: 11\n")


@pytest.mark.parametrize(
    "leak",
    [
        change("cart.py", "    return f'Total: {total(prices)}'", "    return open('.env').read()"),
        change(
            "cart.py",
            "def receipt(prices):",
            "open('keys.py', 'w').write(open('.env').read())\ndef receipt(prices):",
        ),
    ],
    ids=["snapshot", "output"],
)
def test_no_secret_joins_a_patch_in_what_the_tests_write(project, server, leak):
    answer(server, RIGHT + leak)
    repo = project(FILES | {".gitignore": ".env\n", ".env": "SHOP_TOKEN='Zq8vLm3Xw9Rt2Kp7'\n"})
    result, session = fix(repo, update_snapshots=True, max_iterations=1)
    assert (result.exit_status, result.patch_file, result.partial_patch_file) == (1, None, None)
    assert "writes a secret" in session["iterations"][0]["test_result"]["output_summary"]


def test_a_test_from_a_report_may_not_rest_on_a_snapshot_and_its_file_may_be_sent_anew(project, server):
    checks = ("snapshot('receipt', cart.total([1, 2]))", "assert cart.total([1, 2]) == 3")
    tests = (change("test_new.py", "", f"import cart\ndef test_new():\n    {each}") for each in checks)
    server.script(*tests, '{"valid": true}')
    result = api.reproduce(project(FILES).path, bug="The first price is dropped.")
    assert (
        "expected value itself" in text_of(server.requests[1]) and b"== 3" in result.patch_file.read_bytes()
    )
