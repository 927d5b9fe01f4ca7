"""CMake projects: their command, and their build folders, which last from one run to the next."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ...domain.results import WHOLE_COMMAND
from ...errors import UnrunnableTestsError
from ...host.process import Execution
from ...workspace.listing import KEPT
from ..base import Folder, Framework, RunPlan, Suite
from ..blame import suite_too_slow
from ..commands import Scripts
from ..events import Recording
from ..shims import shell_source

BUILD_FIRST = shell_source("ctest")
ERROR = (
    r"^(?:CMake Error at |\S*ld\S*: )?(?P<file>[^\s:][^\n:]*)(?::(?P<line>\d+))?(?::\d+)?"
    r"(?:: (?:fatal )?error: |(?::\(\S+\))?: (?=undefined reference|multiple definition)| (?=\(\w+\):$))"
    r"(?!ld returned|linker command)(?P<said>.*(?:\n\n? +\S.*){0,8})"
)
NOT_INSTALLED = (
    r"Could NOT find (\w+)|package configuration file provided\s+by\s+\"(\w+)\"|"
    r"No (CMAKE_\w+_COMPILER) could|(CMake [\d.]+) or higher is required"
)
_CACHE = "CMakeCache.txt"
_ENABLES_TESTS = re.compile(r"(?im)^\s*(?:enable_testing\s*\(|include\s*\(\s*CTest\b)")
_TESTS_OFF = re.compile(
    r"(?im)^\s*option\s*\(\s*((?:[A-Z0-9]+_)?(?:(?:BUILD|ENABLE|WITH)_)?(?:UNIT_?)?TEST(?:S|ING)?)"
    r'\s+"[^"]*"\s*(?:OFF|FALSE|NO)?\s*\)'
)
_OTHER_MANIFESTS = ("pyproject.toml", "setup.py", "package.json", "Cargo.toml", "go.mod", "pom.xml")
_LARGEST_TEXT = 2**26
_FETCHED = "FETCHCONTENT_FULLY_DISCONNECTED:BOOL="


def command_of(folder: Folder) -> str | None:
    """It uses the user's own build folder, with the options that they gave it."""
    lists = (file for file in folder.files() if file.endswith(("CMakeLists.txt", ".cmake")))
    enabling = [file for file in lists if _ENABLES_TESTS.search(folder.text(file))]
    if not (enabling and re.search(r"(?im)^\s*project\s*\(", top := folder.text("CMakeLists.txt"))):
        return None
    is_taken = any(file == "build" or file.startswith("build/") for file in folder.files())
    build = next(_configured(folder), "cmake-build" if is_taken else "build")
    # ctest finds tests only from the folder that enables them.
    inner = min((posixpath.dirname(each) * each.endswith(".txt") for each in enabling), key=len)
    options = [f"-D{name}=ON" for name in _TESTS_OFF.findall(top)]
    steps = [
        ["cmake", "-S", ".", "-B", build, *options],
        ["cmake", "--build", build],
        ["ctest", "--test-dir", posixpath.join(build, inner).rstrip("/")],
    ]
    return " && ".join(map(shlex.join, steps))


def is_own_suite(folder: Folder) -> bool:
    """Unlike the native part of a package in another language, which that package's tools configure."""
    return any(_configured(folder)) or not any(map(folder.workspace.is_visible, _OTHER_MANIFESTS))


def _configured(folder: Folder) -> Iterator[str]:
    """The user's build folders within it, the latest first."""
    source = folder.workspace.original / folder.path
    home = f"\nCMAKE_HOME_DIRECTORY:INTERNAL={source}\n"
    for cache in sorted(_caches_in(source), key=os.path.getmtime, reverse=True):
        if home in cache.read_text(errors="replace"):
            yield cache.parent.relative_to(source).as_posix()


def _caches_in(folder: Path, depth: int = 3) -> Iterator[Path]:
    with suppress(OSError):
        for inner in folder.iterdir():
            if inner.is_symlink() or inner.name in (".git", "node_modules") or not inner.is_dir():
                continue
            if (inner / _CACHE).is_file() and not (inner / "CMakeLists.txt").exists():
                yield inner / _CACHE
            elif depth > 1:
                yield from _caches_in(inner, depth - 1)


class _Named(BaseModel):
    path: str


class _Target(BaseModel):
    """As CMake's file API describes it."""

    name: str
    type: str
    artifacts: list[_Named] = []
    sources: list[_Named] = []


class _Test(BaseModel):
    name: str
    command: list[str] = []


class _Listing(BaseModel):
    tests: list[_Test]


