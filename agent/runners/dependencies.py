"""Telling a package that is not installed from an import that a bug has broken."""

import difflib
import re
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import PurePosixPath

from ..workspace.copy import Workspace
from .results import Failure

_NO_MODULE = re.compile(r"No module named '(\w+)'|Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w.-]*)")
_IMPORT_ERRORS = ("ModuleNotFoundError", "ImportError", "Error")
_PLUGIN_OF_FIXTURE = {
    "benchmark": "pytest-benchmark",
    "httpx_mock": "pytest-httpx",
    "mocker": "pytest-mock",
    "requests_mock": "requests-mock",
}
_DECLARATIONS = ("requirements*.txt", "pyproject.toml", "setup.cfg", "setup.py", "package.json")


def dependency_check(workspace: Workspace) -> Callable[[Failure], str | None]:
    """A function that names the package whose absence caused a failure; None if an edit could mend it."""
    is_missing = cache(partial(_is_missing, workspace))

    def missing(failure: Failure) -> str | None:
        if failure.type == "FixtureLookupError":
            plugins = (
                plugin for name, plugin in _PLUGIN_OF_FIXTURE.items() if f"'{name}'" in failure.message
            )
            return next(plugins, None)
        found = _NO_MODULE.search(failure.message)
        if not found or failure.type not in _IMPORT_ERRORS:
            return None
        name, frames = found[1] or found[2], [frame for frame in failure.frames if frame.in_project]
        return name if is_missing(name, bool(frames) and workspace.is_protected(frames[-1].file)) else None

    return missing


def _is_missing(workspace: Workspace, name: str, from_a_test: bool) -> bool:
    files = [PurePosixPath(file) for file in workspace.files()]
    if name in {part for file in files for part in (*file.parent.parts, file.stem)}:
        # A test cannot import a package that is there in src/, and no edit of that package would help.
        return from_a_test and any(
            workspace.is_visible(f"src/{name}{end}") for end in (".py", "/__init__.py")
        )
    if _is_declared(name, workspace):
        return True
    installed = (path.stem for venv in workspace.environments for path in venv.glob("lib/*/site-packages/*"))
    own = (part for file in files if file.suffix == ".py" for part in (file.parent.name, file.stem))
    is_misspelt = difflib.get_close_matches(name, {*own, *installed, *sys.stdlib_module_names}, cutoff=0.85)
    was_removed = re.search(
        rf"(?m)^(?:--- a/|rename from )(?:.*/)?{re.escape(name)}[/.]", workspace.previous_change()
    )
    return not (is_misspelt or was_removed)


def _is_declared(name: str, workspace: Workspace) -> bool:
    files = {file.name for pattern in _DECLARATIONS for file in workspace.root.glob(pattern)}
    spelling = re.escape(name).replace("_", "[-_]")
    requirement = re.compile(rf"""(?im)(?:^\s*|["']){spelling}\s*(?:$|["'\[<>=~!;@])""")
    return any(requirement.search(workspace.read(file)) for file in files if workspace.is_visible(file))
