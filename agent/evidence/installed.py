"""The packages that the tests can import, read from disk. None of their code is run."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import Distribution, distributions
from itertools import islice
from pathlib import Path

from ..domain.file_names import Ecosystem, ecosystem_of, is_secret_file, vendor_folder
from ..errors import DebugloopError
from ..frameworks.manifests import key_of, order_of, requirement, table, toml_table, versions_in
from ..frameworks.runner import Runner
from ..host.files import parse_json, read_text
from ..languages.registry import language_of
from ..python_env.interpreter import find_interpreter
from ..workspace.history import MANIFEST_LIMIT
from .codebase import FILE_LIMIT, Sources

FILES_LIMIT = 5000
MANIFESTS = 40

_INSTALLED_IN = re.compile(r".*(?:-packages|node_modules|/lib/python[\d.]+|/pkg/mod|/registry/src/[^/]+)/")
_VERSION_IN_PATH = re.compile(r"@v\d[^/]*|(?<=\w)-\d+\.\d+\.\d[^/]*(?=/src/)")
_PACKAGE = re.compile(r"(?:@\w[\w.-]*/)?\w[\w-]*")
_PACKAGE_NAME = re.compile(r"@?\w[\w.~-]*(?:/\w[\w.~-]*)*")
_RELEASE_NOTES = re.compile(
    r"(?i)(?:^|/)(?:change|history|migrat|upgrad|release|news)[\w-]*\.(?:md|rst|txt)$"
)


def inside_installation(path: str) -> str:
    """The path of an installed file, from its package's name on."""
    inside, count = _INSTALLED_IN.subn("", path.replace("\\", "/"), count=1)
    return _VERSION_IN_PATH.sub("", inside, count=1) if count else inside


@dataclass
class Package:
    """One that is not installed has no version and no places."""

    name: str
    modules: list[str]
    """What imports call it."""
    version: str = ""
    requires: list[str] = field(default_factory=list)
    places: dict[str, Path] = field(default_factory=dict)
    """Its folders or files, by the names under which they are shown."""


