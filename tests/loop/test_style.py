"""A patch is in the project's own form, and what a tool can fix by itself needs no model."""

import json

import pytest
from node_projects import with_tools
from scripted import analysis, change, conclusion, text_of
from shop import answering, validate
from toolchains import fix_with

from debugloop.agent.llm import endpoint
from debugloop.graphs.api import UsageError, fix, load_settings, resume

matrix = pytest.mark.matrix
BUGGY = "    return sum(prices) + 1"
SOURCE = f"def total(prices):\n{BUGGY}\n"
MENDED = "def total(prices):\n    return sum(prices)\n"
UGLY = MENDED.replace("(prices)\n", "( prices )\n")
TEST = "from cart import total\n\n\ndef test_total():\n    assert total([2, 3]) == 5\n"
CART = {"ruff.toml": 'lint.select = ["F", "I"]\n', "cart.py": SOURCE, "test_cart.py": TEST}
SLOPPY = change("cart.py", BUGGY, "    spare = 1\n    return sum(prices)")


def edit(expression):
    return change("cart.py", BUGGY, f"    return {expression}")


def attempt(repo, server, *replies, **settings):
    server.script(*replies)
    server.answer = lambda _: conclusion()
    result = fix(repo.path, settings=load_settings(repo.path, **settings), apply=True)
    return result, validate(json.loads(result.session_file.read_text()))


def warnings(session):
    return [(each["kind"], each["subject"]) for each in session["run"]["warnings"]]


@pytest.mark.usefixtures("toy")
class TestAChange:
    def test_it_is_formatted_and_keeps_the_files_encoding_and_line_ends(self, project, server):
        def saved(text):
            return f'# coding: latin-1\nNAME = "é"\n\n\n{text}'.replace("\n", "\r\n").encode("latin-1")

        repo = project(CART | {"cart.py": saved(SOURCE)})
        _, session = attempt(
            repo,
            server,
            analysis(),
            edit("sum( prices )"),
            format_cmd="sed -i 's/( prices )/(prices)/; s/\\r//'",
        )
        assert (repo.path / "cart.py").read_bytes() == saved(MENDED)
        assert "+    return sum(prices)\n" in session["iterations"][0]["change"]["diff"]

    @pytest.mark.parametrize(
        ("files", "tools"),
        [
            ({"cart.py": f"{SOURCE}x  =  1\n"}, ["ruff check"]),
            ({"ruff.toml": 'format.exclude = ["cart.py"]'}, None),
        ],
    )
    def test_a_file_that_was_not_clean_or_is_excluded_stays_so(self, project, server, files, tools):
        repo = project(CART | files)
        before = repo.read("cart.py")
        _, session = attempt(repo, server, analysis(), edit("sum( prices )"))
        assert repo.read("cart.py") == before.replace("sum(prices) + 1", "sum( prices )")
        assert not warnings(session)
        assert not tools or [each["tool"] for each in session["run"]["style"]["checks"]] == tools

    def test_formatting_makes_it_no_larger_and_the_model_is_shown_the_result(self, project, server):
        repo = project(CART)
        wide = edit(f"sum([*prices, {'0, ' * 12}]) + 2")
        then = change("cart.py", "        + 2", "        + 0")
        _, session = attempt(repo, server, analysis(), wide, analysis(), then)
        assert session["iterations"][0]["change"]["lines_changed"] == 1
        assert repo.read("cart.py").count(" 0,\n") == 12
        assert "formatter then changed your edit" in (said := text_of(server.requests[2]))
        assert "+        + 2" in said

    def test_new_and_renamed_files_are_formatted_unless_they_were_not_clean(self, project, server):
        repo = project(CART | {"old.py": "a = 1\n"})
        plan = "PLAN: Move it.\nRENAME old.py -> new.py\n" + change("old.py", "a = 1", "a  =  2", "")
        made = "extra.py\n<<<<<<< SEARCH\n=======\nb  =  3\n>>>>>>> REPLACE\n"
        attempt(repo, server, analysis(), plan + made + edit("sum(prices)"))
        assert (repo.read("new.py"), repo.read("extra.py")) == ("a = 2\n", "b = 3\n")

    def test_an_added_finding_goes_back_with_no_test_run_and_an_old_one_does_not(self, project, server):
        old = "\n\ndef other():\n    spare = 2\n"
        repo = project(CART | {"cart.py": SOURCE + old})
        _, session = attempt(repo, server, analysis(), SLOPPY, edit("sum(\n        prices,\n    )"))
        question = text_of(server.requests[2])
        assert "cart.py:2 (rule adds_finding)" in question and question.count("F841") == 1
        assert len(session["iterations"]) == 1 and not warnings(session)
        assert [(each["tool"], each["findings"]) for each in session["run"]["style"]["checks"]] == [
            ("ruff format", []),
            ("ruff check", []),
        ]

    @pytest.mark.parametrize("answers", [["CONFIRM"], [SLOPPY], ["No idea."] * 3])
    def test_a_fix_with_a_finding_is_not_lost_and_the_user_is_told(self, project, server, answers):
        result, session = attempt(project(CART), server, analysis(), SLOPPY, *answers)
        [(kind, said)] = warnings(session)
        assert (result.outcome, kind) == ("resolved", "adds_finding") and "cart.py:2: F841" in said

    def test_a_tool_that_is_missing_slow_or_broken_is_named_once(self, project, server):
        repo = project(CART | {"ruff.toml": "no-such-key = 1"})
        _, session = attempt(
            repo,
            server,
            analysis(),
            edit("2"),
            analysis(),
            change("cart.py", "    return 2", "    return 5 * bool( prices )"),
            format_cmd="no-such-formatter",
        )
        missing, broken = (said for _, said in warnings(session))
        assert (
            "`no-such-formatter` is set up but not installed" in missing and "`ruff check` failed" in broken
        )
        _, session = attempt(
            project(CART, "slow"),
            server,
            analysis(),
            edit("sum(prices)"),
            format_cmd="off",
            lint_cmd="sleep 60; : {files}",
            lint_seconds=0.2,
        )
        assert "takes more than 0.2 s" in warnings(session)[0][1] and not session["run"]["style"]["checks"]

    def test_a_written_test_is_formatted_and_its_findings_are_told(self, project, server):
        repo = project(CART | {"test_cart.py": TEST.replace("5", "6")})
        written = "test_cart.py\n```python\ndef test_none():\n    spare = 1\n    assert total( [] ) == 0\n```"
        fixed = edit("sum(prices) + bool(prices)")
        server.script(
            written, json.dumps({"valid": True, "reason": "It is so."}), analysis(), fixed, conclusion()
        )
        result = fix(repo.path, bug="The total of no prices is 1, and should be 0.", apply=True)
        assert "    assert total([]) == 0\n" in repo.read("test_cart.py")
        assert any("test_cart.py:9: F841" in each for each in map(str, result.session().loop.warnings))


