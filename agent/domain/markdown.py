"""Putting text from users, tests and models into GitHub's Markdown so that it stays text."""

import re
from collections.abc import Iterable

from .text import clip, printable

SIZE_LIMIT = 60_000
"""GitHub refuses a description of more than 65,536 characters."""
_CUT_SHORT = "Some details were left out for length. The HTML report has them all."
_SPAN = r"(?<!`)(?P<ticks>`+)(?!`)(?P<code>.{1,500}?)(?<!`)(?P=ticks)(?!`)"
_BRACKETED = r"\[(?:[^\[\]`]|\[[^\[\]`]{0,60}\]){0,60}\]|(?<=\w)\((?:[^()`]|\([^()`]{0,60}\)){0,60}\)"
_TAG = r"</?[A-Za-z][^<>`]{0,60}(?<! )>"
_GAP = re.compile(r"\s+")
_SPANS = re.compile(_SPAN)
_WORD = re.compile(rf"(?:{_SPAN}|{_BRACKETED}|{_TAG}|\S)+")
_PUNCTUATED = re.compile(r"""(\((?![^()]*\).*\w)|"(?=.*"\W*$)|'(?=.*'\W*$))?(.+?)([.,;:?]*)""")
_OPERATOR = re.compile(r"[-+*/<>=!&%]+")
_MARKUP = re.compile(
    r"""(?ix) [\\`*\[\]<~$] | (?<![^\W_])_ | _(?![^\W_]) | &\#?\w+; | \{[-+]
    # The forges make links, mentions and emoji of these whatever is escaped, but never within code.
    | @\S | \#\d | (?<!\w)[!&][\d"] | (?<!\w)%[\w"] | \w!\d | \bgh-\d | :// | www\. | (?<![\w:]):[\w+-]+:"""
)
# GitLab takes a line that begins with a slash for a command.
_OPENS_BLOCK = re.compile(r"[-+=/>#|]|\d+[.)]$|[*_]+$|<|:::")
# GitHub's parser takes a longer run for no code span, or lets a shorter one close a fence.
_LONG_RUN = re.compile("`{20,}")


def inline(text: str, limit: int = 2000) -> str:
    """One line that is safe in a paragraph, a heading or a list item.

    Nothing is escaped, since the source is read too. Code spans stay, and a word that would be taken for
    markup becomes one.
    """
    words = _WORD.finditer(" ".join(clip(printable(text), limit).split()))
    return " ".join(_word(word[0], is_first=not word.start()) for word in words)


def cell(text: str, limit: int = 2000) -> str:
    """Like `inline`, for a table."""
    return inline(text, limit).replace("|", r"\|")


def code(text: str, limit: int = 2000) -> str:
    """A code span on one line, with its spaces. In a table's cell, each `|` needs a backslash as well."""
    text = _GAP.sub(lambda gap: " " if gap[0].strip(" ") else gap[0], _fit(text, limit).strip())
    ticks, gap = backticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{gap}{text}{gap}{ticks}" if text else ""


def fenced(text: str, language: str = "", limit: int = 20_000) -> str:
    text = _fit(text, limit).rstrip("\n")
    ticks = backticks(text)
    return f"{ticks}{language}\n{text}\n{ticks}"


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def folded(title: str, *blocks: str) -> str:
    body = "\n\n".join(filter(None, blocks))
    return body and f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def within_limit(wanted: Iterable[str]) -> str:
    blocks: list[str] = []
    room, cut_short = SIZE_LIMIT, False
    for block in filter(None, wanted):
        if len(block) < room:
            blocks.append(block)
            room -= len(block) + 2
        else:
            cut_short = True
    return "\n\n".join([*blocks, _CUT_SHORT] if cut_short else blocks) + "\n"


def _fit(text: str, limit: int) -> str:
    return _LONG_RUN.sub("`" * 20, clip(printable(text), limit))


def _word(word: str, is_first: bool) -> str:
    if is_first and _OPENS_BLOCK.match(word):
        return code(_SPANS.sub(r"\g<code>", word)) or code(word)
    if _OPERATOR.fullmatch(word) and not re.match("<[!/]", word):
        return word
    if not _MARKUP.search(_SPANS.sub(" ", word)) and all(
        each["code"].strip() for each in _SPANS.finditer(word)
    ):
        return _SPANS.sub(lambda span: code(span["code"]), word)
    parts = _PUNCTUATED.fullmatch(word)
    assert parts
    opening, core, closing = parts[1] or "", parts[2], parts[3]
    if len(core) > 1 and (core.count(")") > core.count("(") if core[-1] == ")" else core[-1] == opening):
        core, closing = core[:-1], core[-1] + closing
    return opening + (code(_SPANS.sub(r"\g<code>", core)) or code(core)) + closing


def backticks(text: str, least: int = 3) -> str:
    """A run of them that nothing in the text can close."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
