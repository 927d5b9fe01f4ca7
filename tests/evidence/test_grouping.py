import pytest
from hypothesis import given
from hypothesis import strategies as st

from debugloop.agent.domain.results import CaseResult, Failure, Frame
from debugloop.agent.domain.suspects import Suspect
from debugloop.agent.evidence.grouping import Ranking, distinct_causes, group_failures
from debugloop.agent.frameworks.junit.sets import missing_by_report
from debugloop.agent.triage.classify import kind_shown


def failure(said, *places, kind="error"):
    """Each place is file:line:function, outermost first."""
    error, _, message = said.partition(": ")
    parts = (place.split(":") for place in places)
    frames = [Frame(file=file, line=int(line), function=function) for file, line, function in parts]
    return Failure(kind=kind, type=error, message=message, frames=frames)


def groups(failures, **suspects):
    """The tests' names by group. Keywords give a test's suspects, best first."""
    leads = {
        f"tests/test_a.py::{name}": Ranking(
            [
                Suspect(file="shop.py", function=function, start_line=1, end_line=2, score=0.8 / place)
                for place, function in enumerate(functions.split(), 1)
            ]
        )
        for name, functions in suspects.items()
    }
    found = group_failures({f"tests/test_a.py::{name}": each for name, each in failures.items()}, leads)
    return [" ".join(member.test.partition("::")[2] for member in cluster.members) for cluster in found]


def wrong(line, said="assert 1 == 2"):
    return failure(f"AssertionError: {said}", f"tests/test_a.py:{line}:test")


@pytest.mark.parametrize(("signal", "count"), [("coverage", 1), ("nearness", 2)])
def test_a_best_suspect_that_barely_leads_joins_only_traced_failures(signal, count):
    def ranking(second):
        place = {"file": "shop.py", "start_line": 1, "end_line": 2, "signals": [signal]}
        return Ranking(
            [Suspect(function="run", score=0.4, **place), Suspect(function=second, score=0.3, **place)]
        )

    rankings = {"test_a.py::a": ranking("tax"), "test_a.py::b": ranking("fee")}
    assert len(group_failures({"test_a.py::a": wrong(1), "test_a.py::b": wrong(2)}, rankings)) == count


def test_a_function_that_all_tests_are_made_from_joins_only_those_of_one_file():
    made = failure("AssertionError: 1 != 2", "tests/cases.py:13:method")
    found = group_failures(dict.fromkeys(["test_a.py::one", "test_a.py::two", "test_b.py::three"], made))
    assert [len(cluster.members) for cluster in found] == [2, 1]


def test_different_errors_at_one_line_are_one_cause():
    failures = {
        "a": failure("TypeError: 'NoneType' object is not subscriptable", "shop.py:2:first"),
        "b": failure("IndexError: list index out of range", "shop.py:9:label", "shop.py:2:first"),
        "c": failure("IndexError: list index out of range", "shop.py:30:last"),
    }
    assert groups(failures) == ["a b", "c"]


def test_the_same_assertion_text_in_two_tests_is_two_causes():
    assert groups({"a": wrong(1), "b": wrong(9)}) == ["a", "b"]


def test_a_shared_assert_function_joins_nothing():
    through = [
        failure("AssertionError: ", f"tests/test_a.py:{n}:t", "tests/common.py:3:check") for n in (1, 9)
    ]
    assert groups(dict(zip("ab", through, strict=True))) == ["a", "b"]


def test_one_raise_with_different_complaints_is_two_causes():
    place = "shop.py:5:load"
    failures = {
        "a": failure("Invalid: {'size': ['Unknown field.']}", place),
        "b": failure("Invalid: {'name': ['Missing value.']}", place),
        "c": failure("Invalid: {'colour': ['Unknown field.']}", place),
    }
    assert groups(failures) == ["a c", "b"]


