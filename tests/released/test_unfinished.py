"""What an earlier release left unfinished goes on, unless the user has changed what it depends on."""

import json
import shutil

import pytest
from eval_examples import answer, make_suite
from projects import Project
from record_release import timid_variant
from sample_sessions import LOGIN, RELEASED, TWO_STEP_FIX

from debugloop.agent.errors import UsageError
from debugloop.agent.evaluation import conditions
from debugloop.agent.evaluation.folder import EvaluationFolder
from debugloop.agent.evaluation.plan import EvaluationOptions
from debugloop.agent.host import settings
from debugloop.agent.llm import prompts
from debugloop.graphs.evaluate import run_evaluation
from debugloop.graphs.sessions import read_session
from debugloop.graphs.triage import triage


def stopped(kind):
    return [pytest.param(folder, id=folder.name) for folder in sorted((RELEASED / kind).glob("*-stopped"))]


@pytest.fixture(params=stopped("evaluation"))
def asked(request, tmp_path, monkeypatch):
    """Call it with settings, to ask for that evaluation of a release with other defaults and prompts."""
    shutil.copytree(request.param, tmp_path / "out")
    make_suite(tmp_path, "first", "second")
    shipped = shutil.copytree(prompts.SHIPPED, tmp_path / "shipped")
    (shipped / "default/consult.md").write_text("Reworded.")
    monkeypatch.setattr(prompts, "SHIPPED", shipped)
    monkeypatch.setitem(settings._defaults(), "max_calls", 41)
    monkeypatch.setattr(conditions, "_defaults", conditions._defaults.__wrapped__)
    monkeypatch.setattr(conditions, "_release", lambda: "a later one")
    arguments = {"suite": str(tmp_path), "variants": ["default", timid_variant(tmp_path)], "repo": tmp_path}
    return lambda **values: EvaluationOptions(
        **arguments, out=tmp_path / "out", settings=settings.load_settings(tmp_path, **values)
    )


@pytest.mark.needs("a sandbox")
def test_an_evaluation_goes_on_under_todays_defaults_and_says_so(server, asked):
    server.answer = answer
    before = EvaluationFolder.of(asked()).results()
    evaluation = run_evaluation(asked())
    assert (evaluation.ending, evaluation.results[:2], len(server.requests)) == ("complete", before, 4)
    assert [result.status for result in evaluation.results] == ["fixed", "not_fixed", "not_fixed", "fixed"]
    assert "Another release made some attempts (1 of default, 1 of timid)" in evaluation.warnings[-1]
    latest = json.loads(
        (evaluation.out / "sessions" / evaluation.results[-1].session / "session.json").read_text()
    )
    assert latest["run"]["setup"]["settings"]["sandbox"] == settings.Settings().sandbox
    assert EvaluationFolder.of(asked()).to_run() == []

    (prompts.SHIPPED / "default/consult.md").write_text("Edited in a checkout, with no upgrade.")
    with pytest.raises(UsageError, match="prompts_hash was"):
        EvaluationFolder.of(asked())


@pytest.mark.parametrize(
    "values", [{"sandbox": True}, {"sandbox": False}, {"sandbox_network": True}, {"max_calls": 40}]
)
def test_isolation_and_the_earlier_default_are_no_change(asked, values):
    assert len(EvaluationFolder.of(asked(**values)).to_run()) == 2


@pytest.mark.parametrize(
    "values", [{"max_calls": 7}, {"max_cost": 9}, {"model": "other"}, {"wrapper": "env"}]
)
def test_a_setting_that_the_user_changed_is_refused(asked, values):
    with pytest.raises(UsageError, match=f"{next(iter(values))} was"):
        EvaluationFolder.of(asked(**values))


@pytest.mark.parametrize(
    ("file", "text", "named"),
    [
        ("timid/system.md", "Try hard.", "prompts was"),
        ("timid/consult.md", "Reworded.", "prompts was"),
        ("timid/phrases.toml", "", "prompts was"),
        ("timid/variant.toml", "", "max_iterations was 3"),
        ("suite.toml", '[[case]]\nid = "first"\nrepo = "shop"\nbug = "Wrong."\ncheck = "true"', "bug was"),
    ],
)
def test_a_variant_or_case_that_the_user_changed_is_refused(asked, tmp_path, file, text, named):
    (tmp_path / file).write_text(text)
    with pytest.raises(UsageError, match=named):
        EvaluationFolder.of(asked())


def test_a_setting_that_came_later_counts_only_if_the_user_sets_it():
    earlier = conditions.Conditions(release="1", chosen={"gone": 1}, shipped={})
    assert conditions.Conditions(release="2", chosen={}, shipped={"new": 1}).changes_since(earlier) == []
    assert conditions.Conditions(release="2", chosen={"new": 2}, shipped={}).changes_since(earlier) == [
        "new was None, is 2"
    ]


@pytest.mark.parametrize("sample", stopped("triage"))
@pytest.mark.needs("a sandbox")
def test_a_triage_goes_on_where_it_stopped(sample, tmp_path, server):
    repo = Project.create(tmp_path / "moved", LOGIN).path
    [stored] = (shutil.copytree(sample, repo / ".debugloop") / "triage").iterdir()
    server.script(*TWO_STEP_FIX[2:])
    batch = triage(repo, settings=settings.load_settings(repo, test_cmd="pytest"), fix=True)
    assert (batch.id, batch.outcome) == (stored.name, "resolved")
    assert server.purposes == ["analyze", "change", "conclude"]
    assert read_session(path="run.setup.settings.sandbox", repo=repo) == settings.Settings().sandbox
