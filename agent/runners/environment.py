"""The interpreter and the variables that the copy's tests run with."""

import os
import shutil
from pathlib import Path

from ..settings import VARIABLE_PREFIX, Settings
from ..workspace.copy import Workspace
from .command import is_bare_pytest
from .installs import copied_installs, link_to_sources, pointers
from .interpreter import Interpreter, is_virtualenv
from .relocation import Relocation
from .virtualenv import clone_virtualenv, overlay

PLUGIN_PACKAGE = "debugloop_plugin"

_MODEL_KEYS = frozenset(
    f"{provider}_API_KEY"
    for provider in (
        *("ANTHROPIC", "AZURE_OPENAI", "COHERE", "DEEPSEEK", "FIREWORKS", "GEMINI", "GROQ", "LANGCHAIN"),
        *("LANGSMITH", "MISTRAL", "OLLAMA", "OPENAI", "OPENROUTER", "TOGETHER", "XAI"),
    )
) | {"AZURE_OPENAI_AD_TOKEN", "OPENAI_ADMIN_KEY"}
# Under a git hook the first aim the tests' git at the user's repository; the rest describe a run around us.
_NOT_OURS_TO_PASS = (
    *("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"),
    *("PYTEST_CURRENT_TEST", "PYTEST_XDIST_WORKER", "PYTEST_XDIST_TESTRUNUID", "MAKEFLAGS", VARIABLE_PREFIX),
)


def inheritable(settings: Settings) -> dict[str, str]:
    """Our variables, without the keys to models under any name, unless the user passes them on."""
    keys = {*_MODEL_KEYS, settings.api_key_env}
    secrets = {value for name in keys if len(value := os.environ.get(name, "")) >= 16}
    return {
        name: value
        for name, value in os.environ.items()
        if name in settings.pass_env
        or not (name in keys or value in secrets or name.startswith(_NOT_OURS_TO_PASS))
    }


class Environment:
    """`inherited` is what the tests get of our own variables; `variables` and `path` go on top of it."""

    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        interpreter: Interpreter | None,
        command: str,
        folder: Path,
    ) -> None:
        self._workspace, self._share = workspace, not settings.sandbox
        self._moves = {workspace.original_top: workspace.top}
        self.relocate = Relocation(self._moves)
        self.plugins = folder / "plugins"
        self.variables = {"PYTHONFAULTHANDLER": "1"}
        self.path: list[str] = []
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(__file__).with_name("plugin"), self.plugins / PLUGIN_PACKAGE, ignore=ignore)
        # Any other command may install packages, reset PYTHONPATH or start a Python of its own choosing.
        is_opaque = not is_bare_pytest(command)
        private = interpreter and self._make_private(interpreter, is_opaque or bool(settings.python), folder)
        for other in workspace.environments if is_opaque else ():
            if is_virtualenv(other) and not (clone := Path(self.relocate(str(other)))).exists():
                self._clone(other, clone)
        self.inherited = {
            # A repository of dotfiles has the home folder as its top.
            name: value if name in ("HOME", "TMPDIR") else self.relocate.through_links(value)
            for name, value in inheritable(settings).items()
        }
        if private:
            self._activate(private)
        if interpreter and not settings.wrapper and not (private and interpreter.is_virtualenv):
            programs = str(interpreter.executable.parent)
            # Moving a folder such as /usr/bin to the front would change which other tools are found.
            if interpreter.is_virtualenv or programs not in os.get_exec_path():
                self.path.append(programs)
        if settings.sandbox and not settings.sandbox_network:
            self.variables["UV_NO_SYNC"] = "1"

    @property
    def restore(self) -> Relocation:
        """From our copies back to the user's folders."""
        return Relocation({copy: original for original, copy in self._moves.items()})

    def _make_private(self, interpreter: Interpreter, always: bool, folder: Path) -> Path | None:
        """Our own version of the interpreter's environment; None if the user's is safe to use as it is."""
        workspace, prefix = self._workspace, interpreter.prefix
        is_inside = any(prefix.is_relative_to(environment) for environment in workspace.environments)
        sites = interpreter.site_folders
        installs = [
            info for site in sites for info in copied_installs(site, workspace.original, self.relocate)
        ]
        holds_project = installs or any(pointers(site, self.relocate) for site in sites)
        sources = [name for name in workspace.files() if name.endswith(".py")]
        surrounds_project = interpreter.is_virtualenv and workspace.original.is_relative_to(prefix)
        if surrounds_project or not (is_inside or holds_project or (always and sources)):
            if workspace.original_top in prefix.parents:
                self._move({prefix: prefix})
            return None
        private = Path(self.relocate(str(prefix))) if is_inside else folder / "python"
        if interpreter.is_virtualenv:
            self._clone(prefix, private)
        else:
            self._move({prefix: prefix} if is_inside else {})
            overlay(interpreter, private, self.relocate, installs)
            self._move({prefix / "bin" / script.name: script for script in (private / "bin").iterdir()})
        for site in private.glob("lib/*/site-packages"):
            for info in installs:
                link_to_sources(info, site, [workspace.root / name for name in sources])
        self._offer_plugins(private)
        return private

    def _clone(self, virtualenv: Path, clone: Path) -> None:
        self._move({virtualenv.resolve(): clone, virtualenv: clone})
        clone_virtualenv(virtualenv, clone, self.relocate, self._share)
        self._offer_plugins(clone)

    def _offer_plugins(self, virtualenv: Path) -> None:
        """For commands that set PYTHONPATH themselves, or start Python with -I."""
        for site in virtualenv.glob("lib/*/site-packages"):
            (site / f"{PLUGIN_PACKAGE}.pth").write_bytes(bytes(self.plugins))

    def _move(self, moves: dict[Path, Path]) -> None:
        self._moves |= moves
        self.relocate = Relocation(self._moves)

    def _activate(self, virtualenv: Path) -> None:
        self.path.append(str(virtualenv / "bin"))
        self.variables["VIRTUAL_ENV"] = str(virtualenv)
        if "UV_PROJECT_ENVIRONMENT" in self.inherited:
            self.variables["UV_PROJECT_ENVIRONMENT"] = str(virtualenv)
        # Bytecode now lands in our own folders, where it spares the next run the compiling.
        for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX"):
            self.inherited.pop(name, None)
