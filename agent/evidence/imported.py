"""The names that a source file takes from packages. It reads text, so the file need not parse."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..domain.file_names import Ecosystem
from ..languages.treesitter.imports import SCRIPTS

_PYTHON = re.compile(r"(?m)^[ \t]*(?:from +(\w[\w.]*) +)?import +(\([^()]*\)|(?:[^\n;\\]|\\\n)+)")
_SCRIPT = re.compile(
    r"""(?:\b(?:import|export)\s+(?:type\s+)?(?P<names>[\w$*,\s{}]{1,2000}?)\s*(?:from|=\s*require\()\s*
         | (?P<bound>\{[^{}]{0,2000}\}|(?<![\w$])[\w$]++)\s*=\s*(?:await\s+)?(?:require|import)\(\s*
         | \b(?:require|import)[ (]\s*)
        ['"](?P<module>[@\w][^'"\n]*)['"]\)?(?:\.(?P<member>[\w$]+))?""",
    re.VERBOSE,
)
_GO_BLOCK = re.compile(r"(?m)^import\s*(?:\([^()]*\)|.*)")
_GO = re.compile(r'(?:\b(?!import\b)(\w+)[ \t]+|\. +)?"([^"\n]+)"')
_RUST = re.compile(r"\b(?:use|extern crate)\s+(?:::)?(\w+)([^;]{0,2000});|(?<![\w:])([a-z]\w*+)::")
_ITEM = re.compile(r"([\w$*][\w$.]*)(?:(?:\s+as\s+|\s*:\s*)([\w$]+))?")
_RUST_LEAF = re.compile(r"((?:\w+::)*+\w++)(?!::)(?:\s+as\s+(\w+))?")


class Import(NamedTuple):
    module: str
    """As written: `yaml.loader`, `uuid/v4`, `example.com/lib/sub` or `rand`."""
    local: str
    """What the file calls it. Empty if it gets no name; in Go, if it has its package's own."""
    names: tuple[str, ...]
    """What that is within the module; nothing for the module itself."""
    line: int


def ecosystem_for(file: str) -> Ecosystem | None:
    """Whose packages a source file can import."""
    return next(
        (ecosystem for ecosystem, (suffixes, _) in _LANGUAGES.items() if file.endswith(suffixes)), None
    )


def imports_in(file: str, text: str) -> list[Import]:
    found, line, counted = [], 1, 0
    ecosystem = ecosystem_for(file)
    for module, local, names, at in _LANGUAGES[ecosystem][1](text) if ecosystem else ():
        line, counted = line + text.count("\n", counted, at), at
        found.append(Import(module, local, names, line))
    return found


_Found = Iterator[tuple[str, str, tuple[str, ...], int]]
"""An `Import`, with its offset in the text for its line."""


def _python(text: str) -> _Found:
    for found in _PYTHON.finditer(text):
        for name, alias in _ITEM.findall(re.sub(r"#.*", "", found[2])):
            if found[1]:
                yield f"{found[1]}.{name}", alias or name, (name,), found.start()
            else:
                yield name, alias or name, (), found.start()


def _script(text: str) -> _Found:
    for found in _SCRIPT.finditer(text):
        module, member = found["module"], (found["member"],) if found["member"] else ()
        whole, _, parts = (found["names"] or found["bound"] or "").partition("{")
        for name, alias in _ITEM.findall(whole) or [("", "")] * (not parts):
            yield module, alias or name, member, found.start()
        for name, alias in _ITEM.findall(re.sub(r"\btype\s+", "", parts)):
            yield module, alias or name, (name,) * (name != "default"), found.start()


def _go(text: str) -> _Found:
    for block in _GO_BLOCK.finditer(text):
        for found in _GO.finditer(text, block.start(), block.end()):
            yield found[2], found[1] or "", (), found.start()


def _rust(text: str) -> _Found:
    """A crate needs no `use`, so the start of any path may be one."""
    for found in _RUST.finditer(text):
        crate, rest = found[1] or found[3], found[2] or ""
        alias = re.fullmatch(r"\s+as\s+(\w+)", rest)
        yield crate, alias[1] if alias else crate, (), found.start()
        for path, name in () if alias else _RUST_LEAF.findall(rest):
            if path != "self":
                yield crate, name or path.rpartition(":")[2], tuple(path.split("::")), found.start()


_LANGUAGES: dict[Ecosystem, tuple[tuple[str, ...], Callable[[str], _Found]]] = {
    "python": ((".py",), _python),
    "node": (SCRIPTS, _script),
    "go": ((".go",), _go),
    "rust": ((".rs",), _rust),
}
