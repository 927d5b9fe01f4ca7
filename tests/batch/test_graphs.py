"""The triage and evaluation graphs as a LangGraph user drives them."""

import asyncio
import gc
import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from eval_examples import answer, make_suite
from langgraph.checkpoint.memory import InMemorySaver
from scripted import Raw, purpose_of

from debugloop.agent.errors import UsageError
from debugloop.agent.host.locks import has_writer
from debugloop.agent.host.settings import load_settings
from debugloop.graphs import evaluate, triage

pytestmark = pytest.mark.usefixtures("toy")

THREAD = {"configurable": {"thread_id": "1"}}
SOLVING = ["analyze", "change", "conclude"]
REPORT = '<testsuite><testcase name="{}"><failure type="Wrong" message="{}"/></testcase></testsuite>'


@pytest.fixture
def shop(tmp_path, server, temporary, monkeypatch):
    """One bug, which the model mends. The folder above it is a suite with two cases of that bug."""
    monkeypatch.setenv("DEBUGLOOP_TEST_CMD", "python test_scores.py")
    monkeypatch.setenv("DEBUGLOOP_RERUNS", "1")
    server.answer = lambda request: "Wrong order." if purpose_of(request) == "explain" else answer(request)
    return make_suite(tmp_path, "a", "b").path


def evaluating(shop, **more):
    return {"suite": str(shop.parent), "repo": str(shop.parent), **more}


def copies(temporary):
    return set(temporary.glob("dl-copy-*"))


def with_checkpointer(graph, interrupt_before=None):
    return graph.builder.compile(checkpointer=InMemorySaver(), interrupt_before=interrupt_before)


def test_a_stream_of_a_triage_shows_each_step_with_only_what_it_changed(shop, server, temporary):
    updates, seen = {}, set()
    for update in triage.graph.stream({"repo": str(shop), "fix": True}, stream_mode="updates"):
        updates |= update
        seen |= copies(temporary)
    assert {node: sorted(keys or ()) for node, keys in updates.items()} == {
        "collect": ["batch", "failing", "start"],
        "classify": ["classifications"],
        "group": ["batch"],
        "assign": [],
        "fix_groups": ["attempted", "batch"],
        "combine": ["batch", "combined"],
        "finish": ["batch"],
    }
    # A later step leaves what an earlier one returned as it was.
    batches = [updates[node]["batch"] for node in ("collect", "group", "fix_groups", "finish")]
    assert [[group.outcome for group in each.groups] for each in batches[:3]] == [[], [None], ["resolved"]]
    assert [(each.outcome, each.usage.calls) for each in batches[1:]] == [
        (None, 0),
        (None, 3),
        ("resolved", 3),
    ]
    assert len(seen) == 2, "one copy of the project, and the executor's folder"
    assert not copies(temporary)


def test_a_triage_pauses_before_every_node_and_holds_nothing_meanwhile(shop, server, temporary):
    graph, paused = with_checkpointer(triage.graph, "*"), []
    state = graph.invoke({"repo": str(shop), "fix": True, "explain": True, "apply": True}, THREAD)
    while waiting := graph.get_state(THREAD).next:
        paused += waiting
        assert not copies(temporary) and not any(map(has_writer, shop.glob(".debugloop/triage/*")))
        state = graph.invoke(None, THREAD, context={})
    assert paused == ["collect", "classify", "group", "diagnose", "assign", "fix_groups", "combine", "finish"]
    batch = state["batch"]
    assert (batch.outcome, batch.applied, batch.groups[0].diagnosis) == (
        "resolved",
        ["scores.py"],
        "Wrong order.",
    )
    assert (server.purposes, batch.usage.calls) == (["explain", *SOLVING], 4)


def test_a_pause_spends_no_time_and_forgets_no_money(shop, server, monkeypatch):
    graph = with_checkpointer(triage.graph, ["diagnose", "fix_groups"])
    context = {"settings": load_settings(shop, input_price=1e6, output_price=1e6, max_cost=1)}
    graph.invoke({"repo": str(shop), "fix": True, "explain": True}, THREAD, context=context)
    clock = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 2 * context["settings"].max_time)
    assert graph.invoke(None, THREAD, context=context)["batch"].groups[0].diagnosis == "Wrong order."
    batch = graph.invoke(None, THREAD, context=context)["batch"]
    assert (batch.outcome, server.purposes) == ("budget_exhausted", ["explain"])
    assert "--max-cost" in batch.reason


def test_a_group_that_is_taken_out_during_a_pause_gets_no_session(shop, server):
    graph = with_checkpointer(triage.graph, ["assign"])
    batch = graph.invoke({"repo": str(shop), "fix": True}, THREAD)["batch"]
    batch.groups[0].kind = "environment"
    graph.update_state(THREAD, {"batch": batch})
    assert (graph.invoke(None, THREAD)["batch"].outcome, server.requests) == ("escalated", [])


