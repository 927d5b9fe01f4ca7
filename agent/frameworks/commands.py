"""What a test command would run, by way of the project's Makefile, npm scripts and shell scripts."""

import json
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from ..errors import UsageError
from ..host.shell import Step, steps_of
from ..workspace.copy import Workspace
from .checks import shell_string

DEPTH = 4
"""How many scripts deep a command is followed."""
_MANAGERS = ("npm", "pnpm", "yarn")
_WORKSPACE_RUNNERS = (*_MANAGERS, "turbo", "nx", "lerna", "run-s", "run-p", "npm-run-all", "concurrently")
_SHEBANG = re.compile(r"#! ?\S*/(?:env )?((?:ba)?sh)((?: -\w+)?)\n")
_MAKE_VARIABLE = re.compile(r"\$(?:[({](\w+)[)}]|\$)")


@dataclass(frozen=True)
class Script:
    """What one shell is given to run."""

    text: str
    folder: str | None
    name: str = field(default="", compare=False)
    """In its package.json."""
    shell: str = ""
    """That of a script which is a file."""
    is_exact: bool = field(default=True, compare=False)
    """Otherwise make may leave it out, or fill in more of it."""


class Scripts:
    """Reads what a command would run through make, npm and shell scripts. Nothing is executed."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def text_behind(self, command: str) -> str:
        """All that the command may run, and more."""
        scripts = re.findall(r"[\w./-]+\.sh\b", command)
        texts = map(self._text, ["Makefile", "package.json", *scripts])
        return "\n".join([command, *texts, *map(" ".join, self.steps(command))])

    def steps(self, command: str, folder: str | None = ".", depth: int = 0) -> list[list[str]]:
        """The simple commands in order, as words."""
        steps = []
        for step in steps_of(command, folder):
            called = self.called_by(step) if depth < DEPTH else []
            inner = [words for each in called for words in self.steps(each.text, each.folder, depth + 1)]
            steps += inner or [step.words]
        return steps

    def called_by(self, step: Step) -> list[Script]:
        """In order. None if that cannot be told."""
        program, *arguments = step.words
        if at := shell_string(step.words):
            return [Script(step.words[at], step.folder)]
        if step.folder is None:
            return []
        if program in _MANAGERS:
            names = [word for word in arguments if word not in ("run", "run-script", "-s", "--silent")]
            is_here = len(names) == 1 or names[1:2] == ["--"]
            return self._series(step.folder, names[0]) if is_here else []
        if program in ("make", "$(MAKE)"):
            return self._recipes(step.folder, arguments)
        if program in ("sh", "bash"):
            text = self._text(f"{step.folder}/{arguments[0]}") if arguments else ""
            return [Script(text, step.folder, shell=program)] if text else []
        text = self._text(file := f"{step.folder}/{program}") if "/" in program[1:] else ""
        if (found := _SHEBANG.match(text)) and (self._workspace.root / file).stat().st_mode & 0o100:
            return [Script(text, step.folder, shell=found[1] + found[2])]
        return []

    @staticmethod
    def may_call_more(words: list[str]) -> bool:
        """Whether a step that `steps` could not see into may start the scripts of packages."""
        return any(posixpath.basename(word) in _WORKSPACE_RUNNERS for word in words)

    def of_packages(self) -> Iterator[list[Script]]:
        """Each script of each package.json, between its `pre` and its `post`."""
        for file in self._workspace.files():
            if file.rpartition("/")[2] == "package.json":
                folder = posixpath.dirname(file) or "."
                # The first that has a text is the one that counts for it.
                names = sorted(self.npm_scripts(folder), key=lambda name: name.startswith(("pre", "post")))
                yield from (self._series(folder, name) for name in names)

    @property
    def chooses_npm_shell(self) -> bool:
        files = (self._workspace.root / name for name in (".npmrc", ".yarnrc", "pnpm-workspace.yaml"))
        return any(re.search(rb"(?i)script-?shell", file.read_bytes()) for file in files if file.is_file())

    def _series(self, folder: str, name: str) -> list[Script]:
        scripts = self.npm_scripts(folder)
        names = (f"pre{name}", name, f"post{name}") if name in scripts else ()
        return [Script(scripts[each], folder, each) for each in names if each in scripts]

    def npm_scripts(self, folder: str) -> dict[str, str]:
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            scripts = json.loads(self._text(f"{folder}/package.json"))["scripts"]
            return {
                name: text for name, text in scripts.items() if isinstance(text, str) and "\0" not in text
            }
        return {}

    def _recipes(self, folder: str, arguments: list[str]) -> list[Script]:
        if arguments[:1] == ["-C"] and arguments[1:]:
            folder, arguments = posixpath.normpath(f"{folder}/{arguments[1]}"), arguments[2:]
        makefile = next(
            filter(None, (self._text(f"{folder}/{name}") for name in ("Makefile", "makefile"))), ""
        )
        assigned = re.findall(r"(?m)^(?:export +)?(\w+) *[:?+!]*= *([^#\n]*)", makefile)
        given = {"MAKE": "make"} | dict(word.split("=", 1) for word in arguments if "=" in word)
        counts = Counter(name for name, _ in assigned)
        sure = {
            name: value for name, value in assigned if counts[name] == 1 and name not in os.environ
        } | given
        likely = dict.fromkeys(re.findall(r"\w+", makefile), "") | dict(assigned) | given
        targets = [word for word in arguments if "=" not in word and not word.startswith("-")]
        targets = targets or re.findall(r"(?m)^(\w[\w-]*) *:(?!=)", makefile)[:1]
        is_settled = not re.search(r"(?m)^ *ifn?(?:eq|def)\b|^\.ONESHELL", makefile)
        scripts = []
        for line, is_always_run in (each for target in targets for each in _recipe(makefile, target)):
            text = _expanded(line, likely)
            is_exact = is_settled and is_always_run and "$" not in _expanded(line, sure)
            scripts.append(Script(text.lstrip("@+ \t"), folder, is_exact=is_exact))
        # make carries on when a line that starts with `-` fails.
        return [each for each in dict.fromkeys(scripts) if not each.text.startswith("-")]

    def _text(self, file: str) -> str:
        with suppress(UsageError):
            return self._workspace.read(posixpath.normpath(file))
        return ""


def _recipe(makefile: str, target: str, depth: int = 0) -> Iterator[tuple[str, bool]]:
    """The lines of a target, after those of its prerequisites. One that is a file may be up to date."""
    rule = rf"(?m)^{re.escape(target)} *:(?!=)([^#\n]*).*((?:\n\t(?:.*\\\n)*.*|\n#.*|\n$)*)$"
    is_task = not re.search(r"[./]", target)
    for needs, commands in re.findall(rule, makefile) if depth <= DEPTH else ():
        for need in needs.split():
            yield from ((line, is_task and always) for line, always in _recipe(makefile, need, depth + 1))
        for line in re.findall(r"\n\t((?:.*\\\n)*.*)", commands):
            yield line.replace("\\\n\t", "\\\n"), is_task


def _expanded(line: str, variables: dict[str, str], depth: int = 0) -> str:
    def value(found: re.Match[str]) -> str:
        if found[1] in variables and depth < DEPTH:
            return _expanded(variables[found[1]], variables, depth + 1)
        return found[0] if found[1] else "$"

    return _MAKE_VARIABLE.sub(value, line)
