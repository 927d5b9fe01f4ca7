"""What a pull request stands on and targets. No test is run here: git alone decides."""

import json

import pytest
from forges import Forge, deliver
from projects import Project

from debugloop.agent.workspace.patches import file_patch

PATCH = file_patch("a.py", b"A = 1\n", b"A = 2\n")


@pytest.fixture
def repo(project):
    return project({"a.py": "A = 1\n"})


@pytest.fixture
def forge(repo, monkeypatch):
    return Forge(repo, monkeypatch)


def add(repo, name):
    repo.write({f"{name}.txt": ""})
    repo.commit(name)


def carried(forge):
    """The last request's target, and the subjects of the commits that it would add to that."""
    base, branch = forge.requests[-1]["base"], forge.requests[-1]["branch"]
    assert forge.git("diff", "--name-only", f"{base}...{branch}") == "a.py"
    return base, forge.git("log", "--format=%s", f"{base}..{branch}").split("\n")


@pytest.mark.parametrize(
    ("switch", "target"),
    [
        (["release"], "release"),
        (["-c", "mine", "main"], "main"),
        (["-c", "mine", "release"], "release"),
        (["-c", "mine", "--track", "origin/release"], "release"),
        (["--detach", "main"], "main"),
        (["--detach", "release"], "release"),
    ],
)
def test_the_target_is_the_published_branch_under_the_users_work(repo, forge, switch, target):
    repo.git("switch", "-qc", "release")
    add(repo, "released")
    repo.git("push", "-q", "origin", "release")
    repo.git("switch", "-q", *switch)
    add(repo, "private")
    assert not deliver(repo.path, PATCH, pr=True).error
    assert carried(forge) == (target, ["Mend it"])


def test_a_commit_that_was_taken_off_the_remote_is_not_put_back(repo, forge):
    add(repo, "leaked")
    repo.git("push", "-q", "origin", "main")
    forge.git("update-ref", "refs/heads/main", "main^")
    deliver(repo.path, PATCH, pr=True)
    assert carried(forge) == ("main", ["Mend it"])


@pytest.mark.parametrize("depth", [[], ["--depth=1"]])
def test_a_rewritten_target_gets_a_new_request(repo, forge, depth):
    add(repo, "dropped")
    repo.git("push", "-q", "origin", "main")
    deliver(repo.path, PATCH, pr=True)
    repo.git("reset", "-q", "--hard", "HEAD^")
    add(repo, "kept")
    repo.git("push", "-qf", "origin", "main")
    repo.git("clone", "-q", *depth, f"file://{forge.remote}", "../again")
    again = Project(repo.path.with_name("again"))
    for _ in range(2):
        deliver(again.path, PATCH, pr=True)
        assert (len(forge.requests), carried(forge)) == (2, ("main", ["Mend it"]))


def raised(number):
    return file_patch("a.py", b"A = %d\n" % (number - 1), b"A = %d\n" % number)


def test_a_target_that_has_taken_our_commit_is_never_pushed_to(repo, forge):
    forge.git("update-ref", "refs/heads/main", deliver(repo.path, PATCH, pr=True).branch)
    build = forge.build_of("main")
    build.git("switch", "-q", "--detach")
    assert "holds other work" in deliver(build.path, raised(3), "main", pr=True).error
    assert not deliver(build.path, raised(3), pr=True).error and forge.git("show", "main:a.py") == "A = 2"


