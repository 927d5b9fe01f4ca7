"""What a project's package.json and lock file say: how its tests run, and which packages it needs."""

import difflib
import json
import re
import shutil
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ...errors import UsageError
from ...host.shell import is_simple, words_of
from ...workspace.copy import Workspace
from ..base import Folder

_LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "pnpm-workspace.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
_EXECUTE = {"npm": "npx --no-install", "pnpm": "pnpm exec", "yarn": "yarn", "bun": "bunx --no-install"}
_EVERY_WORKSPACE = {
    "npm": "npm test --workspaces --if-present",
    "pnpm": "pnpm --recursive test",
    "bun": "bun run --filter '*' test",
}
_TEST_SCRIPTS = ("test", "test:ci", "test:run", "test:unit")
# The watch mode of a runner that we know is switched off as it starts; any other would wait for ever.
_NO_RUNNER = re.compile(
    r"no test specified|^\s*(?:echo\b[^&;|]*)?$|\b(?:nodemon|onchange|chokidar)\b|"
    r"^(?!.*\b(?:jest|vitest|mocha|react-scripts|node|bun)\b).* --watch(?: |$)"
)
_TESTS_NOTHING = re.compile(r"(?:echo|exit|true|eslint|prettier|stylelint|tsc|biome|standard|xo)\b")
_WORKSPACE_FILES = ("pnpm-workspace.yaml", "lerna.json", "nx.json")
_SOURCE = re.compile(r".*\.(?:[cm]?[jt]sx?|coffee|vue|svelte)")
_RUNS_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun(?= run)) (?:run )?([\w:-]+)")

NOT_FOUND = re.compile(
    r"""(?:Cannot find (?:module|package) ['"]|Failed to (?:load url |resolve import "))"""
    r"((?:@[\w.-]+/)?\w[\w.-]*+)(?!:)"
)
_ALIASES = re.compile(r"(?:.*/)?(?:[jt]sconfig[\w.-]*\.json|(?:jest|vite|vitest)\.config\.\w+)")


class Package:
    """A package.json that is missing or damaged says nothing."""

    def __init__(self, folder: Folder, file: str = "package.json") -> None:
        self._folder = folder
        self._fields: dict[str, object] = {}
        with suppress(ValueError, RecursionError):
            fields = json.loads(folder.text(file))
            self._fields = fields if isinstance(fields, dict) else {}

    @property
    def dependencies(self) -> set[str]:
        kinds = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
        return {name for kind in kinds for name in self._table(kind)}

    @property
    def manager(self) -> str:
        """A package in a workspace goes by the lock file above it."""
        if (named := str(self._fields.get("packageManager")).partition("@")[0]) in _LOCK_FILES.values():
            return named
        root, top = self._folder.root, self._folder.top
        folders = [folder for folder in (root, *root.parents) if folder.is_relative_to(top)]
        locks = (name for at in folders for file, name in _LOCK_FILES.items() if Path(at, file).exists())
        return next(locks, "npm")

    @property
    def _test_manager(self) -> str:
        """npm lets us see into each step of a script, which Bun does not."""
        return "npm" if self.manager == "bun" and shutil.which("npm") else self.manager

    @property
    def test_command(self) -> str | None:
        """The one that runs its test script, or else those of its workspaces."""
        if script := self._test_script:
            return (
                f"{self._test_manager} {'run ' * (script != 'test' or self._test_manager == 'bun')}{script}"
            )
        if self._has_workspaces and any(each._test_script == "test" for each in packages(self._folder)):
            return _EVERY_WORKSPACE.get(self._test_manager)
        return None

    @property
    def has_tests(self) -> bool:
        """A script that only lints, builds or starts a runner with no files to run is no suite."""
        folder, script = self._folder, self._table("scripts").get(self._test_script or "", "")
        sources = [file for file in folder.files() if _SOURCE.fullmatch(file)]
        if any(map(folder.is_test, sources)) and not self._only_lints(script):
            return True
        started = re.findall(r"\b(?:node|tsx|ts-node) +(?:-\S+ +)*(?:\./)?(\S+)", script)
        return not set(sources).isdisjoint(started)

    def reaches(self, inner: str) -> bool:
        """Whether its command tests the package in this folder too."""
        scripts = self._table("scripts")
        own = scripts.get(self._test_script or "", "")
        called = [scripts.get(name, "") for name in _RUNS_SCRIPT.findall(own)]
        return self._has_workspaces or inner in re.findall(r"\w[\w./-]*\w", " ".join([own, *called]))

    def execute(self, program: str) -> str:
        return f"{_EXECUTE[self._test_manager]} {program}"

    def words_behind(self, command: str) -> list[str]:
        """Those of the command, or of the script that it runs; none if that is more than one step."""
        if found := _RUNS_SCRIPT.fullmatch(command):
            command = self._table("scripts").get(found[1], command)
        with suppress(UsageError):
            return words_of(command) if is_simple(command) else []
        return []

    @property
    def _has_workspaces(self) -> bool:
        return "workspaces" in self._fields or any(map(self._folder.is_visible, _WORKSPACE_FILES))

    @staticmethod
    def _only_lints(script: str) -> bool:
        return bool(script) and all(
            _TESTS_NOTHING.match(step) for step in re.split(r"\s*(?:&&|;)\s*", script)
        )

    @property
    def _test_script(self) -> str | None:
        scripts = self._table("scripts")
        return next((name for name in _TEST_SCRIPTS if not _NO_RUNNER.search(scripts.get(name, ""))), None)

    def _table(self, name: str) -> dict[str, str]:
        table = self._fields.get(name)
        return {key: str(value) for key, value in table.items()} if isinstance(table, dict) else {}


def packages(folder: Folder) -> list[Package]:
    return [Package(folder, file) for file in folder.files() if f"/{file}".endswith("/package.json")]


def is_missing(workspace: Workspace, name: str) -> bool:
    """Whether it is a package that is not installed, as opposed to an import that a bug has broken."""
    files = [PurePosixPath(file) for file in workspace.files()]
    homes = [workspace.root / file.parent for file in files if file.name == "package.json"]
    if any((home / "node_modules" / name).exists() for home in (*homes, workspace.root, workspace.top)):
        return False
    declared = {each for package in packages(Folder(workspace)) for each in package.dependencies}
    if name in declared:
        return True
    own = {part for file in files for part in (*file.parent.parts, file.stem, file.name)}
    settings = (workspace.text(file) for file in workspace.files() if _ALIASES.fullmatch(file))
    is_alias = any(f"{name.partition('/')[0]}/" in text for text in settings)
    return not (is_alias or difflib.get_close_matches(name, own | declared, cutoff=0.85))
