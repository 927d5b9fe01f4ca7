"""Which project files a file leads to, found without running it."""

import posixpath
import re
from collections.abc import Iterable

from ..languages.outline import Outline
from ..languages.registry import LANGUAGES, language_of
from .codebase import Codebase, stem

FILES_LIMIT = 150

_QUOTED_WORDS = re.compile(r"""["']([\w./ -]{2,200})["']""")
_TEST_AFFIX = re.compile(r"^[Tt]est_?|_?(?:[Tt]ests?|[Ss]pec|IT)$")


def reachable(codebase: Codebase, starts: Iterable[str], hops: int) -> dict[str, int]:
    """The files within `hops` imports of these, each with its distance, nearest first."""
    distances = dict.fromkeys(starts, 0)
    queue = list(distances)
    for file in queue:
        if distances[file] < hops and (outline := codebase.outline(file)):
            for found in imported_by(codebase, outline):
                if found not in distances and len(distances) < FILES_LIMIT:
                    distances[found] = distances[file] + 1
                    queue.append(found)
    return distances


def imported_by(codebase: Codebase, outline: Outline) -> list[str]:
    found = language_of(outline.file).imports(outline, codebase)
    return [file for file in dict.fromkeys(found) if file != outline.file]


def subjects_of(codebase: Codebase, test: Outline) -> list[str]:
    """The files that a test file is named after, and the programs that it names in strings."""
    subject = _TEST_AFFIX.sub("", stem(test.file))
    names = language_of(test.file).namesakes(subject, posixpath.splitext(test.file)[1])
    found = [file for name in names for file in codebase.ending_in(name)]
    if re.search(r"subprocess|child_process|os\.system|runpy|pexpect", test.text):
        words = dict.fromkeys(" ".join(_QUOTED_WORDS.findall(test.text)).split())
        programs = [language.programs(words, codebase) for language in LANGUAGES]
        for word in words:
            found += codebase.ending_in(word.lstrip("./"))[:1]
            found += (file for started in programs for file in started.get(word, ()))
    return [file for file in dict.fromkeys(found) if codebase.may_suspect(file)]
