"""Keeping secrets out of prompts, logs and sessions, without disturbing ordinary code."""

import io
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from dotenv.parser import parse_stream

from ..domain.errors import UsageError
from .files import MEGABYTE, read_bytes
from .git import GitError, git, names, up_to_top
from .settings import Settings

MASK = "<masked-secret>"

# Anything shorter, or a value that names no secret, also occurs by chance in code.
_SHORTEST = 6
_HARMLESS = re.compile(
    r"(?i)(?:your|my|the|test|dummy|fake|no|not|old|new|wrong)?[_ -]?"
    r"(?:password|passwd|passphrase|secret|token|(?:api|secret|access|private)?[_ -]?key|needed|required)s?"
    r"(?:[_ -]here)?|change[_ -]?(?:me|it|this)|example|default|disabled|enabled|postgres|ollama|string|"
    r"(.)\1*|\$\w+|.*(?:\{\w*\}|\{\{|\$\{|%s|%\(\w+\)s).*|<.*>"
)
_SECRET_VARIABLE = re.compile(
    r"(?i)(?:password|passwd|secret|token|apikey|"
    r"(?:^|_)(?:key|pass|passphrase|pat|credentials?|auth|salt|dsn|cookie|webhook|webhook_url)|_pwd)"
    r"(?:_(?:\d+|base|base64|b64|value|prod|production|live|staging|dev|test))?$"
)

