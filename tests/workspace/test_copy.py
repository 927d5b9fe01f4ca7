import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from projects import Project

from debugloop.agent.errors import UsageError
from debugloop.agent.host.settings import Settings
from debugloop.agent.host.temp import abandoned, remove_abandoned
from debugloop.agent.workspace import ignored_files, tree
from debugloop.agent.workspace.apply import apply_patch
from debugloop.agent.workspace.copy import Workspace
from debugloop.agent.workspace.patches import PatchConflictError

FILES = {"cart.py": "RATE = 1\n", "pkg/tax.py": "TAX = 1\n", ".gitignore": "build/\n*.local\n"}


def test_work_in_progress_is_the_start_and_stays_untouched(project, copy_of):
    repo = project(FILES | {"gone.py": "x = 1\n"})
    repo.write({"cart.py": "RATE = 'stashed'\n"})
    repo.git("stash")
    repo.git("switch", "-qc", "topic")
    repo.write({"cart.py": "RATE = 'topic'\n"})
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.write({"cart.py": "RATE = 'main'\n"})
    repo.commit()
    with pytest.raises(subprocess.CalledProcessError):
        repo.git("rebase", "topic")
    repo.write({"cart.py": "RATE = 'mid-rebase'\n", "pkg/tax.py": "TAX = 'staged'\n", "new.py": "NEW = 1\n"})
    repo.git("add", "pkg/tax.py")
    (repo.path / "gone.py").unlink()
    before = repo.snapshot()

    copy = copy_of(repo.path)
    assert copy.files() == [".gitignore", "cart.py", "new.py", "pkg/tax.py"]
    assert [copy.read("cart.py"), copy.read("pkg/tax.py")] == ["RATE = 'mid-rebase'\n", "TAX = 'staged'\n"]
    assert "+RATE = 'mid-rebase'" in copy.previous_change()
    assert copy.patch() == b""
    copy.write("cart.py", b"RATE = 2\n")
    copy.close()
    assert repo.snapshot() == before
    assert not copy.top.exists() and not copy.scratch.exists()


def test_ignored_files_are_there_but_hidden_and_writes_stay_in_the_copy(project, copy_of):
    repo = project(FILES | {".env": "KEY=1\n", "docs/big.md": "text\n", "keys/site.pem": "x\n"})
    repo.write({"build/version.py": "V = 1\n", "settings.local": "a\n"})
    before = repo.snapshot()
    copy = copy_of(repo.path, ignore=["docs/"])
    assert copy.files() == [".gitignore", "cart.py", "pkg/tax.py"]
    for name in ("build/version.py", "settings.local", ".env", "docs/big.md"):
        assert not copy.is_visible(name)
        assert (copy.root / name).read_bytes() == before[name]
        with (copy.root / name).open("r+") as file:
            file.write("written in place")
    assert repo.snapshot() == before


def test_environments_caches_and_sessions_are_left_out(project, copy_of, tmp_path):
    repo = project(FILES | {"samples/env/pyvenv.cfg": "a fixture\n", "pkg/.cache/kept.json": "{}"})
    left_out = ["env/pyvenv.cfg", "conda/conda-meta/history", "pkg/__pycache__/a.pyc", ".debugloop/a"]
    repo.write(dict.fromkeys([*left_out, "node_modules/.cache/a"], "x"))
    Project(tmp_path).write({"shared-env/pyvenv.cfg": "x"})
    (repo.path / ".venv").symlink_to(tmp_path / "shared-env")
    os.mkfifo(repo.path / "pipe")
    copy = copy_of(repo.path)
    assert not any(
        (copy.root / name).exists() for name in [*left_out, "node_modules/.cache", ".venv", "pipe"]
    )
    assert [path.name for path in copy.environments] == [".venv", "conda", "env"]
    assert {"samples/env/pyvenv.cfg", "pkg/.cache/kept.json"} <= set(copy.files())


