"""A suite: the bugs on which variants are compared."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from os.path import expanduser
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ..domain.text import printable
from ..errors import UsageError
from ..host.files import MEGABYTE, read_toml, refuse_newer, validated
from ..host.git import top_of
from ..host.settings import CONFIGS
from ..languages.registry import language_of
from ..llm.prompts import is_of_a_variant
from ..workspace.listing import FileList, list_files, outside_tool_folders
from ..workspace.tree import digest_of

FORMAT_VERSION = 1
SHIPPED = CONFIGS / "suites"
SUITE_LIMIT = 16 * MEGABYTE
CASE_LIMIT = 10_000
OWN_FILES = ("eval.json", "report.html", "results.csv", "results.jsonl", ".lock")
"""Those of an evaluation."""
_WRITTEN = re.compile(r"(?:>|\btee(?: -a)?) *\{suite\}\S*|\{suite\}\S*cache\S*")
_NAMED = re.compile(r"\{suite\}/+((?!\S*\*\*)\.*[\w*-][\w.*/-]*|\.\./[\w.*/-]+)")


class Case(BaseModel):
    """One `[[case]]`, as it is written."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    id: str = Field(min_length=1, max_length=200)
    repo: str = ""
    rev: str = ""
    tests_from: str = ""
    setup: str = ""
    worker_setup: str = ""
    test_cmd: str = ""
    tests: list[str] = []
    bug: str = ""
    check: str = ""
    group: str = ""

    @model_validator(mode="after")
    def _one_source(self) -> "Case":
        if bool(self.repo) == bool(self.setup):
            raise ValueError("give either a repo or a setup command that builds one")
        if self.bug and (self.tests or not self.check):
            raise ValueError("a case with a bug report names no tests, and needs a check to judge its fix")
        if self.rev and not self.repo:
            raise ValueError("rev needs a repo")
        if self.tests_from and not self.rev:
            raise ValueError("tests_from needs a rev")
        if "\0" in "".join([self.repo, self.rev, self.tests_from, self.setup, self.test_cmd, self.check]):
            raise ValueError("a path or command holds a null character")
        if "\N{NO-BREAK SPACE}" in self.setup + self.worker_setup + self.test_cmd + self.check:
            raise ValueError("a command holds a no-break space, at which a shell does not split: retype it")
        return self

    def as_toml(self, comment: str = "") -> str:
        lines = [f"# {line}" for line in printable(comment).splitlines()] + ["[[case]]"]
        for key, value in self.model_dump(exclude_defaults=True).items():
            # JSON's strings and arrays are TOML's too, once DEL is escaped.
            lines.append(f"{key} = {json.dumps(value, ensure_ascii=False)}".replace("\x7f", "\\u007f"))
        return "\n".join(lines) + "\n"


class _Document(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format_version: int = FORMAT_VERSION
    case: list[Case] = Field(default=[], max_length=CASE_LIMIT)


@dataclass(frozen=True)
class Suite:
    name: str
    folder: Path
    cases: list[Case]
    file: Path | None = None

    @classmethod
    def load(cls, name_or_path: str | Path) -> "Suite":
        """A TOML file, a folder that holds a suite.toml, or the name of a shipped suite."""
        file = _find(Path(expanduser(name_or_path)))  # noqa: PTH111  (Path's raises.)
        document = read_toml(file, SUITE_LIMIT)
        refuse_newer(document, file, FORMAT_VERSION)
        cases = validated(_Document, document, file, "suite").case
        if not cases:
            raise UsageError(f"{file} holds no [[case]]")
        [(commonest, count)] = Counter(case.id for case in cases).most_common(1)
        if count > 1:
            raise UsageError(f"{file}: {count} cases have the id {commonest!r}")
        suite = cls(
            file.parent.name if file.stem == "suite" else file.stem, file.parent, cases, file.resolve()
        )
        for case in cases:
            if case.repo and not suite.repo_of(case).is_dir():
                raise UsageError(f"{file}: the repo of case {case.id!r} is no folder: {suite.repo_of(case)}")
        return suite

    def repo_of(self, case: Case) -> Path:
        return (self.folder / expanduser(case.repo.replace("\\", "/"))).resolve()  # noqa: PTH111

    def digest_of(self, case: Case) -> str:
        """Of the working tree that the case is copied from, and the suite's files that its commands name."""
        commands = _WRITTEN.sub("", " ".join([case.setup, case.test_cmd, case.check]))
        paths = {path for name in _NAMED.findall(commands) for path in self.folder.glob(name.strip("/"))}
        if case.repo and not case.rev:
            paths.add(top_of(self.repo_of(case)))
        digests = [(name, digest_of(path / name)) for path in sorted(paths) for name in self._inputs_in(path)]
        return hashlib.sha256(json.dumps(digests).encode()).hexdigest()[:16]

    def _inputs_in(self, path: Path) -> Iterator[str]:
        """Suites, variants, reports and what our command prints may be kept in a project, and change."""
        listing = list_files(path) if path.is_dir() else FileList({""})
        for name in sorted(outside_tool_folders(path, listing.tracked | listing.untracked)):
            file, is_new = path / name, name in listing.untracked
            is_loose = listing.tracked and "/" not in name and not language_of(name).suffixes
            is_output = is_new and (is_loose or file.name in OWN_FILES or file.suffix == ".log")
            if not (name and (is_output or file == self.file or is_of_a_variant(file.name))):
                yield name

    def only(self, ids: list[str]) -> "Suite":
        """Just the cases with these ids; all of them if there are none."""
        if unknown := set(ids) - {case.id for case in self.cases}:
            raise UsageError(f"suite {self.name} has no case {min(unknown)!r}")
        return replace(self, cases=[case for case in self.cases if not ids or case.id in ids])


def _find(path: Path) -> Path:
    for file in (path, path / "suite.toml", SHIPPED / path / "suite.toml"):
        if file.is_file():
            return file.absolute()
    shipped = ", ".join(sorted(file.parent.name for file in SHIPPED.glob("*/suite.toml")))
    raise UsageError(f"no suite at {path}: give a TOML file, or one of the shipped suites: {shipped}")
