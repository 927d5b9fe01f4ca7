"""`go test`. An id is the package's import path and the test's name: `example.com/shop::TestTotal`."""

import json
import re
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from ...domain.ids import parse_id
from ...domain.results import BUILD_ERROR, Failure
from ...domain.traces import CaseTrace, Mark, Trace, TraceRequest
from ...host.process import Execution
from ...host.shell import is_simple, words_of
from ...python_env.interpreter import Interpreter
from ...workspace.copy import Workspace
from ..base import Folder, Framework, Rerun, RunPlan, Suite
from ..caches import builds_folder, share_files, shared_cache
from ..events import Recording
from ..shims import Shim
from .output import Modules, Reader

_NOT_INSTALLED = re.compile(
    r"(?:no required module provides package|cannot find module providing package|"
    r"missing go\.sum entry for module providing package) ([^\s;:]+)|"
    r"(\S+@v[^\s:]+): (?:Get |reading |module lookup disabled|missing go\.sum)|"
    r"requires (go >= [\d.]+)|download (go[\d.]+)|(C compiler \S+) not found|"
    r"(module lookup disabled)"
)
_TAKES_VALUE = re.compile(
    r"--?(?:C|tags|timeout|count|cpu|p|parallel|mod|modfile|exec|vet|\w+flags|cover\w+)"
)
_EMPTY_TEST = 'package empty\n\nimport "testing"\n\nfunc TestNothing(*testing.T) {}\n'

_RAN = re.compile(r"^(.+):(\d+)\.\d+,(\d+)\.\d+ \d+ [1-9]", re.MULTILINE)


class GoTest(Framework):
    name = project_type = "go"
    selects = True
    manifests = ("go.mod",)

    def __init__(self, suite: Suite) -> None:
        self.suite, self._modules = suite, Modules(Folder(suite.workspace))
        self._shim = Shim(suite, "go") if self._modules.folders else None
        if self._shim:
            self._use_own_caches(self._shim.program)

    @classmethod
    def detect(cls, folder: Folder, interpreter: Interpreter | None, python: str) -> str | None:
        modules = Modules(folder).folders
        if folder.is_visible("go.work"):
            used = re.findall(r"(?m)^\s*(?:use\s+)?(\.[^\s)]*)", folder.text("go.work"))
            return shlex.join(["go", "test", *(f"{each.rstrip('/')}/..." for each in used)])
        is_inside = any(folder.root.is_relative_to(each) for each in modules.values())
        return "go test ./..." if is_inside and any(f.endswith("_test.go") for f in folder.files()) else None

    @classmethod
    def reaches(cls, folder: Folder, inner: str) -> bool:
        return bool(re.search(rf"(?m)\./{re.escape(inner)}/?\s*\)?$", folder.text("go.work")))

    @classmethod
    def is_alone(cls, command: str) -> bool:
        return words_of(command)[:2] == ["go", "test"] and is_simple(command)

    def prepare(self, plan: RunPlan, folder: Path) -> dict[str, str]:
        if not self._shim:
            return {}
        covered = ",".join(f"{module}/..." for module in self._modules.folders)
        tracer = str(plan.probe) if plan.probe and plan.probe.suffix == ".sh" else ""
        return self._shim.variables(folder, only=_pattern(plan.only or ()), tracer=tracer, covered=covered)

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        for capture in self._shim.captures(recording) if self._shim else ():
            Reader(self._modules, execution, recording).read(capture)

    def trace(self, request: TraceRequest, rerun: Rerun) -> Trace:
        return _trace(self.suite.workspace, self._modules, request, rerun)

    def command_for(self, tests: Sequence[str], python: str) -> str:
        """With the user's own options."""
        places = [self._modules.place(parse_id(test).module) for test in tests]
        is_alone = self.is_alone(self.suite.command)
        if not all(places) or not (is_alone or self.suite.workspace.is_visible("go.mod")):
            return self.suite.command
        words = shlex.split(self.suite.command) if is_alone else []
        if "-args" in words or any(word.startswith("-C") for word in words):
            return self.suite.command
        kept = [
            word
            for before, word in pairwise(words[1:])
            if _TAKES_VALUE.fullmatch(before) or re.match(r"-(?!-?(?:run|skip|bench|shuffle)\b)", word)
        ]
        packages = dict.fromkeys("." if place == "." else f"./{place}" for place in places)
        return shlex.join(
            ["go", "test", *kept, *["-run", _pattern(tests)] * bool(_pattern(tests)), *packages]
        )

    def missing(self, failure: Failure) -> str | None:
        found = _NOT_INSTALLED.search(failure.message) if failure.type == BUILD_ERROR else None
        name = found[found.lastindex or 0] if found else None
        if name == "module lookup disabled":
            return "a Go module"
        return None if name and self._modules.place(name) else name

    def _use_own_caches(self, program: str | None) -> None:
        """Go knows what it has built by content, so any number of sessions can share one cache."""
        environment, cache = self.suite.environment, shared_cache(self.suite, "go")
        environment.variables["GOCACHE"] = str(cache / "build")
        if not program or self.suite.settings.wrapper:
            return
        theirs = _settings_of(program, environment.inherited)
        environment.variables["GOMODCACHE"] = str(cache / "modules")
        environment.variables["GOFLAGS"] = f"{theirs.get('GOFLAGS', '')} -modcacherw".strip()
        self.suite.sandbox.show(Path(theirs[key]) for key in ("GOROOT", "GOMODCACHE") if theirs.get(key))
        if self.suite.sandbox.mechanism.confines and theirs.get("GOVERSION"):
            built = _standard_library(program, theirs["GOVERSION"], environment.inherited)
            self.suite.sandbox.show([built])
            share_files(
                built, cache / "build", link=lambda file: file.endswith(("-a", "-d")), copy=lambda _: False
            )
        if theirs.get("GOMODCACHE"):
            share_files(
                Path(theirs["GOMODCACHE"], "cache/download"),
                cache / "modules/cache/download",
                link=lambda file: file.endswith((".zip", ".mod", ".info")),
                copy=lambda file: file.endswith(".ziphash") or "/sumdb/" in file,
            )


