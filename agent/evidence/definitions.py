"""Finding where a name is defined, in the project or in what is installed."""

import re
from collections.abc import Iterator, Sequence

from ..languages.outline import Outline, Unit
from ..languages.registry import language_of
from .codebase import Codebase, Sources, stem
from .imported import imports_in
from .installed import Installed, inside_installation
from .searching import holding

PACKAGES = 6
PARSED_FILES = 80
MANY_FILES = 2000

NAME = re.compile(r"[\w$]+")
_KEYWORDS = r"def|class|function\*?|func|fn|fun|type|struct|enum|trait|interface|const|let|var|macro_rules!"
_DECLARED = (
    rf"(?:\b(?:{_KEYWORDS})[ \t]+(?:\([^()\n]*\)[ \t]*)?"
    r"|\b(?:self|this|exports|prototype)\.(?=\w+ = ))%s(?![\w$])"
)
_MODIFIERS = r"(?:(?:pub(?:\(\w+\))?|export|declare|default|abstract|async|unsafe|const(?= fn)) )*"
DECLARED_NAME = re.compile(rf"(?m)^[ \t]*+{_MODIFIERS}(?:\w+\.)?" + _DECLARED % r"([\w$]++)")
_MEMBER = r"^[ \t]*(?:\w+, )*%s(?:(?:, \w+)*(?: +[\w.]+)? +=[^=]|\??: |,?$|\(.*\) [\w*\[(])"
DEFAULT_EXPORT = re.compile(r"^(?:export default\b|module\.exports\s*=)", re.MULTILINE)
_DEFAULT_IMPORT = r"""(?:import %s\b.*from|default as %s\b.*from|\b%s = require\()\s*['"]([^'"]+)"""

Found = list[tuple[Outline, Unit]]


class Definitions:
    def __init__(self, codebase: Codebase, installed: Installed) -> None:
        self.codebase, self._installed = codebase, installed

    def sources_of(self, path: str) -> tuple[Sources, str]:
        """The project or the installed package that this path is in, and the path within it."""
        inside = inside_installation(path := path.strip())
        package = None if self.codebase.resolve(path) else self._installed.package(inside)
        return (package, inside) if package else (self.codebase, path)

    def named(self, target: str) -> Found:
        """What `name`, `pkg.Class.name` or `file::name` means: all that fit it equally well."""
        path, names = split_name(target)
        if path:
            sources, path = self.sources_of(path)
            return defined(sources, names, [file] if (file := sources.resolve(path)) else [])
        places = (defined(each, names, each.sources) for each in self._places_to_look(names))
        return next(filter(None, places), [])

    def everywhere(self, name: str) -> Found:
        """The project's definitions of this short name, whatever they belong to."""
        return _units(self.codebase, [name], holding(self.codebase, self.codebase.sources, name))

    def module(self, target: str) -> Outline | None:
        """The file that a path or a dotted name means."""
        sources, path = self.sources_of(target)
        dotted = path.replace(".", "/")
        file = next(filter(None, map(sources.resolve, (path, f"{dotted}.py", f"{dotted}/__init__.py"))), None)
        return sources.outline(file) if file else None

    def _places_to_look(self, names: Sequence[str]) -> Iterator[Sources]:
        """The package that a dotted name begins with, the project, and what files that use it import."""
        codebase, top = self.codebase, names[0]
        is_own = codebase.ending_in(f"{top}/__init__.py") or codebase.ending_in(f"{top}.py")
        if names[1:] and not is_own and (package := self._installed.package(top)):
            yield package
        yield codebase
        imports = [
            (top != found.local, found.module)
            for file in holding(codebase, codebase.sources, top)[:PARSED_FILES]
            for found in imports_in(file, codebase.text(file) or "")
        ]
        modules = list(
            dict.fromkeys(module if "/" in module else stem(module) for _, module in sorted(imports))
        )
        yield from filter(None, map(self._installed.package, modules[:PACKAGES]))


