"""Telling other people's code that is kept in the project from its own."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ..domain.file_names import vendor_folder
from ..host.git import GitError, git, names

_SIGNS_OF_AN_APP = ("apps.py", "models.py", "views.py")


def vendored_among(project: Path, files: Collection[str]) -> set[str]:
    """By the names of their folders, unless the attribute `linguist-vendored` says otherwise."""
    folders = {file: folder for file in files if (folder := vendor_folder(file))}
    # In a shop, a vendor is someone who sells.
    apps = {
        at for at in {*folders.values()} if any((project / at / sign).is_file() for sign in _SIGNS_OF_AN_APP)
    }
    found = {file for file, folder in folders.items() if folder not in apps}
    inside = "".join(f"{file}\0" for file in files if not file.startswith(("/", "../")))
    with suppress(GitError):
        asked = inside.encode(errors="replace")
        told = names(git(project, "check-attr", "-z", "--stdin", "linguist-vendored", stdin=asked))
        for file, value in zip(told[::3], told[2::3], strict=True):
            if value != "unspecified":
                (found.discard if value in ("unset", "false") else found.add)(file)
    return found
