"""Which project files a file leads to, found without running it."""

import ast
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator

from .codebase import SCRIPT_SUFFIXES, Codebase, stem
from .outline import Outline

FILES_LIMIT = 150

_SCRIPT_IMPORT = re.compile(r"""\b(?:from|import|require)\s*\(?\s*['"]([^'"\n]+)['"]""")
_QUOTED_WORDS = re.compile(r"""["']([\w./ -]{2,200})["']""")
_TEST_AFFIX = re.compile(r"^[Tt]est_?|_?(?:[Tt]ests?|[Ss]pec|IT)$")
_NAMED_MODULE = re.compile(r"\b[A-Z]\w+|\w+(?=::)|(?<=\bmod )\w+")


def reachable(codebase: Codebase, starts: Iterable[str], hops: int) -> dict[str, int]:
    """The files within `hops` imports of these, each with its distance, nearest first."""
    distances = dict.fromkeys(starts, 0)
    queue = list(distances)
    for file in queue:
        if distances[file] < hops and (outline := codebase.outline(file)):
            for found in imported_by(codebase, outline):
                if found not in distances and len(distances) < FILES_LIMIT:
                    distances[found] = distances[file] + 1
                    queue.append(found)
    return distances


def imported_by(codebase: Codebase, outline: Outline) -> list[str]:
    if outline.file.endswith(".py"):
        found = _python_imports(codebase, outline)
    elif outline.file.endswith(SCRIPT_SUFFIXES):
        found = _script_imports(codebase, outline)
    else:
        found = _files_named(codebase, outline)
    return [file for file in dict.fromkeys(found) if file != outline.file]


def subjects_of(codebase: Codebase, test: Outline) -> list[str]:
    """The files that a test file is named after, and the programs that it names in strings."""
    subject = _TEST_AFFIX.sub("", stem(test.file))
    suffixes = SCRIPT_SUFFIXES if test.file.endswith(SCRIPT_SUFFIXES) else [posixpath.splitext(test.file)[1]]
    found = [file for suffix in suffixes for file in codebase.ending_in(subject + suffix)]
    if re.search(r"subprocess|child_process|os\.system|runpy|pexpect", test.text):
        scripts = _console_scripts(codebase)
        for word in dict.fromkeys(" ".join(_QUOTED_WORDS.findall(test.text)).split()):
            module = scripts.get(word, word).replace(".", "/")
            found += codebase.ending_in(word.lstrip("./"))[:1] + _module(codebase, module)
            found += codebase.ending_in(f"{module}/__main__.py")[:1]
    return [file for file in dict.fromkeys(found) if codebase.may_suspect(file)]


def _python_imports(codebase: Codebase, outline: Outline) -> Iterator[str]:
    for node in outline.imports:
        if isinstance(node, ast.Import):
            modules = [alias.name.replace(".", "/") for alias in node.names]
        else:
            package = outline.file.split("/")[: -node.level] if node.level else []
            base = "/".join([*package, *filter(None, (node.module or "").split("."))])
            modules = [base, *(posixpath.join(base, alias.name) for alias in node.names)]
        for module in modules:
            yield from _module(codebase, module)


def _module(codebase: Codebase, path: str) -> list[str]:
    """The file of the module at this path below a source root, which is a folder that is no package."""
    for tail in (f"{path}.py", f"{path}/__init__.py"):
        for file in codebase.ending_in(tail):
            if file == tail or f"{file.removesuffix(tail)}__init__.py" not in codebase.files:
                return [file]
    return []


def _script_imports(codebase: Codebase, outline: Outline) -> Iterator[str]:
    for target in _SCRIPT_IMPORT.findall(outline.text):
        if target.startswith("."):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(outline.file), target))
        elif target.startswith(("@/", "~/")):
            path = target[2:]
        else:
            continue
        # TypeScript imports `./cart.js` and means `./cart.ts`.
        bases = (re.sub(r"\.[cm]?jsx?$", "", path), posixpath.normpath(f"{path}/index"))
        names = [path, *(base + suffix for base in bases for suffix in SCRIPT_SUFFIXES)]
        yield from [file for name in names for file in codebase.ending_in(name)][:1]


def _files_named(codebase: Codebase, outline: Outline) -> Iterator[str]:
    """Java names classes and Rust modules after their files; a Go file sees its whole folder."""
    folder, suffix = posixpath.dirname(outline.file), posixpath.splitext(outline.file)[1]
    for name in dict.fromkeys(_NAMED_MODULE.findall(outline.text)):
        yield from codebase.ending_in(name + suffix)[:1]
    if suffix == ".go":
        neighbours = (file for file in codebase.sources if posixpath.dirname(file) == folder)
        yield from filter(codebase.may_suspect, neighbours)
    elif suffix == ".rs":
        yield from codebase.ending_in(posixpath.join(posixpath.dirname(folder), "src/lib.rs"))[:1]


def _console_scripts(codebase: Codebase) -> dict[str, str]:
    try:
        scripts = tomllib.loads(codebase.text("pyproject.toml") or "")["project"]["scripts"]
        return {name: target.partition(":")[0] for name, target in scripts.items()}
    except (ValueError, LookupError, AttributeError, TypeError):
        return {}
