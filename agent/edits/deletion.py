"""Taking code away, so that a checker has nothing left to object to."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from ..domain.conflicts import conflicts_in
from ..languages.outline import IDENTIFIER, Unit
from ..languages.registry import language_of
from .code import LexedFile
from .failing import Diagnostic
from .patch import FileEdit, Patch, RuleMatch, hunks_of

# The words in which checkers and compilers say that something should not be there.
_UNWANTED = re.compile(
    r"""unused | (?:never|not)\ (?:used|read|accessed|constructed|allowed) | redefin | redeclar | duplicate
      | already\ (?:been\ )?(?:defined|declared) | defined\ (?:multiple|more) | more\ than\ once | repeated
      | unreachable | useless | unnecessar | redundant | needless | pointless | superfluous | ineffectual
      | no\ effect | dead.code | \bremove\b | \bempty\ (?:block|statement|branch) | self.assign | to\ itself
      | always\ (?:true|false) | forbid | banned | no\ return\ value\ expected | too\ many\ return\ values
      | implied | outdated | obsolete | does\ nothing | no\ assignment | never\ assigned | can\ be\ derived
      | `\ (?:found|used)\b | \b(?:p?print|println|dbg|console|alert|debugger|breakpoint|set_trace)\b""",
    re.IGNORECASE | re.VERBOSE,
)
# These ask for a repair, though they may quote one of those words or speak of an unused result.
_BROKEN = re.compile(
    r"""undefined\ (?:name|variable) | undefined: | not\ defined | cannot\ find | no\ (?:attribute|member)
      | does\ not\ exist | must\ be\ (?:used|awaited) | not\ checked | unused.(?:coroutine|awaitable)
      | call\ has""",
    re.IGNORECASE | re.VERBOSE,
)
_STRING = re.compile(r""""[^"]{1,200}"|'[^']{1,200}'""")
_MISNAMED = re.compile(r"(?i)module name|file ?name|duplicate module|file named|shadows|casing")


def deleted_faults(patch: Patch) -> Iterator[RuleMatch]:
    """The file, function or statement that a checker objects to goes, and nothing takes its place."""
    failing = patch.failing
    for edit in patch.edits if failing.is_static_check else ():
        diagnostics, is_named = failing.diagnostics_in(edit.path), failing.names(edit.path)
        if not (is_named or language_of(edit.path).is_source):
            continue
        lost = _lost_lines(patch, edit)
        if is_named and _is_hidden(edit, diagnostics):
            yield edit.removed(max(1, diagnostics[0].line) if diagnostics else 1)
        if lost and not edit.new.statements and (is_named or not patch.new_statements):
            yield edit.removed(lost[0])
        if lost and not conflicts_in(edit.old.lines):
            faulted = _faulted_statements(patch, edit) | _emptied_functions(patch, edit)
            yield from (edit.removed(line) for line in lost if line in faulted)
        yield from (edit.removed(line) for line in lost if _declares_faulted_module(patch, edit, line))


def deleted_code(patch: Patch) -> Iterator[RuleMatch]:
    for edit in patch.sources if patch.failing.is_static_check else ():
        if (patch.failing.checker or patch.failing.names(edit.path)) and _parsed(edit):
            yield from map(edit.removed, _lost_lines(patch, edit))


def _parsed(edit: FileEdit) -> bool:
    """What did not is often mended by taking a stray line away. A fault that stays may be none."""
    before, after = (language_of(edit.path).faults(side.lines) for side in (edit.old, edit.new))
    return not (conflicts_in(edit.old.lines) or any(at.is_sure for at in before) or len(after) < len(before))


def _is_hidden(edit: FileEdit, diagnostics: Sequence[Diagnostic]) -> bool:
    """Whether the file goes, perhaps to a place where the checker does not look."""
    if not edit.is_gone or any(_MISNAMED.search(each.message) for each in diagnostics):
        return False
    is_source = language_of(edit.path).is_source
    return not is_source or bool(edit.old.statements.keys() - _unwanted(edit.old, diagnostics))


def _declares_faulted_module(patch: Patch, edit: FileEdit, line: int) -> bool:
    """Rust does not look at a file without its `mod` line."""
    if not (declared := re.search(r"\bmod (\w+);", edit.old.line(line))):
        return False
    ends = (f"/{declared[1]}.rs", f"/{declared[1]}/mod.rs")
    files = (file for file in patch.workspace.files() if file.endswith(ends))
    faults = (each for file in files for each in patch.failing.diagnostics_in(file))
    return not all(map(_asks_for_removal, faults))


def _asks_for_removal(diagnostic: Diagnostic) -> bool:
    return bool(_UNWANTED.search(diagnostic.message) and not _BROKEN.search(diagnostic.message))


def _lost_lines(patch: Patch, edit: FileEdit) -> list[int]:
    """The statements that go, though no diagnostic asks for that, and are neither moved nor replaced."""
    old, new = edit.old.statements, edit.new.statements
    numbers, moved = list(old), patch.added_statements
    unwanted = _unwanted(edit.old, patch.failing.diagnostics_in(edit.path))
    lost = []
    literals = [edit.new.code_line(at) for at in patch.fresh_lines(edit) if at not in new]
    for hunk in hunks_of(list(old.values()), list(new.values())):
        for line in (numbers[at] for at in hunk.old):
            unit = edit.old.outline.unit_at(line)
            is_replaced = bool(hunk.new)
            if unit and unit.kind == "function":
                is_replaced = _is_rewritten(patch, edit, unit, line)
            is_replaced |= any(_comes_to(old[line], each) for each in literals)
            is_item = old[line].endswith(",")
            if not (is_replaced or is_item or line in unwanted or old[line] in moved):
                lost.append(line)
    return lost


def _comes_to(statement: str, literal: str) -> bool:
    """As `return f"text"` does to `return "text"`, and `return Ture` to `return True`."""
    if not set(_STRING.findall(statement)).isdisjoint(_STRING.findall(literal)):
        return not re.search(r"\w *[,)\[]", _STRING.sub('""', statement))
    names = IDENTIFIER.findall(_STRING.sub('""', literal))
    return all(get_close_matches(name, names, cutoff=0.75) for name in IDENTIFIER.findall(statement))


def _unwanted(code: LexedFile, diagnostics: Sequence[Diagnostic]) -> set[int]:
    """A definition is unwanted only if it is named: the same line may hold an unused parameter."""
    lines: set[int] = set()
    for line, message in filter(_asks_for_removal, diagnostics):
        unit = code.outline.unit_at(line)
        is_named = unit and line <= code.head_of(unit) and unit.short_name in IDENTIFIER.findall(message)
        lines.update(code.outline.extent(unit) if unit and is_named else _statement_at(code, line))
    return lines


def _statement_at(code: LexedFile, line: int) -> range:
    unit = code.outline.unit_at(line)
    is_head = unit and unit.kind in ("function", "class") and line <= code.head_of(unit)
    return range(0) if is_head else code.outline.statement_at(line)


def _successors(patch: Patch, edit: FileEdit, function: Unit) -> list[tuple[LexedFile, Unit]]:
    """The functions that it may have become, by an edit, a move or a new name."""
    if same := [(edit.new, each) for each in edit.new.functions if each.name == function.name]:
        return same
    return [(other.new, each) for other in patch.sources for each in other.new_functions]


def _is_rewritten(patch: Patch, edit: FileEdit, function: Unit, line: int) -> bool:
    successors = _successors(patch, edit, function)
    if line <= edit.old.head_of(function):
        names = (IDENTIFIER.findall(text) for text in patch.added_statements)
        is_kept = any(code.body_of(each) for code, each in successors) or not edit.old.body_of(function)
        return is_kept if successors else any(function.short_name in each for each in names)
    had = edit.old.body_of(function)
    return any(text not in had for code, each in successors for text in code.body_of(each))


def _faulted_statements(patch: Patch, edit: FileEdit) -> set[int]:
    """After a mere build error the tests have their say on a statement. A deprecated call may be idle."""
    failing = patch.failing
    if not (failing.checker or failing.is_plain) or not _parsed(edit):
        return set()
    faults = (each for each in failing.diagnostics_in(edit.path) if not _asks_for_removal(each))
    lines = (each.line for each in faults if "deprecated" not in each.message)
    return {line for at in lines for line in _statement_at(edit.old, at)}


def _emptied_functions(patch: Patch, edit: FileEdit) -> set[int]:
    """The lines of those with a fault. If a checker names only the file, or a stub stays, any may be."""
    faults = {each.line for each in patch.failing.diagnostics_in(edit.path)}
    only_takes = patch.failing.names(edit.path) and not patch.new_statements
    stubs = {each.name for each in edit.new.functions if patch.failing.checker}
    lines: set[int] = set()
    for function in edit.old.functions:
        is_suspect = (only_takes and (not faults or function.name in stubs)) or faults & set(function.lines)
        if is_suspect and not any(code.body_of(each) for code, each in _successors(patch, edit, function)):
            lines.update(function.lines)
    return lines
