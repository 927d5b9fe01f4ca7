"""The source behind each of CTest's tests, from its own listing and CMake's file API."""

import posixpath
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from ...workspace.copy import WHOLE_FILE, Workspace
from ..base import Suite
from ..events import Recording

_UNBUILT = re.compile(r"executable: (.+?)(?:_NOT_BUILT\S*)?$")
_STARTS = re.compile(r"\bmain\s*\(|\b(?:\w+_)?TEST\w*\s*\(")


class _File(BaseModel):
    path: str


class _Target(BaseModel):
    name: str
    type: str
    artifacts: list[_File] = []
    sources: list[_File] = []
    install: Any = None


class _Property(BaseModel):
    name: str


class _Test(BaseModel):
    name: str
    command: list[str] = []
    """Empty if its program is missing."""
    properties: list[_Property] = []


class _Listing(BaseModel):
    tests: list[_Test]


def place_tests(listing: Path, build: Path, suite: Suite, recording: Recording) -> set[str]:
    """Give each result its file, and name the test code. Gives the targets that tests found unbuilt."""
    try:
        tests = _Listing.model_validate_json(listing.read_bytes()).tests
        replies = build.glob(".cmake/api/v1/reply/target-*.json")
        targets = [_Target.model_validate_json(file.read_bytes()) for file in replies]
        cache = dict(
            re.findall(r"(?m)^(CMAKE_\w+):\w+=(.*)", (build / "CMakeCache.txt").read_text("latin-1"))
        )
    except (OSError, ValidationError):
        return set()
    executables = (target for target in targets if target.type == "EXECUTABLE")
    programs = {posixpath.basename(file.path): each for each in executables for file in each.artifacts}
    source, unbuilt = suite.environment.relocate(cache.get("CMAKE_HOME_DIRECTORY", "")), set()
    for test in tests:
        if not (result := recording.results.get(test.name)):
            continue
        words = test.command or _UNBUILT.findall(result.failure.message if result.failure else "")
        target = next(filter(None, (programs.get(posixpath.basename(word)) for word in words)), None)
        if target and not test.command:
            unbuilt.add(target.name)
        own = _visible(
            [posixpath.join(source, each.path) for each in target.sources] if target else [], suite
        )
        scripts = _visible([word for word in words if word.startswith("/")], suite)
        result.file = result.file or _file_among([*scripts, *own], test.name, suite.workspace)
        if target and _judges_itself(test, target, cache.get("CMAKE_PROJECT_NAME", "")):
            for file in own:
                if _STARTS.search(suite.workspace.text(file)):
                    recording.test_code[file].add(WHOLE_FILE)
    return unbuilt


def _judges_itself(test: _Test, target: _Target, project: str) -> bool:
    """Unlike the project's own program, which is installed, or bears its name, or has its output checked."""
    is_direct = test.command[:1] and target.artifacts[0].path.endswith(posixpath.basename(test.command[0]))
    is_checked = any(each.name in ("PASS_REGULAR_EXPRESSION", "WILL_FAIL") for each in test.properties)
    return bool(is_direct) and not (is_checked or target.install or target.name.lower() == project.lower())


def _visible(paths: list[str], suite: Suite) -> list[str]:
    files = (suite.sanitizer.frame(suite.environment.relocate(path), 1).file for path in paths)
    return list(filter(suite.workspace.is_visible, files))


def _file_among(files: list[str], test: str, workspace: Workspace) -> str:
    """Of the files of tests, or else of those that start the program, the one with most of its name."""
    words = re.findall(r"[A-Za-z_]\w*", test)
    files = list(filter(workspace.is_test, files)) or [
        at for at in files if _STARTS.search(workspace.text(at))
    ]
    return max(files, key=lambda file: sum(word in workspace.text(file) for word in words), default="")
