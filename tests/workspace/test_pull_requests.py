"""`--pr`, against a local bare remote and a stand-in for the forge's command."""

import re
import shlex

import pytest
from forges import Forge, deliver
from projects import Project
from scripted import analysis, change, conclusion
from shop import BUGGY, FILES, FIX

from debugloop.agent.frameworks.runner import Runner
from debugloop.agent.host.process import inheritable
from debugloop.agent.session.store import SessionFolder
from debugloop.agent.workspace.patches import file_patch
from debugloop.graphs import api
from debugloop.graphs.triage import apply_triage, triage

pytestmark = pytest.mark.usefixtures("toy")

OTHER_FIX = change("shop/cart.py", BUGGY, "    return sum(prices, 0)")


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
    for said in ("One too many", "`total` in `shop/cart.py`", "2 passed"):
        assert said in request["body"]
    assert not any(each in request["body"] for each in ("\n/merge", "debugloop apply", "draft.py"))

    repo.commit("Later work")
    repo.git("push", "-q", "origin", "main")
    repo.git("clone", "-q", "--depth=1", f"file://{forge.remote}", "../again")
    earlier = forge.git("rev-parse", first.branch)
    second = fix(
        Project(repo.path.with_name("again")),
        server,
        OTHER_FIX,
        settings=api.load_settings(allow_edits=["shop"]),
    )
    [request] = forge.requests
    assert (second.pull_request, request["edited"]) == (first.pull_request, True)
    assert "as --allow-edit lets it" in request["body"]
    assert forge.git("merge-base", earlier, first.branch) == earlier
    messages = [forge.git("log", "-1", "--format=%b", commit) for commit in (earlier, first.branch)]
    assert [each.startswith("This replaces the branch's earlier patch") for each in messages] == [False, True]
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
    assert (result.exit_status, result.pull_request, result.stage) == (1, None, "delivered")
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


def counting_runs(monkeypatch):
    runs, run = [], Runner.run
    monkeypatch.setattr(Runner, "run", lambda *given, **named: runs.append(1) or run(*given, **named))
    return runs


def test_unpublished_work_stays_here_and_the_commit_is_tested_once(project, server, monkeypatch):
    needy = "def test_data():\n    assert open('data.db').read() == '1'\n"
    repo = project(FILES | {".gitignore": "*.db\n.env\n", "tests/test_data.py": needy})
    forge = Forge(repo, monkeypatch)
    repo.write({"notes.txt": "", "data.db": "1", ".env": "DB_PASSWORD=Zq8vLm3Xw9Rt\n"})
    repo.commit("Private")
    repo.write({"shop/cart.py": "# Private.\n" + repo.read("shop/cart.py")})
    server.script(analysis(), FIX, conclusion())
    session, runs = (result := api.fix(repo.path)).session(), counting_runs(monkeypatch)
    session.bug_summary.title = session.root_cause.explanation = "It logs in with Zq8vLm3Xw9Rt"
    SessionFolder(result.session_file.parent).save(session)
    assert [api.apply(repo.path, pr=True).exit_status for _ in range(2)] == [0, 0] and len(runs) == 1
    published = forge.git("log", "--all", "--patch") + str(forge.requests)
    assert not any(each in published for each in ("Private", "notes.txt", "Zq8vLm3Xw9Rt"))


@pytest.mark.parametrize(
    ("work", "said"),
    [
        ({"tests/test_cart.py": FILES["tests/test_cart.py"]}, "test_total"),
        ({"shop/__init__.py": ""}, "does not pass on origin/main alone"),
    ],
)
def test_a_fix_that_needs_unpublished_work_waits_for_it(project, server, monkeypatch, work, said):
    [path] = work
    repo = project(FILES | {path: "def test_other():\n    pass\n" if "test" in path else "1 / 0\n"})
    forge = Forge(repo, monkeypatch)
    repo.write(work)
    result = fix(repo, server)
    assert (result.outcome, result.exit_status, result.branch) == ("resolved", 1, None)
    assert re.search(f"({said}).*First commit and push what it needs of {path}", result.delivery_error)
    repo.commit("My work")
    assert re.search(r"First push \w+ \(My work\) to origin", api.apply(repo.path, pr=True).delivery_error)
    assert (forge.git("branch"), forge.requests) == ("* main", [])
    repo.git("push", "-q", "origin", "main")
    repo.write({"later.txt": ""})
    runs = counting_runs(monkeypatch)
    assert result.next_steps[0].startswith(f"debugloop apply {result.session_id} --pr")
    assert (api.apply(repo.path, pr=True).exit_status, runs) == (0, [])


