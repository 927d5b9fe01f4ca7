"""What we store is closed to other users, and passed over by the project's own checks."""

import os
import shutil
import subprocess

import pytest
from eval_examples import ledger_with
from needs import NODE_MODULES
from sample_sessions import RELEASED
from toolchains import contents

from debugloop.agent.evaluation.analysis import analyse
from debugloop.agent.evaluation.folder import EvaluationFolder
from debugloop.agent.host.files import KEEP_OUT
from debugloop.agent.session.store import SessionFolder
from debugloop.graphs.sessions import create_session, list_sessions


@pytest.fixture(autouse=True)
def open_umask():
    earlier = os.umask(0)
    yield
    os.umask(earlier)


def open_to_others(top):
    """The files that another user could reach from here and read."""
    if not top.stat().st_mode & 0o077:
        return []
    return [name for each in top.iterdir() for name in open_to_others(each)] if top.is_dir() else [top.name]


def evaluate_into(out, repo, scratch):
    ledger = EvaluationFolder(out, ledger_with(scratch, {"a": {"x": "F"}}).plan)
    with ledger.held(repo):
        analyse(ledger, "running").save(ledger.summary)
        shutil.copytree(RELEASED / "session/2", ledger.sessions / "attempt")


def test_a_new_folder_is_private(tmp_path):
    create_session("s", repo=tmp_path)
    assert open_to_others(tmp_path / ".debugloop") == []


def test_an_earlier_folder_is_closed_when_it_is_first_read_and_loses_nothing(tmp_path):
    state = shutil.copytree(RELEASED / "triage/1-stopped", tmp_path / ".debugloop")
    state.chmod(0o777)
    before = contents(state)
    assert [session.state for session in list_sessions(tmp_path)] == ["model_unavailable"]
    assert open_to_others(state) == []
    assert before.items() <= contents(state).items()


def test_a_folder_that_holds_more_than_ours_stays_as_open_as_it_was(tmp_path):
    for name in ("repo", "linked", "out"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "notes.txt").touch()
    (tmp_path / "repo/.debugloop").symlink_to(tmp_path / "linked")
    create_session("s", repo=tmp_path / "repo")
    evaluate_into(tmp_path / "out", tmp_path / "repo", tmp_path / "scratch")
    for name in ("linked", "out"):
        assert set(open_to_others(tmp_path / name)) - {".lock"} == {"notes.txt"}
        assert not KEEP_OUT.keys() & {entry.name for entry in (tmp_path / name).iterdir()}


@pytest.mark.needs("npm packages")
def test_the_projects_checks_pass_over_all_that_is_stored(project, tmp_path):
    repo = project({"biome.json": "{}\n", ".prettierrc": "{}\n", "cart.js": "export const total = 1;\n"})
    shutil.copytree(RELEASED / "triage/1-stopped", repo.path / ".debugloop")
    evaluate_into(repo.path / "results", repo.path, tmp_path / "scratch")
    (repo.path / "results/report.html").write_text("<p   >Report")
    assert SessionFolder(repo.path).bug.suffix == ".txt"
    assert repo.git("status", "--porcelain") == ""
    for tool, *arguments in (["prettier", "--check", "."], ["biome", "ci", "."]):
        done = subprocess.run([NODE_MODULES / ".bin" / tool, *arguments], cwd=repo.path, capture_output=True)
        assert done.returncode == 0, done
