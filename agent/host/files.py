"""Reading users' files within a limit, and writing our own so that a crash never leaves half of one."""

import io
import json
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args
from uuid import uuid4

from pydantic import BaseModel, RootModel, ValidationError

from ..domain.text import problems_in
from ..errors import UsageError

MEGABYTE = 2**20

T = TypeVar("T", bound=BaseModel)

YAML_DEPTH = 100
PRIVATE = 0o600

Store = Literal["sessions", "triage", "evals", "suites", "calls"]

# Nothing that we store is named like source code or Markdown, which leaves the tools that check data files.
# Most of those heed the nearest .gitignore, and the others their own nearest settings. A link to elsewhere
# would not do, as most of them follow links.
KEEP_OUT = {
    ".gitignore": "*\n",
    # Prettier takes any JSON to have the pragma, unless it is read as something else.
    ".prettierrc": 'requirePragma: true\noverrides: [{ files: "*", options: { parser: yaml } }]\n',
    "biome.json": '{ "root": false, "files": { "includes": ["!**"] } }\n',
    ".markdownlint-cli2.jsonc": '{ "ignores": ["**"] }\n',
}


def shipped(name: Literal["configs", "examples", "prompts"]) -> Path:
    """A folder of data that is installed with debugloop."""
    return Path(__file__).parents[1].with_name(name)


def project_folder(repo: Path | str) -> Path:
    """The folder that a caller named, resolved. A UsageError if it is none."""
    if not Path(repo).is_dir():
        raise UsageError(f"{repo} is not a folder")
    return Path(repo).resolve()


def read_bytes(path: Path, limit: int) -> bytes:
    """The file's content. A UsageError names the file if it is unreadable or over `limit` bytes."""
    data = io.BytesIO()
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            # In pieces, since a pipe has no size and a read sets aside all the memory that it asks for.
            while max(size, data.tell()) <= limit and (piece := file.read(MEGABYTE)):
                data.write(piece)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    if max(size, data.tell()) > limit:
        raise UsageError(f"{path} is larger than the limit of {limit / MEGABYTE:g} MB")
    return data.getvalue()


def read_text(path: Path, limit: int) -> str:
    """Like `read_bytes`, for UTF-8 text with or without a byte-order mark."""
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text: save it as UTF-8") from error


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Readers see the old content or the new, whatever happens to this process or the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid4().hex[:8]}.partial")
    try:
        with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def parse_json(text: str | bytes, source: object) -> Any:
    with _parsing(source, "JSON"):
        return json.loads(text)


def read_toml(path: Path, limit: int = MEGABYTE) -> dict[str, Any]:
    with _parsing(path, "TOML"):
        return tomllib.loads(read_text(path, limit))


def read_yaml(path: Path, limit: int) -> object:
    import yaml

    text, depth = read_text(path, limit), 0
    with _parsing(path, "YAML", yaml.YAMLError):
        # Aliases can multiply a small file without bound, and deep nesting overflows the loader's stack.
        for event in yaml.parse(text, yaml.CSafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent):
                raise UsageError(f"{path}: aliases (*name) are not accepted")
            if depth > YAML_DEPTH:
                raise UsageError(f"{path} is nested deeper than the limit of {YAML_DEPTH} levels")
        return yaml.load(text, yaml.CSafeLoader)


def read_stored(path: Path, limit: int, newest: int) -> object:
    """The JSON in a file that we wrote, in format version `newest` or an earlier one."""
    document = parse_json(read_bytes(path, limit), path)
    refuse_newer(document, path, newest)
    return document


def read_string_map(path: Path, limit: int, noun: str) -> dict[str, str]:
    """A JSON object of strings that we wrote; empty if there is no such file."""
    document = parse_json(read_bytes(path, limit), path) if path.exists() else {}
    return validated(RootModel[dict[str, str]], document, path, noun).root


def refuse_newer(document: object, path: Path, newest: int) -> None:
    match document:
        case {"format_version": int(version)} | {"metadata": {"formatVersion": int(version)}}:
            if version > newest:
                raise UsageError(
                    f"{path} has format version {version}, and this debugloop reads up to {newest}: "
                    "upgrade debugloop"
                )


def validated(model: type[T], document: object, path: Path, noun: str) -> T:
    """A UsageError names the file and its first few faults."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise UsageError(f"{path} is not a valid {noun}: {problems_in(error)}") from error


@contextmanager
def _parsing(source: object, language: str, fault: type[Exception] = ValueError) -> Iterator[None]:
    try:
        yield
    except RecursionError as error:
        raise UsageError(f"{source} is nested too deeply") from error
    except (ValueError, fault) as error:
        raise UsageError(f"{source} is not valid {language}: {' '.join(str(error).split())}") from error


def set_apart(folder: Path) -> None:
    """Make a folder of ours, or bring one up to date: closed to other users, and passed over by checks."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    make_private(folder)
    for name, text in KEEP_OUT.items():
        if not (folder / name).exists():
            write_atomically(folder / name, text.encode())


def make_private(path: Path) -> None:
    if (mode := path.stat().st_mode) & 0o077:
        with suppress(PermissionError):  # Some file systems have no modes.
            path.chmod(mode & 0o700)


def state_folder(repo: Path) -> Path:
    """`.debugloop` in the repository, made on first use."""
    folder = repo / ".debugloop"
    # A link may lead to a folder that holds more than what is ours.
    for own in [folder / store for store in get_args(Store)] if folder.is_symlink() else [folder]:
        set_apart(own)
    return folder


def store_folder(repo: Path, store: Store) -> Path:
    """Where one kind of record is kept. It need not exist, and may be read-only."""
    folder = repo / ".debugloop" / store
    with suppress(OSError):
        if folder.exists():
            state_folder(repo)  # An earlier release, a copy or an archive leaves it open to all.
    return folder


def is_virtualenv(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg")  # noqa: PTH113  (Path.is_file raises without permission.)


def is_environment(folder: Path) -> bool:
    """A virtualenv, or one of conda's."""
    return is_virtualenv(folder) or os.path.isdir(folder / "conda-meta")  # noqa: PTH112
