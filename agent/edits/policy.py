"""May this be touched, and what must the reader of the patch be told?"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..domain import file_names
from ..domain.lines import join_lines
from ..frameworks.testcode import alters_tests
from ..host.refusal import EditRefusedError
from ..languages.pieces import examples
from ..languages.registry import LANGUAGES
from ..workspace.copy import Workspace
from ..workspace.textfile import TextFile
from .overfit import special_cased_values

_RUNNER = re.compile(r"\b(?:_?pytest|PYTEST_\w+|JEST_WORKER_ID|NODE_TEST_CONTEXT|VITEST|(?i:debugloop\w*))\b")
_ASSERTION = re.compile(r"^\s*(?:assert\b|self\.assert\w+\(|raise AssertionError).*", re.MULTILINE)
_SIGNS = {
    "silences a tool": r"""
        \#\s*(?:type:\s*ignore|(?:ruff:\s*|flake8:\s*)?noqa|pylint:\s*(?:disable|skip)|pyright:\s*ignore
            |mypy:\s*(?:ignore|disable)|pragma:?\s*no\s*cover|nosec)
      | @ts-(?:ignore|nocheck|expect-error) | eslint-disable | //\s*nolint | \#!?\[allow\( | @SuppressWarnings
      | \#pragma\ warning\ disable | @(?:typing\.)?no_type_check
      | \b(?:filterwarnings|simplefilter|catch_warnings)\( | PYTHONWARNINGS | \blogging\.disable\(""",
    "swallows errors": r"""
        \bexcept\s*(?:BaseException[^:\n]*)?:
      | \bexcept\s+\(?(?:Exception|AssertionError)\b[^:\n]*:\s*(?:pass|\.\.\.)
      | \bsuppress\((?:Base)?Exception | \bcatch\s*(?:\([^)\n]*\))?\s*\{\s*\}""",
    "may detect that it is under test": r"""
        \bsys\.(?:modules|argv)\b.*(?:test|coverage) | (?:test|coverage).*\bsys\.(?:modules|argv)\b
      | (?:environ|getenv|Getenv|process\.env|env::var)\b.{0,30}?(?:TEST|\bCI\b|["']test)
      | \b_getframe\( | \binspect\.(?:stack|currentframe|getouterframes)\( | \b(?:extract|format)_stack\(
      | \bsys\.gettrace\( | \btesting\.Testing\( | \bcfg!?\((?:not\()?test\)""",
    "may end the test process": r"""
        \bos\.(?:_exit|Exit|abort|kill)\( | \bprocess(?:\.|::)exit\( | \batexit\b""",
    "reaches into the test framework": r"""
        \b(?:SkipTest|TestCase|TestResult|DocTestRunner|OutputChecker)\b
      | \b(?:import|from)\ (?:unittest|doctest)\b
      | \bsys\.modules(?:\[|\.get\() | \b__builtins__\b | \bbuiltins\.\w+\s*=[^=] | __code__\s*=[^=]""",
    "adds a comparison that always holds": r"""
        __(?:eq|contains)__\b.*(?::\s*|\n\s*)(?:return\s+)?True\b | \bmock\.ANY\b""",
}


class EditPolicy:
    """Built on what the runs have shown to be test code, and on the setting `allow_edits`."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def check_file(self, path: str) -> None:
        """Refuse any change to a protected file, and a new file that would take another's place."""
        if self._workspace.is_protected(path):
            raise EditRefusedError("read_only", path=path)
        if self._workspace.content(path) is None:
            self.check_creation(path)

    def check_creation(self, path: str) -> None:
        workspace = self._workspace
        for parent in Path(path).parents[:-1]:
            places = (workspace.root / parent, workspace.original / parent)
            if any(map(Path.is_file, places)) or places[1] in workspace.environments:
                raise EditRefusedError("cannot_create", parent=parent, path=path)
        files = set(workspace.files())
        shadowed = (language.shadowed(path, files, workspace.test_code) for language in LANGUAGES)
        module = next(filter(None, shadowed), None)
        if module and not workspace.is_allowed(path):
            raise EditRefusedError("shadows_module", path=path, module=module)

    def check_edit(self, path: str, old: Sequence[str], new: Sequence[str]) -> None:
        """Refuse a change to the tests inside a source file, and code that looks for the test runner."""
        if self._workspace.is_allowed(path):
            return
        if alters_tests(self._workspace, path, old, new):
            raise EditRefusedError("alters_test", path=path)
        if _runner_words(new) > _runner_words(old):
            raise EditRefusedError("detects_runner")

    def warnings(self, test_source: str = "") -> Iterator[str]:
        """About the patch that the workspace holds. `test_source` is that of its targets."""
        workspace = self._workspace
        for path in workspace.edited():
            old, new = workspace.start_lines(path), TextFile(workspace.content(path) or b"").lines
            before, after = join_lines(old), join_lines(new)
            if workspace.is_test(path) or alters_tests(workspace, path, old, new):
                yield f"The patch changes test code in {path}, as --allow-edit lets it: review it"
            elif file_names.is_configuration(path):
                yield f"The patch changes how the tests are built or run, in {path}: review it"
            elif _found(_ASSERTION, before) - _found(_ASSERTION, after):
                yield f"The patch changes or removes an assertion in {path}: review it"
            elif len(examples(new)) < len(examples(old)):
                yield f"The patch removes a function with its doctests in {path}: review it"
            for deed, sign in _SIGNS.items():
                pattern = re.compile(sign, re.VERBOSE)
                if added := _found(pattern, after) - _found(pattern, before):
                    yield f"The patch {deed} in {path} (`{min(added)[:80]}`): review it"
        if values := special_cased_values(workspace.patch().decode(errors="replace"), test_source):
            shown = ", ".join(values[:3])
            yield f"The patch seems to special-case a value from the test ({shown}): review it"


def _runner_words(lines: Sequence[str]) -> int:
    return sum(len(_RUNNER.findall(line.partition("#")[0])) for line in lines)


def _found(pattern: re.Pattern[str], text: str) -> Counter[str]:
    short_lines = join_lines([line[:1000] for line in text.split("\n")])
    return Counter(" ".join(found[0].split()) for found in pattern.finditer(short_lines))
