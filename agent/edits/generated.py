"""Files that a tool writes: no place for a fix by hand, but part of the patch if the command makes them."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import PurePosixPath

from ..domain import file_names
from ..host.git import GitError, as_repository, git, names
from ..languages.registry import language_of
from ..workspace.copy import Workspace, Written
from ..workspace.textfile import TextFile
from .code import LexedFile
from .patch import Patch, RuleMatch, Step, hunks_of

_RECORDS = (".log", ".xml", ".html", ".db", ".sqlite", ".sqlite3")
_HEADER_LINES = 12
_SAYS_GENERATED = re.compile(
    r"""^\W*(?:(?:warning|note|notice|caution|important|attention|_?comment)\W+)?
        (?:this\ (?:\w+\ ){0,2}?(?:is|was|has\ been|are)\ (?:an?\ )? | (?:\w+\ )?(?:code|file)\ )?
        (?:(?:auto(?:matically)?|machine)[-\ ]?)?generated
        (?:\W*$ | \ ?[-.,:;!>] | \ (?:by|from|with|using|via|on|at|and|do|file|code|automatically)\b)
      | ^\W*@generated\b""",
    re.IGNORECASE | re.VERBOSE,
)
_HANDS_OFF = re.compile(r"(?i)(?:do not|don't|never) (?:\w+[ -])?(?:edit|modify)|be (?:lost|overwritten)")
# It says that it was generated too, and is meant to be edited.
_SCAFFOLD = re.compile(
    r"(?i)startproject|\binit\b|scaffold|cookiecutter|\bstub\b|customi[sz]e|feel free|\bedit\b|adjust"
)
_PART = re.compile(r"(?i)\W*(?:(?P<begin>begin|start)|end)[ _:-]+(?:of )?(?:auto-?)?generated\b")
_SQL_MIGRATION = re.compile(r"(?i)-- ?(?:\+goose |\+migrate |migrate:)up\b")
_MIGRATION = re.compile(
    r"""^down_revision\b | ^class\ Migration\((?:\w+\.)?Migration\) | <\ ActiveRecord::Migration\b
      | \bimplements\ MigrationInterface\b | \bclass\ \w+\ :\ Migration\b | <databaseChangeLog\b""",
    re.MULTILINE | re.VERBOSE,
)


def generated_files(patch: Patch) -> Iterator[RuleMatch]:
    """A tool drafts a migration only once."""
    steps = (step for step in patch.steps if not (_is_migration(step) or step.path in patch.output))
    for step in steps:
        if is_generated(patch.workspace, step.path):
            yield step.first_change
        else:
            yield from _in_generated_parts(step)


def is_generated(workspace: Workspace, path: str, new: bytes | None = None) -> bool:
    """`new` is what a file holds that was not there at the start."""
    lines = workspace.start_lines(path) or TextFile(new or b"").lines
    declared = _attribute(workspace, path, "linguist-generated")
    is_compiled = any(map(workspace.is_visible, file_names.compiled_from(path)))
    is_named = (is_compiled or file_names.is_generated(path)) and declared not in ("unset", "false")
    return is_named or declared in ("set", "true") or _has_header(LexedFile(path, lines))


def is_lock(workspace: Workspace, path: str) -> bool:
    """Whether it pins the project's dependencies, as compiled requirements do too."""
    is_compiled = "requirements" in path and is_generated(workspace, path)
    return (file_names.is_lock_file(path) or is_compiled) and not workspace.is_test(path)


def committed_migrations(patch: Patch) -> Iterator[RuleMatch]:
    """One may still be put back as it was committed."""
    for step in filter(_is_migration, patch.steps):
        with suppress(GitError):
            blob = git(patch.workspace.original, "cat-file", "blob", f"HEAD:./{step.path}")
            committed = TextFile(blob).lines
            if step.after != committed or step.before == committed:
                yield step.first_change


def _in_generated_parts(step: Step) -> Iterator[RuleMatch]:
    """Between two comments that mark off a generator's part of the file."""
    code = LexedFile(step.path, step.before)
    marks = [(at, found) for at, text in code.comments.items() if (found := _PART.match(text))]
    for (first, opening), (last, closing) in pairwise(marks):
        if opening["begin"] and not closing["begin"]:
            for hunk in hunks_of(step.before, step.after):
                if first <= hunk.old.start and hunk.old.stop < last:
                    yield RuleMatch(step.path, hunk.old.start + 1)


def _has_header(code: LexedFile) -> bool:
    """In source only comments count, since a generator holds its header in a string."""
    lines = dict(enumerate(code.lines[:_HEADER_LINES], 1))
    if language_of(code.path).is_source:
        first_code = next((at for at in range(1, len(code.lines) + 1) if code.code_line(at)), 0)
        last = max(first_code, _HEADER_LINES)
        lines = {at: text for at, text in code.comments.items() if at <= last and not code.code_line(at)}
    header = "\n".join(lines.values())
    sentences = re.sub(r"(?<=[a-z])\n\W*(?=[a-z])", " ", header).split("\n")
    if any(map(_SAYS_GENERATED.match, sentences)):
        return bool(_HANDS_OFF.search(header) or not _SCAFFOLD.search(header))
    return "generat" in header.lower() and any(
        _HANDS_OFF.match(re.sub(r"^\W*", "", each)) for each in sentences
    )


def _is_migration(step: Step) -> bool:
    is_marked = any(map(_SQL_MIGRATION.match, step.before[:_HEADER_LINES]))
    return (
        file_names.is_migration(step.path)
        or is_marked
        or any(LexedFile(step.path, step.before).find(_MIGRATION))
    )


def _attribute(workspace: Workspace, path: str, name: str) -> str:
    top = workspace.original_top
    inner = (workspace.original / path).relative_to(top).as_posix()
    with suppress(GitError), as_repository(top) as options:
        return names(git(top, *options, "check-attr", "-z", name, "--", inner))[2]
    return ""


def generated_output(workspace: Workspace, without: Written, run_again: Callable[[], Written]) -> Written:
    """What the last run wrote that belongs with the patch. `without` is what it wrote without the patch."""
    again = cache(run_again)

    def belongs(path: str, data: bytes | None) -> bool:
        present = workspace.content(path)
        unpatched = without.get(path, present)
        if workspace.is_test(path) or data == unpatched or (present is None and path in without):
            return False
        if file_names.is_lock_file(path) or is_generated(workspace, path, data):
            return True
        if data is None or workspace.is_protected(path) or (present is None and _is_stray(workspace, path)):
            return False
        if (second := again().get(path)) == data:
            return True
        # A time stamp may vary, but something that stays must be the patch's doing.
        steady = _lines(data) & _lines(second)
        is_changed = steady - _lines(unpatched) or (_lines(unpatched) & _lines(present)) - steady
        return bool(steady and is_changed) and not path.endswith(_RECORDS)

    return {path: data for path, data in workspace.written().items() if belongs(path, data)}


def _is_stray(workspace: Workspace, path: str) -> bool:
    """Whether a new file is neither code nor one of a folder of its kind, as what a test leaves lying."""
    new = PurePosixPath(path)
    others = (file for file in map(PurePosixPath, workspace.files()) if file.parent == new.parent)
    has_kin = bool(new.parent.name) and any(file.suffix == new.suffix for file in others)
    return not (language_of(path).is_source or has_kin)


def _lines(data: bytes | None) -> set[bytes]:
    return set((data or b"").splitlines())