def test_links_never_lead_back_into_the_original(project, copy_of, tmp_path):
    repo = project(FILES)
    Project(tmp_path).write({"data/rates.txt": "outside\n"})
    (tmp_path / "alias").symlink_to(repo.path)
    inward = {
        "relative": "cart.py",
        "absolute": repo.path / "cart.py",
        "out-and-in": "../project/cart.py",
        "aliased": tmp_path / "alias/cart.py",
        "dangling": repo.path / "missing.py",
    }
    for name, target in (inward | {"data": "../data", "above": "..", "loop": "loop"}).items():
        (repo.path / name).symlink_to(target)
    copy = copy_of(repo.path)
    for name in inward:
        (copy.root / name).write_text("written\n")
    assert (copy.root / "data/rates.txt").read_text() == "outside\n"
    assert copy.warnings == ["above was left out of the copy: it links to a folder above it"]
    assert repo.read("cart.py") == "RATE = 1\n" and not (repo.path / "missing.py").exists()


@pytest.mark.parametrize("many", [1000, 0], ids=["in turn", "in parallel"])
def test_clean_up_removes_links_and_locked_folders_but_not_what_links_point_to(
    project, copy_of, monkeypatch, many
):
    monkeypatch.setattr("debugloop.agent.host.temp._MANY_FOLDERS", many)
    repo = project(FILES)
    before = repo.snapshot()
    copy = copy_of(repo.path)
    (copy.root / "pkg/mine").symlink_to(repo.path)
    (copy.root / "pkg").chmod(0)
    copy.close()
    assert not copy.top.parent.parent.exists()
    assert repo.snapshot() == before


def shaped(shape, project, tmp_path):
    """The project's folder, and one from which `git apply` is run."""
    if shape in ("plain", "no commit"):
        Project(tmp_path / "dé jà").write(FILES)
        if shape == "no commit":
            Project(tmp_path / "dé jà").git("init", "-q")
        return tmp_path / "dé jà"
    if shape in ("inner", "untracked inner", "ignored inner"):
        outer = project({"other/a.py": "x = 1\n", ".gitignore": "é api/\n" * (shape == "ignored inner")})
        Project(outer.path / "é api").write(FILES)
        if shape == "inner":
            outer.commit()
        return outer.path / "é api"
    repo = project(FILES)
    repo.commit()
    if shape == "shallow":
        repo.git("clone", "-q", "--depth=1", f"file://{repo.path}", str(tmp_path / "there"))
    elif shape == "worktree":
        repo.git("worktree", "add", "-q", str(tmp_path / "there"))
    else:
        outer = project({"a.py": ""}, "outer")
        outer.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(repo.path), "there")
        return outer.path / "there"
    return tmp_path / "there"


@pytest.mark.parametrize(
    "shape",
    ["plain", "no commit", "inner", "untracked inner", "ignored inner", "shallow", "worktree", "submodule"],
)
def test_every_shape_of_repository_is_copied_and_takes_its_patch(shape, project, copy_of, tmp_path):
    repo = Project(shaped(shape, project, tmp_path))
    repo.write({"build/made.py": "x = 1\n"})
    copy = copy_of(repo.path)
    assert copy.files() == [".gitignore", "cart.py", "pkg/tax.py"]
    assert (copy.top / "other/a.py").exists() == (shape == "inner")
    assert copy.previous_change() == ""
    copy.write("cart.py", b"RATE = 2\n")
    copy.write('new "é" file.py', b"x = 1\n")
    (tmp_path / "fix.patch").write_bytes(copy.patch())
    repo.git("apply", str(tmp_path / "fix.patch"))
    assert (repo.read("cart.py"), repo.read('new "é" file.py')) == ("RATE = 2\n", "x = 1\n")
    repo.git("apply", "-R", str(tmp_path / "fix.patch"))
    assert apply_patch(repo.path, copy.patch()) == ["cart.py", 'new "é" file.py']
    assert repo.read("cart.py") == "RATE = 2\n"


@pytest.mark.parametrize("shape", ["inner", "shallow", "worktree", "submodule"])
def test_tests_that_call_git_see_the_history_and_cannot_alter_it(shape, project, copy_of, tmp_path):
    repo = Project(shaped(shape, project, tmp_path))
    repo.git("tag", "v1.0")
    before = Project(tmp_path).snapshot()
    copy = copy_of(repo.path)
    inside = Project(copy.root)
    assert inside.git("describe", "--tags", "--dirty") == "v1.0\n"
    assert inside.git("log", "--oneline") == repo.git("log", "--oneline")
    assert inside.git("rev-parse", "--show-toplevel").strip() == str(copy.top)
    inside.write({"cart.py": "RATE = 3\n"})
    inside.commit()
    inside.git("tag", "-d", "v1.0")
    inside.git("gc", "-q", "--prune=now")
    assert Project(tmp_path).snapshot() == before


