"""The files as a reply would leave them, worked out before anything is written."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..domain.change import Snippet
from ..domain.conflicts import conflicts_in, stray_markers
from ..domain.suspects import Suspect
from ..host.refusal import EditRefusedError, Place
from ..languages.base import Language
from ..languages.functions import Code, EditableFile
from ..languages.registry import LANGUAGES, language_of
from ..workspace.copy import Workspace
from ..workspace.textfile import TextFile
from .blocks import apply_block, occurs_in
from .paths import editable_content, named_file
from .reply import Block


class PendingFiles:
    def __init__(self, workspace: Workspace, suspects: Sequence[Suspect]) -> None:
        self._workspace = workspace
        self._suspects = [suspect for suspect in suspects if workspace.is_visible(suspect.file)]
        self._old: dict[str, list[str] | None] = {}
        self._new: dict[str, list[str]] = {}

    def changed(self) -> dict[str, list[str]]:
        return {path: lines for path, lines in self._new.items() if lines != self._old[path]}

    def apply(self, edits: Sequence[Block | Snippet]) -> bool:
        """Whether any of these was an edit, and not just a quotation. Raises EditRefusedError."""
        blocks = [edit for edit in edits if isinstance(edit, Block)]
        snippets = [edit for edit in edits if isinstance(edit, Snippet) and self._is_edit(edit, bool(blocks))]
        # Functions first: they are compared with the file as the model saw it.
        for path, code in self._code_by_file(snippets).items():
            self._new[path] = self._editable(path).edited(code)
        path, seen = "", set()
        for block in blocks:
            path = self._file_of_block(block, path)
            if (key := (path, tuple(block.search), tuple(block.replace))) not in seen:
                seen.add(key)
                self._new[path] = apply_block(path, self._lines(path), block, self._old[path])
        for path, lines in self._new.items():
            old = self._old[path] or []
            if conflicts_in(old) and len(left := stray_markers(lines)) > len(stray_markers(old)):
                place = Place(path, lines.index(left[0]) + 1)
                raise EditRefusedError("leaves_marker", place, marker=left[0][:40])
        return bool(blocks or snippets)

    def _lines(self, path: str) -> list[str]:
        if path not in self._old:
            data = editable_content(self._workspace, path)
            self._old[path] = None if data is None else TextFile(data).lines
        return self._new.get(path, self._old[path] or [])

    def _editable(self, path: str) -> EditableFile[Any]:
        return language_of(path).editable(path, self._lines(path), self._suspects)

    def _language_of(self, snippet: Snippet, *, or_declares: bool = True) -> Language | None:
        """That in which the code defines something: of the files that it may be for, or else the first."""
        paths = [*(heading.path for heading in snippet.headings), *(at.file for at in self._suspects)]
        likely = dict.fromkeys([*map(language_of, paths), LANGUAGES[0]])
        return next((each for each in likely if each.defines(snippet, or_declares=or_declares)), None)

    def _is_edit(self, snippet: Snippet, beside_blocks: bool) -> bool:
        """Code is an edit if it defines something, or stands under a file's name; the rest is quotation."""
        is_headed = any(heading.certain for heading in snippet.headings[:1])
        if beside_blocks:
            return is_headed and bool(self._language_of(snippet, or_declares=False))
        if snippet.language in ("diff", "patch"):
            raise EditRefusedError("diff_given")
        return is_headed or bool(self._language_of(snippet))

    def _suspect_files(self) -> list[str]:
        files = []
        for path in dict.fromkeys(suspect.file for suspect in self._suspects):
            with suppress(EditRefusedError):
                self._lines(path)
                files.append(path)
        return files

    def _file_of_block(self, block: Block, previous: str) -> str:
        creating = not "".join(block.search).strip()
        if heading := named_file(self._workspace, block.headings, self._suspects, creating=creating):
            return heading.path
        if previous:
            return previous
        found = [path for path in self._suspect_files() if occurs_in(self._lines(path), block)]
        if len(found) != 1:
            raise EditRefusedError("block_needs_file")
        return found[0]

    def _code_by_file(self, snippets: Sequence[Snippet]) -> dict[str, Code[Any]]:
        by_file: dict[str, Code[Any]] = {}
        loose: dict[Language, Code[Any]] = {}
        path = ""
        for snippet in snippets:
            if heading := named_file(self._workspace, snippet.headings, self._suspects):
                path, language = heading.path, language_of(heading.path)
                code = language.read_code(snippet, path, heading.function)
            else:
                language = self._language_of(snippet) or LANGUAGES[0]
                code = language.read_code(snippet, "", "")
                path = self._file_of_code(language, code, path)
            earlier = by_file.setdefault(path, code) if path else loose.setdefault(language, code)
            if earlier is not code:
                earlier.extend(code)
        # Code that belongs to no file is a helper for that which does, or an example.
        for language, code in loose.items():
            if [language_of(path).name for path in by_file] == [language.name]:
                next(iter(by_file.values())).extend(code)
            elif code.definitions:
                names = ", ".join(each.label for each in self._suspects[:3]) or "path::function"
                raise EditRefusedError("function_not_shown", name=code.definitions[0].name, names=names)
            else:
                raise EditRefusedError("code_needs_file")
        return by_file

    def _file_of_code(self, language: Language, code: Code[Any], previous: str) -> str:
        """The one file that unheaded code changes; '' if it matches nothing in any."""
        files = []
        for path in dict.fromkeys([*filter(None, [previous]), *self._suspect_files()]):
            with suppress(EditRefusedError):
                files += [self._editable(path)] if language_of(path).name == language.name else []
        repeated = [(new, file) for new in code.definitions for file in files if file.has_already(new)]
        code.definitions = [new for new in code.definitions if all(new is not old for old, _ in repeated)]
        found = set()
        for new in code.definitions:
            having = [file for file in files if file.namesakes(new)]
            having = [file for file in having if any(map(file.is_suspect, file.namesakes(new)))] or having
            found |= {previous} & {file.path for file in having} or {file.path for file in having}
        if len(found) > 1:
            raise EditRefusedError("code_ambiguous", found=" or ".join(sorted(found)))
        if not found and repeated and not any(new.is_block for new in code.definitions):
            return repeated[0][1].path
        return found.pop() if found else ""
