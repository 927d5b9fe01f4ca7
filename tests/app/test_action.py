"""The scripts of action.yml, run as a runner would run them."""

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
    variables |= {"SOURCE": source, "FIX": "true", "ARGS": "--test-cmd 'python -m pytest' --max-cost 2"}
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
    server.script(analysis(), FIX, conclusion())
    _, outputs, _ = run("triage", build, "pull_request")
    done, _, _ = run("request", build, "pull_request", TRIAGE=outputs["id"], HOLDS_TOKEN="1")
    assert done.returncode == 0, done.stderr
    [request] = forge.requests
    assert request["base"] == "feature"
    assert forge.git("rev-parse", f"{request['branch']}^@") == forge.git("rev-parse", "feature")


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
    subprocess.run(["pytest", "--junitxml=junit.xml"], cwd=repo.path, capture_output=True)
    server.script(analysis(), FIX, conclusion())
    subprocess.run(["bash", "-ec", "\n".join(jobs["debugloop"]["script"][1:])], cwd=repo.path, check=True)
    shutil.copytree(repo.path / ".debugloop", again / ".debugloop")
    subprocess.run(["bash", "-ec", "\n".join(jobs["debugloop-request"]["script"][1:])], cwd=again, check=True)
    assert forge.git("diff", "--name-only", "main", forge.requests[0]["branch"]) == "shop/cart.py"


@pytest.mark.parametrize(
    ("event", "status"), [("pull_request", 0), ("pull_request_target", 2), ("workflow_run", 2)]
)
def test_a_fork_gets_no_model_and_no_request(project, server, event, status):
    done, outputs, summary = run("triage", project(FILES), event, "them/shop")
    assert (done.returncode, outputs.get("patch", ""), server.requests) == (status, "", [])
    assert ("## Triage: failing" in summary) == (status == 0)


def test_no_script_has_an_expression_and_only_the_request_has_the_token():
    assert not any("${{" in step.get("run", "") for step in STEPS.values())
    assert [name for name, step in STEPS.items() if "inputs.token" in str(step)] == ["request"]
