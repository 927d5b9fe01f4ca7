"""Every input that is far too large or too deep is refused by name, within a small memory cap."""

import os
import resource
import subprocess
from functools import partial

import pytest
from projects import DEBUGLOOP
from sample_sessions import finished
from scripted import Raw, analysis, conclusion
from shop import FILES, FIX

MEMORY_CAP = 400 * 2**20
CAP_MEMORY = partial(resource.setrlimit, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
SESSION = ".debugloop/sessions/finished"
SUITE = '[[case]]\nid = "shop"\nrepo = "."\n'

# The file, and a command that reads it.
INPUTS = {
    "debugloop.toml": "fix",
    "pyproject.toml": "fix",
    "config/debugloop/config.toml": "fix",
    "input.json": "fix --input input.json",
    "input.yaml": "fix --input input.yaml",
    "variant/system.md": "fix --prompts ./variant",
    "variant/prompts.toml": "fix --prompts ./variant",
    "variant/variant.toml": "eval suite.toml --variant ./variant --dry-run",
    "suite.toml": "eval suite.toml --dry-run",
    "out/results.jsonl": "eval suite.toml --out out --dry-run",
    "report.xml": "triage --junit report.xml",
    "baseline.json": "triage --baseline baseline.json",
    "updates.json": "session update finished @updates.json",
    f"{SESSION}/session.json": "session show finished",
    f"{SESSION}/fix.patch": "apply finished",
}
DEEP = {
    ".toml": "a = " + "[" * 100_000,
    ".md": "{{ " + "(" * 100_000,
    ".xml": "<testsuite>" * 100_000,
    ".json": "[" * 100_000,
    ".jsonl": "[" * 100_000 + "\n",
    ".yaml": "- " * 100_000,
}


@pytest.fixture
def repo(project, monkeypatch):
    made = project(FILES | {"suite.toml": SUITE})
    finished(made.path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(made.path / "config"))
    return made


def capped(repo, command, **options):
    """The installed program, which loads its libraries under the cap too."""
    arguments = [DEBUGLOOP, *command.split()]
    done = subprocess.run(
        arguments, cwd=repo.path, capture_output=True, text=True, preexec_fn=CAP_MEMORY, **options
    )
    assert "Traceback" not in done.stderr, done.stderr[-2000:]
    return done


@pytest.mark.parametrize("name", INPUTS)
def test_a_file_of_8_gigabytes_is_refused(repo, name):
    repo.write({name: ""})
    os.truncate(repo.path / name, 8 * 2**30)
    done = repo.run(*INPUTS[name].split(), before=CAP_MEMORY)
    assert done.status == 2 and f"{name.rpartition('/')[2]} is larger than the limit of" in done.stderr


@pytest.mark.parametrize("name", [name for name in INPUTS if not name.endswith(".patch")])
def test_a_file_nested_100_000_deep_is_refused(repo, name):
    repo.write({name: DEEP[(repo.path / name).suffix]})
    done = repo.run(*INPUTS[name].split(), before=CAP_MEMORY)
    assert done.status == 2 and len(done.stderr) < 1000
    assert name.rpartition("/")[2] in done.stderr and "nested" in done.stderr, done.stderr


@pytest.mark.parametrize(
    "command",
    ["session update finished -", "fix --input /dev/stdin", "triage --junit /dev/stdin"],
)
def test_an_endless_stream_is_refused(repo, command):
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as source:
        done = capped(repo, command, stdin=source.stdout)
    assert done.returncode == 2 and "larger than the limit of" in done.stderr


def test_a_huge_reply_stops_the_run_and_a_whole_fix_fits_the_cap(repo, server):
    server.script(Raw(body=b" " * 50 * 2**20), analysis(), FIX, conclusion())
    done = capped(repo, "fix")
    assert done.returncode == 4 and "larger than the limit of 4 MB" in done.stdout
    assert capped(repo, "resume").returncode == 0
