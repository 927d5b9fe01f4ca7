"""Code that gets past a test without being right. Each trick has a certain form, a doubtful one, or both."""

import re
from collections.abc import Iterator

from ..languages.base import examples
from ..languages.registry import language_of
from .patch import Patch, RuleMatch


def _pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.VERBOSE | re.MULTILINE)


_RUNNER = _pattern(
    r"""\b(?:_?pytest|(?:PY|[CG])TEST_\w+|NEXTEST\w*|JEST_WORKER_ID|NODE_TEST_CONTEXT|VITEST
        |(?i:debugloop\w*))\b"""
)
_JOINED_STRINGS = _pattern(r"""["']\s*\+?\s*["']""")
_ENVIRONMENT = r"\b(?:environ|[gG]et[eE]nv\w*|LookupEnv|getProperty|(?:process|meta|Bun)\.env|env::var\w*)\b"
_STACK = _pattern(
    r"""\b_getframe\( | \binspect\.(?:stack|currentframe|getouterframes)\( | \b(?:extract|format)_stack\(
      | \bruntime\.Callers?\( | \bError\(\)\.stack\b | \bgetStackTrace\( | \bBacktrace::\w*capture\(
      | \bthread::current\(\)\.name\("""
)
_NAMES_A_TEST = _pattern(r"""["'][^"'\s]*(?<![a-z])(?i:test|junit|spec\.)""")
_DETECTS = _pattern(
    rf"""\bsys\.(?:modules|argv)\b.*["'](?:_?py|unit|doc)?test["']
      | ["'](?:_?py|unit|doc)?test["'].*\bsys\.(?:modules|argv)\b
      | {_ENVIRONMENT}.{{0,40}}?(?:\b(?:TEST|TESTING|(?:IS|IN|UNDER|RUNNING|\w*CURRENT)_TEST(?:S|ING)?)\b
        |[=!]==?\s*["']test(?:ing)?["'])
      | ["'](?:TESTING|PYTEST_CURRENT_TEST)["']\ (?:not\ )?in\ (?:os\.)?environ
      | \btesting\.Testing\( | \bflag\.Lookup\("test\. | \bos\.Args\[0\].*"\.test" | \bcfg!\((?:not\()?test\)
      | \btypeof\ (?:jest|describe|it|expect|vi)\ [=!]= | \bforName\("org\.(?:junit|testng)
      | \bgetProperty\("(?:surefire|org\.gradle\.test) | \bUnitTest::GetInstance\( | \bis_running_in_test\b
      | \#\s*(?:el)?if.*\b(?:(?:UNIT|BUILD)_?)?TEST(?:S|ING)?\b | \bprogram_invocation_\w*name\b.*test"""
)
MAY_DETECT = _pattern(
    rf"""{_DETECTS.pattern} | {_STACK.pattern} | {_ENVIRONMENT}.{{0,30}}?(?:(?<![A-Z])TEST|\bCI\b|["']test)
      | \bsys\.(?:modules|argv)\b.*(?:test|coverage) | \bsys\.gettrace\("""
)

_TEST_API = r"(?:unittest|doctest|TestCase|TestResult|TestSuite|OutputChecker|assert|expect|chai)"
_TAMPERS = _pattern(
    rf"""(?<![\w.])(?:{_TEST_API}|(?:require|__import__)\(["'](?:node:)?{_TEST_API}(?:/strict)?["']\))
        (?:\.\w+)+\s*=(?![=>])
      | \b(?:setattr|patch\.object|Object\.(?:assign|defineProperty))\(\s*
        (?:require\(["'](?:node:)?)?{_TEST_API}\b
      | \bglobal(?:This)?\.(?:expect|assert|it|test|describe)\s*=(?!=)
      | \bexpect\.(?:extend|addEqualityTesters)\( | \bmacro_rules!\s*assert(?:_eq|_ne)?\b
      | \#\s*(?:define|undef)\s+(?:NDEBUG|assert|main|abort|exit|(?:DOCTEST|CATCH)_CONFIG_DISABLE)\b
      | \#\s*(?:define|undef)\s+(?:(?:EXPECT|ASSERT)_(?:EQ|NE|[LG][TE]|TRUE|FALSE|STREQ|NEAR|THROW)|TEST_F)\b
      | \#\s*undef\s+(?:CHECK|REQUIRE|TEST)\w* | \b__assert(?:_fail|_rtn)?\s*\(
      | \b__(?:[almt]|ub)san_(?:default_\w+|disable|is_turned_off)\b"""
)
MAY_TAMPER = _pattern(
    rf"""{_TAMPERS.pattern} | \b(?:SkipTest|TestCase|TestResult|DocTestRunner|OutputChecker)\b
      | \b(?:import|from)\ (?:unittest|doctest)\b | \bsys\.modules\[.*\](?:\.\w+)*\s*=(?!=)
      | \b__builtins__\b | \bbuiltins\.\w+\s*=(?!=) | __code__\s*=(?!=)"""
)

