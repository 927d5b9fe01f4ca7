"""The compiled graph as a caller embeds it: streamed, paused, resumed, on threads and after a fork."""

import asyncio
import gc
import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from scripted import Raw, analysis, conclusion, purpose_of
from shop import FILES, FIX, useless

from debugloop.agent.errors import BudgetExhaustedError, ModelUnavailableError, UsageError
from debugloop.graphs import api
from debugloop.graphs.fix import graph
from debugloop.graphs.sessions import list_sessions, read_session, update_session

pytestmark = pytest.mark.usefixtures("toy")

THREAD = {"configurable": {"thread_id": "one"}}
TO_A_PASS = "reproduce locate analyze update_hypothesis minimal_change test verify decide conclude"


@pytest.fixture
def context(project, server):
    replies = {"analyze": analysis(), "change": FIX, "conclude": conclusion()}
    server.answer = lambda request: replies[purpose_of(request)]
    return {"repo": str(project(FILES).path)}


def pausing(*before):
    return graph.builder.compile(checkpointer=InMemorySaver(), interrupt_before=list(before))


def test_a_stream_shows_every_step_and_only_what_it_changed(context, temporary):
    state, nodes, copies = dict(api.Session()), [], set()
    request = {"tests": ["tests/test_cart.py::test_total"]}
    for event in graph.stream(request, context=context, stream_mode="updates"):
        [(node, update)] = event.items()
        assert all(state[key] != section for key, section in update.items()), node
        state |= update
        nodes.append(node)
        copies |= set(temporary.glob("dl-copy-*"))
        assert ("iterations" in update) == (node == "decide")
    assert " ".join(nodes) == TO_A_PASS
    assert len(copies) == 1 and not copies.pop().exists()
    assert state["run"].task.requested == request["tests"]
    assert api.Session(**state).document() == read_session(repo=context["repo"])
    assert api.resume(context["repo"], apply=True).applied == ["shop/cart.py"]


def test_the_input_is_a_request_and_the_output_a_whole_session(context, server):
    assert graph.get_input_jsonschema()["properties"].keys() == {"tests", "bug"}
    assert graph.get_context_jsonschema()["properties"].keys() == {"repo"}
    server.script("HANDOVER: Which total?")
    final = graph.invoke({"bug": "The total is wrong."}, context=context)
    assert final.keys() == api.Session.model_fields.keys()
    assert (final["run"].outcome, final["fix"], final["hypotheses"]) == ("not_reproduced", None, [])


@pytest.mark.parametrize("again", [True, False], ids=["with the context", "without it"])
def test_a_pause_holds_nothing_and_spends_no_time(context, temporary, monkeypatch, again):
    paused = pausing("test")
    assert paused.invoke({}, THREAD, context=context)["run"].node == "test"
    assert (list(temporary.glob("dl-copy-*")), list_sessions(context["repo"])[0].state) == ([], "interrupted")

    monotonic = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 2 * api.Settings().max_time)
    final = paused.invoke(None, THREAD, context=context if again else None)
    assert (final["run"].outcome, final["usage"].calls) == ("resolved", 3)
    assert list(temporary.glob("dl-copy-*")) == []


@pytest.mark.parametrize("node", ["test", "conclude"])
def test_files_that_changed_during_a_pause_are_left_to_resume(context, node):
    paused = pausing(node)
    paused.invoke({}, THREAD, context=context)
    Path(context["repo"], "tests/test_new.py").write_text("def test_new():\n    assert False\n")
    with pytest.raises(UsageError, match=r"changed during the pause: `debugloop resume \S+` tests it afresh"):
        paused.invoke(None, THREAD)
    assert read_session(path="run.outcome", repo=context["repo"]) == "interrupted"


def test_a_stale_checkpoint_does_not_overwrite_the_session(context):
    paused = pausing("test")
    paused.invoke({}, THREAD, context=context)
    assert api.resume(context["repo"], branch="mended").branch == "mended"
    stored = read_session(repo=context["repo"])
    with pytest.raises(UsageError, match="has gone on since this checkpoint"):
        paused.invoke(None, THREAD)
    assert read_session(repo=context["repo"]) == stored


