"""Tiny real projects, and the installed command run on them."""

import compileall
import json
import os
import shutil
import subprocess
import sys
import venv
from dataclasses import dataclass
from importlib.metadata import files, version
from pathlib import Path
from textwrap import dedent

import forked
from filelock import FileLock

BIN = Path(sys.executable).parent
DEBUGLOOP = str(BIN / "debugloop")


def empty_environment():
    """A virtualenv with no package, made once. A run without the sandbox may have to copy it."""
    folder = Path(sys.prefix, "empty")
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "bin/python").exists():
            venv.create(folder, clear=True, symlinks=True)
    return folder


def plain_environment():
    """A virtualenv with pytest alone, made once. Ours is large, and its plugins take a second to load."""
    folder = Path(sys.prefix, f"plain-pytest-{version('pytest')}")
    with FileLock(folder.with_name("plain-pytest.lock")):
        if not (folder / "bin/pytest").exists():
            venv.create(folder, clear=True, symlinks=True)
            [packages] = folder.glob("lib/*/site-packages")
            for name in ("pytest", "pluggy", "iniconfig", "packaging", "pygments"):
                for file in files(name):
                    if ".." not in file.parts and file.suffix != ".pyc":
                        (packages / file).parent.mkdir(parents=True, exist_ok=True)
                        shutil.copy(file.locate(), packages / file)
            compileall.compile_dir(packages, quiet=1)
            script = f"#!{folder}/bin/python\nimport pytest\nraise SystemExit(pytest.console_main())\n"
            (folder / "bin/pytest").write_text(script)
            (folder / "bin/pytest").chmod(0o755)
    return folder


# Projects without a virtualenv of their own use the plain one. For pytest plugins, name sys.executable.
PLAIN_PYTHON = plain_environment() / "bin/python"
EMPTY_PYTHON = empty_environment() / "bin/python"
os.environ["PATH"] = os.pathsep.join([str(PLAIN_PYTHON.parent), str(BIN), os.environ["PATH"]])
os.environ.pop("VIRTUAL_ENV", None)


@dataclass
class Done:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def text(self):
        return self.stdout + self.stderr

    @property
    def session(self):
        return json.loads(Path(self.json["session_file"]).read_text())


def start(*arguments, cwd, **variables):
    """The command, still running."""
    return forked.Command(list(map(str, arguments)), cwd, os.environ | variables)


def debugloop(*arguments, cwd, before=None, **variables):
    """`before` is as for `forked.Command`."""
    arguments, environment = list(map(str, arguments)), os.environ | variables
    if any(name.startswith(("PYTHON", "LC_", "PATH")) for name in variables):  # These count at start-up.
        ran = subprocess.run(
            [DEBUGLOOP, *arguments], cwd=cwd, env=environment, capture_output=True, text=True
        )
        done = Done(ran.returncode, ran.stdout, ran.stderr)
    else:
        with forked.Command(arguments, cwd, environment, before) as command:
            done = Done(command.wait(), *command.output())
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    return done


@dataclass
class Project:
    path: Path

    @classmethod
    def create(cls, path, files):
        project = cls(path)
        path.mkdir(parents=True)
        project.write(files)
        project.git("init", "-q", "--initial-branch=main")
        project.commit()
        return project

    def write(self, files):
        """Text is dedented; bytes are written as they are."""
        for name, content in files.items():
            file = self.path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())

    def read(self, name):
        return (self.path / name).read_text()

    def git(self, *arguments):
        identity = ["-c", "user.name=dev", "-c", "user.email=dev@example.invalid"]
        command = ["git", *identity, *arguments]
        return subprocess.run(command, cwd=self.path, check=True, capture_output=True, text=True).stdout

    def commit(self, message="Change"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)

    def run(self, *arguments, **variables):
        return debugloop(*arguments, cwd=self.path, **variables)

    def snapshot(self):
        """Every byte of the user's, .git included; only .debugloop is left out."""
        files = (file for file in self.path.rglob("*") if file.is_file())
        named = {str(file.relative_to(self.path)): file for file in files}
        return {name: file.read_bytes() for name, file in named.items() if not name.startswith(".debugloop")}
