"""Python behind the seam."""

import ast
import posixpath
import re
import sys
import tomllib
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from ...domain.change import Snippet
from ...domain.suspects import Suspect
from ..base import INLINE, Code, EditableFile, Fault, Language
from ..outline import Outline
from ..project import Project
from . import snippets, tests
from .functions import python_file
from .outline import PythonOutline
from .syntax import parse

_RUNNER_MODULES = re.compile(
    r"_?pytest|pytest_.*|py|pluggy|iniconfig|packaging|pygments|exceptiongroup|tomli|xdist|execnet"
    r"|coverage|hypothesis|mock|nose2?|tox|nox|_?debugloop.*"
)


class _Syntax(Language):
    name = "Python"
    labels = snippets.LABELS

    def faults(self, lines: Sequence[str]) -> list[Fault]:
        try:
            parse(lines, compiled=True)
        except SyntaxError as error:
            return [Fault(error.msg, error.lineno or 1)]
        return []

    def read_code(self, snippet: Snippet, path: str, named: str) -> Code:
        return snippets.read_code(snippet, named)

    def editable(self, path: str, lines: list[str], suspects: Sequence[Suspect]) -> EditableFile:
        return python_file(path, lines, suspects)


class Stubs(_Syntax):
    suffixes = (".pyi",)
    is_source = False
    allows_ellipsis = True


class Python(_Syntax):
    suffixes = (".py",)
    constructors = ("__init__", "__new__")
    is_traced = has_inline_tests = prints_outermost_first = True

    def outline(self, file: str, text: str) -> Outline:
        try:
            return PythonOutline(file, text)
        except SyntaxError:
            return Outline(file, text)

    def imports(self, outline: Outline, project: Project) -> Iterator[str]:
        for node in outline.imports if isinstance(outline, PythonOutline) else ():
            if isinstance(node, ast.Import):
                modules = [alias.name.replace(".", "/") for alias in node.names]
            else:
                package = outline.file.split("/")[: -node.level] if node.level else []
                base = "/".join([*package, *filter(None, (node.module or "").split("."))])
                modules = [base, *(posixpath.join(base, alias.name) for alias in node.names)]
            for module in modules:
                yield from _module(project, module)

    def programs(self, words: Iterable[str], project: Project) -> dict[str, list[str]]:
        scripts = _console_scripts(project)
        modules = {word: scripts.get(word, word).replace(".", "/") for word in words}
        return {
            word: _module(project, module) + project.ending_in(f"{module}/__main__.py")[:1]
            for word, module in modules.items()
        }

    def shadowed(self, path: str, files: Collection[str], test_code: Collection[str]) -> str | None:
        file = PurePosixPath(path)
        module = file.parent if file.name == "__init__.py" else file
        if file.suffix not in (".py", ".pyc", ".so", ".pyd"):
            return None
        name = module.name.partition(".")[0]
        is_runners = name in sys.stdlib_module_names or _RUNNER_MODULES.fullmatch(name)
        if is_runners and f"{module.parent}/__init__.py" not in files:
            return name
        is_top_level = path.endswith("__init__.py") or f"{file.parent}/__init__.py" not in files
        is_tests = file.suffix == ".py" and _module_name(path) in map(_module_name, test_code)
        return _module_name(path) if is_top_level and is_tests else None

    def defines(self, snippet: Snippet, *, or_declares: bool = False) -> bool:
        return snippets.defines_something(snippet) or (or_declares and snippets.only_declares(snippet))

    def unfenced_start(self, lines: Sequence[str]) -> int | None:
        starts = (at for at, line in enumerate(lines) if re.match(r"\s*(def|async def) \w+\(|@\w", line))
        start = next(starts, None)
        while start and re.match(r"(import|from|class) \w|\s*$", lines[start - 1]):
            start -= 1
        return start

    def test_part(self, path: str, lines: Sequence[str], seen: set[str]) -> tuple[set[str], bool]:
        names, has_source = tests.names_of_tests(lines, seen - {INLINE})
        return names, bool(names) and not has_source and not path.endswith("__init__.py")

    def is_test_script(self, text: str) -> bool:
        is_judge = re.search(r"[=!]=", text) and re.search(r"\bSystemExit\b|\bexit\(", text)
        is_check = is_judge or re.search(r"(?m)^\s*assert ", text)
        return bool(is_check) and not re.search(r"(?m)^(?:def|class) ", text)

    def checks(self, text: str) -> set[str]:
        return tests.checks(text)

    def alters_tests(self, old: Sequence[str], new: Sequence[str], names: Collection[str]) -> int | None:
        return tests.alters_tests(old, new, names)


def _module(project: Project, path: str) -> list[str]:
    """The file of the module at this path below a source root, which is a folder that is no package."""
    for tail in (f"{path}.py", f"{path}/__init__.py"):
        for file in project.ending_in(tail):
            if file == tail or f"{file.removesuffix(tail)}__init__.py" not in project.files:
                return [file]
    return []


def _module_name(path: str) -> str:
    return posixpath.basename(path.removesuffix("/__init__.py").removesuffix(".py"))


def _console_scripts(project: Project) -> dict[str, str]:
    try:
        scripts = tomllib.loads(project.text("pyproject.toml") or "")["project"]["scripts"]
        return {name: target.partition(":")[0] for name, target in scripts.items()}
    except (ValueError, LookupError, AttributeError, TypeError):
        return {}