def test_a_written_test_is_part_of_the_commit_even_once_it_is_in_the_files(project, server):
    repo = project(FILES | {"tests/test_cart.py": "def test_other():\n    pass\n"})
    repo.write({"notes.txt": ""})
    test = "from shop.cart import total\n\n\ndef test_sum():\n    assert total([2, 3]) == 5"
    valid = '{"reason": "It is the sum.", "valid": true, "impact": "high", "steps": []}'
    server.script(change("tests/test_sum.py", "", test), valid, analysis(), FIX, conclusion())
    assert api.reproduce(repo.path, bug="total([2, 3]) is 6", apply=True, branch="shown").exit_status == 0
    assert api.resume(repo.path, branch="fixed").exit_status == 0
    assert repo.git("diff", "--name-only", "main", "shown") == "tests/test_sum.py\n"
    assert repo.git("diff", "--name-only", "main", "fixed") == "shop/cart.py\ntests/test_sum.py\n"


def test_in_ci_a_later_delivery_refuses_a_commit_that_is_untested(project, server, monkeypatch):
    repo = project(FILES)
    forge = Forge(repo, monkeypatch)
    repo.write({"junit.xml": ""})
    server.script(analysis(), FIX, conclusion())
    batch = triage(repo.path, fix=True)
    runs, session = counting_runs(monkeypatch), batch.groups[0].session_id
    monkeypatch.setenv("CI", "true")
    for result in (
        apply_triage(repo.path, batch.id, pr=True),
        api.apply(repo.path, session, pr=True),
        api.resume(repo.path, session, pr=True),
    ):
        assert result.exit_status == 1 and "runs no test" in result.delivery_error
    assert (runs, forge.git("branch")) == ([], "* main")
    monkeypatch.delenv("CI")
    assert (apply_triage(repo.path, batch.id, pr=True).exit_status, runs) == (0, [1])


def test_a_triage_opens_one_request_and_its_id_serves_apply_and_report(project, server, monkeypatch):
    repo = project(FILES)
    forge = Forge(repo, monkeypatch)
    server.script(analysis(), FIX, conclusion(explanation="One too many."))
    batch = triage(repo.path, fix=True, pr=True)
    [request] = forge.requests
    assert (batch.exit_status, batch.pull_request) == (0, request["url"])
    assert "One too many" in request["body"] and "2 passed" in request["body"]
    assert request["url"] in repo.run("report", batch.id, "--format", "markdown").stdout
    assert "The combined patch" in repo.run("report", batch.id).stdout
    annotation = repo.run("report", batch.id, "--format", "github").stdout
    assert annotation.startswith("::error file=shop/cart.py,line=1,title=Suspect%3A total::")
    assert annotation.count("\n") == 1
    assert repo.run("apply", batch.id, "--json").json["applied"] == ["shop/cart.py"]
    assert repo.run("apply", "--json").json["id"] == batch.id


def test_no_call_is_paid_for_on_a_branch_that_can_take_no_more_updates(project, server, monkeypatch):
    repo = project(FILES)
    forge = Forge(repo, monkeypatch)
    branch = deliver(repo.path, file_patch("a.txt", None, b"a\n"), pr=True).branch
    build, settings = forge.build_of(branch), api.load_settings(max_request_updates=0)
    build.git("switch", "-q", "--detach")
    monkeypatch.setenv("CI", "true")
    monkeypatch.setenv("GITHUB_REF_NAME", branch)
    batch = triage(build.path, fix=True, settings=settings)
    assert (batch.exit_status, len(batch.groups), batch.next_steps) == (1, 1, [])
    assert "max_request_updates" in batch.reason
    with pytest.raises(api.UsageError, match="max_request_updates"):
        api.fix(build.path, pr=True, settings=settings)
    assert server.requests == []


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
