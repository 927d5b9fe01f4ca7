"""Published releases, from whichever registries pip, npm and apt are set up with."""

import hashlib
import posixpath
import shutil
import subprocess
import sys
import tarfile
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ..realbugs import catalog
from ..realbugs.catalog import Tree, run

CACHE = catalog.CACHE.with_name("runnerbugs")
DEBIAN_SUITES = ("bookworm", "trixie")
_LIBRARIES = ("./usr/share/gocode/src/", "./usr/share/cargo/registry/")


@cache
def release(source: str, version: str, sha256: str | None) -> Tree:
    """The files of `REGISTRY:NAME`, by path below the project's top folder."""
    path = archive(source, version)
    if sha256 and hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        path.unlink()
        sys.exit(f"{source} {version} does not match the sha256 in the manifest")
    with tarfile.open(path) as members:
        files = [each for each in members if each.isfile() and ".." not in each.name.split("/")]
        if source.startswith("debian:"):
            files = [each for each in files if each.name.startswith(_LIBRARIES)]
        top = posixpath.commonpath([each.name for each in files])
        return {posixpath.relpath(each.name, top): members.extractfile(each).read() for each in files}


def archive(source: str, version: str) -> Path:
    registry, package = source.split(":")
    if registry == "pypi":
        return catalog.sdist(package, version, None)
    path = CACHE / "archives" / f"{registry}-{package.replace('/', '-')}-{version}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as scratch:
            fetch = {"npm": _from_npm, "debian": _from_debian, "debian-source": _from_debian_source}[registry]
            fetch(package, version, Path(scratch)).replace(path)
    return path


def _from_npm(package: str, version: str, folder: Path) -> Path:
    run("npm", "pack", "--ignore-scripts", f"{package}@{version}", cwd=folder)
    return next(folder.glob("*.tgz"))


def _from_debian(package: str, version: str, folder: Path) -> Path:
    """Debian ships Go modules and crates as source, with their tests."""
    run(*_apt(), "download", f"{package}={version}", cwd=folder)
    with (folder / "files.tar").open("wb") as files:
        subprocess.run(["dpkg-deb", "--fsys-tarfile", next(folder.glob("*.deb"))], stdout=files, check=True)
    return folder / "files.tar"


def _from_debian_source(package: str, version: str, folder: Path) -> Path:
    """The maintainers' own archive, without Debian's patches."""
    run(*_apt(), "source", "--download-only", "--only-source", f"{package}={version}", cwd=folder)
    return next(file for file in folder.glob("*.orig.tar.*") if file.suffix != ".asc")


@cache
def _apt() -> list[str]:
    """apt-get with lists of its own, so that the machine's stay as they are."""
    if not shutil.which("apt-get"):
        sys.exit("this case comes from a Debian package, and needs apt-get")
    folder = CACHE / "apt"
    (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
    places = {
        "Etc::SourceList": "sources.list",
        "Etc::SourceParts": "none",
        "State::Lists": "lists",
        "Cache": "",
    }
    command = ["apt-get", *(f"-oDir::{name}={folder / place}" for name, place in places.items())]
    if not (folder / "updated").exists():
        listed = run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)").split()
        if not (mirror := next((uri for uri in listed if uri.rstrip("/").endswith("/debian")), None)):
            sys.exit("apt is set up with no Debian mirror")
        lines = [f"{kind} {mirror} {suite} main\n" for kind in ("deb", "deb-src") for suite in DEBIAN_SUITES]
        (folder / "sources.list").write_text("".join(lines))
        run(*command, "update")
        (folder / "updated").touch()
    return command
