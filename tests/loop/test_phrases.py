"""The sentences that code puts into a prompt."""

import re
from pathlib import Path

import pytest
from scripted import analysis, change, conclusion, text_of
from shop import FILES, FIX

from debugloop.agent.errors import UsageError
from debugloop.agent.host.files import read_toml, shipped
from debugloop.agent.llm.prompts import Prompts
from debugloop.graphs import api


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
