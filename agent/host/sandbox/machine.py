"""Which parts of the machine sandboxed code may read: of a home folder only the tools and caches."""

import os
import pwd
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ...errors import UsageError
from ..files import MEGABYTE, read_bytes
from ..git import git

CACHES = (
    ".cache",
    ".npm",
    ".m2/repository",
    ".m2/wrapper",
    ".gradle",
    ".ivy2",
    ".nuget/packages",
    "nltk_data",
)
"""Tools write to these as they run."""
_TOOLCHAINS = (
    *(".pyenv", ".virtualenvs", ".conda", "miniconda3", "anaconda3", "miniforge3", "micromamba", ".pixi"),
    *(".nvm", ".volta", ".fnm", ".bun", ".deno", ".yarn/berry", ".pnpm-store", ".node_modules"),
    *(".rustup", ".cargo", "go/bin", "go/pkg", "sdk", ".sdkman", ".jdks", ".dotnet"),
    *(".asdf", ".rbenv", ".rvm", ".gem", ".local/lib", ".local/pipx", ".local/state/fnm_multishells"),
    *(f".local/share/{tool}" for tool in ("uv", "pipx", "pypoetry", "virtualenvs", "hatch", "pdm", "mamba")),
    *(f".local/share/{tool}" for tool in ("pnpm", "fnm", "mise", "gem", "jupyter/kernels")),
)
# These choose a tool's version or its mirror. One that holds a login stays hidden.
_SETTINGS = (
    *(".tool-versions", ".python-version", ".nvmrc", ".npmrc", ".yarnrc", ".yarnrc.yml", ".condarc"),
    *(".cargo/config", ".cargo/config.toml", ".m2/settings.xml", ".m2/toolchains.xml", ".pip/pip.conf"),
    *(".gradle/gradle.properties", ".config/pip/pip.conf", ".config/uv/uv.toml", ".config/go/env"),
    *(".config/pypoetry/config.toml", ".config/mise/config.toml"),
)
_LOGIN = re.compile(rb"(?i)token|passw|passphrase|secret|_auth|authident|api.?key|://[^/\s]+@")
_PRIVATE = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".netrc", ".pgpass", ".pypirc"),
    *(".git-credentials", ".password-store", ".config/gh", ".config/gcloud", ".local/share/keyrings"),
    *(".local/state/debugloop", ".config/debugloop"),
)
_PRIVATE_NAME = re.compile(
    r"(?i)\.?(?:(?:[\w.-]*[_.-])?(?:tokens?|credentials?|secrets?|auth|cookies|keyring)(?:\.(?:json|toml|ya?ml|ini|db|sqlite))?|"
    r"mozilla|thunderbird|google-chrome.*|chromium|microsoft-edge|bravesoftware|evolution|thumbnails)"
)
_NAMES_TOOLS = re.compile(
    r"(?:\w*(?:LIBRARY|PKG_CONFIG|PREFIX|INCLUDE|BROWSERS)_|PYTHON|NODE_|CLASS|C)PATH|\w*CACHE(?:_DIR|_HOME)?|"
    r"(?:JAVA|JDK|M2|MAVEN|GRADLE|GRADLE_USER|CARGO|RUSTUP|VOLTA|PNPM|ANDROID|CUDA|HF|TORCH|PIPX)_HOME|"
    r"(?:GO|PYENV_|RBENV_|DOTNET_)ROOT|(?:NVM|SDKMAN|ASDF|ASDF_DATA|FNM|UV_TOOL|UV_PYTHON_INSTALL)_DIR|"
    r"VIRTUAL_ENV|CONDA_PREFIX|MAMBA_ROOT_PREFIX|SSL_CERT_\w+|\w+_CA_(?:BUNDLE|CERTS)|PIP_CERT|PIP_FIND_LINKS"
)
_NAMES_NO_DATA = re.compile(
    r"HOME|(?:OLD)?PWD|_|XDG_(?!CACHE)\w+|XAUTHORITY|KRB5\w*|\w*(?:TOKEN|CREDENTIAL)\w*"
)
_PARTS_OF_AN_INSTALLATION = ("bin", "lib", "lib64", "libexec", "include", "share", "etc", "conf")
_MARKS_OF_AN_INSTALLATION = ("pyvenv.cfg", "conda-meta", "release", "pkg/tool")
_DEVICES = re.compile(r"null|zero|full|u?random|tty|ptmx|pts|shm|nvidia.*|dri|kfd|dxg")
_AGENTS = re.compile(r"ssh|gnupg|keyring|agent|tmux|screen|systemd|dbus|/bus$|\.X11|\.ICE|wayland|vscode")


def homes() -> set[Path]:
    names = [os.environ.get("HOME", "")]
    with suppress(KeyError):
        names.append(pwd.getpwuid(os.getuid()).pw_dir)
    return {Path(name) for name in names if os.path.isabs(name) and Path(name).resolve().name}


