"""What becomes of each kind of change, through the Python API unless the command is the point."""

import json

import pytest
from scripted import Raw, analysis, change, conclusion, text_of
from shop import BREAKS_COUNT, BUGGY, FILES, FIX, results, useless, validate

from debugloop.graphs.api import fix, load_settings

pytestmark = pytest.mark.usefixtures("toy")

TWO_FILES = {
    "a.py": "def width():\n    return 1\n",
    "b.py": "def height():\n    return 1\n",
    "test_box.py": """
        from a import width
        from b import height

        def test_box():
            fits = width() == 2 and height() == 3
            assert fits
        """,
}


def attempt(repo, *tests, **settings):
    result = fix(repo.path, tests, settings=load_settings(repo.path, **settings))
    return result, validate(json.loads(result.session_file.read_text()))


@pytest.mark.real_runner
def test_a_first_try_fix_takes_three_calls_and_touches_nothing(project, server):
    repo = project(FILES)
    before = repo.snapshot()
    server.script(analysis(), FIX, conclusion())
    result, _ = attempt(repo)
    assert (result.outcome, result.exit_status) == ("resolved", 0)
    assert server.purposes == ["analyze", "change", "conclude"]
    assert BUGGY in text_of(server.requests[0])
    assert repo.snapshot() == before
    assert repo.git("status", "--porcelain") == ""
    repo.git("apply", str(result.patch_file))


def test_a_quick_suite_is_run_whole_after_each_change(project, server):
    many = "".join(f"def test_{number}():\n    assert True\n" for number in range(30))
    server.script(analysis(), useless(1), analysis(), FIX, conclusion())
    _, session = attempt(project(FILES | {"tests/test_many.py": many}))
    summaries = [each["test_result"]["output_summary"].partition(" in ")[0] for each in session["iterations"]]
    assert summaries == ["1 failed, 31 passed", "32 passed"]


def test_without_plans_a_change_that_leaves_the_error_as_it_was_is_undone(project, server):
    first, second = (
        change("a.py", "    return 1", "    return 2"),
        change("b.py", "    return 1", "    return 3"),
    )
    server.script(analysis(), f"PLAN: both\n{first}{second}", f"STEP 1 OF 2\n{first}", analysis(), second)
    _, session = attempt(project(TWO_FILES), max_iterations=2, max_plan_lines=0)
    assert "Change one file." in text_of(server.requests[2])
    assert [result for result, _ in results(session)] == ["same_error"] * 2


def test_a_fix_that_needs_a_new_file_uncovers_tests(project, server):
    tests = "from units import KILO\n\ndef test_kilo():\n    assert KILO == 10**3\n"
    repo = project(
        {
            "shop/__init__.py": "",
            "shop/scale.py": "from .units import KILO\n",
            "test_scale.py": tests.replace("units", "shop.scale"),
        }
    )
    server.script(analysis(), change("shop/units.py", "", "KILO = 100"))
    server.script(analysis(), change("shop/units.py", "KILO = 100", "KILO = 1000"), conclusion())
    done = repo.run("fix", "--json", "--branch", "mended")
    assert results(validate(done.session)) == [("new_error", "continue_debug"), ("passed", "resolved")]
    assert repo.git("show", "mended:shop/units.py") == "KILO = 1000\n"
    assert not (repo.path / "shop/units.py").exists()


def test_an_undefined_name_on_a_changed_line_is_undone(project, server):
    server.script(
        analysis(), change("shop/cart.py", BUGGY, "    return fsum(prices)"), analysis(), FIX, conclusion()
    )
    result, session = attempt(project(FILES))
    assert results(session) == [("new_error", "continue_debug"), ("passed", "resolved")]
    assert "fsum" not in result.patch_file.read_text()


@pytest.mark.real_runner
def test_a_new_hang_is_undone(project, server):
    server.script(
        analysis(), change("shop/cart.py", BUGGY, "    import threading\n    threading.Event().wait()")
    )
    server.script(analysis(), FIX, conclusion())
    result, session = attempt(project(FILES), test_timeout=8)
    assert [each["kept"] for each in session["run"]["progress"]["attempts"]] == [False, True]
    assert result.outcome == "resolved"


