"""Which formatters and linters a project has set up for each of its files. Nothing is executed."""

import configparser
import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from ...errors import UsageError
from ...host.files import MEGABYTE, read_bytes
from ...host.settings import OFF, Settings
from ...host.shell import steps_of
from ...languages.registry import language_of
from ...workspace.copy import Workspace
from ...workspace.textfile import TextFile
from ..checks import starts_tool
from .table import TOOLS, Kind, Tool

_SCRIPT_FILES = ("Makefile", "makefile", "[Jj]ustfile", "tox.ini", "Taskfile.y*ml", ".gitlab-ci.yml")
_BEFORE_COMMAND = re.compile(r"(?m)^[ \t]*(?:- )?(?:run: |commands *= *)?[@+]?")
_ANY_TOOL = re.compile("|".join(tool.program for tool in TOOLS))
_PINNED = re.compile(r"[\w-]+ *(?:$|[<>=~!]=)")
"""A line of a list of packages, and no command."""
_NOT_OURS = frozenset({"vendor", "third_party", "testdata"})
_WHOLE_PROJECT = frozenset({".", "./", "./..."})
_UNREADABLE = (ValueError, RecursionError, configparser.Error)


@dataclass(frozen=True)
class Setup:
    """A tool, as the project starts it."""

    tool: Tool
    folder: Path
    """In the copy."""
    options: tuple[str, ...] = ()

    def command(self, files: Sequence[Path]) -> str:
        # A file's name must not be taken for an option.
        names = [re.sub(r"^(?=-)", "./", os.path.relpath(file, self.folder)) for file in files]
        folders = dict.fromkeys(f"./{os.path.relpath(file.parent, self.folder)}" for file in files)
        words = {"{files}": names, "{folders}": list(folders), "{options}": list(self.options)}
        return re.sub("|".join(words), lambda found: shlex.join(words[found[0]]), self.tool.command)


