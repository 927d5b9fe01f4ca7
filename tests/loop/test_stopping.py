"""Endings other than a fix, resuming from them, and delivering a patch."""

import json
import signal
import threading

import pytest
from projects import start
from scripted import Raw, analysis, change, conclusion, text_of
from shop import BUGGY, FILES, FIX, results, useless, validate

from debugloop.agent.loop.caller_input import read_input
from debugloop.graphs.api import UsageError, fix, load_settings, resume

pytestmark = pytest.mark.usefixtures("toy")


def test_a_dead_endpoint_is_never_a_success_and_resumes_elsewhere(project, server):
    repo = project(FILES)
    done = repo.run("fix", "--json", OPENAI_BASE_URL="http://127.0.0.1:9/v1")
    assert (done.status, done.json["outcome"]) == (4, "model_unavailable")
    assert validate(done.session)["dashboard"]["status"] == "blocked"
    server.script(analysis(), FIX, conclusion())
    again = repo.run("resume", "--json")
    assert (again.status, again.json["session_id"]) == (0, done.json["session_id"])
    assert "Reproducing" not in again.stderr


def test_a_spent_budget_resumes_at_the_same_node(project, server):
    repo = project(FILES)
    server.script(analysis(), FIX)
    result = fix(repo.path, settings=load_settings(repo.path, max_calls=1))
    assert (result.outcome, result.exit_status) == ("budget_exhausted", 5)
    result = resume(repo.path)
    assert (result.outcome, result.usage.calls) == ("resolved", 2)
    assert server.purposes == ["analyze", "change"]


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
def test_a_signal_in_mid_call_loses_only_that_call(project, server, stop, status):
    repo = project(FILES)
    before = repo.snapshot()

    def signal_the_run(_):
        process.send_signal(stop)
        process.wait()
        return Raw()

    server.script(analysis(), signal_the_run, FIX, conclusion())
    with start("fix", cwd=repo.path) as process:
        assert process.wait() == status
    result = resume(repo.path)
    assert results(validate(json.loads(result.session_file.read_text()))) == [("passed", "resolved")]
    assert server.purposes == ["analyze", "change", "change", "conclude"]
    assert repo.snapshot() == before


def test_cancelling_from_python_is_resumable(project, server):
    cancel = threading.Event()
    result = fix(
        project(FILES).path, cancel=cancel, on_progress=lambda s: s.run.node == "analyze" and cancel.set()
    )
    assert (result.outcome, result.session().run.node, server.requests) == ("interrupted", "analyze", [])


def test_a_hint_earns_more_iterations_but_no_second_consult(project, server):
    repo = project(FILES)
    server.script(analysis(), useless(1), analysis(), useless(2), "Advice.", analysis(), useless(3))
    assert fix(repo.path, settings=load_settings(repo.path, max_iterations=3)).outcome == "escalated"
    server.script(analysis(), FIX, conclusion())
    done = repo.run("resume", "--json", "--hint", "No fee is due.")
    assert done.status == 0
    assert [(each["iteration"], each["iterations_remaining"]) for each in done.session["iterations"]][2:] == [
        (3, 0),
        (4, 2),
    ]
    assert server.purposes.count("consult") == 1
    assert "No fee is due." in text_of(server.requests[7])


def test_the_input_object_seeds_the_session_and_ten_is_the_ceiling(project, server, tmp_path):
    repo = project(FILES)
    given = {
        "previous_change": {"file": "shop/cart.py", "diff": f"@@ -2 +2 @@\n-    return 0\n+{BUGGY}"},
        "new_error": "AssertionError: six is not five",
        "test_output": "1 failed",
        "iteration_count": 10,
        "max_iterations": 10,
        "hypothesis_history": ["Rounding is off", {"title": "Tax", "status": "pending"}],
    }
    (tmp_path / "input.json").write_text(json.dumps(given), encoding="utf-8-sig")
    server.script(analysis(), useless(1))
    result = fix(repo.path, input_file=tmp_path / "input.json")
    assert [each.iteration for each in result.session().iterations] == [10]
    for part in ("Rounding is off", "Tax", "six is not five", "return 0"):
        assert part in text_of(server.requests[0])
    with pytest.raises(UsageError, match="start a new session"):
        resume(repo.path, hint="More.")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("in.json", '{"new_error": "x"}', "previous_change: Field required"),
        ("in.json", "[" * 100_000, "nested too deeply"),
        ("in.json", "", "not valid JSON"),
        ("in.yaml", "a: &a [1]\nb: *a", "aliases"),
        (
            "in.yaml",
            "previous_change: {}\nnew_error: x\ntest_output: y\nsurprise: 1",
            "surprise: unknown key",
        ),
    ],
    ids=["missing", "deep", "empty", "alias", "unknown"],
)
def test_a_bad_input_names_its_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match=cause):
        fix(tmp_path, input_file=tmp_path / name)


