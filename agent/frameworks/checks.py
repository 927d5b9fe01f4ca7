"""Telling a step that judges the code from one that makes something which later steps use."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from .linters.table import TOOLS, Tool


def _names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_TOOLCHAINS = _names("go cargo dotnet")
RUNNERS = _names(
    """pytest py.test unittest tox nox behave jest vitest mocha ava tap tape jasmine karma playwright cypress
    gotestsum ctest bats"""
)
LINTERS = _names(
    """pyright basedpyright pyrefly pyre pytype ty pylint pyflakes pycodestyle pydocstyle yapf bandit vulture
    codespell cspell typos tslint oxlint stylelint standard xo tsd svelte-check gofumpt goimports
    golangci-lint staticcheck gosec errcheck revive checkstyle spotbugs pmd ktlint detekt shellcheck yamllint
    markdownlint rubocop semgrep pre-commit"""
) | ({tool.program for tool in TOOLS} - _TOOLCHAINS)
_INTERPRETERS = re.compile(
    r"(?:python|pypy)[\d.]*t?|node|tsx|ts-node|deno|(?:ba|da|z)?sh|ruby|perl|java|\$.*"
)
_LAUNCHERS = _names("env cross-env dotenv timeout xvfb-run uv uvx poetry pipenv npx c8 nyc coverage")
_TASK_RUNNERS = _names(
    """npm pnpm yarn bun turbo nx lerna run-s npm-run-all make just task pdm hatch mvn mvnw gradle gradlew
    react-scripts ng"""
)
_JUDGES = re.compile(
    r"(?i)(?<![a-z])(?:(?:run|unit|doc|self|type)?(?:test|check)s?|lint|verify|validate|specs?|smoke|e2e|"
    r"unit|integration|types|vet|clippy|fmt|nextest)(?![a-z])"
)
_MAKES = re.compile(
    r"(?i)(?<![a-z])(?:build|compile|gen|generate|make|create|set-?up|prepare|install|add|sync|seed|migrate|"
    r"start|serve|server|up)(?![a-z])"
)
_BUNDLERS = _names(
    "tsc tsup tsdown swc babel rollup rolldown webpack esbuild unbuild microbundle vite parcel"
)
_BUILDS = re.compile(r"(?i)(?<![a-z])(?:build|compile|bundle|transpile)(?![a-z])")
_DOES_MORE = re.compile(
    r"(?i)(?<![a-z])(?:start|serve|server|up|watch|dev|docker|install|mvnw?|gradlew?)(?![a-z])|\s"
)
_SCRIPT = re.compile(r"[^-].*\.(?:py|[cm]?[jt]s|sh|bash|rb|pl|java)")
# Nothing else may stand before the shell: behind `docker` or `ssh` it runs where our files are not.
_SHELL_WITH_STRING = re.compile(
    rf"(?:(?:(?:[^\0]*/)?(?:{'|'.join(sorted(_LAUNCHERS))})|run|-[^\0]*|\w+=[^\0]*|[\d.]+[smh]?)\0)*"
    r"(?:[^\0]*/)?(?:ba|da)?sh\0(?:(?:--?[a-z]+|pipefail)\0)*?-[a-z]*c[a-z]*\0"
)


def shell_string(words: Sequence[str]) -> int:
    """Which word is the script of an `sh -c`; 0 if none is."""
    found = _SHELL_WITH_STRING.match("\0".join(words))
    return found[0].count("\0") if found else 0


def is_check(words: Sequence[str]) -> bool:
    """Whether the steps after it can run as usual when it fails. What is not known to be one is none."""
    names = [PurePosixPath(word).name for word in words]
    if {"--no-run", "install", "add"}.intersection(words) or words[:3] == ["go", "test", "-c"]:
        return False
    if names[0] in ("test", "["):  # As in `test -z "$(gofmt -l .)"`.
        return not LINTERS.isdisjoint(re.findall(r"(?:\$\(|`) *([\w-]+)", " ".join(words)))
    if not RUNNERS.union(LINTERS, ["doctest"]).isdisjoint(names if runs_code(words) else names[:1]):
        return True
    if not runs_code(words) and names[0] != "tsc":
        return False
    if names[0] in _TOOLCHAINS:
        return any(map(names_check, [word for word in words[1:] if word[:1] not in "+-"][:1]))
    if "--test" in words or ("tsc" in names and "--noEmit" in words):
        return True
    if _TASK_RUNNERS.intersection(names[:2]) or "manage.py" in names or "django" in names:
        tasks = [word for word in words[1:] if not word.startswith("-") and "/" not in word]
        return any(map(names_check, tasks)) and not any(map(_MAKES.search, tasks))
    scripts = (word for word in words if _SCRIPT.fullmatch(word) or word.startswith("./"))
    return names_check(next(scripts, "") or "".join(words[2:3] if words[1:2] == ["-m"] else ()))


def is_build(words: Sequence[str], script: str = "") -> bool:
    """Whether all that it does is to make files from the source. `script` is the name of its npm script."""
    names = [PurePosixPath(word).name for word in words]
    if is_check(words) or any(_DOES_MORE.search(each) or _JUDGES.search(each) for each in (script, *names)):
        return False
    if not runs_code(words):
        return names[0] in _BUNDLERS
    return not _BUNDLERS.isdisjoint(names[:3]) or any(map(_BUILDS.search, [script, *names[:4]]))


def is_runner(words: Sequence[str]) -> bool:
    """Whether it starts a test runner itself, with no script between."""
    return is_check(words) and (
        "--test" in words or any(PurePosixPath(word).name in RUNNERS for word in words)
    )


def starts_tool(tool: Tool, words: Sequence[str]) -> range:
    """Which of a step's words start the tool, directly or through a launcher; none if it only names it."""
    found = tool.words_in(words)
    is_launched = runs_code(words) or words[0] in ("xargs", "find", "bunx", "pnpx")
    is_run = not found.start or (is_launched and {"install", "add", "i"}.isdisjoint(words[: found.start]))
    return found if is_run else range(0)


def names_check(name: str) -> bool:
    """As the name of a script or a task."""
    return bool(_JUDGES.search(name) and not _MAKES.search(name))


def runs_code(words: Sequence[str]) -> bool:
    """Whether it may start the project's code, unlike a filter or a command of the shell's own."""
    name = PurePosixPath(words[0]).name
    is_own = "/" in words[0] and not words[0].startswith("/") and "bin/" not in words[0]
    return bool(is_own or _INTERPRETERS.fullmatch(name) or name in _LAUNCHERS | _TASK_RUNNERS | _TOOLCHAINS)
