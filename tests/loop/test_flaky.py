"""Tests that fail by chance, after other tests, or for want of something that is not installed."""

import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import analysis, change, conclusion, text_of

from debugloop.agent.domain.flaky import Conditions, FlakyTarget
from debugloop.agent.evidence.variation import may_vary
from debugloop.agent.loop.account import wording_of
from debugloop.agent.session.store import SessionFolder
from debugloop.graphs import api
from debugloop.graphs.triage import triage

pytestmark = pytest.mark.usefixtures("toy")

CART = {
    "cart.py": "def total(prices):\n    return sum(prices) + 1\n",
    "test_cart.py": "from cart import total\n\ndef test_total():\n    assert total([1, 2]) == 3\n",
}
MEND_CART = change("cart.py", "sum(prices) + 1", "sum(prices)")
DELAY = "test_delay.py::test_delay"


@pytest.fixture
def dice(tmp_path):
    """A project whose chance is the same each time: `turn` counts its calls, from 0."""

    def files(expression):
        turn = f"file = open({str(tmp_path / 'turns')!r}, 'a')\n    return file.tell() * file.write('.')"
        return {
            "chance.py": f"def turn():\n    {turn}\n",
            "delay.py": f"import os\nfrom chance import turn\n\n\ndef delay():\n    return {expression}\n",
            "test_delay.py": "from delay import delay\n\ndef test_delay():\n    assert delay() > 0\n",
        }

    return files


def fix(repo, *tests, **settings):
    return api.fix(repo.path, list(tests), settings=api.load_settings(**settings))


@given(st.integers(1, 200), st.integers(0, 200))
def test_half_the_rate_gets_through_less_than_once_in_a_hundred(failed, passed):
    needed = FlakyTarget(test="t", failed_before=failed, runs_before=failed + passed).passes_needed
    assert needed >= 30 and (1 - failed / (failed + passed) / 2) ** needed < 0.01


def test_each_condition_meets_every_other():
    seen = {(each.zone, each.is_shuffled, each.is_loaded) for each in map(Conditions.nth, range(60))}
    assert len(seen) == 4 * 2 * 2


def test_a_patch_that_only_lowers_the_rate_is_undone(project, server, dice):
    repo = project(dice("(turn() + 1) % 2"))  # Its first run passes.
    rarer, right = (change("delay.py", "% 2", new) for new in ("% 25", "% 2 + 1"))
    longer = change("delay.py", "    return", "    time.sleep(1)\n    return")
    server.script(analysis(), longer, rarer, analysis(), right, conclusion())
    result = fix(repo, DELAY, flaky=True)
    assert result.exit_status == 0 and "% 2 + 1" in result.patch_file.read_text()
    assert result.flaky == [FlakyTarget(test=DELAY, failed_before=10, runs_before=20, runs_after=30)]
    assert "failed 10 of 20 runs" in text_of(server.requests[0])
    assert "only waits longer" in text_of(server.requests[2])
    assert "It can still fail" in text_of(server.requests[3])
    body = wording_of(SessionFolder(Path(result.session_file).parent)).body
    assert "failed 10 of 20 runs without the patch, and passed 30 in a row" in body


def test_a_suite_that_passes_is_searched_and_the_telling_condition_is_named(project, server, dice):
    server.answer = analysis(handover="OUTDATED_TEST: it takes the zone for granted.")
    result = fix(
        project(CART | dice("'Pacific' not in os.environ.get('TZ', '')") | {"test_cart.py": ""}), flaky=True
    )
    assert "TZ=Pacific/Kiritimati: it failed 4 of 4 such runs, and 0 of 8" in text_of(server.requests[0])
    assert text_of(server.requests[0]).count("such runs") == 2
    assert [(each.test, each.runs_after) for each in result.flaky] == [(DELAY, 0)]
    assert "--allow-edit test_delay.py" in result.next_steps[0]


def test_a_test_that_never_fails_is_nothing_to_fix(project, server, dice):
    result = fix(project(dice("1")), DELAY, flaky=True)
    assert (result.outcome, result.flaky, server.requests) == ("nothing_to_fix", [], [])


def test_one_failure_is_too_rare_to_mend(project, server, dice):
    result = fix(project(dice("turn()")), flaky=True)
    assert (result.handover.kind, result.next_steps, server.requests) == ("too_rare", [], [])


def test_a_flake_that_ends_by_itself_earns_no_patch_any_credit(project, server, dice):
    server.script(analysis(), change("delay.py", "def delay():", "def delay(scale=1):"))
    result = fix(project(dice("(count := turn()) > 20 or count % 2")), flaky=True)
    assert (result.exit_status, result.handover.kind) == (1, "passes_unchanged")


