"""Places where the cause that a patch mends may be at work too. They are told by their text alone."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property

from ..domain.change import Hunk
from ..domain.diffs import hunks_in, removed_text
from ..domain.ending import Kindred, Kinship
from ..domain.lines import is_comment
from ..domain.text import headline
from ..host.masking import Masker
from ..languages.outline import IDENTIFIER, UNNAMED, Outline, Unit
from ..languages.registry import language_of
from .codebase import Codebase
from .definitions import DEFAULT_EXPORT, default_exports, module_name
from .excerpt import MaskedLines

FILES = 3000
"""Of a larger project, those nearest to the patch are read."""
PLACES = 6
CODE_LIMIT = 1600
WHOLE_LINES = 14
COMMONPLACE = 10
"""A line or a name that more functions share says nothing about any of them."""
LEAST_WORDS = 3
ALIKE = 0.7
LIKELY = 0.6
"""A place with a higher score may share the fault; one with a lower is only affected by the patch."""
EDITS = 30

_TOKEN = re.compile(r"\w+|[^\w\s]")
_CALLED = re.compile(r"([^\W\d]\w*)\s*\(")
_TABLE = re.compile(r"=[^=]*?(?:[\[{]|\([^)]*,|dict\(|compile\(|Map\b)")
_NO_CLASS = re.compile(
    "class|struct|impl|trait|interface|extends|implements|for|export|default|pub|public|abstract|final"
    "|object|ABC|Generic|Protocol|metaclass"
)


@dataclass(frozen=True)
class _Edit:
    """One run of changed lines."""

    unit: Unit
    """As it is after the change."""
    old: list[str]
    new: list[str]
    beside: list[str]
    """The lines of its unit just before and after it."""
    name: str
    """What its users call the unit."""

    @property
    def site(self) -> list[str]:
        """What the place looked like, less its comments."""
        lines = (line.strip() for line in self.old or self.beside)
        return [line for line in lines if line and not is_comment(line)][:6]


@dataclass(frozen=True, order=True)
class _Found:
    score: float
    unit: Unit
    line: int
    kind: Kinship
    of: str


def kindred_places(
    codebase: Codebase, diff: str, masker: Masker, ran: Collection[str] = (), read: str = ""
) -> list[Kindred]:
    """The likeliest first. The diff is in place.

    A mere user of what was mended gets the mend too. So it is left out if the failing tests went through it
    (`ran` has its label), or if the model has `read` it.
    """
    hunks = hunks_in(diff)
    edits = list(_edits(codebase, hunks, removed_text(diff)))[:EDITS]
    search, changed = _Search(codebase, edits), {edit.unit for edit in edits}
    written = {(file, at + 1) for file in hunks for hunk in hunks[file] for at in hunk.new}
    best: dict[Unit, _Found] = {}
    for found in sorted(search.everything(ran, read), reverse=True) if edits else ():
        is_left_alone = (found.unit.file, found.line) not in written
        if is_left_alone and (found.unit not in changed or found.kind == "copy"):
            best.setdefault(found.unit, found)
    places, room, masked = [], CODE_LIMIT, MaskedLines(codebase, masker)
    for found in list(best.values())[:PLACES]:
        code = search.code_of(found, masked.of(found.unit.file), room // 2)
        room -= len(code)
        unit = found.unit
        places.append(
            Kindred(
                file=unit.file, line=found.line, function=unit.name, kind=found.kind, of=found.of, code=code
            )
        )
    return places


def _edits(
    codebase: Codebase, changed: dict[str, list[Hunk]], removed: dict[str, dict[int, str]]
) -> Iterator[_Edit]:
    for file, hunks in changed.items():
        outline = (
            codebase.outline(file) if language_of(file).is_source and codebase.may_suspect(file) else None
        )
        for hunk in hunks if outline else ():
            assert outline
            unit = next(filter(None, map(outline.unit_at, _lines_at(hunk))), None)
            if not unit:
                continue
            is_default = unit.name == UNNAMED and DEFAULT_EXPORT.search(outline.source(unit))
            if unit.name != UNNAMED or unit.kind == "window" or is_default:  # Not an import.
                beside = [outline.line(at) for at in (hunk.new.start, hunk.new.stop + 1) if at in unit.lines]
                yield _Edit(
                    unit,
                    [removed[file][at] for at in hunk.old],
                    [outline.line(at + 1) for at in hunk.new],
                    beside,
                    module_name(file) if is_default else unit.short_name,
                )


def _lines_at(hunk: Hunk) -> list[int]:
    return [at + 1 for at in hunk.new] or [hunk.new.start, hunk.new.start + 1]


class _Search:
    def __init__(self, codebase: Codebase, edits: Sequence[_Edit]) -> None:
        self.codebase, self.edits = codebase, edits

    def everything(self, ran: Collection[str], read: str) -> Iterator[_Found]:
        for edit in self.edits:
            yield from self._copies(edit)
            yield from self._overrides(edit.unit)
            yield from self._lacking(edit)
            for found in self._users(edit):
                is_read = f"\n{self._outline(found.unit.file).line(found.line)}\n" in read
                if found.score > LIKELY or not (is_read or found.unit.label in ran):
                    yield found

    def code_of(self, found: _Found, masked: Sequence[str], room: int) -> str:
        """A short function whole; else the lines round the place, or that one line."""
        outline, unit, line = self._outline(found.unit.file), found.unit, found.line
        code = outline.code(replace(unit, end=outline.extent(unit)[-1]))
        near = [at for at in code if -2 <= at - line <= 3] if found.kind in ("copy", "override") else [line]
        is_worth_whole = found.score > LIKELY and len(code) <= WHOLE_LINES
        for lines in filter(None, ([*code] * is_worth_whole, near)):
            shown = (at for at in range(lines[0], lines[-1] + 1) if at not in outline.docstring(unit))
            if len(text := "\n".join(masked[at - 1] for at in shown)) <= room:
                return text
        return headline(masked[line - 1], 120)

    def _copies(self, edit: _Edit) -> Iterator[_Found]:
        """Code like what was changed, which still has what the patch took out, or lacks what it put in."""
        before, after = _tokens(" ".join(edit.old)), _tokens(" ".join(edit.new))
        gone, come = set(Counter(before) - Counter(after)), set(after) - set(before)
        own = {text for each in self.edits if each.unit == edit.unit for text in (*each.new, *each.beside)}
        matches: dict[Unit, dict[str, tuple[float, int]]] = defaultdict(dict)
        site = [text for text in edit.site if len(_words(text)) >= LEAST_WORDS]
        for text in site:
            alike = []
            for file, line in self._lines_like(text):
                code = self._texts[file][line - 1]
                likeness = _alike(text, code)
                unit = self._unit_at(file, line) if likeness >= ALIKE else None
                if (
                    unit
                    and gone & {*_tokens(text)} <= {*_tokens(code)}
                    and (unit != edit.unit or code not in own)
                ):
                    alike.append(_Found(likeness, unit, line, "copy", edit.unit.name))
            for each in sorted(_unless_commonplace(alike, edit.unit)):
                matches[each.unit][text] = each.score, each.line
        found = []
        for unit, lines in matches.items():
            line = max(lines.values())[1]
            around = (
                self._outline(unit.file).line(line) if edit.old else self._outline(unit.file).source(unit)
            )
            is_mended = come and not gone and come <= {*_tokens(around)}
            likenesses = [likeness for likeness, _ in lines.values()]
            # A line that merely stands beside an insertion says less than one that was itself wrong.
            share = sum(likenesses) / len(site) if edit.old else 0.4 * max(likenesses) + 0.2 * sum(likenesses)
            if not is_mended and (score := share + self._likeness(unit, edit.unit) / 2) >= ALIKE:
                found.append(_Found(score, unit, line, "copy", edit.unit.name))
        yield from _unless_commonplace(found, edit.unit)

    def _overrides(self, changed: Unit) -> Iterator[_Found]:
        """Methods of the same name in related classes, and functions of the same name that are alike."""
        name, found = changed.short_name, []
        for unit in self._definitions(name) if changed.kind == "function" else ():
            likeness = self._likeness(unit, changed)
            is_special = name.startswith("__") or name in language_of(unit.file).constructors
            is_related = self._family(unit) & self._family(changed) and not is_special
            if unit != changed and (is_related or likeness >= 0.5):
                outline = self._outline(unit.file)
                line = next((at for at in outline.code(unit) if at >= outline.body_start(unit)), unit.start)
                found.append(_Found(0.62 + likeness / 2, unit, line, "override", changed.name))
        yield from sorted(found, reverse=True)[: 1 if len(found) > COMMONPLACE else 3]

    def _lacking(self, edit: _Edit) -> Iterator[_Found]:
        """Where a class has gained a method, the other heirs of its bases that have none of that name."""
        owner, _, name = edit.unit.name.rpartition(".")
        old, new = (name in _CALLED.findall(" ".join(lines)) for lines in (edit.old, edit.new))
        is_added = new and not old and self._outline(edit.unit.file).line(edit.unit.start) in edit.new
        family, found = self._family(edit.unit) if owner and is_added else set(), []
        for file, line in (place for base in sorted(family - {owner}) for place in self._index[base]):
            heir = self._unit_at(file, line)
            if heir and heir.kind == "class" and heir.name not in family:
                has_one = any(unit.name == f"{heir.name}.{name}" for unit in self._outline(file).units)
                found += [_Found(1.2, heir, line, "override", owner)] * (not has_one)
        yield from _unless_commonplace(found, edit.unit)[:3]

    def _users(self, edit: _Edit) -> Iterator[_Found]:
        """Other users of what was changed, and of the functions and tables that the changed lines use."""
        site, own = " ".join(edit.site), edit.name
        called = set(_CALLED.findall(site))
        for name in sorted({own, *IDENTIFIER.findall(site)} - {UNNAMED}):
            if name.startswith("__") or len(self._index[name]) > 5 * COMMONPLACE:
                continue
            users = sorted({file for file, _ in self._index[name]})
            match self._definitions(name) or [u for _, u in default_exports(self.codebase, name, [], users)]:
                case [Unit(kind="statement") as subject] if name == own or self._is_table(subject):
                    kind: Kinship = "reader"
                case [Unit(kind="function" | "window") as subject] if name in called or name == own:
                    kind = "caller"
                case _:
                    continue
            reaches = re.compile(rf"\.{name}\b" if "." in subject.name else rf"\b{name}\b")
            found = [
                _Found(0.3 + 0.4 * (name != own) * self._likeness(unit, edit.unit), unit, line, kind, name)
                for file, line in self._index[name]
                if (unit := self._unit_at(file, line)) and unit != subject and unit.kind == "function"
                if reaches.search(self._outline(file).code(unit).get(line, ""))
            ]
            # A function that the patch works round is as wrong for its other callers, whichever of them ran.
            is_suspect = name != own and (kind == "reader" or name in " ".join(edit.new + edit.beside))
            bonus = (0.2 + 0.3 / len(found)) * is_suspect if found else 0
            for each in _unless_commonplace(found, edit.unit):
                yield _Found(each.score + bonus, each.unit, each.line, each.kind, each.of)

    def _lines_like(self, text: str) -> list[tuple[str, int]]:
        """Those that have one of the line's three rarest names."""
        places = sorted((self._index[name] for name in sorted({*IDENTIFIER.findall(text)})), key=len)[:3]
        return sorted({place for each in places if len(each) < 5000 for place in each})

    def _definitions(self, name: str) -> list[Unit]:
        """Only a line that may declare the name has its file parsed."""
        declares = re.compile(rf"^\s*(?:[\w*&<>\[\]]+\s+|\(.*?\)\s*|[\w.]+\.)*?{re.escape(name)}\s*[(<:=\[]")
        lines = (
            (file, line)
            for file, line in self._index[name]
            if declares.match(self._texts[file][line - 1][:200])
        )
        units = {self._unit_at(*place) for place in lines}
        return sorted(unit for unit in units if unit and unit.short_name == name)

    def _is_table(self, statement: Unit) -> bool:
        return bool(_TABLE.search(self._outline(statement.file).source(statement)))

    def _family(self, method: Unit) -> set[str]:
        """The names of its class and of that one's bases."""
        outline, owner = self._outline(method.file), method.name.rpartition(".")[0]
        headers = [unit for unit in outline.units if unit.kind == "class" and unit.name == owner]
        declared = (line for unit in headers for line in outline.code(unit).values() if owner in line)
        names = re.findall(r"\w+\b(?!\.)", next(declared, ""))
        if owner and not headers:  # Go's methods, and Rust's: a shared name is a shared interface.
            return {""}
        return {name for name in names if not _NO_CLASS.fullmatch(name)}

    def _likeness(self, one: Unit, other: Unit) -> float:
        ours, theirs = self._outline(one.file).words(one), self._outline(other.file).words(other)
        return len(ours & theirs) / (len(ours | theirs) or 1)

    def _unit_at(self, file: str, line: int) -> Unit | None:
        unit = self.codebase.unit_at(file, line)
        return (
            unit
            if unit and line in self._outline(file).code(unit) and not self.codebase.is_test(unit)
            else None
        )

    def _outline(self, file: str) -> Outline:
        outline = self.codebase.outline(file)
        assert outline
        return outline

    @cached_property
    def _texts(self) -> dict[str, list[str]]:
        changed = {edit.unit.file for edit in self.edits}
        languages, first = {language_of(file).name for file in changed}, min(changed)
        files = [file for file in self.codebase.sources if language_of(file).name in languages]
        files.sort(key=lambda file: (file not in changed, -len(posixpath.commonpath([file, first]))))
        nearest = filter(self.codebase.is_own, files[:FILES])
        return {file: (self.codebase.text(file) or "").split("\n") for file in nearest}

    @cached_property
    def _index(self) -> dict[str, list[tuple[str, int]]]:
        """The lines on which each word of the edits occurs."""
        texts = (f"{edit.name} {' '.join(edit.site)}" for edit in self.edits)
        wanted, index = set(IDENTIFIER.findall(" ".join(texts))), defaultdict(list)
        wanted.update(*(self._family(edit.unit) for edit in self.edits))
        for file, lines in self._texts.items():
            for number, line in enumerate(lines, 1):
                for word in wanted.intersection(IDENTIFIER.findall(line[:300])):
                    index[word].append((file, number))
        return index


def _unless_commonplace(found: list[_Found], changed: Unit) -> list[_Found]:
    """Of too many, only those in the same file count, and only if they are few."""
    for kept in (found, [each for each in found if each.unit.file == changed.file]):
        if len({each.unit for each in kept}) <= COMMONPLACE:
            return kept
    return []


def _alike(one: str, other: str) -> float:
    """By their words, and by their punctuation too, whichever is less."""
    ours, theirs = _words(one), _words(other)
    if 2 * sum(word in theirs for word in ours) < ALIKE * (len(ours) + len(theirs)):
        return 0
    pairs = (ours, theirs), (_tokens(one), _tokens(other))
    return min(SequenceMatcher(None, *pair, autojunk=False).ratio() for pair in pairs)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text[:2000])


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(text[:2000])
