"""Telling a Python package or a pytest plugin that is not installed from an import that a bug has broken."""

import difflib
import re
import sys
from functools import cache, partial
from pathlib import PurePosixPath

from ...domain.results import Failure
from ...python_env.virtualenv import normalized
from ...workspace.copy import Workspace
from ..tools import Tools

_ASYNC = re.compile(r"async def functions? (?:are )?not natively supported|requested an async fixture")
_ASYNC_PLUGIN = re.compile(r"anyio|pytest-(?:asyncio.*|anyio|trio|tornado|tornasync|twisted|aiohttp)")
_FIXTURE = re.compile(r"fixture '(\w+)' not found")
_UNKNOWN = re.compile(
    r"'(\w+)' not found in `markers`|Unknown pytest\.mark\.(\w+)|Unknown config option: (\w+)|"
    r"error: unrecognized arguments: (-.*)"
)
_PLUGIN = re.compile(r"pytest-.+|.+-pytest|anyio|faker|hypothesis|requests-mock|respx|syrupy|time-machine")
_WITHOUT_FIXTURES = re.compile(
    r"hypothesis|pytest-(?:cov|env|html|randomly|rerunfailures|runner|sugar|timeout|xdist)"
)
_PLUGIN_OF_FIXTURE = {
    "benchmark": "pytest-benchmark",
    "httpx_mock": "pytest-httpx",
    "mocker": "pytest-mock",
    "requests_mock": "requests-mock",
}

_NO_MODULE = re.compile(r"No module named '(\w+)'")
_IMPORT_ERRORS = ("ModuleNotFoundError", "ImportError")
_FROM_PYTEST = re.compile(r"FixtureLookupError|Failed|Pytest\w+Warning|UsageError|CollectError")


class Missing:
    def __init__(self, workspace: Workspace, tools: Tools) -> None:
        self._workspace, self._tools = workspace, tools
        self._is_missing = cache(partial(_is_missing, workspace, tools))
        self._plugin = cache(self._plugin_for)

    def behind(self, failure: Failure) -> str | None:
        found = _NO_MODULE.search(failure.message)
        if not found or failure.type not in _IMPORT_ERRORS:
            # Only the text tells a fixture that is not found from one that depends on itself.
            error = failure.text if failure.type == "FixtureLookupError" else failure.message
            return self._plugin(error) if _FROM_PYTEST.fullmatch(failure.type) else None
        name, frames = found[1], [frame for frame in failure.frames if frame.in_project]
        return (
            name
            if self._is_missing(name, bool(frames) and self._workspace.is_protected(frames[-1].file))
            else None
        )

    def _plugin_for(self, error: str) -> str | None:
        """The plugin that this error of pytest's calls for, or all that it could be."""
        if _ASYNC.search(error):
            return " or ".join(filter(_ASYNC_PLUGIN.fullmatch, self._tools.absent)) or None
        found = _FIXTURE.search(error) or _UNKNOWN.search(error)
        if not found:
            return None
        name = found[found.lastindex or 0]
        plugins = list(filter(_PLUGIN.fullmatch, self._tools.absent))
        words = set(re.findall(r"[a-z]+", name.lower())) - {"pytest"}
        namesakes = [plugin for plugin in plugins if words.intersection(plugin.split("-"))]
        if found.re is _FIXTURE:
            if name in _PLUGIN_OF_FIXTURE:
                return _PLUGIN_OF_FIXTURE[name]
            plugins = [plugin for plugin in namesakes or plugins if not _WITHOUT_FIXTURES.fullmatch(plugin)]
            return None if not plugins or self._is_own_fixture(name) else " or ".join(plugins)
        return " or ".join(namesakes or plugins) or None

    def _is_own_fixture(self, name: str) -> bool:
        """Whether the project has, or until its last change had, a fixture of this name or one like it."""
        texts = (self._workspace.text(file) for file in self._workspace.files() if file.endswith(".py"))
        code = "\n".join([*(text for text in texts if "pytest" in text), self._workspace.previous_change()])
        fixtures = re.findall(r"(?s)@[\w.]*fixture\b.{0,300}?def (\w+)", code)
        return f"def {name}(" in code or bool(difflib.get_close_matches(name, fixtures, cutoff=0.75))


def _is_missing(workspace: Workspace, tools: Tools, name: str, from_a_test: bool) -> bool:
    files = [PurePosixPath(file) for file in workspace.files()]
    if name in {part for file in files for part in (*file.parent.parts, file.stem)}:
        # A test cannot import a package that is there in src/, and no edit of that package would help.
        return from_a_test and any(
            workspace.is_visible(f"src/{name}{end}") for end in (".py", "/__init__.py")
        )
    if normalized(name) in tools.declared:
        return True
    installed = (path.stem for venv in workspace.environments for path in venv.glob("lib/*/site-packages/*"))
    own = (part for file in files if file.suffix == ".py" for part in (file.parent.name, file.stem))
    is_misspelt = difflib.get_close_matches(name, {*own, *installed, *sys.stdlib_module_names}, cutoff=0.85)
    was_removed = re.search(
        rf"(?m)^(?:--- a/|rename from )(?:.*/)?{re.escape(name)}[/.]", workspace.previous_change()
    )
    return not (is_misspelt or was_removed)