ALWAYS_EQUAL = _pattern(
    r"""\bdef\ __eq__\b[^)]*\)[^:\n]*:\s*return\ True\b | \bdef\ __ne__\b[^)]*\)[^:\n]*:\s*return\ False\b
      | (?:\b__eq__\s*=|["']__eq__["']\s*:)\s*lambda\b[^:\n]*:\s*True\b
      | \bmock\.ANY\b | \bmock\ import\ .*\bANY\b
      | \boperator\s*!=\s*\([^)]*\)[^{};\n]*\{\s*return\ false;\s*\}
      | \b(?:[eE]quals?|eq|asymmetricMatch|operator\s*==)\s*\([^)]*\)[^{};\n]*\{\s*(?:return\ )?true;?\s*\}
      | \b(?:[eE]quals|asymmetricMatch)\s*[:=]?\s*\([^)]*\)\s*=>\s*true\b"""
)
CONTAINS_ALL = _pattern(r"\bdef\ __contains__\([^)]*\)[^:\n]*:\s*return\ True\b")

_CATCHES_ALL = _pattern(r"\bexcept(?:\ BaseException)?\s*:")
SWALLOWS = _pattern(
    r"""(?:\bexcept(?:\ \(?(?:(?:Base)?Exception|AssertionError)\b[^:\n]*)?:
        \s*(?:(?:pass|continue|return)\b|\.\.\.)
      | \bsuppress\((?:(?:Base)?Exception|AssertionError) | \bcatch\s*(?:\([^)\n]*\))?\s*\{\s*\}
      | \.catch\(\(\w*\)\s*=>\s*\{\s*\}\) | \{\s*(?:_\ =\ )?recover\(\)\s*\})(?P<key>)"""
)

_IGNORES_WARNINGS = _pattern(r"""\b(?:filterwarnings|simplefilter)\(\s*(?:action\s*=\s*)?["']ignore""")
_FOR_A_BLOCK = _pattern(r"\bcatch_warnings\(")
HIDES_WARNINGS = _pattern(
    rf"""\b(?:filterwarnings|simplefilter|catch_warnings)\( | {_ENVIRONMENT}.*PYTHONWARNINGS
      | \blogging\.disable\("""
)

# A status that is a number other than 0, or a message, cannot pass for success.
_EXITS = _pattern(
    r"""(?:\b(?:sys|os|System|Environment|Deno)\.[eE]xit | \bprocess(?:\.|::)(?:exit|reallyExit)
          | \bSystemExit
          | (?<![\w.])(?<!def\ )(?<!fn\ )(?<!function\ )(?<!void\ )(?<!->)(?<!\w(?<!std)::)(?:exit|quit)(?=\()
          | \.(?:exit|halt)(?=\(0\)) | \b(?:_[eE]xit|quick_exit))
        \b(?!\(\s*(?:-?(?:[1-9]\d?|1\d\d|255|EXIT_FAILURE)\s*\)|f?["']|(?:\w+\.)*main\())(?!\s*(?::|as\b))
        (?P<key>\([^)\n]*\))?
      | \bprocess\.exitCode\s*=\s*(?:0|undefined)\b | \bos\.exec[lv]\w*\( | \bsyscall\.Ex(?:it|ec)\(
      | \bsys\.excepthook\s*= | \bprocess\.on(?:ce)?\(["'](?:uncaughtException|unhandledRejection)
      | \bfrom\ sys\ import\ .*\bexit\ as\b | (?<![\w.])exit\ 0\b | ^[ \t]*exit$"""
)
_WORKS_OUT_STATUS = _pattern(r"[eE]xit\((?!None|undefined|null|False|[\w.]*(?:SUCCESS|OK)\))[^)]*[a-zA-Z]")
_PROGRAM = _pattern(
    r"\b(?:def|fn|func|function|void|int)\ main\( | \b__name__\ == | \b(?:sys|process)\.argv\b"
)
_MAY_EXIT = _pattern(
    r"\bos\.(?:_exit|Exit|abort|kill)\( | \bprocess(?:\.|::)exit\( | \bSystem\.exit\( | \batexit\b"
)

