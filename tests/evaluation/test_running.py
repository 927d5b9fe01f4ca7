"""The real graph, on tiny suites, against a scripted server."""

import itertools
import json
import signal
import threading
import time

import pytest
from eval_examples import GIVE_UP, answer, make_suite, variant
from projects import debugloop, start
from scripted import Raw, analysis, change, completion, conclusion, purpose_of, text_of

from debugloop.agent.errors import UsageError
from debugloop.agent.evaluation import run as running
from debugloop.agent.evaluation.summary import Evaluation
from debugloop.agent.host.settings import load_settings
from debugloop.agent.llm.calls import read_calls
from debugloop.graphs.evaluate import evaluate, graph

pytestmark = pytest.mark.usefixtures("toy")


@pytest.fixture
def run(tmp_path, server):
    server.answer = answer

    def run(*variants, settings=None, **arguments):
        settings = load_settings(tmp_path, **settings or {})
        return evaluate(
            tmp_path, variants, repo=tmp_path, out=tmp_path / "out", settings=settings, **arguments
        )

    return run


@pytest.fixture
def quitter(tmp_path):
    return variant(tmp_path / "quitter", system_md=GIVE_UP)


def statuses(evaluation):
    return [result.status for result in evaluation.results]


@pytest.mark.real_runner
def test_the_command_compares_variants_on_the_shipped_suite(tmp_path, server, quitter):
    server.answer = answer
    arguments = "--case", "stock", "--variant", "default", "--variant", quitter, "--jobs", 2, "--json"
    done = debugloop("eval", "example", *arguments, cwd=tmp_path)
    assert done.status == 0, done.text
    assert done.stderr.startswith("2 attempts to run. Estimate:")
    keys = "name", "attempts", "fixed", "errors", "check_rate"
    assert [[each[key] for key in keys] for each in done.json["variants"]] == [
        ["default", 1, 1, 0, 1],
        ["quitter", 1, 0, 0, 0],
    ]
    [pair], [out] = done.json["comparisons"], (tmp_path / ".debugloop/evals").iterdir()
    assert [pair[key] for key in ("a", "b", "difference", "p_value")] == ["default", "quitter", -1, 1]
    assert (out / "sessions" / pair["differing"][0]["a_sessions"][0] / "fix.patch").exists()
    assert json.loads((out / "eval.json").read_text()) == done.json
    assert "Too little data" in (out / "report.html").read_text()
    assert len((out / "results.csv").read_text().splitlines()) == 3
    assert not any("salt" in text_of(request) for request in server.requests), "the check was shown"


def test_a_result_counts_what_happened_in_its_session(tmp_path, server, run):
    project = make_suite(
        tmp_path, "a", check="python -c 'import scores; assert scores.top_scores([5], 1) == [5]'"
    )
    before = project.snapshot()
    line = "    return sorted(scores)[:count]"
    server.script(
        analysis(confidence=0.8),
        change("scores.py", "    no such line", "    pass"),
        change("scores.py", line, "    return sorted(scores)[0:count]"),
        analysis(confidence=0.3),
        change("scores.py", line, "    best = [3, 2]\n    return best"),
        conclusion(),
    )
    evaluation = run()
    [result] = evaluation.results
    assert (result.status, result.check_passed, result.confidence) == ("not_fixed", False, 0.8)
    assert (result.iterations, result.refused_edits, result.lines_changed, result.usage.calls) == (2, 1, 0, 6)
    assert (evaluation.variants[0].fixed, evaluation.variants[0].failed_check) == (0, 1)
    assert project.snapshot() == before
    [link] = (tmp_path / ".debugloop/evals").iterdir()
    assert Evaluation.load(link / "eval.json") == evaluation


def test_running_again_does_only_what_is_missing_or_errored(tmp_path, server, run):
    project = make_suite(tmp_path, "a", "b")
    server.script(Raw(401, {"error": {"message": "wrong key"}}))
    first = run()
    assert statuses(first) == ["provider_error", "fixed"]
    assert (first.variants[0].attempts, first.variants[0].errors, first.variants[0].fix_rate) == (1, 1, 1)
    server.requests.clear()
    second = run()
    assert (statuses(second), second.id, len(server.requests)) == (["fixed", "fixed"], first.id, 3)
    assert run() == second
    assert len(server.requests) == 3
    assert not (project.path / ".debugloop").exists()


