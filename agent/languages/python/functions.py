"""The whole-function form: matching the definitions in a reply to those of a file."""

import ast
from collections import Counter
from collections.abc import Sequence

from ...domain.change import EDIT_LIMIT
from ...domain.conflicts import conflicts_in, sides_of
from ...domain.lines import step_of
from ...domain.suspects import Suspect
from ...domain.text import headline
from ...host.refusal import EditRefusedError
from .rewrite import indented, rewritten, with_imports
from .snippets import Code
from .syntax import Definition, Function, definitions, free_names, names_in, parse, span_of

Splice = tuple[int, int, list[str]]


class PythonFile:
    def __init__(self, path: str, lines: list[str], suspects: Sequence[Suspect]) -> None:
        try:
            self.module = parse(lines)
        except SyntaxError as error:
            raise EditRefusedError(
                "file_does_not_parse", path=path, fault=error.msg, line=error.lineno
            ) from error
        self.path, self.lines = path, lines
        self.definitions = list(definitions(self.module, lines))
        self.suspects = [suspect for suspect in suspects if suspect.file == path]
        self.step = step_of(lines) or "    "

    def namesakes(self, new: Definition) -> list[Definition]:
        def is_alike(old: Definition) -> bool:
            if new.is_block:
                is_class = isinstance(new.node, ast.ClassDef)
                return isinstance(old.node, ast.ClassDef if is_class else Function) and old.answers_to(
                    new.name
                )
            return old.name == new.name and not old.is_block

        return list(filter(is_alike, self.definitions))

    def has_already(self, new: Definition) -> bool:
        return any(map(new.repeats, self.namesakes(new)))

    def is_suspect(self, old: Definition) -> bool:
        return any(at.function == old.name and at.start_line - 1 < old.span.stop for at in self.suspects)

    def edited(self, code: Code) -> list[str]:
        """The file's lines with the code merged in. Raises EditRefusedError if that is ambiguous."""
        fresh = [new for new in code.definitions if not self.has_already(new)]
        pairs = [(old, new) for new in fresh if (old := self._counterpart(new))]
        added = self._additions(code, fresh, [new for _, new in pairs])
        self._refuse_other_changes(code)
        splices = self._replacements(pairs) + [self._insertion(new, pairs) for new in added]
        lines = list(self.lines)
        for start, stop, text in sorted(splices, key=lambda splice: splice[:2])[::-1]:
            lines[start:stop] = text
        changed = [new for _, new in pairs] + added
        # With nothing else changed, the import is the fix: for a name that the file uses and lacks.
        users: list[ast.AST] = [new.node for new in changed] or [self.module]
        return with_imports(lines, code.imports, set().union(*map(free_names, users)))

    def _counterpart(self, new: Definition) -> Definition | None:
        found = self.namesakes(new)
        found = [old for old in found if not any(at.endswith("overload") for at in old.decorators)] or found
        if len({old.name for old in found}) > 1:
            found = list(filter(self.is_suspect, found)) or found
        if len({old.name for old in found}) == 1:
            # A property's getter and setter, or the branches of an `if`, share one qualified name.
            found = [old for old in found if new.decorators and old.decorators == new.decorators] or found
            found = [old for old in found if _parameters(old) == _parameters(new)] or found
            found = [
                old for old in found if any(at.start_line - 1 in old.span for at in self.suspects)
            ] or found
        if len(found) > 1:
            places = ", ".join(f"{old.name} (line {old.node.lineno})" for old in found[:6])
            raise EditRefusedError("function_ambiguous", name=new.name, path=self.path, places=places)
        return found[0] if found else None

    def _replacements(self, pairs: list[tuple[Definition, Definition]]) -> list[Splice]:
        splices: list[Splice] = []
        for old, new in pairs:
            splice = (old.span.start, old.span.stop, rewritten(old, new, self.step))
            if old.node.col_offset != len(old.indent) or new.node.col_offset != len(new.indent):
                raise EditRefusedError("function_shares_line", name=new.name)
            if any(other != splice and other[0] < splice[1] and splice[0] < other[1] for other in splices):
                raise EditRefusedError("function_twice", name=old.name)
            splices += [splice] * (splice not in splices)
        return splices

    def _additions(self, code: Code, fresh: list[Definition], replaced: list[Definition]) -> list[Definition]:
        """What is new to the file, without the tests and examples that nothing changed refers to."""
        classes = [new for new in code.classes if not self.namesakes(new)]
        members = [new for new in fresh if not self.namesakes(new)]
        unknown = [
            new for new in classes + members if not any(new.name.startswith(f"{at.name}.") for at in classes)
        ]
        unknown = [new for new in unknown if not new.name.lower().startswith("test")]
        if len(unknown) > EDIT_LIMIT:
            raise EditRefusedError("too_many_names", edit_limit=EDIT_LIMIT)
        users: list[ast.AST] = [self.module, *(new.node for new in replaced)]

        def is_wanted(new: Definition) -> bool:
            if "." in new.name or (new.is_block and not replaced):
                return True
            return any(new.name in (names_in if new.is_block else free_names)(user) for user in users)

        while wanted := [new.node for new in unknown if new.node not in users and is_wanted(new)]:
            users += wanted
        return [new for new in unknown if new.node in users]

    def _insertion(self, new: Definition, pairs: list[tuple[Definition, Definition]]) -> Splice:
        owner = new.name.rpartition(".")[0]
        if not owner and _parameters(new)[:1] in (["self"], ["cls"]):
            owner = next((old.name.rpartition(".")[0] for old, _ in pairs if "." in old.name), "?")
        if owner:
            classes = [
                old
                for old in self.definitions
                if isinstance(old.node, ast.ClassDef) and old.answers_to(owner)
            ]
            if len(classes) != 1:
                raise EditRefusedError("class_unclear", path=self.path, name=new.name)
            at, gap = classes[0].span.stop, [""] * new.is_block
            return at, at, gap + indented(new, classes[0].indent + self.step, self.step)
        text = indented(new, "", self.step)
        users = [old.node.lineno for old, _ in pairs]
        users += [node.lineno for node in self.module.body if new.name in free_names(node)]
        for node in self.module.body:
            if users and min(users) <= (node.end_lineno or 0):
                at = span_of(node, self.lines).start
                return at, at, text + ["", ""] * isinstance(node, Function | ast.ClassDef)
        return len(self.lines), len(self.lines), ["", ""] * bool(self.lines) + text

    def _refuse_other_changes(self, code: Code) -> None:
        """Only definitions can be placed. A statement that merely tries them out is dropped."""
        for new in code.classes:
            bases = [_bases(old.node) for old in self.namesakes(new)]
            if bases and _bases(new.node) and _bases(new.node) not in bases:
                raise EditRefusedError("changes_bases", name=new.name)
        given = {"print", "__name__", *(new.name for new in code.definitions + code.classes)}
        for node in code.statements:
            is_example = isinstance(node, ast.Expr | ast.Assert | ast.If | ast.For | ast.With | ast.Try)
            if not (is_example and names_in(node) & given) and ast.dump(node) not in self._statements():
                raise EditRefusedError("outside_function", code=headline(ast.unparse(node)))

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

    def edited(self, code: Code) -> list[str]:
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


def _bases(node: ast.stmt) -> list[str]:
    return [ast.unparse(base) for base in getattr(node, "bases", ())]