class Installed:
    """Python's packages and standard library, node_modules, Go modules and crates.

    Only their source files and release notes can be read.
    """

    def __init__(self, runner: Runner, files: Iterable[str] = ()) -> None:
        """What lies near these files of the project is found first."""
        self._suite, self._workspace = runner.suite, runner.suite.workspace
        self._files = list(files)
        self._texts: dict[Path, str] = {}

    def package(self, name: str) -> Sources | None:
        """The package that this dotted name or path begins with."""
        if not (top := _PACKAGE.match(name := inside_installation(name))):
            return None
        for folder in (*self._python_folders, *self._node_folders):
            if sources := self._sources({top[0]: folder / top[0], f"{top[0]}.py": folder / f"{top[0]}.py"}):
                return sources
        for module in self._go_modules:
            if f"{name}/".startswith(f"{module}/") or top[0] in re.split(r"[/.-]", key_of("go", module))[2:]:
                return self.sources_of(self._module(key_of("go", module)))
        crate = next(
            (each for each in self._crates if each.replace("-", "_") == top[0].replace("-", "_")), None
        )
        return self.sources_of(self._crate(crate)) if crate else None

    def version(self, name: str) -> str:
        """'numpy 2.1.0', for a dotted name or a path in it; empty if no such package is installed."""
        if not (top := _PACKAGE.match(inside_installation(name))):
            return ""
        packages = (self._python_package(name) for name in self._distributions)
        found = next(
            (each for each in packages if top[0] in {at.partition(".")[0] for at in each.modules}), None
        )
        found = found or self._node_package(top[0])
        return f"{found.name} {found.version}" if found.version else ""

    def named(self, ecosystem: Ecosystem, key: str) -> Package:
        """The package that a manifest calls so."""
        if not _PACKAGE_NAME.fullmatch(key):
            return Package(key, [])
        finders = {
            "python": self._python_package,
            "node": self._node_package,
            "go": self._module,
            "rust": self._crate,
        }
        return finders[ecosystem](key)

    def sources_of(self, package: Package) -> Sources | None:
        return self._sources(package.places)

    @cached_property
    def _python_folders(self) -> list[Path]:
        if not (python := find_interpreter(self._workspace.original, self._suite.settings)):
            return []
        real = python.executable.resolve()
        return [
            *python.site_folders,
            *(found.parent for found in real.parent.parent.glob(f"lib/{real.name}/os.py")),
        ]

    @cached_property
    def _distributions(self) -> dict[str, Distribution]:
        found: dict[str, Distribution] = {}
        for each in distributions(path=list(map(str, self._python_folders))):
            with suppress(OSError, ValueError, KeyError):
                found.setdefault(key_of("python", each.name or ""), each)
        return found

    def _python_package(self, key: str) -> Package:
        with suppress(OSError, ValueError, KeyError):
            found = self._distributions[key]
            files = re.findall(r"(?m)^(\w[\w/]*)(?:\.py|\.[\w.-]*so),", found.read_text("RECORD") or "")
            paths = _roots(files) or re.findall(
                r"\w+", found.read_text("top_level.txt") or key.replace("-", "_")
            )
            needs = (each for each in found.requires or () if "extra" not in each.partition(";")[2])
            return Package(
                found.name,
                [path.replace("/", ".") for path in paths],
                found.version or "",
                [key_of("python", name) for each in needs for name, _ in requirement(each)],
                {at: Path(str(found.locate_file(at))) for path in paths for at in (path, f"{path}.py")},
            )
        return Package(key, [key.replace("-", "_")])

    @cached_property
    def _node_folders(self) -> list[Path]:
        """Also those within a package that one of the files lies in, and that of pnpm's indirect ones."""
        project, top = self._workspace.original, self._workspace.original_top
        starts = [*self._files, *self._manifests("package.json"), "package.json"]
        above = (folder for file in starts for folder in Path(os.path.normpath(project / file)).parents)
        folders = [at / "node_modules" for at in dict.fromkeys(above) if at.is_relative_to(top)]
        return list(filter(os.path.isdir, [*folders, *(each / ".pnpm/node_modules" for each in folders)]))

    def _node_package(self, name: str) -> Package:
        for place in (folder / name for folder in self._node_folders):
            with suppress(DebugloopError):
                manifest = table(parse_json(self._text(place / "package.json"), place))
                version, requires = str(manifest.get("version", ""))[:40], [*table(manifest, "dependencies")]
                return Package(name, [name], version, requires, {name: place})
        return Package(name, [name.removeprefix("@types/")])

    @cached_property
    def _go_modules(self) -> dict[str, list[Path]]:
        """By its path, where each may lie: as replaced, as vendored, or in a cache."""
        found: dict[str, list[Path]] = {}
        for manifest in (self._workspace.original / file for file in self._manifests("go.mod")):
            text = self._text(manifest)
            replaced = {old: new for old, *new in re.findall(r"(\S+)(?: v\S+)? +=> +(\S+) *(v\S+)?", text)}
            for module, version in re.findall(r"(?m)^(?:require)?\s*(\w[\w.~/-]*) +(v\d[\w.+-]*)", text):
                path, pinned = replaced.get(module, (module, version))
                cached = re.sub(r"[A-Z]", lambda letter: f"!{letter[0].lower()}", f"{path}@{pinned}")
                places = [cache / cached for cache in self._go_caches] if pinned else [manifest.parent / path]
                found.setdefault(module, []).extend([manifest.parent / "vendor" / module, *places])
        return found

    def _module(self, key: str) -> Package:
        paths = sorted((path for path in self._go_modules if key_of("go", path) == key), reverse=True)
        for path in paths:
            for place in filter(os.path.isdir, self._go_modules[path]):
                requires = versions_in("go.mod", self._text(place / "go.mod").encode())
                return Package(path, [*paths, key], "", [*requires], {path: place})
        return Package(key, [*paths, key])

    @cached_property
    def _crates(self) -> dict[str, set[str]]:
        """The versions of each, as locked or else as asked for."""
        found: dict[str, set[str]] = {}
        for file in (*self._manifests("Cargo.lock"), *self._manifests("Cargo.toml")):
            found = versions_in(file, self._text(self._workspace.original / file).encode()) | found
        return found

    @cached_property
    def _declared_crates(self) -> list[tuple[str, str, Path | None]]:
        """The name of each, what the project calls it, and its folder if it is given by path."""
        found = []
        for manifest in (self._workspace.original / file for file in self._manifests("Cargo.toml")):
            whole = toml_table(self._text(manifest))
            lists = (
                table(at, key)
                for at in (whole, table(whole, "workspace"))
                for key in at
                if "dependenc" in key
            )
            for called, entry in ((called, table(entry)) for each in lists for called, entry in each.items()):
                folder = manifest.parent / str(entry["path"]) if "path" in entry else None
                found.append((str(entry.get("package", called)), called, folder))
        return found

    @cached_property
    def _crate_folders(self) -> list[Path]:
        vendors = [
            (self._workspace.original / file).with_name("vendor") for file in self._manifests("Cargo.toml")
        ]
        return [
            *vendors,
            *(folder for home in self._cargo_homes for folder in sorted(home.glob("registry/src/*"))),
        ]

    def _crate(self, name: str) -> Package:
        declared = [(called, folder) for crate, called, folder in self._declared_crates if crate == name]
        modules = [each.replace("-", "_") for each in (*(called for called, _ in declared), name)]
        versions = sorted(self._crates.get(name, ()), key=order_of, reverse=True)
        names = [*(f"{name}-{version}" for version in versions), name]
        places = [folder for _, folder in declared if folder]
        for place in places + [folder / each for each in names for folder in self._crate_folders]:
            if manifest := toml_table(self._text(place / "Cargo.toml")):
                modules.append(str(table(manifest, "lib").get("name", modules[0])))
                requires = [
                    str(table(each).get("package", key))
                    for key, each in table(manifest, "dependencies").items()
                ]
                version = table(manifest, "package").get("version")
                return Package(
                    name, modules, version if isinstance(version, str) else "", requires, {name: place}
                )
        return Package(name, modules)

    def _manifests(self, name: str) -> list[str]:
        """The project's of this name, those above the given files first; then those above the project."""
        found = [file for file in self._all_manifests if file.rpartition("/")[2] == name]
        found.sort(key=lambda at: not any(file.startswith(at.removesuffix(name)) for file in self._files))
        steps = len(self._workspace.original.relative_to(self._workspace.original_top).parts)
        return [*found[:MANIFESTS], *("../" * count + name for count in range(1, steps + 1))]

    @cached_property
    def _all_manifests(self) -> list[str]:
        return [file for file in self._workspace.files() if ecosystem_of(file) and not vendor_folder(file)]

    def _text(self, path: Path) -> str:
        if path not in self._texts:
            self._texts[path] = _read(path, MANIFEST_LIMIT) or ""
        return self._texts[path]

    def _sources(self, places: dict[str, Path]) -> Sources | None:
        found = (pair for name, place in places.items() for pair in self._files_in(name, place))
        files = dict(islice(found, FILES_LIMIT))
        return Sources(files, lambda file: _read(files[file]) if file in files else None) if files else None

    def _files_in(self, name: str, place: Path) -> Iterator[tuple[str, Path]]:
        workspace, real = self._workspace, Path(os.path.realpath(place))
        # A link or a path may lead elsewhere in an installation, or to what the project depends on.
        # It may not lead to the project's hidden files.
        homes = [*self._installations, *workspace.outside]
        is_installed = any(real.is_relative_to(home) for home in homes)
        for path in _walk(real):
            file = "/".join([name, *path.relative_to(real).parts])
            own = (
                path.relative_to(workspace.original).as_posix()
                if path.is_relative_to(workspace.original)
                else ""
            )
            is_text = language_of(file).is_source or file.endswith(".pyi") or _RELEASE_NOTES.search(file)
            is_hidden = is_secret_file(file) or workspace.is_ignored(own or file)
            if is_text and not is_hidden and (is_installed or workspace.is_visible(own)):
                yield file, path

    @cached_property
    def _installations(self) -> list[Path]:
        """With links resolved, but for those within a cache: the tests may have made these."""
        folders = [*self._python_folders, *self._node_folders, *self._go_caches, *self._cargo_homes]
        return [Path(os.path.realpath(folder)) for folder in folders]

    @cached_property
    def _go_caches(self) -> list[Path]:
        go_path = self._suite.environment.inherited.get("GOPATH") or str(Path.home() / "go")
        return self._caches("GOMODCACHE", Path(go_path.split(os.pathsep)[0], "pkg/mod"))

    @cached_property
    def _cargo_homes(self) -> list[Path]:
        return self._caches("CARGO_HOME", Path.home() / ".cargo")

    def _caches(self, variable: str, usual: Path) -> list[Path]:
        """The user's, and that into which the tests' runs have unpacked what the user has only downloaded."""
        environment = self._suite.environment
        theirs = environment.inherited.get(variable) or usual
        return [Path(theirs), Path(environment.variables.get(variable, theirs))]


def _roots(files: Sequence[str]) -> list[str]:
    """The outermost packages and lone modules among these paths. A namespace is shared, so it is none."""
    known, roots = set(files), dict[str, None]()
    for parts in (file.split("/") for file in files):
        starts = ("/".join(parts[:count]) for count in range(1, len(parts)))
        roots[next((at for at in starts if f"{at}/__init__" in known), "/".join(parts))] = None
    return list(roots)


def _walk(place: Path) -> Iterator[Path]:
    """The file that it is, or those within it. No link is followed."""
    yield from filter(os.path.isfile, [place])
    for parent, folders, files in os.walk(place):
        folders[:] = sorted(set(folders) - {"node_modules", "__pycache__", ".git", "target"})
        paths = (Path(parent, file) for file in sorted(files))
        yield from (path for path in paths if not path.is_symlink() and path.is_file())


def _read(path: Path, limit: int = FILE_LIMIT) -> str | None:
    with suppress(OSError, ValueError, DebugloopError):
        return read_text(path, limit).replace("\r\n", "\n") if path.is_file() else None
    return None