def test_a_set_up_error_is_counted_apart_and_tried_again_once_mended(tmp_path, server, run, quitter):
    project = make_suite(tmp_path, "passes")
    bug = project.read("scores.py")
    project.write({"scores.py": bug.replace("(scores)", "(scores, reverse=True)")})
    suite = tmp_path / "suite.toml"
    suite.write_text(suite.read_text() + '[[case]]\nid = "unbuilt"\nsetup = "echo no disk; false"\n')
    broken = run(quitter)
    assert (statuses(broken), broken.exit_status(), server.requests) == (["setup_error"] * 2, 3, [])
    assert "no disk" in broken.results[1].reason
    project.write({"scores.py": bug})
    built = '"cp -R {suite}/shop {dest}"\ntest_cmd = "python test_scores.py"'
    suite.write_text(suite.read_text().replace('"echo no disk; false"', built))
    assert statuses(run(quitter)) == ["not_fixed"] * 2


def test_results_from_other_prompts_or_settings_are_not_mixed_in(tmp_path, server, run, quitter):
    make_suite(tmp_path, "a")
    run(quitter)
    with pytest.raises(UsageError, match="max_iterations was 5, is 2"):
        run(quitter, settings={"max_iterations": 2})
    with pytest.raises(UsageError, match="model was 'scripted', is 'other'"):
        run(quitter, settings={"model": "other"})
    (tmp_path / "quitter/system.md").write_text("Try hard.")
    with pytest.raises(UsageError, match="prompts was"):
        run(quitter, repeats=2)
    assert len(server.requests) == 1


def test_fewer_variants_or_repeats_drop_nothing(tmp_path, server, run, quitter):
    make_suite(tmp_path, "a")
    whole = run("default", quitter, repeats=2)
    for name in ("default", quitter):
        again = run(name)
        assert (again.variants, again.comparisons, again.planned) == (whole.variants, whole.comparisons, 4)
        assert (again.repeats, again.next_steps, len(again.earlier_variants)) == (2, [], 1)
    assert [each.name for each in run(quitter, "default").variants] == ["quitter", "default"]


@pytest.mark.parametrize("file", ["shop/scores.py", "shop/new.py", "hidden.py"])
def test_results_from_before_an_edit_to_a_cases_files_are_not_mixed_in(tmp_path, run, quitter, file):
    project = make_suite(tmp_path, "a", check="python {suite}/hidden.py")
    (tmp_path / "hidden.py").write_text("")
    run(quitter)
    project.write({"printed.json": "{}", "old/results.jsonl": "", "old/run.log": ""})
    run(variant(project.path / "kept-inside", system_md=GIVE_UP))
    with (tmp_path / file).open("a") as opened:
        opened.write("# More.\n")
    for name in (quitter, "compact"):
        with pytest.raises(UsageError, match="its files were edited"):
            run(name, repeats=2)


def test_an_edit_during_the_run_gives_no_result_and_loses_no_cost(tmp_path, server, run):
    project, prices = make_suite(tmp_path, "a", "b"), {"input_price": 10, "output_price": 10}
    server.script(lambda request: (project.write({"new.py": ""}), answer(request))[1])
    edited = run(settings=prices)
    assert (statuses(edited), edited.done, len(server.requests)) == (["setup_error"] * 2, 0, 3)
    (project.path / "new.py").unlink()
    mended = run(settings=prices)
    assert statuses(mended) == ["fixed"] * 2
    assert mended.cost_usd == pytest.approx(edited.cost_usd + 2 * mended.variants[0].cost_per_fix)
    assert edited.cost_usd > 0


@pytest.mark.matrix
def test_killed_three_times_it_has_the_same_counts_and_all_its_cost(tmp_path, server, quitter):
    make_suite(tmp_path, "a", "b", "c")
    arguments = "eval", ".", "--variant", "default", "--variant", quitter, "--json", "--out"
    prices = {"DEBUGLOOP_INPUT_PRICE": "10", "DEBUGLOOP_OUTPUT_PRICE": "10"}
    server.answer = answer
    calm = debugloop(*arguments, "calm", cwd=tmp_path, **prices).json

    def logs():
        return [call for log in tmp_path.glob("killed/sessions/*/calls.jsonl") for call in read_calls(log)]

    for calls in (2, 5, 9):
        with start(*arguments, "killed", cwd=tmp_path, **prices) as process:
            deadline = time.monotonic() + 120
            while len(logs()) < calls and time.monotonic() < deadline:
                time.sleep(0.001)
            process.send_signal(signal.SIGKILL)
            assert process.wait(60) == -9
    killed = debugloop(*arguments, "killed", cwd=tmp_path, **prices).json
    keys = "name", "attempts", "fixed", "errors", "iterations", "refused_edits"
    assert [[each[key] for key in keys] for each in killed["variants"]] == [
        [each[key] for key in keys] for each in calm["variants"]
    ]
    assert killed["cost_usd"] == pytest.approx(sum(call.cost_usd for call in logs()))
    assert killed["cost_usd"] == pytest.approx(sum(each["usage"]["cost_usd"] for each in killed["results"]))


