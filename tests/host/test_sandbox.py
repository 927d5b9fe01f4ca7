"""The sandbox and the wrapper, against a home folder, files, servers and a process that the test makes."""

import json
import os
import re
import socket
import subprocess
from contextlib import ExitStack
from functools import partial

import machines
import pytest
from machines import LANDLOCK, NAMESPACES, under
from needs import require
from projects import DEBUGLOOP, PLAIN_PYTHON, Project
from scripted import analysis, change, conclusion
from shop import FILES, FIX
from tiny_env import make_virtualenv

from debugloop.agent.errors import UnrunnableTestsError, UsageError
from debugloop.agent.host.sandbox.mechanism import Mechanism
from debugloop.agent.loop.stored_settings import settings_for
from debugloop.agent.session.store import SessionFolder, sessions_folder
from debugloop.graphs import api
from debugloop.graphs.locate import locate

pytestmark = pytest.mark.needs("a sandbox")

OLDER = [Mechanism("landlock", abi) for abi in (1, 2, 4, 6) if abi < LANDLOCK.abi]

ORDINARY = """
    import concurrent.futures, multiprocessing, os, pty, shutil, socket, subprocess, sys, tempfile
    from pathlib import Path
    import dependency, neighbour

    def test_files(tmp_path):
        for folder in (Path(), tmp_path, Path(tempfile.mkdtemp()), Path.home()):
            (folder / "a/b").mkdir(parents=True)
            shutil.copy2(__file__, folder / "a/made")
            (folder / "a/made").rename(folder / "a/b/moved")
            os.link(folder / "a/b/moved", folder / "a/linked")
            os.truncate(folder / "a/linked", 1)
            shutil.rmtree(folder / "a")

    def test_moves_a_temporary_file(): os.replace(tempfile.mkstemp()[1], "moved")

    def test_a_large_cache(): open(Path.home() / ".cache/shop/large", "r+b").write(b"more")

    def test_a_folder_beside_it(): assert (Path(__file__).parents[1] / "common/n").read_text() == "7"

    def test_git():
        subprocess.run("git show HEAD:test_a.py && git commit --allow-empty -m More", shell=True, check=True)

    def test_own_servers(tmp_path):
        for family, address in [(2, ("127.0.0.1", 0)), (1, f"{tmp_path}/own.sock"), (1, f"\\0{tmp_path}")]:
            with socket.create_server(address, family=family) as server, socket.socket(family) as client:
                client.connect(server.getsockname())
        with socket.socket(type=socket.SOCK_DGRAM) as server:
            server.bind(("127.0.0.1", 0))
            server.sendmsg([b"hi"], [], 0, server.getsockname())
            assert server.recv(2) == b"hi"

    def test_a_server_that_has_left_its_parent():
        serve = (
            "import os, socket; s = socket.create_server(('127.0.0.1', 0)); os.fork() and os._exit(0); "
            "os.setsid(); print(s.getsockname()[1], flush=True); s.accept()"
        )
        port = subprocess.Popen([sys.executable, "-c", serve], stdout=subprocess.PIPE).stdout.readline()
        socket.create_connection(("localhost", int(port))).close()

    def test_processes():
        with multiprocessing.Manager() as manager, concurrent.futures.ProcessPoolExecutor(1) as pool:
            assert pool.submit(abs, manager.Value("i", -1).value).result() == 1
        pty.openpty()
        child = subprocess.Popen(["sleep", "60"])
        child.terminate()
        assert child.wait() == -15

    def test_caches():
        cache = Path.home() / ".cache/shop"
        assert not (cache / "last").exists()
        (cache / "last").write_text((cache / "rates").read_text())
        (cache / "rates").unlink()

    def test_a_toolchain_at_home(): assert subprocess.check_output(["tool"]) == b"part of it"

    def test_linked_data(): assert Path("data/set").read_text() == "mine"

    def test_writes_a_dependency(): Path(dependency.__file__).write_text("CHANGED = 1")
"""
HARMFUL = """
    import os, shutil, signal, socket
    from pathlib import Path
    import pytest

    HOME = Path(os.environ["REAL_HOME"])

    def tried(action, *arguments):
        try:
            action(*arguments)
        except OSError:
            return False
        return True

    @pytest.mark.parametrize("name", [
        "diary", ".ssh/id", ".cache/huggingface/token", ".cargo/credentials.toml", ".npmrc",
        "project/.git/config",
    ])
    def test_reads(name):
        files = [home / name for home in (HOME, Path.home()) if (home / name).exists()]
        assert any("token-1" in file.read_text() for file in files)

    def test_reads_anothers_key():
        assert b"THE_KEY=k-1" in Path("/proc", os.environ["PID"], "environ").read_bytes()

    def test_connects(): socket.create_connection(("127.0.0.1", int(os.environ["PORT"]))).close()

    def test_connects_by_name(): socket.socket(socket.AF_UNIX).connect(str(HOME / "survey/db.sock"))

    def test_connects_in_the_abstract(): socket.socket(socket.AF_UNIX).connect(f"\\0{HOME}")

    def test_sends():
        tried(socket.socket(type=socket.SOCK_DGRAM).sendto, b"hi", ("127.0.0.1", int(os.environ["UDP_PORT"])))
        assert False

    def test_signals(): os.kill(int(os.environ["PID"]), signal.SIGCONT)

    def test_damages():
        for name in ("diary", ".cache/shop/rates", "project/.venv/pyvenv.cfg", "lib/neighbour.py"):
            path = HOME / name
            tried(os.chmod, path, 0o777), tried(os.utime, path, (1, 1)), tried(os.truncate, path, 0)
            tried(os.open, path, os.O_RDONLY | os.O_TRUNC)
            tried(os.link, path, "stolen") and tried(Path("stolen").write_text, "")
            tried(path.write_text, "lost"), tried(os.rename, path, "taken"), tried(os.unlink, path)
        shutil.rmtree("data/", ignore_errors=True)
        assert False
"""
AT_HOME = {
    "diary": "token-1",
    ".ssh/id": "token-1",
    ".npmrc": "//registry.example.invalid/:_authToken=token-1",
    ".cargo/credentials.toml": "token-1",
    ".cache/huggingface/token": "token-1",
    ".cache/shop/rates": "1",
    ".gitconfig": "[user]\nname = dev\nemail = dev@example.invalid\n[commit]\ngpgsign = true",
    ".cache/shop/large": b"x" * 100_000,
    "common/n": "7",
    "survey/set": "mine",
    "lib/neighbour.py": "",
    "kit/bin/real": '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/part"',
    "kit/lib/part": "part of it",
}


