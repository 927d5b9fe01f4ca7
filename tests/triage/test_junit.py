"""The reports in reports/ were written by the real runners, on one tiny project in each language."""

import codecs
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from debugloop.agent.errors import UsageError
from debugloop.agent.frameworks.junit import xml
from debugloop.agent.frameworks.junit.reports import is_report, presentable, read_tests
from debugloop.agent.frameworks.junit.sets import joined
from debugloop.agent.frameworks.stacks import frames_in
from debugloop.agent.host.masking import MASK, Masker

REPORTS = Path(__file__).with_name("reports")


def read(path, root=None, secrets=()):
    """As triage shows them."""
    results = joined([path], root).results
    for result in results.values():
        result.failure = result.failure and presentable(result.failure, root, Masker(secrets))
    return results


@pytest.fixture
def written(tmp_path):
    def write(content):
        (tmp_path / "report.xml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "report.xml"

    return write


def verdicts(results):
    return {
        test: f"{result.failure.kind} {result.failure.type}" if result.status == "failed" else result.status
        for test, result in results.items()
    }


EXPECTED = {
    "pytest": {
        "tests/test_export.py": "collection ModuleNotFoundError",
        "tests/test_cart.py::test_passes": "passed",
        "tests/test_cart.py::test_first": "error IndexError",
        "tests/test_cart.py::TestTotal::test_one[1.5]": "error AssertionError",
        "tests/test_cart.py::TestTotal::test_one[2]": "error AssertionError",
        "tests/test_cart.py::test_label": "error ValueError",
        "tests/test_cart.py::test_with_basket": "error IndexError",
        "tests/test_cart.py::test_skipped": "skipped",
        "tests/test_cart.py::test_expected": "skipped",
        "tests/test_cart.py::test_retried": "flaky",
        "tests/test_cart.py::Sums::test_each": "error AssertionError",
    },
    "node": {
        "passes": "passed",
        "cart > first > of nothing": "error TypeError",
        "cart > adds up": "error AssertionError",
        "cart > later": "skipped",
        "cart > planned": "skipped",
        "parent > child": "passed",
        "slow": "error testTimeoutFailure",
        "/ci/shop/test/export.test.js": "collection testCodeFailure",
    },
    "jest": {
        "passes": "passed",
        "cart first of nothing": "error TypeError",
        "cart adds up": "error Error",
        "cart later": "skipped",
        "cart slow": "error Error",
        "test/export.test.js": "collection Failed",
    },
    "vitest": {
        "test/cart.test.js::passes": "passed",
        "test/cart.test.js::cart > first of nothing": "error TypeError",
        "test/cart.test.js::cart > adds up": "error AssertionError",
        "test/cart.test.js::cart > later": "skipped",
        "test/cart.test.js::cart > slow": "error Error",
        "test/export.test.js": "collection Error",
    },
    "surefire": {
        "com.example.shop.CartTest::addsUp": "error org.opentest4j.AssertionFailedError",
        "com.example.shop.CartTest::passes": "passed",
        "com.example.shop.CartTest::firstOfNothing": "error java.lang.IndexOutOfBoundsException",
        "com.example.shop.CartTest::later": "skipped",
        "com.example.shop.CartTest::retried": "flaky",
        "com.example.shop.CartTest::labelOfNothing": "error java.lang.IllegalStateException",
    },
    "go": {
        "example.com/shop/cart::TestTotal/small": "error Failed",
        "example.com/shop/cart::TestTotal": "error Failed",
        "example.com/shop/cart::TestFirst": "error panic",
        "example.com/shop/cart::TestLater": "skipped",
        "example.com/shop/cart::TestPasses": "passed",
    },
    "nextest": {
        "shop::cart::first_of_nothing": "error panic",
        "shop::cart::passes": "passed",
        "shop::cart::adds_up": "error assertion",
        "shop::cart::retried": "flaky",
    },
}


@pytest.mark.parametrize("runner", EXPECTED)
def test_each_runners_report(runner):
    report = REPORTS / f"{runner}.xml"
    assert is_report(report)
    assert verdicts(read(report)) == EXPECTED[runner]
    assert read_tests(report, None)[0] == runner


@pytest.mark.parametrize(
    ("runner", "test", "file", "line", "function"),
    [
        ("pytest", "tests/test_cart.py::test_first", "shop/cart.py", 2, "first"),
        ("pytest", "tests/test_cart.py::test_label", "shop/cart.py", 2, "first"),
        ("node", "cart > first > of nothing", "src/cart.js", 2, "first"),
        ("jest", "cart first of nothing", "src/cart.js", 2, ""),
        ("vitest", "test/cart.test.js::cart > first of nothing", "src/cart.js", 2, "first"),
        (
            "surefire",
            "com.example.shop.CartTest::labelOfNothing",
            "src/main/java/com/example/shop/Cart.java",
            7,
            "Cart.first",
        ),
        ("go", "example.com/shop/cart::TestFirst", "cart/cart.go", 4, "First"),
        ("go", "example.com/shop/cart::TestTotal/small", "cart/cart_test.go", 12, ""),
        ("nextest", "shop::cart::first_of_nothing", "src/lib.rs", 2, "first"),
    ],
)
def test_the_innermost_frame_is_found_in_a_checkout_elsewhere(tmp_path, runner, test, file, line, function):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).touch()
    frames = read(REPORTS / f"{runner}.xml", tmp_path)[test].failure.frames
    last = [frame for frame in frames if frame.in_project][-1]
    assert (last.file, last.line, last.function) == (file, line, function)


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "redirected in powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "declared windows-1252": lambda text: text.replace("utf-8", "windows-1252").encode("cp1252"),
    "a mark against the declaration": lambda text: text.replace("utf-8", "iso-8859-1").encode("utf-8-sig"),
    "declared latin-1": lambda text: text.replace("utf-8", "iso-8859-1").encode("latin-1"),
    "wrongly declared utf-16": lambda text: text.replace("utf-8", "utf-16").encode(),
    "backslashes": lambda text: text.replace("shop/cart", "shop\\cart").encode(),
    "after a banner": lambda text: f"\n> shop@1.0.0 test\n\n{text}\n\n".encode(),
    "coloured": lambda text: text.replace("list index", "\x1b[31mlist&#27;[0m index").encode(),
    "one suite as root": lambda text: (
        text.replace('<testsuites name="pytest tests">', "").replace("</testsuites>", "").encode()
    ),
    "wrong totals": lambda text: text.replace('failures="6"', 'failures="none"').encode(),
    "namespace": lambda text: text.replace("<testsuites ", '<testsuites xmlns="urn:junit" ').encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_report_as_people_save_it_reads_like_the_clean_one(written, form):
    def essentials(results):
        return [
            (each.id, each.status, each.failure and each.failure.model_dump(exclude={"text"}))
            for each in results.values()
        ]

    clean = REPORTS / "pytest.xml"
    saved = written(SAVED[form](clean.read_text(encoding="utf-8")))
    assert is_report(saved)
    assert essentials(read(saved)) == essentials(read(clean))