class CMake(Framework):
    """It reports no tests itself: it readies the builds, and gives CTest's tests their files."""

    name = "cmake"

    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        self._targets: set[str] = set()
        """Those that tests need, and that are no part of the usual build."""
        self._built: dict[Path, int] = {}
        """When each build folder was last made, before its tests ran."""
        steps = Scripts(suite.workspace).steps(suite.command)
        self._programs = {posixpath.basename(word) for words in steps for word in words} & {"cmake", "ctest"}
        for cache in _caches_in(suite.workspace.root) if self._programs else ():
            self._adopt(cache)

    def prepare(self, plan: RunPlan, folder: Path) -> dict[str, str]:
        for build, when in self._built.items():
            _remove_since(build, when)
        self._built.clear()
        cores = self.suite.environment.inherited.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count())
        variables = {"CMAKE_BUILD_PARALLEL_LEVEL": cores, "DEBUGLOOP_TARGETS": " ".join(self._targets)}
        return variables if self._programs or any(self._targets) else {}

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        for file in recording.folder.glob("ctest-*/foreign"):
            raise UnrunnableTestsError(
                f"{recording.sanitizer.text(file.read_text().strip())} builds the project itself and not our "
                "private copy, so no change could be tested. Have --test-cmd configure a new folder, as in "
                "'cmake -S . -B build && ctest --test-dir build'"
            )
        stamps = list(recording.folder.glob("ctest-*/built"))
        if "ctest" in self._programs and execution.status is None and not (stamps or recording.results):
            recording.add(WHOLE_COMMAND, "failed", suite_too_slow())
        for stamp in stamps:
            build = Path(stamp.with_name("build").read_text().strip())
            build = Path(self.suite.environment.relocate(str(build))).resolve()
            if build.is_relative_to(self.suite.workspace.top) and not (build / "CMakeLists.txt").exists():
                (build / KEPT).touch()
                self._built[build] = stamp.stat().st_ctime_ns
            with suppress(OSError, ValidationError):
                tests = _Listing.model_validate_json(stamp.with_name("tests.json").read_bytes()).tests
                self._place(tests, build, recording)

    def _place(self, tests: list[_Test], build: Path, recording: Recording) -> None:
        replies = build.glob(".cmake/api/v1/reply/target-*.json")
        targets = (_Target.model_validate_json(file.read_bytes()) for file in replies)
        programs = {
            posixpath.basename(artifact.path): target
            for target in targets
            for artifact in target.artifacts
            if target.type == "EXECUTABLE"
        }
        home = re.search(r"CMAKE_HOME_DIRECTORY:INTERNAL=(.*)", (build / _CACHE).read_text(errors="replace"))
        source = self.suite.environment.relocate(home[1] if home else "")
        for test in tests:
            if not (result := recording.results.get(test.name)):
                continue
            said = result.failure.message if result.failure and not test.command else ""
            names = [*test.command, *re.findall(r"executable: (.+?)(?:_NOT_BUILT\S*)?$", said)]
            target = next(filter(None, map(programs.get, map(posixpath.basename, names))), None)
            if target and not test.command and target.name not in self._targets:
                self._targets.add(target.name)
                recording.must_repeat = True
            paths = [*test.command, *(f"{source}/{each.path}" for each in (target.sources if target else ()))]
            places = [recording.sanitizer.frame(path, 1).file for path in paths if path.startswith("/")]
            result.file = result.file or self._file_among(places, test.name)

    def _file_among(self, files: list[str], test: str) -> str:
        """The one that defines the test; else a file of tests; else that of the program's `main`."""
        workspace, words = self.suite.workspace, re.findall(r"[A-Za-z_]\w*", test)
        files = list(filter(workspace.is_visible, files))
        if tests := list(filter(workspace.is_test, files)):
            return max(tests, key=lambda file: sum(word in workspace.text(file) for word in words))
        return next(
            (file for file in files if re.search(r"\bmain\s*\(|\bTEST\w*\(", workspace.text(file))), ""
        )

    def _adopt(self, cache: Path) -> None:
        """A build folder names the user's files throughout, and so do the programs in it."""
        build, workspace = cache.parent, self.suite.workspace
        theirs = re.compile(re.escape(bytes(workspace.original_top)) + rb"(?![\w.-])")
        for folder, folders, names in os.walk(build):
            folders[:] = [name for name in folders if not (name.endswith("-src") and "_deps" in folder)]
            if folder.endswith(".dir"):
                with suppress(OSError):
                    Path(folder).parents[1].joinpath(Path(folder).stem).unlink()
            for file in (Path(folder, name) for name in names):
                if "/CMakeFiles/" in folder and file.suffix in (".o", ".gch", ".pch"):
                    file.unlink()
                elif not file.is_symlink() and file.stat().st_size < _LARGEST_TEXT:
                    data = file.read_bytes()
                    if b"\0" not in data and theirs.search(data):
                        file.write_bytes(theirs.sub(lambda _: bytes(workspace.top), data))
        cache.write_bytes(cache.read_bytes().replace(f"{_FETCHED}OFF".encode(), f"{_FETCHED}ON".encode()))
        if "ctest" in self._programs:
            (build / KEPT).touch()


def _remove_since(build: Path, when: int) -> None:
    """What tests wrote there, so that no later run can lean on it. The build makes again what it needs."""
    for folder, _, names in os.walk(build):
        for file in (Path(folder, name) for name in names if name != KEPT):
            with suppress(OSError):
                if file.lstat().st_ctime_ns > when:
                    file.unlink()