def test_yaml_with_empty_optional_keys_reads_like_json(tmp_path):
    (tmp_path / "in.yml").write_bytes(
        b"previous_change: {}\r\nnew_error: x\r\ntest_output: y\r\niteration_count:\r\n"
    )
    (tmp_path / "in.json").write_text('{"previous_change": {}, "new_error": "x", "test_output": "y"}')
    assert read_input(tmp_path / "in.yml") == read_input(tmp_path / "in.json")


def test_since_shows_the_committed_change(project, server):
    repo = project(
        FILES | {"shop/cart.py": "def total(prices):\n    return sum(prices, start=0)\n\ncount = len\n"}
    )
    repo.write({"shop/cart.py": f"def total(prices):\n{BUGGY}\n\ncount = len\n"})
    repo.commit()
    server.script(analysis(handover="Enough."))
    fix(repo.path, since="HEAD~1")
    assert "-    return sum(prices, start=0)" in text_of(server.requests[0])


@pytest.mark.parametrize(
    "arguments", [{"tests": ["tests/test_cart.py::test_typo"]}, {"since": "no-such-ref"}, {"branch": "main"}]
)
def test_wrong_usage_leaves_no_session(project, server, arguments):
    repo = project(FILES)
    with pytest.raises(UsageError):
        fix(repo.path, **arguments)
    assert list(repo.path.glob(".debugloop/sessions/*")) == []


@pytest.mark.real_runner
def test_a_missing_dependency_stops_before_any_call(project, server):
    done = project({"test_it.py": "import not_installed_anywhere\n"}).run("fix", "--json")
    assert (done.status, done.json["outcome"], server.requests) == (3, "tests_unrunnable", [])
    assert "not_installed_anywhere" in done.json["reason"]


def test_applying_refuses_if_the_user_edited_the_same_lines_meanwhile(project, server):
    repo = project(FILES)
    theirs = repo.read("shop/cart.py").replace("+ 1", "+ 2")
    server.script(analysis(), FIX, lambda _: repo.write({"shop/cart.py": theirs}) or conclusion())
    result = fix(repo.path, apply=True)
    assert (result.exit_status, result.applied) == (1, [])
    assert result.delivery_error and result.patch_file.exists()
    assert repo.read("shop/cart.py") == theirs


def test_a_held_session_cannot_be_resumed_but_a_second_run_works(project, server):
    repo = project(FILES)
    seen = []

    def meanwhile(_):
        with pytest.raises(UsageError, match="held"):
            resume(repo.path)
        seen.append(fix(repo.path).outcome)
        return analysis()

    server.script(meanwhile, analysis(), FIX, conclusion(), FIX, conclusion())
    assert (fix(repo.path).outcome, seen) == ("resolved", ["resolved"])


@pytest.mark.real_runner
def test_model_text_cannot_drive_the_terminal(project, server):
    hostile = "[bold]x[/nope] caf\xe9 \x1b]0;title\x07\x1b[2J"
    server.script(analysis(hostile), change("shop/cart.py", BUGGY, "    return sum(prices)", hostile))
    server.script(conclusion(explanation=hostile))
    done = project(FILES).run("fix", PYTHONIOENCODING="ascii")
    assert done.status == 0
    assert "[bold]x[/nope]" in done.stdout and "\x1b" not in done.text
    assert done.stdout.splitlines()[-1].startswith("Next: debugloop apply ")


def test_an_inherited_tracing_variable_uploads_nothing(project, server):
    server.script(analysis(), FIX, conclusion())
    tracing = {"LANGSMITH_TRACING": "true", "LANGSMITH_API_KEY": "k", "LANGSMITH_ENDPOINT": server.url}
    connections = []
    server.verify_request = lambda *_: connections.append(1) or True
    assert project(FILES).run("fix", **tracing).status == 0
    assert len(connections) == len(server.requests) == 3


@pytest.mark.real_runner
def test_doctor_checks_each_part(project, server):
    repo = project(FILES)
    server.answer = "ok"
    checks = repo.run("doctor", "--json").json["checks"]
    assert [(each["name"], each["ok"]) for each in checks] == [
        (name, True) for name in ("git", "sandbox", "interpreter", "tests", "endpoint")
    ]
    server.answer = Raw(401, {"error": {"message": "bad key"}})
    assert repo.run("doctor").status == 4
