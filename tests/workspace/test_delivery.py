import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from forges import deliver
from projects import Project

from debugloop.agent.errors import UsageError
from debugloop.agent.workspace import apply
from debugloop.agent.workspace.apply import DeliveryError, apply_patch
from debugloop.agent.workspace.commits import paths_unlike
from debugloop.agent.workspace.delivery import check_branch
from debugloop.agent.workspace.patches import file_patch, with_same_change
from debugloop.agent.workspace.swap import swap

PADDING = "".join(f"# {number}\n" for number in range(8))
FILES = {"a.py": f"{PADDING}A = 1\n", "pkg/b.py": "B = 1\n"}
FIXED = {"a.py": f"{PADDING}A = 2\n", "new/c.py": "C = 2\n", "pkg/b.py": "B = 2\n"}


@pytest.fixture(scope="module")
def patch():
    old = {path: text.encode() for path, text in FILES.items()}
    return b"".join(file_patch(path, old.get(path), text.encode()) for path, text in FIXED.items())


def with_fix(snapshot):
    return snapshot | {path: text.encode() for path, text in FIXED.items()}


def test_applying_changes_those_files_only_and_twice_is_once(project, patch):
    repo = project(FILES)
    (repo.path / "a.py").chmod(0o750)
    second = int((repo.path / "a.py").stat().st_mtime)
    before = repo.snapshot()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(apply_patch, [repo.path] * 2, [patch] * 2)) == [list(FIXED)] * 2
    assert repo.snapshot() == with_fix(before)
    status = (repo.path / "a.py").stat()
    assert status.st_mode & 0o777 == 0o750 and int(status.st_mtime) != second


def test_edits_elsewhere_in_the_file_are_kept(project, patch):
    repo = project(FILES | {"a.py": f"import os\n{FILES['a.py']}"})
    apply_patch(repo.path, patch)
    assert repo.read("a.py") == f"import os\n{FIXED['a.py']}"


@pytest.mark.parametrize("meanwhile", ["edited", "deleted", "created", "linked"])
def test_a_patch_that_no_longer_fits_changes_nothing(project, patch, meanwhile, tmp_path):
    repo = project(FILES)
    if meanwhile == "deleted":
        (repo.path / "pkg/b.py").unlink()
    elif meanwhile == "linked":
        (repo.path / "pkg").rename(tmp_path / "elsewhere")
        (repo.path / "pkg").symlink_to(tmp_path / "elsewhere")
    else:
        repo.write({"pkg/b.py" if meanwhile == "edited" else "new/c.py": "MINE = 1\n"})
    before = Project(tmp_path).snapshot()
    with pytest.raises(DeliveryError, match=r"no longer fits.*(pkg/b|new/c)\.py"):
        apply_patch(repo.path, patch)
    assert Project(tmp_path).snapshot() == before


def test_a_hunk_never_moves_to_a_look_alike(project):
    body = f"{PADDING}A = 1\n{PADDING}"
    text = f"def one():\n{body}def two():\n{body}"
    patch = file_patch("a.py", text.encode(), text.replace("A = 1", "A = 2", 1).encode())
    with pytest.raises(DeliveryError):
        apply_patch(project({"a.py": text.replace("A = 1", "A = 'mine'", 1)}).path, patch)


@pytest.mark.parametrize("path", ["../a.py", ".git/hooks/pre-commit"])
def test_a_patch_cannot_leave_the_project(project, path):
    with pytest.raises(DeliveryError, match="outside the project"):
        apply_patch(project(FILES).path, file_patch(path, None, b"x\n"))


@pytest.mark.parametrize("writes", range(5))
def test_a_disk_that_fills_at_any_write_changes_nothing(project, patch, monkeypatch, writes):
    repo, room = project(FILES), iter(range(writes))
    before = repo.snapshot()

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(DeliveryError, match="No space left"):
        apply_patch(repo.path, patch)
    assert repo.snapshot() == before and not (repo.path / "new").exists()


def test_a_rename_that_fails_takes_back_the_others(tmp_path):
    Project(tmp_path).write({"a": "old", "a.new": "new", "a.old": "old", "b.new": "new"})
    moves = [("a.new", "a", "a.old"), ("b.new", "made/b", ""), ("missing", "c", "")]
    with pytest.raises(FileNotFoundError):
        swap([tuple(name and str(tmp_path / name) for name in move) for move in moves])
    assert [path.name for path in tmp_path.iterdir()] == ["a"] and (tmp_path / "a").read_text() == "old"


