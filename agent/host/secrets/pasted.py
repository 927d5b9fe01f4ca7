"""Credentials as people paste them: in prose, commands, headers, URLs and connection strings.

These rules are too eager for source code, so they are used only on what a person wrote and on settings.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .values import Claim, claim_of, is_example, is_path, is_wordy, looks_random


class Pasted(NamedTuple):
    start: int
    value: str
    may_be_code: bool = False
    """It reads like `password=candidate`, which is no secret if the project has such a name."""


_QUOTED = r"""(?:\\?"(?P<double>(?:[^"\\\n]|\\[^"\n]){1,512})\\?"|'(?P<single>[^'\n]{1,512})'|""" + (
    r"`(?P<ticks>[^`\n]{1,512})`|[\u201c\u2018](?P<curly>[^\u201d\u2019\n]{1,512})[\u201d\u2019])"
)
_BARE = r"""(?P<bare>[^\s'"`]{1,2000})"""
_ARGUMENT = rf"(?:{_QUOTED}|{_BARE})"
_COMMAND = r"\b(?:[^\n]|(?<=\\)\r?\n){0,1000}?\s"

_SHAPES = [
    re.compile(shape)
    for shape in (
        r"""://[^\s/:@'"]{0,128}(?:@[\w.-]{1,64})?:(?!\d{1,5}(?:[/?#]|$))(?P<bare>[^\s/'"]{1,256})@""",
        r"""://[^\s/:@'"]{0,128}:(?!\d{1,5}[/?#])(?P<bare>[^\s@,'"]{1,256})@[\w\[]""",
        r"""(?<![\w.-])[\w.-]{1,64}:(?P<bare>[^\s'"]{1,256})@(?:tcp|unix)\(""",
        r"""(?:\bjdbc:oracle:\w+:|\bsqlplus )\w{1,64}/(?P<bare>[^\s@'"]{1,256})@""",
        r"""(?:(?<![\w-])-[a-zA-Z]{0,5}[uU] ?|--(?:proxy-)?user[ =]|--auth[ =]|\bhttps? (?:\S+ ){0,3}-a )"""
        r"""(?P<quote>['"])?(?!\d+:)[^\s:'"$]{1,128}:(?!//)(?P<single>(?(quote)[^\n'"]|[^\s'"`]){1,256})""",
        r"""(?:(?<![\w-])-[a-zA-Z]{0,5}u ?|--user[ =])['"]?(?P<bare>[^\s:'"]{12,256}):(?![^\s'"])""",
        rf"\b(?:mysql\w*|mariadb){_COMMAND}-p{_ARGUMENT}",
        rf"\b(?:sshpass|mongo\w*|(?:docker|podman|az|oc) login){_COMMAND}-p ?{_ARGUMENT}",
        rf"\bredis-cli{_COMMAND}-a {_ARGUMENT}",
        rf"\b(?:sqlcmd|bcp){_COMMAND}-P ?{_ARGUMENT}",
        rf"(?i)\bidentified by (?:password )?{_QUOTED}",
        rf"""(?i)(?:\bauth ?= ?|Basic_?Auth)\(['"][^'"\n]{{0,128}}['"], ?{_QUOTED}""",
        r"(?i)<(?:\w*password|\w*secret|api_?key)>(?P<single>[^<\n]{1,512})</",
        r"(?i)\b(?:log ?in|logged in|sign(?:ed)? in|credentials|creds|account)(?: as| with| are|:){1,2} "
        r"`?[\w.@+-]{1,64}`? ?[/:] ?`?(?=[^\s/]{0,60}[\d!])(?P<bare>[^\s/`]{6,128})(?![^\s`])",
    )
]
_RANDOM_SHAPES = re.compile(
    r"(?:://(?=[\w-]{1,256}@)|\b(?:[Bb]earer|Basic|Token) +|/(?:webhooks/\d+|services/\w+/\w+)/)"
    r"(?P<bare>[\w.~+/=-]{8,2000})"
)

_NAME = re.compile(r"(?i)(?:\b(?:api|secret|access|license|auth|session) (?=key|token|id))?[\w.-]+")
_DECORATION = r"""(?:\\?['"]\]?|[*`]{1,2})?"""
_SCHEME = r"(?:(?i:bearer|basic|token|digest|negotiate|ntlm|api-?key|bot) +)?"
_LABELLED = re.compile(
    rf"{_DECORATION}(?: \([\w ]{{1,30}}\)| for (?:the )?[\w@.-]{{1,60}}(?: user| account)?)?"
    r"(?P<sign>[ \t]{0,40}(?:=>|->|:=|==?|[:|\uff1a])|(?: (?:is|was|set to|to|of)\b:?| [-\u2013])?(?=[ \t]))"
    rf"(?:\*\*|__)?[ \t]{{0,40}}(?P<below>\r?\n(?:```\w*\r?\n)?[ \t]{{0,40}})?(?:\*\*|[bru](?=['\"]))?"
    rf"{_SCHEME}{_ARGUMENT}"
)
_NEXT_PAIR = re.compile(r"[;&,](?=\s|$|\w[\w ]{0,30}=)")
_CODE = re.compile(
    r"[A-Za-z_][\w.]*[(\[].*|[a-z_]+(?:\.[A-Za-z_]+)+|\w+\.(?:py|[jt]sx?|json|ya?ml)|[-+|>=:{(\[\\]+|"
    r"--[a-z-]+|\w+://.*|<[a-z]+|\d{1,3}%?"
)
_END_OF_VALUE = re.compile(r"[.*]{0,2}(?:[ \t]*(?:\r?$|[,;&)}|#'\"`\\(])| +(?:-|\w+[=:]))", re.MULTILINE)
_PHRASE = re.compile(r"[^\W_]+(?: [^\W_]+){1,7}(?=[ \t]*\r?$)", re.MULTILINE)
_PROSE_WORDS = """a an and any are as at bad be blank bool bytes can cannot correctly does empty enter error
    expired failed false field for from has have if in incorrect int invalid is it long mismatch missing must
    never nil no none not null of ok on only optional or please required reset same secretstr see set short
    should str string that the this to too true unchanged unknown unset valid was when will with wrong yes"""
