"""For an error that says a name is not there: everywhere that it is used, and what is installed."""

import re
from collections.abc import Iterator, Sequence

from ..domain.suspects import MissingName
from ..domain.text import printable
from ..host.masking import Masker
from .clues import Clues
from .codebase import Codebase
from .installed import Installed
from .symptoms import Lack, Symptom

NAMES = 3
USES = 400
LINE_LIMIT = 160


def missing_names(failures: Sequence[Clues], installed: Installed, masker: Masker) -> list[MissingName]:
    found: dict[str, MissingName] = {}
    for clues in failures:
        lack = Symptom.of(clues.test, clues.failure).lack
        if lack and lack.name not in found and len(found) < NAMES:
            package = next(filter(None, map(installed.version, _owners(clues, lack))), "")
            uses = list(_uses(clues.codebase, lack, clues.failure.type, masker))[:USES]
            found[lack.name] = MissingName(name=lack.name, package=printable(package), uses=uses)
    return list(found.values())


def _owners(clues: Clues, lack: Lack) -> Iterator[str]:
    """What may have lost the name: the library that said so, what the error names, or where that is from."""
    yield from (frame.file for frame in clues.failure.frames[-1:] if not frame.in_project)
    owner = lack.owner.partition(".")[0]
    if owner and not clues.codebase.ending_in(f"{owner}/__init__.py"):
        yield owner
        text = "".join(clues.codebase.text(frame.file) or "" for frame in clues.frames[-1:])
        name = re.escape(owner)
        imports = (
            rf"from (\w+)\S* import .*\b{name}\b|import (\w+)\S* as {name}\b|"
            rf"\b{name}\b.*(?:from |require\()['\"](.+?)['\"]"
        )
        yield from map("".join, re.findall(imports, text)[:1])


def _uses(codebase: Codebase, lack: Lack, error: str, masker: Masker) -> Iterator[str]:
    pattern = rf"\b{lack.name}\b"
    if error == "AttributeError":
        pattern = rf"(?:\.|\bdef |\bimport .*|['\"]){pattern}"
    used, sources = re.compile(pattern), set(codebase.sources)
    for file in codebase.sources_first():
        if file in sources and lack.name in (text := codebase.text(file) or ""):
            for number, line in enumerate(masker.mask(text).split("\n"), 1):
                if used.search(line[:1000]):
                    code = line if len(line) <= LINE_LIMIT else f"{line[:LINE_LIMIT]}..."
                    yield printable(f"{file}:{number}:{code}")
