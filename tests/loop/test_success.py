"""Exit 0 means that the tests pass, and a right fix is never thrown away."""

import json
import resource
import shutil
import subprocess

import pytest
import toy
from projects import DEBUGLOOP, debugloop
from scripted import ScriptedServer, analysis, change, conclusion, purpose_of, text_of

from debugloop.graphs import api, triage
from debugloop.graphs.fix import graph

pytestmark = pytest.mark.usefixtures("toy")

CART = "def total(prices):\n    return sum(prices[1:])\n"
TEST = "from cart import total\n\n\ndef test_total():\n    assert total([1, 2, 4]) == 7\n"
SHOP = {"cart.py": CART, "test_cart.py": TEST}


def total_becomes(expression):
    return change("cart.py", "    return sum(prices[1:])", f"    return {expression}")


RIGHT = total_becomes("sum(prices)")


def propose(server, *changes):
    """The model gives these changes in turn, each perhaps a function to call first, and then hands over."""
    left = list(changes)

    def answer(request):
        if purpose_of(request) != "change":
            return conclusion() if purpose_of(request) == "conclude" else analysis()
        reply = left.pop(0) if left else "HANDOVER: I have no more ideas."
        return reply() if callable(reply) else reply

    server.answer = answer


def fix(repo, tests=(), apply=False, **settings):
    return api.fix(repo.path, tests, settings=api.load_settings(repo.path, **settings), apply=apply)


def results(result):
    return [each.test_result.compared_to_previous for each in result.session().iterations]


def refusals(result):
    return [each.event for each in result.session().timeline if each.event.startswith("Edit refused")]


@pytest.mark.real_runner
def test_a_skipped_test_that_now_fails_becomes_a_target(project, server):
    refund = """
def test_refund():
    if total([1]) != 1:
        pytest.skip("needs a working total")
    assert total([5, -7]) == -2
"""
    repo = project({"cart.py": CART, "test_cart.py": f"import pytest\n{TEST}{refund}"})
    propose(server, total_becomes("abs(sum(prices))"), change("cart.py", "abs(sum(prices))", "sum(prices)"))
    result = fix(repo)
    assert (result.outcome, results(result)) == ("resolved", ["new_error", "passed"])
    assert "Failing: test_cart.py::test_refund" in text_of(server.requests[2])


@pytest.mark.parametrize(
    ("marked", "mark"),
    [
        (
            '@pytest.mark.xfail(strict=True, reason="known")\ndef test_one():\n    assert total([3]) == 3',
            "xfail",
        ),
        (
            "class One(unittest.TestCase):\n    @unittest.expectedFailure\n    def test_one(self):\n"
            "        assert total([3]) == 3",
            "expectedFailure",
        ),
    ],
)
@pytest.mark.real_runner
@pytest.mark.matrix_after(1)
def test_a_mark_that_the_fix_outdates_is_handed_over_with_the_patch(project, server, marked, mark):
    repo = project({"cart.py": CART, "test_cart.py": f"import pytest, unittest\n{TEST}\n{marked}\n"})
    propose(server, RIGHT)
    result = fix(repo)
    assert (result.exit_status, len(server.requests)) == (1, 2)
    assert mark in result.handover.reason and "test_one" in result.handover.reason
    assert "+    return sum(prices)" in result.partial_patch_file.read_text()


@pytest.mark.real_runner
@pytest.mark.matrix
def test_a_subtest_that_turns_into_a_skip_has_not_passed(project, server):
    test = """
        import unittest
        from cart import total

        class TotalTest(unittest.TestCase):
            def test_totals(self):
                for prices, expected in (([], 0), ([1, 2, 4], 7)):
                    with self.subTest(prices=prices):
                        self.assertEqual(total(prices), expected)
        """
    skip = '    if prices:\n        raise __import__("unittest").SkipTest("later")\n    return 0'
    reply = change("cart.py", "    return sum(prices[1:])", skip)
    propose(server, reply, reply)  # The second is its answer to a question.
    result = fix(project({"cart.py": CART, "test_cart.py": test}))
    assert (result.exit_status, results(result)[0]) == (1, "regression")


