"""A project with several suites."""

import re

import pytest
from node_projects import CART, CART_TESTS, manifest, spec
from scripted import change
from toolchains import fix_with

from debugloop.agent.errors import UsageError
from debugloop.agent.frameworks.suites import detect
from debugloop.agent.host.settings import Settings
from debugloop.agent.python_env.interpreter import find_interpreter

PYTHON = {"test_a.py": "def test_a(): pass"}
NODE = {"package.json": manifest("jest"), "a.test.js": ""}
GO = {"go.mod": "module shop", "a_test.go": ""}
RUST = {"Cargo.toml": "[package]", "src/lib.rs": "#[test] fn a() {}"}
JAVA = {"pom.xml": "", "src/test/java/ATest.java": ""}
PYTEST = "python -m pytest"
CMAKE = {"CMakeLists.txt": "project(a)\nenable_testing()"}
CTEST = "cmake -S . -B build && cmake --build build && ctest --test-dir build"


def inside(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def command(copy):
    return detect(copy, find_interpreter(copy.original, Settings()), "python")[0]


@pytest.mark.parametrize(
    ("files", "parts"),
    [
        (PYTHON | NODE, [PYTEST, "npm test"]),
        (GO | RUST | JAVA, ["go test ./...", "cargo test", "mvn test --fail-at-end"]),
        (PYTHON | inside("web/app", NODE), [PYTEST, "(cd web/app && npm test)"]),
        (NODE | inside("api", PYTHON | {"pyproject.toml": ""}), [f"(cd api && {PYTEST})", "npm test"]),
        (GO | inside("tools", GO), ["go test ./...", "(cd tools && go test ./...)"]),
        (inside("a", RUST) | inside("b", NODE), ["(cd a && cargo test)", "(cd b && npm test)"]),
        (PYTHON | inside("api", PYTHON | {"setup.py": ""}), [PYTEST]),
        (JAVA | inside("core", JAVA), ["mvn test --fail-at-end"]),
        (inside("a", RUST) | {"Cargo.toml": "[workspace]"}, ["cargo test --workspace"]),
        (inside("a", NODE) | {"package.json": manifest("turbo test", workspaces=["a"])}, ["npm test"]),
        (inside("web", NODE) | {"package.json": manifest("cd web && npm test")}, ["npm test"]),
        (PYTHON | {"package.json": manifest("node check.js"), "check.js": ""}, [PYTEST, "npm test"]),
        (PYTHON | NODE | {"package.json": manifest("eslint . && exit 0")}, [PYTEST]),
        (PYTHON | {"package.json": manifest("jest --passWithNoTests")}, [PYTEST]),
        (PYTHON | {"Cargo.toml": "[package]", "src/lib.rs": ""}, [PYTEST]),
        (PYTHON | inside("examples/a", NODE) | inside("tests/sample", GO), [PYTEST]),
        (CMAKE | inside("tests", {"CMakeLists.txt": "add_test(a b)"}), [CTEST]),
        (CMAKE | {"tests/test_cli.py": "print(1)", "pyproject.toml": "[tool.ruff]"}, [CTEST]),
        (CMAKE | PYTHON, [PYTEST, CTEST]),
        (CMAKE | PYTHON | {"pyproject.toml": "[project]"}, [PYTEST]),
        (PYTHON | inside("extern/zip", CMAKE), [PYTEST]),
        (CMAKE | {"build/release.sh": ""}, [re.sub(r" build\b", " cmake-build", CTEST)]),
        (
            {"CMakeLists.txt": "project(a)", "tests/CMakeLists.txt": "enable_testing()"},
            [f"{CTEST}/tests"],
        ),
        (
            {"CMakeLists.txt": 'project(a)\noption(A_BUILD_TESTS "Tests" OFF)\ninclude(CTest)'},
            [CTEST.replace("-B build", "-B build -DA_BUILD_TESTS=ON")],
        ),
        ({"a.test.ts": 'import "bun:test";'}, ["bun test"]),
        ({"a.test.ts": "test();", "bun.lock": "", "package.json": "{}"}, ["bun test"]),
        (NODE | {"bun.lock": ""}, ["npm test"]),
    ],
)
def test_every_suite_is_in_the_command(workspace, files, parts):
    assert command(workspace(files)) == " && ".join(parts)


@pytest.mark.parametrize(
    "files",
    [
        {"cart.py": "", "pyproject.toml": ""},
        {"Gemfile": "", "spec/cart_spec.rb": "", "tools/test_data.py": "print(1)"},
        {"CMakeLists.txt": "project(a)", "a.c": ""},
    ],
)
def test_with_no_known_runner_none_is_guessed(project, server, files):
    done = project(files).run("fix")
    assert done.status == 3 and "--test-cmd" in done.text and "pytest" not in done.text
    assert not server.requests


def test_an_inner_project_with_a_python_of_its_own_needs_a_choice(workspace):
    api = inside("api", PYTHON | {"pyproject.toml": "", ".venv/pyvenv.cfg": "", ".venv/bin/python": ""})
    with pytest.raises(UsageError, match="--repo api or --test-cmd 'npm test'"):
        command(workspace(NODE | api))


@pytest.mark.needs("node")
@pytest.mark.matrix
def test_a_bare_fix_mends_the_second_suite_though_the_first_passes(project, server):
    web = {"package.json": manifest("node --test"), "cart.js": CART}
    repo = project(PYTHON | inside("web", web | {"cart.test.js": spec("node:test", CART_TESTS)}))
    body = "  return prices.slice(1).reduce((a, b) => a + b, 0);"
    _, verdicts, requests = fix_with(
        repo, server, [change("web/cart.js", body, body.replace(".slice(1)", ""))]
    )
    assert verdicts == ["passed"] and "web/cart.test.js::cart > adds up" in requests[0]
