"""unittest, and Django's test command, which is built on it."""

import posixpath
import re
import shlex
import shutil
from collections.abc import Sequence

from ...host.shell import is_simple, words_of
from ...python_env.interpreter import Interpreter, is_python
from ..base import Suite
from ..folders import Folder
from .base import PythonFramework
from .pytest import Pytest

_TESTS = re.compile(r"(?:.*/)?test[^/]*\.py")
_SCRIPTS = ("runtests.py", "run_tests.py", "tests/runtests.py")
_TEST_SETTINGS = re.compile(r"(?:\w+/)?(?:tests?/(?:test_)?|test_)settings\.py")


class Unittest(PythonFramework):
    name = "unittest"

    def __init__(self, suite: Suite) -> None:
        super().__init__(suite)
        shutil.copyfile(self.plugin / "startup.py", self.plugin.with_name("sitecustomize.py"))

    @classmethod
    def detect(cls, folder: Folder, interpreter: Interpreter | None, python: str) -> str | None:
        if not interpreter or any(each.detect(folder, interpreter, python) for each in (Pytest, Django)):
            return None
        tests = [file for file in filter(_TESTS.fullmatch, folder.files()) if "unittest" in folder.text(file)]
        if not tests:
            return None
        # Discovery enters no folder that is not a package.
        start = posixpath.commonpath([posixpath.dirname(file) for file in tests])
        while start and folder.is_visible(f"{start}/__init__.py"):
            start = posixpath.dirname(start)
        return shlex.join([python, "-m", "unittest", *(["discover", "-s", start] if start else [])])

    @classmethod
    def is_alone(cls, command: str) -> bool:
        words = words_of(command)
        return is_simple(command) and words[1:3] == ["-m", "unittest"] and is_python(words[0])

    def command_for(self, tests: Sequence[str], python: str) -> str:
        command = self.suite.command
        if not self.is_alone(command):
            return shlex.join([python or "python", "-m", "unittest", *tests])
        if "discover" in words_of(command):
            return f"{command} {shlex.join(word for test in tests for word in ('-k', test))}"
        return shlex.join([*words_of(command)[:3], *tests])


class Django(Unittest):
    name = "django"

    @classmethod
    def detect(cls, folder: Folder, interpreter: Interpreter | None, python: str) -> str | None:
        if not interpreter or Pytest.detect(folder, interpreter, python):
            return None
        if "django" in folder.text("manage.py"):
            return shlex.join([python, "manage.py", "test"])
        # A reusable app has no site of its own, and so no manage.py.
        for script in _SCRIPTS:
            if "django" in folder.text(script) and "pytest" not in folder.text(script):
                return shlex.join([python, script])
        for file in sorted(filter(_TEST_SETTINGS.fullmatch, folder.files()), key=len):
            if "INSTALLED_APPS" in folder.text(file):
                module = file.removesuffix(".py").replace("/", ".")
                return shlex.join([python, "-m", "django", "test", f"--settings={module}"])
        return None

    @classmethod
    def is_alone(cls, command: str) -> bool:
        return False  # The project's TEST_RUNNER may start pytest.

    def command_for(self, tests: Sequence[str], python: str) -> str:
        words = words_of(self.suite.command)
        settings = [word for word in words if word.startswith("--settings=")]
        script = next((word for word in words if word.endswith("manage.py")), "manage.py")
        if script in words or self.suite.workspace.is_visible(script):
            return shlex.join([python or "python", script, "test", *settings, *tests])
        if settings:
            return shlex.join([python or "python", "-m", "django", "test", *settings, *tests])
        return self.suite.command