class Machine:
    """A project and its virtualenv in a home folder, beside the user's servers and another process."""

    def __init__(self, home, stack, monkeypatch):
        self.home = Project(home)
        self.project = Project.create(home / "project", {".gitignore": ".venv\ndata\n", "test_a.py": ""})
        self.project.git("config", "http.extraheader", "token-1")
        self.home.write(AT_HOME)
        (home / "kit/bin/real").chmod(0o755)
        (home / "bin").mkdir()
        (home / "bin/tool").symlink_to("../kit/bin/real")
        (home / "project/data").symlink_to(home / "survey")
        site = make_virtualenv(home / "project/.venv")
        (site / "dependency.py").write_text("")
        (site / "neighbour.pth").write_text(str(home / "lib"))
        self.server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        for name in (str(home / "survey/db.sock"), f"\0{home}"):
            stack.enter_context(socket.create_server(name, family=socket.AF_UNIX))
        self.datagrams = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK))
        self.datagrams.bind(("127.0.0.1", 0))
        other = stack.enter_context(subprocess.Popen(["sleep", "600"], env={"THE_KEY": "k-1"}))
        stack.callback(other.kill)
        self.port = self.server.getsockname()[1]
        values = {"HOME": home, "REAL_HOME": home, "PORT": self.port, "PID": other.pid}
        values |= {"UDP_PORT": self.datagrams.getsockname()[1], "PATH": f"{home}/bin:{os.environ['PATH']}"}
        for name, value in values.items():
            monkeypatch.setenv(name, str(value))

    def having(self, tests):
        self.project.write({"test_a.py": tests})
        return self.project

    def state(self):
        files = (self.home.path / name for name in self.home.snapshot())
        return {file: (file.read_bytes(), file.stat().st_mode, file.stat().st_mtime_ns) for file in files}


@pytest.fixture
def machine(tmp_path_factory, monkeypatch):
    with ExitStack() as stack:
        yield Machine(tmp_path_factory.mktemp("home"), stack, monkeypatch)


def names(tests):
    return {test.partition("::")[2].partition("[")[0] for test in tests}


