"""`go test`. An id is the package's import path and the test's name: `example.com/shop::TestTotal`."""

import json
import posixpath
import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from ...domain.ids import parse_id
from ...domain.results import BUILD_ERROR, Failure, Status
from ...domain.traces import Trace, TraceRequest
from ...host.process import Execution
from ...host.shell import is_simple, words_of
from ...python_env.interpreter import Interpreter
from ..base import Folder, Framework, Rerun, RunPlan, Suite
from ..caches import builds_folder, share_files, shared_cache
from ..events import Recording
from ..shims import Shim
from .output import Modules, Reader, running_in
from .tracing import trace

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

_MAY_BE_OURS = re.compile(r"::(?:Test|Example|Fuzz)\w*$|^command-line-arguments")


class GoTest(Framework):
    name = project_type = "go"
    selects = True
    manifests = ("go.mod",)

    def __init__(self, suite: Suite) -> None:
        self.suite, self._modules = suite, Modules(Folder(suite.workspace))
        self._subtests: dict[str, Mapping[str, Status]] = {}
        """Of each test, when it last failed."""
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
        chosen = [test for test in plan.only or () if self._package_of(test)]
        # A run of another framework's tests needs none of ours, unless their package cannot be told.
        is_other = plan.only and not any(chosen or (_MAY_BE_OURS.search(test) for test in plan.only))
        return self._shim.variables(
            folder,
            only="^$" if is_other else _pattern(chosen or plan.only or ()),
            packages="\n".join(dict.fromkeys(map(str, map(self._package_of, chosen)))),
            tracer=tracer,
            covered=covered,
            shuffle=str(plan.conditions.seed) * plan.conditions.is_shuffled,
        )

    def _package_of(self, test: str) -> Path | None:
        """Its folder. A test file stands for its package."""
        module, root = parse_id(test).module, self.suite.workspace.root
        place = (
            posixpath.dirname(module) or "." if module.endswith("_test.go") else self._modules.place(module)
        )
        return (root / place).resolve() if place else None

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        for capture in self._shim.captures(recording) if self._shim else ():
            Reader(self._modules, execution, recording).read(capture)
        self._subtests |= {test: recording.results[test].subtests for test in recording.failures}

    def running(self, recording: Recording) -> list[str]:
        return self._shim.running(recording, running_in) if self._shim else []

    def trace(self, request: TraceRequest, rerun: Rerun) -> Trace:
        return trace(self.suite.workspace, self._modules, self._subtests, request, rerun)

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
