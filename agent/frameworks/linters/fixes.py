"""The steps of a test command whose tool can fix what it objects to, each with the command that does so."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatch

from ...host.settings import OFF, Settings
from ...host.shell import Step, steps_of
from ...workspace.copy import Workspace
from ..checks import starts_tool
from ..commands import DEPTH, Script, Scripts
from .table import TOOLS, Tool

_SUBSTITUTION = re.compile(r"[$<]\(((?:[^()]|\([^()]*\))*)\)|`([^`]*)`")
_ASSIGNMENT = re.compile(r"""(?m)^[ \t]*(?:export )?(\w+=(?:"[^"`(\n]*"|'[^'\n]*'|[^\s"'`(;&|]*))[ \t]*$""")


@dataclass(frozen=True)
class FixableCheck:
    """The fix keeps the check's own files and options, so it changes only what the check objects to."""

    tool: Tool
    folder: str
    check: str
    fix: str
    layout: str
    """The fix that changes nothing but spacing and the order of imports; empty if there is none."""
    variables: str
    """A script that sets what the step's own script does. A step that needs another variable fails."""


def fixable_checks(workspace: Workspace, command: str, settings: Settings) -> list[FixableCheck]:
    """Linters come first, since their fixes may need formatting."""
    is_off = {"format": settings.format_cmd == OFF, "lint": settings.lint_cmd == OFF}
    found = dict.fromkeys(_checks_in(Scripts(workspace), Script(command, "."), 0))
    return sorted(
        (each for each in found if not is_off[each.tool.kind]),
        key=lambda each: (each.tool.kind == "format", TOOLS.index(each.tool)),
    )


def _checks_in(scripts: Scripts, script: Script, depth: int) -> Iterator[FixableCheck]:
    text = script.text.replace("$(shell ", "$(")
    steps = steps_of(text, script.folder)
    inner = []
    for step in steps:
        inner += (called := _called_by(scripts, step))
        for tool in TOOLS if step.folder and not called else ():
            if tool.fix is not None and starts_tool(tool, step.words):
                yield _fixable(tool, text, step, steps)
    for found in _SUBSTITUTION.finditer(text):
        folder = next((step.folder for step in steps if step.start > found.start()), script.folder)
        around = (step for step in steps if step.start <= found.start() < _end(step))
        inner.append(Script(found[1] or found[2] or "", next((step.folder for step in around), folder)))
    for each in inner if depth < DEPTH else ():
        yield from _checks_in(scripts, each, depth + 1)


def _called_by(scripts: Scripts, step: Step) -> list[Script]:
    """With the arguments that npm passes on, and the scripts that a runner of workspaces is asked for."""
    words = step.words
    if called := scripts.called_by(step):
        passed_on = shlex.join(words[words.index("--") + 1 :]) if "--" in words else ""
        return [
            replace(each, text=f"{each.text} {passed_on}") if passed_on and each.name in words else each
            for each in called
        ]
    everyones = (
        (each for series in scripts.of_packages() for each in series) if scripts.may_call_more(words) else ()
    )
    return [each for each in everyones if any(fnmatch(each.name, word) for word in words[1:])]


def _fixable(tool: Tool, text: str, step: Step, steps: list[Step]) -> FixableCheck:
    first = steps.index(step)
    while first and steps[first - 1].operator == "|":  # It may be fed the names of its files.
        first -= 1
    feeding = text[steps[first].start : step.start]
    typed = [text[start:end] for start, end in [(step.start, step.end), *step.spans]]
    words = [tool.modes.get(word, as_typed) for word, as_typed in zip(step.words, typed, strict=True)]
    at = starts_tool(tool, step.words).stop
    at += words[at : at + 1] == ["--"] and step.words[0] == "npm"

    def with_options(*options: str | None) -> str:
        return feeding + " ".join(filter(None, [*words[:at], *options, *words[at:]]))

    fix = with_options(tool.fix)
    return FixableCheck(
        tool,
        step.folder or ".",
        feeding + " ".join(typed),
        fix,
        fix if tool.kind == "format" else tool.layout and with_options(tool.fix, tool.layout),
        "\n".join([*_ASSIGNMENT.findall(text[: step.start]), "set -u"]),
    )


def _end(step: Step) -> int:
    return step.spans[-1][1] if step.spans else step.end