def test_a_reports_secrets_stay_out_of_the_state_and_a_thread_can_be_used_again(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_API_TOKEN", "tr0ub4dor-and-3-horses")
    report, graph = tmp_path / "report.xml", with_checkpointer(triage.graph, ["group"])
    request = {"repo": str(tmp_path), "junit": [str(report)]}
    report.write_text(REPORT.format("first", "sent tr0ub4dor-and-3-horses"))
    graph.invoke(request, THREAD)
    first = graph.invoke(None, THREAD)["batch"]
    assert first.groups[0].tests == ["first"]
    assert "tr0ub4dor" not in repr(list(graph.get_state_history(THREAD)))

    report.write_text(REPORT.format("second", "no"))
    second = graph.invoke(request, THREAD)
    assert (list(second["classifications"]), second["batch"].groups) == (["second"], [])
    report.write_text(REPORT.format("third", "no"))
    with pytest.raises(UsageError, match="no longer hold 'second'"):
        graph.invoke(None, THREAD)


@pytest.mark.parametrize("node", ["combine", "finish"])
def test_a_triage_whose_project_changed_during_a_pause_applies_nothing(shop, node):
    graph = with_checkpointer(triage.graph, [node])
    graph.invoke({"repo": str(shop), "fix": True, "apply": True}, THREAD)
    (shop / "new.py").write_text("NEW = 1\n")
    before = {file: file.read_text() for file in shop.glob("*.py")}
    with pytest.raises(UsageError, match="changed during the pause"):
        graph.invoke(None, THREAD)
    assert {file: file.read_text() for file in shop.glob("*.py")} == before


def test_a_triage_that_ended_meanwhile_is_not_overwritten(shop):
    graph = with_checkpointer(triage.graph, ["fix_groups"])
    paused = graph.invoke({"repo": str(shop), "fix": True}, THREAD)["batch"]
    assert triage.triage(shop, fix=True).id == paused.id
    with pytest.raises(UsageError, match="has ended since this checkpoint"):
        graph.invoke(None, THREAD)


def test_a_dropped_stream_and_a_dropped_context_leave_nothing_open(shop, temporary):
    request = {"repo": str(shop), "fix": True}
    for make_context in (dict, triage.Context):
        stream = triage.graph.stream(request, context=make_context())
        folder = shop / ".debugloop/triage" / next(stream)["collect"]["batch"].id
        assert copies(temporary) and has_writer(folder)
        del stream
        gc.collect()
        assert not copies(temporary) and not has_writer(folder)


def test_an_evaluation_pauses_before_every_node_and_holds_nothing_meanwhile(shop, server, temporary):
    graph, paused = with_checkpointer(evaluate.graph, ["attempt", "summarise"]), []
    state = graph.invoke(evaluating(shop, jobs=2), THREAD)
    while waiting := graph.get_state(THREAD).next:
        paused += waiting
        assert not copies(temporary) and not has_writer(state["out"])
        state = graph.invoke(None, THREAD)
    assert paused == ["attempt", "attempt", "summarise"]
    assert [result.status for result in state["evaluation"].results] == ["fixed", "fixed"]
    assert sorted(server.purposes) == sorted(SOLVING * 2)
    assert [each.name for each in shop.parent.glob(".debugloop/evals/*")] == [state["evaluation"].id]


def test_an_evaluation_goes_on_after_an_error_in_a_node(shop, server, temporary):
    def fail(result):
        raise RuntimeError(result.case)

    graph = with_checkpointer(evaluate.graph)
    with pytest.raises(RuntimeError, match="a"):
        graph.invoke(evaluating(shop), THREAD, context={"on_result": fail})
    assert not copies(temporary)
    results = graph.invoke(None, THREAD)["evaluation"].results
    assert [(result.case, result.status) for result in results] == [("a", "fixed"), ("b", "fixed")]
    assert server.purposes == SOLVING * 2


def test_plain_input_runs_as_many_attempts_at_once_as_it_asks_for(shop, server):
    both = threading.Barrier(2, timeout=120)
    server.answer = lambda _: [both.wait(), Raw(401, {"error": {"message": "wrong key"}})][1]
    updates = list(evaluate.graph.stream(evaluating(shop, jobs=2), stream_mode="updates"))
    assert [(node, sorted(keys or ())) for update in updates for node, keys in update.items()][::3] == [
        ("plan", ["estimate", "out", "slots"]),
        ("summarise", ["ending", "evaluation"]),
    ]
    assert (len(server.requests), both.broken) == (2, False)


def test_two_threads_run_the_graphs_at_once_and_one_of_them_asynchronously(shop, temporary):
    with ThreadPoolExecutor() as pool:
        triaged = pool.submit(asyncio.run, triage.graph.ainvoke({"repo": str(shop), "fix": True}))
        evaluated = pool.submit(evaluate.graph.invoke, evaluating(shop, cases=["a"]))
    assert triaged.result()["batch"].outcome == "resolved"
    assert evaluated.result()["evaluation"].variants[0].fixed == 1
    assert not copies(temporary)


def test_the_api_works_in_a_child_of_a_process_that_has_used_it(shop):
    def use_both():
        assert triage.triage(shop, explain=True).groups[0].diagnosis == "Wrong order."
        assert evaluate.evaluate(shop.parent, cases=["a"], repo=shop.parent).variants[0].fixed == 1

    use_both()
    child = multiprocessing.get_context("fork").Process(target=use_both)
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize(
    ("graph", "asked", "found", "edges"),
    [(triage.graph, "junit", "batch", 16), (evaluate.graph, "suite", "evaluation", 4)],
)
def test_the_input_is_only_the_request_and_the_drawing_is_whole(graph, asked, found, edges):
    assert {asked, found} & graph.get_input_jsonschema()["properties"].keys() == {asked}
    assert found in graph.get_output_jsonschema()["properties"]
    assert graph.get_context_jsonschema()["type"] == "object"
    drawing = graph.get_graph().draw_mermaid()
    assert drawing.count("-->") + drawing.count(".->") == edges
