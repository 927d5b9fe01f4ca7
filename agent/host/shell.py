"""Reading shell text without running it: the words of a command, and the steps of a script."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..errors import UsageError

COMMAND_LIMIT = 30_000
LINES_IN_COMMAND = 100

WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()<>'"\\])+""", re.DOTALL)
_NESTED = r"""\((?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^()'"\\]|\((?:[^()]|\([^()]*\))*+\))*+\)"""
_EXPANSION = rf"\${_NESTED}|\$\{{[^}}]*\}}|`[^`]*`"
_SCRIPT_WORD = (
    rf"""(?:{_EXPANSION}|={_NESTED}|'[^']*'|"(?:{_EXPANSION}|\\.|[^"\\])*+"|\\.|[^\s;&|()<>'"\\])++"""
)
_TOKEN = re.compile(
    rf"""(?:[ \t\r]|\\\n|\#[^\n]*|\[\[\ .*?\]\]|[<>]{_NESTED})+
    |<<-?\ *(?P<document>(?!<){_SCRIPT_WORD})
    |(?:\d*|&)[<>]+[&|]?\ *{_SCRIPT_WORD}
    |(?P<operator>&&|\|\||\|&|;;|\(\)|[;&|()\n])
    |(?P<word>{_SCRIPT_WORD})""",
    re.DOTALL | re.VERBOSE,
)
_OPEN_QUOTE = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*+"|\\.|(?<!\S)#[^\n]*|[^'"\\])*+['"]""", re.DOTALL)
_OPENING = ("if", "while", "until", "for", "select", "case", "function")
_CLOSING = ("fi", "done", "esac", "}", ")")
_ASSIGNMENT = re.compile(r"\w+\+?=")


def words_of(command: str) -> list[str]:
    """Without quotes and shell operators. A UsageError says if the shell could not read it either."""
    if len(command) > COMMAND_LIMIT or "\0" in command:
        raise UsageError(f"the test command must be text of at most {COMMAND_LIMIT:,} characters")
    try:
        shlex.split(command, comments=True)
        return [unquoted(word) for word in WORD.findall(command)]
    except ValueError as error:
        raise UsageError(f"the test command cannot be read ({str(error).lower()}): {command}") from error


def first_command(lines: Sequence[str]) -> list[str]:
    """The first line, and those that an open quote, a backslash or a here-document joins to it."""
    closing = ""
    for count, line in enumerate(lines[:LINES_IN_COMMAND], 1):
        if closing:
            if line.strip() == closing:
                return list(lines[:count])
        elif not _OPEN_QUOTE.match(text := "\n".join(lines[:count])) and not line.endswith("\\"):
            documents = [token["document"] for token in _TOKEN.finditer(text) if token["document"]]
            if not (closing := documents[-1].strip("'\"\\") if documents else ""):
                return list(lines[:count])
    return list(lines[:1])


def is_simple(command: str) -> bool:
    return not WORD.sub("", command.strip()).strip(" \t") and not re.search(r"`|\$\(", command)


def unquoted(word: str) -> str:
    return "".join(shlex.split(word))


@dataclass
class Step:
    """A simple command of a script: where it stands, and what decides whether it runs."""

    words: list[str]
    """From the program on, without quotes and redirections."""
    start: int
    end: int
    """Of the program's word, in the script."""
    folder: str | None
    """Where it runs; None after a `cd` that only the shell can follow."""
    is_certain: bool
    """It runs unless an earlier step fails: it is in no branch, loop or function."""
    is_asked: bool
    """Its status is the answer to an `if`, a `while` or a `!`."""
    operator: str = ";"
    """That which follows it."""
    spans: list[tuple[int, int]] = field(default_factory=list, repr=False)
    """Of each word after the program's."""
    later: list["Step"] = field(default_factory=list, repr=False)
    """Those that pipes, `&&` and `||` join to it, and the one after them."""


def steps_of(script: str, folder: str | None = ".") -> list[Step]:
    """Up to the first thing that the shell could not read either. Nothing is expanded."""
    steps: list[Step] = []
    blocks: list[tuple[str, str | None]] = []
    current, operator, is_asked, is_pattern = None, ";", False, False
    for token in _tokens(script):
        said = token[0]
        if is_pattern and said != "esac":
            is_pattern = said != ")"
        elif token["operator"]:
            if current and current.words[0] in ("cd", "pushd", "popd"):
                folder = _entered(folder, current)
            if said == "()" and current:
                steps.pop()
            elif steps and said not in ("(", ")") and (current or said != "\n"):
                steps[-1].operator = ";" if said in ("\n", ";;") else said.replace("|&", "|")
            if said == "(":
                blocks.append((said if operator in (";", "\n", "&&") else "branch", folder))
            elif said == ")" and blocks:
                folder = blocks.pop()[1]
            is_asked &= said not in (";", "\n") or any(kind in _OPENING[:3] for kind, _ in blocks[-1:])
            operator = said if current or said not in ("\n", "(") else operator
            current, is_pattern = None, said == ";;"
        elif current:
            current.words.append(_as_meant(said))
            current.spans.append(token.span())
        elif said in _CLOSING:
            is_pattern, blocks = False, blocks[:-1]
        elif said in (*_OPENING, "{"):
            is_plain = said == "{" and operator not in ("||", "()")
            blocks.append(("(" if is_plain else said, folder))
            is_asked, is_pattern = is_asked or said in _OPENING[:3], said == "case"
        elif said in ("then", "do", "else", "elif", "!"):
            is_asked = said in ("elif", "!")
            if blocks and said != "!":
                blocks[-1] = "if" if is_asked else "branch", folder
        elif said not in ("time", "exec") and not _ASSIGNMENT.match(said):
            is_certain = operator != "||" and all(kind == "(" for kind, _ in blocks)
            current = Step([_as_meant(said)], token.start(), token.end(), folder, is_certain, is_asked)
            steps.append(current)
    for step, following in zip(steps[-2::-1], steps[::-1], strict=False):
        step.later = [following, *following.later[:20]] if step.operator != ";" else [following]
    return steps


def _tokens(script: str) -> Iterator[re.Match[str]]:
    place, documents = 0, list[str]()
    while token := _TOKEN.match(script, place):
        place = token.end()
        if token["document"]:
            documents.append(_as_meant(token["document"]))
        elif token["operator"] or token["word"]:
            yield token
        while documents and token[0] == "\n":
            end = re.compile(rf"(?m)^\t*{re.escape(documents.pop(0))}$").search(script, place)
            place = end.end() if end else len(script)


def _entered(folder: str | None, step: Step) -> str | None:
    if (
        folder is None
        or len(step.words) != 2
        or not step.is_certain
        or re.search(r"^[/~-]|[$`*]", step.words[1])
    ):
        return None
    return posixpath.normpath(f"{folder}/{step.words[1]}")


def _as_meant(word: str) -> str:
    """Without its quotes and line continuations. One that cannot be read stays as it is."""
    try:
        return " ".join(shlex.split(word.replace("\\\n", "")))
    except ValueError:
        return word
