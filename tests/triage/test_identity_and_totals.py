"""Which entries of a report are one test, and what its totals add."""

from pathlib import Path

import pytest
from projects import debugloop
from scripted import analysis, text_of

from debugloop.agent.frameworks.junit.sets import joined
from debugloop.graphs.triage import triage

TWO_BROWSERS = """<testsuites tests="2" failures="1">
  <testsuite name="cart.spec.ts" hostname="firefox" tests="1" failures="1">
    <testcase name="shows the total" classname="cart.spec.ts">
      <failure message="cart.spec.ts:4:5 shows the total">Error: expected "7", received "6"</failure>
    </testcase>
  </testsuite>
  <testsuite name="cart.spec.ts" hostname="chromium" tests="1" failures="0">
    <testcase name="shows the total" classname="cart.spec.ts"/>
  </testsuite>
</testsuites>
"""
ERROR_IN_TOTALS_ONLY = """<testsuites tests="1" errors="1">
  <testsuite name="checkout" tests="0" failures="0" errors="1"/>
  <testsuite name="cart" tests="1" failures="0" errors="0">
    <testcase name="adds" classname="cart"/>
  </testsuite>
</testsuites>
"""


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def element(tag, children, attributes):
    written = "".join(f' {key}="{value}"' for key, value in attributes.items())
    return f"<{tag}{written}>{''.join(children)}</{tag}>"


def suites(*children, **attributes):
    return element("testsuites", children, attributes)


def suite(*children, name="Cart", **attributes):
    return element("testsuite", children, {"name": name, **attributes})


def passes(name="adds", body="", **attributes):
    return element("testcase", [body], {"classname": "Cart", "name": name, **attributes})


def fails(name="adds", **attributes):
    return passes(name, "<failure/>", **attributes)


def saved(text, name="report.xml"):
    Path(name).write_text(text)
    return Path(name)


def statuses(text):
    return {test: result.status for test, result in joined([saved(text)], None).results.items()}


def test_a_failure_in_one_of_two_browsers_names_that_browser(tmp_path):
    done = debugloop("triage", "--junit", saved(TWO_BROWSERS), "--json", cwd=tmp_path)
    [group] = done.json["groups"]
    assert (done.status, group["kind"]) == (1, "bug")
    assert group["tests"] == ["cart.spec.ts::shows the total [in firefox]"]


@pytest.mark.parametrize(
    ("report", "failed", "passed"),
    [
        (suite(fails("[1] a"), passes("[1] a")), "Cart::[1] a", "Cart::[1] a (2)"),
        (suite(fails("1 plus 2"), passes("1 plus 2")), "Cart::1 plus 2", "Cart::1 plus 2 (2)"),
        (suite(fails(line=3), passes(line=9)), "Cart::adds", "Cart::adds (2)"),
        (suite(fails(file="a.rb"), passes(file="b.rb")), "Cart::adds [in a.rb]", "Cart::adds [in b.rb]"),
        (
            suites(suite(fails(), name="mysql"), suite(passes(), name="sqlite")),
            "Cart::adds [in mysql]",
            "Cart::adds [in sqlite]",
        ),
        (
            suites(suite(suite(fails()), name="net6"), suite(suite(passes()), name="net8")),
            "Cart::adds [in net6]",
            "Cart::adds [in net8]",
        ),
    ],
    ids=["gradle", "title", "line", "file", "suite", "outer suite"],
)
def test_namesakes_from_different_places_are_two_tests(report, failed, passed):
    assert statuses(report) == {failed: "failed", passed: "passed"}


@pytest.mark.parametrize("name", ["adds", "adds()", "adds two prices()", "adds(int)[1]", "adds[1]"])
def test_a_method_that_fails_and_then_passes_was_retried(name):
    report = suite(fails(name), passes("other"), passes(name), failures=1, hostname="ci-7")
    assert statuses(report) == {f"Cart::{name}": "flaky", "Cart::other": "passed"}


def test_a_pass_on_another_machine_is_no_retry():
    report = suites(suite(fails(), hostname="ci-7"), suite(passes(), hostname="ci-8"))
    assert statuses(report) == {"Cart::adds": "failed"}


def test_a_name_that_occurs_once_is_the_whole_id():
    report = suite(fails(classname=""), name="cart.spec.ts", hostname="firefox")
    assert statuses(report) == {"cart.spec.ts::adds": "failed"}


def test_browsers_in_separate_reports_are_told_apart():
    batch = triage(
        junit=[
            saved(suite(case, hostname=browser), f"{browser}.xml")
            for browser, case in (("firefox", fails()), ("webkit", passes()))
        ]
    )
    assert (batch.total, [group.tests for group in batch.groups]) == (2, [["Cart::adds [in firefox]"]])


@pytest.mark.parametrize(
    ("report", "failed"),
    [
        (suite(errors=1), ["Cart"]),
        (suite(passes(), failures=2), ["Cart"]),
        (suite(passes(body="<skipped/>"), errors=1), ["Cart"]),
        (suites(suite(passes()), errors=1), ["suite"]),
        (suites(suite(fails(), failures=1), failures=1, errors=1, name="all"), ["Cart::adds", "all"]),
        (suites(suite(fails(), failures=1), suite(name="Pay", errors=1)), ["Cart::adds", "Pay"]),
        (suites(suite(suite(errors=1), name="outer", errors=1), errors=1), ["Cart"]),
        (suite(fails(), failures=3), ["Cart::adds"]),
        (suite(passes(body="<flakyFailure/>"), failures=1), []),
        (suite(passes(body='<skipped type="todo"/><failure/>'), failures=1), []),
        (suite(passes(), failures="none", errors=-1), []),
    ],
    ids=range(11),
)
def test_totals_that_no_test_explains_are_one_failure(report, failed):
    assert [test for test, status in statuses(report).items() if status == "failed"] == failed


def test_triage_has_a_group_for_an_error_in_the_totals(tmp_path):
    done = debugloop("triage", "--junit", saved(ERROR_IN_TOTALS_ONLY), "--json", cwd=tmp_path)
    assert (done.status, [group["tests"] for group in done.json["groups"]]) == (1, [["checkout"]])


def test_fix_takes_an_error_in_the_totals_as_its_target(project, server):
    server.answer = lambda _: analysis(handover="The suite does not start.")
    repo = project({"report.txt": ERROR_IN_TOTALS_ONLY})
    done = repo.run("fix", "--test-cmd", "cp report.txt report.xml")
    assert done.status == 1, done.text
    assert "the totals of checkout count 1 failure that no test shows" in text_of(server.requests[0])