def _settings_of(program: str, variables: dict[str, str]) -> dict[str, str]:
    command = [program, "env", "-json", "GOFLAGS", "GOROOT", "GOVERSION", "GOMODCACHE"]
    variables = variables | {"GOTOOLCHAIN": "local", "GOCACHE": "off"}
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        return dict(
            json.loads(
                subprocess.run(command, cwd="/", env=variables, capture_output=True, timeout=30).stdout
            )
        )
    return {}


def _standard_library(program: str, version: str, variables: dict[str, str]) -> Path:
    """A cache that holds what every test needs of it. Built by no project's code, it can serve them all."""
    cache = builds_folder() / re.sub(r"\W+", "-", f"standard {version}")
    with suppress(OSError, subprocess.SubprocessError):
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "lock"), TemporaryDirectory() as module:
            if not (cache / "ready").exists():
                Path(module, "go.mod").write_text("module empty\n")
                Path(module, "empty_test.go").write_text(_EMPTY_TEST)
                own = {"GOCACHE": str(cache), "GOTOOLCHAIN": "local", "GOWORK": "off", "GOPROXY": "off"}
                subprocess.run(
                    [program, "test"], cwd=module, env=variables | own, capture_output=True, timeout=600
                )
                (cache / "ready").touch()
    return cache.resolve()


def _pattern(tests: Sequence[str]) -> str:
    """Empty, for every test, if a whole package is among them."""
    names = dict.fromkeys(parse_id(test).title for test in tests)
    return (
        f"^({'|'.join(names)})$" if names and all(map(str.isidentifier, names)) and len(names) < 1000 else ""
    )


def _trace(workspace: Workspace, modules: Modules, request: TraceRequest, rerun: Rerun) -> Trace:
    """The lines that each test ran, from a cover profile of its own.

    `go test` builds each package once, and hands the program to a script that runs it for each test.
    """
    tests = [test for test in (*request.failing, *request.passing) if not parse_id(test).is_module]
    found, files = Trace(), set(request.files)
    if request.watch or not tests:
        return found
    with TemporaryDirectory(dir=workspace.scratch) as folder:
        lines = []
        for number, test in enumerate(tests):
            package, name = parse_id(test).module, parse_id(test).title
            if place := modules.place(package):
                flags = shlex.join([f"-test.run=^{name}$", f"-test.coverprofile={folder}/{number}"])
                lines.append(
                    f'[ . -ef {shlex.quote(str(workspace.root / place))} ] && "$1" {flags} >/dev/null'
                )
        Path(folder, "tracer.sh").write_text("\n".join([*lines, "exit 0\n"]))
        rerun(tests, Path(folder, "tracer.sh"))
        for number, test in enumerate(tests):
            profile = Path(folder, str(number))
            blocks = _RAN.findall(profile.read_text(errors="replace")) if profile.exists() else []
            marks: list[Mark] = [
                (file, line, int(first))
                for name, first, last in blocks
                if (file := modules.place(name)) and file in files
                for line in range(int(first), int(last) + 1)
            ]
            if marks and test in request.failing:
                found.failing[test] = CaseTrace(steps=[(0, marks)], calls=[], edges=[])
            elif marks:
                found.passing.append(marks)
    return found
