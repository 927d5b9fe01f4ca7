"""A commit's subject in the form that a project's recent subjects have."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from .text import headline

Deed = Literal["fix", "test", "style"]

SUBJECTS_READ = 50
SHORTEST_LIMIT, USUAL_LIMIT, LONGEST_LIMIT = 50, 72, 100

_KINDS: dict[Deed, tuple[str, ...]] = {
    "fix": ("fix", "bug", "bugfix", "fixed"),
    "test": ("test", "tst", "tests"),
    "style": ("style", "sty", "chore", "maint", "mnt"),
}
_ANY_KIND = "|".join(
    [
        *(kind for kinds in _KINDS.values() for kind in kinds),
        "feat|feature|docs?|refactor|perf|build|bld|ci|enh|api|dep|depr|rel|cln|typ|ref|fea|task",
    ]
)
_EMOJI: dict[Deed, tuple[str, str]] = {
    "fix": ("🐛", ":bug:"),
    "test": ("✅", ":white_check_mark:"),
    "style": ("🎨", ":art:"),
}
# In a prefix, `kind` says what sort of change it is and `area` says where it is.
_PREFIXES = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<kind>(?i:{_ANY_KIND}))(?:\((?P<area>[^()]+)\))?!?: +",
        rf"\[(?P<kind>(?i:{_ANY_KIND}))\]:? +",
        rf"(?P<kind>{_ANY_KIND.upper()}) +",
        r"(?P<emoji>[\u2600-\u27bf\U0001f300-\U0001faff]\ufe0f?|:\w+:) +",
        r"\[(?P<area>[\w@./ -]+)\]:? +",
        r"(?P<area>[\w@./-]+)(?:, ?[\w./-]+)*: +",
    )
]
_TICKET = re.compile(
    r"(?P<verb>Fixed |Refs )?[\[(]?(?P<id>(?:#|gh-|[A-Z][A-Z\d]+-)\d+)[\])]?(?::| --?)? +(?=\S)"
)
_SQUASHED = re.compile(r"(?: +\((?:#|!|GH-)\d+\))+$")
_NOT_WRITTEN = re.compile(r'Merge[d ]|Revert "|(?:fixup|squash|amend)! |Initial commit$|v?\d+\.\d\S*$')
_BOT = re.compile(r"(?i)\bbot\b|dependabot|renovate|github-actions|semantic-release|weblate")
_AFTERTHOUGHT = re.compile(r"[,;] | (?:so|instead of|rather than|because|since|by) | \(")
_VERBS = re.compile(
    "(?i)(?:accept|add|allow|apply|avoid|call|change|check|clamp|compare|compute|convert|copy|correct|count"
    "|drop|escape|fix|format|guard|handle|ignore|import|include|keep|make|move|pass|preserve|prevent|raise"
    "|read|reject|remove|rename|replace|reset|restore|return|round|set|skip|sort|start|stop|strip|sum|treat"
    "|update|use) "
)


class Commit(NamedTuple):
    author: str
    subject: str
    files: Sequence[str] = ()


class Topic(NamedTuple):
    """What a subject is to say."""

    wordings: Sequence[str]
    """Imperatives, the best first. The last is used if no other fits."""
    files: Sequence[str] = ()
    """Those that are changed, the main one first."""
    deed: Deed = "fix"
    ticket: str = ""
    """Such as `#12` or `SHOP-12`."""
    closes: bool = False


@dataclass(frozen=True)
class _Subject:
    line: str
    ticket: re.Match[str] | None
    prefix: re.Match[str] | None
    words: str
    files: Sequence[str]

    @classmethod
    def of(cls, line: str, files: Sequence[str] = ()) -> "_Subject":
        line = _SQUASHED.sub("", line.strip())
        ticket = _TICKET.match(line)
        rest = line[ticket.end() :] if ticket else line
        prefix = next(filter(None, (pattern.match(rest) for pattern in _PREFIXES)), None)
        return cls(line, ticket, prefix, rest[prefix.end() :] if prefix else rest, files)

    def part(self, name: str) -> str:
        return (self.prefix and self.prefix.groupdict().get(name)) or ""


def is_imperative(sentence: str) -> bool:
    """Whether it opens with one of the usual verbs."""
    return bool(_VERBS.match(sentence))


def title(topic: Topic, log: Iterable[Commit] = ()) -> str:
    """`log` has the newest commit first."""
    subjects = [
        _Subject.of(commit.subject, commit.files)
        for commit in log
        if not (_BOT.search(commit.author) or _NOT_WRITTEN.match(commit.subject))
    ][:SUBJECTS_READ]
    form = _usual_form(subjects)
    prefix = _prefix(topic, [each for each in subjects if each.prefix and each.prefix.re is form])
    models = [each.words for each in subjects if (each.prefix and each.prefix.re) is form]
    start = _ticket(topic, subjects) + prefix
    titles = [
        start + _in_manner(words, models, after_fix="fix" in start.lower())
        for wording in topic.wordings
        for words in _ever_shorter(wording)
    ]
    lengths = sorted(len(each.line) for each in subjects)
    longest = lengths[len(lengths) * 9 // 10] if len(lengths) >= 10 else USUAL_LIMIT
    limit = min(max(longest, SHORTEST_LIMIT), LONGEST_LIMIT)
    # Saying what the change does matters more than a project's habit of short subjects.
    rooms = limit, max(limit, USUAL_LIMIT)
    better = titles[: -len(list(_ever_shorter(topic.wordings[-1])))]
    fitting = (each for some in (better, titles) for room in rooms for each in some if len(each) <= room)
    return next(fitting, headline(titles[-1], LONGEST_LIMIT))


def _usual_form(subjects: Sequence[_Subject]) -> re.Pattern[str] | None:
    forms = Counter(each.prefix.re for each in subjects if each.prefix)
    if forms.total() < 2 or forms.total() * 2 < len(subjects):
        return None
    # Where subjects begin with an area, some areas are called `docs` or `ci`.
    kinds, areas = _PREFIXES[0], _PREFIXES[-1]
    mends = (each for each in subjects if each.part("kind").lower() in (*_KINDS["fix"], "feat", "enh"))
    if forms[areas] and not any(mends):
        forms[areas] += forms.pop(kinds, 0)
    return forms.most_common(1)[0][0]


def _prefix(topic: Topic, alike: Sequence[_Subject]) -> str:
    """One of the project's own prefixes, with our kind and area put in."""
    if not alike:
        return ""
    if emoji := alike[0].part("emoji"):
        return _EMOJI[topic.deed][emoji.startswith(":")] + " "
    text, area = alike[0].prefix[0] if alike[0].prefix else "", _area(topic.files, alike)
    if not (sample := alike[0].part("kind")):
        area = area or _new_area(topic.files, alike)
        return area and (text.replace(alike[0].part("area"), area) if text[0] == "[" else f"{area}: ")
    used = Counter(kind for each in alike if (kind := each.part("kind")).lower() in _KINDS[topic.deed])
    kind = _KINDS[topic.deed][0]
    if used:
        kind = used.most_common(1)[0][0]
    elif sample.isupper():
        kind = _KINDS[topic.deed][text.endswith(": ")].upper()
    elif sample.istitle():
        kind = kind.title()
    if text[0] == "[" or ":" not in text:
        return text.replace(sample, kind)
    is_scoped = sum(bool(each.part("area")) for each in alike) * 3 >= len(alike)
    return f"{kind}({area}): " if area and is_scoped else f"{kind}: "