def test_a_name_that_an_upgrade_removed_is_one_cause_wherever_it_is_used():
    said = "AttributeError: module 'maths' has no attribute 'float'"
    vague = "AttributeError: 'NoneType' object has no attribute 'name'"
    failures = {
        name: failure(text, f"{name}.py:1:f")
        for name, text in zip("abcd", [said, said, vague, vague], strict=True)
    }
    assert groups(failures) == ["a b", "c", "d"]


def test_cases_of_one_test_part_only_on_evidence():
    crash = failure("TypeError: no", "shop.py:2:first")
    assert groups({"t[1]": wrong(1), "t[2]": crash}) == ["t[1] t[2]"]
    assert groups({"t[1]": failure("KeyError: 1", "shop.py:9:last"), "t[2]": crash}) == ["t[1]", "t[2]"]
    assert groups({"t[1]": wrong(1), "t[2]": wrong(1)}, **{"t[1]": "first", "t[2]": "last"}) == [
        "t[1]",
        "t[2]",
    ]


def test_a_shared_best_suspect_joins_different_errors():
    failures = {"a": wrong(1), "b": failure("KeyError: 1", "shop.py:9:last"), "c": wrong(9)}
    assert groups(failures, a="first total", b="first last", c="other total") == ["a b", "c"]


@given(st.lists(st.tuples(st.sampled_from(["KeyError: 'a1'", "AssertionError: no"]), st.integers(1, 5))))
def test_every_failure_is_in_exactly_one_group(drawn):
    failures = {f"t{line}[{n}]": failure(said, f"shop.py:{line}:f") for n, (said, line) in enumerate(drawn)}
    assert sorted(" ".join(groups(failures)).split()) == sorted(failures)


@pytest.mark.parametrize(
    ("second", "causes"),
    [
        (failure("KeyError: 1", "tests/test_a.py:9:t", "stock.py:4:count"), 2),
        (failure("KeyError: 1", "tests/test_a.py:9:t", "shop.py:3:first", "stock.py:4:count"), 1),
        (wrong(9, "assert 1 == 2\n +  where 1 = first([])"), 1),
        (wrong(9, "assert 1 == 2\n +  where 1 = count([])"), 2),
    ],
)
def test_causes_are_counted_with_caution(second, causes):
    first = failure("IndexError: out of range", "tests/test_a.py:1:t", "shop.py:2:first")
    assert distinct_causes({"tests/test_a.py::a": first, "tests/test_a.py::b": second}) == causes


def test_wrong_values_in_one_file_are_not_plainly_different():
    assert distinct_causes({"tests/test_a.py::a": wrong(1), "tests/test_a.py::b": wrong(9)}) == 1
    assert distinct_causes({}) == 0


@pytest.mark.parametrize(
    ("said", "kind"),
    [
        ("ConnectionRefusedError: [Errno 111] Connection refused", "environment"),
        ("Error: connect ECONNREFUSED 127.0.0.1:5432", "environment"),
        ("OSError: [Errno 28] No space left on device", "environment"),
        ("ModuleNotFoundError: No module named 'yaml'", "environment"),
        ("ModuleNotFoundError: No module named 'shop'", "bug"),
        ("ModuleNotFoundError: No module named 'shop.old'", "bug"),
        ("Error: Cannot find module './cart'", "bug"),
        ("AssertionError: assert 'ok' == 'connection refused'", "bug"),
        ("Failed: DID NOT RAISE <class 'ConnectionRefusedError'>", "bug"),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'prices.csv'", "bug"),
        ("Failed: Timeout (>1.0s) from pytest-timeout.", "timeout"),
        ("java.util.concurrent.TimeoutException: adds() timed out after 1 second", "timeout"),
    ],
)
def test_the_kind_that_an_error_shows(said, kind):
    result = CaseResult(id="t", status="failed", failure=failure(said, "shop/cart.py:1:f"))
    assert kind_shown(result, missing_by_report([result]))[0] == kind
