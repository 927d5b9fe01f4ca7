"""Telling a Node package that is not installed from an import that a bug has broken."""

import difflib
import re
from pathlib import PurePosixPath

from ...workspace.copy import Workspace
from ..folders import Folder
from .package import packages

NOT_FOUND = re.compile(
    r"""(?:Cannot find (?:module|package) ['"]|Failed to (?:load url |resolve import "))"""
    r"((?:@[\w.-]+/)?\w[\w.-]*+)(?!:)"
)
_ALIASES = re.compile(r"(?:.*/)?(?:[jt]sconfig[\w.-]*\.json|(?:jest|vite|vitest)\.config\.\w+)")


def is_missing(workspace: Workspace, name: str) -> bool:
    files = [PurePosixPath(file) for file in workspace.files()]
    homes = [workspace.root / file.parent for file in files if file.name == "package.json"]
    if any((home / "node_modules" / name).exists() for home in (*homes, workspace.root, workspace.top)):
        return False
    declared = {each for package in packages(Folder(workspace)) for each in package.dependencies}
    if name in declared:
        return True
    own = {part for file in files for part in (*file.parent.parts, file.stem, file.name)}
    settings = (workspace.text(file) for file in workspace.files() if _ALIASES.fullmatch(file))
    is_alias = any(f"{name.partition('/')[0]}/" in text for text in settings)
    return not (is_alias or difflib.get_close_matches(name, own | declared, cutoff=0.85))