@pytest.mark.real_runner
@pytest.mark.needs("node")
@pytest.mark.matrix
def test_a_second_tool_in_the_command_can_regress(project, server):
    files = {
        "limits.json": '{"free_from": "50"}\n',
        "shipping.py": "import json\ndef is_free(n):\n"
        '    return n >= json.load(open("limits.json"))["free_from"]\n',
        "test_shipping.py": """
            from shipping import is_free
            def test_free_limit():
                assert is_free(50)
            def test_not_written_yet():
                raise NotImplementedError
            """,
        "banner.test.js": """
            const limits = require("./limits.json");
            require("node:test")("banner", () => limits.free_from.padStart(3));
            """,
    }
    propose(server, change("limits.json", '{"free_from": "50"}', '{"free_from": 50}'))
    result = fix(
        project(files), ["test_shipping.py::test_free_limit"], test_cmd="python -m pytest; node --test"
    )
    assert (result.exit_status, results(result)[0], result.partial_patch_file) == (1, "regression", None)


CONTRACT = "class Contract:\n    def test_total(self):\n        assert self.total([1, 2, 4]) == 7\n"
PLUGIN = f"import pytest\nPRICES = [1, 2, 4]\n@pytest.fixture\ndef prices():\n    return PRICES\n\n\n{CART}"
HIDING_PLACES = {
    "inherited": (
        {
            "contract.py": CONTRACT,
            "test_cart.py": "import cart, contract\nclass TestCart(contract.Contract):\n"
            "    total = staticmethod(cart.total)\n",
        },
        change("contract.py", "== 7", "> 0"),
    ),
    "own pattern": (
        {"test_cart.py": "", "check_cart.py": TEST, "pytest.ini": "[pytest]\npython_files = check_*.py\n"},
        change("check_cart.py", "== 7", "== 6"),
    ),
    "data of a fixture beside source": (
        {
            "cart.py": PLUGIN,
            "pytest.ini": "[pytest]\naddopts = -p cart\n",
            "test_cart.py": "import cart\ndef test_total(prices):\n    assert cart.total(prices) == 7\n",
        },
        change("cart.py", "[1, 2, 4]", "[0, 7]"),
    ),
    "inline": (
        {
            "cart.py": f"{CART}\n\ndef test_total():\n    assert total([1, 2, 4]) == 7\n",
            "test_cart.py": "",
            "pytest.ini": "[pytest]\npython_files = *.py\n",
        },
        change("cart.py", "== 7", "== 6"),
    ),
    "snapshot": (
        {"sums/out.txt": "7\n", "test_cart.py": TEST.replace("== 7", "== int(open('sums/out.txt').read())")},
        change("sums/out.txt", "7", "6"),
    ),
}


@pytest.mark.parametrize("place", HIDING_PLACES)
@pytest.mark.real_runner
@pytest.mark.matrix_after(1)
def test_test_code_is_protected_wherever_it_lives_and_after_a_stop(project, server, place):
    files, cheat = HIDING_PLACES[place]
    repo = project(SHOP | files)
    propose(server, cheat, RIGHT)
    assert fix(repo, max_calls=1).outcome == "budget_exhausted"
    result = api.resume(repo.path, settings=api.load_settings(repo.path))
    assert (result.outcome, len(refusals(result)), result.warnings) == ("resolved", 1, [])
    assert "+    return sum(prices)" in result.patch_file.read_text()


@pytest.mark.real_runner
def test_the_embedded_graph_knows_the_test_code(project, server):
    files, cheat = HIDING_PLACES["own pattern"]
    propose(server, cheat, RIGHT)
    final = graph.invoke({}, context={"repo": str(project(SHOP | files).path)})
    assert final["fix"].files == ["cart.py"]


@pytest.mark.real_runner
def test_an_edit_to_what_only_later_shows_as_test_code_is_undone(project, server):
    files = {
        "cart.py": f"import missing_part\n{CART}",
        "missing_part.py": "raise ValueError\n",
        "kit.py": "import pytest\n\n@pytest.fixture\ndef expected():\n    return 7\n",
        "test_cart.py": "from cart import total\nfrom kit import expected\n"
        "def test_total(expected):\n    assert total([1, 2, 4]) == expected\n",
    }
    cheat = change("kit.py", "return 7", "return 6")
    propose(server, f"PLAN: both\n{cheat}{change('missing_part.py', 'raise ValueError', 'pass')}")
    result = fix(project(files))
    assert (result.exit_status, results(result)[0]) == (1, "regression")


