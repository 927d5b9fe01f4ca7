"""Putting failures with one cause together, in time that grows with their number and not its square.

Each rule gives a failure keys. Failures that share a key are joined, unless better evidence parts them.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from ..domain.ids import parse_id
from ..domain.results import Failure
from ..domain.suspects import Suspect
from .symptoms import Symptom, holds_tests, without_names, without_numbers, words

Function = tuple[str, str]

LEADING_SUSPECTS = 5
TIED = 0.9
CLEAR_LEAD = 1.5
LONG_FUNCTION = 60
NAME_WORDS = 3
_CANDIDATES = 8
"""How many clusters that share a key a failure is compared with."""

_QUOTED = re.compile(r"'[\w.]*'")
_NAMES_SOMETHING = re.compile(r"['\"`][\w#.:/@-]{2,}['\"`]|\w\(\)|\w is not (?:defined|a function)")
_ANY_BUG_SAYS = re.compile(
    r"(?<!attribute )['\"](?:NoneType|int|str|float|bool|list|dict|tuple|set|bytes)['\"]|"
    r"of (?:undefined|null)|is null"
)


@dataclass(frozen=True)
class Ranking:
    """What is known of a failing test beyond its error."""

    suspects: Sequence[Suspect] = ()
    """Best first."""
    unexplained: Sequence[Hashable] = ()
    """Steps through the code that it takes and no passing test does."""


Rankings = Mapping[str, Ranking]
UNRANKED = Ranking()


@dataclass(slots=True, eq=False)
class Cluster:
    members: list[Symptom]
    origin: Hashable = None
    leading: frozenset[Function] = frozenset()
    """The best suspects of its first failure; empty if there is no ranking."""
    reasons: list[str] = field(default_factory=list)
    joined: "Cluster | None" = None

    def whole(self) -> "Cluster":
        cluster = self
        while cluster.joined:
            cluster = cluster.joined
        return cluster


@dataclass(frozen=True)
class Rule:
    reason: str
    keys: Callable[[Symptom], Sequence[Hashable]]
    across_origins: bool = False
    """Whether it also joins errors that arose in different functions."""
    is_sure: bool = False
    """Whether it joins them whatever their suspects, since one cause may lie at many sites."""


def group_failures(failures: Mapping[str, Failure], rankings: Rankings | None = None) -> list[Cluster]:
    """Each failure is in one cluster. Clusters and their members keep the order of `failures`."""
    rankings = rankings or {}
    symptoms = [Symptom.of(test, failure) for test, failure in failures.items()]
    clusters = [_alone(symptom, rankings.get(symptom.test, UNRANKED)) for symptom in symptoms]
    for rule in _rules(rankings):
        seen: dict[Hashable, list[Cluster]] = defaultdict(list)
        for symptom, cluster in zip(symptoms, clusters, strict=True):
            for key in rule.keys(symptom):
                _join_first_that_fits(cluster.whole(), seen[key], rule)
    wholes: dict[Cluster, list[Symptom]] = defaultdict(list)
    for symptom, cluster in zip(symptoms, clusters, strict=True):
        wholes[cluster.whole()].append(symptom)
    for cluster, members in wholes.items():
        cluster.members = members
    return list(wholes)


def _rules(rankings: Rankings) -> list[Rule]:
    """The surest first, since what they join can keep a later rule from joining more."""

    def ranking(symptom: Symptom) -> Ranking:
        return rankings.get(symptom.test, UNRANKED)

    traced = [
        Rule(
            "a path that no passing test takes", lambda each: ranking(each).unexplained, across_origins=True
        ),
        Rule("the same best suspect", lambda each: _best_suspect(ranking(each)), across_origins=True),
    ]
    return [
        Rule("the same missing name", _absent_name, is_sure=True),
        Rule("the same refusal by a library", _refusal, is_sure=True),
        Rule("an error at the same line", _error_and_place),
        Rule("cases of one test", lambda symptom: [symptom.test_function]),
        Rule("the same telling message", _specific_message, across_origins=True),
        *(traced if rankings else ()),
        Rule("tests of the same function", _subject),
        Rule("test names that start alike", _feature),
    ]


def _absent_name(symptom: Symptom) -> list[Hashable]:
    return [symptom.absent_name] if symptom.absent_name else []


def _error_and_place(symptom: Symptom) -> list[Hashable]:
    if not symptom.frames:
        return []
    if symptom.is_assertion:
        # The innermost frame may be an assert function that all tests share.
        outer = symptom.frames[0]
        # So may the outermost, where tests are made from data. Then it joins only those of one file.
        is_own = outer.function.rpartition(".")[2] in ("", symptom.name)
        return [(outer.file, outer.line, "" if is_own else symptom.file)]
    place = symptom.frames[-1]
    if symptom.origin and symptom.is_language_error:
        return [(place.file, place.line)]
    # One `raise` may report many different faults, and only its message tells them apart.
    return [(place.file, place.line, symptom.failure.type, without_names(without_numbers(symptom.said)))]


def _refusal(symptom: Symptom) -> list[Hashable]:
    """Wherever the project called it from, the same line of a library named the same thing as wrong."""
    place = symptom.failure.frames[-1] if symptom.origin else None
    if place and not place.in_project and not symptom.is_language_error and _is_specific(symptom.said):
        return [(place.file, place.line, symptom.said)]
    return []


def _specific_message(symptom: Symptom) -> list[Hashable]:
    """A message that names what is missing or wrong; within one file, any that a test ran into itself."""
    if symptom.is_assertion and symptom.failure.kind != "collection":
        return []
    if _is_specific(said := without_numbers(symptom.said)):
        return [(symptom.failure.type, said, *_QUOTED.findall(symptom.said))]
    if not symptom.origin and not symptom.is_language_error and said.count(" ") >= 2:
        return [(symptom.failure.type, said, symptom.file)]
    return []


@lru_cache(maxsize=4096)
def _is_specific(said: str) -> bool:
    return bool(_NAMES_SOMETHING.search(said) and not _ANY_BUG_SAYS.search(said))


def _best_suspect(ranking: Ranking) -> list[Hashable]:
    """With a second that is as good but for chance.

    A long function can hold several bugs, so there the evidence must point at the same lines. With no trace,
    the function that every test calls first tends to lead, but never by much.
    """
    two = ranking.suspects[:2]
    if len(two) == 2 and "coverage" not in two[0].signals and two[0].score < CLEAR_LEAD * two[1].score:
        return []
    keys: list[Hashable] = []
    for best in two:
        if keys and best.score <= TIED * two[0].score:
            break
        is_long = best.end_line - best.start_line > LONG_FUNCTION and best.key_lines
        keys += [(best.file, line) for line in best.key_lines] if is_long else [(best.file, best.function)]
    return keys


def _subject(symptom: Symptom) -> list[Hashable]:
    """The function that went wrong, where the test is named after it."""
    function = symptom.origin.function.rpartition(".")[2] if symptom.origin else symptom.called
    return [(symptom.file, function)] if function and f"_{function}_" in f"{symptom.name}_" else []


def _feature(symptom: Symptom) -> list[Hashable]:
    owner, name = parse_id(symptom.test_function).owner, symptom.name
    start = words(name)[:NAME_WORDS]
    return [(owner or symptom.file, *start)] if len(start) == NAME_WORDS else []


def _alone(symptom: Symptom, ranking: Ranking) -> Cluster:
    origin = symptom.origin and (symptom.origin.file, symptom.origin.function or symptom.origin.line)
    leading = [(suspect.file, suspect.function) for suspect in ranking.suspects[:LEADING_SUSPECTS]]
    return Cluster([symptom], origin, frozenset(leading))


def _join_first_that_fits(cluster: Cluster, earlier: list[Cluster], rule: Rule) -> None:
    for candidate in earlier:
        other = candidate.whole()
        if other is cluster:
            return
        if _may_share_cause(cluster, other, rule):
            _join(cluster, other, rule.reason)
            return
    if len(earlier) < _CANDIDATES:
        earlier.append(cluster)


def _may_share_cause(one: Cluster, other: Cluster, rule: Rule) -> bool:
    if rule.is_sure:
        return True
    if one.leading and other.leading and one.leading.isdisjoint(other.leading):
        return False
    return rule.across_origins or not (one.origin and other.origin) or one.origin == other.origin


def _join(one: Cluster, other: Cluster, reason: str) -> None:
    small, large = (one, other) if len(one.members) <= len(other.members) else (other, one)
    small.joined = large
    large.members += small.members
    large.origin = large.origin or small.origin
    large.reasons += [each for each in (*small.reasons, reason) if each not in large.reasons]


def distinct_causes(failures: Mapping[str, Failure]) -> int:
    """How many plainly different causes there are. It errs towards fewer, and runs nothing.

    Groups count once if their stacks share a function, or if they are wrong values in one test file.
    """
    claimed: set[str] = set()
    causes = 0
    for cluster in group_failures(failures):
        footprint = _footprint(cluster)
        causes += claimed.isdisjoint(footprint)
        claimed |= footprint
    return causes


def _footprint(cluster: Cluster) -> set[str]:
    marks: set[str] = set()
    for symptom in cluster.members:
        ran = [frame for frame in symptom.frames if not holds_tests(frame.file)]
        marks.update(frame.function.rpartition(".")[2] or frame.file for frame in ran)
        if not ran:
            marks.update(filter(None, (symptom.file, symptom.called)))
    return marks
