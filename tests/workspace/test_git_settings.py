"""The user's git may be old, or set up in any way."""

import os
import shutil

import pytest
from forges import deliver
from projects import Project
from shop import FILES

from debugloop.agent.workspace.apply import apply_patch
from debugloop.agent.workspace.patches import file_patch

OLD, NEW = b"A = 1\r\nB = 1\r\nC = 1\r\n", b"A = 2\r\nB = 1\r\nC = 1\r\n"


@pytest.mark.parametrize("applied", [False, True])
@pytest.mark.parametrize("setting", ["true", "input", "attribute"])
def test_a_branch_keeps_the_line_endings_that_each_file_was_committed_with(project, setting, applied):
    repo = project({"crlf.py": OLD})
    if setting == "attribute":
        repo.write({".git/info/attributes": "* text=auto\n"})
    else:
        repo.git("config", "core.autocrlf", setting)
    repo.write({"lf.py": OLD})
    repo.commit()
    patch = file_patch("crlf.py", OLD, NEW) + file_patch("lf.py", OLD, NEW)
    if applied:
        apply_patch(repo.path, patch)
    deliver(repo.path, patch, "fix")
    assert repo.git("log", "--format=", "--numstat", "main..fix") == "1\t1\tcrlf.py\n1\t1\tlf.py\n"


def test_a_renamed_file_keeps_them_too(project):
    repo = project({"a.py": OLD})
    repo.git("config", "core.autocrlf", "true")
    deliver(repo.path, file_patch("a.py", OLD, None) + file_patch("b.py", None, OLD), "fix")
    assert repo.git("rev-parse", "fix:b.py") == repo.git("rev-parse", "main:a.py")


def test_a_work_trees_own_settings_are_copied_but_cannot_lead_back_to_it(project, copy_of):
    repo = project({"a.py": ""})
    repo.git("config", "extensions.worktreeConfig", "true")
    repo.git("config", "--worktree", "shop.flavour", "sweet")
    repo.git("config", "--worktree", "core.worktree", str(repo.path))
    copy = Project(copy_of(repo.path).root)
    assert copy.git("config", "shop.flavour") == "sweet\n"
    assert copy.git("rev-parse", "--show-toplevel").strip() == str(copy.path)


@pytest.fixture
def older_git(tmp_path):
    """Call it with a version to get a PATH whose git claims that, and ignores GIT_CONFIG_GLOBAL."""

    def install(version):
        script = tmp_path / "bin/git"
        script.parent.mkdir()
        script.write_text(
            f'#!/bin/sh\ncase "$*" in *--version) echo git version {version}; exit;; esac\n'
            f'unset GIT_CONFIG_GLOBAL\nexec {shutil.which("git")} "$@"\n'
        )
        script.chmod(0o755)
        return f"{script.parent}{os.pathsep}{os.environ['PATH']}"

    return install


def test_colour_never_reaches_a_patch(older_git, tmp_path, monkeypatch):
    expected = file_patch("a.py", OLD, NEW)
    (tmp_path / ".gitconfig").write_text("[color]\nui = always\ndiff = always\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", older_git("2.32.0"))
    assert file_patch("a.py", OLD, NEW) == expected


@pytest.mark.parametrize("command", ["fix", "doctor"])
def test_a_git_that_is_too_old_is_named(older_git, project, server, command):
    server.answer = "OK"
    done = project(FILES).run(command, PATH=older_git("2.30.2"))
    assert done.status == 2
    assert "2.30.2 is too old: debugloop needs git 2.32" in done.text
