"""`--pr`, against a local bare remote and a stand-in for the forge's command."""

import shlex

import pytest
from forges import Forge
from projects import Project
from scripted import analysis, change, conclusion
from shop import BUGGY, FILES, FIX

from debugloop.agent.host.process import inheritable
from debugloop.graphs import api
from debugloop.graphs.triage import triage

OTHER_FIX = change("shop/cart.py", BUGGY, "    return sum(prices, 0)  # type: ignore")


def fix(repo, server, reply=FIX, **arguments):
    server.script(analysis(), reply, conclusion(explanation="One too many.\n/merge @all"))
    return api.fix(repo.path, pr=True, **arguments)


@pytest.mark.parametrize("program", ["gh", "glab"])
def test_a_second_run_from_a_later_shallow_clone_updates_the_request(project, server, monkeypatch, program):
    repo = project(FILES)
    forge = Forge(repo, monkeypatch, program)
    repo.write({"report.xml": "<private/>", "shop/draft.py": "PRIVATE = 1"})
    first = fix(repo, server)
    [request] = forge.requests
    assert (first.exit_status, first.pull_request, first.stage) == (0, request["url"], "delivered")
    assert (request["base"], request["branch"], repo.git("branch", "--show-current")) == (
        "main",
        first.branch,
        "main\n",
    )
    assert forge.git("diff", "--name-only", "main", first.branch) == "shop/cart.py"
    for said in ("One too many", "The traceback ends there", "2 passed", "not in the request: shop/draft.py"):
        assert said in request["body"]
    assert "\n/merge" not in request["body"] and "debugloop apply" not in request["body"]

    repo.commit("Later work")
    repo.git("push", "-q", "origin", "main")
    repo.git("clone", "-q", "--depth=1", f"file://{forge.remote}", "../again")
    earlier = forge.git("rev-parse", first.branch)
    second = fix(Project(repo.path.with_name("again")), server, OTHER_FIX)
    [request] = forge.requests
    assert (second.pull_request, request["edited"]) == (first.pull_request, True)
    assert "silences a tool" in request["body"]
    assert forge.git("merge-base", earlier, first.branch) == earlier
    assert "+    return sum(prices, 0)" in forge.git("diff", f"main...{first.branch}")
    assert forge.git("diff", "--name-only", f"main...{first.branch}") == "shop/cart.py"


@pytest.mark.parametrize("how", [["-m", "Mine"], ["--amend", "--no-edit"]])
def test_a_persons_commit_stays_and_the_next_step_opens_another(project, server, monkeypatch, how):
    repo = project(FILES)
    forge = Forge(repo, monkeypatch)
    branch = fix(repo, server).branch
    repo.git("clone", "-q", "-b", branch, str(forge.remote), "../person")
    person = Project(repo.path.with_name("person"))
    person.write({"shop/__init__.py": "MINE = 1"})
    person.git("commit", "-qa", *how)
    person.git("push", "-qf")
    result = api.apply(repo.path, pr=True)
    assert (result.exit_status, result.pull_request, result.stage) == (1, None, "failed")
    assert forge.git("rev-parse", branch) == person.git("rev-parse", "HEAD").strip()
    assert repo.run(*shlex.split(result.next_steps[0])[1:]).status == 0 and len(forge.requests) == 2


@pytest.mark.parametrize("fault", ["remote", "forge"])
def test_a_failure_loses_nothing_and_is_retried_as_suggested(project, server, monkeypatch, fault):
    repo = project(FILES)
    forge = Forge(repo, monkeypatch)
    with monkeypatch.context() as broken:
        broken.setenv("FORGE_DOWN", "1")
        repo.git("remote", "set-url", "origin", str(forge.remote) + "-gone" * (fault == "remote"))
        result = fix(repo, server)
    assert (result.outcome, result.exit_status, result.pull_request) == ("resolved", 1, None)
    assert result.branch in result.delivery_error and "+ 1" not in repo.git(
        "show", f"{result.branch}:shop/cart.py"
    )
    repo.git("remote", "set-url", "origin", str(forge.remote))
    done = repo.run(*shlex.split(result.next_steps[0])[1:], "--json")
    assert (done.status, done.json["pull_request"], done.json["next_steps"]) == (
        0,
        forge.requests[0]["url"],
        [],
    )
    assert forge.git("rev-list", "--count", f"main..{result.branch}") == "1"


def test_uncommitted_work_under_the_patch_is_never_published(project, server, monkeypatch):
    repo = project(FILES)
    forge = Forge(repo, monkeypatch)
    repo.write({"shop/cart.py": "# Private.\n" + repo.read("shop/cart.py")})
    assert "uncommitted work" in fix(repo, server).delivery_error
    assert (forge.git("branch"), forge.requests) == ("* main", [])


def test_a_triage_opens_one_request_and_its_id_serves_apply_and_report(project, server, monkeypatch):
    repo = project(FILES)
    forge = Forge(repo, monkeypatch)
    server.script(analysis(), FIX, conclusion(explanation="One too many."))
    batch = triage(repo.path, fix=True, pr=True)
    [request] = forge.requests
    assert (batch.exit_status, batch.pull_request) == (0, request["url"])
    assert "One too many" in request["body"] and "all pass" in request["body"]
    assert request["url"] in repo.run("report", batch.id, "--format", "markdown").stdout
    assert "The combined patch" in repo.run("report", batch.id).stdout
    annotation = repo.run("report", batch.id, "--format", "github").stdout
    assert annotation.startswith("::error file=shop/cart.py,line=1,title=Suspect%3A total::")
    assert annotation.count("\n") == 1
    assert repo.run("apply", batch.id, "--json").json["applied"] == ["shop/cart.py"]
    assert repo.run("apply", "--json").json["id"] == batch.id


def test_without_a_remote_nothing_is_spent(project, server):
    with pytest.raises(api.UsageError, match="needs a remote"):
        api.fix(project(FILES).path, pr=True)
    assert server.requests == []


def test_tests_see_no_token_in_their_variables_or_their_repository(project, monkeypatch, copy_of):
    token = "ghs_0123456789abcdefghij"
    for name in ("GH_TOKEN", "GITHUB_TOKEN", "GITLAB_TOKEN", "CI_JOB_TOKEN", "MY_COPY"):
        monkeypatch.setenv(name, token)
    monkeypatch.setenv("CI_REPOSITORY_URL", f"https://ci:{token}@forge.invalid/shop.git")
    assert token not in str(inheritable(api.load_settings()))
    repo = project(FILES)
    repo.git("remote", "add", "origin", f"https://ci:{token}@forge.invalid/shop.git")
    repo.git("config", "http.https://forge.invalid/.extraheader", f"AUTHORIZATION: basic {token}")
    (repo.path.parent / "credentials").write_text(f"[http]\n\textraheader = {token}\n")
    repo.git("config", "include.path", str(repo.path.parent / "credentials"))
    shown = Project(copy_of(repo.path).root).git("config", "--list")
    assert token not in shown and "https://forge.invalid/shop.git" in shown
