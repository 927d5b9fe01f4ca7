"""Judging by its name and its look whether a value is a secret."""

import re
from enum import IntEnum
from functools import lru_cache

SHORTEST = 6
"""Anything shorter also occurs by chance in code."""
LONGEST = 10_000


class Claim(IntEnum):
    """How firmly a name says that its value is a secret."""

    NONE = 0
    MAYBE = 1
    """Ordinary things are called `key` or `token` too."""
    SURE = 2


_SUFFIXES = r"(?:_?\d+|_(?:base|base64|b64|value|hash|prod|production|live|staging|dev|test))?$"
_SURE = re.compile(
    r"(?:password|passwd|passwort|passphrase|passcode|secret|(?:^|_)(?:db|smtp|mail|ftp)?(?:pass|pw|pwd)|"
    r"(?:api|secret|access|private|signing|encryption|master|license|account|subscription|auth)_?key|"
    rf"(?:api|auth|access|refresh|bearer|private|security|bot)_?token)s?{_SUFFIXES}"
)
_MAYBE = re.compile(
    r"(?:token|sess(?:ion)?_?id|(?:^|_)(?:key|pat|credentials?|creds|auth|authorization|salt|pepper|dsn|cookie|"
    rf"webhook|webhook_url)){_SUFFIXES}"
)
_WORD_BREAK = re.compile(r"(?<=[a-z\d])(?=[A-Z])|[\W_]+")

_EXAMPLE = re.compile(
    r"(?i)(?:your|my|the|test|dummy|fake|no|not|old|new|wrong)?[_ -]?"
    r"(?:password|passwd|passphrase|secret|token|(?:api|secret|access|private)?[_ -]?key|needed|required)s?"
    r"(?:[_ -]here)?|change[_ -]?(?:me|it|this)|example|default|disabled|enabled|postgres|ollama|string|"
    r"development|production|testing|localhost|undefined|placeholder|\[?(?:redacted|filtered|hidden)\]?|"
    r"sha-?\d{1,3}|md5|base64|utf-?8|argon2(?:id)?|pbkdf2|oauth2|"
    r"pass|pwd?|(.)\1*|<.*>|(?-i:\$[A-Z\d_]+|\$[a-z_]+|%[A-Z_]+%)"
)
_PLACEHOLDER = re.compile(r"\{\w*\}|\{\{|\$[{(]|%s|%\(\w+\)s|<%")
_RUN = re.compile(r"[^\W_]+")
_WORD = re.compile(
    r"(?:(?:[a-z]{1,15}+|[A-Z]{1,15}(?![a-z])|(?=[A-Z][a-z]{2}))(?:[A-Z][a-z]{2,15}+)*+(?:Id|ID)?\d{0,2})|\d+[a-z]?"
)
_CHANGE_OF_KIND = re.compile(r"(?<=\d)[A-Za-z]|(?<=[A-Za-z])\d|(?<=[a-z])[A-Z](?![a-z]{2})")
_PATH = re.compile(
    r"(?:~|\.{1,2}|[A-Z]:|[a-z_]+)?(?:[/\\][\w.@-]+)*[/\\][\w@-]*\.[a-z][a-z\d]{0,9}|/run/secrets/\w+"
)
_LABEL = re.compile(r"[A-Z]+(?:_[A-Z]+)+|(?=[A-Z].* ).*\b(?i:password|secret|token|key)s?\b.*")


@lru_cache(maxsize=4096)
def claim_of(name: str) -> Claim:
    """The name may be written in any style: DB_PASSWORD, dbPassword, db.password, X-Api-Key."""
    words = _WORD_BREAK.sub("_", name[-80:]).strip("_").lower()
    if _SURE.search(words):
        return Claim.SURE
    return Claim.MAYBE if _MAYBE.search(words) else Claim.NONE


def is_example(value: str) -> bool:
    """Whether it only stands where a secret would: `changeme`, `****`, `${DB_PASSWORD}`."""
    value = value[:600]
    return bool(_EXAMPLE.fullmatch(value) or (_PLACEHOLDER.search(value) and is_wordy(value)))


def may_be_secret(value: str) -> bool:
    return SHORTEST <= len(value) <= LONGEST and not is_example(value)


def is_wordy(value: str) -> bool:
    """Whether it is made of words and numbers, as names are."""
    return all(map(_WORD.fullmatch, _RUN.findall(value)))


def looks_random(value: str) -> bool:
    return " " not in value and any(len(_CHANGE_OF_KIND.findall(run)) >= 4 for run in _RUN.findall(value))


def is_path(value: str) -> bool:
    return len(value) < 300 and _PATH.fullmatch(value) is not None


def is_secret(name: str, value: str) -> bool:
    """For a setting. A label, a path or a variable's name is none, whatever it is filed under."""
    claim = claim_of(name)
    if (
        not (claim and may_be_secret(value))
        or is_path(value)
        or (_LABEL.fullmatch(value) and is_wordy(value))
    ):
        return False
    is_token = name.lower().endswith("token") and len(value) >= 8 and re.search(r"[\d-]", value)
    return claim == Claim.SURE or bool(is_token) or not is_wordy(value)
