"""The scripts of action.yml, run as a runner would run them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from forges import Forge
from projects import Project
from scripted import analysis, conclusion
from shop import FILES, FIX

from debugloop.graphs.triage import triage

ROOT = Path(__file__).parents[2]
STEPS = {step.get("id"): step for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]}


@pytest.fixture(autouse=True)
def priced(monkeypatch):
    """The examples give a cap on cost, which stops a model that has no price."""
    monkeypatch.setenv("DEBUGLOOP_INPUT_PRICE", "2")
    monkeypatch.setenv("DEBUGLOOP_OUTPUT_PRICE", "10")


def run(step, repo, event="push", source="us/shop", **variables):
    temp = repo.path.parent
    if not (temp / "debugloop").exists():
        (temp / "debugloop").symlink_to(sys.prefix)
    files = {name: temp / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    variables |= files | {"RUNNER_TEMP": temp, "GITHUB_REPOSITORY": "us/shop", "GITHUB_EVENT_NAME": event}
    usual = {"SOURCE": source, "FIX": "true", "ARGS": "--test-cmd 'python -m pytest' --max-cost 2"}
    request = {"base": {"ref": "main"}, "head": {"sha": "c0ffee"}, "html_url": "https://forge.invalid/pull/1"}
    (temp / "event.json").write_text(json.dumps({"pull_request": request}))
    variables = usual | {"GITHUB_EVENT_PATH": temp / "event.json", "COMMENT": "debugloop"} | variables
    command = ["bash", "-eo", "pipefail", "-c", STEPS[step]["run"]]
    done = subprocess.run(command, cwd=repo.path, env=os.environ | variables, capture_output=True, text=True)
    outputs, summary = (file.read_text() if file.exists() else "" for file in files.values())
    return done, dict(line.split("=", 1) for line in outputs.splitlines()), summary


def test_a_red_push_becomes_a_summary_annotations_and_a_request(project, server, monkeypatch):
    repo = project(FILES)
    forge = Forge(repo, monkeypatch)
    server.script(analysis(), FIX, conclusion())
    done, outputs, _ = run("triage", repo)
    assert (done.returncode, outputs["outcome"]) == (0, "resolved"), done.stderr
    assert done.stdout.splitlines()[-1].startswith("::error file=shop/cart.py,line=1,")
    _, outputs, summary = run("request", repo, TRIAGE=outputs["id"])
    assert outputs["url"] == forge.requests[0]["url"] and outputs["url"] in summary
    assert "## Triage: resolved" in summary


@pytest.mark.matrix
def test_a_trial_merge_is_fixed_on_its_branch_and_tested_before_the_token(project, server, monkeypatch):
    repo = project(FILES | {"conftest.py": "import os\nassert 'HOLDS_TOKEN' not in os.environ\n"})
    forge = Forge(repo, monkeypatch)
    repo.git("branch", "feature")
    repo.write({"later.txt": ""})
    repo.commit()
    repo.git("switch", "-q", "feature")
    repo.commit("Feature")
    build = forge.trial_merge(repo)
    monkeypatch.setenv("GITHUB_HEAD_REF", "feature")
    base = run("base", build, "pull_request")[1]["commit"]
    assert build.git("merge-base", "HEAD", base).strip() == forge.git("rev-parse", "main")
    server.script(analysis(), FIX, conclusion())
    _, outputs, _ = run("triage", build, "pull_request")
    done, _, _ = run("request", build, "pull_request", TRIAGE=outputs["id"], HOLDS_TOKEN="1")
    assert done.returncode == 0, done.stderr
    [request] = forge.requests
    assert request["base"] == "feature"
    assert forge.git("rev-parse", f"{request['branch']}^@") == forge.git("rev-parse", "feature")


def diverged(project, monkeypatch):
    """A shallow checkout of `feature`, which is as red as the commit at which it left `main`."""
    repo = project(FILES)
    forge = Forge(repo, monkeypatch)
    repo.git("branch", "feature")
    for branch in ("main", "feature"):
        repo.git("switch", "-q", branch)
        repo.write({f"{branch}.txt": ""})
        repo.commit(branch)
    repo.git("push", "-q", "origin", "main", "feature")
    return forge, forge.build_of("feature")


def test_a_shallow_checkout_gains_its_merge_base_or_goes_on_without(project, monkeypatch):
    forge, build = diverged(project, monkeypatch)
    _, outputs, _ = run("base", build, "pull_request")
    assert build.git("merge-base", "HEAD", outputs["commit"]).strip() == forge.git("rev-parse", "main^")
    forge.git("branch", "-m", "main", "trunk")
    done, _, _ = run("base", build, "pull_request")
    assert done.returncode == 0 and done.stdout.startswith("::warning::")


@pytest.mark.matrix
def test_a_pull_requests_failures_are_compared_with_its_base(project, monkeypatch):
    _, build = diverged(project, monkeypatch)
    _, outputs, _ = run("base", build, "pull_request")
    done, _, _ = run("triage", build, "pull_request", BASE=outputs["commit"], FIX="false")
    assert done.returncode == 0, done.stderr
    [group] = json.loads((build.path.parent / "triage.json").read_text())["groups"]
    assert group["fails_on_base"] is True


@pytest.mark.usefixtures("toy")
def test_one_comment_follows_the_builds_of_a_pull_request(project, server, monkeypatch):
    repo = project(FILES)
    forge = Forge(repo, monkeypatch)
    server.script(analysis(), FIX, conclusion())
    red = triage(repo.path, fix=True, pr=True, apply=True)
    green = triage(repo.path)

    def comment(batch, **variables):
        done, _, _ = run("comment", repo, "pull_request", TRIAGE=batch.id, **variables)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert comment(red, FORGE_READ_ONLY="1").startswith("::warning::")
    assert (comment(green), forge.comments) == ("", [])
    comment(red)
    [ours] = forge.comments
    assert f"<{red.pull_request}>" in ours["body"] and red.groups[0].tests[0] in ours["body"]

    others = [ours | {"id": "copied", "viewerDidAuthor": False}, ours | {"id": "chat", "body": "Thanks"}]
    (forge.folder / "comments.json").write_text(json.dumps([*others, ours]))
    comment(green)
    *kept, ours = forge.comments
    assert kept == others and "nothing to fix" in ours["body"] and red.pull_request not in ours["body"]


@pytest.mark.matrix
def test_gitlabs_second_job_delivers_from_a_fresh_clone(project, server, monkeypatch):
    jobs = yaml.safe_load((ROOT / "examples/gitlab/debugloop.yml").read_text())
    repo = project(FILES)
    forge = Forge(repo, monkeypatch, "glab")
    again = repo.path.with_name("again")
    repo.git("clone", "-q", "--depth=1", f"file://{forge.remote}", str(again))
    Project(again).git("config", f"url.{forge.remote}.insteadOf", "https://oauth2@forge.invalid/us/shop.git")
    monkeypatch.setenv("CI_SERVER_PROTOCOL", "https")
    monkeypatch.setenv("CI_PROJECT_URL", "https://forge.invalid/us/shop")
    monkeypatch.setenv("CI_COMMIT_BRANCH", "main")
    monkeypatch.setenv("GITLAB_TOKEN", "made-up")
    subprocess.run(["pytest", "--junitxml=junit.xml"], cwd=repo.path, capture_output=True)
    server.script(analysis(), FIX, conclusion())
    subprocess.run(["bash", "-ec", "\n".join(jobs["debugloop"]["script"][1:])], cwd=repo.path, check=True)
    shutil.copytree(repo.path / ".debugloop", again / ".debugloop")
    subprocess.run(["bash", "-ec", "\n".join(jobs["debugloop-request"]["script"][1:])], cwd=again, check=True)
    assert forge.git("diff", "--name-only", "main", forge.requests[0]["branch"]) == "shop/cart.py"
    asked = "url=https://oauth2@forge.invalid\n"
    login = subprocess.check_output(["git", "credential", "fill"], cwd=again, input=asked, text=True)
    assert "password=made-up" in login


@pytest.mark.parametrize(
    ("event", "status"), [("pull_request", 0), ("pull_request_target", 2), ("workflow_run", 2)]
)
def test_a_fork_gets_no_model_and_no_request(project, server, event, status):
    done, outputs, summary = run("triage", project(FILES), event, "them/shop")
    assert (done.returncode, outputs.get("patch", ""), server.requests) == (status, "", [])
    assert ("## Triage: failing" in summary) == (status == 0)


def test_no_script_has_an_expression_and_the_triage_has_no_token():
    assert not any("${{" in step.get("run", "") for step in STEPS.values())
    assert [name for name, step in STEPS.items() if "inputs.token" in str(step)] == [
        "base",
        "request",
        "comment",
    ]
