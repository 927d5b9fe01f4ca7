"""Verdicts and targets, from runs written out by hand."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from debugloop.agent.domain.results import WHOLE_COMMAND, CaseResult, Failure, Frame, SuiteRun, signature
from debugloop.agent.errors import UnrunnableTestsError, UsageError
from debugloop.agent.frameworks.targets import choose_targets
from debugloop.agent.frameworks.verdict import compare
from debugloop.agent.loop.nearest_tests import overlaid

A, B, C = (f"tests/test_a.py::test_{name}" for name in "abc")


def error(message="no", line=5, source_line=9, function="test_a", **fields):
    frames = [
        Frame(file="tests/test_a.py", line=line, function=function),
        Frame(file="shop.py", line=source_line, function="total"),
    ]
    return Failure(**{"type": "ValueError", "message": message, "frames": frames, **fields})


def run_of(outcomes, **fields):
    """Each outcome is a status, a failure, or None for a test that is absent."""
    results = {
        test: CaseResult(id=test, status=outcome)
        if isinstance(outcome, str)
        else CaseResult(id=test, status="failed", failure=outcome)
        for test, outcome in outcomes.items()
        if outcome
    }
    return SuiteRun(command="pytest", kind="pytest", results=results, **fields)


BEFORE = run_of({A: error(), B: error(), C: "passed"})


@pytest.mark.parametrize(
    ("a", "b", "c", "result", "progress"),
    [
        ("passed", "passed", "passed", "passed", True),
        ("passed", "passed", "flaky", "passed", True),
        ("passed", "passed", error(), "regression", False),
        ("passed", "passed", "skipped", "regression", False),
        ("passed", "passed", None, "regression", False),
        ("passed", error(), "passed", "new_error", True),
        ("skipped", error(), "passed", "new_error", False),
        ("skipped", None, "passed", "regression", False),
        ("flaky", error(), "passed", "new_error", False),
        (error("other"), error(), "passed", "new_error", False),
        (error(line=6), error(), "passed", "new_error", True),
        (error("other", line=4), error(), "passed", "new_error", False),
        (error(source_line=12), error(), "passed", "same_error", False),
    ],
)
def test_the_verdict(a, b, c, result, progress):
    verdict = compare(BEFORE, run_of({A: a, B: b, C: c}), [A, B])
    assert (verdict.result, verdict.progress) == (result, progress)


OUTCOMES = st.sampled_from(["passed", "skipped", "flaky", None, error(), error(kind="hang")])
RUNS = st.fixed_dictionaries(dict.fromkeys([A, B, C], OUTCOMES)).map(run_of)


@given(RUNS, RUNS, st.lists(st.sampled_from([A, B, C]), min_size=1))
def test_passed_means_that_every_target_passes_and_nothing_newly_fails(before, after, targets):
    if compare(before, after, targets).result == "passed":
        assert all(map(after.passed, targets))
        assert all(test in before.results and not before.passed(test) for test in after.having("failed"))


def test_a_partial_run_is_judged_on_its_targets_and_a_fixed_target_can_regress():
    before = run_of({A: "passed", B: error(), C: "passed"})
    assert (
        compare(before, overlaid(before, [A, B], run_of({A: "passed", B: "passed"})), [A, B]).result
        == "passed"
    )
    verdict = compare(before, overlaid(before, [A, B], run_of({A: error("lost"), B: "passed"})), [A, B])
    assert (verdict.result, verdict.regressed) == ("regression", [A])
    assert f"{A} fails at shop.py:9 with ValueError: lost" in verdict.detail


def test_other_failures_and_unstable_tests_are_left_alone():
    assert compare(BEFORE, run_of({A: "passed", B: error(), C: error()}), [A], ignore=[C]).result == "passed"


def test_a_new_hang_is_noted_and_unreached_tests_prevent_a_pass():
    hung = run_of({A: "passed", B: error(kind="hang"), C: "passed"}, finished=False, unreached=2)
    verdict = compare(BEFORE, hung, [A])
    assert (verdict.result, verdict.new_hang) == ("new_error", True)
    assert not compare(hung, hung, [B]).new_hang


def test_a_regression_names_the_import_error_behind_it():
    after = run_of({"tests/test_a.py": error("typo", kind="collection")})
    assert "ValueError: typo" in compare(BEFORE, after, [A]).detail


def test_a_command_that_now_skips_everything_has_not_passed():
    before = run_of({WHOLE_COMMAND: error()})
    assert compare(before, run_of({A: "skipped"}, exit_status=0), [WHOLE_COMMAND]).result == "new_error"


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("<Cart object at 0x7f01aa>", "<Cart object at 0x55e2b0>", True),
        ("<Mock id='140001234'>", "<Mock id='140009999'>", True),
        ("no /tmp/pytest-of-a/pytest-1/x", "no /tmp/pytest-of-a/pytest-2/x", True),
        ("at 2026-01-02 03:04:05.678 after 0.51s", "at 2026-01-02 03:04:09.001 after 0.49s", True),
        ("invalid syntax (shop.py, line 3)", "invalid syntax (shop.py, line 4)", True),
        ("assert 3 == 4", "assert 5 == 4", False),
        ("assert 0.5 == 1.5", "assert 0.7 == 1.5", False),
        ("assert '0x1f00' == '0x2000'", "assert '0x1fff' == '0x2000'", False),
        (
            "'2020-01-02 03:04:05' != '2020-01-02 04:04:05'",
            "'2020-01-02 05:04:05' != '2020-01-02 04:04:05'",
            False,
        ),
        ("'1.50 seconds' != '2.50 seconds'", "'3.50 seconds' != '2.50 seconds'", False),
    ],
)
def test_the_same_error_is_known_through_what_varies(first, second, same):
    assert (signature(error(first)) == signature(error(second))) == same


CHOICES = run_of(
    {
        "tests/test_a.py::test_a[1]": error(),
        "tests/test_a.py::test_a[x/y]": error(),
        "tests/test_a.py::test_ab": "passed",
        "tests/test_a.py::TestCart::test_c": error(),
        "tests/test_a.py::test_skipped": "skipped",
        "tests/deep/test_b.py": error(kind="collection"),
    }
)


@pytest.mark.parametrize(
    ("request_", "indexes"),
    [
        ("tests", [0, 1, 3, 5]),
        (".", [0, 1, 3, 5]),
        ("./tests/deep/", [5]),
        (".\\tests\\test_a.py::test_a", [0, 1]),
        ("/home/dev/shop/tests/test_a.py::test_a[x/y]", [1]),
        ("tests/test_a.py::TestCart", [3]),
        ("test_c", [3]),
        ("tests/test_a.py::test_ab", []),
        ("tests/deep/test_b.py::test_hidden", [5]),
    ],
)
def test_targets_are_chosen_as_people_type_them(request_, indexes):
    assert choose_targets(CHOICES, [request_]) == [list(CHOICES.results)[index] for index in indexes]


def test_an_unknown_or_skipped_target_is_refused():
    with pytest.raises(UsageError, match=r"did you mean tests/test_a.py::TestCart::test_c\?"):
        choose_targets(CHOICES, ["tests/test_a.py::TestCart::test_d"])
    with pytest.raises(UsageError, match="runs no test named"):
        choose_targets(CHOICES, ["other/tests/test_z.py"])
    with pytest.raises(UnrunnableTestsError, match="is skipped"):
        choose_targets(CHOICES, ["tests/test_a.py::test_skipped"])