class Setups:
    """Each file of settings is read once. No edit can change one."""

    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self._workspace, self._test_cmd = workspace, settings.test_cmd
        given: dict[Kind, str] = {"format": settings.format_cmd.strip(), "lint": settings.lint_cmd.strip()}
        self._given = {kind: _given_tool(kind, command) for kind, command in given.items() if command}
        self._names, self._parsed, self._steps = cache(_names_in), cache(_parsed), cache(self._read_steps)

    def of(self, path: str, kind: Kind) -> list[Setup]:
        """Those that the file is subject to, in the order in which they run."""
        workspace = self._workspace
        if kind in self._given:
            tool = self._given[kind]
            return [Setup(tool, workspace.root)] if tool and language_of(path).is_source else []
        if not _NOT_OURS.isdisjoint(path.split("/")):
            return []
        tools = [tool for tool in TOOLS if tool.kind == kind and path.endswith(tool.suffixes)]
        found = (self._setup(tool, workspace.root / path) for tool in tools)
        return [setup for setup in found if setup]

    def _setup(self, tool: Tool, file: Path) -> Setup | None:
        """The nearest hook or settings decide where it starts. With neither, a script that runs it does."""
        folders = [folder for folder in file.parents if folder.is_relative_to(self._workspace.top)]
        scripted = next(((at, words) for at in folders for words in self._calls(tool, at)), None)
        options = _taken_over(tool, scripted[1]) if scripted else ()
        for folder in folders:
            if hooks := self._hooks(tool, folder):
                admitting = (hook for hook in hooks if _admits(hook, self._pre_commit(folder), file, folder))
                setup = next((Setup(tool, folder, _arguments(tool, hook)) for hook in admitting), None)
                return setup if setup and not self._excludes(setup, file, folders) else None
            if self._settings(tool, folder) is not None:
                is_named = scripted or any(self._hooks(tool, each) for each in folders)
                rivals = (each for each in TOOLS if each.name == tool.yields_to and not is_named)
                if any(self._is_set_up(rival, each) for rival in rivals for each in folders):
                    return None
                setup = Setup(tool, folder, options if scripted and scripted[0] == folder else ())
                break
        else:
            setup = Setup(tool, scripted[0], options) if scripted else None
        is_subject = setup and self._reaches(setup, file) and not self._excludes(setup, file, folders)
        return setup if is_subject else None

    def _reaches(self, setup: Setup, file: Path) -> bool:
        """Whether the file is among those that the scripts or the settings give it, if that can be told."""
        tool, folder = setup.tool, setup.folder
        listed = re.findall(r"[\w./*$-]+", str((self._settings(tool, folder) or {}).get(tool.includes, "")))
        for words in self._calls(tool, folder) or [[]]:
            given = [each[0] for each in _joined(tool, words) if not each[0].startswith("-")] or listed
            paths = [folder / each for each in given if os.path.lexists(folder / each)]
            if not paths or re.search(r"[$*{`]", "".join(given)) or any(map(file.is_relative_to, paths)):
                return True
        return False

    def _is_set_up(self, tool: Tool, folder: Path) -> bool:
        return self._settings(tool, folder) is not None or bool(
            self._hooks(tool, folder) or self._calls(tool, folder)
        )

    def _settings(self, tool: Tool, folder: Path) -> Mapping[str, Any] | None:
        """None if the folder has none. Their values are given only where we need them."""
        for entry in tool.settings:
            pattern, _, section = entry.removesuffix("]").partition("[")
            for name in (name for name in self._names(folder) if fnmatch(name, pattern)):
                if not section:
                    return _at(self._parsed(folder / name), tool.program) or {} if tool.excludes else {}
                if (found := _at(self._parsed(folder / name), section)) is not None:
                    return found if isinstance(found, dict) else {}
        return None

    def _excludes(self, setup: Setup, file: Path, folders: Sequence[Path]) -> bool:
        tool = setup.tool
        for folder in folders if tool.ignore_file else ():
            if tool.ignore_file in self._names(folder) and _ignores(folder / tool.ignore_file, file):
                return True
        values = {
            key.replace("_", "-"): value for key, value in (self._settings(tool, setup.folder) or {}).items()
        }
        values |= dict(word.removeprefix("--").partition("=")[::2] for word in setup.options)
        path = PurePosixPath(file.relative_to(setup.folder))
        patterns = [each for key in tool.excludes for each in _as_list(values.get(key))]
        return any(_EXCLUDES[tool.name](pattern, path) for pattern in patterns)

    def _pre_commit(self, folder: Path) -> Any:
        name = ".pre-commit-config.yaml"
        return self._parsed(folder / name) if name in self._names(folder) else None

    def _hooks(self, tool: Tool, folder: Path) -> list[dict[str, Any]]:
        repos = _as_list(_at(self._pre_commit(folder), "repos"))
        hooks = (hook for repo in repos for hook in _as_list(_at(repo, "hooks")) if isinstance(hook, dict))
        return [
            hook
            for hook in hooks
            if hook.get("stages") != ["manual"]
            and (
                tool.words_in(str(hook["entry"]).split()) if "entry" in hook else hook.get("id") in tool.hooks
            )
        ]

    def _calls(self, tool: Tool, folder: Path) -> list[list[str]]:
        """The arguments with which the folder's scripts start it."""
        return [words[at.stop :] for words in self._steps(folder) if (at := starts_tool(tool, words))]

    def _read_steps(self, folder: Path) -> list[list[str]]:
        names = self._names(folder)
        files = [folder / name for name in names if any(fnmatch(name, each) for each in _SCRIPT_FILES)]
        files += sorted(folder.glob(".github/workflows/*.y*ml")) if ".github" in names else []
        lines = [line for file in files for line in _BEFORE_COMMAND.sub("", _text(file)).split("\n")]
        scripts = _at(self._parsed(folder / "package.json"), "scripts") if "package.json" in names else None
        lines += map(str, scripts.values()) if isinstance(scripts, dict) else ()
        lines += [self._test_cmd] * (folder == self._workspace.root)
        steps = (
            step
            for line in lines
            if _ANY_TOOL.search(line) and not _PINNED.match(line)
            for step in steps_of(line)
        )
        return [step.words for step in steps if step.folder == "."]


