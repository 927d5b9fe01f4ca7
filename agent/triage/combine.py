"""Joining the groups' patches into one on which the whole suite has run."""

import json
from dataclasses import dataclass, field

from ..domain.results import SuiteRun
from ..domain.text import counted
from ..frameworks.ci_reports import stands_in
from ..frameworks.verdict import clears, compare, unstable_ids
from ..host.files import write_atomically
from ..workspace.copy import Written
from ..workspace.merging import Merger, StackedPatch
from ..workspace.patches import PatchConflictError
from .batch import Group
from .run import Triage
from .stack import is_cleared, patch_of


def combine(triage: Triage) -> SuiteRun:
    """Keep the patches that hold together, merge the groups that they clear, and say why others went.

    Gives the run with the kept patches.
    """
    suite = triage.state.suite
    assert suite
    batch = triage.batch
    tried = [group for group in batch.groups if group.outcome in ("resolved", "dropped")]
    patches = {group.id: patch for group in tried if (patch := patch_of(triage, group))}
    candidates = sorted((each for each in tried if each.id in patches), key=lambda each: len(each.builds_on))
    combination = _Combination(triage, Merger(triage.workspace), patches, suite, suite)
    combination.ignored = set(batch.tests_of("flaky"))
    if candidates:
        triage.announce(
            f"Running the suite with {len(candidates)} patch{'es' * (len(candidates) > 1)} combined"
        )
        combination.find(candidates)
    _record_outcomes(triage, combination)
    return combination.run


@dataclass
class _Combination:
    triage: Triage
    merger: Merger
    patches: dict[str, StackedPatch]
    start: SuiteRun
    run: SuiteRun
    """Of the kept patches together."""
    kept: list[Group] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)
    ignored: set[str] = field(default_factory=set)
    output: Written = field(default_factory=dict)
    """What the command made of the kept patches' files, in place of the merge of what it made from each."""

    def find(self, candidates: list[Group]) -> None:
        """All at once, as a rule; only if that goes wrong does each patch get a run of its own."""
        fitting: list[Group] = []
        cleared = {each for group in candidates for each in group.clears}
        for group in candidates:
            if group.id not in cleared and self._fits(fitting, group):
                fitting.append(group)
        if fitting and self._objection(fitting):
            self.dropped.clear()
            self._learn_what_varies()
        for group in candidates:
            is_settled = group in self.kept or group.id in self.dropped
            is_needless = self.kept and is_cleared(group, self.start, self.run)
            if not (is_settled or is_needless) and self._fits(self.kept, group):
                self.triage.announce(f"Running the suite with the patch of {group.id} added")
                together = [*self.kept, group]
                # Twice, so that no patch is blamed for a test that fails by chance.
                if self._objection(together) and (objection := self._objection(together)):
                    self.dropped[group.id] = objection

    def check_out(self, groups: list[Group]) -> None:
        self.merger.check_out(self.patches[group.id] for group in groups)

    def _fits(self, others: list[Group], group: Group) -> bool:
        try:
            self.check_out([*others, group])
        except PatchConflictError as error:
            against = f"the patches of {', '.join(other.id for other in others)}" if others else "your files"
            self.dropped[group.id] = f"Its patch conflicts with {against}: {error}"
            return False
        return True

    def _objection(self, groups: list[Group]) -> str:
        """What is wrong with these patches together. If nothing is, they become the kept ones."""
        self.check_out(groups)
        run = self.triage.runner.run()
        workspace = self.triage.workspace
        edited = workspace.edited()
        output = {path: data for path, data in workspace.written().items() if path in edited}
        if run.finished and not stands_in(self.start, run):
            self.check_out([])
            self.start = self.triage.runner.run()
            self.run = self.run if self.kept else self.start
        targets = [test for group in groups for test in group.tests]
        verdict = compare(self.start, run, targets, self.ignored)
        if verdict.snapshots and not self.triage.settings.update_snapshots:
            return (
                f"Its patch changes the snapshots of {counted(len(verdict.snapshots), 'other test')} "
                f"({verdict.snapshots[0]}). `triage --fix --update-snapshots` rewrites them."
            )
        if broken := list(dict.fromkeys([*verdict.regressed, *verdict.failing])):
            return (
                f"With the other patches, its patch leaves {counted(len(broken), 'test')} broken: {broken[0]}"
            )
        if not clears(self.start, run, targets) or run.unreached > self.start.unreached:
            return "With the other patches, its patch keeps some tests from running."
        self.kept, self.run, self.output = groups, run, output
        return ""

    def _learn_what_varies(self) -> None:
        self.check_out([])
        again = self.triage.runner.run()
        self.ignored.update(unstable_ids(self.start, again))
        self.ignored.update(test for test in self.start.having("passed") if again.failure_of(test))


def _record_outcomes(triage: Triage, combination: _Combination) -> None:
    batch, kept, run = triage.batch, combination.kept, combination.run
    for group in list(batch.groups):
        if group in kept:
            group.outcome, group.reason = "resolved", "Its tests pass with the combined patch."
        elif kept and is_cleared(group, combination.start, run):
            _merge(batch.groups, group, next((other for other in kept if group.id in other.clears), None))
        elif group.id in combination.dropped:
            group.outcome, group.reason = "dropped", combination.dropped[group.id]
        elif group.outcome == "resolved":
            group.outcome, group.reason = "dropped", "It passed with a patch, but not with the combined one."
    batch.remaining = run.having("failed", "flaky")
    batch.snapshots = sorted({path for group in kept for path in group.snapshots})
    combination.check_out(kept)
    for path, data in combination.output.items():
        triage.workspace.write(path, data)
    file, patch = triage.folder / "fix.patch", triage.workspace.patch()
    if patch:
        write_atomically(file, patch)
        write_atomically(triage.folder / "files.json", json.dumps(triage.workspace.digests).encode())
    else:
        file.unlink(missing_ok=True)
    batch.patch_file = str(file) if patch else None


def _merge(groups: list[Group], cleared: Group, into: Group | None) -> None:
    if into is None:
        cleared.outcome, cleared.reason = "resolved", "No one patch clears it, but the combined patch does."
        return
    into.tests = [*into.tests, *cleared.tests]
    into.merged = [*into.merged, cleared.id, *cleared.merged]
    evidence = f"Its patch also clears {cleared.id} ({cleared.title}), so they were one cause."
    into.evidence = [*into.evidence, evidence]
    groups.remove(cleared)
