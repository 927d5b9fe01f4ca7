"""Keeping the tests from judging a git-ignored build, such as dist/, in the place of the edited source."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath

from ..domain.results import BUILD_ERROR, MESSAGE_LIMIT, WHOLE_COMMAND, SuiteRun, signature
from ..errors import UnrunnableTestsError
from ..workspace.copy import Workspace
from .base import BUILD_FAILED, Folder
from .commands import Scripts
from .node.package import Package

_BUILD_FOLDER = r"_?(?:dist|build|out|lib|cjs|esm?|bin|public|static|target|\.output|\.next)/"
_SUFFIXES = "(?:py|[cm]?[jt]sx?|go|rs|java|[ch])"
_CODE = rf".*\.{_SUFFIXES}"
_HEADER_BYTES = 500
_STUB_BYTES = 2000
_HANDED_ON = re.compile(
    r"""(?:module\.exports = require\(|export \* from )["']([./][^"']+\.[cm]?[jt]sx?)["']"""
)


@dataclass(frozen=True)
class Kind:
    """Patterns of paths. In `built`, {folder} is any folder around the source, and {beside} its own."""

    source: str
    built: str
    example: str
    """Of a command that builds it."""


_KINDS = (
    Kind(
        r".*\.(?:[cm]?[jt]sx?|vue|svelte)",
        rf"{{folder}}{_BUILD_FOLDER}.*\.[cm]?js|{{beside}}{{stem}}\.[cm]?js",
        "npm run build",
    ),
    Kind(r".*\.(?:pyx|pxd|pxi)", r".*\.so", "python setup.py build_ext --inplace"),
    Kind(r".*\.(?:[ch](?:c|h|pp|xx)?|rs|go|zig)", r".*\.(?:so[\d.]*|node|wasm)|(?:.*/)?[\w-]+", "make"),
    Kind(r".*\.(?:java|kt|scala)", r".*/{stem}\.class", "mvn compile"),
    Kind(r".*\.proto", r"(?:.*/)?{stem}(?:_pb2?|\.pb)\b.*", "buf generate"),
    Kind(r".*\.po", r"{beside}{stem}\.mo", "python manage.py compilemessages"),
    Kind(rf"(?!{_CODE}$).*", r"(?:.*/)?{stem}(?:[_.-]gen\w*)?\." + _SUFFIXES, "make"),
    Kind(r".*", rf"{{folder}}{_BUILD_FOLDER}(?:.*/)?{{name}}", "make"),
)

Run = Callable[[str], SuiteRun]
"""Makes the run, after this shell command if it is not empty."""


class Builds:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._ignored = workspace, workspace.runs.ignored
        self._built_from = cache(self._candidates)
        self._unneeded: set[str] = set()
        self.command = ""
        """The project's own script that has been found to be needed. It runs before every later run."""

    def current(self, run: Run, *, is_whole: bool) -> SuiteRun:
        """The run, made so that it owes nothing to a build of the source as it was. Else it raises."""
        first = run(self.command)
        failure = first.failure_of(WHOLE_COMMAND)
        if failure and self.command and first.exit_status == BUILD_FAILED:
            failure.type, failure.message = BUILD_ERROR, first.output[-MESSAGE_LIMIT:].strip()
        stale = {source: built for source in self._workspace.edited() if (built := self._outdated(source))}
        if not stale:
            return first
        # A tool may read every file that it finds, and need none of these.
        for path in {path for built in stale.values() for path in built}:
            (self._workspace.top / path).unlink()
        if _statuses(without := run(self.command)) == _statuses(first):
            self._unneeded.update(path for built in stale.values() for path in built if is_whole)
            return without
        self._workspace.runs.undo()
        return self._rebuilt(run, stale, is_whole)

    def _rebuilt(self, run: Run, stale: dict[str, list[str]], is_whole: bool) -> SuiteRun:
        source, built = next(iter(stale.items()))
        problem = f"the tests read {built[0]}, which git ignores and which may be built from {source}"
        if not (script := next(self._scripts(source), "")):
            example = next(kind.example for kind in _KINDS if re.fullmatch(kind.source, source))
            raise UnrunnableTestsError(
                f"{problem}, so they cannot judge a change to it. Put the command that builds it before the "
                f"tests, as in --test-cmd '{example} && ...'"
            )
        self.command = " && ".join(filter(None, [self.command, script]))
        rebuilt = self.current(run, is_whole=is_whole)
        if rebuilt.exit_status == BUILD_FAILED:
            patch = self._workspace.patch()
            self._workspace.restore()
            unpatched = run(self.command)
            self._workspace.restore(patch)
            if unpatched.exit_status == BUILD_FAILED:
                raise UnrunnableTestsError(
                    f"{problem}, and `{script}` fails even without a patch. Put a build command that works "
                    f"before the tests, with --test-cmd.\n{unpatched.output[-600:].strip()}"
                )
        return rebuilt

    def _outdated(self, source: str) -> list[str]:
        """What may be built from it, if some was read. A rewritten file shows that the command builds it."""
        if self.command and any(script in self.command for script in self._scripts(source)):
            return []
        built = [path for path in self._built_from(source) if path not in self._unneeded]
        return built if all(map(self._ignored.is_intact, built)) and any(map(self._was_read, built)) else []

    def _candidates(self, source: str) -> list[str]:
        path = (self._workspace.root / source).relative_to(self._workspace.top)
        folders = [re.escape(f"{each}/".removeprefix("./")) for each in path.parents]
        names = {"name": re.escape(path.name), "stem": re.escape(path.stem), "beside": folders[0]}
        patterns = "|".join(kind.built for kind in _KINDS if re.fullmatch(kind.source, source))
        pattern = re.compile(patterns.format(folder=f"(?:{'|'.join(folders)})", **names))
        return [
            each
            for each in self._ignored.files()
            if (self._may_be_built if pattern.fullmatch(each) else self._shows_origin)(each, source)
        ]

    def _shows_origin(self, path: str, source: str) -> bool:
        """Whether it is a copy of the source, or code whose header names the data that it is made from."""
        name, file = source.rpartition("/")[2], self._workspace.original_top / path
        with suppress(OSError):
            if path.endswith(f"/{name}"):
                return bool(data := file.read_bytes()) and data == self._workspace.start_of(source)
            if not re.fullmatch(_CODE, source) and re.fullmatch(_CODE, path):
                with file.open("rb") as opened:
                    header = opened.read(_HEADER_BYTES)
                return os.fsencode(name) in header and b"generat" in header.lower()
        return False

    def _may_be_built(self, path: str, source: str) -> bool:
        file, workspace = self._workspace.original_top / path, self._workspace
        if file.is_symlink() or not file.is_file() or not (file.suffix or os.access(file, os.X_OK)):
            return False
        if self._leads_to_source(path):
            return False
        # Go projects keep their tools beside their own programs, each of which names its source files.
        place = "/".join((workspace.original / source).parts[-2:])
        return not source.endswith(".go") or os.fsencode(place) in file.read_bytes()

    def _leads_to_source(self, path: str) -> bool:
        """Whether it only hands on the source as it is now, as workspace tools have a package's entry do."""
        top = self._workspace.original_top
        if not path.endswith("js") or (top / path).stat().st_size > _STUB_BYTES:
            return False
        code = re.sub(r"(?ms)^\s*(?://.*?$|/\*.*?\*/)", "", (top / path).read_text(errors="replace"))
        named = (os.path.normpath((top / path).parent / each) for each in _HANDED_ON.findall(code))
        is_source = (os.path.relpath(each, top) in self._workspace.digests for each in named)
        return any(is_source) and not re.search(r"\b(?:function|class|exports\.\w+ =)|=>", code)

    def _was_read(self, path: str) -> bool:
        file = self._workspace.top / path
        return bool(file.stat().st_atime_ns or os.statvfs(file).f_flag & os.ST_NOATIME)

    def _scripts(self, source: str) -> Iterator[str]:
        """The `build` scripts of the packages around the file, outermost first: that one builds them all."""
        workspace = self._workspace
        for folder in reversed(PurePosixPath(source).parents):
            if Scripts(workspace).npm_scripts(str(folder)).get("build"):
                script = f"{Package(Folder(workspace)).manager} run build"
                yield f"(cd {shlex.quote(str(folder))} && {script})" if folder.name else script


def _statuses(run: SuiteRun) -> dict[str, tuple[str, str]]:
    return {
        test: (result.status, signature(result.failure) if result.failure else "")
        for test, result in run.results.items()
    }
