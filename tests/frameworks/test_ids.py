"""The one parser of test ids."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from debugloop.agent.domain.ids import holders, parse_id


@pytest.mark.parametrize(
    ("test", "parts"),
    [
        ("tests/test_a.py::TestCart::test_b[x::y]", ("tests/test_a.py", "TestCart::test_b", "[x::y]")),
        ("tests/test_a.py", ("tests/test_a.py", None, "")),
        ("test_b[x::y]", ("test_b", None, "[x::y]")),
        ("app/[id]/page.test.ts::cart > adds", ("app/[id]/page.test.ts", "cart > adds", "")),
        ("app/[[...slug]].test.ts", ("app/[[...slug]].test.ts", None, "")),
        ("C:/shop/test_a.py::test_b", ("C:/shop/test_a.py", "test_b", "")),
    ],
)
def test_the_parts(test, parts):
    assert parse_id(test) == parts


@given(st.text("a.:/[]\n "))
def test_no_part_is_lost(test):
    parts = parse_id(test)
    assert parts.function + parts.case == test and test in holders(test)
