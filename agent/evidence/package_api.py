"""What an installed package offers now, in place of what the project asks of it."""

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches
from functools import cache, cached_property

from ..domain.file_names import is_test_file
from ..domain.lines import is_comment
from ..domain.text import first_lines, headline, words_in
from ..host.masking import Masker
from ..host.phrases import say
from ..languages.outline import Outline, Unit
from ..languages.registry import language_of
from .codebase import Sources, stem
from .definitions import DECLARED_NAME, defined, module_name
from .reading import naming_line
from .searching import holding

PIECE_LIMIT = 1100
DOC_LINES = 6
NEAREST = 8
NOTES = 4
EXPORTS = 30
TEXT_LIMIT = 20_000_000

_NOT_THE_API = re.compile(r"/(?:examples?|benches|benchmarks?|docs?|locales?|scripts|umd)/|\.umd\.")
_EXPORTED = re.compile(
    r"""\bexports(?:\.|, ['"])(?!_)([\w$]+)"""
    r"|^export (?:declare |async |default )*(?:function\*?|class|const) ([\w$]+)"
    r"|^(?:export|module\.exports =) \{([^{}]*)\}",
    re.MULTILINE,
)
# A long signature fits if its parameters lose their types, their defaults and their own lines.
_PARAMETER = re.compile(r"(?<=[(,])\n +(\**\w*)(?:: [^=\n]*[^=\n ])?( = .*)?,(?=\n)")
_ABOVE = ("/*", "*", "@")


class PackageApi:
    def __init__(self, sources: Sources, version: str, masker: Masker) -> None:
        self._major = version.partition(".")[0]
        self._masker, self._sources = masker, Sources(sources.files, cache(sources.text))
        self._notes = sorted(file for file in sources.files if file.endswith((".md", ".rst", ".txt")))

    @cached_property
    def _files(self) -> list[str]:
        """Those that may hold its API, outermost first."""
        files = {*self._sources.files} - {*self._notes}
        # Some ship their earlier API beside the present one.
        if any(f"/v{self._major}/" in file for file in files):
            files = {file for file in files if {*re.findall(r"/v(\d+)/", file)} <= {self._major}}
        kept, room = [], TEXT_LIMIT
        for file in sorted(files, key=lambda file: (file.count("/"), file)):
            inside = "/" + file.partition("/")[2]
            if room > 0 and not (is_test_file(inside) or ".min." in file or _NOT_THE_API.search(inside)):
                kept.append(file)
                room -= len(self._sources.text(file) or "")
        return kept

    @cached_property
    def declared(self) -> set[str]:
        return {
            name for file in self._files for name in DECLARED_NAME.findall(self._sources.text(file) or "")
        }

    def definition(self, name: Sequence[str], likely: Collection[str] = ()) -> str:
        """Under its place; empty if there is none. Of several builds, one of the `likely` files is shown."""
        found = defined(self._sources, name, self._files)
        found.sort(
            key=lambda pair: (pair[1].kind == "window", pair[1].file not in likely, pair[1].file.count("/"))
        )
        return self._piece(*found[0]) if found else ""

    def mentions(self, name: str) -> bool:
        return bool(holding(self._sources, self._files, name))

    def at(self, file: str, line: int) -> str:
        """The function that a stack frame lies in."""
        outline = self._sources.outline(file) if file in self._sources.files else None
        unit = outline.unit_at(line) if outline else None
        return self._piece(outline, unit, line) if outline and unit else ""

    def nearest(self, name: str, owner: str = "") -> list[str]:
        """Those spelt like it, first in its `owner`'s definition; then those that share most of its words."""
        public = sorted(each for each in self.declared if not each.startswith("_") and each != name)
        alike = get_close_matches(name, {*re.findall(r"\w+", owner)} - {name}, 2, 0.65)
        alike += get_close_matches(name, public, NEAREST // 2, 0.7)
        words = words_in(name) - {"is", "get", "to"}
        shared = {each: count for each in public if 2 * (count := len(words & words_in(each))) > len(words)}
        by_words = sorted(shared, key=lambda each: (-shared[each], len(each)))
        return list(dict.fromkeys([*alike, *by_words]))[:NEAREST]

    def release_notes(self, name: str) -> str:
        """The first lines of them that mention it."""
        for file in holding(self._sources, self._notes, name):
            lines = self._masker.mask(self._sources.text(file) or "").split("\n")
            rows = [headline(line, 200) for line in lines if re.search(rf"\b{re.escape(name)}\b", line)]
            return "\n".join([f"{file}:", *rows[:NOTES]])
        return ""

    def exports(self, package: str) -> str:
        """What a script gets from it, by its main files."""
        for file in self._files:
            if stem(file) in ("index", "main") or module_name(file) == package.rpartition("/")[2]:
                found = map("".join, _EXPORTED.findall(self._sources.text(file) or ""))
                names = [name for each in found for name in re.findall(r"(?:[\w$]+ as )?([\w$]+)[^,]*", each)]
                if names:
                    return say(
                        "package_exports", file=file, names=", ".join([*dict.fromkeys(names)][:EXPORTS])
                    )
        return ""

    def _piece(self, outline: Outline, unit: Unit, stop: int = 0) -> str:
        """With the start of the comment above it. A long one is cut, but not where a stack stops."""
        masked = self._masker.mask(outline.text).split("\n")
        lines = unit.lines if unit.kind == "window" or not outline.is_parsed else outline.extent(unit)

        def is_prose(at: int) -> bool:
            return is_comment(outline.line(at)) or outline.line(at).lstrip().startswith(_ABOVE)

        first = start = next((at for at in lines if not is_prose(at)), lines[0])
        while first > 1 and is_prose(first - 1):
            first -= 1
        shown = [*range(first, start)[:DOC_LINES], *range(start, lines[-1] + 1)]
        if unit.kind == "class" and sum(len(outline.line(at)) for at in shown) > PIECE_LIMIT:
            shown = sorted({*shown[:DOC_LINES], *_members(outline, lines)})
        rows = {at: "".join(masked[at - 1 : at])[:200] for at in shown}
        text = "\n".join(row for row in rows.values() if row.strip())
        if len(text) > PIECE_LIMIT:
            text = _PARAMETER.sub(lambda found: f" {found[1]}{'=...' * bool(found[2])},", text)
        text = first_lines(text, PIECE_LIMIT)
        if rows.get(stop, "") not in text:
            around = (rows[at] for at in range(stop - 3, stop + 1) if at in rows)
            text = "\n".join([text, *around])
        return f"{outline.file}:{start}\n{text}"


def _members(outline: Outline, lines: range) -> Iterator[int]:
    """The signature of a class's constructor, and the lines that name its public methods."""
    for unit in (each for each in outline.units if each.start in lines and each.kind == "function"):
        named = naming_line(outline, unit)
        if unit.short_name in language_of(unit.file).constructors:
            yield from range(named, max(named + 1, outline.docstring(unit).start or outline.body_start(unit)))
        elif not unit.short_name.startswith("_"):
            yield named