def _area(files: Sequence[str], alike: Sequence[_Subject]) -> str:
    """One that the project has used: it names a part of the main file's path, or was used for that file."""
    if not files:
        return ""
    path = f"/{PurePosixPath(files[0].lower()).with_suffix('')}/"
    known = {each.part("area") for each in alike} - {""}
    ends = {area: at + len(area) for area in known if (at := path.rfind(f"/{area.lower()}/")) >= 0}
    used = Counter(each.part("area") for each in alike if files[0] in each.files and len(each.files) <= 5)
    del used[""]
    return max(sorted(ends), key=lambda area: (ends[area], len(area)), default="") or max(
        used, key=lambda area: used[area], default=""
    )


def _new_area(files: Sequence[str], alike: Sequence[_Subject]) -> str:
    """Made from the main file's path, as the project's other areas are from theirs."""
    if not files:
        return ""

    def names(file: str) -> list[str]:
        path = PurePosixPath(file)
        stem = path.parent.name if path.stem in ("__init__", "index", "mod") else path.stem
        return [stem, str(path.parent), path.parent.name, path.name, file]

    ways = Counter(
        way
        for each in alike
        for file in each.files[:10]
        for way, name in enumerate(names(file))
        if name == each.part("area")
    )
    own = names(files[0])
    return next((own[way] for way, _ in [*ways.most_common(), (0, 0)] if own[way] not in ("", ".")), own[3])


def _ticket(topic: Topic, subjects: Sequence[_Subject]) -> str:
    found = [each.ticket for each in subjects if each.ticket]
    if len(found) < 2 or len(found) * 2 < len(subjects) or not topic.ticket:
        return ""
    sample, ticket = found[0], topic.ticket
    if sample["id"].lower().startswith("gh-"):
        ticket = ticket.replace("#", sample["id"][:3])
    elif sample["id"].startswith("#") != ticket.startswith("#"):
        return ""
    verb = sample["verb"] and ("Fixed " if topic.closes else "Refs ")
    return (verb or "") + sample[0].removeprefix(sample["verb"] or "").replace(sample["id"], ticket)


def _ever_shorter(wording: str) -> Iterator[str]:
    """Without any prefix that a model gave it, and then without its last clauses."""
    subject = _Subject.of(" ".join(wording.strip().partition("\n")[0].split()))
    words = (subject.words if subject.prefix else subject.line).rstrip(" .")
    if words:
        yield words
    for found in reversed(list(_AFTERTHOUGHT.finditer(words))):
        start = words[: found.start()]
        is_whole = all(start.count(a) == start.count(b) for a, b in ("()", "[]")) and not start.count("`") % 2
        if is_whole and len(start.split()) > 2:
            yield start


def _in_manner(words: str, models: Sequence[str], *, after_fix: bool) -> str:
    """With the capital, the tense and the full stop that most of the `models` have."""

    def most(pattern: str) -> bool:
        return len(models) > 1 and sum(bool(re.match(pattern, each)) for each in models) * 2 > len(models)

    verb, space, rest = words.partition(" ")
    if after_fix and verb.lower() == "fix":
        verb = "correct"
    if is_imperative(f"{verb} ") and most(r"[A-Za-z]+ed |(?i:made) "):
        verb = _past(verb.lower())
    if re.fullmatch("[A-Za-z][a-z'-]*", verb):  # A name from the code keeps its case.
        verb = verb.lower() if most("[a-z]") else verb.capitalize()
    return verb + space + rest + "." * most(r".*[^.]\.$")


def _past(verb: str) -> str:
    if verb in ("read", "set", "reset"):
        return verb
    stem = verb + verb[-1] if verb in ("drop", "format", "skip", "stop", "strip", "sum") else verb
    return {"keep": "kept", "make": "made"}.get(verb) or re.sub("y$", "i", stem).removesuffix("e") + "ed"
