"""pytest, unittest and Django: finding each, reaching it with our plugin, and naming its tests."""

import os
import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from ...domain.ids import parse_id
from ...host.process import Execution
from ...host.shell import WORD, is_simple, words_of
from ...python_env.interpreter import Interpreter, is_pytest, is_python
from ..base import Folder, RunPlan, Suite
from ..events import Recording
from .framework import PLUGIN, PythonFramework

_PYTEST_FILES = re.compile(r"(?:.*/)?(?:test_[^/]*|[^/]*_test)\.py")
_HOLDS_TESTS = re.compile(r"(?i)(?:def|class|import) .*test|^test\w* *=|import \*|\A\Z", re.MULTILINE)
_SETTINGS = re.compile(r"(?:.*/)?conftest\.py|\.?pytest\.(?:ini|toml)")
_SECTION = re.compile(r"^\[(?:tool[.:])?pytest", re.MULTILINE)
_NOT_LOADED = re.compile(rf'Error importing plugin "{PLUGIN}|/{PLUGIN}/\w+\.py", line')

_UNITTEST_FILES = re.compile(r"(?:.*/)?test[^/]*\.py")
_SCRIPTS = ("runtests.py", "run_tests.py", "tests/runtests.py")
_TEST_SETTINGS = re.compile(r"(?:\w+/)?(?:tests?/(?:test_)?|test_)settings\.py")


class Pytest(PythonFramework):
    name = "pytest"

    def __init__(self, suite: Suite) -> None:
        super().__init__(suite)
        self._injects = True

    @staticmethod
    def command(python: str) -> str:
        return f"{shlex.quote(python)} -m pytest"

    @classmethod
    def detect(cls, folder: Folder, interpreter: Interpreter | None, python: str) -> str | None:
        """Tests that are written for unittest are run with pytest where that is installed."""
        files, shared = folder.files(), map(folder.text, ("pyproject.toml", "setup.cfg", "tox.ini"))
        if not interpreter:
            return None
        if any(map(_SETTINGS.fullmatch, files)) or any(map(_SECTION.search, shared)):
            return cls.command(python)
        named = filter(_PYTEST_FILES.fullmatch, files)
        tests = [file for file in named if _HOLDS_TESTS.search(folder.text(file))]
        if not tests or ("manage.py" in files and "DJANGO_SETTINGS_MODULE" not in os.environ):
            return None
        texts = map(folder.text, tests)
        is_needed = interpreter.has("pytest") or not any(
            "unittest" in text and "pytest" not in text for text in texts
        )
        return cls.command(python) if is_needed else None

    @classmethod
    def is_alone(cls, command: str) -> bool:
        words = words_of(command)
        if not words or not is_simple(command):
            return False
        return is_pytest(words[0]) or (is_python(words[0]) and words[1:3] == ["-m", "pytest"])

    def prepare(self, plan: RunPlan, folder: Path) -> dict[str, str]:
        plugins = [f"{PLUGIN}.entry" * self._injects, self.suite.environment.inherited.get("PYTEST_PLUGINS")]
        return super().prepare(plan, folder) | {"PYTEST_PLUGINS": ",".join(filter(None, plugins))}

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        if self._injects and not recording.processes and _NOT_LOADED.search(execution.output):
            # That Python is too old for the plugin, or is kept from finding it.
            self._injects, recording.must_repeat = False, True

    def command_for(self, tests: Sequence[str], python: str) -> str:
        """With the user's own options."""
        command, root = self.suite.command, self.suite.workspace.original
        words = shlex.split(command) if is_simple(command) else []
        programs = (
            index for index, word in enumerate(words) if is_pytest(word) and words[index - 1] != "--with"
        )
        start = next((index + 1 for index in programs), None)
        if start is None:
            return shlex.join([python or "python", "-m", "pytest", *tests])
        kept = [
            word
            for before, word in zip(words[start - 1 :], words[start:], strict=False)
            if word.startswith("-") or _takes_path(before) or not (root / parse_id(word).module).exists()
        ]
        head = [found[0] for found in WORD.finditer(command)][:start]
        return " ".join([*head, shlex.join([*kept, *tests])])


def _takes_path(option: str) -> bool:
    """Whether the next word is this option's value, even if a file has that name."""
    endings = ("dir", "file", "xml", "config", "cov", "ignore", "ignore-glob", "deselect", "basetemp")
    is_long = option.startswith("--") and "=" not in option
    return option in ("-c", "-k", "-m", "-o", "-p") or (is_long and option.endswith(endings))


class Unittest(PythonFramework):
    name = "unittest"

    def prepare(self, plan: RunPlan, folder: Path) -> dict[str, str]:
        return super().prepare(plan, folder) | {"DEBUGLOOP_UNITTEST": "1"}

    @classmethod
    def detect(cls, folder: Folder, interpreter: Interpreter | None, python: str) -> str | None:
        if not interpreter or any(each.detect(folder, interpreter, python) for each in (Pytest, Django)):
            return None
        tests = [
            file
            for file in filter(_UNITTEST_FILES.fullmatch, folder.files())
            if "unittest" in folder.text(file)
        ]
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
    """Its test command is built on unittest."""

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