def test_a_submodules_files_are_part_of_the_project(project, copy_of, tmp_path):
    module = Project(shaped("submodule", project, tmp_path))
    module.write({"a.local": "ignored there\n"})
    copy = copy_of(module.path.parent)
    assert copy.is_visible("there/cart.py") and not copy.is_visible("there/a.local")
    assert Project(copy.root / "there").git("rev-parse", "--show-toplevel").strip() == str(
        copy.root / "there"
    )


def test_hooks_settings_and_variables_neither_run_nor_redirect(project, copy_of, tmp_path, monkeypatch):
    repo, other = project(FILES | {".gitattributes": "*.py diff=odd\n"}), project({"b.py": ""}, "other")
    script = tmp_path / "script"
    script.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    script.chmod(0o755)
    (repo.path / ".git/hooks/post-index-change").symlink_to(script)
    config = {"core.fsmonitor": script, "diff.external": script, "diff.odd.textconv": script}
    config |= {
        "diff.noprefix": "true",
        "color.ui": "always",
        "core.autocrlf": "true",
        "apply.whitespace": "fix",
    }
    for key, value in config.items():
        repo.git("config", "--file", str(tmp_path / "global"), key, str(value))
    repo.write({"pkg/tax.py": "TAX = 2\n"})
    before = other.snapshot()
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "global"))
    for name, path in {"GIT_DIR": ".git", "GIT_INDEX_FILE": ".git/index", "GIT_WORK_TREE": ""}.items():
        monkeypatch.setenv(name, str(other.path / path))

    copy = copy_of(repo.path)
    assert "+++ b/pkg/tax.py\n@@ -1 +1 @@\n-TAX = 1\n+TAX = 2\n" in copy.previous_change()
    copy.write("cart.py", b"RATE = 2 \n")
    apply_patch(repo.path, copy.patch())
    assert (repo.path / "cart.py").read_bytes() == b"RATE = 2 \n"
    assert not (tmp_path / "ran").exists() and other.snapshot() == before


def test_the_fingerprint_follows_content_and_not_ignored_files_or_times(project, copy_of):
    repo = project(FILES)
    base = copy_of(repo.path).base
    repo.write({"build/a": "x", "cart.py": "RATE = 1\n"})
    assert copy_of(repo.path).base == base
    repo.write({"cart.py": "RATE = 2\n"})
    assert copy_of(repo.path).base != base


def test_restore_stacks_patches_and_a_conflict_leaves_the_start(workspace):
    copy = workspace(FILES)
    first, second = (
        copy.patch_for("cart.py", b"RATE = %d\n" % at, b"RATE = %d\n" % (at + 1)) for at in (1, 2)
    )
    copy.restore(first, second, copy.patch_for("new/deep/__init__.py", None, b""))
    assert copy.read("cart.py") == "RATE = 3\n" and copy.is_visible("new/deep/__init__.py")
    whole = copy.patch()
    for bad in (second, b"rubbish", first.replace(b"/cart.py", b"/../cart.py")):
        with pytest.raises(PatchConflictError):
            copy.restore(bad)
        assert (copy.patch(), copy.read("cart.py")) == (b"", "RATE = 1\n")
        assert not (copy.root / "new").exists()
        copy.restore(whole)
        assert copy.patch() == whole


def test_what_tests_wrote_is_in_no_patch_and_is_put_back(workspace, tmp_path):
    copy = workspace(FILES)
    (copy.root / "cart.py").write_text("RATE = 'from a test'\n")
    Project(copy.root).write({"out/litter.txt": "x", "build/made.o": "x", "clone/pyvenv.cfg": "x"})
    (copy.root / "pkg/tax.py").unlink()
    (copy.root / "pkg").rmdir()
    (copy.root / "pkg").symlink_to(copy.original / "pkg")
    copy.write("cart.py", copy.content("cart.py") + b"MORE = 1\n")
    assert copy.patch().endswith(b"@@ -1 +1,2 @@\n RATE = 1\n+MORE = 1\n") and b"litter" not in copy.patch()
    assert [(copy.root / name).exists() for name in ("out", "build", "clone")] == [False, True, True]
    copy.write("pkg/tax.py", b"TAX = 2\n")
    (copy.root / "cart.py").unlink()
    copy.runs.undo()
    assert (copy.read("cart.py"), copy.read("pkg/tax.py")) == ("RATE = 1\nMORE = 1\n", "TAX = 2\n")
    assert (copy.original / "pkg/tax.py").read_text() == "TAX = 1\n"