_PROSE = frozenset(_PROSE_WORDS.split())

_COOKIES = re.compile(
    r"""(?i)(?:cookies?['"*]{0,2}[ \t]{0,40}[:=]\**|--cookie|(?<![\w-])-b)"""
    r"""[ \t]{0,40}[{'"`]{0,2}([^\n]{1,8000})"""
)
_COOKIE = re.compile(r"""([\w.-]{1,100}+)(?:="?|['"]: ?['"])([^\s;,'"`]+)""")
_LOGIN_COOKIE = re.compile(r"(?i)sess|sid$|auth|token|csrf|jwt|login|remember")


def pasted_in(text: str) -> Iterator[Pasted]:
    """In no order, and some may overlap."""
    for found in (*_shaped(text), *_labelled(text), *_cookies(text)):
        if found.value.strip() and not is_example(found.value):
            yield found


def _value_of(found: re.Match[str]) -> Pasted:
    kinds = ("double", "single", "ticks", "curly", "bare")
    kind = next(kind for kind in kinds if found.groupdict().get(kind))
    return Pasted(found.start(kind), found[kind])


def _shaped(text: str) -> Iterator[Pasted]:
    for shape in _SHAPES:
        yield from map(_value_of, shape.finditer(text))
    for found in _RANDOM_SHAPES.finditer(text):
        if not is_wordy(found["bare"]):
            yield Pasted(found.start("bare"), found["bare"].rstrip("."))


def _cookies(text: str) -> Iterator[Pasted]:
    """Those that only hold a preference may be what the bug is about."""
    for header in _COOKIES.finditer(text):
        for cookie in _COOKIE.finditer(text, *header.span(1)):
            name, value = cookie.groups()
            if (_LOGIN_COOKIE.search(name) and not _CODE.fullmatch(value)) or looks_random(value):
                yield Pasted(cookie.start(2), value)


def _labelled(text: str) -> Iterator[Pasted]:
    for name in _NAME.finditer(text):
        claim = claim_of(name[0]) if name[0][-1] != "." else Claim.NONE
        if claim and (found := _LABELLED.match(text, name.end())) and (pasted := _judged(name[0], found)):
            value = pasted.value
            if is_path(value) or (name[0] == "PWD" and value.startswith("/")):
                continue
            is_credential = claim == Claim.SURE or name[0].lower().endswith("authorization")
            if is_credential or (len(value) >= 8 and not is_wordy(value) and not re.search("[ =]..", value)):
                yield pasted


def _judged(name: str, found: re.Match[str]) -> Pasted | None:
    """The value after a label, unless the label begins a sentence or a piece of code."""
    text, sign, (start, value, _) = found.string, found["sign"].strip(), _value_of(found)
    is_flag = name.startswith("--")
    is_stated = (is_flag or sign.endswith((":", "=", ">", "\uff1a"))) and not found["below"]
    if name.lower() == "pass" and not is_stated and not looks_random(value):
        return None  # It is the verb.
    if not found["bare"]:
        if scheme := re.match(_SCHEME, value):
            start, value = start + scheme.end(), value[scheme.end() :]
        is_message = " " in value and not _PROSE.isdisjoint(re.findall(r"\w{2,}", value.lower()))
        is_name = value.replace("_", "").isalpha() and is_wordy(value) and (not is_stated or "_" in value)
        return None if is_message or is_name or _is_code(value, quoted=True) else Pasted(start, value)
    value = _trimmed(_NEXT_PAIR.split(value)[0] if sign == "=" else value)
    if not value or _is_code(value) or value.lower() in _PROSE:
        return None
    if not (is_wordy(value) and re.fullmatch(r"[^\W\d]+(?:[-/'\u2019][^\W\d]+)*|\d{1,5}", value)):
        is_clear = is_stated or not is_wordy(value) or re.search(r"[A-Za-z]\d|\d{6}|\w[!@#$%^&*]", value)
        return Pasted(start, value, may_be_code=sign == "=" and value.isidentifier()) if is_clear else None
    if not is_stated or (claim_of(value) and value.isidentifier()):
        return None
    end = start + len(value)
    if is_flag or name.isupper() or _END_OF_VALUE.match(text, end):
        is_code_like = (sign != ":" and not (is_flag or name.isupper())) or text[end : end + 1] in (",", ")")
        return Pasted(start, value, may_be_code=is_code_like)
    phrase = _PHRASE.match(text, start)
    return Pasted(start, phrase[0]) if phrase and _PROSE.isdisjoint(phrase[0].lower().split()) else None


def _is_code(value: str, quoted: bool = False) -> bool:
    if quoted:
        return bool(re.fullmatch(r"[\w.]+\(.*\)|\w+\.(?:py|[jt]sx?)", value)) and is_wordy(value)
    return bool(_CODE.fullmatch(value)) and (is_wordy(value) or "://" in value)


def _trimmed(value: str) -> str:
    """Without the punctuation of the sentence or the markup around it."""
    value = value.removesuffix("**").rstrip(".,;:?\\")
    for opening, closing in ("()", "{}", "[]"):
        if value.endswith(closing) and opening not in value:
            value = value.rstrip(closing)
    return value
