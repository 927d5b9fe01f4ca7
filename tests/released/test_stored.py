"""The published schema is current, and what was stored in any format version opens whole."""

import json
import re
import shutil
from pathlib import Path

import jsonschema
import pytest
from eval_examples import GIVE_UP, make_suite, variant
from sample_sessions import LOGIN, RELEASED, TWO_STEP_FIX, finished

from debugloop.agent.errors import UsageError
from debugloop.agent.evaluation import conditions, summary
from debugloop.agent.evaluation.folder import EvaluationFolder
from debugloop.agent.evaluation.plan import Plan
from debugloop.agent.evaluation.suite import Suite
from debugloop.agent.evaluation.variants import load_variants
from debugloop.agent.host.settings import Settings
from debugloop.agent.llm.calls import read_calls
from debugloop.agent.session.schema import FORMAT_VERSION
from debugloop.agent.session.session import session_schema
from debugloop.agent.session.status import status_of
from debugloop.agent.session.store import SessionFolder
from debugloop.agent.triage import batch
from debugloop.app.dashboard.overview import evaluation_page, triage_page
from debugloop.app.dashboard.pages import session_page
from debugloop.graphs.sessions import read_session, update_session

PUBLISHED = json.loads((Path(__file__).parents[2] / "docs" / "session.schema.json").read_text())


def lost(stored, loaded, path=""):
    """The paths whose stored value did not survive loading. New keys with defaults are no loss."""
    if isinstance(stored, dict) and isinstance(loaded, dict):
        return [each for key in stored for each in lost(stored[key], loaded.get(key), f"{path}.{key}")]
    if isinstance(stored, list) and isinstance(loaded, list) and len(stored) == len(loaded):
        return [each for pair in zip(stored, loaded, strict=True) for each in lost(*pair, f"{path}[]")]
    return [] if stored == loaded else [path]


def without_decide(run):
    """As format version 3 had it. No sample has a fix in two steps."""
    progress = run["progress"]
    attempts = [
        each | {"wonFoothold": each["gainedTargets"], "firstOfTwo": False} for each in progress["attempts"]
    ]
    return run | {
        "trees": run["trees"] | {"foothold": run["trees"].get("lastGain")},
        "progress": progress | {"attempts": attempts, "draft": progress["draft"] | {"firstOfTwo": False}},
    }


def with_sentences(run):
    """As format version 2 had it."""
    escalation = run["progress"].get("escalation", {})
    said = {"escalation": escalation.get("said", ""), "outdatedTest": escalation.get("file", "")}
    warnings = [each["subject"] for each in run["warnings"]]
    return run | {"warnings": warnings, "progress": run["progress"] | said}


def flat_run(run):
    """As format version 1 had it."""
    parts = ("task", "setup", "baseline", "trees", "located", "progress")
    flat = run | {key: value for part in parts for key, value in run[part].items()}
    draft = flat["draft"] | {
        "newLines": [line for lines in flat["draft"]["newLines"].values() for line in lines]
    }
    return flat | {"targets": flat["kept"]["targets"], "draft": draft}


def test_the_published_schema_is_current():
    jsonschema.Draft202012Validator.check_schema(PUBLISHED)
    assert session_schema() == PUBLISHED, "run: make docs"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_session_of_every_format_version_opens_whole(version):
    folder = SessionFolder(RELEASED / f"session/{version}")
    stored = json.loads(folder.file.read_text())
    assert stored["metadata"]["formatVersion"] == version
    assert stored["run"]["outcome"] == "resolved"
    session = folder.load()
    opened = session.document()
    opened["metadata"]["formatVersion"] = version
    for earlier in (without_decide, with_sentences, flat_run)[: FORMAT_VERSION - version]:
        opened["run"] = earlier(opened["run"])
    assert lost(stored, opened) == []
    jsonschema.validate(session.document(), PUBLISHED)
    assert folder.patch(session.run.trees.kept.patch) == folder.fix_patch.read_bytes()
    assert folder.report(session.run.trees.start.report).having("failed") == session.run.targets
    assert len(read_calls(folder.calls)) == session.usage.calls


@pytest.mark.parametrize("version", range(1, batch.FORMAT_VERSION + 1))
def test_a_triage_of_every_format_version_opens_whole(version):
    file = RELEASED / f"triage/{version}/triage.json"
    stored = json.loads(file.read_text())
    assert (stored["format_version"], stored["outcome"]) == (version, "resolved")
    assert lost(stored, batch.Batch.load(file).model_dump(mode="json")) == []
    assert "Nobody is active" in triage_page(file.parent)


@pytest.mark.parametrize("version", range(1, summary.FORMAT_VERSION + 1))
def test_an_evaluation_of_every_format_version_opens_whole_and_is_not_run_again(
    version, tmp_path, monkeypatch
):
    out = shutil.copytree(RELEASED / f"evaluation/{version}", tmp_path / "out")
    stored = json.loads((out / "eval.json").read_text())
    assert (stored["format_version"], stored["ending"]) == (version, "complete")
    evaluation = summary.Evaluation.load(out / "eval.json")
    assert lost(stored, evaluation.model_dump(mode="json")) == []
    assert "timid" in evaluation_page(out)

    make_suite(out, "scores")
    variants = load_variants(
        ["default", variant(out / "timid", system_md=GIVE_UP)], Settings(model="scripted")
    )
    monkeypatch.setattr(conditions, "_release", lambda: "a later one")
    ledger = EvaluationFolder(out, Plan.of(Suite.load(out), variants, repeats=1))
    assert (ledger.results(), ledger.to_run()) == (evaluation.results, [])


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_released_settings_keep_their_meaning(version):
    stored = json.loads((RELEASED / f"session/{version}/session.json").read_text())["run"]
    stored = stored.get("setup", stored)["settings"]
    assert lost(stored, Settings().changed(**stored).model_dump()) == []


