"""Finding the project's own Python, and where it keeps its packages."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from ..errors import UnrunnableTestsError
from ..host.files import is_environment, is_virtualenv
from ..host.git import up_to_top
from ..host.process import inheritable
from ..host.sandbox.sandbox import Sandbox
from ..host.settings import Settings
from ..host.shell import words_of
from ..host.temp import TempFolder

GENERATED = (".py", ".so", ".pyd", ".egg-info/")
"""How the names of what a Python project's build leaves in its tree end."""
_USUAL_NAMES = (".venv", "venv", ".env", "env")
_SITE_FOLDERS = "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')"

_PYTHON = re.compile(r"(?:python|pypy)[\d.]*t?")
_PYTEST = ("pytest", "py.test")


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    """Absolute, with links left as they are: a virtualenv's python is one."""
    settings: Settings
    """They say how it is confined while it is examined."""

    @property
    def prefix(self) -> Path:
        return self.executable.parent.parent

    @property
    def is_virtualenv(self) -> bool:
        return is_virtualenv(self.prefix)

    def has(self, package: str) -> bool:
        question = [str(self.executable), "-Bc", f"import {package}; print('yes')"]
        is_there = any((site / package).is_dir() for site in self.site_folders)
        return is_there or _answer(question, self.prefix, self.settings).endswith("yes")

    @property
    def folders(self) -> list[Path]:
        """All that it needs to run, and the packages that are installed into it by path."""
        found = [self.executable, *self.site_folders, *_installation(self.executable)]
        found += (path for site in self.site_folders for path in _pointed_to(site))
        if self.is_virtualenv:
            found += _named_in_scripts(self.executable.parent)
            for home in re.findall(
                r"(?m)^home *= *(.+)$", (self.prefix / "pyvenv.cfg").read_text(errors="replace")
            ):
                found += _installation(Path(home, "python3"))
        return found

    @cached_property
    def site_folders(self) -> list[Path]:
        if self.is_virtualenv:
            return sorted(self.prefix.glob("lib/*/site-packages"))
        listed = _answer([str(self.executable), "-B", "-I", "-c", _SITE_FOLDERS], self.prefix, self.settings)
        return [
            Path(line) for line in listed.splitlines() if line.endswith("-packages") and Path(line).is_dir()
        ]


def find_interpreter(repo: Path, settings: Settings) -> Interpreter | None:
    """The one that the command names, else the `python` setting, the project's own, or the active one."""
    if settings.python and not _program(settings.python, repo):
        raise UnrunnableTestsError(f"no interpreter at {settings.python}, which the python setting names")
    for candidate in _candidates(repo, settings):
        if found := _program(str(candidate), repo):
            return Interpreter(_behind_launcher(found, repo, settings), settings)
    return None


def sources_among(files: Iterable[str]) -> list[str]:
    return [name for name in files if name.endswith(".py")]


def environments_in(folder: Path) -> list[Path]:
    """Its virtualenvs and conda environments, those with the usual names first."""
    entries = [folder / name for name in dict.fromkeys([*_USUAL_NAMES, *sorted(os.listdir(folder))])]  # noqa: PTH208
    return list(filter(is_environment, entries))


def _candidates(repo: Path, settings: Settings) -> Iterator[Path | str]:
    words = words_of(settings.test_cmd)
    for word in words:
        if "/" in word and is_python(word):
            yield word
        elif "/" in word and _belongs_to_tests(script := _path(word, repo), repo):
            yield from _interpreter_of(script)
    if settings.python:
        yield settings.python
    if "uv" in words[:1] and (folder := os.environ.get("UV_PROJECT_ENVIRONMENT")):
        yield _path(folder, repo) / "bin/python"
    yield from (word for word in words if is_python(word) and word not in ("python", "python3"))
    for place in up_to_top(repo):
        yield from (environment / "bin/python" for environment in environments_in(place))
    if ("poetry" in words or (repo / "poetry.lock").exists()) and shutil.which("poetry"):
        yield _answer(["poetry", "env", "info", "--executable"], repo, settings)
    if folder := os.environ.get("VIRTUAL_ENV"):
        yield Path(folder, "bin/python")
    if any(map(is_pytest, words[:1])) and (found := shutil.which(words[0])):
        yield from _interpreter_of(Path(found))
    yield from (word for word in words if is_python(word))
    yield from ("python", "python3")
    if folder := os.environ.get("CONDA_PREFIX"):
        yield Path(folder, "bin/python")


def _belongs_to_tests(script: Path, repo: Path) -> bool:
    """The environment of a tool such as Poetry, kept elsewhere, is not the project's."""
    is_telling = is_pytest(script.name) or script.name in ("activate", "coverage")
    return script.parent.name == "bin" and (is_telling or script.is_relative_to(repo))


