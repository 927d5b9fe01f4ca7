"""From a bug report to a failing test, and on to its fix."""

import json
import subprocess
from pathlib import Path

import pytest
from projects import DEBUGLOOP, debugloop
from scripted import analysis, change, conclusion, text_of
from shop import validate

from debugloop.agent.edits.new_test import new_test
from debugloop.agent.evidence.codebase import Codebase
from debugloop.agent.evidence.reported import reported, title_of
from debugloop.agent.host.refusal import EditRefusedError
from debugloop.agent.loop.account import wording_of
from debugloop.agent.loop.starting import new_session
from debugloop.agent.session.store import SessionFolder
from debugloop.agent.workspace.copy import Workspace
from debugloop.graphs import api

pytestmark = pytest.mark.usefixtures("toy")

FILES = {
    "cart.py": "def total(prices):\n    return sum(prices[:2])\n\n\n"
    "def label(name):\n    return name.title()\n",
    "stock.py": "def count(items):\n    return len(items)\n",
    "tests/test_cart.py": "import cart\n\n\ndef test_two():\n    assert cart.total([1, 2]) == 3\n",
    "tests/test_stock.py": "import stock\n\n\ndef test_count():\n    assert stock.count([]) == 0\n",
}
REPORT = "# Third price is dropped\n\n`total([1, 2, 3])` gives 3. I expected 6.\n"
THREE = "def test_three():\n    assert cart.total([1, 2, 3]) == 6"
ID = "tests/test_cart.py::test_three"
VALID = json.dumps({"reason": "It is the sum.", "valid": True, "impact": "high", "steps": ["Add three."]})
FIX = [analysis(), change("cart.py", "    return sum(prices[:2])", "    return sum(prices)"), conclusion()]


def adding(code, file="tests/test_cart.py"):
    return f"{file}\n<<<<<<< SEARCH\n=======\n{code}\n>>>>>>> REPLACE\n"


@pytest.mark.real_runner
def test_a_piped_report_ends_in_a_patch_with_test_and_fix(project, server):
    repo = project(FILES)
    weakening = change("tests/test_cart.py", "== 6", "== 3")
    server.script(adding(THREE), VALID, FIX[0], weakening, *FIX[1:])
    command = [DEBUGLOOP, "fix", "--bug", "-", "--apply", "--json"]
    done = subprocess.run(command, cwd=repo.path, input=REPORT, text=True, capture_output=True, check=False)
    result = json.loads(done.stdout)
    assert (done.returncode, result["outcome"], result["written_tests"]) == (0, "resolved", [ID])
    assert sorted(result["applied"]) == ["cart.py", "tests/test_cart.py"]
    assert repo.read("tests/test_cart.py") == f"{FILES['tests/test_cart.py']}\n\n{THREE}\n"
    summary = done.stderr.partition("Resolved.")[2]
    assert summary.index("written by the model") < summary.index("Without a fix") < summary.index("Cause")
    first, _, analyzing, _, after_refusal, _ = map(text_of, server.requests)
    assert "sum(prices[:2])" in first and "def test_two" in first and "def test_count" not in first
    assert "I expected 6" in analyzing and "read-only" in after_refusal
    session = validate(api.apply(repo.path).session().document())
    facts = session["bugSummary"]
    assert (facts["title"], facts["impact"]) == ("Third price is dropped", "High")
    assert facts["reproductionSteps"][0] == "Add three." and ID in facts["reproductionSteps"][1]
    assert session["phases"]["phase-0"]["findings"]["writtenTests"] == [ID]
    assert session["fix"]["files"] == ["cart.py"]