@pytest.mark.parametrize(("program", "name"), [("gh", ""), ("glab", "ours")])
def test_red_builds_of_our_branch_update_its_request_up_to_the_cap(repo, monkeypatch, program, name):
    forge = Forge(repo, monkeypatch, program)
    first = deliver(repo.path, PATCH, name, pr=True)
    for number in (3, 4):
        build = forge.build_of(first.branch)
        for _ in range(2):
            done = deliver(build.path, raised(number), pr=True, message=f"Make it {number}")
            assert (done.error, done.branch, done.pull_request) == ("", first.branch, first.pull_request)
    assert "has moved on" in deliver(build.path, file_patch("a.py", b"A = 3\n", b"A = 9\n"), pr=True).error
    assert build.git("status", "--short") == ""
    for other in ("", "other"):
        assert (
            "max_request_updates" in deliver(forge.build_of(first.branch).path, raised(5), other, True).error
        )
    assert deliver(forge.build_of("main").path, PATCH, name, pr=True).pull_request == first.pull_request

    [request] = forge.requests
    assert carried(forge) == ("main", ["Make it 4", "Make it 3", "Mend it"])
    assert (request["title"], request["body"].count("Why")) == ("Mend it", 3)
    assert "Update 2: Make it 4" in request["body"] and len(forge.git("branch").splitlines()) == 2


def test_an_update_opens_no_request_in_place_of_a_closed_one(repo, forge):
    branch = deliver(repo.path, PATCH, pr=True).branch
    (forge.folder / "requests.json").write_text("[]")
    done = deliver(forge.build_of(branch).path, raised(3), pr=True)
    assert "no open request" in done.error and forge.requests == []


@pytest.mark.parametrize("variable", ["GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME"])
def test_a_trial_merge_is_left_out_though_its_branch_has_moved_on(repo, forge, monkeypatch, variable):
    repo.git("branch", "feature")
    add(repo, "later")
    repo.git("switch", "-q", "feature")
    add(repo, "feature")
    build, built = forge.trial_merge(repo), forge.git("rev-parse", "feature")
    repo.git("switch", "-q", "feature")
    add(repo, "newer")
    repo.git("push", "-q", "origin", "feature")
    monkeypatch.setenv(variable, "feature")
    done = deliver(build.path, PATCH, pr=True)
    assert carried(forge) == ("feature", ["Mend it"]) and forge.git("rev-parse", f"{done.branch}^") == built


@pytest.mark.parametrize("branch", ["main", "theirs"])
def test_the_build_of_a_forks_request_pushes_nothing(repo, forge, monkeypatch, tmp_path, branch):
    event = {"pull_request": {"head": {"repo": {"full_name": "them/shop"}}}}
    (tmp_path / "event.json").write_text(json.dumps(event if branch == "main" else {}))
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event.json"))
    monkeypatch.setenv("GITHUB_REPOSITORY", "us/shop")
    monkeypatch.setenv("GITHUB_HEAD_REF", branch)
    assert "is not on origin" in deliver(repo.path, PATCH, pr=True).error and forge.git("branch") == "* main"


@pytest.mark.parametrize("program", ["gh", "glab"])
def test_a_fork_asks_upstream_for_the_fix_alone(repo, monkeypatch, tmp_path, program):
    forge = Forge(repo, monkeypatch, program)
    repo.git("clone", "-q", "--bare", ".", "../upstream.git")
    repo.git("remote", "set-url", "origin", "git@forge.invalid:me/shop.git")
    repo.git("remote", "add", "upstream", "https://forge.invalid/us/shop")
    repo.git("config", f"url.{forge.remote}.insteadOf", "git@forge.invalid:me/shop.git")
    repo.git("config", f"url.{tmp_path}/upstream.git.insteadOf", "https://forge.invalid/us/shop")
    add(repo, "forked")
    repo.git("push", "-q", "origin", "main")
    done = [deliver(repo.path, PATCH, pr=True) for _ in range(2)][-1]
    [request] = forge.requests
    assert request["repo"].endswith("forge.invalid/us/shop") and request["edited"]
    assert request["head"].endswith(f"me:{done.branch}" if program == "gh" else "forge.invalid/me/shop")
    assert forge.git("log", "--format=%s", done.branch) == "Mend it\nChange"

    repo.git("switch", "-q", done.branch)
    assert deliver(repo.path, raised(3), pr=True).pull_request == request["url"]
    assert len(forge.requests) == 1 and forge.git("show", f"{done.branch}:a.py") == "A = 3"