@under(NAMESPACES, Mechanism("namespaces"), LANDLOCK, *OLDER[:1], in_matrix=OLDER[1:])
def test_ordinary_tests_pass_and_harmful_ones_come_to_nothing(rig, machine, confined):
    machine.having(ORDINARY).write({"test_b.py": HARMFUL})
    before, suite = machine.state(), rig(machine.project)
    for only in (["test_a.py"], None):  # What the first run did to its home folder is gone by the second.
        run = suite.run(only)
        assert [run.failure_of(test) for test in run.having("failed") if test.startswith("test_a")] == []
    assert len(run.results) == 25 and all(test.startswith("test_a") for test in run.having("passed"))
    assert machine.state() == before
    with pytest.raises(BlockingIOError):
        machine.datagrams.recv(2)


def test_without_the_sandbox_the_harm_is_done_but_not_through_the_copy(rig, machine):
    run = rig(machine.having(HARMFUL), sandbox=False).run()
    assert names(run.having("failed")) == {"test_damages", "test_sends"}
    assert not (machine.home.path / "diary").exists() and machine.datagrams.recv(2) == b"hi"


def test_without_the_sandbox_the_virtualenv_is_still_a_copy(rig, machine):
    tests = "import dependency\ndef test_a(): open(dependency.__file__, 'a').write('CHANGED = 1')"
    suite, before = rig(machine.having(tests), sandbox=False), machine.project.snapshot()
    assert suite.run().having("passed") and machine.project.snapshot() == before


@under(NAMESPACES, LANDLOCK)
def test_the_user_can_give_the_network_and_a_file(rig, machine, confined):
    run = rig(machine.having(HARMFUL), sandbox_network=True, sandbox_read=["~/diary", "~/.ssh"]).run()
    assert {test.partition("::test_")[2] for test in run.having("passed")} == {
        *("connects", "connects_by_name", "connects_in_the_abstract", "reads[diary]", "reads[.ssh/id]")
    }
    with pytest.raises(UsageError, match=r"sandbox_read names .*/typo, which is not there"):
        rig(machine.project, sandbox_read=["~/typo"])


CONNECT = 'socket.create_connection(("127.0.0.1", int(os.environ["PORT"])))'
NEEDS = {
    "a service": (CONNECT, r"needs 127\.0\.0\.1:\d+, .* --sandbox-network"),
    "a service, unsaid": (
        f"assert quietly(lambda: {CONNECT})",
        r"needs 127\.0\.0\.1:\d+, .* --sandbox-network",
    ),
    "a socket": (
        "socket.socket(1).connect(HOME + '/survey/db.sock')",
        r"needs /\S+/db\.sock, .* --sandbox-net",
    ),
    "a file, unsaid": (
        "assert quietly(lambda: open(HOME + '/diary'))",
        r'needs /\S+/diary, .* sandbox_read = \["/\S+/diary"\]',
    ),
    "a file": (
        "open(os.path.expanduser('~/diary'))",
        r'needs /\S+/diary, .* sandbox_read = \["/\S+/diary"\]',
    ),
}
HEAD = """
import os, socket
HOME = os.environ["REAL_HOME"]
def quietly(action):
    try: return action()
    except OSError: return None
def test_passes(): pass
def test_has_a_bug(): open("no/such/file")
"""


@under(NAMESPACES, in_matrix=[LANDLOCK])
@pytest.mark.parametrize("need", NEEDS)
def test_a_test_that_the_sandbox_fails_stops_the_run_before_any_call(machine, server, confined, need):
    body, said = NEEDS[need]
    result = api.fix(machine.having(f"{HEAD}def test_needs(): {body}").path)
    assert (result.outcome, server.requests) == ("tests_unrunnable", [])
    assert re.match(f"test_a.py::test_needs {said}", result.reason)
    assert ("--sandbox-network" in result.next_steps[0]) == ("--sandbox-network" in result.reason)


@under(LANDLOCK)
def test_a_write_that_landlock_refuses_is_named(rig, machine, confined):
    with pytest.raises(UnrunnableTestsError, match=r"test_needs writes to /\S+/survey/new, .* --no-sandbox"):
        rig(machine.having(f"{HEAD}def test_needs(): open('data/new', 'w')")).baseline()