@pytest.mark.parametrize("stands_by_it", [False, True])
def test_an_import_may_gain_a_name_so_that_a_test_can_satisfy_a_linter(project, server, stands_by_it):
    file, old = "tests/test_cart.py", "from cart import label"
    tests = f'{old}\n\n\ndef test_label():\n    assert label("") == ""\n'
    repo = project(FILES | {"ruff.toml": 'lint.select = ["I"]\n', file: tests})
    three = adding(THREE.replace("cart.", ""))
    apart, joined = (
        change(file, old, new) + three for new in (f"{old}\nfrom cart import total", f"{old}, total")
    )
    refused = [change(file, old, "from cart import total") + three, adding("def helper():\n    pass")]
    server.script(*refused, apart, apart if stands_by_it else joined, VALID, *FIX)
    result = api.fix(repo.path, bug=REPORT, apply=True)
    assert (result.exit_status, result.written_tests) == (0, [ID])
    assert "Only add" in text_of(server.requests[1]) and "I001" in text_of(server.requests[3])
    assert ("I001" in " ".join(result.warnings), repo.read(file).count("import")) == (
        stands_by_it,
        1 + stands_by_it,
    )


TWO_BUGS = f"{REPORT}Also, `count(None)` raises. It should give 0.\n"
IN_PART = json.dumps({"valid": True, "untested": ["count(None) raises"]})
NOTHING = adding("def test_none():\n    assert stock.count(None) == 0", "tests/test_stock.py")


def test_each_behaviour_in_a_report_gets_a_test_so_half_a_fix_does_not_pass(project, server):
    repo, rest = project(FILES), change("stock.py", "    return len(items)", "    return len(items or [])")
    server.script(adding(THREE), IN_PART, NOTHING, VALID, *FIX[:2], analysis(), rest, conclusion())
    result = api.fix(repo.path, bug=TWO_BUGS, apply=True)
    assert (result.exit_status, result.written_tests) == (0, [ID, "tests/test_stock.py::test_none"])
    assert [each.test_result.passed for each in result.session().iterations] == [False, True]
    assert len(result.applied) == 4 and not any("also describes" in each for each in result.warnings)
    assert "- count(None) raises" in (asked := text_of(server.requests[2])) and "+def test_three" in asked


@pytest.mark.real_runner
def test_the_cases_of_one_test_do_not_hide_another_from_its_judge(project, server):
    many = "@pytest.mark.parametrize('n', range(1, 9))\ndef test_many(n):\n    assert total([0, 0, n]) == n"
    last = "def test_four():\n    assert total([1, 2, 3, 4]) == 10"
    code = f"import pytest\nfrom cart import total\n\n\n{many}\n\n\n{last}"
    server.script(adding(code, "tests/test_sum.py"), VALID, *FIX)
    result = api.fix(project(FILES).path, bug=REPORT)
    assert "test_four" in text_of(server.requests[1]).partition("How the first few fail")[2]
    body = wording_of(SessionFolder(Path(result.session_file).parent)).body
    assert "test_four" in body.partition("<details>")[0]


@pytest.mark.parametrize(
    "replies", [["HANDOVER: ask for the version"], [adding("def test_ok():\n    pass")] * 2]
)
def test_a_behaviour_that_gets_no_test_is_named_and_the_other_tests_stay(project, server, replies):
    repo = project(FILES)
    server.script(adding(THREE), IN_PART, *replies, *FIX)
    result = api.fix(repo.path, bug=TWO_BUGS, apply=True, ticket="#12")
    assert (result.outcome, result.written_tests) == ("resolved", [ID])
    body = wording_of(SessionFolder(result.session_file.parent)).body
    assert "Refs #12" in body and "count(None) raises" in body
    assert any(each.endswith("may not be fixed: count(None) raises") for each in result.warnings)
    assert repo.read("tests/test_cart.py") == f"{FILES['tests/test_cart.py']}\n\n{THREE}\n"


def test_the_fix_sees_the_middle_of_a_long_report(project, server):
    filler = "It happens at the till, and in the shop.\n" * 60
    server.script(adding(THREE), VALID, *FIX)
    api.fix(project(FILES).path, bug=f"{REPORT}{filler}Refunds are dropped too.\n{filler}")
    assert "Refunds are dropped too." in text_of(server.requests[2])