@pytest.mark.parametrize("where", ["in the session", "in the checkpoint"])
def test_an_update_during_a_pause_is_kept(context, where):
    paused = pausing("test")
    state = paused.invoke({}, THREAD, context=context)
    if where == "in the session":
        update_session(state["run"].id, {"bugSummary.impact": "Critical"}, repo=context["repo"])
    else:
        paused.update_state(
            THREAD, {"bug_summary": state["bug_summary"].model_copy(update={"impact": "Critical"})}
        )
    final = paused.invoke(None, THREAD)
    assert (final["run"].outcome, final["bug_summary"].impact) == ("resolved", "Critical")
    assert api.Session(**final).document() == read_session(repo=context["repo"])


def test_a_cancelled_task_stops_the_model_call(context, server, temporary):
    asked, over = threading.Event(), threading.Event()
    server.script(lambda _: asked.set() or (over.wait(60) and analysis()))

    async def cancelled():
        task = asyncio.create_task(graph.ainvoke({}, context=context))
        await asyncio.to_thread(asked.wait, 60)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    asyncio.run(cancelled())
    over.set()
    run = read_session(path="run", repo=context["repo"])
    assert (run["outcome"], run["node"], list(temporary.glob("dl-copy-*"))) == ("interrupted", "analyze", [])


def test_a_reader_that_is_slow_spends_no_time(context, monkeypatch):
    monotonic, waited = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + sum(waited))
    for state in graph.stream({}, context=context, stream_mode="values"):
        waited.append(2 * api.Settings().max_time)
        final = state
    assert (final["run"].outcome, final["usage"].calls) == ("resolved", 3)


def test_the_caps_count_across_pauses_until_a_person_resumes(context, server, monkeypatch):
    monkeypatch.setenv("DEBUGLOOP_MAX_CALLS", "3")
    server.script(Raw(429, {"error": "slow down"}, {"retry-after": "0"}), analysis(), useless(1))
    paused = pausing("test")
    paused.invoke({}, THREAD, context=context)
    with pytest.raises(BudgetExhaustedError):
        paused.invoke(None, THREAD, context=context)
    stored = read_session(repo=context["repo"])
    assert (stored["usage"]["calls"], stored["run"]["outcome"]) == (3, "budget_exhausted")
    assert api.resume(context["repo"]).outcome == "resolved"


def test_a_thread_repeats_a_stopped_node_and_then_takes_a_new_request(context, server):
    server.script(analysis(), Raw(401, {"error": {"message": "wrong key"}}))
    saved = pausing()
    with pytest.raises(ModelUnavailableError):
        saved.invoke({"tests": ["tests/test_cart.py"]}, THREAD, context=context)
    first = saved.invoke(None, THREAD, context=context)
    assert (first["run"].outcome, server.purposes.count("analyze")) == ("resolved", 1)

    second = saved.invoke({}, THREAD, context=context)
    assert second["run"].id != first["run"].id
    assert (second["run"].task.requested, len(second["iterations"]), second["usage"].calls) == ([], 1, 3)


def test_it_is_a_node_of_a_graph_that_has_another_context(context, monkeypatch):
    monkeypatch.chdir(context["repo"])
    outer = StateGraph(
        TypedDict("Outer", {"tests": list[str], "fix": Any}), context_schema=TypedDict("Own", {"user": str})
    )
    outer.add_node("mend", graph).add_edge(START, "mend")
    final = outer.compile().invoke({"tests": ["tests/test_cart.py"]}, context={"user": "a"})
    assert final["fix"].files == ["shop/cart.py"]


def test_two_threads_share_nothing(context):
    with ThreadPoolExecutor(2) as pool:
        runs = [final["run"] for final in pool.map(lambda _: graph.invoke({}, context=context), range(2))]
    assert ([run.outcome for run in runs], len({run.id for run in runs})) == (["resolved"] * 2, 2)


def test_a_forked_child_runs_its_own_fix_and_leaves_the_parents_alone(context, temporary):
    def in_child():
        stream.close()
        gc.collect()
        raise SystemExit(api.fix(context["repo"]).exit_status)

    stream = graph.stream({}, context=context)
    while "analyze" not in next(stream):
        pass
    [copy] = temporary.glob("dl-copy-*")
    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join(120)
    child.kill()
    assert (child.exitcode, copy.exists()) == (0, True)
    assert sorted(each.state for each in list_sessions(context["repo"])) == ["resolved", "running"]
    assert list(stream)[-1]["conclude"]["run"].outcome == "resolved"
