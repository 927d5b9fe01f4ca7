import os
from pathlib import Path

import pytest

from debugloop.agent.errors import UsageError
from debugloop.agent.host.settings import load_settings
from debugloop.agent.llm.prompts import Prompts
from debugloop.agent.loop.replies import Analysis


def test_each_layer_overrides_the_one_before(tmp_path, monkeypatch):
    user = Path(os.environ["XDG_CONFIG_HOME"], "debugloop")
    user.mkdir()
    (user / "config.toml").write_text("max_calls = 7\nmax_time = 7\nmax_cost = 7\nmax_iterations = 7\n")
    (tmp_path / "pyproject.toml").write_text(
        "[tool.debugloop]\nmax_time = 8\nmax_cost = 8\nmax_iterations = 8\n"
    )
    monkeypatch.setenv("DEBUGLOOP_MAX_COST", "9")
    monkeypatch.setenv("DEBUGLOOP_MAX_ITERATIONS", "9")
    loaded = load_settings(tmp_path, max_iterations=10)
    assert (loaded.max_calls, loaded.max_time, loaded.max_cost, loaded.max_iterations) == (7, 8, 9, 10)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "debugloop.toml").write_bytes(b"\xef\xbb\xbf# note\r\nmax_iterations = 3\r\n")
    assert load_settings(tmp_path).max_iterations == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("max_iteration = 3", "max_iteration: unknown key"),
        ("max_iterations = 11", "less than or equal to 10"),
        ("max_cost = nan", "finite"),
        ("ensemble = true", "one agent"),
        ("max_consults = 2", "max_consults"),
        ('topology = "MAS"', "topology"),
        ('base_url = "http://127.0.0.1:1"', "may not set base_url"),
        ('api_key_env = "HOME"', "may not set api_key_env"),
        ("sandbox = false", "may not set sandbox"),
        ('sandbox = "no"', "may not set sandbox"),
        ('test_cmd = "make\xa0test"', "no-break space"),
        ("max_cost = ", "not valid TOML"),
        pytest.param("#" * (2**20 + 1), "larger than the limit", id="huge"),
    ],
)
def test_a_bad_repository_file_is_named_with_its_cause(tmp_path, text, cause):
    (tmp_path / "debugloop.toml").write_text(text)
    with pytest.raises(UsageError, match=cause) as caught:
        load_settings(tmp_path)
    assert "debugloop.toml" in str(caught.value)


def test_a_variant_holds_only_what_differs(tmp_path):
    (tmp_path / "system.md").write_bytes(b"\xef\xbb\xbfBe brief.\r\n")
    variant, default = Prompts.load(str(tmp_path)), Prompts.load()
    assert variant.render("system") == "Be brief."
    assert variant.sources["change.md"] == default.sources["change.md"]
    assert variant.hash != default.hash


@pytest.mark.parametrize("name", ["default", "compact"])
def test_a_copy_of_a_shipped_variant_is_valid(tmp_path, name):
    for file, text in Prompts.load(name).sources.items():
        (tmp_path / file).write_text(text)
    assert Prompts.load(str(tmp_path)).sources == Prompts.load(name).sources


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("change.md", "{{ nonsense }}", "undefined variable nonsense"),
        ("change.md", "{% if %}", "line 1"),
        ("analyse.md", "Typo", "no known template"),
        ("change.md", '{% include "other.md" %}', "other.md"),
        ("prompts.toml", "small = true", "small_model"),
    ],
)
def test_a_bad_variant_is_refused_on_loading(tmp_path, file, text, cause):
    (tmp_path / file).write_text(text)
    with pytest.raises(UsageError, match=cause):
        Prompts.load(str(tmp_path))


@pytest.mark.parametrize(("stated", "read"), [(0.85, 0.85), (8.5, 0.85), (85, 0.85), (-1, 0), (900, 1)])
def test_confidence_is_read_on_any_usual_scale(stated, read):
    assert Analysis(theory="t", confidence=stated).confidence == read


def test_a_null_or_a_no_is_not_a_hand_over():
    assert Analysis(theory="t", handover=None, requests=None) == Analysis(theory="t", handover="None.")
