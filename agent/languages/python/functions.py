"""The whole-function edit in Python: reading a reply's code, and changing as few lines for it as can be."""

import ast
import io
import re
import tokenize
from collections import Counter
from collections.abc import Iterator, Sequence

from ...domain.change import Snippet, is_elision
from ...domain.conflicts import conflicts_in, sides_of
from ...domain.lines import indent_of, join_lines, shifted
from ...domain.newer_python import without_fields
from ...domain.suspects import Suspect
from ...domain.text import clip, headline
from ...host.refusal import EditRefusedError
from ..functions import Code, EditableFile, Splice, narrowed, splice_into, with_old_layout
from .syntax import (
    Definition,
    Function,
    Import,
    assigned_name,
    definitions,
    docstring_of,
    faults_in,
    free_names,
    imported_name,
    names_in,
    parse,
    span_of,
)

LABELS = ("python", "py", "python3", "py3", "")
_DEFINES = re.compile(r"\s*(?:async def|def|class) \w+ ?[(:\[]")
_INDENTED = "if 'indented':"


def only_declares(snippet: Snippet) -> bool:
    """Whether the code is nothing but imports and constants."""
    try:
        body = parse(snippet.lines).body if snippet.language in LABELS else []
    except SyntaxError:
        return False
    declares = all(isinstance(node, Import) or assigned_name(node).isupper() for node in body)
    # Printed output may look like a constant.
    return bool(body) and declares and bool(snippet.language or not faults_in(snippet.lines))


def defines_something(snippet: Snippet) -> bool:
    return snippet.language in LABELS and any(map(_DEFINES.match, snippet.lines))


def read_code(snippet: Snippet, named: str = "") -> Code[Definition]:
    """`named` is the function that the heading names, which tells the class of the methods given."""
    lines, module = _parsed(snippet.lines)
    code = Code[Definition]()
    _collect(module, lines, "", code)
    owner, _, last = named.rpartition(".")
    given = {definition.name for definition in code.definitions + code.classes}
    if named and last not in given and not any(name.endswith(f".{last}") for name in given):
        if not last[:1].isupper():
            raise EditRefusedError("heading_mismatch", named=named, last=last)
        owner = named
    for at, new in enumerate(code.definitions):
        is_member = new.name == last or _takes_instance(new)
        if owner and is_member and "." not in new.name:
            code.definitions[at] = Definition(f"{owner}.{new.name}", new.node, lines)
    return code


def _parsed(lines: list[str]) -> tuple[list[str], ast.Module]:
    """A method may come indented as in its class, even below imports that are not."""
    try:
        try:
            return lines, parse(lines)
        except IndentationError as error:
            if error.msg != "unexpected indent":
                raise
            at = (error.lineno or 1) - 1
            lines = [*lines[:at], _INDENTED, *lines[at:]]
            return lines, parse(lines)
    except SyntaxError as error:
        line = "".join(lines[(error.lineno or 1) - 1 :][:1]).strip()
        raise EditRefusedError(
            "invalid_code", language="Python", fault=error.msg, line=clip(line, 120)
        ) from error


def _collect(
    parent: ast.Module | ast.ClassDef | ast.If, lines: list[str], scope: str, code: Code[Definition]
) -> None:
    for node in parent.body[bool(docstring_of(parent)) :]:
        if isinstance(node, ast.If) and lines[node.lineno - 1] == _INDENTED:
            _collect(node, lines, scope, code)
        elif isinstance(node, ast.ClassDef):
            code.classes.append(Definition(scope + node.name, node, lines))
            _collect(node, lines, f"{scope}{node.name}.", code)
        elif name := node.name if isinstance(node, Function) else assigned_name(node):
            code.definitions.append(Definition(scope + name, node, lines))
        elif isinstance(node, Import):
            code.imports.append(node)
        elif ast.unparse(node) not in ("...", "pass"):
            code.statements.append(node)


