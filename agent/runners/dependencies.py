"""Telling a package that is not installed from an import that a bug has broken."""

import difflib
import re
import sys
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


def missing_dependency(failure: Failure, workspace: Workspace) -> str | None:
    """The package whose absence caused this failure; None if an edit of the project could mend it."""
    if failure.type == "FixtureLookupError":
        return next(
            (plugin for name, plugin in _PLUGIN_OF_FIXTURE.items() if f"'{name}'" in failure.message), None
        )
    found = _NO_MODULE.search(failure.message)
    if not found or failure.type not in _IMPORT_ERRORS:
        return None
    name = found[1] or found[2]
    files = [PurePosixPath(file) for file in workspace.files()]
    if name in {part for file in files for part in (*file.parent.parts, file.stem)}:
        return name if _project_is_not_installed(name, failure, workspace) else None
    if _is_declared(name, workspace):
        return name
    installed = (path.stem for venv in workspace.environments for path in venv.glob("lib/*/site-packages/*"))
    own = (part for file in files if file.suffix == ".py" for part in (file.parent.name, file.stem))
    is_misspelt = difflib.get_close_matches(name, {*own, *installed, *sys.stdlib_module_names}, cutoff=0.85)
    was_removed = re.search(
        rf"(?m)^(?:--- a/|rename from )(?:.*/)?{re.escape(name)}[/.]", workspace.previous_change()
    )
    return None if is_misspelt or was_removed else name


def _project_is_not_installed(name: str, failure: Failure, workspace: Workspace) -> bool:
    """A test cannot import a package that is there in src/, and no edit of that package would help."""
    frames = [frame for frame in failure.frames if frame.in_project]
    is_there = any(workspace.is_visible(f"src/{name}{ending}") for ending in (".py", "/__init__.py"))
    return is_there and bool(frames) and workspace.is_protected(frames[-1].file)


def _is_declared(name: str, workspace: Workspace) -> bool:
    files = {file.name for pattern in _DECLARATIONS for file in workspace.root.glob(pattern)}
    spelling = re.escape(name).replace("_", "[-_]")
    requirement = re.compile(rf"""(?im)(?:^\s*|["']){spelling}\s*(?:$|["'\[<>=~!;@])""")
    return any(requirement.search(workspace.read(file)) for file in files if workspace.is_visible(file))
