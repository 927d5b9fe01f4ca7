"""Which failures are this change's: by the merge base, and by an earlier triage."""

import pytest
from projects import Project
from scripted import change
from shop import answering

from debugloop.agent.errors import UsageError
from debugloop.agent.host.settings import load_settings
from debugloop.agent.triage.markdown import job_summary
from debugloop.app.triage_view import summary
from debugloop.graphs.triage import triage

pytestmark = pytest.mark.usefixtures("toy")


def module(name, value):
    """Its test passes if the value is 1."""
    return {
        f"{name}.py": f"def {name}():\n    return {value}\n",
        f"test_{name}.py": f"from {name} import {name}\ndef test_{name}():\n    assert {name}() == 1\n",
    }


def triaged(repo, **options):
    return triage(repo.path, settings=load_settings(repo.path, reruns=1), **options)


def test_what_fails_on_the_merge_base_too_is_marked_and_fixed_last(project, server):
    repo = project(module("ancient", 0) | module("broken", 1))
    repo.git("branch", "base")
    repo.write(module("broken", 0))
    repo.commit()
    repo.write(module("novel", 0))
    names = "ancient", "broken", "novel"
    server.answer = answering(
        {f"test_{at}": change(f"{at}.py", "    return 0", "    return 1") for at in names}
    )
    batch = triaged(repo, against="base", fix=True)
    assert [(group.fails_on_base, group.builds_on) for group in batch.groups] == [
        (True, ["g2", "g3"]),
        (False, []),
        (False, ["g2"]),
    ]
    assert batch.exit_status == 0
    for shown in ("".join(map(str, summary(batch))), job_summary(batch)):
        assert shown.count("fails on the base too") == 1


def test_a_test_that_cannot_load_on_the_merge_base_is_not_told(project):
    repo = project(module("tax", 0) | {"tax.py": "raise RuntimeError\n"})
    repo.write(module("tax", 0))
    assert [group.fails_on_base for group in triaged(repo, against="HEAD").groups] == [None]


def test_a_merge_base_that_cannot_be_found_is_explained(project, tmp_path):
    repo = project(module("tax", 0))
    repo.git("branch", "base")
    repo.write(module("tip", 0))
    repo.commit()
    repo.git("clone", "--depth=1", "--no-single-branch", repo.path.as_uri(), str(tmp_path / "shallow"))
    (tmp_path / "plain").mkdir()
    for folder, ref, message in (
        (repo.path, "nowhere", "'nowhere' is not a commit"),
        (tmp_path / "shallow", "origin/base", "no commit in common in this shallow clone: run `git fetch"),
        (tmp_path / "plain", "base", "needs git history"),
    ):
        with pytest.raises(UsageError, match=message):
            triaged(Project(folder), against=ref)


def test_only_a_test_that_passes_or_was_removed_is_gone(project):
    repo = project(module("hidden", 0) | module("mended", 0) | module("removed", 0))
    triaged(repo)
    repo.write(module("mended", 1) | {"hidden.py": "raise RuntimeError\n", "test_removed.py": ""})
    changes = triaged(repo, baseline="last").changes
    assert changes.gone == ["test_mended.py::test_mended", "test_removed.py::test_removed"]
    assert changes.not_run == ["test_hidden.py::test_hidden"]
    repo.write(module("hidden", 1))
    assert triaged(repo, baseline="last").changes.gone == ["test_hidden.py"]
