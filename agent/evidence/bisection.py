"""Finding the commit that broke the targets, by running today's tests on old source. It needs no model."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from ..domain.diffs import new_lines
from ..domain.results import SuiteRun, own_tests
from ..domain.suspects import GuiltyCommit
from ..domain.text import clip, counted, headline, printable
from ..errors import UsageError
from ..frameworks.runner import Runner
from ..frameworks.verdict import clears
from ..workspace.history import Revisions, diff_between
from ..workspace.vendored import vendored_among

FIRST_STEP = 8
MOST_SKIPS_IN_A_ROW = 8
MESSAGE_LIMIT = 800

State = Literal["good", "bad", "skip"]


@dataclass
class Bisected:
    summary: str
    """For a person: what was found, or why the search ended."""
    commit: GuiltyCommit | None = None
    change: str = ""
    """For a model: the commit's message and diff."""
    lines: dict[str, list[int]] = field(default_factory=dict)
    """What it changed, by today's files and line numbers."""


class _SearchEndedError(Exception):
    """Says why no one commit can be named."""


def bisect(
    runner: Runner,
    today: SuiteRun,
    targets: Sequence[str],
    since: str = "",
    on_run: Callable[[str], None] = lambda _: None,
) -> Bisected:
    """Leaves the copy at its start. Raises UsageError only for a `since` that is no commit."""
    workspace, mask = runner.suite.workspace, runner.suite.masker.mask
    revisions = Revisions(workspace)
    start = revisions.commit(since) if since else ""
    try:
        search = _Search(runner, revisions, today, targets, on_run)
        guilty = search.guilty(start)
    except _SearchEndedError as end:
        return Bisected(f"No guilty commit: {end}.")
    except UsageError as error:
        return Bisected(f"No guilty commit, since the history cannot be read: {error}")
    finally:
        workspace.restore()
    message = mask(printable(revisions.message(guilty)))
    diff = mask(
        "".join(diff_between(workspace.original, workspace.may_show, search.parents[guilty][0], guilty))
    )
    changed = {path: lines for path, lines in new_lines(diff).items() if workspace.is_visible(path)}
    for path in vendored_among(workspace.original, changed):
        del changed[path]
    return Bisected(
        f"The targets broke with {guilty[:10]} {headline(message)} ({counted(search.runs, 'run')})",
        GuiltyCommit(sha=guilty, subject=headline(message, 200)),
        f"{clip(message, MESSAGE_LIMIT)}\n{diff}",
        # A commit that only removed lines has left none behind, so their old place is the best guess.
        {
            path: sorted(revisions.lines_from(guilty, path) or lines)
            for path, lines in list(changed.items())[:50]
        },
    )


