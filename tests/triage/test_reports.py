"""Triage from reports alone: no checkout, no git and no model."""

import io
import json
import shutil
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import pytest
from projects import debugloop
from rich.console import Console
from scripted import Raw, text_of

from debugloop.agent.errors import UsageError
from debugloop.agent.host.masking import MASK
from debugloop.agent.triage.markdown import job_summary
from debugloop.app import triage_view
from debugloop.app.triage_view import summary
from debugloop.graphs.triage import Batch, graph, triage

REPORTS = Path(__file__).with_name("reports")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report(path, **errors):
    """A pytest report; a test whose error is None passes."""
    cases = ""
    for name, error in errors.items():
        body = "" if error is None else f"<failure message={quoteattr(error)}>{escape(error)}</failure>"
        cases += f'<testcase classname="tests.test_a" name={quoteattr(name)}>{body}</testcase>'
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f'<testsuite name="pytest">{cases}</testsuite>')
    return path


def names(tests):
    return " ".join(test.rpartition("::")[2] for test in tests)


def test_the_command_groups_reports_with_no_model(tmp_path):
    done = debugloop(
        *("triage", "--junit", REPORTS / "pytest.xml", REPORTS / "surefire.xml"),
        *("--json", "--markdown", "summary.md"),
        cwd=tmp_path,
        OPENAI_BASE_URL="",
        DEBUGLOOP_MODEL="",
    )
    assert done.status == 1
    assert [(group["kind"], names(group["tests"])) for group in done.json["groups"]] == [
        ("bug", "test_first test_label test_with_basket"),
        ("bug", "test_one[1.5] test_one[2]"),
        ("bug", "firstOfNothing labelOfNothing"),
        ("bug", "test_each"),
        ("bug", "addsUp"),
        ("environment", "tests/test_export.py"),
        ("flaky", "test_retried"),
        ("flaky", "retried"),
    ]
    first = done.json["groups"][0]
    assert (first["suspects"][0]["file"], first["suspects"][0]["function"]) == ("shop/cart.py", "first")
    assert first["outcome"] is None
    assert "| g1 | bug | 3 | IndexError: list index out of range |" in (tmp_path / "summary.md").read_text()
    stored = Batch.load(tmp_path / ".debugloop/triage" / done.json["id"] / "triage.json")
    assert stored.model_dump(mode="json") == done.json


@pytest.mark.parametrize(
    ("runner", "kinds", "command"),
    [
        ("node", "collection bug bug timeout", "node --test '--test-name-pattern=of nothing'"),
        ("jest", "collection bug bug timeout", "npx jest '--testNamePattern=cart adds up'"),
        (
            "vitest",
            "collection bug bug timeout",
            "npx vitest run '--testNamePattern=adds up' test/cart.test.js",
        ),
        (
            "surefire",
            "bug bug flaky",
            "mvn test '-Dtest=com.example.shop.CartTest#addsUp' -Dsurefire.failIfNoSpecifiedTests=false",
        ),
        ("go", "bug bug", "go test example.com/shop/cart -run '^TestTotal$/^small$'"),
        ("nextest", "bug bug flaky", "cargo nextest run -E 'test(=cart::adds_up) | test(=adds_up)'"),
    ],
)
def test_kinds_and_commands_for_each_runner(runner, kinds, command):
    groups = triage(junit=[REPORTS / f"{runner}.xml"]).groups
    assert " ".join(group.kind for group in groups) == kinds
    assert command in [group.command for group in groups]


@pytest.mark.parametrize("given", ["ci", "ci/**/*.xml", "c?"])
def test_folders_and_globs_pass_over_other_xml(given):
    report("ci/linux/a.xml", test_x="KeyError: 1", test_y=None)
    report("ci/mac/a.xml", test_x=None, test_z="OSError: 2")
    Path("ci/coverage.xml").write_text("<!DOCTYPE coverage><coverage/>")
    Path("ci/._a.xml").write_bytes(b"\0\5\26\7")
    batch = triage(junit=[given])
    assert [names(group.tests) for group in batch.groups] == ["test_x", "test_z"]
    assert batch.total == 3
    assert "passes in another of the reports" in batch.groups[0].evidence[-1]


def test_a_green_report_exits_0():
    batch = triage(junit=report("a.xml", test_x=None))
    assert (batch.outcome, batch.exit_status) == ("nothing_to_fix", 0)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("none.xml", "none.xml matches no file"),
        ("other", "other holds no report in JUnit XML"),
        ("cut", "cut/b.xml is empty"),
        ("hollow.xml", "hollow.xml holds no test cases"),
    ],
)
def test_missing_and_empty_reports_are_never_a_pass(given, message):
    report("hollow.xml")
    report("cut/a.xml", test_x=None)
    Path("cut/b.xml").touch()
    Path("other").mkdir()
    with pytest.raises(UsageError, match=message):
        triage(junit=[given])


def test_new_still_failing_and_gone():
    earlier = triage(junit=[report("a.xml", test_x="KeyError: 1", test_y="OSError: 2")])
    Path("saved.json").write_text(earlier.model_dump_json(), encoding="utf-16")
    report("b.xml", test_x="KeyError: 1", test_y=None, test_z="EOFError: 3")
    for baseline in ("last", earlier.id, "saved.json"):
        batch = triage(junit=["b.xml"], baseline=baseline)
        changes = batch.changes
        assert [names(each) for each in (changes.new, changes.still_failing, changes.gone)] == [
            "test_z",
            "test_x",
            "test_y",
        ]
        assert [group.trend for group in batch.groups] == ["still_failing", "new"]
    assert "1 new, 1 still failing, 1 gone" in job_summary(batch)


