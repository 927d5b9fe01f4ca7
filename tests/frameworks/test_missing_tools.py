"""Plugins and programs that a project declares and has not installed."""

import sys

import pytest

from debugloop.agent.errors import UnrunnableTestsError

ASYNC = {"test_a.py": "async def test_a(): pass"}
FIXTURE = {"test_a.py": "def test_a(db): pass"}
BUG = {"shop.py": "RATE = 1", "test_a.py": "import shop\ndef test_a(): assert shop.RATE == 2"}
MARKED = {"test_a.py": "import pytest\n@pytest.mark.vcr\ndef test_a(): pass"}
GREEN = {"test_a.py": "def test_a(): pass"}


def needs(*names):
    return {"requirements.txt": "\n".join(names)}


def makefile(*lines):
    return {"Makefile": "\n".join([*lines, ""])}


def starts(call):
    return {"test_a.py": f"import subprocess, sys\ndef test_a(): subprocess.run({call}, check=True)"}


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("pyproject.toml", "[project]\ndependencies = ['pytest_Django>=4']"),
        ("pyproject.toml", "[project.optional-dependencies]\ntest = ['pytest', 'pytest-django[x]']"),
        ("pyproject.toml", "[dependency-groups]\ndev = [{include-group = 'a'}, 'pytest-django']"),
        ("pyproject.toml", "[tool.poetry.group.test.dependencies]\npytest-django = {version = '^4'}"),
        ("requirements-dev.txt", "# pytest-other\npytest-django==4.8  # why"),
        ("requirements/test.txt", "pytest-django"),
        ("setup.cfg", "[options.extras_require]\ntest =\n    pytest-django"),
        ("tox.ini", "[testenv]\ndeps = pytest-django"),
    ],
)
@pytest.mark.matrix_after(1)
def test_wherever_a_plugin_is_declared(rig, file, text):
    with pytest.raises(UnrunnableTestsError, match="need pytest-django, which is not installed"):
        rig(FIXTURE | {file: text}).baseline()


@pytest.mark.parametrize(
    ("files", "command", "name"),
    [
        (ASYNC | needs("pytest-asyncio", "pytest-cov"), "", "need pytest-asyncio,"),
        pytest.param(ASYNC | needs("anyio[trio]"), "", "need anyio,", marks=pytest.mark.matrix),
        (MARKED | needs("pytest-recording"), "pytest --strict-markers", "need pytest-recording,"),
        pytest.param(
            MARKED | needs("pytest-recording"),
            "pytest -W error",
            "need pytest-recording,",
            marks=pytest.mark.matrix,
        ),
        (BUG | needs("pytest-cov", "pytest-xdist"), "pytest --cov=shop", "need pytest-cov,"),
        (
            BUG | needs("pytest-env") | {"pytest.ini": "[pytest]\nenv = A=1"},
            "pytest --strict-config",
            "need pytest-env,",
        ),
        (BUG | {"pytest.ini": "[pytest]\nrequired_plugins = pytest-env"}, "", "pytest-env"),
        (BUG | {"conftest.py": "pytest_plugins = ['pytest_absent.plugin']"}, "", "pytest_absent"),
        (
            BUG | needs("pytest-cov") | {"pytest.ini": "[pytest]\naddopts = --cov=shop"},
            "",
            "need pytest-cov,",
        ),
        (
            BUG | needs("pytest-mock") | {"test_a.py": "def test_a(class_mocker): pass"},
            "",
            "need pytest-mock,",
        ),
        (BUG | makefile("test:", "\tpytest", "\t@absent-lint ."), "make test", "needs absent-lint,"),
        (
            BUG
            | makefile("LINT = absent-lint", "all: test lint", "test:", "\tpytest", "lint:", "\t$(LINT) ."),
            "make all",
            "needs absent-lint,",
        ),
        pytest.param(
            GREEN | makefile("L ?= absent-lint", "test:", "\tpytest", "\t$(L)"),
            "make",
            "needs absent-lint,",
            marks=pytest.mark.matrix,
        ),
        (BUG | {"t.sh": "#!/bin/sh\nset -e\npytest # all\nabsent-lint"}, "sh t.sh", "needs absent-lint,"),
        pytest.param(
            GREEN, "pytest && if true; then absent-lint; fi", "needs absent-lint,", marks=pytest.mark.matrix
        ),
        (BUG, "pytest && absent-lint", "needs absent-lint,"),
        pytest.param(BUG, "pytest 2>&1; A=1 absent-lint .", "needs absent-lint,", marks=pytest.mark.matrix),
        (BUG, "pytest && python -m absent_lint .", "needs absent_lint,"),
        (starts("['absent-lint']") | needs("absent-lint"), "", "need absent-lint,"),
        pytest.param(
            starts("'absent-lint .', shell=True") | needs("absent-lint"),
            "",
            "need absent-lint,",
            marks=pytest.mark.matrix,
        ),
        (starts("[sys.executable, '-m', 'absent_lint']") | needs("absent-lint"), "", "need absent_lint,"),
        (
            starts("['absent-lint']") | {"package.json": '{"devDependencies": {"absent-lint": "1"}}'},
            "",
            "need absent-lint,",
        ),
    ],
)
def test_what_is_missing_is_named(rig, files, command, name):
    with pytest.raises(UnrunnableTestsError, match=name):
        rig(files, test_cmd=command).baseline()


OWN_PLUGIN = {
    "conftest.py": "pytest_plugins = ['shop']",
    "shop.py": "import pytest\n@pytest.fixture\ndef basket(): pass\n@pytest.fixture\ndef cart(baskte): pass",
    "test_a.py": "def test_a(cart): pass",
}


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (BUG | needs("pytest-asyncio", "pytest-timeout") | {"pytest.ini": "[pytest]\ntimeout = 9"}, ""),
        (OWN_PLUGIN | needs("pytest-django"), ""),
        pytest.param(FIXTURE | needs("pytest-cov"), "", marks=pytest.mark.matrix),
        (BUG | {"shop.py": "import colections"} | needs("pytest-django"), ""),
        (starts("['absent-lnit']") | needs("absent-lint"), ""),
        pytest.param(BUG, "pytest && echo 'a; absent-lint' && python -m shop", marks=pytest.mark.matrix),
        (BUG, "absent-lint || true; pytest"),
        (BUG | makefile("test:", "\t-absent-lint", "\tpytest", "lint:", "\tabsent-lint"), "make test"),
        pytest.param(
            BUG | {"t.sh": "set -e\npytest\nif false; then\nabsent-lint\nfi"},
            "sh t.sh",
            marks=pytest.mark.matrix,
        ),
        ({"test_a.py": "def test_a(): open('rates')"} | needs("rates"), ""),
        pytest.param(
            {"test_a.py": "def test_a(): raise KeyError('table: rates: not found')"} | needs("rates"),
            "",
            marks=pytest.mark.matrix,
        ),
    ],
)
def test_a_bug_is_still_a_bug(rig, files, command):
    assert rig(files, test_cmd=command).baseline().having("failed")


def test_an_installed_plugin_is_not_blamed(rig):
    assert rig(FIXTURE | needs("anyio"), python=sys.executable).baseline().having("failed")


def test_fix_exits_3_before_any_call_and_triage_says_environment(project, server):
    repo = project(ASYNC | needs("pytest-asyncio"))
    done = repo.run("fix")
    assert (done.status, server.requests) == (3, [])
    assert "pytest-asyncio" in done.text
    assert [group["kind"] for group in repo.run("triage", "--json").json["groups"]] == ["environment"]
