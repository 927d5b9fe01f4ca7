"""Reading a model's reply: which edits it holds, and what it says around them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..domain.change import EDIT_LIMIT, Heading, Snippet
from ..domain.conflicts import MARKER
from ..domain.lines import is_comment, split_lines
from ..host.refusal import EditRefusedError
from ..host.shell import LINES_IN_COMMAND, first_command
from ..languages.registry import LANGUAGES, language_of

REPLY_LIMIT = 200_000
REPLY_LINE_LIMIT = 3_000
PLAN_EDIT_LIMIT = 300
COMMANDS_PER_REPLY = 5
COMMAND_LIMIT = 4_000
_SEARCH = re.compile(r"\s*<{4,9} ?SEARCH\b[>:]?(.*)")
_DIVIDER = re.compile(r"\s*={4,9}\s*")
_REPLACE = re.compile(r"\s*>{4,9} ?REPLACE\b.*")
_FENCE = re.compile(r"(\s*)(`{3,}|~{3,})([^`]*)")
_HANDOVER = re.compile(r"[\s#>*`-]*HAND[ -]?OVER[*`]*(?::[*`]*(.*)|\s*)", re.IGNORECASE)
_PLAN = re.compile(r"[\s#>*`]*PLAN[*`]*:[*`]*(.*)")
_DELETE = re.compile(r"[\s*`-]*DELETE[*`]*:? +`?([^\s`][^`]*?)[\s*`]*")
_RENAME = re.compile(r"[\s*`-]*RENAME[*`]*:? +`?([^`]+?)`? *(?:->|\u2192) *`?([^`]+?)[\s*`]*")
RUN_LINE = re.compile(r"(?m)^[ \t>*`-]*RUN[*`]*:?[*`]* +(?=[^\s=])")
_LABEL = re.compile(r"(?:<!--|[\s#>*/-]*\s|[#*]+|\d+\.\s)?\s*(?:(?:file ?(?:name|path)?|path)\**:)?", re.I)
_POSITION = re.compile(r"(?:,? \(?lines? [\d-]+\)?|:[\d-]+|\(\))$")
_FILE_NAME = re.compile(r"[^\s`=(),;]*(?:\.[A-Za-z]\w{0,15}|/\w+)")
_OPENINGS = ("HANDOVER:", "PLAN:")
_OTHER_FILE = re.compile(r"[^/].*(?:/.*\.\w+|\.(?:json|ya?ml|toml|ini|cfg|xml|txt|md|csv|sql|html|css))")
_QUOTED = re.compile(r"`([^`]{1,300})`")


@dataclass
class Block:
    headings: list[Heading]
    """The lines since the previous edit that may name its file, nearest first."""
    search: list[str]
    replace: list[str]


@dataclass
class ParsedReply:
    edits: list[Block | Snippet] = field(default_factory=list)
    description: str = ""
    handover: str | None = None
    plan: str | None = None
    moves: dict[str, str | None] = field(default_factory=dict)
    """The new names of files; None for one that is deleted."""
    commands: list[str] = field(default_factory=list)


def parse_reply(text: str, is_file: Callable[[str], bool] = lambda _: False) -> ParsedReply:
    """Raises EditRefusedError if the reply is too large, cut off or malformed."""
    if len(text) > REPLY_LIMIT:
        raise EditRefusedError("reply_too_long", reply_limit=f"{REPLY_LIMIT:,}")
    if re.search("[\0\ud800-\udfff]", text):
        raise EditRefusedError("reply_not_text")
    lines = split_lines(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    if len(lines) > REPLY_LINE_LIMIT:
        raise EditRefusedError("reply_too_many_lines", reply_line_limit=f"{REPLY_LINE_LIMIT:,}")
    return _Reader(lines, is_file).read()


def command_in(lines: Sequence[str]) -> tuple[str, int]:
    """The command that begins these lines, without Markdown around it, and how many of them it takes."""
    taken = first_command([line[: COMMAND_LIMIT + 1] for line in lines[:LINES_IN_COMMAND]])
    command = "\n".join(taken).strip()
    if command.startswith("`") or command.count("`") % 2:
        command = command.strip("`")
    return command, len(taken)


class _Reader:
    def __init__(self, lines: list[str], is_file: Callable[[str], bool]) -> None:
        self.lines, self.at, self.is_file = lines, 0, is_file
        self.reply = ParsedReply()
        self.prose: list[str] = []
        self.fence = ""
        """Opened around SEARCH blocks, where it means nothing."""

    def read(self) -> ParsedReply:
        while self.at < len(self.lines):
            line = self.lines[self.at]
            self.at += 1
            if marker := _SEARCH.match(line):
                self._add(self._block(marker[1]))
            elif fence := _FENCE.fullmatch(line):
                self._fenced(*fence.groups())
            elif _REPLACE.match(line):
                raise EditRefusedError("block_without_search")
            elif (handover := _HANDOVER.fullmatch(line)) and self.reply.handover is None:
                rest = (line for line in self.lines[self.at :] if not _FENCE.fullmatch(line))
                self.reply.handover = "\n".join([handover[1] or "", *rest]).strip().strip("`")
            elif (plan := _PLAN.fullmatch(line)) and self.reply.plan is None and not self.reply.edits:
                self.reply.plan = plan[1].strip()
            elif (run := RUN_LINE.match(line)) and self.reply.handover is None:
                self._command(line[run.end() :])
            elif move := self._move(line):
                self.reply.moves[move[1]] = move[2] if move.re is _RENAME else None
            else:
                self.prose.append(line)
        if not (self.reply.edits or self.reply.commands) and self.reply.handover is None:
            self._unfenced()
        return self.reply

    def _move(self, line: str) -> re.Match[str] | None:
        """Prose and SQL begin with these words too, so what follows must be a file, or be named like one."""
        found = (_RENAME.fullmatch(line) or _DELETE.fullmatch(line)) if len(line) < 600 else None
        if not found or self.is_file(path := found[1]):
            return found
        is_named = language_of(path).is_source or _OTHER_FILE.fullmatch(path)
        return found if is_named and " " not in path else None

    def _command(self, first: str) -> None:
        command, count = command_in([first, *self.lines[self.at :]])
        if len(command) > COMMAND_LIMIT or len(self.reply.commands) == COMMANDS_PER_REPLY:
            raise EditRefusedError("run_too_long", count=COMMANDS_PER_REPLY, size=f"{COMMAND_LIMIT:,}")
        self._describe()
        self.reply.commands.append(command)
        self.at, self.prose = self.at + count - 1, []

    def _describe(self) -> None:
        if not (self.reply.edits or self.reply.commands):
            said = (line for line in self.prose if not any(found.certain for found in _headings([line])))
            self.reply.description = "\n".join(said).strip()

    def _add(self, edit: Block | Snippet) -> None:
        self._describe()
        if len(self.reply.edits) == (limit := EDIT_LIMIT if self.reply.plan is None else PLAN_EDIT_LIMIT):
            raise EditRefusedError("too_many_blocks", edit_limit=limit)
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
        raise EditRefusedError("block_cut_off")

    def _fenced(self, indent: str, fence: str, label: str) -> None:
        if self.fence and not label.strip():
            self.fence = ""
            return
        for end in range(self.at, len(self.lines)):
            line = self.lines[end]
            opens_reply = end == self.at and (line.startswith(_OPENINGS) or self._move(line))
            is_command = end == self.at and RUN_LINE.match(line) and "docker" not in label.lower()
            if _SEARCH.match(line) or _REPLACE.match(line) or opens_reply or is_command:
                self.fence = fence
                self.prose.append(_file_in(label))
                return
            closing = _FENCE.fullmatch(line)
            if closing and closing[2].startswith(fence) and len(closing[1]) < len(indent) + 4:
                self._snippet(self.lines[self.at : end], label)
                self.at = end + 1
                return
        if any(line.strip() for line in self.lines[self.at :]) and self.reply.handover is None:
            raise EditRefusedError("fence_cut_off")

    def _snippet(self, body: list[str], label: str) -> None:
        named = [found for found in _headings(body[:1]) if found.certain]
        if named and not any(line.strip() for line in body[1:]):
            self.prose += body
            return
        # A comment that names the file is often made up, so it counts only if the file exists.
        inside = [found._replace(certain=not is_comment(body[0])) for found in named]
        headings = inside + _headings([*self.prose, _file_in(label)])
        language = re.split(r"[\s:]", label.strip().lower())[0]
        self._add(Snippet(headings, body[bool(named) :], next(iter(language_of(language).labels), language)))

    def _unfenced(self) -> None:
        lines = self.prose
        starts = (language.unfenced_start(lines) for language in LANGUAGES)
        if (start := next((at for at in starts if at is not None), None)) is not None:
            self.prose = lines[:start]
            self._add(Snippet(_headings(self.prose), lines[start:]))


def _divider_in(body: list[str]) -> int:
    found = [at for at, line in enumerate(body) if _DIVIDER.fullmatch(line)]
    # A quoted merge conflict has a divider of its own, and the new lines have no markers.
    if quoted := [at for at, line in enumerate(body) if MARKER.match(line)]:
        later = [at for at in found if at > quoted[-1]]
        is_open = not body[quoted[-1]].startswith(">")
        found = later[is_open and len(later) > 1 :] or found
    if len(found) > 1:
        found = [at for at in found if body[at].rstrip() == "======="] or found
    if len(found) != 1:
        raise EditRefusedError("block_dividers", count=len(found))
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
