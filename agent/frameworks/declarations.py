"""What a project says it needs: the packages in its lists, and the commands in its scripts."""

import json
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress

from ..domain.errors import UsageError
from ..workspace.copy import Workspace

_FILES = re.compile(
    r"(?:[^/]+/)?(?:[^/]*requirements[^/]*|requirements/.+)\.(?:txt|in)"
    r"|setup\.(?:cfg|py)|\.?(?:pyproject|pytest|tox)\.(?:toml|ini)|Pipfile|package\.json"
)
_LIST = re.compile(r"dependenc|^deps$|^require[sd]|^(?:dev-)?packages$", re.IGNORECASE)
_NAME = re.compile(r"@?\w[\w./-]*")
# At the start of a line, after a key or a tox factor, or in quotes.
_REQUIREMENT = re.compile(r"""(?m)(?:^[ \t]*|[=:] +|\w=|["'])(\w[\w.-]*)(?=[ \t]*(?:$|["'\[<>=~!;@\\]))""")
_OPERATORS = ";&|\n"
_SCRIPT_DEPTH = 4
_UNKNOWN_STEP = ["eval"]
# With any of these, the text of a recipe does not settle what make runs, or where it looks for it.
_OPAQUE_MAKEFILE = re.compile(r"(?m)PATH|SHELL|\.IGNORE|^ *(?:-?include|ifn?(?:eq|def))\b")


def declared_packages(workspace: Workspace) -> set[str]:
    """Normalized names. Where a file has no strict form, other words of it may be among them."""
    names: list[str] = []
    for file in filter(_FILES.fullmatch, workspace.files()):
        with suppress(UsageError, ValueError, RecursionError):
            text = workspace.read(file)
            if file.endswith((".toml", ".json", "Pipfile")):
                names += _listed(json.loads(text) if file.endswith(".json") else tomllib.loads(text))
            else:
                text = re.sub(r"(?m)(?:^|[ \t])#.*", "", text)
                names += _REQUIREMENT.findall(text)
                names += _NAME.findall(" ".join(re.findall(r"(?m)^required_plugins(.*)", text)))
    return set(map(normalized, names))


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class Scripts:
    """Reads what a command would run through make, npm and shell scripts. Nothing is executed."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def text_behind(self, command: str) -> str:
        scripts = re.findall(r"[\w./-]+\.sh\b", command)
        return "\n".join([command, *map(self._text, ["Makefile", "package.json", *scripts])])

    def steps(self, command: str, depth: int = 0) -> list[list[str]]:
        """The simple commands in order, as words. `eval` stands for whatever cannot be read."""
        steps = []
        for words in _split(command):
            script = self._script(words) if depth < _SCRIPT_DEPTH else ""
            steps += self.steps(script, depth + 1) if script else [words]
        return steps

    def _script(self, words: list[str]) -> str:
        match words:
            case ["make", *targets] if not _OPAQUE_MAKEFILE.search(makefile := self._text("Makefile")):
                return "\n".join(_recipe(makefile, target) for target in targets if target != "-s")
            case ["npm", "test" as name] | ["npm", "run", name]:
                with suppress(ValueError, LookupError, TypeError):
                    scripts = json.loads(self._text("package.json"))["scripts"]
                    return "\n".join([scripts[at] for at in (f"pre{name}", name) if at in scripts])
            case ["sh" | "bash", file] | [file] if file.endswith(".sh"):
                return self._text(file)
        return ""

    def _text(self, file: str) -> str:
        with suppress(UsageError):
            return self._workspace.read(file.removeprefix("./"))
        return ""


def _recipe(makefile: str, target: str, depth: int = 0) -> str:
    """The commands of a target, after those of its prerequisites."""
    rules = re.findall(rf"(?m)^{re.escape(target)} *:([\w \t./-]*)(?:#.*)?((?:\n\t.*|\n#.*|\n$)*)$", makefile)
    # A target that is a file may be up to date, and its tools are then not needed.
    if len(rules) != 1 or depth > _SCRIPT_DEPTH or re.search(r"[./]", target):
        return _UNKNOWN_STEP[0]
    needs, commands = rules[0]
    for name, value in dict(re.findall(r"(?m)^(\w+) *:?= *([^#\n]*)", makefile)).items():
        commands = commands.replace(f"$({name})", value)
    # make carries on when a line that starts with `-` fails.
    commands = re.sub(r"(?m)^\t(?:@?-(?:.*\\\n)*.*|@)", "", commands)
    return "\n".join([*(_recipe(makefile, need, depth + 1) for need in needs.split()), commands])


def _split(command: str) -> list[list[str]]:
    """The simple commands of a chain, without their variables, up to a line that the shell must decide."""
    command = re.sub(r"(?m)\d?>&\d|\\\n|(?:^|[ \t])#[^'\"\n]*$|^[ \t]*#.*", " ", command)
    plain, *rest = re.split(
        r"(?m)^.*(?:\|\||[`(){}]|<<|\b(?:if|for|while|until|case)\s)", command, maxsplit=1
    )
    lexer = shlex.shlex(plain, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    steps: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word and not word.strip(_OPERATORS):
                steps.append([])
            elif steps[-1] or not re.match(r"(?!\w*PATH=)\w+=", word):
                steps[-1].append(word)
    except ValueError:
        return [_UNKNOWN_STEP]
    return list(filter(None, steps)) + [_UNKNOWN_STEP] * len(rest)


def _listed(value: object, in_list: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            # A key is a package where its value is a version, and a group's name where that is a list.
            if in_list and not isinstance(inner, list):
                yield key
            else:
                yield from _listed(inner, in_list or bool(_LIST.search(key)))
    elif isinstance(value, list):
        for inner in value:
            yield from _listed(inner, in_list)
    elif in_list and isinstance(value, str):
        yield from _NAME.findall(value)[:1]