# Every quantifier that can fail is bounded or cannot overlap the next match, so time is linear.
_KEY_SHAPE = re.compile(
    r"(?<![\w-])(?:"
    r"sk-(?=[\w-]{0,60}\d)[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|whsec_\w{24,}|"
    r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}|"
    r"A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}|ya29\.[\w-]{20,}|(?:hf|npm|gsk)_[A-Za-z0-9]{30,}|"
    r"pypi-Ag[\w-]{30,}|lsv2_\w{30,}|SG\.[\w-]{22}\.[\w-]{43}|eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*)"
)
_IN_CONTEXT = re.compile(
    r"(://[^\s/:@'\"]{0,128}:)([^\s/'\"]{1,256})(?=@)|"
    r"(\bBearer |Authorization['\"]?: ['\"]?(?:Basic|[Tt]oken) )"
    r"((?=[\w.~+/-]{0,60}[\d=])[\w.~+/=-]{12,})|"
    r"((?i:[?&](?:password|(?:access_|auth_)?token|api_?key|client_secret|sig)|;password|;pwd|;accountkey)=)"
    r"([\w.~+/%=!-]{8,})|"
    r"(hooks\.slack\.com/services/)([\w/]{20,})|"
    r"((?:PASSWORD|SECRET|TOKEN|_KEY)=)((?=[^\s]{0,60}\d)[\w+/=!@#%^*~-]{8,256}+)(?=\s|$)"
)
_ASSIGNED = re.compile(
    r"(?i)(?P<head>(?:(?P<token>token)|password|passwd|passphrase|_pwd|secret|"
    r"(?:api|secret|access|private|signing|encryption)[_-]?key|(?:api|auth|access|refresh|bearer)[_-]?token)"
    r"(?:\\?['\"]\]?)?(?:: ?(?:str|bytes))?[ \t]{0,40}(?:==|:=|=>|=|:)[ \t]{0,40}[bru]?(?P<quote>\\?['\"]))"
    r"(?P<value>[^\n'\"]{1,512}?)(?=(?P=quote))"
)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?=.*[A-Za-z\d]{12})[\w+/=.-]{20,}")
_NOT_A_VALUE = re.compile(r"[A-Z]+(?:_[A-Z]+)+|[\s,)+].*|.*[\s:]|(?:\S+ ){2}.*[.!?]|\^.*|.*\\[dsw].*")
_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)((?:[\w\s+/=:,.'\"\\|>#]|-(?!----))*+)"
)
_KEY_LINE = re.compile(r"(\\[nr])|[A-Za-z0-9+/=]{16,}")
_SHORTENED = re.compile(r"(?<=['\"])([^\s'\"]{6,200}?)\.\.\.([^\s'\"]{0,200})(?=['\"])")

# What stands before and after a word that is used as a value, though it could also be a name in the code.
_AS_VALUE = [
    (re.compile(rf"(?:{before})\Z"), re.compile(after))
    for before, after in [
        (r"['\"]", r"\\?['\"]"),
        (r"://[^\s/@]*", "@"),
        (r"\b[A-Z][A-Z\d_]*=", r"['\"\r\n]|\Z"),
        (r"[?&;]\w+=|\b(?:Bearer|Basic) |(?:-u|--user) \w+:", r"[\s'\"&;]|\Z"),
        (
            r"(?i:pass(?:word|wd|phrase)?|pwd|secret|token|key|auth|salt|credentials?)(?:_\w+)?['\"]?"
            r"[ \t]*[=:][ \t]*|(?i:password|passwd|passphrase|--secret|--token|-key)(?: is)? ",
            r"[\s'\"&;]|\Z",
        ),
    ]
]
_BEFORE_QUOTED_NAME = re.compile(
    r"(?:\b(?:from|import|import name|[Mm]odule|module named|package|attribute|NameError: name) |/ |"
    r"\b(?:require|import|import_module|__import__|importorskip|mock|Path)\()['\"]\Z"
)
_SOURCES = "py pyi js jsx mjs cjs ts tsx vue go rs java kt scala rb php cs swift c h cc cpp hpp"
_STRING_OR_COMMENT = re.compile(r"\"[^\"]*\"?|'[^']*'?|`[^`]*`?|#.*|//.*|/\*.*|^\s*\* .*")
_NAME_IN_CODE = re.compile(
    r"\b(?:def|class|import|from|as|for|function|const|let|var|fn|func|type|struct|enum|interface|mod|use|"
    r"package) +[\w.]+|(?<![\w.])(?:[\w.]+(?=[(\[]| *:?=|: )|\w+\.\w[\w.]*)|[(,{] *\w+(?= *[,)}])"
)


class Masker:
    """Replaces secrets by MASK. Line numbers stay as they were, and masking twice changes nothing."""

    def __init__(self, secrets: Iterable[str] = (), repo: Path | None = None) -> None:
        """A secret that is also a name in `repo` is masked only where it stands as a value."""
        self._repo = repo
        self._names: dict[str, set[str]] = {}
        lines = {line.strip() for secret in secrets for line in secret.splitlines()}
        values = {line for line in lines if _may_be_secret(line) and not line.startswith("-----")}
        spellings = {spelling for value in values for spelling in _spellings(value) if spelling not in MASK}
        self._secrets = sorted(spellings, key=lambda value: (-len(value), value))

    @classmethod
    def for_project(cls, repo: Path, settings: Settings) -> "Masker":
        """A masker that also knows the secret values in the environment and the project's .env files."""
        secrets = [os.environ.get(settings.api_key_env, "")]
        for name, value in [*os.environ.items(), *_dotenv_variables(repo)]:
            if _SECRET_VARIABLE.search(name) and not _is_path(value):
                secrets.append(value)
            if (url := re.search(r"://[^\s/:@]{0,128}:([^\s/]{1,256})@", value)) is not None:
                secrets += [url[1], unquote(url[1])]
        return cls(secrets, repo.resolve())

    def mask(self, text: str) -> str:
        text = _PRIVATE_KEY.sub(lambda key: key[1] + _KEY_LINE.sub(lambda at: at[1] or MASK, key[2]), text)
        text = _KEY_SHAPE.sub(MASK, text)
        for secret in self._secrets:
            if secret in text:
                text = re.sub(re.escape(secret), self._mask_known, text)
        if self._secrets and "..." in text:
            text = _SHORTENED.sub(self._mask_shortened, text)
        return _ASSIGNED.sub(_mask_assigned, _IN_CONTEXT.sub(_mask_in_context, text))

    def _mask_known(self, found: re.Match[str]) -> str:
        secret, text = found[0], found.string
        before, after = text[max(found.start() - 80, 0) : found.start()], text[found.end() : found.end() + 2]
        is_value = any(tail.match(after) and head.search(before) for head, tail in _AS_VALUE)
        if is_value and not _BEFORE_QUOTED_NAME.search(before):
            return MASK
        # A plain word occurs by chance in any text, so it goes only where it may be a value.
        is_assigned = before.endswith("=") and after[:1] in "'\"\r\n"
        if secret.isalpha() and len(secret) < 12 and not (is_value or is_assigned):
            return secret
        if secret not in self._names:
            self._names[secret] = _names_holding(secret, self._repo) if self._repo else set()
        is_part = re.search(r"\w", before[-1:] + after[:1])
        return secret if secret in self._names[secret] or (is_part and self._names[secret]) else MASK

    def _mask_shortened(self, found: re.Match[str]) -> str:
        """pytest and reprlib show a long value as its two ends."""
        known = any(secret.startswith(found[1]) and secret.endswith(found[2]) for secret in self._secrets)
        return MASK if known else found[0]


def _names_holding(value: str, repo: Path) -> set[str]:
    """The words that are or contain the value, in the project's paths and in code outside strings."""
    try:
        paths = names(git(repo, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    except GitError:
        paths = [str(path.relative_to(repo)) for path in repo.rglob("*")]
    places = [str(repo), *paths, *(path.replace("/", ".") for path in paths)]
    with suppress(GitError):
        # On standard input, since anyone on the machine can read a command's arguments.
        lines = git(
            repo,
            *("grep", "--no-index", "--exclude-standard", "--no-color", "-hIF", "-f", "-", "--"),
            *(f"*.{suffix}" for suffix in _SOURCES.split()),
            stdin=value.encode(errors="replace"),
            accept=(0, 1),
            GIT_LITERAL_PATHSPECS="0",
        )
        for line in set(lines.decode(errors="replace").splitlines()):
            places += _NAME_IN_CODE.findall(_STRING_OR_COMMENT.sub("", line[:1000]))
    word = re.compile(rf"\w*{re.escape(value)}\w*")
    return {name for place in places if value in place for name in word.findall(place)}


def _may_be_secret(value: str) -> bool:
    return len(value) >= _SHORTEST and not _HARMLESS.fullmatch(value[:600])


def _spellings(value: str) -> set[str]:
    return {value, repr(value)[1:-1], json.dumps(value)[1:-1], quote(value, safe="", errors="replace")}


def _is_path(value: str) -> bool:
    return re.fullmatch(r"(?:~|\.{1,2})?(?:/[\w.@-]+)*/[\w@-]*\.\w+", value) is not None


def _mask_in_context(found: re.Match[str]) -> str:
    context, value = (group for group in found.groups() if group is not None)
    is_example = _HARMLESS.fullmatch(value) or value in ("pass", "pw", "pwd")
    return found[0] if is_example else context + MASK


def _mask_assigned(found: re.Match[str]) -> str:
    value = found["value"]
    if found["token"]:
        # Parsers have tokens too, so this name alone is not enough.
        is_secret = _RANDOM.fullmatch(value) is not None
    else:
        is_secret = _may_be_secret(value) and not _NOT_A_VALUE.fullmatch(value) and not _is_path(value)
    return found["head"] + MASK if is_secret and "-----BEGIN" not in value else found[0]


def _dotenv_variables(repo: Path) -> Iterator[tuple[str, str]]:
    """From the project's folder, those directly in it, and those above it in the same work tree."""
    repo = repo.resolve()
    files = [file for folder in up_to_top(repo) for file in folder.glob("*.env*")]
    for file in [*files, *repo.glob("*/*.env*")]:
        is_dotenv = file.name.startswith(".env") or file.suffix == ".env"
        if is_dotenv and file.suffix not in (".example", ".sample", ".template", ".dist"):
            with suppress(UsageError, OSError):
                data = read_bytes(file, MEGABYTE) if file.is_file() else b""
                bindings = parse_stream(io.StringIO(data.decode("utf-8-sig", "replace"), newline=None))
                yield from ((line.key, line.value) for line in bindings if line.key and line.value)