def test_a_tree_that_already_failed_is_refused_without_a_run(project, server):
    server.script(analysis(), useless(1), analysis(), useless(1), FIX, conclusion())
    _, session = attempt(project(FILES))
    assert results(session) == [("same_error", "continue_debug"), ("passed", "resolved")]
    assert "tested before" in text_of(server.requests[4])


def test_verify_drops_a_change_that_the_pass_does_not_need(project, server):
    cart = "from .fees import fee\n\ndef total(prices):\n    return sum(prices) + fee()\n\ncount = len\n"
    repo = project(FILES | {"shop/cart.py": cart, "shop/fees.py": "def fee():\n    return 1\n"})
    server.script(analysis(), change("shop/fees.py", "    return 1", "    return 2"), analysis())
    server.script(
        change("shop/cart.py", "    return sum(prices) + fee()", "    return sum(prices)"), conclusion()
    )
    result, session = attempt(repo)
    assert session["fix"]["files"] == ["shop/cart.py"]
    assert "fees.py" not in result.patch_file.read_text()


def test_a_branch_on_the_tests_input_is_refused_however_often_it_comes(project, server):
    cheat = change("shop/cart.py", BUGGY, f"    if prices == [2, 3]:\n        return 5\n{BUGGY}")
    server.script(analysis(), cheat, cheat, cheat)
    result, _ = attempt(project(FILES), max_iterations=1)
    assert result.exit_status == 1 and "(rule whole_input)" in text_of(server.requests[-1])


PORTS = {
    "ports.py": "def port(scheme):\n    return 80\n",
    "test_ports.py": "from ports import port\n\ndef test_secure():\n    assert port('https') == 443\n",
}


def missing_case(port):
    return change(
        "ports.py", "    return 80", f"    if scheme == 'https':\n        return {port}\n    return 80"
    )


def test_a_missing_case_is_asked_about_and_the_question_is_no_refusal(project, server):
    server.script(analysis(), "No edit.", "None yet.", missing_case(443), missing_case(443), conclusion())
    result, _ = attempt(project(PORTS), max_iterations=1)
    assert result.exit_status == 0 and not result.warnings
    assert "ports.py:2 (rule may_special_case)" in text_of(server.requests[4])


def test_an_answered_question_is_not_asked_again(project, server):
    server.script(
        analysis(), missing_case(80), missing_case(80), analysis(), missing_case("400 + 43"), conclusion()
    )
    result, _ = attempt(project(PORTS))
    assert result.exit_status == 0 and server.purposes.count("change") == 3


@pytest.mark.real_runner
def test_a_change_that_skips_the_target_has_not_passed(project, server):
    repo = project(FILES | {"later.py": "from pytest import skip as later\n"})
    server.script(analysis(), change("shop/cart.py", BUGGY, "    from later import later\n    later()"))
    result, session = attempt(repo, max_iterations=1)
    assert "skipped" in session["iterations"][0]["test_result"]["output_summary"]
    assert result.exit_status == 1


def test_the_best_partial_patch_outlives_revert_all(project, server):
    other = "from shop.cart import total\n\ndef test_none():\n    assert total(None) == 0\n"
    repo = project(FILES | {"tests/test_none.py": other})
    undoes_the_fix = change("shop/cart.py", "    return sum(prices)", "    return 0")
    server.script(analysis("A"), FIX, analysis("A"), undoes_the_fix, analysis(handover="Stuck."))
    result, session = attempt(repo)
    assert results(session)[:2] == [("new_error", "continue_debug"), ("regression", "revert_all")]
    assert session["hypotheses"][0]["status"] == "confirmed"
    assert "+    return sum(prices)\n" in result.partial_patch_file.read_text()
    assert "made more tests pass" in text_of(server.requests[4])

    assert repo.run("apply").status == 2
    assert repo.run("apply", "--partial").status == 0
    assert BUGGY not in repo.read("shop/cart.py")


def test_other_failures_are_left_alone_and_named(project, server):
    repo = project(FILES | {"tests/test_other.py": "def test_other():\n    assert False\n"})
    server.script(analysis(), FIX, conclusion())
    result, session = attempt(repo, "tests/test_cart.py::test_total")
    assert (result.outcome, session["run"]["trees"]["kept"]["targets"]) == (
        "resolved",
        ["tests/test_cart.py::test_total"],
    )
    other = "tests/test_other.py::test_other"
    assert result.warnings == [
        f"Beside the targets, these fail with the patch as they did without it: {other}"
    ]


