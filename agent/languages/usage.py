"""Which files are test code by their use, whatever they are called: one rule for every language.

Such a file is made for testing, tests use it, nothing else does, and it is not what they test.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple

from ..domain import file_names
from .base import ANYTHING, ProjectFiles
from .registry import language_of

_WORD = re.compile(r"\w+")
_LOGIC = re.compile(r"\b(?:def|class|function|func|fn|lambda)\b|=>|\)\s*(?:const\s*)?\{")
_TRIES_A_CHECK = re.compile(
    r"(?i:raises|throw|reject|except|expected)\w*\W{1,4}(?:[\w.]*\.)?Assertion|&testing\.T\{|new\(testing\.T\)"
)
_READS = re.compile(r"(?i:read|open|load|resource)|require\(|include_(?:str|bytes)|go:embed|Snapshot|\.json")
_LITERAL = re.compile(r"""(["'`])([^"'`\n]{1,200})\1|go:embed (.*)""")
_STEP = re.compile(r"\$?\{[^}]*\}|%\w|[/\\\s*]")
_DOUBTFUL = "|".join(sorted(file_names.DOUBTFUL_FOLDERS))
_LEADS_TO_DOUBTFUL = re.compile(
    rf"""\b(?:import|from|use|using)\b.{{0,200}}\b(?:{_DOUBTFUL})\b|["'`/](?:{_DOUBTFUL})["'`/]"""
)
_SHIPPED = frozenset({"src", "lib", "pkg", "internal"})
_BESIDE_SOURCE = re.compile(r"(?i)(?<![a-z])(?:stories|bench(?:mark)?(?:e?s)?|examples?|mocks?)(?![a-z])")
_BUILDS_PACKAGE = re.compile(r"setuptools|distutils|skbuild|(?m:^\s*setup\()")


class _Part(NamedTuple):
    """A file's code, or the tests that it holds beside that."""

    file: str
    text: str
    is_inline_test: bool = False


class FileUses:
    """It parses only the files that look made for testing, and those that mention them."""

    def __init__(self, files: Iterable[str], text: Callable[[str], str]) -> None:
        self._text = cache(text)
        self._project = ProjectFiles(files, self._text)
        self.code = sorted(file for file in self._project.files if language_of(file).is_source)
        self._parts, self._imports = cache(self._find_parts), cache(self._find_imports)
        self._checks = cache(lambda file: language_of(file).checks(self._text(file)))
        self._steps = cache(_path_steps)
        self._words = cache(lambda file: set(_WORD.findall(self._text(file))))
        self._mentions = cache(self._find_mentions)

    def helpers(self, tests: Collection[str], sources: Collection[str]) -> set[str]:
        """The code that only serves these test files. `sources` are known to hold what is tested."""
        built = self._only_built_for_tests()
        tests = {*tests, *built}
        others = (file for file in self.code if file not in tests and file not in sources)
        likely = {file for file in others if self._is_made_for_tests(file, tests)}
        likely |= {at for file in likely for at in self._mentions(file) if self._forwards(at, likely)}
        kept = {file for file in likely - tests if not self._is_subject(file, tests, likely)}
        while lost := {file for file in kept if self._is_used_outside(file, tests | kept)}:
            kept -= lost
        found: set[str] = set()
        while more := {file for file in kept - found if any(self._users_among(file, tests | found))}:
            found |= more
        return found | built

    def is_source(self, file: str, tests: Collection[str]) -> bool:
        """Whether the project's own code uses a file that a runner loaded, or it has tests of its own."""
        return self._is_used_outside(file, tests) or self._has_own_tests(file, tests)

    def misnamed(self, tests: Collection[str], closed: Collection[str]) -> set[str]:
        """The source, and its data, that only a name makes a test or configuration, less the `closed`."""
        doubtful = {at: place for at in self._project.files if (place := file_names.doubtful_place(at))}
        folders = {place.rpartition("/")[2] for place in doubtful.values()}
        others = (at for at in self.code if at not in tests and _says(self._text(at), folders))
        users = [at for at in others if _LEADS_TO_DOUBTFUL.search(self._text(at))]
        found: set[str] = set()
        for user in users:
            for file in sorted(self._used_by(user).intersection(doubtful).difference(found, closed)):
                is_used = user in found or self._is_source_around(user, doubtful[file], tests)
                if is_used and not self._may_serve_tests(file, doubtful[file], tests):
                    found.add(file)
                    users += [file] * language_of(file).is_source
        return found | {file for file in self.code if self._is_no_build_script(file)}

    def expectations(
        self, tests: Collection[str], readers: Mapping[str, Collection[str]], compared: Collection[str]
    ) -> set[str]:
        """The data that only tests of some source read.

        `readers` has the modules seen to open each file, and `compared` what the command gives to `diff`.
        """
        mixed = (file for file in self.code if language_of(file).tests_beside_source)
        files = {*tests, *(file for file in mixed if _READS.search(self._text(file)))}
        parts = (part for file in files for part in self._parts(file))
        users = [part for part in parts if _is_test(part, tests)]
        steps = {step for part in users for step in self._steps(part.text)}
        found = set()
        for file in self._project.files.difference(self.code):
            if file_names.is_configuration(file) or not all(at in tests for at in readers.get(file, ())):
                continue
            if file_names.is_test_file(file):
                is_expected = bool(readers.get(file))
            elif file not in readers and file not in compared and steps.isdisjoint(file.split("/")[-2:]):
                is_expected = False
            else:
                reading = self._readers(file, users, readers.get(file))
                is_read = file in compared or any(self._touches_source(part, tests) for part in reading)
                is_expected = is_read and not self._is_own_data(file, tests, is_seen=file in readers)
            found |= {file} if is_expected else set()
        return found

    def _used_by(self, file: str) -> set[str]:
        """What its code imports, and the data whose whole path it names."""
        part = self._parts(file)[0]
        named = (at for step in self._steps(part.text) for at in self._project.ending_in(step))
        data = {at for at in named if not language_of(at).is_source and self._names_path(part, at)}
        return data | self._imports(part)

    def _is_source_around(self, file: str, place: str, tests: Collection[str]) -> bool:
        """Scripts and unknown helpers use test files too, so it must ship with them or be tested."""
        if file_names.is_configuration(file) or file_names.support_place(file) or _BESIDE_SOURCE.search(file):
            return False
        above = place[: place.rfind("/") + 1]
        is_package = bool(above) and f"{above}__init__.py" in self._project.files
        is_shipped = file.startswith(above) and (is_package or not _SHIPPED.isdisjoint(above.split("/")))
        return (is_shipped or self._has_own_tests(file, tests)) and not self._checks_beside(file, place)

    def _may_serve_tests(self, file: str, place: str, tests: Collection[str]) -> bool:
        name = file.rpartition("/")[2]
        if language_of(file).is_source:
            return file_names.names_expectation(name) or self._checks_beside(file, place)
        return file_names.names_expectation(file) or any(name in self._text(test) for test in tests)

    def _checks_beside(self, file: str, place: str) -> bool:
        """To Django itself, `django.test` is source and no test framework."""
        own = ".".join(place.split("/")[-2:])
        return bool(language_of(file).checks(self._text(file).replace(f"from {own}", "from _")))

    def _is_no_build_script(self, file: str) -> bool:
        """Whether it is an ordinary module that has the name of one."""
        folder, _, name = file.rpartition("/")
        if name not in ("setup.py", "build.rs") or not folder:
            return False
        if file_names.is_test_file(file) or file_names.is_configuration(f"{folder}/_"):
            return False
        if name == "setup.py":
            is_in_package = f"{folder}/__init__.py" in self._project.files
            return is_in_package and not _BUILDS_PACKAGE.search(self._text(file))
        manifests = self._project.ending_in("Cargo.toml")
        is_chosen = any(re.search(r"\bbuild\s*=.*/build\.rs", self._text(at)) for at in manifests)
        return "src" in folder.split("/") and f"{folder}/Cargo.toml" not in manifests and not is_chosen

    def _only_built_for_tests(self) -> set[str]:
        return {at for file in self.code for at in language_of(file).built_for_tests(file, self._project)}

    def _is_made_for_tests(self, file: str, tests: Collection[str]) -> bool:
        if file_names.is_configuration(file):
            return False
        if file_names.support_place(file):
            return True
        if file_names.names_expectation(file) and not _LOGIC.search(self._text(file)):
            return True
        if not (checks := self._checks(file)):
            return False
        naming = (at for at in self.code if ANYTHING in checks or checks & self._words(at))
        return any(at != file and (at in tests or self._may_check(at)) for at in naming)

    def _may_check(self, file: str) -> bool:
        return bool(self._checks(file)) or self._parts(file)[-1].is_inline_test

    def _forwards(self, file: str, helpers: set[str]) -> bool:
        """Whether it only passes helpers on, as an index does."""
        is_index = file_names.is_package_entry(file) and not _LOGIC.search(self._text(file))
        return is_index and set() < self._imports(self._parts(file)[0]) <= helpers

    def _is_subject(self, file: str, tests: set[str], helpers: set[str]) -> bool:
        """A test is named after it, expects its checks to fail, or has nothing else to test."""
        if self._has_own_tests(file, tests):
            return True
        reached = [*self._users_among(file, tests)]
        if not reached or any(_TRIES_A_CHECK.search(part.text) for part in reached):
            return bool(reached)
        # What a library offers as `testing` is built on its source, whether or not it is the subject.
        is_public = "testing" in _WORD.findall(file)
        for part in reached:
            if self._touches_source(part, tests | helpers):
                return False
            inner = (self._parts(at)[0] for at in sorted(self._imports(part) & (tests | helpers)))
            reached += [each for each in inner if each not in reached and not is_public]
        return True

    def _has_own_tests(self, file: str, tests: Collection[str]) -> bool:
        place = file_names.support_place(file) or file
        names = {file_names.subject_of(file), file_names.subject_of(place)}
        own = (at for at in self._mentions(file) if at in tests)
        own = (at for at in own if file_names.subject_of(at) in names or at.startswith(f"{place}/"))
        return self._parts(file)[-1].is_inline_test or any(self._parts_using(file, own))

    def _touches_source(self, part: _Part, test_code: Collection[str]) -> bool:
        """By an import, or by naming a program that it starts. An empty package is no source."""
        if part.is_inline_test or any(
            file not in test_code and self._text(file).strip() for file in self._imports(part)
        ):
            return True
        named = self._steps(part.text)
        sources = (file for file in self.code if file not in test_code and self._text(file).strip())
        return any({file_names.module_name(file), file.rpartition("/")[2]} & named for file in sources)

    def _is_used_outside(self, file: str, test_code: Collection[str]) -> bool:
        others = (at for at in self._mentions(file) if at not in test_code)
        return not all(part.is_inline_test for part in self._parts_using(file, others))

    def _users_among(self, file: str, tests: Collection[str]) -> Iterator[_Part]:
        files = (at for at in self._mentions(file) if at in tests or language_of(at).tests_beside_source)
        return (part for part in self._parts_using(file, files) if _is_test(part, tests))

    def _parts_using(self, file: str, others: Iterable[str]) -> Iterator[_Part]:
        return (part for other in others for part in self._parts(other) if file in self._imports(part))

    def _find_mentions(self, file: str) -> list[str]:
        """The code that may use the file, to go by its words. A package's own need not say its name."""
        signs = language_of(file).usage_words(file, self._text(file))
        words = {word for sign in signs for word in _WORD.findall(sign)[-1:]}
        inside = (file.rpartition("/")[0] + "/",) if file_names.is_package_entry(file) else ()
        return [at for at in self.code if at != file and (at.startswith(inside) or words & self._words(at))]

    def _find_parts(self, file: str) -> list[_Part]:
        code, tests = language_of(file).code_and_tests(self._text(file))
        return [_Part(file, code), *[_Part(file, tests, is_inline_test=True)] * bool(tests)]

    def _find_imports(self, part: _Part) -> set[str]:
        language = language_of(part.file)
        return set(language.imports(language.outline(part.file, part.text), self._project)) - {part.file}

    def _readers(self, file: str, tests: list[_Part], seen: Collection[str] | None) -> Iterator[_Part]:
        """The tests that were seen to open the file or, failing that, name its path."""
        if seen is not None:
            yield from (part for part in tests if part.file in seen)
        elif (is_named := file_names.names_expectation(file)) or file_names.may_be_output(file):
            # Where reading is watched, a test that names a file may only hand it to the source.
            unwatched = (part for part in tests if is_named or not language_of(part.file).is_traced)
            yield from (at for at in unwatched if self._names_path(at, file) and _READS.search(at.text))

    def _names_path(self, part: _Part, file: str) -> bool:
        """Each step of the way from the test to the file. In a folder of its own, any file may be meant."""
        steps, (folder, _, name) = self._steps(part.text), file.rpartition("/")
        if name not in steps and folder.rpartition("/")[2] not in steps:
            return False
        way = [step for step in folder.split("/") if step and step not in part.file.split("/")]
        is_any = bool(way) and (file_names.names_expectation(file) or f".{name.partition('.')[2]}" in steps)
        return steps.issuperset(way) and (name in steps or is_any)

    def _is_own_data(self, file: str, tests: Collection[str], *, is_seen: bool) -> bool:
        """Whether source names the file or, where no run has told, its folder or all its neighbours."""
        path = PurePosixPath(file)
        for source in (at for at in self.code if at not in tests):
            is_beside = PurePosixPath(source).parent == path.parent
            names = set() if is_seen else {path.stem, path.suffix if is_beside else path.parent.name} - {""}
            if _says(self._text(source), [path.name, *names]):
                text = self._parts(source)[0].text
                if path.name in text or names & self._steps(text):
                    return True
        return False


def _is_test(part: _Part, tests: Collection[str]) -> bool:
    return part.is_inline_test or part.file in tests


def _says(text: str, names: Iterable[str]) -> bool:
    return any(name in text for name in names)


def _path_steps(text: str) -> set[str]:
    """The pieces of its strings, as those of a path: cut at slashes and at what is filled in."""
    return {step for _, *found in _LITERAL.findall(text) for step in _STEP.split("".join(found)) if step}