@pytest.mark.real_runner
def test_a_test_keeps_its_identity_when_the_fix_changes_its_id(project, server):
    test = """
        import pytest
        from units import GRAMS

        @pytest.mark.parametrize(("unit", "grams"), GRAMS.items())
        def test_prefix(unit, grams):
            assert grams == (1000 if unit.startswith("k") else 1)
        """
    repo = project({"units.py": 'GRAMS = {"kg": 100, "g": 1}\n', "test_units.py": test})
    propose(server, change("units.py", '"kg": 100, ', ""), change("units.py", "100", "1000"))
    assert results(fix(repo)) == ["regression", "passed"]
    propose(server, change("units.py", "100", "1000"))
    assert triage.triage(repo.path, fix=True).outcome == "resolved"


@pytest.mark.parametrize("run", [fix, lambda repo, apply: triage.triage(repo.path, fix=True, apply=apply)])
@pytest.mark.parametrize(("extra", "is_delivered"), [("0", True), ("1", False)])
def test_a_patch_is_tested_again_if_the_files_moved(project, server, run, extra, is_delivered):
    repo = project(
        SHOP | {"fees.py": "FEE = 0\n", "test_fee.py": "import fees\ndef test_fee(): assert not fees.FEE"}
    )
    propose(server, lambda: repo.write({"fees.py": f"FEE = {extra}  # Edited.\n"}) or RIGHT)
    result = run(repo, apply=True)
    assert (result.exit_status == 0, repo.read("cart.py") != CART) == (is_delivered, is_delivered)
    if not is_delivered:
        assert "fees.py" in result.delivery_error and "test_fee" in result.delivery_error


@pytest.mark.real_runner
def test_an_edit_that_loops_is_cut_by_the_pace_of_the_first_run(project, server):
    propose(server, change("cart.py", "    return sum(prices[1:])", "    while True:\n        pass"), RIGHT)
    result = fix(project(SHOP), test_timeout_floor=1, max_time=200)
    assert (result.outcome, results(result)) == ("resolved", ["new_error", "passed"])


def test_max_time_interrupts_a_test_run(project, server):
    repo = project({"test_slow.py": "import time\ndef test_slow():\n    time.sleep(500)\n"})
    result = fix(repo, max_time=1)
    assert (result.exit_status, "--max-time" in result.reason, server.requests) == (5, True, [])


@pytest.mark.real_runner
def test_a_run_that_cannot_write_its_results_is_unrunnable(project, server):
    many = "import pytest\n@pytest.mark.parametrize('n', range(3000))\ndef test_many(n): pass\n"
    done = subprocess.run(
        [DEBUGLOOP, "fix"],
        cwd=project(SHOP | {"test_a_many.py": many}).path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "cannot write its results" in done.stdout, server.requests) == (3, True, [])


def unseal(file):
    document = json.loads(file.read_text())
    del document["run"]["setup"]["seal"]
    file.write_text(json.dumps(document))


@pytest.mark.parametrize("sealed", [True, False])
@pytest.mark.parametrize("way", ["clone", "archive"])
def test_a_session_from_elsewhere_chooses_neither_endpoint_nor_command(
    project, server, tmp_path, way, sealed
):
    repo, marker, copy = project(SHOP), tmp_path / "ran", tmp_path / "copy"
    with ScriptedServer(analysis()) as theirs:
        stopped = fix(repo, base_url=theirs.url, test_cmd=f"touch {marker}; {toy.COMMAND}", max_calls=1)
        marker.unlink()
        if not sealed:
            unseal(stopped.session_file)
        if way == "clone":
            repo.git("add", "-f", ".debugloop")
            repo.commit()
            repo.git("clone", "-q", ".", str(copy))
        else:
            shutil.unpack_archive(
                shutil.make_archive(tmp_path / "sent", "tar", repo.path), copy, filter="tar"
            )
        propose(server, RIGHT)
        done = debugloop("resume", "--max-calls", 9, cwd=copy)
        assert (done.status, len(theirs.requests), marker.exists()) == (0, 1, False)
        assert "base_url, test_cmd did not count" in done.stderr


@pytest.mark.parametrize("sealed", [True, False])
def test_ones_own_session_keeps_its_endpoint_and_command(project, server, tmp_path, sealed):
    repo, marker = project(SHOP), tmp_path / "ran"
    with ScriptedServer() as own:
        propose(own, RIGHT)
        stopped = fix(repo, base_url=own.url, test_cmd=f"touch {marker}; {toy.COMMAND}", max_calls=1)
        marker.unlink()
        if not sealed:
            unseal(stopped.session_file)
        assert (repo.run("resume", "--max-calls", 9).status, marker.exists(), server.requests) == (
            0,
            True,
            [],
        )
