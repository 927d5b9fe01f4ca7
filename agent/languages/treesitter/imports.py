"""From what a file imports to the project's files, by each language's own rules."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from ...domain.file_names import is_test_file
from ...domain.lines import split_lines
from ..base import ProjectFiles
from .syntax import Grammar, Source, names_in, text_of
from .tests import TestPart

SCRIPTS = (".js", ".ts", ".mjs", ".cjs", ".jsx", ".tsx", ".mts", ".cts", ".vue", ".svelte")
C_BODIES = (".c", ".cc", ".cpp", ".cxx", ".c++")
C_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".h++", ".inl", ".ipp", ".tpp")
C_FUNCTION = (
    r"(?m)^(?!static\b|int\s+main\b)\w[^;{}=#\n]{0,200}?[\s*&:](\w+)\s*\([^;{}]{0,600}\)[\w\s]{0,40}[{:]"
)
"""The definition of one that other files can call."""
LINKED_FILES = 3_000
NAMESAKES = 3

_INCLUDE = re.compile(r'(?m)^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)')
_SCRIPT_IMPORT = re.compile(r"""\b(?:from|import|require)\s*\(?\s*['"]([^'"\n]+)['"]""")
_JSON_EXTRAS = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])', re.DOTALL)
_BUILT = re.compile(r"(^|/)(?:dist|build|lib|out)(?:/(?:esm|cjs|src))?(?=/|$)(?!.*/(?:dist|build|lib|out)/)")
_RUST_MODULE = re.compile(
    r'(?:#\[path\s*=\s*"([^"]+)"\]\s*(?:#\[[^\]]*\]\s*)*)?(?:pub(?:\([^()]*\))?\s+)?\bmod\s+(\w+)\s*;'
)
_RUST_DOC_PAGE = re.compile(
    r"(?:\bdoc\s*=\s*include_str!|\bdoctest!|\bdoc_comment!\s*[({]\s*include_str!)\s*\(\s*"
    r'(concat!\(\s*env!\("CARGO_MANIFEST_DIR"\),\s*)?"([^"]+)"'
)
_RUST_PATH = re.compile(r"\b((?:\w+::)+)(\{[^;]*\}|\w*)")


def script_imports(file: str, source: Source, project: ProjectFiles) -> Iterator[str]:
    return scripts_named(file, source.text, project)


def scripts_named(file: str, text: str, project: ProjectFiles) -> Iterator[str]:
    for target in dict.fromkeys(_SCRIPT_IMPORT.findall(text)):
        if target.startswith("."):
            paths = [_join(posixpath.dirname(file), target)]
        else:
            paths = [*_aliased(file, target, project), *_in_workspace(target, project)]
        found = [each for path in paths for each in _script_at(path, project)]
        if target.startswith(("@/", "~/")):
            found += (each for name in _script_names(target[2:]) for each in project.ending_in(name))
        yield from found[:1]


def _script_names(path: str) -> list[str]:
    # TypeScript imports `./cart.js` and means `./cart.ts`.
    bases = (re.sub(r"(?:\.d)?\.[cm]?[jt]sx?$", "", path), _join(path, "index"))
    return [path, *(base + suffix for base in bases for suffix in SCRIPTS)]


def _script_at(path: str, project: ProjectFiles) -> list[str]:
    """A file, or a package's entry. Built files are seldom in the project, so their source stands in."""
    package = _json(project, _join(path, "package.json"))
    entries = [package.get(key) for key in ("source", "exports", "main", "module")]
    paths = [
        *(_join(path, entry) for entry in _strings(entries)),
        path,
        *[_join(path, "src")] * bool(package),
    ]
    paths = [each for path in paths for each in (path, _BUILT.sub(r"\1src", path))]
    return [name for path in paths for name in _script_names(path) if name in project.files]


def _aliased(file: str, target: str, project: ProjectFiles) -> Iterator[str]:
    """By `paths` and `baseUrl` in the TypeScript settings above the file, and `imports` in package.json."""
    configs = [
        _join(str(at), name)
        for at in PurePosixPath(file).parents
        for name in ("tsconfig.json", "jsconfig.json", "package.json")
    ]
    for config in configs:
        folder, settings = posixpath.dirname(config), _json(project, config)
        bases = (
            _join(folder, base.removesuffix(".json") + ".json") for base in _strings(settings.get("extends"))
        )
        configs += [base for base in bases if base not in configs]
        options = _table(settings.get("compilerOptions"))
        root = _join(folder, *_strings(options.get("baseUrl")))
        for alias, places in (_table(options.get("paths")) | _table(settings.get("imports"))).items():
            if found := re.fullmatch(re.escape(alias).replace(r"\*", "(.*)", 1), target):
                yield from (_join(root, at.replace("*", "".join(found.groups()))) for at in _strings(places))
        if "baseUrl" in options:
            yield _join(root, target)


def _in_workspace(target: str, project: ProjectFiles) -> Iterator[str]:
    for manifest in project.ending_in("package.json"):
        package = _json(project, manifest)
        if f"{target}/".startswith(f"{package.get('name')}/"):
            folder, rest = posixpath.dirname(manifest), "." + target.removeprefix(str(package["name"]))
            yield from (_join(folder, at) for at in _strings(_table(package.get("exports")).get(rest)))
            yield from (_join(folder, rest), _join(folder, "src", rest))


def go_imports(file: str, source: Source, project: ProjectFiles) -> Iterator[str]:
    """The files of its own package and of those that it imports."""
    folders = [_join(posixpath.dirname(file))]
    paths = re.findall(r'"([^"]+)"', " ".join(map(text_of, source.imports)))
    for manifest in project.ending_in("go.mod"):
        if module := re.search(r'(?m)^module\s+"?([^\s"]+)', project.text(manifest) or ""):
            inside = (path for path in paths if f"{path}/".startswith(f"{module[1]}/"))
            folders += (_join(posixpath.dirname(manifest), "." + at.removeprefix(module[1])) for at in inside)
    for folder in folders:
        yield from (at for at in project.inside(folder) if at.endswith(".go") and not at.endswith("_test.go"))


def rust_imports(file: str, source: Source, project: ProjectFiles) -> Iterator[str]:
    yield from _declared_modules(file, source.text, project)
    crates = {}
    for manifest in project.ending_in("Cargo.toml"):
        for name in re.findall(
            r'(?m)^\[(?:package|lib)\][^\[]*?^name\s*=\s*"(.+?)"', project.text(manifest) or ""
        ):
            crates[name.replace("-", "_")] = _join(posixpath.dirname(manifest), "src")
    own = _module_folder(file)
    above = (_join(str(folder), "src") for folder in PurePosixPath(file).parents)
    root = next((at for at in above if _rust_module(at, project)), own)
    starts = {**crates, "crate": root, "self": own, "super": _join(own, "..")}
    for path, last in dict.fromkeys(_RUST_PATH.findall(source.text)):
        first, *rest = path.split("::")[:-1]
        # Without a manifest to say otherwise, a test outside `src` means the crate beside it.
        folder = starts.get(first) or (_join(own, first) if crates or file.startswith(root) else root)
        for step in (".", *rest):
            folder = _join(folder, ".." if step == "super" else step)
            yield from _rust_module(folder, project)
        for name in re.findall(r"\w+", last):
            yield from _rust_module(_join(folder, name), project)


def rust_built_for_tests(grammar: Grammar, file: str, project: ProjectFiles) -> Iterator[str]:
    """The modules that it declares under `cfg(test)`, with their own, and the pages that are doc tests."""
    text, folder = project.text(file) or "", posixpath.dirname(file)
    for is_from_crate, path in _RUST_DOC_PAGE.findall(text):
        crate = folder.rpartition("src")[0]
        page = _join(crate, f"./{path}") if is_from_crate else _join(folder, path)
        if page in project.files and re.search(r"```|~~~", project.text(page) or ""):
            yield page
    found = [file] if re.search(r"(?m)^#!\[cfg\(test\)\]", text) else []
    if "test" in text and _RUST_MODULE.search(text):
        tests = TestPart(Source(grammar, split_lines(text)))
        for each in tests.source.outermost:
            if each.core.type == "mod_item" and not each.is_block and tests.is_marked(each.node):
                inside = _join(_module_folder(file), *each.owner.split("."), "mod.rs") if each.owner else file
                declared = "".join(map(text_of, (*each.attributes, each.node)))
                found += _declared_modules(inside, declared, project)
    for module in found:
        yield module
        found += {*_declared_modules(module, project.text(module) or "", project)} - {*found}


def _declared_modules(file: str, text: str, project: ProjectFiles) -> Iterator[str]:
    folder = posixpath.dirname(file)
    for path, name in _RUST_MODULE.findall(text):
        if path:
            yield from {_join(folder, path)} & project.files
        else:
            # The root of a test or a binary has its modules beside it, whatever it is called.
            places = (_join(_module_folder(file), name), _join(folder, name))
            yield from [at for place in places for at in _rust_module(place, project)][:1]


def _module_folder(file: str) -> str:
    return _join(re.sub(r"(?:^|/)(?:lib|main|mod)\.rs$|\.rs$", "", file))


def _rust_module(folder: str, project: ProjectFiles) -> list[str]:
    names = (f"{folder}.rs", *(_join(folder, name) for name in ("mod.rs", "lib.rs", "main.rs")))
    return [name for name in names if name in project.files][:1]


def class_imports(file: str, source: Source, project: ProjectFiles) -> Iterator[str]:
    """Java and C# name a file after its class. Of namesakes, that in the best-named folders is meant."""
    words = set(re.findall(r"\w+", " ".join(map(text_of, source.imports))))
    suffix, own = posixpath.splitext(file)[1], set(re.findall(r"\w+", posixpath.dirname(file)))
    for name in sorted(names_in(source.root)):
        if found := project.ending_in(name + suffix):
            known = words if name in words else words | own
            yield min(found, key=lambda at: len(set(re.findall(r"\w+", posixpath.dirname(at))) - known))


def c_imports(file: str, source: Source, project: ProjectFiles) -> Iterator[str]:
    """What it includes, a header's own implementation, and the files that a linker would add for it."""

    def nearest(files: list[str]) -> list[str]:
        return sorted(files, key=lambda at: -len(posixpath.commonpath([file, at])))[:1]

    for path in _INCLUDE.findall(source.text):
        beside = {_join(posixpath.dirname(file), path)} & project.files
        yield from beside or nearest(project.ending_in(path.rpartition("./")[2]))
    if file.endswith(C_HEADERS):
        stem = PurePosixPath(file).stem
        yield from nearest([at for suffix in C_BODIES for at in project.ending_in(stem + suffix)])
    linked = _linked(project)
    for name in dict.fromkeys(re.findall(r"\b(\w+)\s*\(", source.text)):
        if len(files := linked.get(name, [])) <= NAMESAKES and file not in files:
            yield from files


def _linked(project: ProjectFiles) -> dict[str, list[str]]:
    if project.linked is None:
        project.linked = defaultdict(list)
        bodies = sorted(at for at in project.files if at.endswith(C_BODIES) and not is_test_file(at))
        for file in bodies[:LINKED_FILES]:
            for name in set(re.findall(C_FUNCTION, project.text(file) or "")):
                project.linked[name].append(file)
    return project.linked


def _join(*parts: str) -> str:
    return posixpath.normpath(posixpath.join(*parts))


def _json(project: ProjectFiles, file: str) -> dict[str, Any]:
    """With the comments and trailing commas that TypeScript allows."""
    if file not in project.files:
        return {}
    if file not in project.settings:
        text, project.settings[file] = project.text(file) or "", {}
        with suppress(ValueError, RecursionError):
            project.settings[file] = _table(
                json.loads(_JSON_EXTRAS.sub(r"\1", _JSON_EXTRAS.sub(r"\1", text)))
            )
    return project.settings[file]


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _strings(value: object) -> list[str]:
    """Those in a value that may be a string, a list, or a table of conditions."""
    if isinstance(value, dict):
        value = [each for key, each in value.items() if key != "types" and not key.startswith("./")]
    if isinstance(value, list):
        return [string for each in value for string in _strings(each)]
    return [value] if isinstance(value, str) else []
