"""The versions of packages that a manifest asks for, or that a lock file holds."""

import codecs
import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from ..domain.file_names import Ecosystem, ecosystem_of, is_lock_file
from ..python_env.virtualenv import normalized

ANY = "*"
VERSION_LIMIT = 60
TOML_LIMIT = 1_000_000

Versions = dict[str, set[str]]
"""By a package's `key_of`. A lock file may hold several of one package."""
_Pairs = Iterator[tuple[str, str]]

_REQUIREMENT = re.compile(
    r"[ \t]*(\w[\w.-]*+)[ \t]*(?:\[[^\]\n]*\])?[ \t(]*+([<>=~!][<>=~!\w.*+, \t]*|@ *\S+|(?=[;#\\]|$))"
)
_IN_SETUP = re.compile(
    r"""(?m)(?:^[ \t]+|_requires? *= *|["'])(\w[\w.-]*+(?:\[.*?\])? *[<>=~!]=? ?=? ?\d[^"'\n]*)"""
)
_LISTS_PACKAGES = re.compile(r"(?i)dependenc|^(?:dev-)?packages$|^overrides$|^resolutions$|^catalogs?$")
_UNVERSIONED = ("path", "git", "url", "file", "workspace")
_OWN_NAME = re.compile(r"""(?m)(?:^name *= *["']|"name" *: *"|^module +"?)([^"'\s]+)""")
_LOCKED = re.compile(r'(?m)^(name|version) = "([^"\n]+)"')
_YARN = re.compile(r'(?m)^"?(@?[^@\s"#]+)@.*:\n +version:? "?([^"\s]+)')
_PNPM = re.compile(r"""(?m)^  ['"]?/?((?:@[^/\s]+/)?[^@/\s'":]+)[@/](\d[^\s_(:'"]*)""")
_GO = re.compile(
    r'(?m)^(?:require|replace)?[ \t]*"?([\w.~/-]+)"?[ \t]+(?:(?:v\S+ +)?=> +\S+ +)?(v\d\S*+)(?! +=>)'
)
_GO_NOT_USED = re.compile(r"(?ms)^(?:exclude|retract) *\(.*?^\)")
_GO_MAJOR = re.compile(r"[/.]v\d+$")


def key_of(ecosystem: Ecosystem, name: str) -> str:
    """The same for every spelling of a package's name, and in Go for every major version."""
    return (
        normalized(name) if ecosystem == "python" else _GO_MAJOR.sub("", name) if ecosystem == "go" else name
    )


def versions_in(path: str, data: bytes) -> Versions:
    """Empty for any other kind of file, and for one that cannot be parsed."""
    if not (ecosystem := ecosystem_of(path)):
        return {}
    # Windows PowerShell saves the output of `pip freeze` as UTF-16.
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    text, found = re.sub("\r\n?", "\n", data.decode(encoding, "replace")), defaultdict(set)
    with suppress(ValueError, RecursionError):
        for name, version in _reader(path)(text):
            found[key_of(ecosystem, name)].add(_plain(version))
        return dict(found)
    return {}


def own_name(path: str, text: str) -> str:
    """The key of the package whose manifest this is; empty if it names none."""
    found, ecosystem = _OWN_NAME.search(text), ecosystem_of(path)
    return key_of(ecosystem, found[1]) if found and ecosystem else ""


def requirement(text: str) -> _Pairs:
    """The name and the versions in one of Python's, if that is what the text is."""
    if found := _REQUIREMENT.match(text.partition(" --")[0].rstrip()):
        yield found[1], found[2].replace(" ", "")


def toml_table(text: str, *keys: str) -> dict[str, Any]:
    """Empty if there is none under these keys, or the text is no TOML."""
    with suppress(ValueError, RecursionError):
        return table(tomllib.loads(text) if len(text) <= TOML_LIMIT else None, *keys)
    return {}