class PythonFile(EditableFile[Definition]):
    def __init__(self, path: str, lines: list[str], suspects: Sequence[Suspect]) -> None:
        super().__init__(path, lines, suspects)
        try:
            self.module = parse(lines)
        except SyntaxError as error:
            raise EditRefusedError(
                "file_does_not_parse", path=path, fault=error.msg, line=error.lineno
            ) from error
        self.definitions = list(definitions(self.module, lines))

    def namesakes(self, new: Definition) -> list[Definition]:
        def is_alike(old: Definition) -> bool:
            if new.is_block:
                is_class = isinstance(new.node, ast.ClassDef)
                return isinstance(old.node, ast.ClassDef if is_class else Function) and old.answers_to(
                    new.name
                )
            return old.name == new.name and not old.is_block

        return list(filter(is_alike, self.definitions))

    def is_suspect(self, old: Definition) -> bool:
        return any(at.function == old.name and at.start_line - 1 < old.span.stop for at in self.suspects)

    def _likeliest(self, namesakes: list[Definition], new: Definition) -> list[Definition]:
        found = narrowed(namesakes, lambda old: not any(at.endswith("overload") for at in old.decorators))
        if len({old.name for old in found}) > 1:
            found = narrowed(found, self.is_suspect)
        if len({old.name for old in found}) > 1:
            return found
        # A property's getter and setter, or the branches of an `if`, share one qualified name.
        return narrowed(
            found,
            lambda old: new.decorators and old.decorators == new.decorators,
            lambda old: _parameters(old) == _parameters(new),
            lambda old: any(at.start_line - 1 in old.span for at in self.suspects),
        )

    def _unknown(self, code: Code[Definition], fresh: list[Definition]) -> list[Definition]:
        """A new class comes whole, in place of its members."""
        classes = [new for new in code.classes if not self.namesakes(new)]
        inside = tuple(f"{new.name}." for new in classes)
        return [new for new in classes + super()._unknown(code, fresh) if not new.name.startswith(inside)]

    def _wanted(self, candidates: list[Definition], changed: list[Definition]) -> list[Definition]:
        users: list[ast.AST] = [self.module, *(new.node for new in changed)]

        def is_used(new: Definition) -> bool:
            return any(new.name in (names_in if new.is_block else free_names)(user) for user in users)

        return [new for new in candidates if "." in new.name or is_used(new)]

    def _replacement(self, old: Definition, new: Definition) -> Splice:
        lines = _rewritten(old, new, self.step)
        if old.node.col_offset != len(old.indent) or new.node.col_offset != len(new.indent):
            raise EditRefusedError("function_shares_line", name=new.name)
        return Splice(old.span.start, old.span.stop, lines)

    def _insertion(self, new: Definition, replaced: list[Definition]) -> Splice:
        owner = new.name.rpartition(".")[0]
        if not owner and _takes_instance(new):
            owner = next((old.name.rpartition(".")[0] for old in replaced if "." in old.name), "?")
        if owner:
            classes = [
                old
                for old in self.definitions
                if isinstance(old.node, ast.ClassDef) and old.answers_to(owner)
            ]
            if len(classes) != 1:
                raise EditRefusedError("class_unclear", path=self.path, name=new.name)
            at, gap = classes[0].span.stop, [""] * new.is_block
            return Splice(at, at, gap + _indented(new, classes[0].indent + self.step, self.step))
        text = _indented(new, "", self.step)
        users = [old.line for old in replaced]
        users += [node.lineno for node in self.module.body if new.name in free_names(node)]
        for node in self.module.body:
            if users and min(users) <= (node.end_lineno or 0):
                at = span_of(node, self.lines).start
                return Splice(at, at, text + ["", ""] * isinstance(node, Function | ast.ClassDef))
        return Splice(len(self.lines), len(self.lines), ["", ""] * bool(self.lines) + text)

    def _with_changes(
        self, splices: list[Splice], imports: list[Import], changed: list[Definition]
    ) -> list[str]:
        splice_into(lines := list(self.lines), splices)
        users: list[ast.AST] = [new.node for new in changed] or [self.module]
        return _with_imports(lines, imports, set().union(*map(free_names, users)))

    def _keeps_bases(self, old: Definition, new: Definition) -> bool:
        return _bases(new.node) in ([], _bases(old.node))

    def _new_statements(self, code: Code[Definition]) -> Iterator[str]:
        given = {"print", "__name__", *(new.name for new in code.definitions + code.classes)}
        for node in code.statements:
            is_example = isinstance(node, ast.Expr | ast.Assert | ast.If | ast.For | ast.With | ast.Try)
            if not (is_example and names_in(node) & given) and ast.dump(node) not in self._statements():
                yield ast.unparse(node)

    def _statements(self) -> set[str]:
        bodies = [self.module, *(old.node for old in self.definitions if isinstance(old.node, ast.ClassDef))]
        return {ast.dump(node) for parent in bodies for node in ast.iter_child_nodes(parent)}


