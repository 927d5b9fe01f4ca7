"""SEARCH/REPLACE blocks: finding the one place that a block means."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from ..domain.lines import indent_of, join_lines, split_lines, step_of, translated
from ..domain.text import clip
from ..host.masking import MASK
from ..host.phrases import say
from ..host.refusal import EditRefusedError
from .reply import Block

_PLACES_SHOWN = 4
_LINES_SHOWN = 12


def apply_block(path: str, lines: list[str], block: Block, seen: list[str] | None = None) -> list[str]:
    """The file's lines with the block applied. Refused unless it fits in one place, here or as `seen`."""
    if not any(map(_squeezed, block.search)):
        if any(map(_squeezed, lines)):
            raise EditRefusedError("empty_search", path=path)
        return block.replace
    places, search, replace = _places(lines, block)
    if len(places) > 1 and seen and len(meant := _places(seen, block)[0]) == 1:
        # An earlier block of the reply made a copy, as when code is moved.
        kept = difflib.SequenceMatcher(None, seen, lines, autojunk=False).get_matching_blocks()
        starts = {new + meant[0].start - old for old, new, size in kept if old <= meant[0].start < old + size}
        places = [at for at in places if at.start in starts] or places
    if len(places) > 1:
        shown = "\n".join(_quote(lines, at.start - 1, at.start + 2) for at in places[:_PLACES_SHOWN])
        raise EditRefusedError("search_repeats", count=len(places), path=path, shown=shown)
    if not places:
        return _within_lines(path, lines, block)
    start, stop = places[0].start, places[0].stop
    return lines[:start] + _fitted(replace, search, lines[start:stop], lines) + lines[stop:]


def occurs_in(lines: list[str], block: Block) -> bool:
    return any(map(_squeezed, block.search)) and bool(_places(lines, block)[0])


def _squeezed(line: str) -> str:
    return " ".join(line.split())


def _places(lines: list[str], block: Block) -> tuple[list[range], list[str], list[str]]:
    """Where the block fits, by the strictest comparison that finds it, and its halves as compared."""
    numbered = list(enumerate(lines))
    for key in (str, str.rstrip):
        if places := _find(numbered, block.search, key):
            return places, block.search, block.replace
    search, replace = list(block.search), list(block.replace)
    for end in (0, -1):
        while not search[end].strip():
            del search[end]
            if replace and not replace[end].strip():
                del replace[end]
    filled = [(at, line) for at, line in numbered if line.strip()]
    return _find(filled, [line for line in search if line.strip()], _squeezed), search, replace


def _find(numbered: Sequence[tuple[int, str]], search: list[str], key: Callable[[str], str]) -> list[range]:
    have, want = [key(line) for _, line in numbered], [key(line) for line in search]
    starts = range(len(have) - len(want) + 1)
    hits = (at for at in starts if have[at] == want[0] and have[at : at + len(want)] == want)
    return [range(numbered[at][0], numbered[at + len(want) - 1][0] + 1) for at in hits]


def _fitted(replace: list[str], search: list[str], found: list[str], file: list[str]) -> list[str]:
    """The replacement in the file's white space. What it repeats from SEARCH stays as the file has it."""
    pairs = list(zip(filter(_squeezed, search), filter(_squeezed, found), strict=True))
    indents = {(indent_of(given), indent_of(real)) for given, real in pairs}
    known = dict(indents)
    if len(known) < len(indents):
        raise EditRefusedError("search_indented", found=clip(join_lines(found[:_LINES_SHOWN]), 1500))
    file_step = step_of(file) or "    "
    given_step = step_of(replace) or step_of(search) or (file_step if file_step != "\t" else "    ")
    first = indent_of(next(filter(_squeezed, replace), ""))
    is_copied = all(given == real for given, real in indents)
    # Models often quote SEARCH without its indentation and still indent REPLACE for the file.
    is_indented_for_file = first == indent_of(pairs[0][1]) and first not in known
    is_foreign = not {line[:1] for line in replace if indent_of(line)} <= {line[:1] for line in file}
    new = replace
    if not (is_copied or is_indented_for_file) or (is_foreign and step_of(file)):
        new = [translated(line, known, given_step, file_step) for line in replace]
    if search == found:
        return new
    new = list(new)
    before, after = ([line.rstrip() for line in lines if line.strip()] for lines in (search, replace))
    old_at, new_at = ([at for at, line in enumerate(lines) if line.strip()] for lines in (found, replace))
    repeated = difflib.SequenceMatcher(None, before, after).get_matching_blocks()
    for old_start, new_start, size in reversed(repeated):
        if size:
            kept = found[old_at[old_start] : old_at[old_start + size - 1] + 1]
            new[new_at[new_start] : new_at[new_start + size - 1] + 1] = kept
    return new


def _within_lines(path: str, lines: list[str], block: Block) -> list[str]:
    """Applies a block that quotes only part of a line, if that part occurs once and splits no word."""
    text = join_lines(lines)
    search, replace = ("\n".join(half).strip() for half in (block.search, block.replace))
    start = text.find(search)
    stop = start + len(search)
    if start < 0 or any(re.fullmatch(r"\w\w", text[max(0, at - 1) : at + 1]) for at in (start, stop)):
        raise _not_found(path, lines, block.search)
    if start != text.rfind(search):
        raise EditRefusedError("search_in_several_lines", path=path)
    return split_lines(text[:start] + replace + text[stop:])


def _not_found(path: str, lines: list[str], search: list[str]) -> EditRefusedError:
    reason = say("search_missing", path=path)
    if any(MASK in line for line in search):
        return EditRefusedError("search_holds_mask", reason=reason, mask=MASK)
    positions = defaultdict(list)
    for at, line in enumerate(lines):
        positions[_squeezed(line)[:200]].append(at)
    votes: Counter[int] = Counter()
    wanted = [(offset, _squeezed(line)[:200]) for offset, line in enumerate(search) if line.strip()]
    for offset, line in wanted[:_LINES_SHOWN]:
        votes.update(at - offset for at in positions.get(line, ()))
    if not votes:
        offset, longest = max(wanted, key=lambda pair: len(pair[1]))
        words = set(re.findall(r"\w+", longest))
        likely = sorted(positions, key=lambda line: -len(words.intersection(re.findall(r"\w+", line))))
        for line in difflib.get_close_matches(longest, likely[:200], n=1, cutoff=0.5):
            votes[positions[line][0] - offset] += 1
    if not votes:
        return EditRefusedError("search_nothing_alike", reason=reason)
    start = votes.most_common(1)[0][0]
    nearest = _quote(lines, start - 1, start + min(len(search), _LINES_SHOWN) + 1)
    return EditRefusedError("search_nearest", reason=reason, lines=nearest)


def _quote(lines: list[str], start: int, stop: int) -> str:
    start = max(0, start)
    shown = [clip(line, 200) for line in lines[start:stop]]
    return "\n".join([say("quoted_lines", first=start + 1, last=start + len(shown)), *shown])
