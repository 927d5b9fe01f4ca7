"""What an edit may not do to a file's text, whichever form it came in."""

import re
from collections.abc import Sequence

from ..domain.change import Hunk, is_elision
from ..domain.lines import join_lines
from ..domain.text import clip
from ..host.masking import MASK
from ..host.refusal import EditRefusedError, Place
from ..languages.registry import language_of

_MARKER = re.compile(r"<{7}(?!<)|>{7}(?!>)")


def check_text(path: str, old: Sequence[str], new: Sequence[str], hunks: Sequence[Hunk]) -> None:
    """Refuse a mask, a stray marker, code left out behind a comment, and code that does not parse."""
    language = language_of(path)
    known = {line.strip() for line in old}
    for hunk in hunks:
        for at in hunk.new:
            line, place = new[at], Place(path, at + 1)
            is_fresh = line.strip() not in known
            if MASK in line and is_fresh:
                raise EditRefusedError("writes_mask", place, mask=MASK)
            if _MARKER.match(line) and is_fresh:
                raise EditRefusedError("writes_marker", place, line=clip(line, 40))
            is_gap = line.strip() in ("...", "…") and bool(hunk.old) and not language.allows_ellipsis
            if is_gap or (is_fresh and is_elision(line)):
                raise EditRefusedError("elides_code", place, line=clip(line.strip(), 80))
    _check_syntax(path, old, new, hunks)


def _check_syntax(path: str, old: Sequence[str], new: Sequence[str], hunks: Sequence[Hunk]) -> None:
    language = language_of(path)
    faults = language.faults(new)
    # The project's language may be newer than our parser, so a fault that was there already is let through.
    if faults and (earlier := {fault.message for fault in language.faults(old)}):
        ours = (fault for fault in faults if any(fault.line - 1 in hunk.new for hunk in hunks))
        faults = [fault for fault in ours if fault.message not in earlier]
    for message, line in faults[:1]:
        shown = clip(join_lines(new[max(0, line - 3) : line]), 600)
        raise EditRefusedError(
            "invalid_syntax", Place(path, line), language=language.name, fault=message, line=line, shown=shown
        )
