"""No all-clear on what was not read: .NET's reports, other formats, and namesakes in two packages."""

from pathlib import Path

import pytest
from projects import Project, debugloop

from debugloop.agent.errors import UsageError
from debugloop.agent.frameworks.junit.sets import read_reports, rerun_command

REPORTS = Path(__file__).with_name("reports")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(files):
    Project(Path("ci")).write(files)
    return read_reports(["ci"], None)


def failed(files):
    return [test for test, result in read(files).results.items() if result.status == "failed"]


def junit(*names, inside="<failure/>", suite='name="Parser"', owner="Parser"):
    cases = "".join(f'<testcase classname="{owner}" name="{name}">{inside}</testcase>' for name in names)
    return f"<testsuites><testsuite {suite}>{cases}</testsuite></testsuites>"


GREEN = junit("empty", inside="")


@pytest.mark.parametrize("name", ["vstest.trx", "nunit2.xml", "nunit3.xml", "xunit.xml"])
def test_each_of_dotnets_formats(name):
    reports = read({name: (REPORTS / name).read_bytes()})
    results = {test.removeprefix("Shop.CartTests::"): each for test, each in reports.results.items()}
    assert {test: each.status for test, each in results.items()} == {
        "Adds": "passed",
        "Mean": "failed",
        "Rounds(1.5)": "failed",
        "Rounds(2)": "passed",
        "Later": "skipped",
    }
    failure, row = results["Mean"].failure, results["Rounds(1.5)"]
    assert (failure.type, failure.message) == ("System.DivideByZeroException", "Attempted to divide by zero.")
    assert [(each.function, each.line) for each in failure.frames] == [
        ("CartTests.Mean", 21),
        ("Cart.Mean", 9),
    ]
    assert (failure.frames[-1].file, results["Adds"].seconds) == ("D:/a/my shop/src/Cart.cs", 1.5)
    assert rerun_command(reports.runners[row.id], [row]) == (
        "dotnet test --filter 'FullyQualifiedName~Shop.CartTests.Rounds'"
    )


def trx(outcome, summary=""):
    return f'<TestRun><Results><UnitTestResult testName="Adds" {outcome}/></Results>{summary}</TestRun>'


def nunit(suite, case='result="Passed"', run=""):
    inner = f'<test-suite fullname="Cart" {suite}><test-case name="Adds" {case}/></test-suite>'
    return f"<test-run {run}>{inner}</test-run>"


CRASH = '<RunInfos><RunInfo outcome="Error"><Text>The run was aborted</Text></RunInfo></RunInfos>'


@pytest.mark.parametrize(
    ("report", "tests"),
    [
        (
            trx(
                'outcome="Passed"',
                '<ResultSummary outcome="Completed"><Counters failed="0"/></ResultSummary>',
            ),
            [],
        ),
        (trx('outcome="Timeout"'), ["Adds"]),
        (trx(""), ["Adds"]),
        (trx('outcome="Passed"', '<ResultSummary outcome="Failed"/>'), ["the test run"]),
        (trx('outcome="Passed"', '<ResultSummary><Counters error="1"/></ResultSummary>'), ["the test run"]),
        (
            trx('outcome="Failed"', f'<ResultSummary outcome="Failed">{CRASH}</ResultSummary>'),
            ["Adds", "the test run"],
        ),
        (nunit('result="Warning"', 'result="Inconclusive"'), []),
        (nunit('result="Failed" site="TearDown"', run='result="Failed"'), ["Cart"]),
        (nunit('result="Failed" site="SetUp"', 'result="Failed" site="Parent"'), ["Adds"]),
        (nunit('result="Passed"', 'result="Skipped" label="Invalid"'), ["Adds"]),
        (nunit('result="Passed"', run='failed="2"'), ["the test run"]),
        (
            '<assemblies><assembly><errors><error type="cleanup"/></errors></assembly></assemblies>',
            ["cleanup"],
        ),
    ],
    ids=range(12),
)
def test_a_dotnet_run_that_went_wrong_in_any_way_fails(report, tests):
    assert failed({"run.xml": report}) == tests


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("testng-results.xml", '<testng-results failed="1"/>'),
        ("output.xml", '<?xml version="1.0"?>\n<robot generator="Robot"/>'),
        ("cppunit.xml", "<TestRun><FailedTests/></TestRun>"),
        ("own.xml", '<run><unit-test name="a" status="bad"/></run>'),
        ("wrapped.xml", f"<all>{GREEN}</all>"),
        ("jest.json", '{"numFailedTests": 1}'),
        ("go.jsonl", '{"Action":"fail","Package":"shop"}\n'),
        ("mocha.json", '{"stats": {"passes": 1, "failures": 1}}'.encode("utf-16")),
        ("cucumber.json", '[{"elements": [{"steps": [{"result": {"status": "failed"}}]}]}]'),
        ("bats.txt", "1..1\nnot ok 1 adds\n"),
        ("junit.xml.gz", b"\x1f\x8b"),
        ("cut.trx", trx('outcome="Failed"')[:-8]),
        ("entities.trx", '<!DOCTYPE TestRun [<!ENTITY a "b">]><TestRun/>'),
        ("deep.trx", "<TestRun>" * 5000),
    ],
    ids=lambda value: value if "." in str(value)[-6:] else "",
)
def test_a_report_that_is_not_read_is_named(name, content):
    with pytest.raises(UsageError, match=f"ci/api/{name}"):
        read({"web.xml": GREEN, f"api/{name}": content})