def test_a_test_that_a_report_skips_or_lacks_is_not_gone():
    triage(junit=[report("a.xml", test_x="KeyError: 1", test_y="OSError: 2")])
    file = Path(report("b.xml", test_x=None, test_z=None))
    file.write_text(file.read_text().replace('"test_x">', '"test_x"><skipped/>'))
    batch = triage(junit=[file], baseline="last")
    assert (batch.changes.gone, names(batch.changes.not_run)) == ([], "test_x test_y")
    assert "0 gone, 2 not run" in job_summary(batch)


def test_the_suggested_command_finds_its_glob_and_baseline_from_any_folder(tmp_path, monkeypatch):
    project = tmp_path / "build [1]"
    report(project / "reports/a.xml", test_x="KeyError: 1")
    monkeypatch.chdir(project)
    Path("saved.json").write_text(triage(junit=["reports/*.xml"]).model_dump_json())
    batch = triage(junit=["reports/*.xml"], baseline="saved.json")

    done = debugloop("triage", *batch.arguments, "--json", cwd=tmp_path)
    assert done.status == 1, done.stderr
    assert names(done.json["changes"]["still_failing"]) == "test_x"


def test_the_suggested_command_still_knows_the_report_that_the_tests_write(tmp_path):
    report("fresh.txt", test_x="KeyError: 1", test_y=None)
    report("out.xml", test_x=None, test_y="OSError: from an earlier run")
    arguments = "--junit", "out.xml", "--test-cmd", "cp fresh.txt out.xml; exit 1"
    first = debugloop("triage", *arguments, "--json", cwd=tmp_path).json

    again = debugloop("triage", *first["arguments"], "--json", cwd=tmp_path).json
    assert [names(group["tests"]) for each in (first, again) for group in each["groups"]] == ["test_x"] * 2
    assert again["arguments"] == list(arguments)


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format_version": 2}', "upgrade debugloop"), ("[]", "not a triage"), ("{", "not valid JSON")],
)
def test_a_bad_baseline_is_named(content, message):
    Path("old.json").write_text(content)
    with pytest.raises(UsageError, match=rf"old\.json .*{message}"):
        triage(junit=[REPORTS / "go.xml"], baseline="old.json")


def test_text_from_reports_stays_text_and_secrets_stay_out(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2-xyz")
    name = "test_x[$(touch it); `a` | b]"
    batch = triage(junit=[report("a.xml", **{name: "OSError: <img src=x> | [bold]hunter2-xyz \u202e"})])
    assert batch.groups[0].command == f"python -m pytest 'tests/test_a.py::{name}'"
    assert "hunter2" not in batch.model_dump_json() and MASK in batch.groups[0].title
    [row] = [line for line in job_summary(batch).splitlines() if line.startswith("| g1")]
    assert r"`<img src=x>` \| " in row
    shown = "".join(line.plain for line in summary(batch))
    assert "[bold]" in shown and "\u202e" not in shown


def test_a_secret_among_a_tests_parameters_is_masked(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "tr0ub4dor")
    case = '<testcase classname="test_db" name="test_login[tr0ub4dor]"><failure message="no"/></testcase>'
    Path("junit.xml").write_text(f'<testsuite name="pytest">{case}</testsuite>')
    shown = triage(".", ["junit.xml"]).model_dump_json()
    assert f"test_login[{MASK}]" in shown
    assert "tr0ub4dor" not in shown


def test_a_terminal_gets_a_live_table_and_a_log_gets_each_line_once(monkeypatch):
    batch = triage(junit=[REPORTS / "go.xml"])
    batch.groups[1].step = "Running the tests"
    shown = {}
    for is_terminal in (True, False):
        console = Console(file=io.StringIO(), force_terminal=is_terminal, _environ={"COLUMNS": "120"})
        monkeypatch.setattr(triage_view, "err", console)
        with triage_view.LiveBatch() as view:
            view(batch)
            view(batch)
        shown[is_terminal] = console.file.getvalue()
    assert shown[True].index("Running the tests") < shown[True].index("got 4, want 3")
    assert shown[False].splitlines() == ["Grouping...", "g2: Running the tests"]


def test_the_job_summary_of_a_huge_batch_fits_githubs_limit():
    errors = {f"test_{n}": f"OSError: {'<' * 2000}" for n in range(300)}
    batch = triage(junit=[report("a.xml", **errors)])
    assert len(batch.groups) == 300
    assert len(job_summary(batch).encode()) < 2**20


def test_explain_asks_once_for_each_group(server):
    server.script("Total adds one.", "First has no guard.")
    batch = triage(junit=[REPORTS / "go.xml"], explain=True)
    assert [group.diagnosis for group in batch.groups] == ["Total adds one.", "First has no guard."]
    assert server.purposes == ["explain", "explain"]
    assert "got 4, want 3" in text_of(server.requests[0])
    assert (batch.usage.calls, batch.exit_status) == (2, 1)


def test_groups_survive_a_model_that_refuses(server):
    server.script(Raw(401, {"error": {"message": "bad key"}}))
    batch = triage(junit=[REPORTS / "go.xml"], explain=True)
    assert (len(batch.groups), batch.exit_status) == (2, 4)


def test_delivery_flags_need_fix():
    with pytest.raises(UsageError, match="need --fix"):
        triage(junit=[REPORTS / "go.xml"], apply=True)


def test_the_graph_runs_from_plain_input_as_in_studio():
    shutil.copy(REPORTS / "go.xml", "go.xml")
    assert graph.invoke({"junit": ["go.xml"]})["batch"].outcome == "failing"
    assert "junit" in json.dumps(graph.get_input_jsonschema())
    assert graph.get_context_jsonschema() is not None
    assert ("assign", "fix_groups") in [(edge.source, edge.target) for edge in graph.get_graph().edges]
