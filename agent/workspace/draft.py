"""The files as a reply would leave them, worked out before anything is written."""

from collections.abc import Sequence
from contextlib import suppress

from ..evidence.model import Suspect
from .blocks import apply_block, occurs_in
from .copy import Workspace
from .functions import PythonFile
from .paths import editable_content, named_file
from .reply import BLOCK_FORM, Block, EditRefusedError, Snippet
from .snippets import Code, defines_something, only_declares, read_code
from .textfile import TextFile


class Draft:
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
        snippets = [edit for edit in edits if isinstance(edit, Snippet) and _is_edit(edit, bool(blocks))]
        # Functions first: they are compared with the file as the model saw it.
        for path, code in self._code_by_file(snippets).items():
            self._new[path] = self._python_file(path).edited(code)
        path, seen = "", set()
        for block in blocks:
            path = self._file_of_block(block, path)
            if (key := (path, tuple(block.search), tuple(block.replace))) not in seen:
                seen.add(key)
                self._new[path] = apply_block(path, self._lines(path), block)
        return bool(blocks or snippets)

    def _lines(self, path: str) -> list[str]:
        if path not in self._old:
            data = editable_content(self._workspace, path)
            self._old[path] = None if data is None else TextFile(path, data).lines
        return self._new.get(path, self._old[path] or [])

    def _python_file(self, path: str) -> PythonFile:
        if not path.endswith((".py", ".pyi")):
            raise EditRefusedError(
                f"Only Python can be given as a whole function. For {path}, give {BLOCK_FORM}."
            )
        return PythonFile(path, self._lines(path), self._suspects)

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
        found = (
            [previous]
            if previous
            else [at for at in self._suspect_files() if occurs_in(self._lines(at), block)]
        )
        if len(found) != 1:
            raise EditRefusedError(
                "Name the file: put its path on a line of its own, just above `<<<<<<< SEARCH`."
            )
        return found[0]

    def _code_by_file(self, snippets: Sequence[Snippet]) -> dict[str, Code]:
        by_file: dict[str, Code] = {}
        path = ""
        for snippet in snippets:
            heading = named_file(self._workspace, snippet.headings, self._suspects)
            if heading and not heading.path.endswith(".py"):
                self._python_file(heading.path)
            code = read_code(snippet, heading.function if heading else "")
            path = heading.path if heading else self._file_of_code(code, path)
            by_file.setdefault(path, Code()).extend(code)
        # Code that belongs to no file is a helper for that which does, or an example.
        loose = by_file.pop("", None)
        if loose and len(by_file) == 1:
            next(iter(by_file.values())).extend(loose)
        elif loose and loose.definitions:
            names = ", ".join(f"{at.file}::{at.function}" for at in self._suspects[:3]) or "path::function"
            raise EditRefusedError(
                f"`{loose.definitions[0].name}` is not a function that was shown. Keep the name of the one "
                f"that you fix, or put its place on the line above the code block, as in: {names}"
            )
        elif loose:
            raise EditRefusedError("Name the file: put its path on the line above the code block.")
        return by_file

    def _file_of_code(self, code: Code, previous: str) -> str:
        """The one file that unheaded code changes; '' if it matches nothing in any."""
        files = []
        for path in dict.fromkeys([*filter(None, [previous]), *self._suspect_files()]):
            with suppress(EditRefusedError):
                files.append(self._python_file(path))
        repeated = [(new, file) for new in code.definitions for file in files if file.has_already(new)]
        code.definitions = [new for new in code.definitions if all(new is not old for old, _ in repeated)]
        found = set()
        for new in code.definitions:
            having = [file for file in files if file.namesakes(new)]
            having = [file for file in having if any(map(file.is_suspect, file.namesakes(new)))] or having
            found |= {previous} & {file.path for file in having} or {file.path for file in having}
        if len(found) > 1:
            raise EditRefusedError(
                f"The code could be for {' or '.join(sorted(found))}. Change one file, and put its path on "
                "the line above the code block."
            )
        if not found and repeated and not any(new.is_block for new in code.definitions):
            return repeated[0][1].path
        return found.pop() if found else ""


def _is_edit(snippet: Snippet, beside_blocks: bool) -> bool:
    """Code is an edit if it defines something, or stands under a file's name; the rest is quotation."""
    is_headed = any(heading.certain for heading in snippet.headings[:1])
    if beside_blocks:
        return is_headed and defines_something(snippet)
    if snippet.language in ("diff", "patch"):
        raise EditRefusedError(f"A diff is not accepted. Give {BLOCK_FORM}.")
    return defines_something(snippet) or is_headed or only_declares(snippet)