def test_the_command_exits_2_on_an_unread_report_in_a_glob(tmp_path):
    Project(tmp_path).write({"ci/web.xml": GREEN, "ci/api.tap": "not ok 1\n"})
    done = debugloop("triage", "--junit", "ci/*", cwd=tmp_path)
    assert done.status == 2 and "api.tap looks like a test report" in done.text


def test_what_is_no_report_or_only_repeats_one_is_passed_over():
    others = {
        "coverage.xml": '<coverage><class name="test_cart"/></coverage>',
        "jacoco.xml": '<!DOCTYPE report SYSTEM "report.dtd"><report><counter missed="1"/></report>',
        "checkstyle.xml": '<checkstyle><file name="CartTest.java"><error line="1"/></file></checkstyle>',
        "testng.xml": '<suite name="all"><test name="unit"/></suite>',
        "testng-results.xml": '<testng-results failed="1"/>',
        "failsafe-summary.xml": "<failsafe-summary><failures>0</failures></failsafe-summary>",
        "coverage-final.json": '{"cart.js": {"s": {"0": 1}}}',
        ".last-run.json": '{"status": "failed"}',
        "Parser.txt": "Tests run: 1, Failures: 1\n",
        "index.html": "<html><p>1 failed",
        "trace.zip": b"PK",
    }
    assert failed(others | {"TEST-Parser.xml": junit("empty", suite='failures="1"')}) == ["Parser::empty"]


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ("json/build/report.xml", "yaml/build/report.xml", ["json", "yaml"]),
        (
            "a/target/surefire-reports/TEST-Parser.xml",
            "b/target/surefire-reports/TEST-Parser.xml",
            ["a", "b"],
        ),
        ("packages/node/junit.xml", "packages/python/junit.xml", ["node", "python"]),
        ("junit-json-1.xml", "junit-yaml-1.xml", ["json", "yaml"]),
        ("ubuntu-22.04/report.xml", "windows-latest/report.xml", []),
        ("py3.11/json/build/report.xml", "py3.12/json/build/report.xml", []),
        ("json/junit.xml", "json/junit-retry-2.xml", []),
        ("shard-a.xml", "shard-b.xml", []),
        ("results-3fa85f64.xml", "results-9c1d22ab.xml", []),
    ],
)
def test_one_id_is_two_tests_in_two_packages_and_one_in_two_runs(first, second, names):
    expected = [f"Parser::empty [in {name}]" for name in names] or ["Parser::empty"]
    assert failed({first: junit("empty"), second: junit("empty")}) == expected


@pytest.mark.parametrize(("path", "total"), [("%s.xml", 3), ("%s/build/report.xml", 6)])
def test_reports_that_share_their_tests_are_one_suite_unless_they_lie_in_packages(path, total):
    assert len(failed({path % name: junit("a", "b", "c") for name in ("mysql", "sqlite")})) == total


def test_in_a_run_a_failure_in_one_package_hides_none_in_another(rig):
    files = {"json.txt": junit("empty"), "yaml.txt": GREEN}
    run = rig(
        files, test_cmd="for p in json yaml; do mkdir -p $p/build; cp $p.txt $p/build/r.xml; done"
    ).run()
    assert (run.having("failed"), run.having("passed")) == (
        ["Parser::empty [in json]"],
        ["Parser::empty [in yaml]"],
    )


PYTESTS = 'name="shop" errors="0" failures="1" skipped="0" tests="1" time="1" timestamp="x" hostname="ci"'


@pytest.mark.parametrize(
    ("suite", "owner", "test"),
    [
        (PYTESTS, "checks.cart", "checks/cart.py::test_adds"),
        ('name="shop"', "tests.test_cart.TestCart", "tests/test_cart.py::TestCart::test_adds"),
        (
            'name="tests.test_cart.TestCart-2026"',
            "tests.test_cart.TestCart",
            "tests.test_cart.TestCart::test_adds",
        ),
        ('name="shop"', "com.shop.CartTest", "com.shop.CartTest::test_adds"),
    ],
)
def test_pytests_report_is_known_whatever_its_suite_is_named(suite, owner, test):
    assert failed({"report.xml": junit("test_adds", suite=suite, owner=owner)}) == [test]
