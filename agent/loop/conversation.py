"""One growing conversation, so that a provider's cache holds and the model reads nothing twice.

A template always renders a request that could stand alone. What the conversation has already said is taken
out of it here, paragraph by paragraph, so a variant's templates need not know of it.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from ..domain.text import clip
from ..host.phrases import say
from ..session.run import Conversation, Turn

REPLY_KEPT = 30_000
SHORT_BLOCK = 120
"""A fenced block that is no longer is given again, where the words around it are new."""

_BLOCK = re.compile(r"(?ms)^(`{3,}+).*?(?:^\1$|\Z)")
_FENCE = re.compile(r"`{3,}")

Section = list[str]
"""The paragraphs from one `## ` heading to the next. A fenced block is never split."""


def next_turn(conversation: Conversation, request: str) -> Turn:
    """What is new in the request, and then its task, which is its last section."""
    earlier = [turn.content for turn in conversation.turns if turn.role == "user"]
    said = {paragraph for text in earlier for section in _sections(text) for paragraph in section}
    said |= {block[0] for text in earlier for block in _BLOCK.finditer(text)}
    *parts, task = _sections(request) or [[]]
    news = [_news(section, said) for section in parts]
    return Turn(role="user", content="\n\n".join(text for section in (*news, task) for text in section))


def add(conversation: Conversation, turn: Turn, reply: str) -> None:
    """Some servers refuse a message that is empty."""
    conversation.turns += [turn, Turn(role="assistant", content=clip(reply.strip(), REPLY_KEPT) or "...")]


def _news(section: Section, said: set[str]) -> Section:
    def unless_said(block: re.Match[str]) -> str:
        return say("as_above") if block[0] in said and len(block[0]) > SHORT_BLOCK else block[0]

    shortened = (_BLOCK.sub(unless_said, paragraph) for paragraph in section if paragraph not in said)
    news = [paragraph for paragraph in shortened if paragraph not in said]
    heading = section[0].partition("\n")[0]
    return [heading, *news] if news and heading.startswith("## ") and not news[0].startswith("## ") else news


def _sections(text: str) -> list[Section]:
    sections: list[Section] = []
    for paragraph in _paragraphs(text):
        if paragraph.startswith("## ") or not sections:
            sections.append([])
        sections[-1].append(paragraph)
    return sections


def _paragraphs(text: str) -> list[str]:
    runs = groupby(_numbered(text.split("\n")), key=lambda line: line[0])
    return ["\n".join(line for _, line in run) for _, run in runs]


def _numbered(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Each line with the number of its paragraph, less the blank ones between."""
    number, fence = 0, ""
    for line in lines:
        if fence:
            fence = "" if _FENCE.fullmatch(line) and line.startswith(fence) else fence
        elif opening := _FENCE.match(line):
            fence = opening[0]
        elif not line.strip():
            number += 1
            continue
        elif line.startswith("## "):
            number += 1
        yield number, line
