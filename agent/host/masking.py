"""Keeping secrets out of all that is sent, shown or stored, without disturbing ordinary code."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast
from urllib.parse import quote, quote_plus, unquote

from pydantic import BaseModel

from ..domain.ids import parse_id
from .git import GitError, git, names
from .secrets.pasted import pasted_in
from .secrets.values import Claim, claim_of, is_example, is_path, is_secret, may_be_secret

T = TypeVar("T")

MASK = "<masked-secret>"
REPORTED_LIMIT = 200
_TELLING = 4
"""So many characters at the end of a secret are seldom there by chance."""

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
    r"((?i:\b(?:x-[a-z-]{0,30}(?:key|token|secret)|api-key|private-token)): )"
    r"((?=[^\s]{0,60}\d)[\w.~+/=-]{12,})|"
    r"((?i:\b(?:sessionid|[a-z]{1,4}sess(?:ion)?id|connect\.sid))=)((?=[^\s]{0,60}\d)[\w.%+/=-]{16,})|"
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
        self._secrets: list[str] = []
        self.reported: set[str] = set()
        """What `mask_report` has learnt."""
        self._learn(secrets)

    def mask(self, text: str) -> str:
        text = _PRIVATE_KEY.sub(lambda key: key[1] + _KEY_LINE.sub(lambda at: at[1] or MASK, key[2]), text)
        text = _KEY_SHAPE.sub(MASK, text)
        for secret in self._secrets:
            if secret in text:
                text = re.sub(re.escape(secret), self._mask_known, text)
        if self._secrets and "..." in text:
            text = _SHORTENED.sub(self._mask_shortened, text)
        return _ASSIGNED.sub(_mask_assigned, _IN_CONTEXT.sub(_mask_in_context, text))

    def gains_secret(self, old: bytes | None, new: bytes | None) -> bool:
        """Whether a file gains a secret of the user's, and not merely something of that shape."""
        return self._count_known(new) > self._count_known(old)

    def _count_known(self, data: bytes | None) -> int:
        text = (data or b"").decode(errors="replace")
        found = (
            at for secret in self._secrets if secret in text for at in re.finditer(re.escape(secret), text)
        )
        return sum(self._mask_known(at) == MASK for at in found)

    def mask_variables(self, variables: Mapping[str, str]) -> dict[str, str]:
        """They stay set, so that code which merely demands one still starts."""
        return {
            name: MASK if claim_of(name) and value and not is_path(value) else self.mask(value)
            for name, value in variables.items()
        }

    def mask_report(self, text: str) -> str:
        """For what a person wrote. The credentials that they pasted stay masked in any later text."""
        spans = []
        for start, value, may_be_code in pasted_in(text):
            has_room = len(self.reported) < REPORTED_LIMIT
            if MASK in value or (may_be_code and has_room and value in self._names_holding(value)):
                continue
            spans.append((start, start + len(value)))
            if has_room and may_be_secret(value):
                self.reported |= {value, unquote(value)}
        self._learn(self.reported)
        pieces, done = [], 0
        for start, end in sorted(spans):
            pieces += [text[done:start], MASK] if start >= done else []
            done = max(done, end)
        return self.mask("".join([*pieces, text[done:]]))

    def mask_parameters(self, test: str) -> str:
        """The rest of a test's id has to stay as it is."""
        parts = parse_id(test)
        return f"{parts.function}[{self.mask(parts.case[1:])}" if parts.case else test

    def mask_all(self, document: T, how: Callable[[str], str] | None = None) -> T:
        """A copy of a model or of JSON with every text masked, as it must be before it is escaped or cut."""
        mask = cache(how or self.mask)

        def masked(value: Any, key: str = "") -> Any:
            match value:
                case BaseModel():
                    return value.model_copy(update={name: masked(inner) for name, inner in value})
                case dict():
                    return {name: masked(inner, str(name)) for name, inner in value.items()}
                case list():
                    return [masked(inner) for inner in value]
                case str() if type(value) is str:
                    is_named = key.isidentifier() and claim_of(key) == Claim.SURE
                    return MASK if is_named and is_secret(key, value) else mask(value)
            return value

        return cast(T, masked(document))

    def _learn(self, secrets: Iterable[str]) -> None:
        lines = {line.strip() for secret in secrets for line in secret.splitlines()}
        values = {line for line in lines if may_be_secret(line) and not line.startswith("-----")}
        spellings = {spelling for value in values for spelling in _spellings(value) if spelling not in MASK}
        self._secrets = sorted(spellings.union(self._secrets), key=lambda value: (-len(value), value))

    def _names_holding(self, value: str) -> set[str]:
        if value not in self._names:
            self._names[value] = _names_holding(value, self._repo) if self._repo else set()
        return self._names[value]

    def _mask_known(self, found: re.Match[str]) -> str:
        secret, text = found[0], found.string
        before, after = text[max(found.start() - 80, 0) : found.start()], text[found.end() : found.end() + 2]
        is_value = any(tail.match(after) and head.search(before) for head, tail in _AS_VALUE)
        if is_value and not _BEFORE_QUOTED_NAME.search(before):
            return MASK
        # A plain word occurs by chance in any text, so it goes only where it may be a value.
        is_assigned = re.search(r"[=:;,|]\Z", before) and after[:1] in "'\"\r\n;,|@&"
        if secret.isalpha() and len(secret) < 12 and not (is_value or is_assigned):
            return secret
        is_part, holders = re.search(r"\w", before[-1:] + after[:1]), self._names_holding(secret)
        is_in_number = secret.isdigit() and re.search(r"\d", before[-1:] + after[:1])
        return secret if secret in holders or (is_part and holders) or is_in_number else MASK

    def _mask_shortened(self, found: re.Match[str]) -> str:
        """pytest and reprlib show a long value as its two ends, and may cut through a secret in it."""
        head, tail = found.groups()
        for secret in self._secrets:
            if secret.startswith(found[1]) and secret.endswith(found[2]):
                return MASK
            if not secret.isalpha():
                if (start := head.rfind(secret[:_TELLING])) >= 0 and secret.startswith(head[start:]):
                    head = head[:start] + MASK
                if (end := tail.find(secret[-_TELLING:])) >= 0 and secret.endswith(tail[: end + _TELLING]):
                    tail = MASK + tail[end + _TELLING :]
        return f"{head}...{tail}"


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
            variables={"GIT_LITERAL_PATHSPECS": "0"},
        )
        for line in set(lines.decode(errors="replace").splitlines()):
            places += _NAME_IN_CODE.findall(_STRING_OR_COMMENT.sub("", line[:1000]))
    word = re.compile(rf"\w*{re.escape(value)}\w*")
    return {name for place in places if value in place for name in word.findall(place)}


def _spellings(value: str) -> set[str]:
    in_urls = quote(value, safe="", errors="replace"), quote_plus(value, errors="replace")
    in_code = repr(value)[1:-1], repr(value.encode(errors="replace"))[2:-1], json.dumps(value)[1:-1]
    return {value, *in_code, *in_urls}


def _mask_in_context(found: re.Match[str]) -> str:
    context, value = (group for group in found.groups() if group is not None)
    return found[0] if is_example(value) else context + MASK


def _mask_assigned(found: re.Match[str]) -> str:
    value = found["value"]
    if found["token"]:
        # Parsers have tokens too, so this name alone is not enough.
        is_hidden = _RANDOM.fullmatch(value) is not None
    else:
        is_hidden = may_be_secret(value) and not _NOT_A_VALUE.fullmatch(value) and not is_path(value)
    return found["head"] + MASK if is_hidden and "-----BEGIN" not in value else found[0]