def _interpreter_of(script: Path) -> Iterator[Path | str]:
    if is_pytest(script.name) or is_virtualenv(script.parent.parent):
        with suppress(OSError), script.open("rb") as file:
            shebang = os.fsdecode(file.readline(4096)).strip()
            if shebang.startswith("#!/") and is_python(shebang) and not is_virtualenv(script.parent.parent):
                yield shebang[2:]
        yield script.with_name("python")


def _path(word: str, repo: Path) -> Path:
    return Path(os.path.normpath(repo / os.path.expanduser(os.path.expandvars(word))))  # noqa: PTH111


def _program(word: str, repo: Path) -> Path | None:
    """`word` is a program's name or path, or the folder of an environment."""
    path = _path(word, repo)
    found = shutil.which(path / "bin/python") or shutil.which(path if "/" in word else word)
    return Path(found).absolute() if word and found else None


def _behind_launcher(program: Path, repo: Path, settings: Settings) -> Path:
    """A shim, as pyenv and asdf install them, chooses its interpreter by the current folder."""
    with suppress(OSError), program.open("rb") as file:
        if file.read(2) == b"#!" and not is_virtualenv(program.parent.parent):
            question = [str(program), "-BSc", "import sys; print(sys.executable)"]
            return Path(_answer(question, repo, settings) or program)
    return program


def _answer(arguments: list[str], folder: Path, settings: Settings) -> str:
    """What the program prints, or "". It may be the repository's own, so it can read but change nothing."""
    scratch = TempFolder(folder)
    try:
        # A wrapper has programs of its own, and these are the machine's.
        sandbox = Sandbox(settings.changed(wrapper="", sandbox_read=[]), scratch, folder, hides=False)
        return sandbox.ask(arguments, folder, inheritable(settings)) or ""
    except UnrunnableTestsError:
        return ""  # If the tests need the sandbox too, that is said when they are to run.
    finally:
        scratch.remove()


def editable_sources(sites: Iterable[Path]) -> dict[str, Path]:
    """By name, the folders of the packages that are installed in place. One may have gone since."""
    found = {}
    for record in (each for site in sites for each in site.glob("*.dist-info/direct_url.json")):
        text = os.fsdecode(record.read_bytes())
        if re.search(r'"editable": ?true', text) and (url := re.search(r'"file://(/[^"]+)"', text)):
            found[record.parent.name.partition("-")[0]] = Path(unquote(url[1])).resolve()
    return found


def is_pointer(name: str) -> bool:
    """Whether a file of this name, directly in site-packages, may say where an editable install lies."""
    return name.endswith((".pth", ".egg-link")) or (name.startswith("_") and name.endswith(".py"))


def _named_in_scripts(folder: Path) -> set[Path]:
    """The interpreter as its scripts spell it, which may be by way of a link."""
    found: set[bytes] = set()
    for script in folder.iterdir():
        with suppress(OSError), script.open("rb") as file:
            found.update(
                re.findall(rb"(?m)^(?:#!|'\'\'exec' ['\"]?)(/.*?/bin/python[\d.]*)", file.read(1024))
            )
    return {Path(os.fsdecode(name)) for name in found}


def _pointed_to(site: Path) -> Iterator[Path]:
    for entry in site.iterdir():
        if entry.is_symlink():
            yield entry
        elif is_pointer(entry.name) and entry.is_file():
            text = os.fsdecode(entry.read_bytes())
            names = re.findall(r"['\"](/[^'\"\n]+)['\"]", text) if "editable" in entry.name else []
            names += re.findall(r"(?m)^[./].*", text) if entry.suffix != ".py" else []
            for path in (site / name.strip() for name in names):
                # setuptools' strict mode points to a folder of links, within the build folder of the package.
                yield from (path, path.with_name(f"{path.name}.py")) if path.name else ()
                yield from [path.parents[1]] if path.name.startswith("__editable__") else ()


def is_python(word: str) -> bool:
    return _PYTHON.fullmatch(Path(word).name) is not None


def is_pytest(word: str) -> bool:
    return Path(word).name in _PYTEST


def _installation(python: Path) -> Iterator[Path]:
    """The folders of each step on the way from this name to the real program."""
    step = Path(os.path.normpath(python.parent / python.readlink())) if python.is_symlink() else python
    for program in (python, step, python.resolve()):
        if not (is_python(program.name) and program.is_file()):
            continue
        prefix = program.parent.parent
        # ~/.local is a prefix too, and holds far more than an interpreter.
        parts = (program.parent, *(prefix / part for part in ("lib", "lib64", "include")))
        yield from [prefix] if is_environment(prefix) else parts
