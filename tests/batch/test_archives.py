import os

import pytest
from projects import Project

from debugloop.agent.batch.archives import pack_folder, pack_repo, unpack
from debugloop.agent.errors import UsageError


def files_in(folder):
    names = (str(file.relative_to(folder)) for file in folder.rglob("*") if not file.is_dir())
    return {name for name in names if not name.startswith(".git/")}


def test_a_repository_travels_as_it_stands_without_history_or_secrets(tmp_path, project):
    repo = project({"a.py": "old = 0\n", "gone.py": "", ".gitignore": "*.log\n"}, "my café")
    repo.write({"a.py": "a = 1\n", "run.sh": "true\n"})
    (repo.path / "run.sh").chmod(0o755)
    repo.commit()
    repo.write({"a.py": b"a = 2\r\n", "new é.py": "", "x.log": "", ".env": "KEY=1", "env/pyvenv.cfg": ""})
    repo.write({".git/info/exclude": "*.tmp\n", "x.tmp": "", ".debugloop/sessions/s/session.json": ""})
    (repo.path / "gone.py").unlink()
    (repo.path / "link").symlink_to("a.py")
    Project.create(repo.path / "vendor", {"v.py": ""})
    before = repo.snapshot()

    copy = Project(tmp_path / "copy")
    unpack(pack_repo(repo.path), copy.path)

    assert files_in(copy.path) == {".gitignore", "a.py", "link", "new é.py", "run.sh", "vendor/v.py"}
    assert copy.git("diff", "HEAD") == repo.git("diff", "HEAD") != ""
    assert copy.git("rev-list", "--all") == repo.git("rev-parse", "HEAD")
    assert copy.git("check-ignore", "x.tmp") == "x.tmp\n"
    assert (copy.path / "link").is_symlink()
    assert os.access(copy.path / "run.sh", os.X_OK)
    assert repo.snapshot() == before


@pytest.mark.parametrize("is_repository", [False, True])
def test_a_project_with_no_commit_travels_too(tmp_path, is_repository):
    repo = Project(tmp_path / "plain")
    repo.write({"a.py": ""})
    if is_repository:
        repo.git("init", "-q")
    unpack(pack_repo(repo.path), tmp_path / "copy")
    assert files_in(tmp_path / "copy") == {"a.py"}


def test_a_suite_keeps_the_repositories_in_it(tmp_path, project):
    inner = project({"a.py": ""}, "suite/case")
    inner.write({".venv/pyvenv.cfg": "", "../.env": "KEY=1", "../check.py": ""})
    unpack(pack_folder(tmp_path / "suite"), tmp_path / "copy")
    assert {name for name in files_in(tmp_path / "copy") if ".git/" not in name} == {"case/a.py", "check.py"}
    assert Project(tmp_path / "copy/case").git("log") == inner.git("log")


def test_an_oversized_folder_is_refused_unread(tmp_path):
    with (tmp_path / "data.bin").open("wb") as file:
        file.truncate(2**30)
    with pytest.raises(UsageError, match="limit is 512 MB"):
        pack_folder(tmp_path)