KILLED_AT = """
import os, pathlib, subprocess, sys
from debugloop.agent.workspace.apply import apply_patch

def dying(call):
    def wrapper(*arguments, **options):
        result = call(*arguments, **options)
        if sys.argv[1] == "staging" or options.get("start_new_session"):
            os.killpg(0, 9)
        return result
    return wrapper

os.fsync, subprocess.Popen = [dying(at) if (at is os.fsync) == (sys.argv[1] == "staging") else at
                              for at in (os.fsync, subprocess.Popen)]
apply_patch(pathlib.Path.cwd(), sys.stdin.buffer.read())
"""


@pytest.mark.parametrize("moment", ["staging", "swapping"])
def test_kill_9_leaves_all_of_the_patch_or_none(project, patch, moment):
    repo = project(FILES)
    before = repo.snapshot()
    command = [sys.executable, "-c", KILLED_AT, moment]
    assert (
        subprocess.run(command, cwd=repo.path, input=patch, start_new_session=True).returncode
        == -signal.SIGKILL
    )
    with apply._locked(repo.path):
        assert repo.snapshot() == (before if moment == "staging" else with_fix(before))
    apply_patch(repo.path, patch)
    assert repo.snapshot() == with_fix(before) and not (repo.path / ".debugloop/staging").exists()


def test_a_patch_left_half_applied_is_finished(project, patch):
    repo = project(FILES | {"a.py": FIXED["a.py"]})
    before = repo.snapshot()
    apply_patch(repo.path, patch)
    assert repo.snapshot() == with_fix(before)


def all_but_new_objects(repo):
    return {
        name: data for name, data in repo.snapshot().items() if "objects/" not in name and "/fix" not in name
    }


def test_a_branch_from_a_clean_tree_is_one_commit(project, patch, tmp_path, monkeypatch):
    repo = project(FILES)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    repo.git("config", "user.useConfigOnly", "true")
    for name in ("reference-transaction", "post-index-change"):
        (repo.path / ".git/hooks" / name).write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
        (repo.path / ".git/hooks" / name).chmod(0o755)
    before = all_but_new_objects(repo)
    deliver(repo.path, patch, "fix/it", message="Mend it\n\n$(why)")
    assert all_but_new_objects(repo) == before and not (tmp_path / "ran").exists()
    assert repo.git("log", "--format=%an %s %b", "main..fix/it").strip() == "debugloop Mend it $(why)"
    assert {path: repo.git("show", f"fix/it:{path}") for path in FIXED} == FIXED


@pytest.mark.parametrize("applied", [False, True])
def test_a_branch_holds_nothing_that_is_untracked_staged_or_edited(project, patch, applied):
    repo = project(FILES | {"gone.py": "", "staged.py": ""})
    repo.write({"staged.py": "x = 1\n", "new.py": "", "key.json": "{}"})
    repo.write({"a.py": FILES["a.py"].replace("# 6", "# Mine")})
    patch = patch.replace(b" # 6", b" # Mine")
    repo.git("add", "staged.py", "new.py")
    (repo.path / "gone.py").unlink()
    (repo.path / "a.py").chmod(0o755)
    if applied:
        apply_patch(repo.path, patch)
    before = all_but_new_objects(repo)
    assert deliver(repo.path, patch, "fix").branch == "fix" and all_but_new_objects(repo) == before
    log = repo.git("log", "--format=%s", "--name-status", "--no-renames", "main..fix")
    assert " ".join(log.split()) == "Mend it M a.py A new/c.py M pkg/b.py"
    assert repo.git("show", "fix:a.py") == FIXED["a.py"]
    assert repo.git("ls-tree", "fix", "a.py").startswith("100644")


@pytest.mark.parametrize(
    ("committed", "said"),
    [("B = 0\n", "does not fit pkg/b.py"), (None, "does not fit pkg/b.py"), ("B = 2\n", "changes nothing")],
)
def test_a_fix_of_uncommitted_lines_makes_no_branch(project, committed, said):
    repo = project({"pkg/b.py": committed} if committed else {"a.py": ""})
    repo.write({"pkg/b.py": "B = 1\n"})
    done = deliver(repo.path, file_patch("pkg/b.py", b"B = 1\n", b"B = 2\n"), "fix")
    assert said in done.error and (done.retry, repo.git("branch")) == (["--branch", "fix"], "* main\n")


