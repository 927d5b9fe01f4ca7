"""Large folders that git ignores: overlaid where the sandbox can, else copied or refused."""

import errno
import os
import shutil
from types import SimpleNamespace

import pytest
from machines import LANDLOCK, NAMESPACES, under
from scripted import analysis, conclusion
from shop import FILES, FIX

from debugloop.agent.workspace import ignored_files
from debugloop.graphs import api

DATA = {".gitignore": "data/*\n!README.md\n", "data/README.md": "Sets.", "data/a,b:c/set.bin": b"x" * 4000}
WRITER = """
    import os

    def test_data():
        with open("data/a,b:c/set.bin", "r+") as file:
            assert len(file.read()) >= 4000
            file.write("more")
        open("data/new", "w").close()
    """


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(ignored_files, "LARGE", 1000)
    monkeypatch.setattr(ignored_files, "shares_blocks", lambda *_: False)


@under(NAMESPACES, LANDLOCK)
def test_tests_read_and_write_the_data_and_the_users_stays_as_it_was(project, server, copy_of, confined):
    repo = project(FILES | DATA | {"tests/test_data.py": WRITER})
    before = repo.snapshot()
    server.script(analysis(), FIX, conclusion())
    result = api.fix(repo.path)
    assert (result.reason.partition(" in ")[0], repo.snapshot()) == ("The tests pass (3 passed", before)
    is_copied = (copy_of(repo.path).root / "data/a,b:c/set.bin").exists()
    assert is_copied == (not confined.overlays) == bool(result.warnings)


def test_a_folder_with_source_is_copied_with_advice_or_refused_for_lack_of_room(
    project, copy_of, monkeypatch
):
    repo = project(DATA | {"data/a,b:c/load.py": ""})
    repo.git("add", "-f", "data/a,b:c/load.py")
    assert 'leave_out = ["/data/"]' in copy_of(repo.path).warnings[0]
    usage = shutil.disk_usage(repo.path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=10))
    with pytest.raises(api.UsageError, match=r"no room .* leave_out"):
        copy_of(repo.path)
    lean = copy_of(repo.path, leave_out=["/data/"])
    assert ([file.name for file in (lean.root / "data/a,b:c").iterdir()], lean.warnings) == (["load.py"], [])


@pytest.mark.parametrize("can_clone", [True, False])
def test_ignored_files_share_blocks_where_they_can_on_any_python(project, copy_of, monkeypatch, can_clone):
    """conda's Python has no `copy_file_range`, and files that share blocks count against no limit."""
    repo, cloned = project(DATA), []

    def ioctl(target, _, source):
        if not can_clone:
            raise OSError(errno.EOPNOTSUPP, "no clones here")
        cloned.append(os.write(target, os.pread(source, 10_000, 0)))

    monkeypatch.delattr(os, "copy_file_range", raising=False)
    monkeypatch.setattr(ignored_files, "LARGE", 10_000)
    monkeypatch.setattr(ignored_files, "fcntl", SimpleNamespace(ioctl=ioctl))
    assert (copy_of(repo.path).root / "data/a,b:c/set.bin").read_bytes() == b"x" * 4000
    assert cloned == [4000] * can_clone