def test_same_size_edits_and_undoing_never_run_old_bytecode(workspace):
    copy = workspace(FILES)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}

    def rate():
        command = [sys.executable, "-S", "-c", "import cart; print(cart.RATE)"]
        return int(subprocess.check_output(command, cwd=copy.root, env=environment))

    seen = [rate()]
    for value in (2, 3):
        copy.write("cart.py", b"RATE = %d\n" % value)
        seen.append(rate())
    copy.restore()
    assert [*seen, rate()] == [1, 2, 3, 1]
    assert list(copy.root.glob("__pycache__/cart.*.pyc"))


def test_the_previous_change_is_visible_text_within_a_limit(project, copy_of):
    repo = project(FILES | {".env": "KEY=old\n", "big.txt": "", "same.py": "x = 1\n"})
    repo.write({"pkg/tax.py": "TAX = 2\n"})
    repo.commit()
    repo.write(
        {"cart.py": "RATE = 2\n", ".env": "KEY=new\n", "new é.py": "NEW = 1\n", "big.txt": "x\n" * 9000}
    )
    os.utime(repo.path / "same.py", (1, 1))
    before = repo.snapshot()
    copy = copy_of(repo.path)
    added = [
        [line for line in copy.previous_change(since).split("\n") if line[:1] == "+"]
        for since in ("", "HEAD~")
    ]
    assert added[0] == ["+++ b/cart.py", "+RATE = 2", "+++ b/new é.py", "+NEW = 1"]
    assert added[1] == [*added[0][:2], "+++ b/pkg/tax.py", "+TAX = 2", *added[0][2:]]
    for bad in ("nowhere", "--cached", "HEAD:cart.py"):
        with pytest.raises(UsageError, match="is not a commit"):
            copy.previous_change(bad)
    assert repo.snapshot() == before


def test_two_runs_in_one_repository_do_not_meet(project):
    repo = project(FILES)

    def run(number):
        with Workspace.create(repo.path, Settings()) as copy:
            copy.write("cart.py", b"RATE = %d\n" % number)
            remove_abandoned()
            return copy.read("cart.py")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(2, 6))) == [f"RATE = {number}\n" for number in range(2, 6)]


def test_the_workspace_of_a_killed_run_goes_when_the_next_is_made(project, copy_of):
    repo = project(FILES)
    script = (
        "import pathlib, sys; from debugloop.agent.host.settings import Settings;"
        "from debugloop.agent.workspace.copy import Workspace;"
        "print(Workspace.create(pathlib.Path('.'), Settings()).top, flush=True); sys.stdin.read()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=repo.path,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as run:
        top = run.stdout.readline()
        assert abandoned() == []
        run.send_signal(signal.SIGKILL)
    (home,) = abandoned()
    copy_of(repo.path)
    assert top.startswith(str(home)) and not home.exists()


def test_limits_leave_out_ignored_data_and_refuse_too_much_work(project, copy_of, monkeypatch, temporary):
    repo = project(FILES)
    repo.write({"build/data/set.bin": b"x" * 500, "build/version.py": "V = 1\n"})
    monkeypatch.setattr(ignored_files, "SIZE_LIMIT", 100)
    with copy_of(repo.path) as copy:
        assert (copy.root / "build/version.py").exists() and not (copy.root / "build/data/set.bin").exists()
        assert copy.warnings[0].endswith("the copy lacks build/data")
    for limit in ("WORK_LIMIT", "FILE_COUNT_LIMIT", "DEPTH_LIMIT"):
        with monkeypatch.context() as patch, pytest.raises(UsageError, match="the limit of"):
            patch.setattr(tree, limit, 0)
            copy_of(repo.path)
    assert list(temporary.iterdir()) == []


def test_bad_arguments_get_a_message(workspace, copy_of, tmp_path):
    with pytest.raises(UsageError, match="is not a folder"):
        copy_of(tmp_path / "missing")
    with pytest.raises(UsageError, match="outside the project"):
        workspace(FILES).read("../../scratch/x")
    with pytest.raises(UsageError, match="bad pattern in the setting ignore"):
        workspace(FILES, ignore=["a\\"])