@pytest.mark.parametrize(
    ("before", "after", "committed", "result"),
    [("mAbm", "mXbm", "Ab", "Xb"), ("aBm", "aXYm", "aB", "aXY"), ("abm", "abmX", "gab", "gabX")],
)
def test_a_change_leaves_the_uncommitted_lines_that_border_on_it(before, after, committed, result):
    *versions, wanted = (
        "".join(f"{line}\n" for line in each).encode() for each in (before, after, committed, result)
    )
    assert with_same_change(*versions) == wanted


def test_a_copy_can_start_from_a_commit_and_keeps_what_git_ignores(project, copy_of):
    files = {"api/a.py": "", "api/hidden.py": "", "lib/gone.py": "", "run.sh": "", ".gitignore": "*.db\n"}
    repo, inner = project(files), project({"in.py": ""}, "project/vendor")
    (repo.path / "link").symlink_to("run.sh")
    (repo.path / "run.sh").chmod(0o755)
    repo.commit()
    clean = copy_of(repo.path / "api").digests
    repo.git("update-index", "--assume-unchanged", "api/hidden.py")
    for name in ("lib/gone.py", "link"):
        (repo.path / name).unlink()
    (repo.path / "run.sh").chmod(0o644)
    repo.write(
        {"api/hidden.py": "x", "api/new/b.py": "", "link/c.py": "", "data.db": "mine", "forced.db": ""}
    )
    repo.git("add", "--force", "forced.db")
    inner.write({"in.py": "x", "more.py": ""})
    before, copy = repo.snapshot(), copy_of(repo.path / "api")
    assert paths_unlike(repo.path, "HEAD", clean) == []
    assert paths_unlike(repo.path, "HEAD", copy.digests) == [
        *("api/hidden.py", "api/new/b.py", "forced.db", "lib/gone.py", "link", "link/c.py", "run.sh"),
        *("vendor/in.py", "vendor/more.py"),
    ]
    copy.start_from("HEAD")
    copy.runs.undo()
    assert Project(copy.top).git("status", "--porcelain", "--ignored") == "!! data.db\n"
    assert not (copy.root / "new").exists() and repo.snapshot() == before


def test_a_branch_follows_the_repositorys_line_endings_and_folders(project, copy_of):
    repo = project({".gitattributes": "* text=auto\n", "api/a.py": b"A = 1\r\nB = 1\r\n"})
    copy = copy_of(repo.path / "api")
    copy.write("a.py", b"A = 2\r\nB = 1\r\n")
    deliver(repo.path / "api", copy.patch(), "fix")
    assert repo.git("log", "--format=", "--numstat", "main..fix") == "1\t1\tapi/a.py\n"


def test_a_branch_in_the_middle_of_a_merge(project, patch):
    repo = project(FILES)
    repo.git("branch", "other")
    for branch in ("other", "main"):
        repo.git("switch", "-q", branch)
        repo.write({"both.txt": branch})
        repo.commit()
    with pytest.raises(subprocess.CalledProcessError):
        repo.git("merge", "other")
    repo.write({"both.txt": "settled"})
    before = all_but_new_objects(repo)
    deliver(repo.path, patch, "fix")
    assert repo.git("show", "fix:both.txt") == "main" and all_but_new_objects(repo) == before


def test_a_branch_before_the_first_commit(tmp_path, patch):
    repo = Project(tmp_path)
    repo.write(FILES)
    with pytest.raises(UsageError, match="needs a git repository"):
        check_branch(tmp_path, "fix")
    repo.git("init", "-q", "--initial-branch=main")
    with pytest.raises(UsageError, match="already a branch"):
        check_branch(tmp_path, "main")
    assert "Commit your files first" in deliver(tmp_path, patch, "fix").error and not repo.git("branch")


def test_a_change_inside_a_submodule_cannot_go_on_the_outer_branch(project, patch):
    repo = project(FILES)
    Project(repo.path / "pkg").git("init", "-q")
    assert "use --apply" in deliver(repo.path, patch, "fix").error


def test_bad_and_taken_branch_names(project):
    repo = project(FILES)
    repo.git("branch", "team/one")
    for name in ("", "a b", "-f", "HEAD", "a..b", "a.lock", "a\0b", "main", "main/x", "team"):
        with pytest.raises(UsageError, match=r"not a valid branch name|already a branch"):
            check_branch(repo.path, name)
    check_branch(repo.path, "team/two")