class ConflictedFile(PythonFile):
    """Code resolves a file's merge conflicts if it gives the same program whichever side it is put into."""

    def __init__(self, path: str, lines: list[str], suspects: Sequence[Suspect]) -> None:
        ours, theirs = sides_of(lines)
        super().__init__(path, ours, suspects)
        self.sides = [PythonFile(path, side, suspects) for side in (ours, theirs)]

    def namesakes(self, new: Definition) -> list[Definition]:
        return [old for side in self.sides for old in side.namesakes(new)]

    def has_already(self, new: Definition) -> bool:
        return all(side.has_already(new) for side in self.sides)

    def edited(self, code: Code[Definition]) -> list[str]:
        results = [side.edited(code) for side in self.sides]
        # In any order, since what only one side has is added to the other in another place.
        ours, theirs = (Counter(filter(None, ast.unparse(parse(at)).split("\n"))) for at in results)
        if unsettled := list((ours - theirs) + (theirs - ours)):
            raise EditRefusedError("conflict_left_open", path=self.path, unsettled=headline(unsettled[0]))
        return results[0]


def python_file(path: str, lines: list[str], suspects: Sequence[Suspect]) -> PythonFile:
    try:
        return PythonFile(path, lines, suspects)
    except EditRefusedError:
        if not conflicts_in(lines):
            raise
        return ConflictedFile(path, lines, suspects)


def _parameters(definition: Definition) -> list[str]:
    return [arg.arg for arg in definition.node.args.args] if isinstance(definition.node, Function) else []


def _takes_instance(definition: Definition) -> bool:
    return _parameters(definition)[:1] in (["self"], ["cls"])


def _bases(node: ast.stmt) -> list[str]:
    return [ast.unparse(base) for base in getattr(node, "bases", ())]


def _rewritten(old: Definition, new: Definition, step: str) -> list[str]:
    """The lines that replace `old`: `new`, with the decorators, docstring and comments that it left out."""
    before = list(old.source[old.span.start : old.span.stop])
    lines = _indented(new, old.indent, step, before)
    kept, given = docstring_of(old.node), docstring_of(new.node)
    if kept and isinstance(new.node, Function) and _is_abridged(new.node, old.node):
        first = span_of(new.node.body[0], new.source)
        if _starts_line(kept, old.source) and _starts_line(new.node.body[0], new.source):
            at = first.start - new.span.start
            while not given and lines[at - 1].strip()[:1] in ("", "#"):
                at -= 1
            lines[at : at + len(first) * bool(given)] = old.source[kept.lineno - 1 : kept.end_lineno]
    if not new.decorators:
        lines[:0] = before[: old.node.lineno - 1 - old.span.start]
    # A comment that admits to leaving code out must stay, so that the edit is refused.
    if any(is_elision(line) for line in lines if line not in before):
        return lines
    mixed = with_old_layout(before, lines, "#")
    return mixed if _meaning(mixed) == _meaning(lines) else lines


def _indented(new: Definition, indent: str, step: str, before: Sequence[str] = ()) -> list[str]:
    """The definition's lines, starting at `indent` and going one `step` deeper for each block."""
    lines = list(new.source[new.span.start : new.span.stop])
    result, depth = list(lines), 0
    statement: tuple[str, str] | None = None
    done = 0
    for token in _tokens(lines):
        row = token.start[0] - 1
        if token.type in (tokenize.INDENT, tokenize.DEDENT):
            depth += 1 if token.type == tokenize.INDENT else -1
        elif token.type == tokenize.NEWLINE:
            statement = None
        elif token.type not in (tokenize.NL, tokenize.ENDMARKER) and (
            statement or token.type != tokenize.COMMENT
        ):
            is_docstring = statement is None and token.type == tokenize.STRING
            statement = statement or (indent_of(lines[row]), indent + step * (depth - bool(new.indent)))
            for at in range(done, token.end[0]):
                moved = shifted(lines[at], *statement)
                if at < row and lines[at].lstrip().startswith("#"):
                    result[at] = statement[1] + lines[at].lstrip()
                # White space inside a string is part of its value, unless the file shows that it moved too.
                elif at <= row or is_docstring or (moved in before and lines[at] not in before):
                    result[at] = moved
            done = token.end[0]
    result[done:] = [shifted(line, new.indent, indent) for line in lines[done:]]
    return result


