"""CMake projects: their command, and their build folders, which last from one run to the next."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...domain.results import BUILD, WHOLE_COMMAND
from ...errors import UnrunnableTestsError
from ...host.process import Execution
from ...host.temp import remove_tree
from ...workspace.listing import KEPT
from ..base import Folder, Framework, RunPlan, Suite
from ..blame import suite_too_slow
from ..commands import Scripts
from ..events import Recording
from ..shims import shell_source
from ..stacks import frames_in
from .cmake_targets import place_tests

BUILD_FIRST = shell_source("ctest")
ERROR = (
    r"^(?!CMake (?!Error))(?:CMake Error at |\S{0,200}ld\S{0,20}: )?"
    r"(?P<file>[^\s:][^\n:]*)(?::(?P<line>\d+))?(?::\d+)?"
    r"(?:: (?:fatal )?error: |(?::\(\S+\))?: (?=undefined reference|multiple definition)| (?=\(\w+\):$))"
    r"(?!ld returned|linker command)(?P<said>.*(?:\n\n? +\S.*){0,8})"
)
NOT_INSTALLED = (
    r"Could NOT find (\w+)|package configuration file provided\s+by\s+\"(\w+)\"|"
    r"No (CMAKE_\w+_COMPILER) could|(CMake [\d.]+) or higher is required"
)
_CACHE = "CMakeCache.txt"
_LISTS = ("CMakeLists.txt", ".cmake")
_MADE_IN = re.compile(r"\b(?:(?:make|ninja) -C *|cd +(?=\S+ *(?:&&|;) *(?:make|ninja)\b))([\w./-]+)")
_STOPPED = re.compile(r"(?m)^(?:g?make\S*: \*\*\* |ninja: build stopped).*\n?")
_ENABLES_TESTS = re.compile(r"(?im)^\s*(?:enable_testing\s*\(|include\s*\(\s*CTest\b)")
_TESTS_OFF = re.compile(
    r"(?im)^\s*option\s*\(\s*((?:[A-Z0-9]+_)?(?:(?:BUILD|ENABLE|WITH)_)?(?:UNIT_?)?TEST(?:S|ING)?)"
    r'\s+"[^"]*"\s*(?:OFF|FALSE|NO)?\s*\)'
)
_OTHER_MANIFESTS = ("setup.py", "package.json", "Cargo.toml", "go.mod", "pom.xml")
_LARGEST_TEXT = 2**26
_FETCHED = b"FETCHCONTENT_FULLY_DISCONNECTED:BOOL="


def command_of(folder: Folder) -> str | None:
    """It uses the user's own build folder, with the options that they gave it."""
    lists = (file for file in folder.files() if file.endswith(_LISTS))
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
    workspace = folder.workspace
    is_python = re.search(r"(?m)^\[(?:build-system|project)\]", workspace.text("pyproject.toml"))
    return any(_configured(folder)) or not (is_python or any(map(workspace.is_visible, _OTHER_MANIFESTS)))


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
            cache = inner / _CACHE
            if cache.is_file() and not (cache.is_symlink() or (inner / "CMakeLists.txt").exists()):
                yield cache
            elif depth > 1:
                yield from _caches_in(inner, depth - 1)


class CMake(Framework):
    """It reports no tests itself: it readies the builds, and gives CTest's tests their files."""

    name = "cmake"

    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        self._targets: set[str] = set()
        """Those that tests need, and that are no part of the usual build."""
        self._built: dict[Path, int] = {}
        """When each build folder was last made, before its tests ran."""
        self._adopted: dict[Path, bytes] = {}
        """Each cache of the user's, as it was at the start."""
        self._lists: dict[str, str] = {}
        """The CMake files that were edited when the folders were last configured."""
        steps = Scripts(suite.workspace).steps(suite.command)
        self._programs = {posixpath.basename(word) for words in steps for word in words} & {"cmake", "ctest"}
        root = suite.workspace.root
        entered = set(map(posixpath.normpath, _MADE_IN.findall(suite.scripts_text)))
        for cache in _caches_in(root) if self._programs or entered else ():
            if self._programs or cache.parent.relative_to(root).as_posix() in entered:
                self._adopt(cache)

    def prepare(self, plan: RunPlan, folder: Path) -> dict[str, str]:
        for build, when in self._built.items():
            _remove_since(build, when)
        self._built.clear()
        if "ctest" in self._programs:
            self._forget_other_lists()
        cores = self.suite.environment.inherited.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count())
        variables = {"CMAKE_BUILD_PARALLEL_LEVEL": cores, "DEBUGLOOP_TARGETS": " ".join(self._targets)}
        return variables if self._programs or self._targets else {}

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        for file in recording.folder.glob("ctest-*/foreign"):
            raise UnrunnableTestsError(
                f"{recording.sanitizer.text(file.read_text().strip())} builds the project itself and not our "
                "private copy, so no change could be tested. Have --test-cmd configure a new folder, as in "
                "'cmake -S . -B build && ctest --test-dir build'"
            )
        stamps = list(recording.folder.glob("ctest-*/built"))
        if "ctest" in self._programs:
            for cache in _caches_in(self.suite.workspace.root):
                _keep(cache.parent)
            if not (stamps or recording.results):
                _add_unfinished_build(execution, recording)
        for stamp in stamps:
            build = Path(stamp.with_name("build").read_text().strip())
            build = Path(self.suite.environment.relocate(str(build))).resolve()
            if build.is_relative_to(self.suite.workspace.top) and not (build / "CMakeLists.txt").exists():
                self._built[build] = stamp.stat().st_ctime_ns
            unbuilt = place_tests(stamp.with_name("tests.json"), build, self.suite, recording)
            if unbuilt - self._targets:
                self._targets |= unbuilt
                recording.must_repeat = True

    def _forget_other_lists(self) -> None:
        """What CMake has once been told stays in the build folder, even when that edit is undone."""
        workspace = self.suite.workspace
        lists = {file: workspace.text(file) for file in workspace.edited() if file.endswith(_LISTS)}
        for cache in list(_caches_in(workspace.root)) if lists != self._lists else ():
            if cache in self._adopted:
                cache.unlink()
                cache.write_bytes(self._adopted[cache])
            else:
                remove_tree(cache.parent)
                cache.parent.mkdir()  # The sandbox may show the user's own folder there.
        self._lists = lists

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
        self._adopted[cache] = cache.read_bytes().replace(_FETCHED + b"OFF", _FETCHED + b"ON")
        cache.write_bytes(self._adopted[cache])
        if "ctest" in self._programs:
            _keep(cache.parent)


def _add_unfinished_build(execution: Execution, recording: Recording) -> None:
    """One that no compiler stopped, but a generator or a check that it runs."""
    if execution.status is None:
        recording.add(WHOLE_COMMAND, "failed", suite_too_slow())
    elif stop := _STOPPED.search(execution.output):
        said = "\n".join([*execution.output[: stop.start()].splitlines()[-20:], stop[0]])
        recording.add_build_error(BUILD, said, frames_in(said, recording.sanitizer.root)[::-1])
        recording.heard_from("ctest")


def _keep(build: Path) -> None:
    with suppress(FileExistsError):
        (build / KEPT).touch(exist_ok=False)  # It follows no link that a test has put there.


def _remove_since(build: Path, when: int) -> None:
    """What tests wrote there, so that no later run can lean on it. The build makes again what it needs."""
    for folder, _, names in os.walk(build):
        for file in (Path(folder, name) for name in names if name != KEPT):
            with suppress(OSError):
                if file.lstat().st_ctime_ns > when:
                    file.unlink()
