"""The product as users get it: from a wheel or a git URL, outside the checkout, with a real model."""

import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest
from projects import PLAIN_PYTHON, Project, debugloop
from scripted import analysis, change, conclusion
from shop import FILES, FIX, validate

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.parametrize("route", ["wheel", pytest.param("git", marks=pytest.mark.matrix)])
def test_fix_works_when_installed_elsewhere(project, server, tmp_path, route):
    source = Project(tmp_path / "source")
    for name in ("agent", "app", "configs", "examples", "graphs", "prompts"):
        shutil.copytree(CHECKOUT / name, source.path / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / name, source.path)
    source.git("init", "-q")
    source.commit()
    pip, offline = [sys.executable, "-m", "pip", "-q"], ["--no-deps", "--no-build-isolation", "--no-index"]
    wanted = f"git+{source.path.as_uri()}"
    if route == "wheel":
        subprocess.run([*pip, "wheel", *offline, "-w", tmp_path, source.path], check=True)
        [wanted] = tmp_path.glob("*.whl")
    target = tmp_path / "installed"
    subprocess.run([*pip, "install", *offline, "--no-compile", "--target", target, wanted], check=True)
    shutil.rmtree(source.path)
    assert [each.name for each in target.iterdir() if not each.name.startswith("debugloop")] == ["bin"]

    # Without `site`, the dependencies are there but the checkout's editable install is not.
    server.script(analysis(), FIX, conclusion())
    command = [sys.executable, "-S", target / "bin/debugloop", "fix", "--python", PLAIN_PYTHON, "--apply"]
    repo = project(FILES)
    path = os.pathsep.join([str(target), *site.getsitepackages()])
    assert subprocess.run(command, cwd=repo.path, env=os.environ | {"PYTHONPATH": path}).returncode == 0
    assert "+ 1" not in repo.read("shop/cart.py")


@pytest.mark.matrix
def test_the_real_small_model_ends_in_a_valid_session(project):
    repo = project(FILES)
    before = repo.snapshot()
    model = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
    done = repo.run("fix", "--json", "--model", model, "--max-iterations", 1, "--test-timeout", 20)
    session = validate(done.session)
    assert (done.status, done.json["outcome"]) in [(0, "resolved"), (1, "escalated")]
    assert session["run"]["setup"]["prompts"] == "compact"
    assert session["usage"]["completion_tokens"] > 0
    assert repo.snapshot() == before


def test_the_demo_uses_the_configured_endpoint(server, tmp_path):
    line = "    return round(sum(ratings) / len(ratings), 1)"
    server.script(analysis(), change("reviews/ratings.py", line, f"{line} if ratings else 0"), conclusion())
    assert debugloop("demo", "--json", cwd=tmp_path, TMPDIR=str(tmp_path)).json["outcome"] == "resolved"


@pytest.mark.parametrize("arguments", [["--help"], ["session", "show", "none"]])
def test_light_commands_import_no_heavy_library(tmp_path, arguments):
    imports = debugloop(*arguments, cwd=tmp_path, PYTHONPROFILEIMPORTTIME="1").stderr
    assert "typer" in imports
    assert "langgraph" not in imports and "openai" not in imports
