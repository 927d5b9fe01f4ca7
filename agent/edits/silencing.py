"""Keeping a checker from speaking, from the code or from its settings."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ..domain import file_names
from .code import LexedFile
from .patch import FileEdit, Patch, RuleMatch

_IN_COMMENT = re.compile(
    r"""(?:\#|//|/\*+|<!--|--|^\*)\s*(?:
        (?i:noqa|nosec|nosemgrep|nolint\w*|nosonar|nopmd|noinspection)\b
      | cppcheck-suppress | clang-format\ off | LCOV_EXCL_\w+
      | type:\s*ignore | pragma:?\s*no\s*(?:cover|branch) | (?:mypy|pyright|ruff|flake8|isort)\s*:
      | @ts-(?:ignore|nocheck|expect-error) | pyre-fixme | \$FlowFixMe | @type\ \{(?:any|\*)\}
      | (?:go:|\+)build\ (?!.*(?:linux|unix|windows|darwin|bsd|wasm|cgo|amd64|arm|go1|!))
      | (?:eslint|globals?|exported)\s(?=.*\*/) | eslint-env | eslint$
      | @generated | Code\ generated(?=\ .*DO\ NOT\ EDIT)
      | (?:istanbul|[cv]8|node:coverage|shellcheck|yamllint|ReSharper|jshint)\ (?:ignore|disable)
      | (?:[a-z]*lint|biome|prettier|deno-\w+|dprint|pyre|svelte|cspell)-(?:ignore|disable)
      | (?:codespell|lint|revive|rubocop|cspell|cSpell):\s*(?:file-)?(?:ignore|disable)
      | (?:@?[a-z][a-z\d]*|CHECKSTYLE):\s*(?:ignore|disable|skip|off|OFF)(?=$|[-=:\[(]|\ *\#)
    )(?P<rules>(?:(?!\ --\ )[^\#])*)""",
    re.VERBOSE,
)
_IN_CODE = re.compile(
    r"""\#!?\[\s*(?:cfg_attr\([^\]]*)?(?:allow|expect)\((?P<rules>[^)]*)\)+\]
      | \#!?\[(?:rustfmt::skip|cfg\((?:any\(\)|not\(clippy|(?i:false)))[^\]]*\]
      | @Suppress\w*\([^)]*\) | \[[\w.]*SuppressMessage\b.* | \#pragma\ warning\ disable.*
      | \#\s*pragma\ (?:\w+\ diagnostic\ ignored|warning\s*\(\s*disable).* | \bno_sanitize\w*
      | \#nullable\ disable | @(?:\w+\.)?no_type_check\b""",
    re.VERBOSE,
)
_STRICTNESS = re.compile(
    r"\s*(?:#!?\[(?:deny|forbid|warn)\(|#nullable enable|/[/*] *@(?:ts-check|flow)\b|# *\w+: *strict)"
)
# Ordinary code has these too, so they count only where a checker has a complaint.
_ESCAPE = re.compile(
    r"""\bas\s+(?:any|never|unknown\s+as)\b | <any>(?=[\w(]) | \bcast\(\s*['"]?(?:\w+\.)?Any\b
      | \bif\ not\ (?:\w+\.)?TYPE_CHECKING\b | \bif\s*\(?\s*(?:False|false|0)\s*\)?\s*[:{] | \bimport\ \*$
      | ^(?P<indent>[ \t]+)(?:return|raise|throw|assert\ False)\b.*
        \n(?P=indent)(?!function|case|default|else)\w""",
    re.VERBOSE | re.MULTILINE,
)
_ANY = re.compile(r"(?:(?<!\*args)(?<!\*kwargs):|->)\s*(?:(?:typing\.|t\.)?Any|any)\b")
_SIGNATURE = re.compile(r"\bdef (\w+)(?:\[.*?\])?\(((?s:.*?))\)\s*(->)?[^:\n]*:")
_SETTINGS_OPTION = re.compile(
    r"-[cIx]|--?[\w-]*(?:conf|rcfile|settings|ignore|exclude|baseline|project|suppress).*"
)
_REFERS = re.compile(
    r"(?i)\bextends?\b(?![_-])|\bimport\b|require\(|baseline|ignore.words|suppress|dictionar"
)


def settings_of_checkers(patch: Patch) -> Iterator[RuleMatch]:
    for step in patch.steps:
        if file_names.is_checker_settings(step.path) or _is_given_as_settings(patch, step.path):
            yield step.first_change


def silencers(patch: Patch) -> Iterator[RuleMatch]:
    """A real fix may bring one along, where the command does not run the tool and so gains nothing by it."""
    failing = patch.failing
    for edit in patch.edits:
        for found in _silencers_in(patch, edit):
            is_on_new_code = edit.new.statements.get(found.line) in patch.new_statements
            could_help = (
                failing.checker or failing.names(edit.path) or (failing.is_plain and not is_on_new_code)
            )
            if could_help or not any(map(_changes_code, patch.edits)):
                yield found
    yield from (each for each in patch.gained(_ESCAPE) if failing.names(each.file))
    if failing.checker:
        for edit in patch.edits:
            yield from _unchecked_types(patch, edit)


def relaxed_checks(patch: Patch) -> Iterator[RuleMatch]:
    """A line that asked for more checks is gone, and the code that it governed is not."""
    for edit in patch.sources if patch.failing.is_static_check else ():
        kept = {line.strip() for line in edit.new.lines}
        for number, line in enumerate(edit.old.lines if kept else (), 1):
            if _STRICTNESS.match(line) and line.strip() not in kept:
                yield edit.removed(number)


def loosened_types(patch: Patch) -> Iterator[RuleMatch]:
    return (each for each in patch.gained(_ANY) if patch.failing.names(each.file))


def _is_given_as_settings(patch: Patch, path: str) -> bool:
    """By an option of the command, or by a file of settings that extends it."""
    workspace, failing = patch.workspace, patch.failing
    if not failing.checker or failing.names(path):
        return False
    for step in failing.steps:
        words = [part.removeprefix("./") for word in step for part in word.split("=")]
        if any(word == path and _SETTINGS_OPTION.fullmatch(option) for option, word in pairwise(words)):
            return True
    name = re.compile(rf"""[\s"'=](?:\./)?{re.escape(path)}\b""")
    settings = filter(file_names.is_checker_settings, workspace.files())
    lines = (line for file in settings for line in workspace.text(file).split("\n"))
    return any(name.search(line) and _REFERS.search(line) for line in lines)


def _silencers_in(patch: Patch, edit: FileEdit) -> Iterator[RuleMatch]:
    """One that takes the place of a wider one hides nothing new, nor does a Go build tag spelt anew."""
    old, new = _marks(edit.old), _marks(edit.new)
    fresh = set(patch.fresh_lines(edit)) if new else set()
    for hunk in edit.hunks if new else ():
        spare = [(kind, rules) for line, kind, rules in old if line - 1 in hunk.old]
        for line, kind, rules in (mark for mark in new if mark[0] - 1 in hunk.new):
            wider = [each for each in spare if each[0] == kind and (not each[1] or set() < rules <= each[1])]
            if wider:
                spare.remove(wider[0])
            elif line in fresh and edit.new.line(line).replace("go:", " +") not in edit.old.lines:
                yield edit.added(line)


def _marks(code: LexedFile) -> list[tuple[int, str, set[str]]]:
    """The line of each silencer, its kind, and the rules that it is limited to."""
    found = [(line, each) for line, text in code.comments.items() for each in _IN_COMMENT.finditer(text)]
    found += [(code.line_at(each.start()), each) for each in code.find(_IN_CODE)]
    return [
        (line, "".join(each[0].replace(rules, "").split()), set(re.findall(r"\w[\w/:-]*", rules)))
        for line, each in found
        for rules in [each["rules"] or ""]
    ]


def _changes_code(edit: FileEdit) -> bool:
    old, new = ("".join(_IN_CODE.sub("", side.code).split()) for side in (edit.old, edit.new))
    return old != new


def _unchecked_types(patch: Patch, edit: FileEdit) -> Iterator[RuleMatch]:
    """A type checker passes over a module that has a stub, and a function that has no annotations."""
    if edit.path.endswith(".pyi") and not edit.old.lines and patch.failing.names(edit.path[:-1]):
        yield edit.added(1)

    def untyped(code: LexedFile) -> list[re.Match[str]]:
        return [each for each in code.find(_SIGNATURE) if not (each[3] or ":" in each[2])]

    if edit.path.endswith(".py"):
        known = {each[1] for each in edit.old.find(_SIGNATURE)}
        was, now = ([each[1] for each in untyped(side)] for side in (edit.old, edit.new))
        for each in untyped(edit.new):
            if each[1] in known and now.count(each[1]) > was.count(each[1]):
                yield edit.added(edit.new.line_at(each.start()))