class _Search:
    def __init__(
        self,
        runner: Runner,
        revisions: Revisions,
        today: SuiteRun,
        targets: Sequence[str],
        on_run: Callable[[str], None],
    ) -> None:
        self._runner, self._revisions = runner, revisions
        self._today, self._targets = today, own_tests(targets)
        self._on_run, self._seconds = on_run, runner.suite.settings.bisect_seconds
        self._deadline = time.monotonic() + self._seconds
        self._head = revisions.commit("HEAD")
        self.parents = revisions.parents(self._head)
        self._states: dict[str, State] = {}
        self.runs = 0

    def guilty(self, since: str) -> str:
        if self._state(self._head) == "good":
            raise _SearchEndedError("the targets pass on the last commit, so uncommitted work broke them")
        self._states[self._head] = "bad"
        if since not in self.parents or self._state(since) != "good":
            self._step_back()
        skips = 0
        while len(suspects := self._suspects()) > 1:
            untried = [commit for commit in suspects if commit not in self._states]
            if not untried or skips == MOST_SKIPS_IN_A_ROW:
                span = f"{len(suspects)} commits from {suspects[-1][:10]} to {suspects[0][:10]}"
                raise _SearchEndedError(f"it is one of {span}, on which the tests cannot run")
            skips = skips + 1 if self._state(self._most_telling(suspects, untried)) == "skip" else 0
        if not self.parents[suspects[0]]:
            raise _SearchEndedError(f"the history begins with {suspects[0][:10]}, on which the targets fail")
        return suspects[0]

    def _step_back(self) -> None:
        line = [self._head]
        while (parents := self.parents[line[-1]]) and parents[0] in self.parents:
            line.append(parents[0])
        distance = FIRST_STEP
        while self._state(line[min(distance, len(line) - 1)]) != "good":
            if distance >= len(line) - 1:
                # The oldest commits may only be from before the feature, with good ones after them.
                self._find_good_among(line)
                return
            distance *= 2

    def _find_good_among(self, line: list[str]) -> None:
        for _ in range(MOST_SKIPS_IN_A_ROW):
            first = max(at for at, commit in enumerate(line) if self._states.get(commit) == "bad")
            tried = [at for at, commit in enumerate(line) if at >= first and commit in self._states]
            # A fault that was mended and came back has its good commits between two bad ones.
            everywhere = [at for at, commit in enumerate(line) if commit in self._states]
            if not (gaps := _gaps(tried) or _gaps(everywhere)):
                break
            if self._state(line[max(gaps)[1]]) == "good":
                return
        if self._revisions.is_shallow:
            raise _SearchEndedError(
                f"the clone is shallow, and the targets pass on none of its {counted(len(line), 'commit')} "
                "that were tried: run `git fetch --unshallow`"
            )
        raise _SearchEndedError("the targets never passed, on any commit that was tried back to the first")

    def _suspects(self) -> list[str]:
        """The oldest bad commit and those before it that lead to no good one, children first."""
        cleared = self._ancestry([commit for commit, state in self._states.items() if state == "good"])
        bad = (commit for commit, state in self._states.items() if state == "bad" and commit not in cleared)
        left = min((self._ancestry([commit]) - cleared for commit in bad), key=len)
        return [commit for commit in self.parents if commit in left]

    def _most_telling(self, suspects: list[str], untried: list[str]) -> str:
        """The one that halves them best, and lies far from those that could not run."""
        behind: dict[str, int] = {}
        for place, commit in enumerate(reversed(suspects)):
            behind[commit] = 1 << place
            for parent in self.parents[commit]:
                behind[commit] |= behind.get(parent, 0)
        places = {commit: place for place, commit in enumerate(suspects)}
        skipped = [places[commit] for commit in suspects if self._states.get(commit) == "skip"]

        def worth(commit: str) -> float:
            count = behind[commit].bit_count()
            chance = 1.0
            for place in skipped:
                distance = abs(place - places[commit])
                chance *= distance / (distance + len(suspects) / 2)
            return math.sqrt(min(count, len(suspects) - count)) * chance

        return max(untried, key=worth)

    def _ancestry(self, commits: list[str]) -> set[str]:
        found, waiting = set(commits), list(commits)
        while waiting:
            new = (self.parents.keys() & self.parents[waiting.pop()]) - found
            found |= new
            waiting += new
        return found

    def _state(self, commit: str) -> State:
        if commit not in self._states:
            self._states[commit] = self._try(commit)
        return self._states[commit]

    def _try(self, commit: str) -> State:
        if not (source := self._revisions.source_at(commit)):
            return "bad"
        if time.monotonic() > self._deadline:
            raise _SearchEndedError(f"the search reached its limit of {self._seconds:g} s (bisect_seconds)")
        self.runs += 1
        self._on_run(f"Trying {commit[:10]}")
        self._runner.suite.workspace.replace(source)
        run = self._runner.run(self._targets)
        if clears(self._today, run, self._targets):
            return "good"
        # Another kind of failure is another fault, or source from before what the tests ask of it.
        pairs = ((self._today.failure_of(test), run.failure_of(test)) for test in self._targets)
        is_alike = any(now and then and (now.kind, now.type) == (then.kind, then.type) for now, then in pairs)
        return "bad" if is_alike else "skip"


def _gaps(places: list[int]) -> list[tuple[int, int]]:
    """The width and the middle of each."""
    return [(b - a, (a + b) // 2) for a, b in pairwise(places) if b - a > 1]