@pytest.mark.parametrize(
    ("run", "progress", "flags"),
    [
        ({"outcome": "escalated"}, {"escalation": "Ask.", "outdatedTest": "t.py"}, "--allow-edit t.py"),
        (
            {"outcome": "budget_exhausted", "reason": "reached the cap of 50 s (--max-time)"},
            {},
            "--max-time 100",
        ),
    ],
)
def test_the_sentences_of_version_2_survive_and_lead_on(tmp_path, run, progress, flags):
    folder = SessionFolder(shutil.copytree(RELEASED / "session/2", tmp_path / ".debugloop/sessions/old"))
    stored = json.loads(folder.file.read_text())
    stored["run"] |= run | {"warnings": ["The patch has {braces}", "1 test failed"]}
    stored["run"]["progress"] |= progress
    stored["run"]["setup"]["settings"]["max_time"] = 50
    folder.file.write_text(json.dumps(stored))
    session = folder.load()
    assert lost(stored["run"], with_sentences(without_decide(session.document()["run"]))) == []
    assert [(str(each), each.is_of_patch) for each in session.run.warnings] == [
        ("The patch has {braces}", True),
        ("1 test failed", False),
    ]
    assert flags in status_of(session, folder).next_steps[0]


def test_a_newer_session_is_refused_and_left_alone(tmp_path):
    folder = finished(tmp_path)
    document = json.loads(folder.file.read_text()) | {"somethingNew": 1}
    document["metadata"]["formatVersion"] = FORMAT_VERSION + 1
    folder.file.write_text(json.dumps(document))
    for attempt in (
        lambda: read_session(folder.id, repo=tmp_path),
        lambda: update_session(folder.id, {"dashboard.progress": 1}, repo=tmp_path),
        lambda: session_page(folder, live=False),
    ):
        with pytest.raises(UsageError, match=f"format version {FORMAT_VERSION + 1}.*upgrade debugloop"):
            attempt()
    assert json.loads(folder.file.read_text()) == document


@pytest.mark.parametrize("name", ["1-stopped", "1-escalated"])
def test_a_session_of_version_1_resumes(project, server, name):
    """The first was stopped with a change about to be tested."""
    repo = project(LOGIN)
    shutil.copytree(RELEASED / "session" / name, repo.path / ".debugloop/sessions/earlier")
    server.script(*TWO_STEP_FIX[2:])
    done = repo.run("resume", "--json", "--base-url", server.url)
    assert (done.status, done.session["metadata"]["formatVersion"]) == (0, FORMAT_VERSION)
    assert server.purposes == ["analyze", "change", "conclude"]
    assert [each["test_result"]["passed"] for each in done.session["iterations"]] == [False, True]


def test_a_copy_of_the_released_prompts_works_after_its_upgrade_step(project, server, tmp_path):
    repo, copy = project(LOGIN), shutil.copytree(RELEASED / "prompts", tmp_path / "mine")
    refused = repo.run("fix", "--prompts", copy)
    assert refused.status == 2 and "change.md uses the undefined variable pair_open" in refused.text

    text = (copy / "change.md").read_text()
    (copy / "change.md").write_text(re.sub(r"(?s){% if pair_open %}.*?{% endif %}", "", text))
    server.script(*TWO_STEP_FIX)
    assert repo.run("fix", "--prompts", copy).status == 0


def stopped_at(tmp_path, node, draft, **progress):
    """A session of version 2, as it would stand before that node."""
    folder = SessionFolder(shutil.copytree(RELEASED / "session/2", tmp_path / "old"))
    stored = json.loads(folder.file.read_text())
    stored["run"]["node"] = node
    stored["run"]["progress"] |= progress | {"draft": stored["run"]["progress"]["draft"] | draft}
    folder.file.write_text(json.dumps(stored))
    return folder.load().run.progress


def test_a_pass_that_awaited_verification_still_does(tmp_path):
    trial = stopped_at(tmp_path, "verify", {"passed": {"patch": "a.patch"}}).draft.trial
    assert (trial.result, trial.tree.patch) == ("passed", "a.patch")


@pytest.mark.parametrize(("node", "pending"), [("gather", ["x"]), ("minimal_change", [])])
def test_lookups_are_fetched_once(tmp_path, node, pending):
    diagnosis = {"title": "", "theory": "", "confidence": 1, "requests": [{"kind": "search", "target": "x"}]}
    draft = stopped_at(tmp_path, node, {"diagnosis": diagnosis}).draft
    assert [each.target for each in draft.lookups] == pending


def test_the_first_of_two_steps_stays_for_one_more_try(tmp_path):
    repair = stopped_at(tmp_path, "analyze", {}, beforePair={"patch": "a.patch"}).repair
    assert (repair.before.patch, repair.steps_left) == ("a.patch", 1)