@pytest.mark.parametrize("expression", ["turn() % 2", "turn()", "turn() > 1"], ids=["often", "once", "late"])
def test_without_the_flag_it_is_set_aside_and_the_steady_one_is_fixed(project, server, dice, expression):
    server.script(analysis(), MEND_CART, conclusion())
    result = fix(project(CART | dice(expression)))
    assert (result.outcome, result.flaky) == ("resolved", []) and "The targets pass" in result.reason
    assert f"passing and failing on the same code: {DELAY}" in result.warnings[0]
    assert shlex.split(result.next_steps[-1])[:4] == ["debugloop", "fix", DELAY, "--flaky"]


def test_a_triage_takes_no_credit_for_a_test_that_a_session_set_aside(project, server, dice):
    files = dice("turn() > 3") | {"cart.py": CART["cart.py"]}
    files["test_delay.py"] = "import cart, delay\n" + "".join(
        f"def test_{name}():\n    check({value})\n"
        for name, value in (("a", "cart.total([1]) == 1"), ("b", "delay.delay()"))
    )
    files["test_delay.py"] += "def check(value):\n    cart.demand(value)\n"
    files["cart.py"] += "\n\ndef demand(value):\n    if not value:\n        raise ValueError('refused')\n"
    server.script(analysis(), MEND_CART, conclusion(), conclusion())
    batch = triage(project(files).path, fix=True, settings=api.load_settings(reruns=3))
    found = [(group.kind, group.tests, group.outcome) for group in batch.groups]
    assert found == [
        ("bug", ["test_delay.py::test_a"], "resolved"),
        ("flaky", ["test_delay.py::test_b"], None),
    ]
    assert batch.exit_status == 1 and batch.groups[1].id == "g1b" and "--flaky" in batch.next_steps[-1]


def test_the_advice_for_a_flaky_test_leads_on(project, server, dice):
    repo = project(dice("turn() % 2"))
    (step,) = repo.run("fix", "--json").json["next_steps"]
    server.script(analysis(), change("delay.py", "% 2", "% 2 + 1"), conclusion())
    assert repo.run(*shlex.split(step)[1:]).status == 0


@pytest.mark.parametrize(
    ("file", "code"),
    [
        ("a.js", "const wait = (ms) => new Promise((done) => setTimeout(done, ms));"),
        ("a.js", "const day = () => new Date().getDay();"),
        ("a.go", "func f() { go func() {}() }"),
        ("a.go", "var seen map[string]int"),
        ("a.rs", "use std::collections::HashMap;"),
        ("A.java", "long now = Instant.now().getNano();"),
    ],
)
def test_code_that_can_vary_is_known_in_any_language(workspace, file, code):
    copy = workspace({file: code, "plain.js": "const add = (a, b) => [a, b].map(Number);"})
    assert may_vary(copy, {file}) and not may_vary(copy, {"plain.js"})


@pytest.mark.real_runner
def test_what_cannot_run_here_or_is_skipped_is_no_target(project, server):
    others = """
        import subprocess, pytest

        def test_page():
            raise RuntimeError("BrowserType.launch: Executable doesn't exist at /opt/ms-playwright/chrome")

        def test_video():
            subprocess.run(["no-such-encoder"])

        @pytest.mark.skip
        def test_later():
            pass
    """
    server.script(analysis(), MEND_CART, conclusion())
    repo = project(CART | {"test_more.py": others})
    result = fix(repo, "test_cart.py", "test_more.py", "test_more.py::test_later")
    assert result.outcome == "resolved" and "test_page" not in text_of(server.requests[0])
    for said in ("test_page (lacking a browser)", "test_video (lacking no-such-encoder)", "test_later"):
        assert any(said in warning for warning in result.warnings)


@pytest.mark.real_runner
def test_the_request_shows_the_polluter_and_what_it_leaves(project, server):
    shop = "OPTIONS = {'currency': 'EUR'}\n\ndef use(currency):\n    OPTIONS['currency'] = currency\n"
    leaking = """
        import os, pathlib, shop

        def test_harmless():
            pass

        def test_dollars():
            shop.use("USD")
            os.environ["SHOP_MODE"] = "abroad"
            pathlib.Path("rates.txt").touch()
            del shop.__file__
    """
    victim = "import shop\n\ndef test_default():\n    assert shop.OPTIONS['currency'] == 'EUR'\n"
    server.answer = analysis(handover="OUTDATED_TEST: the other test does not clean up.")
    result = fix(project({"shop.py": shop, "test_a.py": leaking, "test_b.py": victim}))
    asked = text_of(server.requests[0]).partition("only after test_a.py::test_dollars")[2]
    for said in (
        'shop.use("USD")',
        "shop.OPTIONS['currency'] was 'EUR', and is left 'USD'",
        "os.environ['SHOP_MODE'] was unset, and is left 'abroad'",
        "shop.__file__ was",
        "the file rates.txt is left",
        "shop.py:4: OPTIONS['currency'] = currency",
    ):
        assert said in asked
    assert "--allow-edit test_a.py" in result.next_steps[0]


