"""One project's sandbox: the paths that it shows, overlays and hides, and running a command within it."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp

from platformdirs import user_cache_path

from ...errors import UnrunnableTestsError, UsageError
from ..process import Execution, execute
from ..settings import Settings
from ..temp import TempFolder, remove_tree
from . import machine
from .blocked import read_notes
from .inside import CANNOT_START, Rule, kind_at
from .mechanism import mechanism_for, wrapper_prefix
from .private_home import PrivateHome

_MOST_LINKS = 40
_SECONDS_TO_ANSWER = 120


def can_overlay(settings: Settings, folder: TempFolder, project: Path) -> bool:
    """Whether the project's path can lead to the copy, and its large folders show there uncopied."""
    with suppress(UnrunnableTestsError):
        held = (folder.path, *machine.hidden_folders())
        return mechanism_for(settings, folder.path).overlays and not any(
            at.is_relative_to(project) for at in held
        )
    return False


class Sandbox:
    """With a wrapper or with none, it takes the same calls and only runs the command."""

    def __init__(self, settings: Settings, folder: TempFolder, project: Path, *, hides: bool = True) -> None:
        """Unless it `hides`, all of the machine can be read. Raises UnrunnableTestsError if there is none."""
        self.mechanism = mechanism_for(settings, folder.path)
        self.is_offline = self.mechanism.confines and not settings.sandbox_network
        self.can_go_offline = self.mechanism.confines and self.mechanism.has_gate
        """Only then may a model's own commands run."""
        self._settings, self._folder, self._hides = settings, folder, hides
        self._wrapper = wrapper_prefix(settings.wrapper, project, folder.path)
        self._shown: set[Path] = set()
        self._hidden = {user_cache_path("debugloop")} if hides else set()  # It holds other projects' builds.
        self._is_prepared = False
        self._writable, self._temporary = {folder.shared}, folder.shared / "t"
        self._overlaid: dict[Path, tuple[Path, Path]] = {}
        self._redirected: tuple[Path, Path] | None = None
        self._home = (
            PrivateHome(folder.shared / "home", self.is_hidden) if self.mechanism.abi and hides else None
        )
        self._granted = {(project / os.path.expanduser(path)) for path in settings.sandbox_read}
        if self.mechanism.confines and (
            absent := [str(at) for at in self._granted if not os.path.exists(at)]
        ):
            raise UsageError(f"the setting sandbox_read names {min(absent)}, which is not there")

    def __str__(self) -> str:
        if not self.mechanism.confines:
            return "your wrapper" if self._wrapper else "none; the tests run with all of your rights"
        return f"{self.mechanism}, {'with no' if self.is_offline else 'with the'} network"

    def show(self, paths: Iterable[Path]) -> None:
        """Those that do not exist, or hold credentials, are passed over."""
        self._shown.update(paths)
        self._forget_rules()

    def hide(self, paths: Iterable[Path]) -> None:
        self._hidden.update(paths)
        self._forget_rules()

    def withhold(self, paths: Iterable[Path], but: Iterable[Path]) -> None:
        """Treat these as credentials, which nothing that asks to `show` them can bring back."""
        self._credentials.update(map(os.path.realpath, paths))
        self._grant(set(but))

    def allow_writing(self, folder: Path) -> None:
        self._writable.add(folder)
        self._forget_rules()

    def redirect(self, project: Path, copy: Path) -> None:
        """Make the project's own path lead to the copy. Only if `can_overlay`."""
        self._redirected = project, copy
        self._forget_rules()

    @property
    def overlays(self) -> bool:
        return self._redirected is not None

    def overlay(self, theirs: Path) -> Path:
        """A folder of ours that lies over this one from now on, and keeps what is written to it."""
        assert self._redirected
        (project, copy), real = self._redirected, theirs.resolve()
        place = copy / real.relative_to(project) if real.is_relative_to(project) else real
        if place not in self._overlaid:
            upper = place if place != real else Path(mkdtemp(prefix="layer-", dir=self._folder.path))
            upper.mkdir(parents=True, exist_ok=True)
            self._overlaid[place] = real, upper
            self.show([theirs])
        return self._overlaid[place][1]

    @property
    def private_folders(self) -> tuple[Path, Path] | None:
        """The home and temporary folders, if the usual ones cannot be written."""
        return (self._home.path, self._temporary) if self._home else None

    @property
    def stand_ins(self) -> dict[Path, Path]:
        """Our folders, each with the user's that it stands for."""
        found = {self._home.path: Path.home()} if self._home else {}
        return found | {self._temporary: Path("/tmp")}

    @property
    def layers(self) -> dict[Path, Path]:
        """Those that `overlay` gave, each with the folder beneath it."""
        return {upper: lower for lower, upper in self._overlaid.values()}

    @contextmanager
    def granting(self, paths: Iterable[Path]) -> Iterator[None]:
        """As if `sandbox_read` named these too."""
        usual = self._granted
        try:
            self._grant(usual | set(paths))
            yield
        finally:
            self._grant(usual)

    def _grant(self, paths: set[Path]) -> None:
        self._granted, self._is_prepared = paths, False
        self._forget_rules()

    def prepare(self) -> None:
        """What the next command would otherwise wait for, which is slow while another thread imports."""
        if self.mechanism.confines and self._hides and not self._is_prepared:
            _ = self._rules, self._git_settings
            if self._home:
                self._home.renew(filter(os.path.exists, {*self._tools, *self._shown, *self._granted}))
        self._is_prepared = True

    def execute(
        self,
        arguments: Sequence[str],
        folder: Path,
        variables: Mapping[str, str],
        mark: Path,
        overdue: Callable[[], bool],
        cancel: threading.Event,
        *,
        watches: bool = False,
        offline: bool = False,
    ) -> Execution:
        """As `process.execute`, one command at a time. Watching it for files slows each that it opens.

        With `offline` it has no network even if the tests have, provided that it `can_go_offline`.
        """
        if not self.mechanism.confines:
            return execute([*self._wrapper, *arguments], folder, variables, mark, overdue, cancel)
        stage = Path(mkdtemp(prefix="stage-", dir=self._folder.path))
        try:
            has_network = not (self.is_offline or (offline and self.can_go_offline))
            rules, added = self._for_run(stage, has_network)
            variables = {**(self._home.variables(variables) if self._home else variables), **added}
            prefix = self.mechanism.prefix(rules, has_network, stage, watches)
            done = execute([*prefix, *arguments], folder, variables, mark, overdue, cancel)
            if done.status == CANNOT_START and done.output.startswith("the sandbox cannot start"):
                raise UnrunnableTestsError(f"{done.output.strip()}; --no-sandbox turns it off")
            return replace(done, blocked=read_notes(stage / "missed", self._as_users, self._is_blocked))
        finally:
            remove_tree(stage)

    def ask(self, command: Sequence[str], folder: Path, variables: Mapping[str, str]) -> str | None:
        """What a short command prints; None if it fails."""
        deadline, quiet = time.monotonic() + _SECONDS_TO_ANSWER, ["sh", "-c", 'exec "$@" 2>/dev/null', "sh"]
        mark, never = self._folder.scratch / "question", threading.Event()
        done = self.execute(
            [*quiet, *command], folder, variables, mark, lambda: time.monotonic() > deadline, never
        )
        return done.output.strip() if done.status == 0 else None

    def is_hidden(self, path: Path) -> bool:
        return self.mechanism.confines and kind_at(os.path.realpath(path), self._rules) == "hide"

    def is_credential(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        return any(real.is_relative_to(each) or Path(each).is_relative_to(real) for each in self._credentials)

    def make_writable(self, paths: Iterable[Path]) -> bool:
        """Copy those of them that are in a cache into the private home. Gives whether any was new."""
        return self._home is not None and self._home.take_in(paths)

    def _as_users(self, path: str) -> str:
        return str(self._home.as_users(Path(path))) if self._home else path

    def _is_blocked(self, path: Path) -> bool:
        """A folder on the way to one that is shown is there, if nearly empty."""
        within = f"{os.path.realpath(path)}/"
        leads_on = path.is_dir() and any(each.startswith(within) for each in self._rules)
        return self.is_hidden(path) and not leads_on and path.resolve() not in machine.hidden_folders()

    def _for_run(self, stage: Path, has_network: bool) -> tuple[list[Rule], dict[str, str]]:
        """This run's rules and variables. Its temporary folder begins empty."""
        self.prepare()
        self._is_prepared = False
        rules = dict(self._rules)
        added = {"GIT_CONFIG_SYSTEM": str(self._git_settings)} if self._hides else {}
        remove_tree(self._temporary)
        self._temporary.unlink(missing_ok=True)
        self._temporary.mkdir()
        added |= dict.fromkeys(("TMPDIR", *{"TMP", "TEMP"} & os.environ.keys()), str(self._temporary))
        if self._hides and not self.mechanism.abi:
            (stage / "tmp").mkdir()
            (stage / "tmp").chmod(0o1777)
            usual = os.path.realpath("/tmp")
            rules[usual] = "hide", usual, str(stage / "tmp"), ""
            for socket in map(os.path.realpath, machine.services()) if has_network else ():
                if kind_at(socket, self._rules) not in ("link", "write"):
                    rules[socket] = "write", socket, "", ""
        return [rules[path] for path in sorted(rules)], added

    @cached_property
    def _git_settings(self) -> Path:
        (file := self._folder.scratch / "gitconfig").write_bytes(machine.git_settings())
        return file

    @cached_property
    def _tools(self) -> set[Path]:
        return set(machine.tools(os.environ)) if self._hides else set()

    @cached_property
    def _credentials(self) -> set[str]:
        return {os.path.realpath(each) for each in machine.credentials(os.environ) if os.path.lexists(each)}

    def _forget_rules(self) -> None:
        vars(self).pop("_rules", None)

    @cached_property
    def _rules(self) -> dict[str, Rule]:
        """By path, with none that the rule of an enclosing folder makes needless."""
        hidden = {"/dev", *map(str, machine.hidden_folders() if self._hides else ())}
        private = {*(self._credentials if self._hides else ()), *map(os.path.realpath, self._hidden)}
        wanted: dict[str, Rule] = {path: ("hide", path, "", "") for path in (*hidden, *private)}
        vetoed = {path: wanted[path] for path in self._credentials & private}
        for path in (*self._tools, *self._shown, *machine.homes(), *self._granted):
            *links, real = _links_and_target(str(path))
            is_passed_over = real in hidden or kind_at(real, vetoed)
            if os.path.exists(real) and real != "/":
                wanted |= {link: ("link", link, os.readlink(link), "") for link in links}
                if path in self._granted or not is_passed_over:
                    wanted[real] = "read", real, "", ""
        for path in (*machine.devices(), *self._writable):
            if not path.is_symlink() and (self.mechanism.abi or path.name != "ptmx"):
                wanted[str(path)] = "write", str(path), "", ""
        wanted |= {
            str(at): ("overlay", str(at), str(lower), str(upper))
            for at, (lower, upper) in self._overlaid.items()
        }
        if self._redirected:
            project, copy = map(str, self._redirected)
            wanted = {path: rule for path, rule in wanted.items() if not path.startswith(f"{project}/")}
            wanted[project] = "link", project, copy, ""
        rules: dict[str, Rule] = {}
        for name, rule in sorted(wanted.items()):
            if _is_needed(rule, kind_at(name, rules)):
                rules[name] = rule
        return rules


def _is_needed(rule: Rule, enclosing: str) -> bool:
    kind, path, *_ = rule
    if kind == "hide":
        return enclosing != "hide" and os.path.lexists(path)
    if kind == "link":
        return enclosing == "hide" or not os.path.islink(path)
    if kind == "read":
        # Beneath another user's folder, a write needs a layer of its own to land in.
        return enclosing == "hide" or (not enclosing and os.stat(path).st_uid == os.getuid() != 0)
    return True


def _links_and_target(path: str) -> list[str]:
    """The links on the way to a path, and then where it really is."""
    links, real, left = list[str](), "", path.split("/")[::-1]
    while left and len(links) < _MOST_LINKS:
        name = left.pop()
        step = real if name in ("", ".") else real.rpartition("/")[0] if name == ".." else f"{real}/{name}"
        try:
            target = os.readlink(step)
        except OSError:
            real = step
            continue
        links.append(step)
        left += target.split("/")[::-1]
        real = "" if target.startswith("/") else real
    return [*links, real or "/"]
