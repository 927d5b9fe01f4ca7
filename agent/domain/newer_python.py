"""Python that is newer than our interpreter, made readable.

A statement that we cannot parse gets a stand-in on the same lines. That is of the same kind, defines the same
name and mentions the same others. It quotes the statement too, so that any change to it still shows.
"""

import ast
import keyword
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_FILE_NAME = "<debugloop source>"
# An odd escape in the project's code is not ours to report, and `catch_warnings` is not thread-safe.
warnings.filterwarnings("ignore", module=_FILE_NAME)

_PLAIN = r"""'''(?:\\.|[^\\])*?'''|\"\"\"(?:\\.|[^\\])*?\"\"\"|"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'"""
_IN_FIELD = rf"""[^{{}}'"]|{_PLAIN}"""
_FIELD = rf"\{{(?:{_IN_FIELD}|\{{(?:{_IN_FIELD}|\{{(?:{_IN_FIELD})*+\}})*+\}})*+\}}"
_INTERPOLATED = r"(?:(?<=\b[ftFT])|(?<=\b(?i:[ft]r|r[ft])))(?:{})".format(
    "|".join(
        rf"{quote}(?:\{{\{{|{_FIELD}|\\[^{{]|(?!{quote})[^{{{stop}])*+{quote}"
        for quote, stop in (("'''", ""), ('"""', ""), ("'", r"\n"), ('"', r"\n"))
    )
)
STRING = f"{_INTERPOLATED}|{_PLAIN}"
"""From quote to quote, under DOTALL. The fields of an f-string or a t-string may hold any string."""

_TOKEN = re.compile(
    rf"(?P<layout>#[^\n]*|\\\n)|(?P<fields>{_INTERPOLATED})|{_PLAIN}|\w+|:=|[^ \t\f]", re.DOTALL
)
_COMPOUND = re.compile(r"(?:async|def|class|if|elif|else|for|while|with|try|except|finally)\b|case\s+[^\s=:]")
_FRAMES = (
    *("%s", "%s pass", "%s\ndef f(): 0", "if 0: 0\n%s pass", "%s pass\nfinally: 0", "try: 0\n%s pass"),
    *("%s\n case 0: 0", "match 0:\n %s pass"),
)
"""What a statement, or the header of a block, needs around it to be a whole program."""
_NAME = r"[^\W\d]\w*"
_DOTTED = rf"{_NAME}(?:\.{_NAME})*"
_HEADERS = (
    (rf"class\s+{_NAME}", r"\g<0>(%s):"),
    (r"(?:elif|except\s*\*|except|match)(?!\w)", r"\g<0> %s:"),
    (r"case\b", "case _ if %s:"),
    ("", "if %s:"),
)
_STATEMENTS = (
    (r"(?:return|raise|assert|yield|await)\b", r"\g<0> %s"),
    (rf"type\s+({_NAME})|({_DOTTED})\s*(?::[^=]*)?=(?!=)", r"\1\2 = %s"),
    (rf"@?(?!(?:{'|'.join(keyword.kwlist)})\b){_DOTTED}(?=\()|@", r"\g<0>(%s)"),
    ("", "%s"),
)


def compiled(text: str, flags: int = ast.PyCF_ONLY_AST) -> Any:
    """By our own interpreter, as the text is. Raises SyntaxError, and nothing else."""
    try:
        return compile(text, _FILE_NAME, "exec", flags, dont_inherit=True)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError("the code is nested too deeply, or is not text") from error


def with_stand_ins(text: str) -> str:
    """What is wrong in any Python stays so: open brackets, open strings and the indentation."""
    parts, done = [], 0
    for start, stop in unreadable(text):
        parts += [text[done:start], _stand_in(text[start:stop])]
        done = stop
    return "".join([*parts, text[done:]])


def unreadable(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each simple statement and of each header that does not parse."""
    for tokens in () if _parses(text) else _statements(text):
        start, stop = tokens[0].start(), tokens[-1].end()
        if not any(_parses(frame % text[start:stop]) for frame in _FRAMES):
            yield start, stop


def without_fields(text: str) -> str:
    """Each f-string and t-string is emptied and keeps its lines, so that any tokenizer can read it."""
    return _TOKEN.sub(lambda at: '"""%s""" ' % ("\n" * at[0].count("\n")) if at["fields"] else at[0], text)


def _parses(text: str) -> bool:
    with suppress(SyntaxError):
        return bool(compiled(text))
    return False


def _statements(text: str) -> Iterator[list[re.Match[str]]]:
    """The tokens of each simple statement and of each header, up to the first that is never closed."""
    tokens: list[re.Match[str]] = []
    opened = []
    for token in (found for found in _TOKEN.finditer(text) if not found["layout"]):
        word = token[0]
        if word in ("(", "[", "{"):
            opened.append(word)
        elif word in ("'", '"') or (
            word in (")", "]", "}") and (not opened or opened.pop() + word not in "()[]{}")
        ):
            return
        if word != "\n" and (opened or word != ";"):
            tokens.append(token)
        if (
            tokens
            and not opened
            and (word in ("\n", ";") or (word == ":" and _COMPOUND.match(text, tokens[0].start())))
        ):
            yield tokens
            tokens = []


def _stand_in(written: str) -> str:
    if marked := re.match(r"(?!yield|raise)(\w+[ \t]+)(import|from)\b", written):
        return marked[2].ljust(marked.end()) + written[marked.end() :]
    code = re.sub(STRING, _fields_of, written, flags=re.DOTALL)
    code = re.sub(r"#.*", "", code)
    mentioned = [
        ("''." if dot else "") + name
        for dot, name in dict.fromkeys(re.findall(rf"(\.?)\b({_DOTTED})", code))
        if not any(map(keyword.iskeyword, name.split(".")))
    ]
    quoted = repr(" ".join(at[0] for at in _TOKEN.finditer(written) if not at["layout"] and at[0] != "\n"))
    value = "({},{})".format(", ".join([quoted, *mentioned]), "\n" * written.count("\n"))
    is_header = written.endswith(":")
    if is_header and (function := re.match(rf"(?:async\s+)?def\s+{_NAME}", written)):
        return f"{function[0]}({', '.join(_parameters(code))}) -> {value}:"
    forms = ((re.match(start, written), form) for start, form in (_HEADERS if is_header else _STATEMENTS))
    return next(found.expand(form) % value for found, form in forms if found)


def _fields_of(string: re.Match[str]) -> str:
    fields = " ".join(re.findall(r"\{[^{}]*", string[0]))
    return " " + re.sub(r"[^\w.]", " ", fields) + " "


def _parameters(header: str) -> list[str]:
    """The first word of each entry between the parentheses, which may follow a list of type parameters."""
    depth, names, is_first, opener = 0, [], False, ""
    for word in re.findall(r"\w+|[][(){},]", header):
        depth += (word in "([{") - (word in ")]}")
        if depth == 1 and word in "([{":
            opener += word
        elif is_first and word.isidentifier() and opener in ("(", "[("):
            names.append(word)
        is_first = depth == 1 and word in "(,"
    return names