def test_a_file_that_another_test_leaves_is_pollution_too(project, server):
    files = {
        "store.py": "import os\n\ndef save():\n    open('lock', 'w')\n\n"
        "def is_busy():\n    return os.path.exists('lock')\n",
        "test_a.py": "import store\n\ndef test_save():\n    store.save()\n",
        "test_b.py": "import store\n\ndef test_idle():\n    assert not store.is_busy()\n",
    }
    mended = change("store.py", "    open('lock', 'w')", "    open('lock', 'w')\n    os.remove('lock')")
    server.script(analysis(), mended, conclusion())
    assert fix(project(files)).outcome == "resolved"
    assert "the file lock is left" in text_of(server.requests[0])


def test_each_of_two_polluters_is_named(project, server):
    leaks = "".join(f"def test_{name}():\n    SEEN.append(1)\n" for name in ("one", "two"))
    tests = f"SEEN = []\n{leaks}def test_fine():\n    pass\ndef test_empty():\n    assert SEEN == []\n"
    server.answer = analysis(handover="Unsure.")
    result = fix(project({"test_a.py": tests}))
    assert result.session().run.baseline.polluters == ["test_a.py::test_one", "test_a.py::test_two"]
    assert text_of(server.requests[0]).count("The failure comes only after") == 2


@pytest.mark.real_runner
@pytest.mark.matrix
def test_a_test_that_sometimes_hangs(project, server):
    wait = (
        "import os, time\n\ndef wait():\n    time.sleep(600 * ('Kiritimati' in os.environ.get('TZ', '')))\n"
    )
    repo = project({"wait.py": wait, "test_wait.py": "from wait import wait\ndef test_wait():\n    wait()\n"})
    server.answer = analysis(handover="Unsure.")
    result = fix(repo, "test_wait.py", flaky=True, test_timeout_floor=8, trace_seconds=0)
    assert [each.test for each in result.flaky] == ["test_wait.py::test_wait"]
    assert "did not end" in text_of(server.requests[0])


def test_a_plain_command_shows_what_a_passing_run_prints(project, server, dice):
    check = "from delay import delay\nprint('waited', wait := delay())\nraise SystemExit(not wait)\n"
    server.answer = analysis(handover="Unsure.")
    fix(project(dice("turn() % 2") | {"check.py": check}), flaky=True, test_cmd="python -S check.py")
    asked = text_of(server.requests[0])
    assert "waited 1" in asked.partition("A passing run")[2] and "shuffled" not in asked


JS_SHOP = "const options = { unit: 'EUR' };\nfunction use(unit) {\n  options.unit = unit;\n}\n"
POLLUTED = {
    "go": {
        "go.mod": "module example.com/shop\n\ngo 1.19\n",
        "shop.go": 'package shop\n\nvar unit = "EUR"\n\nfunc Use(other string) {\n\tunit = other\n}\n',
        "shop_test.go": 'package shop\n\nimport "testing"\n\nfunc TestFine(t *testing.T) {}\n\n'
        'func TestDollars(t *testing.T) {\n\tUse("USD")\n}\n\n'
        'func TestDefault(t *testing.T) {\n\tif unit != "EUR" {\n\t\tt.Fatal(unit)\n\t}\n}\n',
    },
    "node": {
        "package.json": '{"scripts": {"test": "node --test"}}',
        "shop.js": f"{JS_SHOP}module.exports = {{ options, use }};\n",
        "shop.test.js": "const { test } = require('node:test');\n"
        "const { options, use } = require('./shop.js');\n"
        "test('fine', () => {});\ntest('Dollars', () => {\n  use('USD');\n});\n"
        "test('default', () => {\n  require('node:assert').equal(options.unit, 'EUR');\n});\n",
    },
}


@pytest.mark.real_runner
@pytest.mark.matrix
@pytest.mark.parametrize("tool", [pytest.param(tool, marks=pytest.mark.needs(tool)) for tool in POLLUTED])
def test_polluters_are_found_under_a_runner_that_cannot_reorder(project, server, tool):
    repo = project(POLLUTED[tool])
    (group,) = triage(repo.path).groups
    assert group.kind == "order_dependent" and [each[-7:] for each in group.polluters] == ["Dollars"]
    server.answer = analysis(handover="Unsure.")
    fix(repo)
    asked = text_of(server.requests[0]).partition("The failure comes only after")[2]
    assert "USD" in asked and "shared state at shop." in asked
