"""Python behind the seam, and the units of a Python file."""

import ast
import posixpath
import re
import shlex
import sys
import tomllib
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from ...domain.change import Snippet
from ...domain.suspects import Suspect
from ..base import INLINE, Fault, Language, ProjectFiles
from ..functions import Code
from ..outline import UNNAMED, Outline, Unit
from . import functions, tests
from .syntax import Definition, Function, Import, docstring_of, faults_in, lines_of, parse

_RUNNER_MODULES = re.compile(
    r"_?pytest|pytest_.*|py|pluggy|iniconfig|packaging|pygments|exceptiongroup|tomli|xdist|execnet"
    r"|coverage|hypothesis|mock|nose2?|tox|nox|_?debugloop.*"
)
_COMPILES = """import sys
sys.tracebacklimit = 0
compile(open(sys.argv[1], encoding="utf-8").read(), sys.argv[1], "exec")"""


class _Syntax(Language):
    name = "Python"
    labels = functions.LABELS

    def faults(self, lines: Sequence[str]) -> list[Fault]:
        return faults_in(lines)

    def checkers(self, lines: Sequence[str], faults: Sequence[Fault], python: str) -> Sequence[str]:
        """Another interpreter is always asked, since an older one refuses what ours accepts."""
        if not python or (not faults and Path(python).resolve() == Path(sys.executable).resolve()):
            return ()
        return [f'{shlex.quote(python)} -IS -c {shlex.quote(_COMPILES)} "$file"']

    def read_code(self, snippet: Snippet, path: str, named: str) -> Code[Definition]:
        return functions.read_code(snippet, named)

    def editable(self, path: str, lines: list[str], suspects: Sequence[Suspect]) -> functions.PythonFile:
        return functions.python_file(path, lines, suspects)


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

    def imports(self, outline: Outline, project: ProjectFiles) -> Iterator[str]:
        for node in outline.imports if isinstance(outline, PythonOutline) else ():
            if isinstance(node, ast.Import):
                modules = [alias.name.replace(".", "/") for alias in node.names]
            else:
                package = outline.file.split("/")[: -node.level] if node.level else []
                base = "/".join([*package, *filter(None, (node.module or "").split("."))])
                modules = [base, *(posixpath.join(base, alias.name) for alias in node.names)]
            for module in modules:
                yield from _module(project, module)

    def programs(self, words: Iterable[str], project: ProjectFiles) -> dict[str, list[str]]:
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
        return functions.defines_something(snippet) or (or_declares and functions.only_declares(snippet))

    def unfenced_start(self, lines: Sequence[str]) -> int | None:
        starts = (at for at, line in enumerate(lines) if re.match(r"\s*(def|async def) \w+[(\[]|@\w", line))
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


def _module(project: ProjectFiles, path: str) -> list[str]:
    """The file of the module at this path below a source root, which is a folder that is no package."""
    for tail in (f"{path}.py", f"{path}/__init__.py"):
        for file in project.ending_in(tail):
            if file == tail or f"{file.removesuffix(tail)}__init__.py" not in project.files:
                return [file]
    return []


def _module_name(path: str) -> str:
    return posixpath.basename(path.removesuffix("/__init__.py").removesuffix(".py"))


def _console_scripts(project: ProjectFiles) -> dict[str, str]:
    try:
        scripts = tomllib.loads(project.text("pyproject.toml") or "")["project"]["scripts"]
        return {name: target.partition(":")[0] for name, target in scripts.items()}
    except (ValueError, LookupError, AttributeError, TypeError):
        return {}


class PythonOutline(Outline):
    """Raises SyntaxError."""

    is_parsed = is_watchable = True

    def __init__(self, file: str, text: str) -> None:
        super().__init__(file, text)
        self.tree = parse(self.lines)
        self.nodes = dict(self._python_units(self.tree.body, ""))
        self.units = list(self.nodes)

    def docstring(self, unit: Unit) -> range:
        found = docstring_of(self.nodes[unit]) if unit.kind == "function" else None
        return lines_of(found) if found else range(0)

    def body_start(self, unit: Unit) -> int:
        node = self.nodes[unit]
        return lines_of(node.body[0])[0] if isinstance(node, Function) else unit.start

    def extent(self, unit: Unit) -> range:
        return lines_of(self.nodes[unit])

    def not_run(self, unit: Unit, ran: set[int]) -> Iterable[tuple[int, int]]:
        return _not_run(self.nodes[unit], ran) if unit.kind == "function" else ()

    def statement_at(self, line: int) -> range:
        unit = self.unit_at(line)
        nodes = ast.walk(self.nodes[unit]) if unit in self.nodes else ()
        spans = (lines_of(node) for node in nodes if isinstance(node, ast.stmt) and line in lines_of(node))
        return min(spans, key=len, default=range(line, line + 1))

    @cached_property
    def imports(self) -> list[Import]:
        """Python's import statements, those inside functions too."""
        statements = list(self.tree.body)
        for node in statements:
            if hasattr(node, "body"):
                statements += (inner for block in _blocks(node) for inner in block)
        return [node for node in statements if isinstance(node, Import)]

    def _python_units(self, body: list[ast.stmt], owner: str) -> Iterator[tuple[Unit, ast.stmt]]:
        for node in body:
            lines = lines_of(node)
            if isinstance(node, Function):
                yield Unit(self.file, lines[0], lines[-1], owner + node.name, "function"), node
            elif isinstance(node, ast.ClassDef):
                last = max(node.lineno, lines_of(node.body[0])[0] - 1)
                yield Unit(self.file, lines[0], last, owner + node.name, "class"), node
                yield from self._python_units(node.body, f"{owner}{node.name}.")
            elif isinstance(node, ast.If | ast.Try | ast.With) and _holds_definition(node):
                for block in _blocks(node):
                    yield from self._python_units(block, owner)
            elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
                name = owner + (_variable_set_by(node) or UNNAMED)
                yield Unit(self.file, lines[0], lines[-1], name, "statement"), node


def _blocks(node: ast.stmt) -> list[list[ast.stmt]]:
    """The lists of statements directly under a compound statement."""
    clauses = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    found = [getattr(node, "body", []), *(clause.body for clause in clauses)]
    return [block for block in (*found, getattr(node, "orelse", []), getattr(node, "finalbody", [])) if block]


def _not_run(node: ast.stmt, ran: set[int]) -> Iterator[tuple[int, int]]:
    for block in _blocks(node):
        for statement in block:
            rest = range(lines_of(statement)[0], lines_of(block[-1]).stop)
            if ran.isdisjoint(rest):
                yield rest[0], rest[-1]
                break
            yield from _not_run(statement, ran)


def _holds_definition(node: ast.stmt) -> bool:
    return any(isinstance(inner, Function | ast.ClassDef) for inner in ast.walk(node))


def _variable_set_by(node: ast.stmt) -> str:
    """The variable that the statement sets or fills, as `RATES = ...` and `RATES["a"] = ...` do."""
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.If | ast.Try | ast.For):
        for inner in ast.walk(node):
            if isinstance(inner, ast.Assign | ast.AnnAssign | ast.AugAssign):
                target = inner.targets[0] if isinstance(inner, ast.Assign) else inner.target
                return next((name.id for name in ast.walk(target) if isinstance(name, ast.Name)), "")
    return ""
