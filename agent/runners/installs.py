"""How a project is installed in an interpreter's site-packages, if it is."""

import csv
import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from ..errors import UsageError
from ..formats import read_toml
from .relocation import Relocation


def is_pointer(name: str) -> bool:
    """Whether a file of this name, directly in site-packages, may say where an editable install lies."""
    return name.endswith((".pth", ".egg-link")) or (name.startswith("_") and name.endswith(".py"))


def pointers(site: Path, relocate: Relocation) -> list[Path]:
    """The path files and import hooks that lead to the original."""
    files = [entry for entry in site.iterdir() if is_pointer(entry.name) and entry.is_file()]
    return [file for file in files if (text := _text(file)) != relocated_pointer(file, text, relocate)]


def relocated_pointer(file: Path, text: str, relocate: Relocation) -> str:
    """A path file's lines may be relative to it; those that leave site-packages are spelled out first."""
    if file.suffix == ".pth":
        text = re.sub(r"(?m)^\.\./.*$", lambda line: os.path.normpath(file.parent / line[0]), text)
    return relocate.through_links(text)


def confined_record(text: str, clone: Path, relocate: Relocation) -> str:
    """A list of installed files that names none outside `clone`: an uninstaller deletes what it lists."""
    kept = []
    for line in text.splitlines(keepends=True):
        if line.startswith(("/", '"/')):
            line = relocate.through_links(line)
            if not line.lstrip('"').startswith(f"{clone}/"):
                continue
        kept.append(line)
    return "".join(kept)


def copied_installs(site: Path, project: Path, relocate: Relocation) -> list[Path]:
    """The dist-info folders of installs that put a copy of the project's code into site-packages."""
    name = _normalized(_project_name(project))
    found = []
    for info in site.glob("*.dist-info"):
        origin = unquote(_text(info / "direct_url.json"))
        is_ours = relocate(origin) != origin or _normalized(info.name.partition("-")[0]) == name
        if is_ours and not re.search(r'"editable": ?true', origin):
            found.append(info)
    return found


def installed_files(info: Path) -> Iterator[str]:
    """Relative to site-packages, and within it."""
    for row in csv.reader(io.StringIO(_text(info / "RECORD"))):
        if row and not row[0].startswith(("..", "/")) and "/../" not in row[0]:
            yield row[0]


def link_to_sources(info: Path, site: Path, sources: list[Path]) -> None:
    """Make each installed module in `site` a link to the source file that it was copied from."""
    by_name: dict[str, list[Path]] = {}
    for source in sources:
        by_name.setdefault(source.name, []).append(source)
    for name in installed_files(info):
        fitting = [file for file in by_name.get(Path(name).name, []) if str(file).endswith(f"/{name}")]
        if fitting and name.endswith(".py") and (site / name).is_file():
            (site / name).unlink()
            (site / name).symlink_to(min(fitting, key=lambda file: ("build" in file.parts, len(file.parts))))


def _project_name(project: Path) -> str:
    with suppress(UsageError, KeyError, TypeError):
        return str(read_toml(project / "pyproject.toml")["project"]["name"])
    return ""


def _normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _text(file: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(file.read_bytes())
    return ""
