"""Look-ups that show code: a definition, a range of lines, an outline, and a name's uses."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby

from ..domain.text import headline, listed
from ..host.masking import Masker
from ..host.phrases import say
from ..languages.outline import UNNAMED, Outline, Unit
from .codebase import Sources
from .definitions import Definitions, split_name
from .searching import Searcher

ANSWER_LIMIT = 16_000
NOTES_LIMIT = 1500
"""The part of an answer that is kept for saying what was left out."""
LONG_CLASS = 6000
OUTLINE_LIMIT = 8000
DEFINITIONS = 3
OVERRIDES = 30
FOLDER_ENTRIES = 300
SEEN_RUN = 4
"""Fewer lines than this are given again, since a note in their place would save nothing."""
LONG_RANGE = 80
"""In a range of more lines, docstrings are cut short."""

_RANGE = re.compile(r"(.+?)(?::\s*(\d{1,9})(?:\s*[-:,]\s*(\d{1,9}))?)?", re.DOTALL)


class BadLookupError(Exception):
    """Says, to the model, what was wrong."""


class Reader:
    """Looks in the project first, and then in what is installed."""

    def __init__(
        self,
        definitions: Definitions,
        searcher: Searcher,
        masker: Masker,
        seen: Mapping[str, Collection[int]],
    ) -> None:
        self._definitions, self._searcher, self._masker, self._seen = definitions, searcher, masker, seen
        self.shown: dict[str, list[tuple[int, int]]] = {}

    def definition(self, target: str) -> str:
        if not (found := self._definitions.named(target)):
            return self._module(target)
        texts, room = list[str](), ANSWER_LIMIT - NOTES_LIMIT
        for outline, unit in found[:DEFINITIONS]:
            lines = _extent(outline, unit)
            size = sum(len(outline.line(line)) + 1 for line in lines)
            if texts and size > min(room, LONG_CLASS):
                break
            if unit.kind == "class" and size > LONG_CLASS and lines != unit.lines:
                note = say("lookup_long_class", file=outline.file, first=lines[0], last=lines[-1])
                texts.append(f"{note}\n{self._members(outline, lines)}")
            else:
                texts.append(self._show(outline, lines, room))
            room -= len(texts[-1]) + 1
        if more := [_place(outline, unit) for outline, unit in found[len(texts) :]]:
            texts.append(say("lookup_also_defined", more=listed(more, 8)))
        return "\n".join(texts)

    def lines(self, target: str) -> str:
        outline, lines = self._range(target)
        units = outline.units if len(lines) > LONG_RANGE else []
        prose = {line for unit in units for line in outline.docstring(unit)[2:-1]}
        return self._show(outline, lines, ANSWER_LIMIT - NOTES_LIMIT, prose)

    def outline(self, target: str) -> str:
        """Of a folder, a file, a range of its lines, a module, or a class."""
        path, names = split_name(target)
        if ("/" in target or target == ".") and (entries := self._folder(target)):
            return listed(entries, FOLDER_ENTRIES)
        is_file = self._definitions.module(target) and not target.isidentifier()
        if names[0].isdigit() or (not path and ("/" in target or is_file)):
            whole = self._definitions.module(target)
            return (
                self._members(whole, range(1, len(whole.lines) + 1))
                if whole
                else self._members(*self._range(target))
            )
        if not (found := self._definitions.named(target)):
            return self._module(target)
        texts = []
        for outline in list(dict.fromkeys(outline for outline, _ in found))[:DEFINITIONS]:
            own = [unit for unit in outline.units if names[-1] in unit.name.split(".")]
            lines = {line for unit in own for line in outline.extent(unit)}
            texts.append(
                self._members(outline, lines or range(1, len(outline.lines) + 1), OUTLINE_LIMIT // 2)
            )
        return "\n".join(texts)

    def uses(self, target: str) -> str:
        dotted, _, place = target.partition(" in ")
        name = split_name(dotted.strip("`"))[1][-1]
        found = self._definitions.everywhere(name)[:OVERRIDES]
        declared = {(unit.file, naming_line(outline, unit)) for outline, unit in found}
        rows = [say("lookup_defined"), *(f" {_place(*each)}" for each in found)] * bool(found and not place)
        used = self._searcher.uses(name, place.strip("`/ "), declared)
        return "\n".join(rows + [say("lookup_used"), *used] * bool(used)) or say("lookup_no_match")

    def _folder(self, target: str) -> list[str]:
        start = f"{target.rstrip('/')}/".removeprefix("./")
        inside = (
            file.removeprefix(start) for file in self._definitions.codebase.files if file.startswith(start)
        )
        return sorted({"".join(path.partition("/")[:2]) for path in inside})

    def _module(self, target: str) -> str:
        """For a name that nothing defines: the module that it is, or else where it occurs."""
        path, names = split_name(target)
        if path:
            open_file(*self._definitions.sources_of(path))
        elif outline := self._definitions.module(target):
            return self._members(outline, range(1, len(outline.lines) + 1))
        return say("lookup_no_definition", name=names[-1], matches=self._searcher.search(names[-1]))

    def _range(self, target: str) -> tuple[Outline, range]:
        asked = _RANGE.fullmatch(target)
        assert asked
        outline = open_file(*self._definitions.sources_of(asked[1]))
        first, last = int(asked[2] or 1), int(asked[3] or len(outline.lines))
        if asked[2] and not asked[3]:
            first, last = first - 10, first + 10
        if not (lines := range(max(first, 1), min(last, len(outline.lines)) + 1)):
            raise BadLookupError(say("lookup_line_range", file=outline.file, count=len(outline.lines)))
        return outline, lines

    def _show(self, outline: Outline, lines: range, limit: int, prose: Collection[int] = ()) -> str:
        """From the start, as far as the limit allows, less long runs of what was seen and of `prose`."""
        file, masked = outline.file, self._masker.mask(outline.text).split("\n")
        rows, seen = (
            [say("lookup_lines", file=file, first=lines[0], last=lines[-1])],
            set(self._seen.get(file, ())),
        )
        for (is_seen, is_prose), group in groupby(
            lines, lambda at: (at in seen, at in prose and at not in seen)
        ):
            run = list(group)
            if (is_seen or is_prose) and len(run) >= SEEN_RUN:
                span = {"first": run[0], "last": run[-1]}
                rows.append(say("lookup_seen", **span) if is_seen else say("lookup_docstring", **span))
                limit -= len(rows[-1]) + 1
                continue
            for number in run:
                text = masked[number - 1] if number <= len(masked) else ""
                if len(text) >= limit and number > lines[0]:
                    return "\n".join([*rows, say("lookup_cut", file=file, first=number, last=lines[-1])])
                rows.append(text if len(text) < limit else headline(text, limit))
                limit -= len(text) + 1
                spans = self.shown.setdefault(file, [])
                first = spans.pop()[0] if spans and spans[-1][1] == number - 1 else number
                spans.append((first, number))
        return "\n".join(rows)

    def _members(self, outline: Outline, lines: Collection[int], limit: int = OUTLINE_LIMIT) -> str:
        masked, rows = self._masker.mask(outline.text).split("\n"), [outline.file]
        for unit in _listed_units(outline, lines):
            if limit < 0:
                rows.append(say("lookup_outline_cut", file=outline.file, first=unit.start, last=max(lines)))
                break
            at, depth = naming_line(outline, unit), unit.name.count(".")
            code = headline("".join(masked[at - 1 : at]), 100 if unit.kind != "statement" else 60)
            rows.append(f"{' ' * depth}{_span(outline.extent(unit))} {code.rstrip(' :{')}")
            limit -= len(rows[-1]) + 1
        return (
            "\n".join(rows)
            if rows[1:]
            else say("lookup_no_outline", file=outline.file, count=len(outline.lines))
        )


def _listed_units(outline: Outline, lines: Collection[int]) -> Iterator[Unit]:
    for unit in outline.units:
        is_export = outline.line(unit.start).startswith(("export ", "module.exports"))
        if unit.start in lines and (unit.short_name != UNNAMED or is_export):
            yield unit


def _extent(outline: Outline, unit: Unit) -> range:
    return unit.lines if unit.kind == "window" else outline.extent(unit)


def _span(lines: range) -> str:
    return f"{lines[0]}-{lines[-1]}" if lines[1:] else str(lines[0])


def _place(outline: Outline, unit: Unit) -> str:
    return f"{unit.file}:{_span(_extent(outline, unit))} {unit.name}"


def naming_line(outline: Outline, unit: Unit) -> int:
    """The line that declares it, after any decorators."""
    lines: Sequence[int] = [
        at for at in unit.lines[:40] if not outline.line(at).lstrip().startswith(("@", "#"))
    ]
    return next((at for at in lines if unit.short_name in outline.line(at)), unit.start)


def open_file(sources: Sources, path: str) -> Outline:
    file = sources.resolve(path.strip())
    if outline := sources.outline(file) if file else None:
        return outline
    similar = ", ".join(sources.ending_in(path.rpartition("/")[2])[:5])
    raise BadLookupError(
        say("lookup_no_file", path=path) + say("lookup_similar_files", similar=similar) * bool(similar)
    )