@pytest.fixture
def no_key(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("DEBUGLOOP_MODEL")
    monkeypatch.setattr(endpoint, "find_spec", lambda _: None)


def mended(repo, command, **settings):
    return fix(repo.path, settings=load_settings(repo.path, test_cmd=command, **settings), apply=True)


@pytest.mark.usefixtures("no_key")
def test_red_checks_need_no_model_and_other_files_stay(project):
    makefile = b"lint:\n\truff format --check cart.py test_cart.py\n\truff check cart.py\n"
    ugly_test = TEST.replace("[2, 3]", "[2,3]")
    files = {
        "cart.py": f"import os\n{UGLY}",
        "test_cart.py": ugly_test,
        "other.py": UGLY,
        "Makefile": makefile,
    }
    repo = project(CART | files)
    result = mended(repo, "make lint && pytest")
    assert (result.outcome, result.session().usage.calls) == ("resolved", 0)
    assert [repo.read(name) for name in ("cart.py", "test_cart.py", "other.py")] == [MENDED, TEST, UGLY]
    assert "`ruff format` objected to cart.py, test_cart.py" in result.session().root_cause.explanation
    validate(json.loads(result.session_file.read_text()))
    with pytest.raises(UsageError, match="no model is configured"):
        mended(repo, "pytest")


@matrix
@pytest.mark.usefixtures("no_key")
def test_a_lint_fix_only_sorts_the_imports_of_a_test(project):
    repo = project(
        CART | {"cart.py": f"import os\n\n\n{MENDED}", "test_cart.py": f"import sys\nimport os\n\n{TEST}"}
    )
    result = mended(repo, "ruff check")
    assert result.outcome == "model_unavailable" and "no model is configured" in result.reason
    repo.git("apply", str(result.session_file.with_name("partial.patch")))
    assert "import" not in repo.read("cart.py") and repo.read("test_cart.py").startswith(
        "import os\nimport sys\n"
    )


@matrix
def test_the_model_goes_on_from_the_fixes_which_cost_no_iteration_and_outlast_a_regression(project, server):
    other = "from cart import total\n\n\ndef test_some():\n    assert total( [1] )\n"
    repo = project(
        CART | {"cart.py": f"import os #noqa\n\n\n{SOURCE}", "other.py": UGLY, "test_more.py": other}
    )
    result, _ = attempt(
        repo, server, analysis(), edit("0"), test_cmd="ruff format --check && pytest", max_iterations=1
    )
    assert [each.result for each in result.session().loop.progress.attempts] == ["regression"]
    server.script(analysis(), edit("sum(prices)"))
    result = resume(repo.path, apply=True)
    assert result.outcome == "resolved" and len(result.session().iterations) == 2
    assert (repo.read("other.py"), repo.read("cart.py")) == (
        MENDED,
        f"import os  # noqa\n\n\n{MENDED}",
    ) and "total([1])" in repo.read("test_more.py")
    assert "A part of the patch is what `ruff format` wrote" in map(str, result.session().loop.warnings)


@matrix
def test_a_fix_that_breaks_a_test_is_undone(project, server):
    files = {
        "shop.py": "from cart import total\n",
        "test_cart.py": TEST.replace("cart", "shop"),
        "cart.py": MENDED,
    }
    repo = project(CART | files)
    named = change("shop.py", "from cart import total", 'from cart import total\n\n__all__ = ["total"]')
    done, verdicts, _ = fix_with(repo, server, [named], "--test-cmd", "ruff check && pytest", "--apply")
    assert verdicts == ["passed"] and "own fixes were undone" in json.dumps(done.session["timeline"])
    assert not done.session["run"]["style"]["autofix"]


@matrix
def test_triage_needs_no_model_either(project, server):
    repo = project(CART | {"cart.py": f"import os\n{MENDED}", "test_cart.py": TEST.replace(", 3", ",3")})
    done = repo.run("triage", "--fix", "--apply", "--test-cmd", "ruff check; ruff format --check && pytest")
    assert (done.status, server.requests) == (0, []), done.text
    assert (repo.read("cart.py"), repo.read("test_cart.py")) == (MENDED, TEST)


@matrix
def test_prettier_and_eslint(project, server):
    source = "exports.total = (a, b) => a - b;\n"
    files = {
        "package.json": '{ "prettier": {}, "scripts": { "lint": "eslint . && prettier --check ." } }\n',
        "eslint.config.js": 'module.exports = [{ rules: { "no-var": "error" } }];\n',
        "cart.js": source,
        "check.js": 'require("assert").equal(require("./cart").total(1, 2), 3);\n',
    }
    repo = with_tools(project, files)
    changes = [
        change("cart.js", source.strip(), f"exports.total = (a,b) => {{ {word} c = a+b; return c }}")
        for word in ("var", "let")
    ]
    _, verdicts, requests = fix_with(repo, server, changes, "--test-cmd", "node check.js", "--apply")
    formatted = "exports.total = (a, b) => {\n  let c = a + b;\n  return c;\n};\n"
    assert (verdicts, repo.read("cart.js")) == (["passed"], formatted) and "cart.js:2 (rule adds" in requests[
        1
    ]
    repo.write({"cart.js": formatted.replace("let c", "var  c")})
    assert fix_with(repo, server, [], "--test-cmd", "npm run lint", "--apply")[1:] == (["passed"], requests)
    assert repo.read("cart.js") == formatted


@matrix
@pytest.mark.needs("go")
def test_the_tests_behind_a_red_gofmt_run_too(project, server):
    test = 'package cart\n\nimport "testing"\n\nfunc TestTax(t *testing.T) {}\n'
    repo = project(
        {"go.mod": "module cart\n", "cart.go": "package cart\n\nconst Tax=1\n", "cart_test.go": test}
    )
    done, _, _ = fix_with(
        repo, server, [], "--test-cmd", 'test -z "$(gofmt -l .)" && go test ./...', "--apply"
    )
    assert "Tax = 1" in repo.read("cart.go") and not server.requests and not done.json["warnings"]


@matrix
def test_triage_keeps_the_fixes_beside_the_models_change(project, server):
    repo = project(CART | {"other.py": UGLY})
    server.answer = answering({"test_total": edit("sum(prices)")})
    done = repo.run("triage", "--fix", "--apply", "--test-cmd", "ruff format --check && pytest")
    assert (done.status, repo.read("cart.py"), repo.read("other.py")) == (0, MENDED, MENDED), done.text
