"""A result comes from the copy's code: not from a task runner's cache, nor from another checkout's server."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from machines import LANDLOCK, NAMESPACES, under
from node_projects import CART, MENDED, manifest, with_tools
from projects import Project

from debugloop.agent.errors import UnrunnableTestsError

ADDS = "require('node:test')('adds', () => require('assert').equal(require('../cart.js').total([1, 2]), 3))"


@pytest.mark.matrix
def test_turborepo_runs_every_task_and_its_tests_are_heard(project, rig, monkeypatch):
    monkeypatch.setenv("TURBO_TELEMETRY_DISABLED", "1")
    files = {
        "package.json": manifest("turbo run test", workspaces=["a"], packageManager="npm@10.0.0"),
        "turbo.json": '{"tasks": {"test": {}}}',
        "cart.js": MENDED,
        "a/package.json": manifest("node --test", name="a"),
        "a/a.test.js": ADDS,
    }
    suite = rig(with_tools(project, files))
    assert suite.baseline().having("passed") == ["a/a.test.js::adds"]
    suite.edit("cart.js", CART)  # It is outside the package, and so outside the task's hash.
    assert suite.run().having("failed") == ["a/a.test.js::adds"]


@pytest.mark.parametrize(
    ("tool", "line"),
    [
        ("turbo", "cart:test: cache hit, replaying logs abbbb37b2e000a0e"),
        ("nx", "> nx run cart:test  [local cache]"),
        ("gradlew", "> Task :app:test FROM-CACHE"),
        ("gradlew", "> Task :test UP-TO-DATE"),
    ],
)
def test_a_replay_is_refused(rig, tool, line):
    with pytest.raises(UnrunnableTestsError, match="replayed from a cache"):
        rig({tool: f"echo '{line}'"}, test_cmd=f"sh {tool} test").baseline()


def test_a_build_that_is_up_to_date_is_no_replay(rig):
    script = "echo '> Task :compileJava UP-TO-DATE'; echo '> Task :checkstyleTest UP-TO-DATE'"
    assert rig({"gradlew": script}, test_cmd="sh gradlew test").baseline().exit_status == 0


def test_gradle_finds_no_report_of_an_earlier_run(project, rig):
    report = "build/test-results/test/TEST-a.xml"
    made = project({".gitignore": "build", "gradlew": f"test ! -e {report}", report: "<testsuite/>"})
    assert rig(made, test_cmd="sh gradlew test").baseline().exit_status == 0


def site(port, test):
    serve = f"h.HTTPServer(('127.0.0.1', {port}), h.SimpleHTTPRequestHandler)"
    return {
        "serve.py": f"import http.server as h\nserver = {serve}\nprint(flush=True)\nserver.serve_forever()",
        "index.html": "7",
        "test_site.py": f"from urllib.request import urlopen\ndef test_site(): {test}",
    }


@pytest.fixture
def port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@contextmanager
def serving(folder, files):
    Project(folder).write(files)
    with subprocess.Popen([sys.executable, "serve.py"], cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            yield
        finally:
            server.terminate()


@under(NAMESPACES, LANDLOCK)
@pytest.mark.parametrize("settings", [{"sandbox_network": True}, {"sandbox": False}])
def test_another_checkouts_server_is_refused(rig, tmp_path, port, confined, settings):
    files = site(port, f"urlopen('http://127.0.0.1:{port}').read()")
    with (
        serving(tmp_path / "other", files),
        pytest.raises(UnrunnableTestsError, match=f"port {port}, .*/other"),
    ):
        rig(files, **settings).baseline()


@under(LANDLOCK)
def test_the_network_is_not_offered_as_the_way_to_such_a_server(rig, tmp_path, port, confined):
    files = site(port, f"urlopen('http://127.0.0.1:{port}').read()")
    with serving(tmp_path / "other", files), pytest.raises(UnrunnableTestsError, match="already running"):
        rig(files).baseline()


def test_any_server_on_a_port_that_the_command_means_to_open_is_refused(rig, tmp_path, port):
    files = site(port, f"urlopen('http://127.0.0.1:{port}').read()")
    settings = {"playwright.config.js": f"module.exports = {json.dumps({'webServer': {'port': port}})}"}
    with (
        serving(tmp_path / "other", {"serve.py": files["serve.py"]}),
        pytest.raises(UnrunnableTestsError, match="that they did not start"),
    ):
        rig(files | settings, sandbox=False).baseline()


@pytest.mark.parametrize("is_checkout", [True, False])
def test_an_unused_server_or_another_service_is_no_obstacle(rig, tmp_path, port, is_checkout):
    files = site(port, "pass" if is_checkout else f"urlopen('http://127.0.0.1:{port}').read()")
    with serving(tmp_path / "other", files if is_checkout else {"serve.py": files["serve.py"]}):
        assert rig(files, sandbox=False).baseline().having("passed") == ["test_site.py::test_site"]
