"""pytest, unittest and Django: finding each, reaching it with our plugin, and naming its tests."""

import os
import posixpath
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...domain.ids import parse_id
from ...domain.text import colourless
from ...errors import UsageError
from ...host.process import Execution
from ...host.shell import WORD, is_simple, words_of
from ...python_env.interpreter import Interpreter, is_pytest, is_python
from ..base import Folder, RunPlan
from ..events import Recording
from ..junit.reports import presentable, read_tests
from .framework import PLUGIN, PythonFramework

_PYTEST_FILES = re.compile(r"(?:.*/)?(?:test_[^/]*|[^/]*_test)\.py")
_HOLDS_TESTS = re.compile(r"(?i)(?:def|class|import) .*test|^test\w* *=|import \*|\A\Z", re.MULTILINE)
_USUAL_PLACE = re.compile(r"[^/]*|tests?/.*")
_SETTINGS = re.compile(r"(?:.*/)?conftest\.py|\.?pytest\.(?:ini|toml)")
_SECTION = re.compile(r"^\[(?:tool[.:])?pytest", re.MULTILINE)
_THROWS = re.compile(
    rf'/{PLUGIN}/\w+\.py", line .*\n(?: {{4}}.*\n)*(?!RecursionError|MemoryError)[\w.]*Error\b|'
    rf'plugin "{PLUGIN}|PluginValidationError.*debugloop'
)
"""A traceback that ends in our plugin, or pytest's refusal of it."""
_SUMMARY = re.compile(r"^[= ]*\d+ (?:passed|failed|errors?)\b.* in [\d.]+s", re.MULTILINE)
_IN_PYTEST = re.compile(rf'/_pytest/|plugin "{PLUGIN}')
_STOPPED = re.compile(r"! stopping after \d+ failures !")
_EVERY_TEST = ("--continue-on-collection-errors", "--maxfail=0", "--tb=short")
_REPORT = "pytest/$PWD/$DEBUGLOOP_STEP/$PYTEST_CURRENT_TEST.xml"
"""pytest fills in the variables that are set. So each step has a report, and a test's own run is apart."""
_NO_REPORTS = "unrecognized arguments: --junitxml"

_UNITTEST_FILES = re.compile(r"(?:.*/)?test[^/]*\.py")
_SCRIPTS = ("runtests.py", "run_tests.py", "tests/runtests.py")
_TEST_SETTINGS = re.compile(r"(?:\w+/)?(?:tests?/(?:test_)?|test_)settings\.py")


def _holds_tests(folder: Folder, file: str) -> bool:
    return _HOLDS_TESTS.search(folder.text(file)) is not None


class Pytest(PythonFramework):
    name = "pytest"
    _reports = True
    """The project has not switched off pytest's own report."""

    @classmethod
    def has_tests(cls, folder: Folder) -> bool:
        """A script that another runner starts may be named like them."""
        named = list(filter(_PYTEST_FILES.fullmatch, folder.files()))
        return not named or any(_holds_tests(folder, file) for file in named)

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
        tests = [file for file in named if _USUAL_PLACE.fullmatch(file) or _holds_tests(folder, file)]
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
        inherited, variables = self.suite.environment.inherited, super().prepare(plan, folder)
        if self._hook.is_on(plan):
            plugins = filter(None, [f"{PLUGIN}.entry", inherited.get("PYTEST_PLUGINS")])
            return variables | {"PYTEST_PLUGINS": ",".join(plugins)}
        options = [*_EVERY_TEST, *[f"--junitxml={folder}/{_REPORT}", "-ojunit_family=xunit1"] * self._reports]
        return variables | {"PYTEST_ADDOPTS": f"{inherited.get('PYTEST_ADDOPTS', '')} {shlex.join(options)}"}

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        for report in sorted(recording.folder.glob(f"pytest/**/{Path(_REPORT).name}")):
            with suppress(UsageError):  # Then only the exit status tells.
                self._read_report(report, recording)
        if self._reports and _NO_REPORTS in execution.output:
            self._reports, recording.must_repeat = False, True
        output, threw = colourless(execution.output), _has_thrown(execution)
        if self.name in recording.frameworks and not self._hook.is_on(plan) and _STOPPED.search(output):
            recording.collected.add("the tests behind the failure")  # An -x in the command overrules ours.
        was_due = bool(
            _IN_PYTEST.search(output) if threw else not recording.processes and _SUMMARY.search(output)
        )
        self._hook.review(plan, execution, recording, was_due=was_due, threw=threw)

    def _read_report(self, report: Path, recording: Recording) -> None:
        """Its ids count from the folder of pytest's settings, which is at or above where it started."""
        root = self.suite.workspace.root
        started = "/" / report.parents[1].relative_to(recording.folder / "pytest")
        results = read_tests(report, root)[1].values()
        homes = (
            each for each in (started, *started.parents) if each.is_relative_to(self.suite.workspace.top)
        )
        home = next((each for each in homes if any((each / one.file).is_file() for one in results)), None)
        if home is None:
            return  # A test under another runner has started pytest, on files that it made elsewhere.
        for result in results:
            file = result.file and os.path.relpath(home / result.file, root)
            test = recording.sanitizer.test_id(file + result.id.removeprefix(result.file))
            failure = result.failure and presentable(result.failure, root, self.suite.masker)
            recording.add(test, result.status, failure, result.seconds)
            recording.heard_from(self.name)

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


def _has_thrown(execution: Execution) -> bool:
    return bool(_THROWS.search(colourless(execution.output).replace("INTERNALERROR> ", "")))


def _takes_path(option: str) -> bool:
    """Whether the next word is this option's value, even if a file has that name."""
    endings = ("dir", "file", "xml", "config", "cov", "ignore", "ignore-glob", "deselect", "basetemp")
    is_long = option.startswith("--") and "=" not in option
    return option in ("-c", "-k", "-m", "-o", "-p") or (is_long and option.endswith(endings))


class Unittest(PythonFramework):
    name = "unittest"

    def prepare(self, plan: RunPlan, folder: Path) -> dict[str, str]:
        off = {} if self._hook.is_on(plan) else {"DEBUGLOOP_UNHOOKED": "1"}
        return super().prepare(plan, folder) | {"DEBUGLOOP_UNITTEST": "1"} | off

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        """It has no report of its own, so without the hook only the exit status tells."""
        threw = f"/{PLUGIN}/suites.py" in execution.output and _has_thrown(execution)
        was_due = threw and ("/django/test/" in execution.output) == isinstance(self, Django)
        self._hook.review(plan, execution, recording, was_due=was_due, threw=threw)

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
