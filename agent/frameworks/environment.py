"""The interpreter and the variables that the copy's tests run with."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import mkdtemp

from ..host.files import is_environment, is_virtualenv
from ..host.process import inheritable
from ..host.relocation import Relocation
from ..host.sandbox.sandbox import Sandbox
from ..host.settings import Settings
from ..python_env.interpreter import Interpreter, editable_sources, sources_among
from ..python_env.virtualenv import (
    aim_pointers,
    clone_virtualenv,
    copied_installs,
    link_to_sources,
    make_thin_virtualenv,
    pointers,
)
from ..workspace.copy import Workspace

_PLUGINS_POINTER = "debugloop_plugin.pth"


class Environment:
    """`inherited` is what the tests get of our own variables; `variables` and `path` go on top of it."""

    def __init__(
        self,
        workspace: Workspace,
        sandbox: Sandbox,
        settings: Settings,
        interpreter: Interpreter | None,
        *,
        is_opaque: bool,
    ) -> None:
        """An opaque command may install packages, reset PYTHONPATH or start a Python of its own choosing."""
        self.folder = folder = Path(mkdtemp(prefix="runner-", dir=workspace.scratch))
        self._workspace, self._sandbox = workspace, sandbox
        sandbox.show(interpreter.folders if interpreter else ())
        self._clones: dict[Path, Path] = {}
        surroundings = workspace.surroundings
        if interpreter and not sandbox.mechanism.confines:
            # Python would write its bytecode into them. Our own source is none of the project's.
            for source in filter(Path.is_dir, editable_sources(interpreter.site_folders).values()):
                if not any(map(source.samefile, (*workspace.original.parents, *Path(__file__).parents))):
                    surroundings.take(source)
            surroundings.fill()
        self._moves = surroundings.folders | {each: each for each in surroundings.environments}
        self.relocate = Relocation(self._moves)
        self._of_project = Relocation({workspace.original_top: workspace.top})
        self.plugins = folder / "plugins"
        self.variables = {"PYTHONFAULTHANDLER": "1"}
        self.path: list[str] = []
        self.plugins.mkdir()
        if sandbox.overlays:
            private = self._overlay_environments(interpreter)
        else:
            always = is_opaque or bool(settings.python)
            private = self._make_private(interpreter, always, folder) if interpreter else None
            for other in workspace.environments if is_opaque else ():
                if is_virtualenv(other) and not (clone := Path(self.relocate(str(other)))).exists():
                    self._clone(other, clone)
        workspace.runs.keep_installed(self._clones | sandbox.layers | surroundings.beside)
        if sandbox.mechanism.confines:
            self._take_in_reports(settings.junit)
        self.inherited = {
            # A repository of dotfiles has the home folder as its top.
            name: value if name in ("HOME", "TMPDIR") else self.relocate.through_links(value)
            for name, value in inheritable(settings).items()
            if name != "OLDPWD"  # The shell would look at that folder, as though the tests needed it.
        }
        if private:
            self._activate(private)
        if interpreter and not settings.wrapper and not (private and interpreter.is_virtualenv):
            programs = str(interpreter.executable.parent)
            # Moving a folder such as /usr/bin to the front would change which other tools are found.
            if interpreter.is_virtualenv or programs not in os.get_exec_path():
                self.path.append(programs)
        if sandbox.is_offline:
            self.variables |= {"UV_NO_SYNC": "1", "npm_config_update_notifier": "false"}

    @property
    def restore(self) -> Relocation:
        """From our copies back to the user's folders."""
        copies = {copy: original for original, copy in self._moves.items()}
        return Relocation(self._workspace.surroundings.beside | copies | self._sandbox.stand_ins)

    def _overlay_environments(self, interpreter: Interpreter | None) -> Path | None:
        """Lay a folder of ours over each environment, which spares copying it. Gives the one to activate."""
        workspace, sandbox = self._workspace, self._sandbox
        for environment in workspace.environments:
            layer, ours = sandbox.overlay(environment), Path(self.relocate(str(environment)))
            if not os.path.lexists(ours):
                ours.symlink_to(self.relocate(str(environment.resolve())))
            # By these we know it for an environment, outside the sandbox too.
            if is_virtualenv(environment):
                shutil.copy2(environment / "pyvenv.cfg", layer)
            else:
                (layer / "conda-meta").mkdir(exist_ok=True)
        sources = [workspace.root / name for name in sources_among(workspace.files())]
        if not interpreter or (
            workspace.original.is_relative_to(interpreter.prefix.resolve()) and interpreter.is_virtualenv
        ):
            return None
        is_whole = is_environment(interpreter.prefix)
        for site in interpreter.site_folders if sources else ():
            overlaid = interpreter.prefix if is_whole and site.is_relative_to(interpreter.prefix) else site
            (ours := sandbox.overlay(overlaid) / site.relative_to(overlaid)).mkdir(
                parents=True, exist_ok=True
            )
            aim_pointers(site, ours, self.relocate)
            for info in copied_installs(site, workspace.original, self._of_project):
                link_to_sources(info, ours, sources)
            (ours / _PLUGINS_POINTER).write_bytes(bytes(self.plugins))
        ours = Path(self.relocate(str(interpreter.prefix)))
        # One that is merely on PATH stays so: activated, it would draw installers away from conda.
        is_on_path = ours == interpreter.prefix and str(interpreter.executable.parent) in os.get_exec_path()
        return ours if interpreter.is_virtualenv and sources and not is_on_path else None

    def _take_in_reports(self, patterns: Sequence[str]) -> None:
        """A report that the command writes outside the project would be refused, or thrown away."""
        for pattern in patterns:
            fixed = Path(re.sub(r"/[^/]*[*?[].*", "", pattern))
            if fixed.is_absolute() and self.relocate(str(fixed)) == str(fixed) and fixed.parent.name:
                ours = Path(mkdtemp(prefix="reports-", dir=self.folder), fixed.name)
                if fixed.is_dir():
                    ours.mkdir()
                self._move({fixed: ours})

    def _make_private(self, interpreter: Interpreter, always: bool, folder: Path) -> Path | None:
        """Our own version of the interpreter's environment; None if the user's is safe to use as it is."""
        workspace, prefix = self._workspace, interpreter.prefix
        is_inside = any(prefix.is_relative_to(environment) for environment in workspace.environments)
        sites = interpreter.site_folders
        installs = [
            info for site in sites for info in copied_installs(site, workspace.original, self._of_project)
        ]
        holds_project = installs or any(pointers(site, self.relocate) for site in sites)
        sources = sources_among(workspace.files())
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
            make_thin_virtualenv(interpreter, private, self.relocate, installs)
            self._move({prefix / "bin" / script.name: script for script in (private / "bin").iterdir()})
        for site in private.glob("lib/*/site-packages"):
            for info in installs:
                link_to_sources(info, site, [workspace.root / name for name in sources])
        self._offer_plugins(private)
        return private

    def _clone(self, virtualenv: Path, clone: Path) -> None:
        self._move({virtualenv.resolve(): clone, virtualenv: clone})
        clone_virtualenv(virtualenv, clone, self.relocate, is_guarded=self._sandbox.mechanism.confines)
        self._offer_plugins(clone)
        self._clones[clone] = virtualenv

    def _offer_plugins(self, virtualenv: Path) -> None:
        """For commands that set PYTHONPATH themselves, or start Python with -I."""
        for site in virtualenv.glob("lib/*/site-packages"):
            (site / _PLUGINS_POINTER).write_bytes(bytes(self.plugins))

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
