"""`cargo test`. An id is the crate's root file and the test's path: `src/lib.rs::tests::adds`."""

import os
import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ...domain.results import BUILD_ERROR, Failure
from ...host.process import Execution
from ...host.shell import is_simple, words_of
from ...host.temp import remove_tree
from ...python_env.interpreter import Interpreter
from ..base import Folder, Framework, RunPlan, Suite
from ..caches import leased_folder, share_files, shared_cache
from ..events import Recording
from ..shims import Shim, manifests
from .output import Reader, running_in

NOT_INSTALLED = re.compile(
    r"no matching package named `([^`]+)`|failed to (?:get|download) `([^`]+)`|"
    r"failed to select a version for the requirement `([^`]+)`|(toolchain '[^']+') is not installed|"
    r"requires (rustc [\d.]+)|(linker `[^`]+`) not found|(the `[^`]+` target) may not be installed|"
    r"failed to find (a workspace root)"
)
_DEFINES_TEST = re.compile(r"#\[[\w:(]*test|//[/!] ```")
_TEST = re.compile(r"[^:]+\.rs::([\w:#]+)")
_DOC_TEST = re.compile(r"(?:\S*/)?([\w.-]+) - .*\(line \d+\).*")


class CargoTest(Framework):
    name = "cargo"
    project_type = "rust"
    selects = True
    manifests = ("Cargo.toml",)

    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        self._shim = Shim(suite, "cargo") if manifests(Folder(suite.workspace), "Cargo.toml") else None
        if not self._shim:
            return
        cache = shared_cache(suite, "cargo")
        self._builds = leased_folder(suite, cache)
        _forget_own_crates(self._builds, suite.workspace.top)
        variables = suite.environment.variables
        variables["CARGO_TARGET_DIR"] = variables["CARGO_BUILD_BUILD_DIR"] = str(self._builds)
        # Backtraces in error values would change what tests compare.
        variables["RUST_LIB_BACKTRACE"] = suite.environment.inherited.get("RUST_LIB_BACKTRACE", "0")
        variables["RUST_BACKTRACE"] = "1"
        if not suite.settings.wrapper:
            self._use_own_home(cache / "home")

    @classmethod
    def detect(cls, folder: Folder, interpreter: Interpreter | None, python: str) -> str | None:
        command = "cargo test" + " --workspace" * cls.reaches(folder, "")
        return command if folder.is_visible("Cargo.toml") else None

    @classmethod
    def has_tests(cls, folder: Folder) -> bool:
        return any(_DEFINES_TEST.search(folder.text(file)) for file in folder.files() if file.endswith(".rs"))

    @classmethod
    def reaches(cls, folder: Folder, inner: str) -> bool:
        return bool(re.search(r"(?m)^\[workspace[\].]", folder.text("Cargo.toml")))

    @classmethod
    def is_alone(cls, command: str) -> bool:
        return words_of(command)[:2] == ["cargo", "test"] and is_simple(command)

    def prepare(self, plan: RunPlan, folder: Path) -> dict[str, str]:
        if not self._shim:
            return {}
        workspace = self.suite.workspace
        link = str(workspace.root / "target") if workspace.is_visible("Cargo.toml") else ""
        only = " ".join(_filters(plan.only or (), is_exact="--exact" in self.suite.scripts_text))
        builds, one_thread = str(self._builds), "1" * plan.one_thread
        return self._shim.variables(folder, only=only, link=link, builds=builds, one_thread=one_thread)

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        for capture in self._shim.captures(recording) if self._shim else ():
            Reader(capture, execution, recording, plan.one_thread).read()

    def running(self, recording: Recording) -> list[str]:
        return self._shim.running(recording, running_in) if self._shim else []

    def command_for(self, tests: Sequence[str], python: str) -> str:
        command, names = self.suite.command, _names(tests)
        if not self.is_alone(command):
            command = self.detect(Folder(self.suite.workspace), None, python) or ""
        if not names or not command:
            return self.suite.command
        words = shlex.split(command)
        return shlex.join([*words, *(word for word in ("--", "--exact") if word not in words), *names])

    def missing(self, failure: Failure) -> str | None:
        found = NOT_INSTALLED.search(failure.message) if failure.type == BUILD_ERROR else None
        return found[found.lastindex or 0] if found else None

    def _use_own_home(self, ours: Path) -> None:
        environment = self.suite.environment
        theirs = Path(environment.inherited.get("CARGO_HOME") or Path.home() / ".cargo")
        environment.variables["CARGO_HOME"] = str(ours)
        ours.mkdir(exist_ok=True)
        for name in ("bin", "config", "config.toml", "credentials", "credentials.toml"):
            with suppress(OSError):
                if self.suite.sandbox.is_hidden(theirs / name):
                    (ours / name).unlink(missing_ok=True)
                elif (ours / name).resolve() != (theirs / name).resolve():
                    (ours / name).unlink(missing_ok=True)
                    (ours / name).symlink_to(theirs / name)
        for name in ("registry/cache", "registry/index", "git/db"):
            share_files(
                theirs / name, ours / name, link=lambda file: file.endswith((".crate", ".pack")), copy=bool
            )
        if self.suite.sandbox.is_offline:
            environment.variables["CARGO_NET_OFFLINE"] = "true"


def _names(tests: Sequence[str]) -> list[str]:
    """None, for every test, if one is a doc test: those cannot be chosen by their exact names."""
    names = [found[1] for test in tests if (found := _TEST.fullmatch(test))]
    return list(dict.fromkeys(names)) if len(names) == len(tests) < 1000 else []


def _filters(tests: Sequence[str], *, is_exact: bool) -> list[str]:
    """Like `_names`, but a doc test is reached by its file's name, unless the user's filters are exact."""
    docs = {test: found[1] for test in tests if not is_exact and (found := _DOC_TEST.fullmatch(test))}
    others = [test for test in tests if test not in docs]
    return [*_names(others), *dict.fromkeys(docs.values())] if _names(others) or not others else []


def _forget_own_crates(builds: Path, top: Path) -> None:
    """cargo goes by files' ages, which say nothing across two copies. What it downloaded stays built."""
    own = set(_crates_in(top))
    for profile in (*builds.glob("*/"), *builds.glob("*/*/")):
        for record in profile.glob(".fingerprint/*"):
            if record.name.rpartition("-")[0] in own:
                remove_tree(record)
        for name in own:
            remove_tree(profile / "build" / name)  # Where newer versions keep those records.


def _crates_in(top: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(top):
        is_vendored = ".cargo-checksum.json" in names
        folders[:] = [] if is_vendored else set(folders) - {".git", "node_modules"}
        if "Cargo.toml" in names and not is_vendored:
            with suppress(OSError, ValueError, KeyError, TypeError):
                name = tomllib.loads(Path(folder, "Cargo.toml").read_text())["package"]["name"]
                if re.fullmatch(r"[\w-]+", name):
                    yield name
