"""Putting failures with one cause together, in time that grows with their number and not its square.

Each rule gives a failure a key. Failures with equal keys are joined, unless better evidence parts them.
"""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from ..evidence.model import Suspect
from ..runners.results import Failure
from .symptoms import Symptom, steady, template, words

Rankings = Mapping[str, Sequence[Suspect]]
Function = tuple[str, str]

LEADING_SUSPECTS = 5
NAME_WORDS = 3
_CANDIDATES = 8
"""How many clusters that share a key a failure is compared with."""

_NAMES_SOMETHING = re.compile(r"['\"`][\w.:/@-]{2,}['\"`]|\w\(\)|\w is not (?:defined|a function)")
_ANY_BUG_SAYS = re.compile(
    r"(?<!attribute )['\"](?:NoneType|int|str|float|bool|list|dict|tuple|set|bytes)['\"]|"
    r"of (?:undefined|null)|is null"
)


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
    key: Callable[[Symptom], Hashable]
    """None where the rule does not apply."""
    across_origins: bool = False
    """Whether it also joins errors that arose in different functions."""


def group_failures(failures: Mapping[str, Failure], rankings: Rankings | None = None) -> list[Cluster]:
    """Each failure is in one cluster. Clusters and their members keep the order of `failures`."""
    rankings = rankings or {}
    symptoms = [Symptom.of(test, failure) for test, failure in failures.items()]
    clusters = [_alone(symptom, rankings.get(symptom.test, ())) for symptom in symptoms]
    for rule in _rules(rankings):
        seen: dict[Hashable, list[Cluster]] = {}
        for symptom, cluster in zip(symptoms, clusters, strict=True):
            if (key := rule.key(symptom)) is not None:
                _join_first_that_fits(cluster.whole(), seen.setdefault(key, []), rule)
    wholes: dict[Cluster, list[Symptom]] = {}
    for symptom, cluster in zip(symptoms, clusters, strict=True):
        wholes.setdefault(cluster.whole(), []).append(symptom)
    for cluster, members in wholes.items():
        cluster.members = members
    return list(wholes)


def _rules(rankings: Rankings) -> list[Rule]:
    def best_suspect(symptom: Symptom) -> Hashable:
        ranking = rankings.get(symptom.test)
        return (ranking[0].file, ranking[0].function) if ranking else None

    return [
        Rule("an error at the same line", _error_and_place),
        Rule("cases of one test", lambda symptom: symptom.family),
        Rule("the same telling message", _telling_message, across_origins=True),
        Rule("a shared suspect", best_suspect, across_origins=True),
        Rule("tests of the same function", _subject),
        Rule("test names that start alike", _feature),
    ]


def _error_and_place(symptom: Symptom) -> Hashable:
    if not symptom.frames:
        return None
    if symptom.is_assertion:
        # The innermost frame may be an assert function that all tests share.
        return symptom.frames[0].file, symptom.frames[0].line
    place = symptom.frames[-1]
    if symptom.origin and symptom.is_accident:
        return place.file, place.line
    # One `raise` may report many different faults, and only its message tells them apart.
    return place.file, place.line, symptom.failure.type, template(symptom.said)


def _telling_message(symptom: Symptom) -> Hashable:
    """A message that names what is missing or wrong; within one file, any that a test ran into itself."""
    if symptom.is_assertion and symptom.failure.kind != "collection":
        return None
    if _NAMES_SOMETHING.search(symptom.said) and not _ANY_BUG_SAYS.search(symptom.said):
        return symptom.failure.type, steady(symptom.said)
    if not symptom.origin and not symptom.is_accident and symptom.said.count(" ") >= 2:
        return symptom.failure.type, steady(symptom.said), symptom.file
    return None


def _subject(symptom: Symptom) -> Hashable:
    """The function that went wrong, where the test is named after it."""
    function = symptom.origin.function.rpartition(".")[2] if symptom.origin else symptom.called
    return (symptom.file, function) if function and f"_{function}_" in f"{symptom.name}_" else None


def _feature(symptom: Symptom) -> Hashable:
    start = words(symptom.name)[:NAME_WORDS]
    return (symptom.family.rpartition("::")[0] or symptom.file, *start) if len(start) == NAME_WORDS else None


def _alone(symptom: Symptom, ranking: Sequence[Suspect]) -> Cluster:
    origin = symptom.origin and (symptom.origin.file, symptom.origin.function or symptom.origin.line)
    return Cluster([symptom], origin, frozenset((s.file, s.function) for s in ranking[:LEADING_SUSPECTS]))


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
    if one.leading and other.leading and one.leading.isdisjoint(other.leading):
        return False
    return rule.across_origins or not (one.origin and other.origin) or one.origin == other.origin


def _join(one: Cluster, other: Cluster, reason: str) -> None:
    small, large = (one, other) if len(one.members) <= len(other.members) else (other, one)
    small.joined = large
    large.members += small.members
    large.origin = large.origin or small.origin
    large.reasons += [each for each in (*small.reasons, reason) if each not in large.reasons]
