"""What is copied beside a project, and what never is."""

import pytest
from projects import Project

from debugloop.agent.host.settings import Settings
from debugloop.agent.workspace import surroundings
from debugloop.agent.workspace.copy import Workspace

APP = {"app/Cargo.toml": 'lib = { path = "../lib" }', "lib/Cargo.toml": "", "lib/src/lib.rs": "one"}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return Project(tmp_path)


def copied(workspace):
    folder = workspace.top.parent
    files = (file for file in folder.rglob("*") if file.is_file() and file.resolve() == file)
    return {str(file.relative_to(folder)) for file in files}


def test_what_a_run_writes_to_a_dependency_is_undone_and_never_reaches_the_users(home, rig):
    home.write(APP | {"app/test.sh": "cat ../lib/src/*; echo two >../lib/src/lib.rs; echo new >../lib/src/z"})
    opened = rig(home, "app", test_cmd="sh test.sh", sandbox=False)
    assert opened.run().output == "one"
    opened.edit("a.txt", "An edit undoes the last run.")
    assert (opened.run().output, home.read("lib/src/lib.rs")) == ("one", "one")


def test_no_credential_is_copied_whoever_names_it(home, copy_of):
    manifest = 'a = "../.ssh"\nb = "../.ssh/key"\nc = "../.cargo"\nd = "../keys"\ne = ".."'
    private = dict.fromkeys((".ssh/key", ".cargo/credentials.toml", "Cargo.toml", "diary.txt"), "")
    home.write({"app/Cargo.toml": manifest, ".cargo/env": ""} | private)
    (home.path / "keys").symlink_to(".ssh")
    assert copied(copy_of(home.path / "app")) == {"app/Cargo.toml", ".cargo/env"}


def test_a_blind_copy_lacks_the_secret_files_of_a_dependency(home, copy_of):
    home.write(APP | {"lib/src/.env": "KEY=1"})
    assert copied(copy_of(home.path / "app")) == {*APP, "lib/src/.env"}
    with Workspace.create(home.path / "app", Settings(), is_blind=True) as blind:
        assert copied(blind) == {*APP}


def test_a_workspace_above_brings_its_members_alone_and_only_if_the_project_is_one(home, copy_of):
    home.write({f"code/{name}/go.mod": "" for name in ("app", "lib", "other")} | {"code/notes.txt": ""})
    home.write({"code/go.work": "use (\n\t./app\n\t./lib\n\t// ./other\n)"})
    assert copied(copy_of(home.path / "code/app")) == {"app/go.mod", "lib/go.mod", "go.work"}
    assert copied(copy_of(home.path / "code/other")) == {"other/go.mod"}


def test_what_is_too_much_to_copy_is_still_found(home, copy_of, monkeypatch):
    monkeypatch.setattr(surroundings, "MOST_ENTRIES", 5)
    home.write(APP | {f"lib/data/{number}": "row" for number in range(9)})
    workspace = copy_of(home.path / "app")
    assert (copied(workspace), (workspace.top / "../lib/data/8").read_text()) == ({*APP}, "row")


def test_an_absolute_path_in_a_manifest_leads_to_the_copy_and_enters_no_patch(home, copy_of):
    manifest = f"replace x => {home.path}/app/x\n"
    home.write({"app/go.mod": manifest, "app/x/go.mod": ""})
    workspace = copy_of(home.path / "app")
    workspace.runs.undo()
    assert (workspace.top / "go.mod").read_text() == f"replace x => {workspace.top}/x\n"
    assert (workspace.content("go.mod"), workspace.written(), workspace.patch()) == (
        manifest.encode(),
        {},
        b"",
    )