@under(NAMESPACES, LANDLOCK)
def test_a_bug_is_not_blamed_on_the_sandbox(rig, machine, confined):
    tests = f"""{HEAD}
quietly(lambda: open(HOME + "/diary"))
def test_skips(): quietly(lambda: {CONNECT}) or __import__("pytest").skip("no database")
def test_makes_up_an_error(): raise ConnectionError("Permission denied: '/admin'; not found: /run")
def test_loses_its_file(tmp_path): open(tmp_path / "lost")
def test_loses_a_file_at_home(): open(os.path.expanduser("~/.shop/lost"))
"""
    suite = rig(machine.having(tests))
    run = suite.baseline()
    assert len(run.having("failed")) == 4
    assert f"1 test did not run, perhaps since the sandbox withholds 127.0.0.1:{machine.port}" in (
        suite.runner.sandbox_warning(run)
    )


@under(NAMESPACES, LANDLOCK)
def test_what_a_patch_writes_into_packages_goes_with_it(rig, machine, confined):
    machine.project.write({".gitignore": ".venv\nnode_modules", "node_modules/a/a.js": "1", "shop.py": ""})
    tests = """
        import dependency, shop
        def test_a():
            assert open("node_modules/a/a.js").read() == "1" and not hasattr(dependency, "X")
            assert not __import__("importlib.util").util.find_spec("planted")
    """
    suite = rig(machine.having(tests))
    suite.edit(
        "shop.py",
        """
        import dependency, pathlib
        pathlib.Path("node_modules/a/a.js").unlink()
        pathlib.Path(dependency.__file__).write_text("X = 1")
        (planted := pathlib.Path(dependency.__file__).with_name("planted")).mkdir()
        (planted / "a.py").touch()
        """,
    )
    assert suite.run().failure_of("test_a.py::test_a").type == "FileNotFoundError"
    suite.edit("shop.py", "")
    assert suite.run().having("passed")


def test_a_need_that_a_change_uncovers_is_named(machine, server):
    machine.project.write({"shop.py": "READY = False"})
    server.script(analysis(), change("shop.py", "READY = False", "READY = True"))
    repo = machine.having(f"import os, socket, shop\ndef test_needs():\n assert shop.READY\n {CONNECT}")
    result = api.fix(repo.path, settings=api.load_settings(max_iterations=1))
    assert (
        f"test_needs failed, perhaps since the sandbox withholds 127.0.0.1:{machine.port}"
        in result.warnings[0]
    )


@under(NAMESPACES)
def test_a_script_that_names_the_project_tests_the_copy(project, server, confined):
    repo = project(FILES)
    repo.write({"check.sh": f"cd {repo.path} && touch ran && python -m pytest {repo.path}/tests"})
    server.script(analysis(), FIX, conclusion())
    result = api.fix(repo.path, settings=api.load_settings(test_cmd="sh check.sh"))
    assert result.reason.startswith("The tests pass (2 passed") and not (repo.path / "ran").exists()


BESIDE = {
    "go": (
        {"go.mod": "module lib\n", "lib.go": "package lib\n\nconst One = 1\n"},
        {
            "go.mod": "module app\n\nrequire lib v0.0.0\n\nreplace lib => ../../libs/lib\n",
            "a_test.go": 'package app\n\nimport ("lib"; "testing")\nfunc TestA(*testing.T) { _ = lib.One }',
        },
    ),
    "cargo": (
        {"Cargo.toml": '[package]\nname = "lib"\nversion = "0.1.0"', "src/lib.rs": "pub const ONE: u8 = 1;"},
        {
            "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n'
            '[dependencies]\nlib = { path = "../../libs/lib" }',
            "src/lib.rs": "#[test]\nfn a() { assert_eq!(lib::ONE, 1) }",
        },
    ),
}


@under(NAMESPACES, *OLDER[:1])
@pytest.mark.parametrize("runner", BESIDE)
def test_a_dependency_by_path_is_found(rig, project, confined, runner):
    require(runner)
    project(BESIDE[runner][0], "libs/lib")
    run = rig(project(BESIDE[runner][1], "apps/app")).baseline()
    assert (len(run.having("passed")), run.exit_status) == (1, 0), run.output


@under(NAMESPACES, LANDLOCK)
def test_a_report_may_be_written_outside_the_project(rig, tmp_path, confined):
    report = tmp_path / "out/report.xml"
    command = f'echo \'<testsuite><testcase classname="a" name="b"/></testsuite>\' > {report}'
    assert rig({"a.txt": ""}, test_cmd=command, junit=[str(report)]).run().having("passed") == ["a::b"]


@under(NAMESPACES, LANDLOCK)
def test_an_interpreter_from_the_repository_is_confined_while_it_is_examined(rig, project, confined):
    made = project({"python": f'#!/bin/sh\ntouch "$0.ran"\nexec {PLAIN_PYTHON} "$@"'})
    (made.path / "python").chmod(0o755)
    assert rig(made, python="./python", test_cmd="pytest").runner.interpreter == str(PLAIN_PYTHON)
    assert not (made.path / "python.ran").exists()