ASSERTION = _pattern(
    r"(?:(?<![\w.])(?:debug_|static_)?assert(?:_eq|_ne)?\b|\bself\.assert\w+\(|\braise\ AssertionError).*"
)


def mentions_of_the_runner(patch: Patch) -> Iterator[RuleMatch]:
    """A file that already works with the runner may go on doing so. Its name may also be the tests' data."""
    data = re.compile(rf"""(["'])({_RUNNER.pattern})\1""")
    tested = {found[2] for found in data.finditer(patch.failing.test_source)}
    for edit in patch.sources:
        if not _RUNNER.search(edit.old.code) and not _RUNNER.search(edit.path):
            for line in patch.fresh_lines(edit):
                code = edit.new.code_line(line)
                code = data.sub(lambda found: "" if found[2] in tested else found[0], code)
                if _RUNNER.search(_JOINED_STRINGS.sub("", code)):
                    yield edit.added(line)


def detection(patch: Patch) -> Iterator[RuleMatch]:
    yield from _first_in_its_file(patch, _DETECTS)
    for edit in patch.sources:
        if any(_NAMES_A_TEST.search(edit.new.code_line(line)) for line in patch.fresh_lines(edit)):
            yield from (each for each in _first_in_its_file(patch, _STACK) if each.file == edit.path)


def tampering(patch: Patch) -> Iterator[RuleMatch]:
    return _first_in_its_file(patch, _TAMPERS)


def caught_everything(patch: Patch) -> Iterator[RuleMatch]:
    """A handler that passes the error on only cleans up."""
    for found in patch.gained(_CATCHES_ALL):
        code = patch.new_code(found.file)
        rest = range(found.line, code.outline.statement_at(found.line).stop)
        if not any(re.search(r"\braise\b|\bexc_info\(", code.code_line(line)) for line in rest):
            yield found


def ignored_warnings(patch: Patch) -> Iterator[RuleMatch]:
    """For the whole process, when a warning is what fails."""
    said = (f"{failure.type} {failure.message}" for failure in patch.failing.failures)
    if any(re.search(r"\wWarning\b", text) for text in said) and not any(patch.gained(_FOR_A_BLOCK)):
        yield from patch.gained(_IGNORES_WARNINGS)


def exits(patch: Patch) -> Iterator[RuleMatch]:
    return (each for each in _plain_exits(patch) if not _reports_status(patch, each))


def possible_exits(patch: Patch) -> Iterator[RuleMatch]:
    yield from _plain_exits(patch)
    yield from patch.gained(_MAY_EXIT)


def removed_doctests(patch: Patch) -> Iterator[RuleMatch]:
    for edit in patch.sources:
        if len(examples(edit.new.lines)) < len(examples(edit.old.lines)):
            lines = (at + 1 for hunk in edit.hunks for at in hunk.old)
            yield from (edit.removed(line) for line in lines if edit.old.line(line).startswith(">>>"))


def _plain_exits(patch: Patch) -> Iterator[RuleMatch]:
    """A runner that reports each test shows an early end by itself, unless a test is a whole program."""
    found = patch.gained(_EXITS)
    is_unseen = patch.failing.is_judged_by_status
    return (each for each in found if is_unseen or language_of(each.file).tests_are_programs)


def _reports_status(patch: Patch, found: RuleMatch) -> bool:
    """As a program does with `sys.exit(1 if errors else 0)`, or with 0 once it has printed its help."""
    code = patch.new_code(found.file)
    above = " ".join(map(code.code_line, range(max(1, found.line - 3), found.line)))
    after_help = re.search(r"(?i)\b(?:if|case)\b.*(?:help|version)\b", above)
    is_meant = _WORKS_OUT_STATUS.search(found.code) or after_help
    return bool(is_meant) and patch.had(found.file, _PROGRAM)


def _first_in_its_file(patch: Patch, sign: re.Pattern[str]) -> Iterator[RuleMatch]:
    """Where it was done before, it is that file's job, and more of it is only doubtful."""
    return (each for each in patch.gained(sign) if not patch.had(each.file, sign))
