"""A file's text told apart into code, strings and comments, in any language and whether or not it parses."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate

from ..domain.lines import join_lines
from ..languages.outline import IDENTIFIER, Outline, Unit
from ..languages.registry import language_of

_LINE_LIMIT = 2_000
_TRIPLE = r"'''(?:\\.|[^\\])*?'''|" + r'"""(?:\\.|[^\\])*?"""'
_DOUBLE, _SINGLE = r'"(?:\\.|[^"\\\n])*"', r"'(?:\\.|[^'\\\n])*'"
_SLASHES = r"//[^\n]*|/\*.*?\*/|<!--.*?-->"


def _lexer(comment: str, string: str) -> re.Pattern[str]:
    return re.compile(f"(?P<comment>{comment})|{string}", re.DOTALL | re.MULTILINE)


_LEXERS = {
    (".py", ".pyi", ".pyx"): _lexer(
        rf"#[^\n]*|^[ \t]*r?(?:{_TRIPLE})(?=[ \t]*$)", f"{_TRIPLE}|{_DOUBLE}|{_SINGLE}"
    ),
    (".sh", ".rb"): _lexer(r"(?<!\S)#[^\n]*", f"{_DOUBLE}|{_SINGLE}"),
    # A single quote may also begin a lifetime.
    (".rs",): _lexer(_SLASHES, r'"(?:\\.|[^"\\])*"|' + r"'(?:\\.|[^'\\])'"),
}
_LIKE_C = _lexer(rf"(?<!\\)(?:{_SLASHES})", rf"{_TRIPLE}|{_DOUBLE}|{_SINGLE}|`(?:\\.|[^`\\])*`")
_OTHER_TEXT = _lexer(rf"(?<!\S)(?:(?:#|--\s)[^\n]*|{_SLASHES})", _DOUBLE)

_FILLER = """pass return else from None null nil undefined void True False true false raise throw new Error
    NotImplemented NotImplementedError NotImplementedException UnsupportedOperationException todo
    RuntimeError Exception unimplemented unreachable panic Default default Ok String Vec vec Array Object _"""
_NO_STATEMENT = re.compile(
    r"(?:import|from|(?:pub )?use|using|package)\s|@|#!?\[|#\s*include\b|(?:const|let|var)\b.*=\s*require\("
)
_HEAD = re.compile(r"^.*?(?:=>|\)[^(){]*\{|\)[^()]*?:)")
_INTERPOLATES = re.compile(r"""\b(?:r?f|fr)["'].*\{|\$\{|\$".*\{""")


class LexedFile:
    """Each view has the length and the lines of the text, with blanks for what it leaves out."""

    def __init__(self, path: str, lines: Sequence[str]) -> None:
        self.path, self.lines = path, [line[:_LINE_LIMIT] for line in lines]
        self.text = join_lines(self.lines)

    @cached_property
    def code(self) -> str:
        """Without comments and docstrings."""
        return self._lexer.sub(lambda found: _blank(found[0]) if found["comment"] else found[0], self.text)

    @cached_property
    def bare(self) -> str:
        """Also without what is inside strings."""

        def emptied(found: re.Match[str]) -> str:
            text = found[0]
            return _blank(text) if found["comment"] else text[0] + _blank(text[1:-1]) + text[-1]

        return self._lexer.sub(emptied, self.text)

    @cached_property
    def comments(self) -> dict[int, str]:
        """By line, with their signs. A docstring is one."""
        found: dict[int, str] = {}
        for comment in self._lexer.finditer(self.text):
            lines = (comment["comment"] or "").split("\n")
            for number, line in enumerate(lines, self.line_at(comment.start())):
                if line.strip():
                    found[number] = f"{found.get(number, '')} {line}".strip()
        return found

    @cached_property
    def statements(self) -> dict[int, str]:
        """The lines that do something, by number: no import, decorator or stub."""
        found = {}
        lines = zip(self.code.split("\n"), self.bare.split("\n"), strict=True)
        for number, (code, bare) in enumerate(lines, 1):
            names = set(IDENTIFIER.findall(code if _INTERPOLATES.search(code) else bare))
            if names.difference(_FILLER.split()) and not _NO_STATEMENT.match(bare.strip()):
                found[number] = " ".join(code.split())
        return found

    @cached_property
    def outline(self) -> Outline:
        return language_of(self.path).outline(self.path, self.text)

    @cached_property
    def functions(self) -> list[Unit]:
        return [unit for unit in self.outline.units if unit.kind == "function"]

    def head_of(self, unit: Unit) -> int:
        """The line that names it."""
        named = (at for at in unit.lines if unit.short_name in IDENTIFIER.findall(self.code_line(at)))
        return next(named, unit.start)

    def body_of(self, function: Unit) -> list[str]:
        """Its statements. A function of one line has its body after its parameters."""
        head = self.head_of(function)
        if head == function.end:
            body = _HEAD.sub("", self.code_line(head), count=1)
            return list(LexedFile(self.path, [body]).statements.values())
        lines = self.bare[self._starts[head - 1] : self._starts[function.end]].split("\n")
        depths = accumulate(line.count("(") - line.count(")") for line in lines)
        head += next((at for at, depth in enumerate(depths) if depth <= 0 or "{" in lines[at]), 0)
        return [self.statements[at] for at in range(head + 1, function.end + 1) if at in self.statements]

    def find(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        """The matches that begin in code. They may go on into a string."""
        return (found for found in pattern.finditer(self.code) if self.bare[found.start()] == found[0][0])

    def line_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def line(self, number: int) -> str:
        return self.lines[number - 1].strip() if 0 < number <= len(self.lines) else ""

    def code_line(self, number: int) -> str:
        return self.code[self._starts[number - 1] : self._starts[min(number, len(self.lines))]].strip()

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.lines)]

    @property
    def _lexer(self) -> re.Pattern[str]:
        usual = _LIKE_C if language_of(self.path).is_source else _OTHER_TEXT
        return next((each for suffixes, each in _LEXERS.items() if self.path.endswith(suffixes)), usual)


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)