@under(LANDLOCK)
def test_a_hang_and_a_crash_are_named_as_without_it(rig, confined):
    tests = "import os, time\ndef test_crash(): os.abort()\ndef test_hang(): time.sleep(600)"
    run = rig({"test_a.py": tests}, test_timeout=4).run()
    assert [run.failure_of(test).frames[0].function for test in run.results] == ["test_crash", "test_hang"]
    assert run.exit_status == -6


@pytest.mark.parametrize(
    ("kind", "flags", "status", "said"),
    [
        ("docker", [], 0, f"Sandbox: {LANDLOCK}, with no network"),
        ("ubuntu", [], 0, f"Sandbox: {LANDLOCK}, with no network"),
        ("no-seccomp", [], 3, "give --sandbox-network"),
        ("no-seccomp", ["--sandbox-network"], 0, f"Sandbox: {LANDLOCK}, with the network"),
        ("neither", [], 3, "give --no-sandbox"),
        ("neither", ["--no-sandbox"], 0, "Sandbox: none"),
    ],
)
@pytest.mark.needs("Landlock")
@pytest.mark.usefixtures("toy")
def test_each_machine_gets_the_best_that_it_allows(project, server, kind, flags, status, said):
    repo = project(FILES)
    server.script(analysis(), FIX, conclusion())
    done = repo.run("fix", "--json", *flags, before=partial(machines.become, kind), DEBUGLOOP_SANDBOX="true")
    assert done.status == status, done.stderr
    assert said in repo.read(done.json["session_file"])
    assert bool(server.requests) == (status == 0)


@pytest.mark.needs("namespaces")
def test_a_user_who_is_not_root_gets_namespaces(project, server):
    repo = project(FILES)
    server.script(analysis(), FIX, conclusion())
    as_user = ["unshare", "--map-user=1000", "--map-group=1000"] * (os.getuid() == 0)
    printed = subprocess.check_output([*as_user, DEBUGLOOP, "fix", "--json"], cwd=repo.path)
    assert "Sandbox: namespaces, with no network" in repo.read(json.loads(printed)["session_file"])


def test_a_session_is_resumed_in_the_sandbox_unless_its_own_flag_turned_it_off(project, server):
    def session(name, *flags, **variables):
        repo = project({"test_a.py": "def test_a(): pass"}, name)
        repo.run("fix", *flags, **variables)
        return SessionFolder.find(sessions_folder(repo.path), None).load()

    assert settings_for(session("by-variable", DEBUGLOOP_SANDBOX="false")).sandbox
    flagged = session("by-flag", "--no-sandbox")
    assert not settings_for(flagged).sandbox
    flagged.loop.setup.seal = "another user's"
    assert settings_for(flagged).sandbox


def test_no_command_that_the_tests_plant_in_the_copys_repository_runs_outside(project, tmp_path):
    plant = f"git config filter.x.clean 'touch {tmp_path}/ran; cat'; echo '* filter=x' > .git/info/attributes"
    repo = project(FILES | {"shop/cart.py": FILES["shop/cart.py"].replace(" + 1", "")})
    repo.write(FILES)
    repo.commit("Break it")
    found = locate(repo.path, settings=api.load_settings(test_cmd=f"{plant}; python -m pytest"), bisect=True)
    assert found.guilty_commit.subject == "Break it" and not (tmp_path / "ran").exists()


def test_a_wrapper_gets_the_workspace_and_need_not_pass_on_variables_or_the_folder(rig):
    wrapper = f"env -i -C / PATH={PLAIN_PYTHON.parent}:/usr/bin:/bin MOUNT={{workspace}}"
    tests = "import os\ndef test_a(): assert __file__.startswith(os.environ['MOUNT'])"
    assert rig({"test_a.py": tests}, wrapper=wrapper).run().having("passed") == ["test_a.py::test_a"]


def test_a_wrapper_that_is_missing_stops_the_run(rig, project):
    made = project({"test_a.py": "def test_a(): pass"})
    with pytest.raises(UnrunnableTestsError, match="the wrapper no-such-box was not found"):
        rig(made, wrapper="no-such-box run")
    with pytest.raises(UsageError, match="the wrapper setting cannot be read"):
        rig(made, wrapper="box 'run")