def test_the_total_budget_stops_the_run_without_counting_a_failure(tmp_path, server, run):
    make_suite(tmp_path, "a", "b")
    prices = {"input_price": 10, "output_price": 10}
    stopped = run(settings=prices, max_cost=0.0001)
    assert (stopped.ending, stopped.exit_status(), stopped.results) == ("budget_exhausted", 5, [])
    assert stopped.cost_usd > 0.0001
    assert statuses(run(settings=prices)) == ["fixed", "fixed"]
    assert server.purposes == ["analyze", "change", "conclude"] * 2


def test_the_total_budget_is_not_ignored_for_want_of_a_price(tmp_path, server, run):
    make_suite(tmp_path, "a", "b")
    stopped = run(max_cost=5)
    assert (stopped.ending, stopped.results, len(server.requests)) == ("budget_exhausted", [], 1)
    assert "input_price and output_price" in stopped.warnings[-1]


def test_an_attempt_that_reaches_its_own_cap_has_failed(tmp_path, run):
    make_suite(tmp_path, "a")
    evaluation = run(variant(tmp_path / "thrifty", variant_toml="max_calls = 1"))
    assert (evaluation.ending, statuses(evaluation)) == ("complete", ["not_fixed"])


def test_a_provider_that_keeps_failing_stops_the_run(tmp_path, server, run, monkeypatch):
    monkeypatch.setattr(running, "PROVIDER_ERRORS_IN_A_ROW", 2)
    make_suite(tmp_path, "a", "b", "c")
    server.answer = Raw(401, {"error": {"message": "wrong key"}})
    evaluation = run()
    assert (evaluation.exit_status(), statuses(evaluation)) == (4, ["provider_error"] * 2)


@pytest.mark.parametrize(("caching", "expected"), [(True, ["fixed", "cached"]), (False, ["fixed", "fixed"])])
def test_a_repeat_from_a_cache_is_never_a_new_sample(tmp_path, server, run, caching, expected):
    make_suite(tmp_path, "a")
    ids, cache = itertools.count(), {}

    def proxy(request):
        fresh = Raw(body=completion(request, answer(request)) | {"id": f"reply-{next(ids)}"})
        return cache.setdefault(purpose_of(request), fresh) if caching else fresh

    server.answer = proxy
    evaluation = run(repeats=2)
    assert statuses(evaluation) == expected
    assert evaluation.variants[0].attempts == expected.count("fixed")
    assert ("cache" if caching else "word for word") in evaluation.warnings[0]
    assert [request["headers"]["cache-control"] for request in server.requests] == ["no-cache"] * 6


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_run_holds_its_folder_and_goes_on_after_being_stopped(tmp_path, server, run, stop, status):
    make_suite(tmp_path, "a", "b")
    asked, released = threading.Event(), threading.Event()
    server.script(answer, answer, answer, answer, lambda _: asked.set() or (released.wait(120) and Raw()))
    with start("eval", ".", "--out", "out", cwd=tmp_path) as process:
        try:
            assert asked.wait(120)
            with pytest.raises(UsageError, match="another evaluation is writing"):
                run()
            process.send_signal(stop)
            assert process.wait(60) == status
        finally:
            released.set()
    assert statuses(run()) == ["fixed", "fixed"]
    assert server.purposes[5:] == ["change", "conclude"]
    assert len((tmp_path / "out/results.jsonl").read_text().splitlines()) == 2


def test_the_graph_runs_on_plain_input_as_in_studio(tmp_path, server, quitter):
    server.answer = answer
    make_suite(tmp_path, "a")
    final = graph.invoke({"suite": str(tmp_path), "variants": [quitter], "repo": str(tmp_path)})
    assert (final["evaluation"].ending, statuses(final["evaluation"])) == ("complete", ["not_fixed"])
    assert "suite" in graph.get_input_jsonschema()["properties"]
    assert ("plan", "attempt") in {(edge.source, edge.target) for edge in graph.get_graph().edges}
