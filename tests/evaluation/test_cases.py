"""Suites made from a project's history."""

import shutil
import subprocess

import pytest
from eval_examples import EXAMPLE_FIXES, answer
from projects import PLAIN_PYTHON, Project
from scripted import text_of

from debugloop.agent.evaluation.checkout import check_out, commit_id
from debugloop.agent.evaluation.history import candidates
from debugloop.agent.host.settings import Settings
from debugloop.graphs.evaluate import evaluate

BUG, FIX = EXAMPLE_FIXES["scores.py"]
SOURCE = "import _version\n\n\ndef top_scores(scores, count):\n"
TEST = "from scores import top_scores\n\n\ndef test_{}():\n    assert top_scores({}, 2) == {}\n"


@pytest.fixture
def shop(tmp_path):
    """A src layout that is installed editable, needs a generated module, and has uncommitted work."""
    files = {"src/scores.py": f"{SOURCE}{BUG}\n", "tests/test_old.py": TEST.format("empty", [], [])}
    project = Project.create(tmp_path / "my shop", files | {".gitignore": ".venv\n_version.py\nbuild\n"})

    def commit(subject, files):
        project.write(files)
        project.commit(subject)

    podium = {"tests/test_podium é.py": TEST.format("podium", [1, 3, 2], [3, 2])}
    commit(
        "Sort downwards",
        podium | {"src/scores.py": f"{SOURCE}{FIX}\n", "NEWS.md": "Use reverse=True.\n" * 20},
    )
    commit("Tidy", {"src/scores.py": f"{SOURCE}{FIX}\n\n", "tests/test_one.py": TEST.format("one", [1], [1])})
    commit("Add a lot", {"src/big.py": "x = 1\n" * 11, "tests/test_big.py": "import big\n"})
    commit("Add more", {"src/untested.py": "x = 1\n"})
    project.commit("Nothing")
    shutil.copytree(PLAIN_PYTHON.parent.parent, project.path / ".venv", symlinks=True)
    [site] = project.path.glob(".venv/lib/*/site-packages")
    (site / "shop.pth").write_text(f"{project.path}/src\n")
    project.write({"src/_version.py": "", "build/scores.py": f"{SOURCE}{FIX}\n", "draft.txt": "mine"})
    return project


def test_a_mined_suite_moves_with_its_repo_and_can_be_fixed(shop, server, tmp_path):
    before = shop.snapshot()
    done = shop.run("cases", "--json")
    [case], [dropped] = done.json["cases"], done.json["dropped"]
    assert case["tests"] == ["tests/test_podium é.py::test_podium"]
    assert shop.git("log", "-1", "--format=%s", case["tests_from"]) == "Sort downwards\n"
    assert "do not fail" in dropped["reason"]
    assert shop.snapshot() == before
    assert "--force" in shop.run("cases").stderr

    moved = Project(shop.path.rename(tmp_path / "moved"))
    next(moved.path.glob(".venv/lib/*/site-packages/shop.pth")).write_text(f"{moved.path}/src\n")
    before = moved.snapshot()
    server.answer = lambda request: answer(request, {"src/scores.py": (BUG, FIX)})
    evaluation = evaluate(moved.path / ".debugloop/suites/history.toml", repo=moved.path)
    assert [result.status for result in evaluation.results] == ["fixed"], evaluation.warnings
    assert not any(word in text_of(server.requests[0]) for word in ("reverse", "downwards"))
    assert moved.snapshot() == before


def test_a_checkout_holds_neither_the_fix_nor_later_history(shop, tmp_path):
    commit = candidates(shop.path, "HEAD", 100, 10)[-1]
    copy = Project(check_out(shop.path, commit.parent, commit.id, tmp_path / "copy", Settings()).root)
    assert copy.git("ls-files", "-z").split("\0")[:-1] == [
        ".gitignore",
        "src/scores.py",
        "tests/test_old.py",
        "tests/test_podium é.py",
    ]
    assert copy.git("status", "--porcelain") == ""
    assert copy.git("rev-list", "--all", "--count") == "1\n"
    fixed_source = shop.git("rev-parse", "HEAD:src/scores.py").strip()
    for later in (commit.id, fixed_source):
        with pytest.raises(subprocess.CalledProcessError):
            copy.git("cat-file", "-e", later)
    assert not (copy.path / "build").exists()


def test_candidates_of_a_project_inside_a_larger_repo(project):
    repo = project({"api/app.py": "", "web/app.js": ""})
    for folder in ("api", "web"):
        repo.write({f"{folder}/app.py": "x = 1\n", f"{folder}/tests/test_app.py": "import app\n"})
        repo.commit(f"Mend {folder}")
    assert [commit.subject for commit in candidates(repo.path / "api", "HEAD", 100, 10)] == ["Mend api"]


def test_no_history_is_a_clear_error(tmp_path):
    done = Project(tmp_path).run("cases")
    assert (done.status, "has no commit 'HEAD'" in done.stderr) == (2, True)


def test_a_commit_may_be_named_by_its_message(project):
    repo = project({"cart.py": "RATE = 1\n"})
    for rate in (2, 3):
        repo.write({"cart.py": f"RATE = {rate}\n"})
        repo.commit(f"Charge {rate}")
    assert commit_id(repo.path, ":/Charge 2") == commit_id(repo.path, "HEAD~") != commit_id(repo.path, "HEAD")
