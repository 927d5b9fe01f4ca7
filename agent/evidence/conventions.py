"""What a project asks of those who change it, from the files that it keeps for coding agents."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..domain.text import first_lines, printable
from ..errors import UsageError
from ..host.masking import Masker
from ..workspace.copy import Workspace

LIMIT = 40_000
"""Characters, for all the files together."""

_NAMES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", ".github/copilot-instructions.md")
_BY_PATH = ".github/instructions"
_APPLIES_TO = re.compile(r"\A---\n(?:.*\n)*?applyTo:(.*)\n(?:.*\n)*?---\n")
_IMPORT = re.compile(r"(?<!\S)@((?:\.{1,2}/)*\w[\w./-]{0,200}\.md)\b")


class Conventions(NamedTuple):
    text: str
    """Masked. Each file stands under its name, the outermost first."""
    cut: list[str]
    """The files of which only the start is there."""
    unreadable: list[str]


def conventions_for(workspace: Workspace, files: Iterable[str], masker: Masker, limit: int) -> Conventions:
    """Those of the repository, and of each folder down to these files. Only the longest are ever cut."""
    paths = [workspace.root / file for file in files]
    folders = {
        at
        for path in (workspace.root / "-", *paths)
        for at in path.parents
        if at.is_relative_to(workspace.top)
    }
    found: dict[Path, str] = {}
    for folder in sorted(folders):
        for file, text in _in_folder(workspace, folder, paths):
            found[file] = text
            imported = (_read(workspace, file.parent / name) for name in _IMPORT.findall(text)[:10])
            found |= {other: more for other, more in imported if more}
    named = {os.path.relpath(file, workspace.root): text for file, text in found.items()}
    texts = {
        name: masker.mask(printable(first_lines(text, 2 * LIMIT)))
        for name, text in named.items()
        if "\0" not in text
    }
    shown, room = dict(texts), min(limit, LIMIT)
    for done, name in enumerate(sorted(texts, key=lambda name: len(texts[name]))):
        shown[name] = first_lines(texts[name], room // (len(texts) - done))
        room -= len(shown[name])
    return Conventions(
        "\n\n".join(f"[{name}]\n{text}" for name, text in shown.items() if text),
        [name for name in texts if shown[name] != texts[name]],
        [name for name in named if name not in texts],
    )


def _in_folder(workspace: Workspace, folder: Path, paths: list[Path]) -> Iterator[tuple[Path, str]]:
    """A project that serves several agents repeats itself, so the first kind of file is enough."""
    for name in _NAMES:
        file, text = _read(workspace, folder / name)
        if text:
            yield file, text
            if "copilot" not in name:
                return
    inside = [path.relative_to(folder) for path in paths if path.is_relative_to(folder)]
    for each in sorted((folder / _BY_PATH).glob("**/*.instructions.md")):
        file, text = _read(workspace, each)
        if head := _APPLIES_TO.match(text[:2000]):
            from pathspec import GitIgnoreSpec

            with suppress(ValueError):
                if any(map(GitIgnoreSpec.from_lines(_patterns(head[1])).match_file, inside)):
                    yield file, text[head.end() :].strip()


def _patterns(applies_to: str) -> Iterator[str]:
    for start, options, end in re.findall(r"""([^\s,'"{\[\]]+)(?:\{([^}]*)\}([^\s,'"\]]*))?""", applies_to):
        yield from (start + option + end for option in options.split(","))


def _read(workspace: Workspace, file: Path) -> tuple[Path, str]:
    """Where a link leads, and the text. There is none for a file that the model may not see."""
    real = Path(os.path.realpath(file))
    is_listed = os.path.relpath(real, workspace.top) in workspace.digests
    with suppress(UsageError):
        if is_listed and workspace.may_show(os.path.relpath(real, workspace.root)):
            return real, workspace.read(os.path.relpath(real, workspace.root)).strip()
    return real, ""
