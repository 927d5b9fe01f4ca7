"""Files whose text is not the place for a fix: a generator will write over it, or a database has run it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from ..domain import file_names
from ..host.git import GitError, as_repository, git, names
from ..languages.registry import language_of
from ..workspace.copy import Workspace
from ..workspace.textfile import TextFile
from .code import Code
from .patch import Finding, Patch, Step, hunks_of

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


def generated_files(patch: Patch) -> Iterator[Finding]:
    """A tool drafts a migration only once."""
    steps = (step for step in patch.steps if not _is_migration(step))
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
    return is_named or declared in ("set", "true") or _has_header(Code(path, lines))


def committed_migrations(patch: Patch) -> Iterator[Finding]:
    """One may still be put back as it was committed."""
    for step in filter(_is_migration, patch.steps):
        with suppress(GitError):
            committed = TextFile(
                git(patch.workspace.original, "cat-file", "blob", f"HEAD:./{step.path}")
            ).lines
            if step.after != committed or step.before == committed:
                yield step.first_change


def _in_generated_parts(step: Step) -> Iterator[Finding]:
    """Between two comments that mark off a generator's part of the file."""
    code = Code(step.path, step.before)
    marks = [(at, found) for at, text in code.comments.items() if (found := _PART.match(text))]
    for (first, opening), (last, closing) in pairwise(marks):
        if opening["begin"] and not closing["begin"]:
            for hunk in hunks_of(step.before, step.after):
                if first <= hunk.old.start and hunk.old.stop < last:
                    yield Finding(step.path, hunk.old.start + 1)


def _has_header(code: Code) -> bool:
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
        file_names.is_migration(step.path) or is_marked or any(Code(step.path, step.before).find(_MIGRATION))
    )


def _attribute(workspace: Workspace, path: str, name: str) -> str:
    top = workspace.original_top
    inner = (workspace.original / path).relative_to(top).as_posix()
    with suppress(GitError), as_repository(top) as options:
        return names(git(top, *options, "check-attr", "-z", name, "--", inner))[2]
    return ""
