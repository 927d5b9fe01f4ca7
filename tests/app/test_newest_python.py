"""debugloop on conda-forge's newest Python, whose builds lack some functions of `os`, installed as a tool."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from projects import BIN
from sample_sessions import HALF_MENDED, ONE_STEP_FIX

SOURCE = Path(__file__).parents[2]


@pytest.mark.matrix
@pytest.mark.needs("micromamba")
def test_it_mends_a_project_that_runs_on_the_same_python(tmp_path, project, server):
    conda, source, tools = tmp_path / "conda", tmp_path / "source", tmp_path / "tools"
    # A build writes into the folder that it is given.
    shutil.copytree(SOURCE, source, ignore=shutil.ignore_patterns(".*", "build", "tests", "*.egg-info"))
    subprocess.run(["micromamba", "create", "-qy", "-p", conda, "-c", "conda-forge", "python"], check=True)
    variables = os.environ | {"UV_TOOL_DIR": str(tools), "UV_TOOL_BIN_DIR": str(tools / "bin")}
    for installer, package in {"tool": source, "pip": "pytest"}.items():
        command = [BIN / "uv", installer, "install", "-q", "--python", conda / "bin/python", package]
        subprocess.run(command, env=variables, check=True)

    repo = project(HALF_MENDED | {".gitignore": "*.log\n"})
    # A project that speaks of the home folder has its reads watched, which stops more of the sandbox's calls.
    repo.write({"paths.py": "SETTINGS = '~/.shop'"})
    repo.write({"server.log": "Files that git ignores are copied in a way of their own."})
    server.script(*ONE_STEP_FIX)
    command = [tools / "bin/debugloop", "fix", "--json", "--apply", "--python", conda]
    done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stdout + done.stderr
    assert json.loads(done.stdout)["applied"]