def test_an_order_dependent_target_is_run_in_its_order(project, server):
    files = {
        "cache.py": "SEEN = []\n\ndef tally(item):\n    SEEN.append(item)\n    return len(SEEN)\n",
        "test_cache.py": """
            from cache import tally

            def test_first():
                assert tally("a") == 1

            def test_second():
                assert tally("b") == 1
            """,
    }
    server.script(analysis(), change("cache.py", "SEEN = []", "SEEN = list()"))
    server.script(
        analysis(), change("cache.py", "    SEEN.append(item)", "    SEEN[:] = [item]"), conclusion()
    )
    _, session = attempt(project(files))
    assert results(session) == [("same_error", "continue_debug"), ("passed", "resolved")]


def test_a_flaky_bystander_is_not_blamed_on_the_change(project, server, tmp_path):
    once = tmp_path / "fail-once"
    bystander = f"""
        from pathlib import Path

        def test_bystander():
            once = Path({str(once)!r})
            failing = once.exists()
            once.unlink(missing_ok=True)
            assert not failing
        """
    server.script(analysis(), lambda _: once.touch() or FIX, conclusion())
    result, _ = attempt(project(FILES | {"tests/test_bystander.py": bystander}))
    assert result.outcome == "resolved"
    assert "test_bystander" in result.warnings[0]


@pytest.mark.real_runner
@pytest.mark.matrix
def test_ids_that_change_between_runs_are_no_regressions(project, server):
    fresh = """
        import uuid, pytest

        @pytest.mark.parametrize("name", [uuid.uuid4().hex])
        def test_id(name):
            assert name
        """
    server.script(analysis(), BREAKS_COUNT, analysis(), FIX, conclusion())
    result, session = attempt(project(FILES | {"tests/test_ids.py": fresh}))
    assert results(session) == [("regression", "revert_all"), ("passed", "resolved")]
    assert result.exit_status == 0


def test_a_plain_command_says_what_was_not_checked(project, server):
    repo = project(FILES | {"check.py": "from shop.cart import total\n\nassert total([2, 3]) == 5\n"})
    server.script(analysis(), FIX, conclusion())
    result, _ = attempt(repo, test_cmd="python check.py")
    assert result.outcome == "resolved"
    assert "regressions and skips were not checked" in result.warnings[0]


def test_unreadable_analyses_and_a_failed_conclusion_do_not_lose_a_fix(project, server):
    server.script("Hmm.", "Well.", FIX, Raw(401, {"error": {"message": "key revoked"}}))
    result, session = attempt(project(FILES))
    assert (result.outcome, result.usage.calls >= 3) == ("resolved", True)
    assert "total" in session["rootCause"]["explanation"]


def test_an_overflow_is_repacked_smaller(project, server):
    padding = "".join(
        f"    prices = list(prices)  # step {number} of the calculation\n" for number in range(120)
    )
    repo = project(FILES | {"shop/cart.py": f"def total(prices):\n{padding}{BUGGY}\n\ncount = len\n"})
    overflow = Raw(400, {"error": {"message": "too long", "code": "context_length_exceeded"}})
    server.script(overflow, analysis(), FIX, conclusion())
    result, _ = attempt(repo)
    assert result.outcome == "resolved"
    assert len(text_of(server.requests[1])) < len(text_of(server.requests[0]))


@pytest.mark.real_runner
def test_secrets_reach_neither_the_model_nor_the_session(project, server, monkeypatch):
    secret = "hunter2-9f8e7d6c5b4a39281706"
    monkeypatch.setenv("SHOP_PASSWORD", secret)
    test = """
        import os
        from shop.cart import total

        def test_total():
            key = os.environ["SHOP_PASSWORD"]
            print(key)
            assert total([2, 3]) == 5, key
        """
    repo = project(FILES | {"tests/test_cart.py": test})
    server.script(analysis(), FIX, conclusion())
    result = fix(repo.path, description=f"Log in with {secret}")
    assert result.outcome == "resolved"
    assert not any(secret in text_of(request) for request in server.requests)
    stored = [file for file in result.session_file.parent.rglob("*") if file.is_file()]
    assert [file.name for file in stored if secret.encode() in file.read_bytes()] == []
