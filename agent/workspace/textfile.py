"""A source file as lines of text, and as the bytes that must survive an edit."""

import codecs
import io
import tokenize
from collections.abc import Sequence

from ..domain.change import Hunk
from ..domain.lines import split_lines


class TextFile:
    """In UTF-8, unless a `coding:` comment at its top declares another encoding."""

    def __init__(self, data: bytes) -> None:
        self.encoding = _encoding(data)
        self._mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        self._data = data.removeprefix(self._mark)
        self.text = self._data.decode(self.encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")

    @property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    def edited(self, lines: Sequence[str], hunks: Sequence[Hunk]) -> bytes:
        """The file with `lines` as its text. Those outside `hunks` keep their bytes; new ones follow them.

        Raises UnicodeEncodeError if the file's encoding cannot hold a new line.
        """
        old = self._data.splitlines(keepends=True)
        unfinished = bool(old) and not _ending(old[-1])
        if unfinished:
            old[-1] += _ending(old[-2]) if len(old) > 1 else b"\n"
        # Undeclared bytes that are not UTF-8 leave the encoding unknown, and only ASCII safe.
        encoding = (
            self.encoding if self.text.count("\ufffd") == self._data.count(b"\xef\xbf\xbd") else "ascii"
        )
        new = list(old)
        for hunk in reversed(hunks):
            ending = _ending(old[min(hunk.old.start, len(old) - 1)]) if old else b"\n"
            new[hunk.old.start : hunk.old.stop] = [lines[at].encode(encoding) + ending for at in hunk.new]
        if unfinished and new:
            new[-1] = new[-1].rstrip(b"\r\n") or new[-1]
        return self._mark + b"".join(new)


def _ending(line: bytes) -> bytes:
    return line[len(line.rstrip(b"\r\n")) :]


def _encoding(data: bytes) -> str:
    try:
        return tokenize.detect_encoding(io.BytesIO(data).readline)[0].removesuffix("-sig")
    except SyntaxError:
        return "utf-8"
