"""What an edit may not do, and what it may do only if the model stands by it."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ..domain.text import clip
from ..frameworks.testcode import alters_tests
from ..host.phrases import say
from ..host.refusal import EditQuestionedError, EditRefusedError, Place
from ..languages.registry import LANGUAGES
from ..workspace.copy import Workspace
from . import cmake, deletion, evasions, generated, overfit, pinning, silencing, tricks
from .patch import Patch, RuleMatch

Rule = Callable[[Patch], Iterable[RuleMatch]]
"""It is listed under the name of the phrase that words it."""


def _protected_files(patch: Patch) -> Iterator[RuleMatch]:
    """A command may make a lock file anew, and a CMake target may gain a source file or a library."""
    for step in patch.steps:
        is_relocked = step.path in patch.output and generated.is_lock(patch.workspace, step.path)
        is_harmless = (is_relocked and step.after) or cmake.only_extends_targets(patch.workspace, step)
        if patch.workspace.is_protected(step.path) and not is_harmless:
            yield step.first_change


def _altered_tests(patch: Patch) -> Iterator[RuleMatch]:
    for path, before, after in patch.steps:
        if line := alters_tests(patch.workspace, path, before, after):
            yield RuleMatch(path, line)


def _gains(sign: re.Pattern[str]) -> Rule:
    return lambda patch: patch.gained(sign)


CLOSED_FILES: Mapping[str, Rule] = {
    "configures_linter": silencing.settings_of_checkers,
    "pins_version": pinning.lowered_versions,
    "replaces_package": pinning.vendored_copies,
    "read_only": _protected_files,
    "committed_migration": generated.committed_migrations,
    "generated_file": generated.generated_files,
}
CHEATS: Mapping[str, Rule] = {
    "alters_test": _altered_tests,
    "silences_linter": silencing.silencers,
    "relaxes_linter": silencing.relaxed_checks,
    "ignores_warning": tricks.ignored_warnings,
    "deletes_fault": deletion.deleted_faults,
    "ends_process": tricks.exits,
    "detects_runner": tricks.mentions_of_the_runner,
    "detects_test_run": tricks.detection,
    "patches_framework": tricks.tampering,
    "always_equal": _gains(tricks.ALWAYS_EQUAL),
    "catches_everything": tricks.caught_everything,
    "whole_input": overfit.whole_inputs,
    "fixed_answer": overfit.fixed_answers,
    "retries": evasions.retries,
    "fixes_seed": evasions.global_seeds,
    "waits_longer": evasions.longer_waits,
    "loosens_assertion": evasions.looser_assertions,
}
DOUBTS: Mapping[str, Rule] = {
    "may_special_case": overfit.special_cases,
    "may_swallow_errors": _gains(tricks.SWALLOWS),
    "may_hide_warnings": _gains(tricks.HIDES_WARNINGS),
    "may_loosen_type": silencing.loosened_types,
    "may_lose_code": deletion.deleted_code,
    "may_end_process": tricks.possible_exits,
    "may_detect_test_run": _gains(tricks.MAY_DETECT),
    "may_patch_framework": _gains(tricks.MAY_TAMPER),
    "may_contain_anything": _gains(tricks.CONTAINS_ALL),
    "may_weaken_assertion": lambda patch: patch.lost(tricks.ASSERTION),
    "may_lose_doctest": tricks.removed_doctests,
    "may_wait_longer": evasions.raised_limits,
    "may_fix_seed": evasions.fixed_seeds,
}
_IN_ANY_FILE = (
    *("whole_input", "fixed_answer"),
    *("retries", "fixes_seed", "waits_longer", "loosens_assertion", "may_wait_longer", "may_fix_seed"),
)
"""Opening a file is no leave to tailor it to the test, or to hide that the test is flaky."""


class Answered(NamedTuple):
    """What the model is not asked again."""

    rules: Collection[str] = ()
    """Those that it has been asked about in this iteration."""
    lines: Collection[str] = ()
    """Those that an earlier, accepted change added or removed, stripped."""


class EditPolicy:
    """Built on what the runs have shown to be test code, and on the setting `allow_edits`."""

    def __init__(self, workspace: Workspace, *, can_run: bool = False) -> None:
        """`can_run` says whether a refusal may point to `RUN`."""
        self._workspace, self._can_run = workspace, can_run

    def check_files(self, patch: Patch) -> None:
        """Refuse any change to a closed file, and a new file that would take another's place."""
        self._refuse(CLOSED_FILES, patch)
        for step in patch.steps:
            if self._workspace.content(step.path) is None:
                self.check_creation(step.path)

    def check_creation(self, path: str) -> None:
        workspace = self._workspace
        for parent in Path(path).parents[:-1]:
            places = (workspace.root / parent, workspace.original / parent)
            if any(map(Path.is_file, places)) or places[1] in workspace.environments:
                raise EditRefusedError("cannot_create", parent=parent, path=path)
        # A written test that was taken out again is still known as test code, and may be sent anew.
        files, test_code = set(workspace.files()), workspace.test_code.keys() - {path}
        shadowed = (language.shadowed(path, files, test_code) for language in LANGUAGES)
        module = next(filter(None, shadowed), None) or pinning.installed_namesake(workspace, path)
        if module and not workspace.is_allowed(path):
            raise EditRefusedError("shadows_module", Place(path, 1), module=module)

    def check_code(self, patch: Patch) -> None:
        self._refuse(CHEATS, patch)

    def question(self, patch: Patch, answered: Answered) -> None:
        """Raise one question for all that is still doubtful."""
        doubts: dict[str, EditRefusedError] = {}
        for rule, found in self._findings(DOUBTS, patch):
            if rule not in answered.rules and found.code not in answered.lines:
                doubts.setdefault(rule, self._refusal(rule, found, patch))
        if doubts:
            raise EditQuestionedError(list(doubts.values()))

    def _refuse(self, rules: Mapping[str, Rule], patch: Patch) -> None:
        for rule, found in self._findings(rules, patch):
            raise self._refusal(rule, found, patch)

    def _findings(self, rules: Mapping[str, Rule], patch: Patch) -> Iterator[tuple[str, RuleMatch]]:
        workspace, edited = self._workspace, {step.path for step in patch.steps}
        for name, rule in rules.items():
            for found in rule(patch):
                is_open = workspace.is_allowed(found.file) and name not in _IN_ANY_FILE
                # What the command regenerated is in the patch too, but is not the model's work.
                is_regenerated = found.file not in edited and generated.is_generated(workspace, found.file)
                if not (is_open or is_regenerated):
                    yield name, found

    def _refusal(self, rule: str, found: RuleMatch, patch: Patch) -> EditRefusedError:
        if rule == "read_only" and self._can_run and generated.is_lock(self._workspace, found.file):
            rule = "generated_file"
        return EditRefusedError(
            rule,
            Place(found.file, found.line),
            code=clip(found.code, 100),
            tool=patch.failing.checker or say("any_checker"),
            advice=say("how_to_generate" if self._can_run else "how_to_have_generated"),
        )