def _given_tool(kind: Kind, command: str) -> Tool | None:
    is_whole = "{files}" in command or not _WHOLE_PROJECT.isdisjoint(command.split())
    return (
        None if command == OFF else Tool(command, kind, (), command if is_whole else f"{command} {{files}}")
    )


def _taken_over(tool: Tool, words: Sequence[str]) -> tuple[str, ...]:
    known = tool.options.split()
    return tuple(
        word
        for option in _joined(tool, words)
        if "".join(option[0].partition("=")[:2]) + "=" * (len(option) > 1) in known
        if not re.search(r"[$`{]", "".join(option))
        for word in option
    )


def _arguments(tool: Tool, hook: Mapping[str, Any]) -> tuple[str, ...]:
    """Less those that we choose ourselves."""
    ours = {word.partition("=")[0] for word in (*tool.modes, *tool.command.split())}
    options = _joined(tool, list(map(str, _as_list(hook.get("args")))))
    given = (word for option in options if option[0].partition("=")[0] not in ours for word in option)
    return (*_taken_over(tool, str(hook.get("entry", "")).split()), *given)


def _joined(tool: Tool, words: Sequence[str]) -> Iterator[list[str]]:
    """Each option with its value: a long one as one word, a short one as two."""
    rest = iter(words)
    for word in rest:
        if f"{word}=" not in tool.options.split() and f" {word}=" not in tool.command:
            yield [word]
        elif value := next(rest, ""):
            yield [f"{word}={value}"] if word.startswith("--") else [word, value]


def _admits(hook: object, whole: object, file: Path, folder: Path) -> bool:
    path = file.relative_to(folder).as_posix()
    return all(
        _search(_at(each, "files") or "", path) and not _search(_at(each, "exclude") or "^$", path)
        for each in (whole, hook)
    )


def _search(pattern: object, text: str) -> bool:
    """As Black and mypy do, it takes a pattern of several lines for a verbose one."""
    with suppress(re.error):
        return bool(re.search(str(pattern), text, re.VERBOSE * ("\n" in str(pattern).strip())))
    return False


def _matches_glob(patterns: object, path: PurePosixPath) -> bool:
    globs = [each.removeprefix("./").rstrip("/") for each in re.findall(r"[^\s,]+", str(patterns))]
    places = (path, *path.parents[:-1])
    return any(fnmatch(str(at) if "/" in glob else at.name, glob) for glob in globs for at in places)


_EXCLUDES = {
    "black": lambda pattern, path: bool(pattern) and _search(pattern, f"/{path}"),
    "mypy": lambda pattern, path: bool(pattern) and _search(pattern, str(path)),
    "flake8": _matches_glob,
}


def _ignores(listing: Path, file: Path) -> bool:
    from pathspec import GitIgnoreSpec

    with suppress(ValueError):
        spec = GitIgnoreSpec.from_lines(_text(listing).splitlines())
        return spec.match_file(file.relative_to(listing.parent))
    return False


def _names_in(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(each.name for each in folder.iterdir())
    return []


def _text(file: Path) -> str:
    with suppress(UsageError):
        return TextFile(read_bytes(file, MEGABYTE)).text
    return ""


def _parsed(file: Path) -> Any:
    """None if it cannot be read."""
    text = _text(file)
    with suppress(*_UNREADABLE):
        if file.suffix == ".toml":
            return tomllib.loads(text)
        if file.suffix == ".json":
            return json.loads(text)
        if file.suffix == ".yaml":
            import yaml

            with suppress(yaml.YAMLError):
                return yaml.safe_load(text)
            return None
        (parser := configparser.RawConfigParser(strict=False)).read_string(text)
        return {name: dict(section) for name, section in parser.items()}
    return None


def _at(value: Any, keys: str) -> Any:
    for key in keys.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
