"""Reading what linters print."""

import re
from contextlib import suppress
from dataclasses import dataclass

from pydantic import BaseModel, TypeAdapter, ValidationError

_MYPY = re.compile(
    r"^(.+?\.pyi?):(?:(\d+):)?(?:\d+:)* error: (.*?)(?:  \[([\w-]+)\])?$((?:\n\1:\2:(?:\d+:)* note: .*)*)",
    re.MULTILINE,
)
_RUFF = re.compile(
    r"^(.+?\.(?:pyi?|ipynb|toml)):(?:cell \d+:)?(\d+):\d+: (?!error:|note:|warning:|unformatted:)"
    r"([A-Z]+\d+|SyntaxError(?=:)|[a-z][a-z-]+(?=:)):? (?:\[\*\] )?(.*)",
    re.MULTILINE,
)
_RUFF_IN_FULL = re.compile(r"^(\S+ .*)\n *--> (.+:\d+:\d+)$", re.MULTILINE)
_STYLISH_FILE = re.compile(r"^(/.+|\S+\.\w+)\n(?= +\d+:\d)((?:(?: .*|[^/\n].*)\n)+)", re.MULTILINE)
_STYLISH = re.compile(r"^ +(\d+):\d+ +(error|warning) +(.*?)(?: {2,}(\S+))? *$", re.MULTILINE)
_ANNOTATION = re.compile(r"^::(error|warning) title=([^,]+),file=(.+?),line=(\d+).*?::(.*)", re.MULTILINE)
_PLACED = re.compile(
    r"^(vet: )?([^\s:][^:\n]*\.\w+)(?::(\d+)(?::\d+)?|\((\d+),\d+\)): (?!note:)(.+)", re.MULTILINE
)


@dataclass(frozen=True)
class Diagnostic:
    file: str
    line: int
    rule: str
    message: str
    is_fatal: bool = False
    """The file does not parse, so the tool's other rules were not applied to it."""
    is_warning: bool = False

    @property
    def text(self) -> str:
        return " ".join([*self.rule.split(), *self.message.split()])

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.text}"


class _Message(BaseModel):
    ruleId: str | None = None
    severity: int
    message: str
    line: int = 1


class _Linted(BaseModel):
    filePath: str
    messages: list[_Message]


def of_mypy(output: str) -> list[Diagnostic]:
    return [
        Diagnostic(
            file, int(line or 1), rule or "error", said + re.sub(r".*: note: ", "", notes), rule == "syntax"
        )
        for file, line, said, rule, notes in _MYPY.findall(output)
    ]


def of_ruff(output: str) -> list[Diagnostic]:
    """In the concise format, which is flake8's too, or in full."""
    return [
        Diagnostic(file, int(line), rule, said, rule in ("SyntaxError", "invalid-syntax", "E999"))
        for file, line, rule, said in _RUFF.findall(_RUFF_IN_FULL.sub(r"\2: \1", output))
    ]


def of_eslint(output: str) -> list[Diagnostic]:
    """In the default format, or as JSON. A warning of no rule only says that the file was left out."""
    return [
        Diagnostic(
            file,
            said.line,
            said.ruleId or "error",
            said.message,
            said.message.startswith("Parsing"),
            is_warning=said.severity < 2,
        )
        for file, said in _eslint_messages(output)
        if not (said.severity < 2 and said.message.startswith("File ignored"))
    ]


def _eslint_messages(output: str) -> list[tuple[str, _Message]]:
    for line in re.findall(r"(?m)^\[\{.*", output):
        with suppress(ValidationError):
            files = TypeAdapter(list[_Linted]).validate_json(line)
            return [(file.filePath, message) for file in files for message in file.messages]
    return [
        (file, _Message(ruleId=rule, severity=1 + (level == "error"), message=said, line=int(line) or 1))
        for file, listed in _STYLISH_FILE.findall(output)
        for line, level, said, rule in _STYLISH.findall(listed)
    ]


def of_annotations(output: str) -> list[Diagnostic]:
    """In the format of GitHub Actions."""
    return [
        Diagnostic(file, int(line), rule, said, rule == "parse", is_warning=level == "warning")
        for level, rule, file, line, said in _ANNOTATION.findall(output)
    ]


def of_any(output: str) -> list[Diagnostic]:
    """In one of the formats above, or as a compiler would print them."""
    placed = _PLACED.findall(_RUFF_IN_FULL.sub(r"\2: \1", output))
    return [
        *(
            Diagnostic(file, int(line or other), "", said, bool(stop))
            for stop, file, line, other, said in placed
        ),
        *of_eslint(output),
        *of_annotations(output),
    ]