def _tokens(lines: Sequence[str]) -> list[tokenize.TokenInfo]:
    try:
        return list(tokenize.generate_tokens(io.StringIO(without_fields(join_lines(lines))).readline))
    except tokenize.TokenError as error:
        raise EditRefusedError("code_does_not_fit") from error


def _is_abridged(new: Function, old: ast.stmt) -> bool:
    given = " ".join((ast.get_docstring(new) or "").split()).rstrip(". …")
    return isinstance(old, Function) and " ".join((ast.get_docstring(old) or "").split()).startswith(given)


def _starts_line(node: ast.stmt, source: Sequence[str]) -> bool:
    return node.col_offset == len(indent_of(source[node.lineno - 1]))


def _meaning(lines: list[str]) -> str | None:
    try:
        return ast.dump(parse(["if 1:", *lines] if indent_of(lines[0]) else lines))
    except SyntaxError:
        return None


def _with_imports(lines: list[str], imports: Sequence[Import], used: set[str]) -> list[str]:
    """Add each imported name that the new code uses and the file lacks."""
    for statement in imports:
        for alias in statement.names:
            name = imported_name(alias)
            is_future = _module_of(statement) == "__future__"
            if (name in used or is_future) and not _has(parse(lines), lines, statement, alias):
                lines = _added(lines, statement, alias)
    return lines


def _module_of(statement: Import) -> str | None:
    return "." * statement.level + (statement.module or "") if isinstance(statement, ast.ImportFrom) else None


def _at_module_level(node: ast.AST) -> Iterator[Import]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Import):
            yield child
        elif isinstance(child, ast.If | ast.Try | ast.ExceptHandler | ast.With):
            yield from _at_module_level(child)


def _has(module: ast.Module, lines: list[str], statement: Import, alias: ast.alias) -> bool:
    name = imported_name(alias)
    others = [(old, at) for old in _at_module_level(module) for at in old.names if imported_name(at) == name]
    if any(_origin(*other) == _origin(statement, alias) for other in others):
        return True
    if others and not (isinstance(statement, ast.Import) and isinstance(others[0][0], ast.Import)):
        raise EditRefusedError("import_clashes", statement=ast.unparse(others[0][0]), name=name)
    return any(definition.name == name for definition in definitions(module, lines))


def _origin(statement: Import, alias: ast.alias) -> tuple[str, str]:
    """The same for the relative and the absolute way to import something."""
    return (_module_of(statement) or "").rpartition(".")[2], alias.name


def _added(lines: list[str], statement: Import, alias: ast.alias) -> list[str]:
    module, source = parse(lines), _module_of(statement)
    docstring = docstring_of(module)
    leading: list[Import] = []
    for node in module.body[bool(docstring) :]:
        if isinstance(node, Import):
            leading.append(node)
        elif leading or not isinstance(node, ast.Assign):
            break
    for old in leading:
        line, end = lines[old.lineno - 1].encode(), old.names[-1].end_col_offset
        if source and _module_of(old) == source and old.lineno == old.end_lineno and old.names[0].name != "*":
            longer = line[:end] + f", {ast.unparse(alias)}".encode() + line[end:]
            return [*lines[: old.lineno - 1], longer.decode(), *lines[old.lineno :]]
    new = [f"{f'from {source} ' if source else ''}import {ast.unparse(alias)}"]
    plain = [old for old in leading if _module_of(old) in (None, "__future__")]
    above = [] if source == "__future__" else leading if source else plain
    if above:
        at = above[-1].end_lineno or 0
    elif leading and source != "__future__":
        at = leading[0].lineno - 1
    elif docstring:
        at, new = docstring.end_lineno or 0, ["", *new]
    else:
        at = next((at for at, line in enumerate(lines) if not line.startswith("#")), len(lines))
        new += [""] * (0 if leading or not "".join(lines[at : at + 1]) else 2)
    return lines[:at] + new + lines[at:]