def split_name(target: str) -> tuple[str, list[str]]:
    """The file, if one is given, and the parts of the name. Rust's `a::b` names no file."""
    path, _, dotted = target.removesuffix("()").partition(":")
    if not dotted or not ("/" in path or language_of(path.strip()).is_source):
        path, dotted = "", target
    return path, NAME.findall(dotted) or [dotted]


def _in_path(file: str, names: Sequence[str]) -> int:
    return len({*NAME.findall(file)} & {*names[:-1]})


def defined(sources: Sources, names: Sequence[str], among: Sequence[str]) -> Found:
    """The definitions in these files that fit the parts of a dotted name best."""
    name = names[-1]
    files = holding(sources, among, name)
    found = (
        _units(sources, names, files)
        or default_exports(sources, name, among, files)
        or _inner(sources, name, files, _DECLARED)
        or _inner(sources, name, files, _MEMBER)
    )

    def fit(unit: Unit) -> tuple[bool, int]:
        return unit.name.split(".")[-2:] == [*names[-2:]] and bool(names[1:]), _in_path(unit.file, names)

    best = max((fit(unit) for _, unit in found), default=None)
    return [(outline, unit) for outline, unit in found if fit(unit) == best]


def _units(sources: Sources, names: Sequence[str], files: Sequence[str]) -> Found:
    """Only so many files are parsed, and so those that seem to declare the name come first."""
    name = re.escape(names[-1])
    declares = re.compile(rf"{_DECLARED % name}|^[\w \t<>\[\]]*\b{name}(?: ?[:=]|\(.*\{{$)", re.MULTILINE)

    def declared(text: str) -> int:
        return 0 if any(declares.search(line[:300]) for line in text.split("\n") if names[-1] in line) else -1

    owners = set(holding(sources, files, names[-2]) if names[1:] else ())
    likely = set(holding(sources, owners if files[MANY_FILES:] and owners else files, declared))
    files = sorted(files, key=lambda file: (file not in likely, -_in_path(file, names), file not in owners))
    outlines = filter(None, map(sources.outline, files[:PARSED_FILES]))
    return [(each, unit) for each in outlines for unit in each.units if unit.short_name == names[-1]]


def default_exports(sources: Sources, name: str, among: Sequence[str], users: Sequence[str]) -> Found:
    """What has no name of its own goes by that of its file, or by that under which it is imported."""
    files = [file for file in among if name in ("default", module_name(file))]
    imports = re.compile(_DEFAULT_IMPORT % ((re.escape(name),) * 3))
    for user in users[:PARSED_FILES]:
        if (found := imports.search(sources.text(user) or "")) and (outline := sources.outline(user)):
            used = language_of(user).imports(outline, sources)
            files += (file for file in used if module_name(file) == module_name(found[1]))
    return [
        _block(outline, outline.text.count("\n", 0, export.start()) + 1, name)
        for outline in filter(None, map(sources.outline, list(dict.fromkeys(files))[:PARSED_FILES]))
        if (export := DEFAULT_EXPORT.search(outline.text))
    ]


def module_name(file: str) -> str:
    return stem(file.rpartition("/")[0]) if stem(file) == "index" else stem(file)


def _inner(sources: Sources, name: str, files: Sequence[str], form: str) -> Found:
    """What is no unit: a nested function, an attribute, one of a group of constants, a signature."""
    declares = re.compile(form % re.escape(name))
    return [
        _block(outline, number, name)
        for outline in filter(None, map(sources.outline, files[:PARSED_FILES]))
        for number, line in enumerate(outline.lines, 1)
        if name in line and declares.search(line[:300])
    ]


def _block(outline: Outline, line: int, name: str) -> tuple[Outline, Unit]:
    around = outline.unit_at(line)
    owner = f"{around.name}." if around and around.start < line else ""
    return outline, Unit(outline.file, line, outline.end_of_block(line), owner + name, "window")
