"""Reading a model's reply: which edits it holds, and what it says around them."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from .textfile import split_lines

REPLY_LIMIT = 200_000
REPLY_LINE_LIMIT = 3_000
EDIT_LIMIT = 30
BLOCK_FORM = (
    "the file's path on a line of its own, then `<<<<<<< SEARCH`, the lines as they are now, `=======`, "
    "the new lines, and `>>>>>>> REPLACE`"
)
_SEARCH = re.compile(r"\s*<{4,9} ?SEARCH\b[>:]?(.*)")
_DIVIDER = re.compile(r"\s*={4,9}\s*")
_REPLACE = re.compile(r"\s*>{4,9} ?REPLACE\b.*")
_FENCE = re.compile(r"(\s*)(`{3,}|~{3,})([^`]*)")
_HANDOVER = re.compile(r"[\s#>*`-]*HAND[ -]?OVER[*`]*(?::[*`]*(.*)|\s*)", re.IGNORECASE)
_STEP = re.compile(r"[\s#*`\[(]*STEP ([12]) OF 2\b[\s*`\]):.,-]*", re.IGNORECASE)
_LABEL = re.compile(r"(?:<!--|[\s#>*/-]*\s|[#*]+|\d+\.\s)?\s*(?:(?:file ?(?:name|path)?|path)\**:)?", re.I)
_POSITION = re.compile(r"(?:,? \(?lines? [\d-]+\)?|:[\d-]+|\(\))$")
_FILE_NAME = re.compile(r"[^\s`=(),;]*(?:\.[A-Za-z]\w{0,15}|/\w+)")
_QUOTED = re.compile(r"`([^`]{1,300})`")


class EditRefusedError(Exception):
    """Nothing was changed. The message says why, and tells the model how to do better."""


class Heading(NamedTuple):
    """A line that may name a file, as in `src/cart.py` or `src/cart.py::Cart.total`."""

    path: str
    function: str = ""
    certain: bool = False
    """False for what may be prose, and counts only if there is such a file."""


@dataclass
class Block:
    headings: list[Heading]
    """The lines since the previous edit that may name its file, nearest first."""
    search: list[str]
    replace: list[str]


@dataclass
class Snippet:
    """Fenced code."""

    headings: list[Heading]
    lines: list[str]
    language: str = ""


@dataclass
class Reply:
    edits: list[Block | Snippet] = field(default_factory=list)
    description: str = ""
    handover: str | None = None
    first_of_two: bool = False


def parse_reply(text: str) -> Reply:
    """Raises EditRefusedError if the reply is too large, cut off or malformed."""
    if len(text) > REPLY_LIMIT:
        raise EditRefusedError(
            f"The reply is over {REPLY_LIMIT:,} characters. Give only the lines to change."
        )
    if re.search("[\0\ud800-\udfff]", text):
        raise EditRefusedError("The reply holds characters that are not text. Write them as escapes.")
    lines = split_lines(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    if len(lines) > REPLY_LINE_LIMIT:
        raise EditRefusedError(f"The reply is over {REPLY_LINE_LIMIT:,} lines. Give only those to change.")
    return _Reader(lines).read()


class _Reader:
    def __init__(self, lines: list[str]) -> None:
        self.lines, self.at = lines, 0
        self.reply = Reply()
        self.prose: list[str] = []
        self.fence = ""
        """Opened around SEARCH blocks, where it means nothing."""

    def read(self) -> Reply:
        while self.at < len(self.lines):
            line = self.lines[self.at]
            self.at += 1
            if marker := _SEARCH.match(line):
                self._add(self._block(marker[1]))
            elif fence := _FENCE.fullmatch(line):
                self._fenced(*fence.groups())
            elif _REPLACE.match(line):
                raise EditRefusedError(f"A block lacks its `<<<<<<< SEARCH` line. Give {BLOCK_FORM}.")
            elif (handover := _HANDOVER.fullmatch(line)) and self.reply.handover is None:
                rest = (line for line in self.lines[self.at :] if not _FENCE.fullmatch(line))
                self.reply.handover = "\n".join([handover[1] or "", *rest]).strip().strip("`")
            else:
                step = _STEP.match(line) or re.search(r"\(?STEP (1) OF 2\b\)?", line)
                self.reply.first_of_two |= bool(step and step[1] == "1")
                self.prose.append(line.replace(step[0], "") if step else line)
        if not self.reply.edits and self.reply.handover is None:
            self._unfenced()
        return self.reply

    def _add(self, edit: Block | Snippet) -> None:
        if not self.reply.edits:
            said = (line for line in self.prose if not any(found.certain for found in _headings([line])))
            self.reply.description = "\n".join(said).strip()
        if len(self.reply.edits) == EDIT_LIMIT:
            raise EditRefusedError(f"The reply has over {EDIT_LIMIT} blocks. Give only the smallest change.")
        self.reply.edits.append(edit)
        self.prose = []

    def _block(self, label: str) -> Block:
        body: list[str] = []
        for line in self.lines[self.at :]:
            self.at += 1
            if _REPLACE.match(line):
                divider = _divider_in(body)
                return Block(_headings([*self.prose, label]), body[:divider], body[divider + 1 :])
            if _SEARCH.match(line):
                break
            body.append(line)
        raise EditRefusedError("A block is cut off: it lacks `>>>>>>> REPLACE`. Send it again, complete.")

    def _fenced(self, indent: str, fence: str, label: str) -> None:
        if self.fence and not label.strip():
            self.fence = ""
            return
        for end in range(self.at, len(self.lines)):
            line = self.lines[end]
            if _SEARCH.match(line) or _REPLACE.match(line) or (end == self.at and line[:9] == "HANDOVER:"):
                self.fence = fence
                self.prose.append(_file_in(label))
                return
            closing = _FENCE.fullmatch(line)
            if closing and closing[2].startswith(fence) and len(closing[1]) < len(indent) + 4:
                self._snippet(self.lines[self.at : end], label)
                self.at = end + 1
                return
        if any(line.strip() for line in self.lines[self.at :]) and self.reply.handover is None:
            raise EditRefusedError(
                "The code block is cut off: it is never closed. Send a shorter, whole one."
            )

    def _snippet(self, body: list[str], label: str) -> None:
        named = [found for found in _headings(body[:1]) if found.certain]
        if named and not any(line.strip() for line in body[1:]):
            self.prose += body
            return
        # A comment that names the file is often made up, so it counts only if the file exists.
        inside = [found._replace(certain=not body[0].lstrip().startswith("#")) for found in named]
        headings = inside + _headings([*self.prose, _file_in(label)])
        language = re.split(r"[\s:]", label.strip().lower())[0]
        self._add(Snippet(headings, body[bool(named) :], "python" if language.endswith(".py") else language))

    def _unfenced(self) -> None:
        lines = self.prose
        starts = (at for at, line in enumerate(lines) if re.match(r"\s*(def|async def) \w+\(|@\w", line))
        if (start := next(starts, None)) is not None:
            while start and re.match(r"(import|from|class) \w|\s*$", lines[start - 1]):
                start -= 1
            self.prose = lines[:start]
            self._add(Snippet(_headings(self.prose), lines[start:]))


def _divider_in(body: list[str]) -> int:
    found = [at for at, line in enumerate(body) if _DIVIDER.fullmatch(line)]
    if len(found) > 1:
        found = [at for at in found if body[at].rstrip() == "======="] or found
    if len(found) != 1:
        raise EditRefusedError(
            f"A block has {len(found)} `=======` lines. It needs exactly one, between the old lines and the "
            "new; quote no such line from the file."
        )
    return found[0]


def _file_in(label: str) -> str:
    """The path in a fence's label, as in ```python:cart.py or ```python title="cart.py"."""
    last = re.split(r"[\s=]|(?<!:):(?!:)", label.strip())[-1].strip("\"'")
    return last if "." in last else ""


def _headings(prose: list[str]) -> list[Heading]:
    headings = []
    for line in reversed([line for line in prose if 0 < len(line.strip()) <= 500][-5:]):
        label = _LABEL.match(line)
        whole = _heading(line[label.end() if label else 0 :].removesuffix("-->"))
        headings.append(whole)
        quoted = {_heading(text)._replace(certain=False) for text in _QUOTED.findall(line)}
        if not whole.certain and len(files := [at for at in quoted if _FILE_NAME.fullmatch(at.path)]) == 1:
            headings += files
    return [heading for heading in headings if heading.path]


def _heading(text: str) -> Heading:
    decoration = " \t`*\"':"
    text = _POSITION.sub("", text.strip(decoration)).strip(decoration)
    path, _, function = text.partition("::")
    path = path.strip(decoration).replace("\\", "/")
    return Heading(path, function.replace("::", ".").strip(), certain=bool(_FILE_NAME.fullmatch(path)))