def table(value: object, *keys: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {}
    return table(value.get(keys[0]), *keys[1:]) if keys else value


def order_of(version: str) -> tuple[int, ...]:
    """What versions sort by: the first run of dotted numbers. Empty if there is none."""
    found = re.search(r"\d{1,18}(?:\.\d{1,18})*", version)
    return tuple(map(int, re.sub(r"(?:\.0+)+$", "", found[0]).split("."))) if found else ()


def _plain(version: str) -> str:
    """Of an address only the end is kept, since a login may stand before that."""
    version = version.rpartition("/")[2].rpartition("@")[2]
    return version.strip().lstrip("=")[:VERSION_LIMIT] or ANY


def _reader(path: str) -> Callable[[str], _Pairs]:
    name = path.lower().rpartition("/")[2]
    if name in _READERS:
        return _READERS[name]
    return _toml_lock if is_lock_file(name) else _requirements


def _requirements(text: str) -> _Pairs:
    return (pair for line in text.split("\n") for pair in requirement(line))


def _setup(text: str) -> _Pairs:
    return (pair for found in _IN_SETUP.findall(text) for pair in requirement(found))


def _listed(value: object, in_list: bool = False) -> _Pairs:
    """In a list of packages, a key is one of them unless it holds a list or a table of more."""
    if isinstance(value, list):
        for each in value:
            yield from requirement(each) if in_list and isinstance(each, str) else ()
    for key, inner in table(value).items():
        version = table(inner).get("version") or table(inner).get("tag") or table(inner).get("rev") or inner
        if in_list and isinstance(version, str):
            yield str(table(inner).get("package", key)), version
        elif not (in_list and any(isinstance(table(inner).get(at), str | bool) for at in _UNVERSIONED)):
            yield from _listed(inner, in_list or bool(_LISTS_PACKAGES.search(key)))


def _toml(text: str) -> _Pairs:
    return _listed(toml_table(text))


def _toml_lock(text: str) -> _Pairs:
    """Tools write these in one form, and a TOML parser takes seconds for each megabyte."""
    for entry in re.split(r"\[\[packages?\]\]\n", text)[1:]:
        fields = dict(_LOCKED.findall(entry.partition("\n[")[0]))
        if len(fields) == 2:
            yield fields["name"], fields["version"]


def _pipfile_lock(text: str) -> _Pairs:
    return _listed(
        {key: each for key, each in table(json.loads(text)).items() if key != "_meta"}, in_list=True
    )


def _npm_lock(text: str) -> _Pairs:
    lock = table(json.loads(text))
    packages = table(lock, "packages")
    for place, entry in packages.items():
        entry = packages.get(str(entry.get("resolved"))) if table(entry).get("link") else entry
        if "node_modules/" in place and (version := table(entry).get("version")):
            yield place.rpartition("node_modules/")[2], str(version)
    holders = [] if packages else [lock]
    for holder in holders:
        for name, entry in table(holder, "dependencies").items():
            holders.append(entry)
            yield name, str(table(entry).get("version", ANY))


def _matches(pattern: re.Pattern[str]) -> Callable[[str], _Pairs]:
    return lambda text: iter(pattern.findall(text))


def _go_mod(text: str) -> _Pairs:
    """A replacement's version counts, and not that of what it replaces."""
    found = sorted(_GO.finditer(_GO_NOT_USED.sub("", text)), key=lambda each: "=>" in each[0])
    return iter({each[1]: each[2] for each in found}.items())


_READERS: dict[str, Callable[[str], _Pairs]] = {
    **dict.fromkeys(("pyproject.toml", "pipfile", "cargo.toml"), _toml),
    **dict.fromkeys(("setup.py", "setup.cfg"), _setup),
    **dict.fromkeys(("package-lock.json", "npm-shrinkwrap.json"), _npm_lock),
    "pipfile.lock": _pipfile_lock,
    "package.json": lambda text: _listed(json.loads(text)),
    "yarn.lock": _matches(_YARN),
    "pnpm-lock.yaml": _matches(_PNPM),
    "go.mod": _go_mod,
}