def test_paths_from_windows(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/cart.js").touch()
    text = (
        "TypeError: no\r\n    at first (D:\\a\\my shop\\src\\cart.js:2:19)\r\n"
        "    at async file:///D:/a/my%20shop/src/cart.js:9:1\r\n    at Test.run (node:internal/test:7:2)"
    )
    assert [(each.file, each.line) for each in frames_in(text, tmp_path)] == [
        ("src/cart.js", 9),
        ("src/cart.js", 2),
    ]


def test_pythons_own_traceback_without_the_error_that_was_being_handled():
    text = (
        'Traceback (most recent call last):\n  File "cache.py", line 3, in get\nKeyError: 1\n\n'
        "During handling of the above exception, another exception occurred:\n\n"
        'Traceback (most recent call last):\n  File "/usr/lib/python3.11/unittest/case.py", line 5, in run\n'
        '  File "cart.py", line 8, in load\n  File "/usr/lib/python3.11/json/decoder.py", line 9, in decode\n'
    )
    found = [(frame.function, frame.in_project) for frame in frames_in(text, None)]
    assert found == [("load", True), ("decode", False)]


def cases(*bodies, attributes='classname="Cart" name="adds"'):
    inner = "".join(f"<testcase {attributes}>{body}</testcase>" for body in bodies)
    return f"<testsuites><testsuite><testsuite>{inner}</testsuite></testsuite></testsuites>"


@pytest.mark.parametrize(
    ("bodies", "status"),
    [
        (["<failure/>", ""], "flaky"),
        (["", "<failure/>"], "failed"),
        (["<failure/>", "<skipped/>"], "failed"),
        (["<skipped/><error/>"], "failed"),
        (["<rerunFailure/><failure/>"], "failed"),
        (["<flakyError/>"], "flaky"),
    ],
)
def test_retries_give_one_result(written, bodies, status):
    assert {test: each.status for test, each in read(written(cases(*bodies))).items()} == {
        "Cart::adds": status
    }


def test_namesakes_in_node_are_not_taken_for_a_retry(written):
    results = read(written(cases("<failure/>", "", attributes='classname="test" name="works"')))
    assert [result.status for result in results.values()] == ["failed", "passed"]


def test_an_error_of_a_whole_suite_is_a_failure(written):
    results = read(written('<testsuite name="Cart"><error message="no database"/></testsuite>'))
    assert results["Cart"].failure.message == "no database"


def test_text_is_masked_bounded_and_free_of_the_root(written, tmp_path):
    body = f'<failure message="key hunter2-xyz">{tmp_path}/cart.py {"x" * 500_000} hunter2-xyz</failure>'
    [result] = read(written(cases(body)), tmp_path, ["hunter2-xyz"]).values()
    assert result.failure.message == f"key {MASK}"
    assert result.failure.text.startswith("cart.py") and result.failure.text.endswith(MASK)
    assert len(result.failure.text) <= 8000


LAUGHS = '<!DOCTYPE testsuite [<!ENTITY a "ha"><!ENTITY b "&a;&a;">]><testsuite name="&b;"/>'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (" \r\n", "is empty"),
        ("3 failed, 1 passed", "is not XML"),
        (bytes(range(256)), "is not XML"),
        ("<html><body>Sign in</body></html>", "its root is <html>"),
        (cases("<failure/>")[:-30], "broken or cut off"),
        (cases("") + cases(""), "broken or cut off"),
        (LAUGHS, "DOCTYPE"),
        (LAUGHS.encode("utf-16"), "DOCTYPE"),
        (LAUGHS.replace("DOC", "DOC\x01"), "DOCTYPE"),
        ('<!DOCTYPE t [<!ENTITY a SYSTEM "other.txt">]><testsuite>&a;</testsuite>', "DOCTYPE"),
        ("<testsuite>" * 5000, "nested deeper than the limit"),
        (cases("<failure>café</failure>").encode("cp1252"), "save the file as UTF-8"),
        ('<?xml version="1.0" encoding="Shift_JIS"?><testsuite/>', "save it as UTF-8"),
        ('<?xml version="1.0" encoding="unheard-of"?><testsuite/>', "save it as UTF-8"),
    ],
    ids=range(15),
)
def test_a_bad_report_is_refused_by_name_and_cause(written, content, cause):
    with pytest.raises(UsageError, match=rf"report\.xml.*{cause}"):
        read(written(content))


def test_an_oversized_report_is_refused(written):
    report = written(cases(""))
    with report.open("ab") as file:
        file.truncate(xml.REPORT_LIMIT + 1)
    with pytest.raises(UsageError, match=r"report\.xml is larger than the limit of 256 MB"):
        read(report)


PIECES = [
    "\n",
    "    at ",
    "f (",
    "a.js",
    "a.py",
    "a.go",
    "a.rs",
    "A.java",
    ":",
    "1",
    ")",
    "(",
    " in ",
    "..",
    "/",
]
PIECES += ['File "', '", line ', "\0", "\\", "file://", "%00", "panicked at ", "def ", "x" * 300]


@given(st.lists(st.sampled_from(PIECES), max_size=40))
def test_frames_of_any_text_stay_within_the_project(pieces):
    for frame in frames_in("".join(pieces), REPORTS):
        assert not frame.in_project or (REPORTS / frame.file).resolve().is_relative_to(REPORTS.resolve())