def hidden_folders() -> set[Path]:
    """Besides the homes, those in which other programs keep their temporary files and sockets."""
    names = [
        "/tmp",
        "/var/tmp",
        "/run",
        "/home",
        tempfile.gettempdir(),
        os.environ.get("XDG_RUNTIME_DIR", "/"),
    ]
    folders = {Path("/", each).resolve() for each in (*names, *map(str, homes()))}
    return {folder for folder in folders if folder.name and folder.is_dir()}


def devices() -> list[Path]:
    return [each for each in Path("/dev").iterdir() if _DEVICES.fullmatch(each.name)]


def tools(variables: Mapping[str, str]) -> Iterator[Path]:
    """What programs need in order to run. Many of these do not exist, or lie in no hidden folder."""
    yield Path("/etc/resolv.conf")
    for home in homes():
        yield from (home / name for name in (*CACHES, *_TOOLCHAINS, *_SETTINGS))
    at_home = (*(f"{home}/" for home in homes()), "/home/", "/run/")
    for name, value in variables.items():
        for path in (each for each in value.split(os.pathsep) if each.startswith("/") and len(each) < 1000):
            if name == "PATH":
                yield from _programs_in(path, at_home)
            elif _NAMES_TOOLS.fullmatch(name) or not (
                path.startswith(at_home) or _NAMES_NO_DATA.fullmatch(name)
            ):
                yield Path(path)


def installation_of(programs: Path) -> Iterator[Path]:
    """What belongs with a folder of programs."""
    yield from (programs, *(each for each in programs.parents if each.name == "node_modules"))
    if programs.name in ("bin", "sbin"):
        prefix = programs.parent
        if any(os.path.lexists(prefix / mark) for mark in _MARKS_OF_AN_INSTALLATION):
            yield prefix
        elif prefix.name != ".local" and prefix not in homes():  # Those two hold far more.
            yield from (prefix / part for part in _PARTS_OF_AN_INSTALLATION)
        with suppress(OSError):
            settings = (prefix / "pyvenv.cfg").read_text(errors="replace")
            for base in map(Path, re.findall(r"(?m)^home *= *(/.+)$", settings)):
                yield from (base, base.with_name("lib"), base.with_name("lib64"), base.with_name("include"))


def _programs_in(folder: str, at_home: tuple[str, ...]) -> Iterator[Path]:
    yield from installation_of(Path(folder))
    is_system = folder.startswith(("/usr/", "/bin", "/sbin"))
    with suppress(OSError), os.scandir(folder) as entries:
        links = [each.path for each in entries if each.is_symlink()]
        links = [each for each in links if not is_system or os.readlink(each).startswith(at_home)]
        yield from map(Path, links)
        for other in {Path(os.path.realpath(link)).parent for link in links}:
            yield from installation_of(other)


def credentials(variables: Mapping[str, str]) -> Iterator[Path]:
    """What stays hidden even within a folder that is shown."""
    named = ("XDG_CACHE_HOME", "HF_HOME", "CARGO_HOME", "GRADLE_USER_HOME")
    folders = {Path(variables[name]) for name in named if variables.get(name, "").startswith("/")}
    caches = {Path(variables.get("XDG_CACHE_HOME") or "/nowhere"), *(home / ".cache" for home in homes())}
    for home in homes():
        yield from (home / name for name in _PRIVATE)
        yield from filter(_holds_login, (home / name for name in _SETTINGS))
        folders |= {home / name for name in (*CACHES, *_TOOLCHAINS) if not name.startswith(".m2")}
    for folder in [*folders, *(each for cache in caches for each in entries(cache))]:
        yield from entries(folder, _PRIVATE_NAME)


def services() -> Iterator[Path]:
    """The named sockets that come with the network, but for those that act in the user's name."""
    with suppress(OSError):
        names = re.findall(r"(?m) (/.*)$", Path("/proc/net/unix").read_text(errors="replace"))
        # A socket that was mounted into a container is not in its table.
        for name in {*names, *map(str, Path("/run").glob("*.sock")), *map(str, Path("/run").glob("*/.s.*"))}:
            if not _AGENTS.search(name) and os.path.exists(name):
                yield Path(name)


def git_settings() -> bytes:
    """What tests that make commits need of the user's own, which may also hold logins, hooks and keys."""
    wanted = r"^(user\.(name|email)|init\.defaultbranch)$"
    found = git(Path("/"), "config", "--includes", "--get-regexp", wanted, accept=(0, 1, 128))
    rows = re.findall(rb"(?m)^(\w+)\.(\w+) (.*)$", re.sub(rb'["\\]', rb"\\\g<0>", found))
    return b"[include]\npath = /etc/gitconfig\n" + b"".join(b'[%s]\n%s = "%s"\n' % row for row in rows)


def _holds_login(file: Path) -> bool:
    with suppress(UsageError):
        return _LOGIN.search(read_bytes(file, MEGABYTE)) is not None
    return False


def entries(folder: Path, names: re.Pattern[str] | None = None) -> list[Path]:
    with suppress(OSError):
        return [folder / name for name in sorted(os.listdir(folder)) if not names or names.fullmatch(name)]
    return []
