"""Reading structured files: ours, which carry a format version, and those that users write."""

import json
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from .errors import UsageError
from .files import MEGABYTE, read_bytes, read_text
from .text import problems_in

T = TypeVar("T", bound=BaseModel)

YAML_DEPTH = 100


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