@pytest.mark.parametrize("applied", [False, True])
def test_reproduce_stops_at_the_test_and_resume_fixes_it(project, server, applied):
    repo = project(FILES)
    server.script(adding(f"import cart\n{THREE}", "tests/test_sum.py"), VALID, *FIX)
    result = api.reproduce(repo.path, bug=REPORT, apply=applied)
    assert (result.outcome, result.exit_status, len(server.requests)) == ("reproduced", 0, 2)
    assert (
        b"test_three" in result.patch_file.read_bytes() and b"cart.py" not in result.patch_file.read_bytes()
    )
    assert api.resume(repo.path, apply=True).exit_status == 0
    assert "sum(prices)" in repo.read("cart.py") and repo.read("tests/test_sum.py").count("def ") == 1


@pytest.mark.parametrize(
    "mistakes",
    [
        {
            "import nowhere": "cannot be collected",
            "def test_x():\n    assert cart.totl([1])": "on `totl`, which the report does not speak of",
            "def test_x():\n    assert cart.total([1]) == 1": "passes, so it does not show the bug",
        },
        {
            f"cart.total = None\n{THREE}": "other tests go differently: tests/test_cart.py::test_two",
            "def helper():\n    pass": "ran no new test",
            "import sys\ndef test_x():\n    assert 'stock' not in sys.modules": "same way",
        },
    ],
)
@pytest.mark.real_runner
@pytest.mark.matrix_after(1)
def test_three_tests_that_show_nothing_end_unreproduced_without_a_question(project, server, mistakes):
    repo = project(FILES)
    server.script(*map(adding, mistakes))
    result = api.fix(repo.path, bug=REPORT, apply=True)
    assert (result.outcome, result.exit_status, result.patch_file) == ("not_reproduced", 1, None)
    assert server.purposes == ["write_test"] * 3 and repo.git("status", "--porcelain") == ""
    for said, wanted in zip(result.handover.tried, mistakes.values(), strict=True):
        assert wanted in said
    assert "Ask the reporter" in result.handover.look_next[0]


def test_an_invalid_failure_is_shown_and_a_hint_earns_new_tries(project, server):
    repo = project(FILES)
    invalid = json.dumps({"reason": "It asks for seven.", "valid": False})
    server.script(adding(THREE.replace("6", "7")), invalid, "HANDOVER: Which version?")
    result = api.fix(repo.path, bug=REPORT)
    assert (result.outcome, result.handover.look_next[0]) == ("not_reproduced", "Which version?")
    assert server.requests[1]["response_format"]["type"] == "json_schema"
    assert "It asks for seven." in text_of(server.requests[2]) and "3 == 7" in text_of(server.requests[2])
    server.script(f"tests/test_cart.py\n```python\n{THREE}\n```", VALID, *FIX)
    assert api.resume(repo.path, hint="It is the newest.").outcome == "resolved"
    assert "It is the newest." in text_of(server.requests[3])


def test_a_test_that_no_longer_fits_is_written_again(project, server):
    repo = project(FILES)
    server.script(adding(THREE), VALID, adding(THREE), VALID, *FIX)
    api.reproduce(repo.path, bug=REPORT)
    (repo.path / "tests/test_cart.py").write_text("import cart\n\n\ndef test_none():\n    pass\n")
    assert api.resume(repo.path, apply=True).exit_status == 0
    assert "test_none" in repo.read("tests/test_cart.py") and THREE in repo.read("tests/test_cart.py")


RUST = "pub fn one() -> u8 {\n    2\n}\n"
RUST_TEST = "#[cfg(test)]\nmod tests {\n    use super::*;\n\n"
RUST_TEST += "    #[test]\n    fn is_one() {\n        assert_eq!(one(), 1);\n    }\n}"
JEST = "describe('cart', () => {\n  it('adds', () => {\n    expect(1).toBe(1);\n  });\n});\n"
OPENING = "describe('cart', () => {"


