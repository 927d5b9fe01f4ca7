"""What a project's package.json and lock file say about running its tests."""

import json
import re
from contextlib import suppress
from pathlib import Path

from ...domain.errors import UsageError
from ...host.shell import is_simple, words_of
from ...workspace.copy import Workspace

_LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "pnpm-workspace.yaml": "pnpm",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
}
_EXECUTE = {"npm": "npx --no-install", "pnpm": "pnpm exec", "yarn": "yarn"}
_EVERY_WORKSPACE = {"npm": "npm test --workspaces --if-present", "pnpm": "pnpm --recursive test"}
_TEST_SCRIPTS = ("test", "test:ci", "test:run", "test:unit")
# The watch mode of a runner that we know is switched off as it starts; any other would wait for ever.
_NO_RUNNER = re.compile(
    r"no test specified|^\s*(?:echo\b[^&;|]*)?$|\b(?:nodemon|onchange|chokidar)\b|"
    r"^(?!.*\b(?:jest|vitest|mocha|react-scripts|node)\b).* --watch(?: |$)"
)
_RUNS_SCRIPT = re.compile(r"(?:npm|pnpm|yarn) (?:run )?([\w:-]+)")


class Package:
    """A package.json that is missing or damaged says nothing."""

    def __init__(self, workspace: Workspace, file: str = "package.json") -> None:
        self._workspace = workspace
        self._fields: dict[str, object] = {}
        with suppress(ValueError, RecursionError):
            fields = json.loads(workspace.text(file))
            self._fields = fields if isinstance(fields, dict) else {}

    @property
    def dependencies(self) -> set[str]:
        kinds = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
        return {name for kind in kinds for name in self._table(kind)}

    @property
    def manager(self) -> str:
        """A package in a workspace goes by the lock file above it."""
        if (named := str(self._fields.get("packageManager")).partition("@")[0]) in _EXECUTE:
            return named
        root, top = self._workspace.root, self._workspace.top
        folders = [folder for folder in (root, *root.parents) if folder.is_relative_to(top)]
        locks = (name for at in folders for file, name in _LOCK_FILES.items() if Path(at, file).exists())
        return next(locks, "npm")

    @property
    def test_command(self) -> str | None:
        """The one that runs its test script, or else those of its workspaces."""
        if script := self._test_script:
            return f"{self.manager} {'run ' * (script != 'test')}{script}"
        has_workspaces = "workspaces" in self._fields or self._workspace.is_visible("pnpm-workspace.yaml")
        if has_workspaces and any(each._test_script == "test" for each in packages(self._workspace)):
            return _EVERY_WORKSPACE.get(self.manager)
        return None

    def execute(self, program: str) -> str:
        return f"{_EXECUTE[self.manager]} {program}"

    def words_behind(self, command: str) -> list[str]:
        """Those of the command, or of the script that it runs; none if that is more than one step."""
        if found := _RUNS_SCRIPT.fullmatch(command):
            command = self._table("scripts").get(found[1], command)
        with suppress(UsageError):
            return words_of(command) if is_simple(command) else []
        return []

    @property
    def _test_script(self) -> str | None:
        scripts = self._table("scripts")
        return next((name for name in _TEST_SCRIPTS if not _NO_RUNNER.search(scripts.get(name, ""))), None)

    def _table(self, name: str) -> dict[str, str]:
        table = self._fields.get(name)
        return {key: str(value) for key, value in table.items()} if isinstance(table, dict) else {}


def packages(workspace: Workspace) -> list[Package]:
    return [Package(workspace, file) for file in workspace.files() if f"/{file}".endswith("/package.json")]
