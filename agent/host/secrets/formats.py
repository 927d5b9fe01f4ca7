"""Reading a settings file as named values. Nothing in it is run, and a broken one is read line by line."""

import ast
import io
import json
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress

from dotenv.parser import parse_stream

from ...domain.newer_python import compiled, with_stand_ins
from ..files import YAML_DEPTH

Entry = tuple[tuple[str, ...], str]
"""The keys that lead to a value, outermost first, and the value."""

_STRING = r""""(?:[^"\\\n]|\\.){0,10000}+"|'(?:[^'\\\n]|\\.){0,10000}+'"""
_JSON_NOISE = re.compile(rf"({_STRING})|//.*|/\*[\s\S]*?(?:\*/|\Z)|,(?=\s{{0,200}}[}}\]])")
_LINE = re.compile(
    r"(?m)^[ \t]*+(?:- |export |set )?(?:\[(.+)\]|([\w./:@ -]{0,100}?[\w])[ \t]*+[=:][ \t]*+(.*))"
)
_PAIR = re.compile(rf"""(?<![\w.-])([\w.-]{{1,100}}+)['"]?\]?[ \t]*+(?:=>|[=:,])\s{{0,100}}+({_STRING})""")
_COMMENT = re.compile(r"[ \t][#;].*|[ \t]//.*")


def entries(name: str, data: bytes) -> list[Entry]:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    text = re.sub("\r\n?", "\n", text)
    with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
        return list((reader_of(name) or _lines)(text))
    return list(_lines(text))


def reader_of(name: str) -> Callable[[str], Iterator[Entry]] | None:
    """By the last suffix that tells, since people keep `settings.json.local` and `.env.production`."""
    return next(filter(None, map(_READERS.get, reversed(name.lower().split(".")[1:]))), None)


def is_dotenv(name: str) -> bool:
    return name.startswith(".env") or name.endswith((".env", ".flaskenv"))


def _leaves(value: object, keys: tuple[str, ...] = ()) -> Iterator[Entry]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*keys[-8:], str(key)))
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, keys)
    elif isinstance(value, str | int):
        yield keys, str(value)


def _json(text: str) -> Iterator[Entry]:
    text = _JSON_NOISE.sub(lambda found: found[1] or "", text)
    return _leaves(json.loads(text, strict=False))


def _toml(text: str) -> Iterator[Entry]:
    return _leaves(tomllib.loads(text))


def _yaml(text: str) -> Iterator[Entry]:
    """From the events, so that no alias is multiplied, any tag will do, and 012345 stays as it is written."""
    import yaml

    anchors: dict[str | None, str] = {}
    levels: list[list[str] | None] = []  # A mapping holds its key while the value is read.
    try:
        for event in yaml.parse(text, yaml.CSafeLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                levels.append([] if isinstance(event, yaml.MappingStartEvent) else None)
                if len(levels) > YAML_DEPTH:
                    raise ValueError("too deep")
                continue
            if isinstance(event, yaml.CollectionEndEvent):
                levels.pop()
                value = ""
            elif isinstance(event, yaml.ScalarEvent):
                value = anchors[event.anchor] = event.value
            elif isinstance(event, yaml.AliasEvent):
                value = anchors.get(event.anchor, "")
            else:
                continue
            level = levels[-1] if levels else None
            if level == []:
                level.append(value)
                continue
            yield tuple(each[0] for each in levels if each), value
            if level:
                level.clear()
    except yaml.YAMLError as error:
        raise ValueError(error) from error


def _python(text: str) -> Iterator[Entry]:
    readable = with_stand_ins(text)
    yield from _literals(compiled(readable), ())
    if readable != text:
        yield from _lines(text)


def _literals(node: ast.AST, keys: tuple[str, ...]) -> Iterator[Entry]:
    def under(name: ast.AST | str | None, value: ast.AST) -> Iterator[Entry]:
        return _literals(value, (*keys, name if isinstance(name, str) else _name_of(name)))

    match node:
        case ast.Constant(bytes(value)):
            yield keys, value.decode(errors="replace")
        case ast.Constant(str(value) | int(value)) if keys:
            yield keys, str(value)
        case ast.Assign(targets=[ast.Tuple(names)], value=ast.Tuple(values)) | ast.Dict(names, values):
            for name, inner in zip(names, values, strict=False):
                yield from under(name, inner)
        case ast.Assign(targets=targets, value=inner):
            for target in targets[:5]:
                yield from under(target, inner)
        case ast.AnnAssign(target=target, value=ast.expr() as inner):
            yield from under(target, inner)
        case ast.keyword(arg=str(word), value=inner) if word != "default":
            yield from under(word, inner)
        case ast.Call(args=[ast.Constant(str(word)), *rest]) if word.isidentifier() and _looks_up(node):
            # The first argument names a variable, and the others may give its default.
            for argument in (*rest, *node.keywords):
                yield from _literals(argument, keys)
                yield from under(word, argument)
        case ast.Subscript(value=inner):
            yield from _literals(inner, keys)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _literals(child, keys)


def _looks_up(call: ast.Call) -> bool:
    return bool(re.search(r"get|env|config|default|^str$|load|read", _name_of(call.func).lower()))


def _name_of(node: ast.AST | None) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(attr=name) | ast.Constant(str(name)):
            return name
        case ast.Subscript(slice=key):
            return _name_of(key)
    return ""


def _dotenv(text: str) -> Iterator[Entry]:
    return (((line.key,), line.value) for line in parse_stream(io.StringIO(text)) if line.key and line.value)


def _lines(text: str) -> Iterator[Entry]:
    """INI and its kin. Their readers differ on quotes, comments and `%%`, so every reading is given."""
    section = ""
    for heading, name, value in _LINE.findall(text):
        section, value = heading or section, value.strip()
        bare = _COMMENT.sub("", value).strip()
        if not value.startswith(("'", '"')):
            for reading in (bare, bare.replace("%%", "%"), value):
                yield (section, name), reading
    yield from _quoted_pairs(text)


def _quoted_pairs(text: str) -> Iterator[Entry]:
    for name, string in _PAIR.findall(text):
        yield (name,), re.sub(r"""\\(['"\\/])""", r"\1", string[1:-1])


_READERS = {
    suffix: reader
    for reader, suffixes in {
        _json: "json jsonc json5",
        _yaml: "yaml yml",
        _toml: "toml",
        _python: "py",
        _dotenv: "env envrc flaskenv",
        _lines: "ini cfg conf cnf properties tfvars npmrc pypirc",
        _quoted_pairs: "js cjs mjs ts php rb",
    }.items()
    for suffix in suffixes.split()
}
