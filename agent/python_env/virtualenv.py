"""A private environment in which the project's name imports the copy, however the project is installed."""

import csv
import io
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from ..errors import UsageError
from ..host.files import read_toml
from ..host.relocation import Relocation
from .interpreter import Interpreter, is_pointer

_LARGEST_SCRIPT = 2**20
_RECORDS = ("RECORD", "installed-files.txt")


def clone_virtualenv(
    virtualenv: Path, clone: Path, relocate: Relocation, *, is_guarded: bool = False
) -> None:
    """Copy the virtualenv, passing the paths in its scripts and path files through `relocate`.

    A write through a link, hard or symbolic, would change the user's file. So large files are linked
    to, rather than copied, only where the sandbox guards the originals.
    """
    _Cloning(clone, relocate, is_guarded).folder(str(virtualenv), str(clone))


def make_thin_virtualenv(
    base: Interpreter, folder: Path, relocate: Relocation, installs: Iterable[Path]
) -> None:
    """A thin virtualenv over a conda or system Python, holding just its own view of the project."""
    site = folder / "lib" / _library_name(base) / "site-packages"
    site.mkdir(parents=True)
    (folder / "bin").mkdir()
    settings = f"home = {base.executable.resolve().parent}\ninclude-system-site-packages = true\n"
    (folder / "pyvenv.cfg").write_bytes(os.fsencode(settings))
    for name in {"python", "python3", base.executable.name}:
        (folder / "bin" / name).symlink_to(base.executable)
    for script in base.executable.parent.iterdir():
        with suppress(OSError), script.open("rb") as file:
            shebang = os.fsdecode(file.readline(4096)).strip()
            if shebang.startswith("#!/") and Path(shebang[2:]).samefile(base.executable):
                ours = folder / "bin" / script.name
                ours.write_bytes(b"#!%s/bin/python\n%s" % (bytes(folder), file.read()))
                ours.chmod(0o755)
    for theirs in base.site_folders:
        aim_pointers(theirs, site, relocate)
    for info in installs:
        for name in installed_files(info):
            if (info.parent / name).is_file():
                (site / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(info.parent / name, site / name)
        if (record := site / info.name / "RECORD").exists():
            _confine(record, record, folder, relocate)


def aim_pointers(theirs: Path, ours: Path, relocate: Relocation) -> None:
    """Give our site-packages the path files and import hooks that lead to the original, aimed at the copy."""
    for pointer in pointers(theirs, relocate):
        _rewrite(pointer, ours / pointer.name, relocate)
        # An import hook lies in a module, which a path file of a like name must start before the base's does.
        for starter in theirs.glob("*.pth"):
            if os.fsencode(f"import {pointer.stem}") in starter.read_bytes():
                _rewrite(starter, ours / starter.name, relocate)


def _library_name(base: Interpreter) -> str:
    parts = (part for site in base.site_folders for part in reversed(site.parts))
    return next((part for part in parts if part.startswith(("python3.", "pypy3."))), "python3")


@dataclass(frozen=True)
class _Cloning:
    clone: Path
    relocate: Relocation
    is_guarded: bool

    def folder(self, source: str, target: str) -> None:
        os.makedirs(target, exist_ok=True)  # noqa: PTH103  (Paths cost more than the copying does.)
        kind = source.rpartition("/")[2]
        with os.scandir(source) as entries:
            for entry in entries:
                copy = f"{target}/{entry.name}"
                if entry.name in _RECORDS and kind.endswith("-info") and entry.is_file():
                    _confine(Path(entry), Path(copy), self.clone, self.relocate)
                elif entry.is_symlink():
                    self._link(Path(entry), Path(copy))
                elif entry.is_dir():
                    self.folder(entry.path, copy)
                elif not entry.is_file():
                    continue
                elif _may_name_paths(entry.name, kind) and entry.stat().st_size <= _LARGEST_SCRIPT:
                    _rewrite(Path(entry), Path(copy), self.relocate)
                elif self.is_guarded and entry.stat().st_size > _LARGEST_SCRIPT:
                    Path(copy).symlink_to(entry.path)
                else:
                    shutil.copy2(entry.path, copy)

    def _link(self, link: Path, copy: Path) -> None:
        target = os.path.normpath(link.parent / link.readlink())
        moved = self.relocate.through_links(target)
        is_package = "site-packages" in link.parts and link.is_dir()
        if is_package and moved == target and not link.parent.is_relative_to(link.resolve()):
            self.folder(str(link), str(copy))
        else:
            copy.symlink_to(moved)


def _may_name_paths(name: str, folder: str) -> bool:
    if folder == "site-packages":
        return is_pointer(name)
    return folder == "bin" or name in ("pyvenv.cfg", "direct_url.json")


def _confine(record: Path, target: Path, clone: Path, relocate: Relocation) -> None:
    target.write_bytes(os.fsencode(confined_record(os.fsdecode(record.read_bytes()), clone, relocate)))


def _rewrite(source: Path, target: Path, relocate: Relocation) -> None:
    data = source.read_bytes()
    moved = data if b"\0" in data else os.fsencode(relocated_pointer(source, os.fsdecode(data), relocate))
    target.write_bytes(moved)
    # A changed module must not match the bytecode that was copied beside it.
    (shutil.copystat if moved == data else shutil.copymode)(source, target)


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
    name = normalized(_project_name(project))
    found = []
    for info in site.glob("*.dist-info"):
        origin = unquote(_text(info / "direct_url.json"))
        is_ours = relocate(origin) != origin or normalized(info.name.partition("-")[0]) == name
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
        if fitting and name.endswith(".py") and (info.parent / name).is_file():
            (site / name).parent.mkdir(parents=True, exist_ok=True)
            (site / name).unlink(missing_ok=True)
            (site / name).symlink_to(min(fitting, key=lambda file: ("build" in file.parts, len(file.parts))))


def _project_name(project: Path) -> str:
    with suppress(UsageError, KeyError, TypeError):
        return str(read_toml(project / "pyproject.toml")["project"]["name"])
    return ""


def normalized(name: str) -> str:
    """The same for every spelling of a package's name."""
    return re.sub(r"[-_.]+", "-", name).lower()


def _text(file: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(file.read_bytes())
    return ""
