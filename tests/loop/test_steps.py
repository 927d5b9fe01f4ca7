"""What steps share, what they may change, and the words that they use."""

import re
from pathlib import Path

import pytest
from scripted import analysis, change, conclusion, text_of
from shop import FILES, FIX

from debugloop.agent.errors import BudgetExhaustedError, UsageError
from debugloop.agent.host.files import read_toml, shipped
from debugloop.agent.llm.prompts import Prompts
from debugloop.agent.loop.starting import new_session
from debugloop.agent.loop.step import Changes, perform
from debugloop.agent.loop.toolkit import Toolkit
from debugloop.agent.session.run import Task
from debugloop.agent.session.store import SessionFolder
from debugloop.graphs import api
from debugloop.graphs.fix import graph


def test_a_step_changes_only_what_its_signature_says(tmp_path):
    def honest(task: Changes[Task]):
        task.hints.append("a")

    def sly(task: Task):
        task.hints.append("a")

    session = new_session(tmp_path)
    with Toolkit(session, SessionFolder(tmp_path), api.load_settings()) as tools:
        assert (perform(honest, session, tools).run.task.hints, session.run.task.hints) == (["a"], [])
        with pytest.raises(AssertionError, match="sly changed"):
            perform(sly, session, tools)


def test_the_embedded_graph_has_one_copy_and_one_budget(project, server, temporary, monkeypatch):
    repo, copies = project(FILES), set()
    server.script(analysis(), FIX, conclusion())
    for _ in graph.stream({}, context={"repo": str(repo.path)}):
        copies |= set(temporary.glob("dl-copy-*"))
    assert len(copies) == 1 and not copies.pop().exists()

    monkeypatch.setenv("DEBUGLOOP_MAX_CALLS", "1")
    server.script(analysis(), FIX)
    with pytest.raises(BudgetExhaustedError):
        graph.invoke({}, context={"repo": str(repo.path)})


def test_a_variant_words_a_refusal_in_its_own_way(project, server, tmp_path):
    (tmp_path / "phrases.toml").write_text('read_only = "Hands off $path."')
    server.script(analysis(), change("tests/test_cart.py", "== 5", "== 6"), FIX, conclusion())
    assert api.fix(project(FILES).path, settings=api.load_settings(prompts=str(tmp_path))).exit_status == 0
    assert "Hands off tests/test_cart.py." in text_of(server.requests[2])


@pytest.mark.parametrize(
    "line", ['read_only = "$file"', 'read_only = "5 $"', 'nonesuch = ""', "read_only = 1"]
)
def test_a_phrase_that_could_not_be_used_is_refused_at_once(tmp_path, line):
    (tmp_path / "phrases.toml").write_text(line)
    with pytest.raises(UsageError, match=r"phrases\.toml"):
        Prompts.load(str(tmp_path))


def test_every_phrase_is_used_and_no_refusal_is_worded_in_python():
    source = "".join(file.read_text() for file in (Path(__file__).parents[2] / "agent").rglob("*.py"))
    phrases = read_toml(shipped("prompts") / "default/phrases.toml")
    assert set(re.findall(r'\b(?:say|EditRefusedError)\(\s*f?"(.*?)"', source)) <= phrases.keys()
    assert phrases.keys() - set(re.findall(r'"(\w+)"', source)) == {"block_form"}
