"""Naming a ticket so that a forge links it, and keeping other text from acting on a forge."""

import re
from typing import NamedTuple

_NUMBER = re.compile(r"(?:(?P<path>[\w.-]+(?:/[\w.-]+)+)#|#|(?i:gh-))?(?P<number>\d+)", re.ASCII)
_URL = re.compile(r"https?://(?:[^/\s]*@)?(?P<rest>[\w.-]+(?::\d+)?/[\w./?=&%+#:~-]*)", re.ASCII)
_ISSUE = re.compile(
    r"(?:www\.)?(?P<host>[^/:]+)(?::\d+)?/(?P<path>[\w./-]+?)(?:/-)?/(?:issues|work_items)/(?P<number>\d+)"
    r"/?(?:[?#].*)?"
)
_KEY = re.compile(r"[A-Z][A-Z\d]+-\d+")
_BREAK = "\u200b"
_ORDERS = re.compile(
    r"""(?imx)
    \b(?:clos|fix|resolv|implement)(?:e[sd]?|s|ed|ing)?
        (?=[:\s]++(?:issues?\s+)?[`\s]*+(?:[\w./-]{0,200}\#\d|[a-z]\w{0,30}-\d|https?://|\[issue:))
    | \[(?=(?:skip|no)[ _-](?:ci|actions)\]|(?:ci|actions)[ _-]skip\])
    | \bBREAKING(?=[ -]CHANGE)
    | \b(?:co-authored|signed-off|reviewed|acked)-by(?=:)
    | ^(?=/\w+(?:\s|$))"""
)
_MENTION = re.compile(r"(?<![^\W_])@(?=\w)")


class Home(NamedTuple):
    """The repository that a change is proposed to. A remote that is a folder or an ssh alias has no host."""

    host: str = ""
    path: str = ""


class Ticket(NamedTuple):
    name: str
    """As the forge links it, if `is_link`; else as the user gave it."""
    is_issue: bool = False
    is_link: bool = False

    @classmethod
    def of(cls, given: str, home: Home | None = None) -> "Ticket":
        given, home = " ".join(given.split()), home or Home()
        if url := _URL.fullmatch(given):
            found = _ISSUE.fullmatch(url["rest"])
            if not found or found["host"].lower() != home.host:
                # Of a forge whose host is unknown, the whole address closes only its own issue.
                return cls(f"{given.partition(':')[0]}://{url['rest']}", bool(found) and not home.host, True)
        elif not (found := _NUMBER.fullmatch(given)):
            return cls(given, is_link=bool(_KEY.fullmatch(given)))
        path = found["path"] or ""
        return cls(f"{path * (path.lower() != home.path.lower())}#{found['number']}", True, True)

    @property
    def short_name(self) -> str:
        """For the start of a subject; empty if it has none."""
        return self.name if self.name.startswith("#") * self.is_link or _KEY.fullmatch(self.name) else ""


def inert(text: str, *, is_plain: bool = False) -> str:
    """The text as it looks, with a zero-width space in whatever a forge would take as an order.

    Code spans are no shelter: GitLab reads closing words there, and a squash makes a description a commit
    message. In text that `is_plain`, a mention cannot be put in code either.
    """
    text = _ORDERS.sub(rf"\g<0>{_BREAK}", text)
    return _MENTION.sub(f"@{_BREAK}", text) if is_plain else text
