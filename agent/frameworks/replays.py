"""Task runners that answer from a cache. What they replay was not run on the code that is being judged."""

import re
from collections.abc import Mapping

from ..domain.text import headline
from ..errors import UnrunnableTestsError
from .sanitizer import Sanitizer

_CACHES_OFF = {
    "TURBO_FORCE": "true",
    "NX_SKIP_NX_CACHE": "true",
    "NX_SKIP_REMOTE_CACHE": "true",
    "NX_DAEMON": "false",
    "WIREIT_CACHE": "none",
    "MOON_CACHE": "off",
}
_JAVA_CACHES_OFF = {
    "GRADLE_OPTS": "-Dorg.gradle.caching=false",
    "MAVEN_OPTS": "-Dmaven.build.cache.enabled=false",
}
# By the words that start a tool. A build that Gradle or make calls up to date is one: they see every edit.
_REPLAYED = {
    "turbo": r"cache hit(?: \(outputs already on disk\))?, (?:replaying|suppressing) logs|^ *Cached: +[1-9]",
    "nx|lerna": r"\[(?:local cache|remote cache|existing outputs match)|read the output from the cache",
    "gradlew?": r"^> Task \S*:(?:test|(?:integration|functional|jvm|test\w*Unit)Test) (?:UP-TO|FROM-CACHE)",
    "wireit": r"Ran \d+ scripts? and skipped [1-9]|\] (?:Already fresh|Restored from cache)",
    "bazel(?:isk)?": r"\(cached\) PASSED",
    "make": r"^make\S*: ['`](?:tests?|check)' is up to date",
}


def variables_against_caches(inherited: Mapping[str, str], scripts: str) -> dict[str, str]:
    options = {name: f"{inherited.get(name, '')} {off}".strip() for name, off in _JAVA_CACHES_OFF.items()}
    return _CACHES_OFF | (options if re.search(r"\b(?:gradle|mvn)", scripts) else {})


def refuse_replay(output: str, scripts: str, sanitizer: Sanitizer) -> None:
    """`scripts` is all that the command may run."""
    for tool, pattern in _REPLAYED.items():
        if re.search(rf"\b(?:{tool})\b", scripts):
            for line in filter(re.compile(pattern).search, sanitizer.text(output).splitlines()):
                raise UnrunnableTestsError(
                    f"a task was not run, but replayed from a cache ({headline(line, 200)}), which shows "
                    "nothing about a change: make --test-cmd run it every time"
                )
