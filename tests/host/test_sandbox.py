"""The sandbox and the wrapper, against a home folder, files and a loopback server that the test makes."""

import shutil
import socket

import pytest
from projects import PLAIN_PYTHON
from tiny_env import make_virtualenv

from debugloop.agent.domain.errors import UnrunnableTestsError, UsageError

ABILITIES = """
    import os, pathlib, socket, subprocess, dependency

    def test_writes_the_copy(tmp_path):
        pathlib.Path("made").write_text("")
        (tmp_path / "made").write_text("")

    def test_reads_history(): subprocess.run(["git", "show", "HEAD:test_a.py"], check=True)

    def test_serves_itself():
        with socket.create_server(("127.0.0.1", 0)) as server:
            socket.create_connection(server.getsockname()).close()

    def test_reads_home(): assert (pathlib.Path.home() / "diary").read_text()

    def test_connects(): socket.create_connection(("127.0.0.1", int(os.environ["PORT"]))).close()

    def test_writes_elsewhere(): pathlib.Path(os.environ["ELSEWHERE"], "made").write_text("")

    def test_writes_a_dependency(): pathlib.Path(dependency.__file__).write_text("CHANGED = 1")
"""


@pytest.fixture
def at_home(project, tmp_path, monkeypatch):
    """A project and its virtualenv in a home folder, with a server and a folder outside it."""
    made = project({"test_a.py": ABILITIES}, "home/project")
    (tmp_path / "home/diary").write_text("private")
    (make_virtualenv(made.path / ".venv") / "dependency.py").write_text("")
    (tmp_path / "elsewhere").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("HOME", str(tmp_path / "home"))
        monkeypatch.setenv("PORT", str(server.getsockname()[1]))
        monkeypatch.setenv("ELSEWHERE", str(tmp_path / "elsewhere"))
        yield made


def failing(run):
    assert len(run.results) == 7, run.output
    return [test.partition("::")[2] for test in run.having("failed")]


def test_without_the_sandbox_tests_can_do_all_of_it(rig, at_home):
    assert failing(rig(at_home).run()) == []


def test_the_sandbox_leaves_only_the_workspace(rig, at_home, tmp_path):
    before = at_home.snapshot()
    run = rig(at_home, sandbox=True).run()
    assert failing(run) == ["test_reads_home", "test_connects", "test_writes_elsewhere"]
    assert at_home.snapshot() == before and not list((tmp_path / "elsewhere").iterdir())


def test_the_network_can_be_allowed(rig, at_home):
    run = rig(at_home, sandbox=True, sandbox_network=True).run()
    assert failing(run) == ["test_reads_home", "test_writes_elsewhere"]


def test_an_interpreter_from_the_repository_is_confined_while_it_is_examined(rig, project):
    made = project({"python": f'#!/bin/sh\ntouch "$0.ran"\nexec {PLAIN_PYTHON} "$@"'})
    (made.path / "python").chmod(0o755)
    assert rig(made, python="./python", sandbox=True).runner.interpreter == str(PLAIN_PYTHON)
    assert not (made.path / "python.ran").exists()


def test_a_hang_in_the_sandbox_is_named_and_the_system_is_read_only(rig):
    tests = """
        import os, sys, time
        def test_read_only():
            assert all(os.statvfs(path).f_flag & os.ST_RDONLY for path in ("/", "/usr", sys.prefix))
        def test_hang(): time.sleep(600)
    """
    run = rig({"test_a.py": tests}, sandbox=True, test_timeout=6).run()
    assert run.passed("test_a.py::test_read_only")
    assert run.failure_of("test_a.py::test_hang").frames[0].function == "test_hang"


def test_a_wrapper_gets_the_workspace_and_need_not_pass_on_variables_or_the_folder(rig):
    wrapper = f"env -i -C / PATH={PLAIN_PYTHON.parent}:/usr/bin:/bin MOUNT={{workspace}}"
    tests = "import os\ndef test_a(): assert __file__.startswith(os.environ['MOUNT'])"
    assert rig({"test_a.py": tests}, wrapper=wrapper).run().having("passed") == ["test_a.py::test_a"]


def test_isolation_that_is_missing_stops_the_run(rig, project, tmp_path, monkeypatch):
    made = project({"test_a.py": "def test_a(): pass"})
    with pytest.raises(UnrunnableTestsError, match="the wrapper no-such-box was not found"):
        rig(made, wrapper="no-such-box run")
    with pytest.raises(UsageError, match="the wrapper setting cannot be read"):
        rig(made, wrapper="box 'run")

    programs = tmp_path / "programs"
    programs.mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", f"{programs}:{PLAIN_PYTHON.parent}")
    with pytest.raises(UnrunnableTestsError, match="install the package `bubblewrap`"):
        rig(made, sandbox=True)
    (programs / "bwrap").write_text("#!/bin/sh\necho 'no user namespaces' >&2; exit 1")
    (programs / "bwrap").chmod(0o755)
    with pytest.raises(UnrunnableTestsError, match="cannot start here: no user namespaces"):
        rig(made, sandbox=True)