@pytest.mark.parametrize(
    ("reply", "refusal"),
    [
        (adding(RUST_TEST, "src/lib.rs"), None),
        (adding(THREE, "check_sum.py"), None),
        (change("cart.test.js", OPENING, f"{OPENING}\n  it('new', () => {{}});"), None),
        (change("cart.test.js", "    expect(1).toBe(1);", "    return;\n    expect(1).toBe(1);"), "Only add"),
        (adding(f"pub fn two() {{}}\n{RUST_TEST}", "src/lib.rs"), "Only test code"),
        (adding(THREE, "cart.py"), "Only test code"),
        (adding(THREE, "helper.py"), "Only test code"),
        (adding(THREE, "tests/conftest.py"), "Only test code"),
        (adding("on: push", ".github/workflows/test.yml"), "Only test code"),
        (adding(THREE, "../test_x.py"), "not a path inside"),
        (adding(THREE) + FIX[1], "touch nothing else"),
        (adding(THREE) + "DELETE tests/test_stock.py", "Only add"),
        (adding("def test_two():\n    assert 0"), "Only add"),
        (change("tests/test_cart.py", "== 3", "== 4"), "Only add"),
        (change("tests/test_cart.py", "def test_two():", "def test_two():\n    return"), "Only add"),
        (change("tests/test_cart.py", "def test_two():", "@cart.skip\ndef test_two():"), "Only add"),
        (adding("def test_x(:"), "not valid"),
        ("I would test it.", "adds nothing"),
    ],
)
def test_a_reply_may_only_add_test_code(project, reply, refusal):
    repo = project(FILES | {"src/lib.rs": RUST, "cart.test.js": JEST, "check_cart.py": "def test_a(): ...\n"})
    with Workspace.create(repo.path, api.load_settings(allow_edits=["*"])) as workspace:
        workspace.protect(["check_cart.py"])
        if refusal is None:
            assert new_test(workspace, reply, ["cart.test.js::cart > adds"]).files[0].removed == 0
        else:
            with pytest.raises(EditRefusedError, match=refusal):
                new_test(workspace, reply, ["cart.test.js::cart > adds"])


@pytest.mark.parametrize(
    "report",
    [
        'Traceback (most recent call last):\n  File "C:\\env\\site-packages\\cart.py", line 6, in x\nError',
        "$ python\n>>> cart.label(None)\nAttributeError",
        "The labels lose their names",
    ],
)
def test_the_source_is_found_from_any_form_of_report(project, report):
    with Workspace.create(project(FILES).path, api.load_settings()) as workspace:
        assert reported(Codebase(workspace), report, [], 4000).sources[0].file == "cart.py::label"


def test_a_title_is_taken_from_the_forms_that_reports_come_in():
    for report in ("title:\tIt breaks\nstate:\tOPEN\n--\nSo.", "\n## It breaks\n", "====\nIt breaks\n===="):
        assert title_of(report) == "It breaks"
    assert new_session(bug="\ufeffIt\xa0breaks\rSo.").bug_summary.title == "It breaks"


@pytest.mark.parametrize(
    ("data", "said"),
    [(b" \n", "empty"), ("a".encode("utf-16"), "UTF-8"), (b"a" * 100_001, "at most")],
    ids=["empty", "utf-16", "long"],
)
def test_a_bad_report_is_refused_before_any_session(project, tmp_path, data, said):
    repo = project(FILES)
    (tmp_path / "bug.md").write_bytes(data)
    with pytest.raises(api.UsageError, match=said):
        api.fix(repo.path, bug=tmp_path / "bug.md")
    assert not (repo.path / ".debugloop").exists()


def test_a_description_on_a_green_suite_points_to_bug(project):
    result = api.fix(project(FILES).path, description="The third price is dropped.")
    assert result.exit_status == 0 and "--bug" in result.reason


def test_an_evaluation_judges_a_report_by_its_check(project, server, tmp_path):
    check = "{python} -c 'import cart; assert cart.total([1] * 4) == 4'"
    case = {"id": "third", "repo": str(project(FILES).path), "bug": REPORT, "check": check}
    lines = (f"{key} = {json.dumps(value)}" for key, value in case.items())
    (tmp_path / "suite.toml").write_text("\n".join(["[[case]]", *lines]))
    server.script(adding(THREE), VALID, *FIX)
    done = debugloop("eval", "suite.toml", "--repeats", "1", "--json", cwd=tmp_path)
    [result] = json.loads(done.stdout)["results"]
    assert (result["status"], result["check_passed"]) == ("fixed", True)
