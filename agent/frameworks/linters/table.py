"""The formatters and linters that we can run ourselves: how each is known, started and read."""

import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from . import diagnostics
from .diagnostics import Diagnostic

Kind = Literal["format", "lint"]

_PYTHON = (".py", ".pyi")
_SCRIPTS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte", ".astro")
_FOR_BIOME = (*_SCRIPTS, ".json", ".jsonc", ".css", ".graphql")
_RUFF_SETTINGS = ("ruff.toml", ".ruff.toml", "pyproject.toml[tool.ruff]")
_BIOME_SETTINGS = ("biome.json", "biome.jsonc", ".biome.json", ".biome.jsonc")
_BIOME_FILES = "--no-errors-on-unmatched --files-ignore-unknown=true --colors=off"


@dataclass(frozen=True, eq=False)
class Tool:
    name: str
    kind: Kind
    suffixes: tuple[str, ...]
    command: str
    """It rewrites `{files}`, or lists their faults. `{folders}` are theirs, and `{options}` the project's."""
    settings: tuple[str, ...] = ()
    """The files that set it up: a pattern of names, with the section that they must have in brackets."""
    spelt: str = ""
    """A pattern of the words that start it, if there are others than its name."""
    hooks: tuple[str, ...] = ()
    """Its ids in .pre-commit-config.yaml."""
    options: str = ""
    """Those in the project's scripts that we take over. `=` marks one that has a value."""
    excludes: tuple[str, ...] = ()
    """The settings that leave files out, but which it would not heed for a file that it is given by name."""
    includes: str = ""
    """The setting that lists the only files that it is for."""
    ignore_file: str = ""
    """It heeds only the one in the folder that it is started in."""
    yields_to: str = ""
    """Its settings serve another tool too, so they do not count where this rival is set up."""
    read: Callable[[str], list[Diagnostic]] = diagnostics.of_any
    modes: Mapping[str, str] = field(default_factory=dict)
    """The words that say whether it checks or writes, each with what takes its place in a fix."""
    fix: str | None = None
    """With these options, a check makes its safe fixes; None if it has none."""
    layout: str = ""
    """With these too, a linter fixes only spacing and the order of imports."""
    fails_quietly: bool = False
    """As a check it lists files, and still ends well."""

    @property
    def program(self) -> str:
        return self.name.split()[0]

    def words_in(self, words: Sequence[str]) -> range:
        """Which of a command's words start this tool; none if it is not there."""
        for at, word in enumerate(words):
            program = re.sub(r"^\$\{\w+\}|@.*", "", posixpath.basename(word))
            if found := re.match(
                rf"(?:{self.spelt or self.name})(?= |$)", " ".join([program, *words[at + 1 :]])
            ):
                return range(at, at + len(found[0].split()))
        return range(0)


def _dropped(words: str) -> dict[str, str]:
    return dict.fromkeys(words.split(), "")


TOOLS = (
    Tool(
        "isort",
        "format",
        _PYTHON,
        "isort {options} --filter-files {files}",
        settings=(
            ".isort.cfg",
            "pyproject.toml[tool.isort]",
            "setup.cfg[isort]",
            "setup.cfg[tool:isort]",
            "tox.ini[isort]",
        ),
        hooks=("isort",),
        options="--profile= -l= --line-length= --settings-path= --settings-file= --sp=",
        modes=_dropped("-c --check --check-only --diff --df"),
        fix="",
    ),
    Tool(
        "black",
        "format",
        _PYTHON,
        "black {options} {files}",
        settings=("pyproject.toml[tool.black]",),
        hooks=("black", "black-jupyter"),
        options="-l= --line-length= -t= --target-version= --config= --exclude= --extend-exclude= --preview "
        "-S --skip-string-normalization -C --skip-magic-trailing-comma",
        excludes=("exclude", "extend-exclude"),
        modes=_dropped("--check --diff"),
        fix="",
    ),
    Tool(
        "ruff format",
        "format",
        _PYTHON,
        "ruff format {options} --force-exclude {files}",
        settings=_RUFF_SETTINGS,
        hooks=("ruff-format",),
        options="--config= --line-length= --target-version= --exclude= --preview",
        yields_to="black",
        modes=_dropped("--check --diff --exit-non-zero-on-format --exit-non-zero-on-fix"),
        fix="",
    ),
    Tool(
        "prettier",
        "format",
        (*_FOR_BIOME, ".scss", ".less", ".html", ".md", ".mdx", ".yaml", ".yml"),
        "prettier {options} --write --ignore-unknown {files}",
        settings=(
            ".prettierrc*",
            "prettier.config.*",
            ".prettierignore",
            "package.json[prettier]",
            "package.json[devDependencies.prettier]",
        ),
        hooks=("prettier",),
        options="--config= --ignore-path= --print-width= --tab-width= --trailing-comma= --single-quote "
        "--no-semi --use-tabs",
        ignore_file=".prettierignore",
        modes=_dropped("-c --check -l --list-different -w --write"),
        fix="--write",
    ),
    Tool(
        "biome format",
        "format",
        _FOR_BIOME,
        f"biome format {{options}} --write {_BIOME_FILES} {{files}}",
        settings=_BIOME_SETTINGS,
        options="--config-path=",
        modes=_dropped("--write --fix"),
        fix="--write",
    ),
    Tool(
        "gofmt",
        "format",
        (".go",),
        "gofmt {options} -w {files}",
        settings=("go.mod",),
        options="-s",
        modes=_dropped("-l -d -w"),
        fix="-w",
        fails_quietly=True,
    ),
    # Only cargo knows each file's edition. What it does to other files is thrown away.
    Tool(
        "rustfmt",
        "format",
        (".rs",),
        "cargo fmt",
        settings=("Cargo.toml",),
        spelt=r"cargo (?:\+\S+ )?fmt|rustfmt",
        modes=_dropped("--check"),
        fix="",
    ),
    Tool(
        "ruff check",
        "lint",
        _PYTHON,
        "ruff check {options} --no-fix --no-fix-only --force-exclude --output-format=concise {files}",
        settings=_RUFF_SETTINGS,
        hooks=("ruff", "ruff-check"),
        options="--config= --select= --extend-select= --ignore= --line-length= --exclude= --preview",
        read=diagnostics.of_ruff,
        modes=_dropped(
            "--fix --no-fix --fix-only --diff --unsafe-fixes --no-unsafe-fixes --exit-non-zero-on-fix"
        ),
        fix="--fix --no-unsafe-fixes",
        layout="--fixable I001",
    ),
    Tool(
        "flake8",
        "lint",
        (".py",),
        "flake8 {options} --format=default --color=never {files}",
        settings=(".flake8", "setup.cfg[flake8]", "tox.ini[flake8]", "pyproject.toml[tool.flake8]"),
        hooks=("flake8",),
        options="--config= --max-line-length= --select= --ignore= --extend-ignore= --exclude=",
        excludes=("exclude", "extend-exclude"),
        read=diagnostics.of_ruff,
    ),
    Tool(
        "mypy",
        "lint",
        _PYTHON,
        # One from outside the project's environment would not find its packages.
        'mypy --python-executable="$(command -v python || command -v python3)" {options} '
        "--follow-imports=silent --no-pretty --no-color-output {files}",
        settings=("mypy.ini", ".mypy.ini", "pyproject.toml[tool.mypy]", "setup.cfg[mypy]"),
        hooks=("mypy",),
        options="--config-file= --exclude= --strict --ignore-missing-imports --explicit-package-bases",
        excludes=("exclude",),
        includes="files",
        read=diagnostics.of_mypy,
        modes=_dropped("--install-types --non-interactive"),
    ),
    Tool(
        "eslint",
        "lint",
        _SCRIPTS,
        "eslint {options} --format=json {files}",
        settings=("eslint.config.*", ".eslintrc*", "package.json[eslintConfig]"),
        hooks=("eslint",),
        options="-c= --config= --ignore-path= --ignore-pattern= --quiet",
        ignore_file=".eslintignore",
        read=diagnostics.of_eslint,
        modes=_dropped("--fix --fix-dry-run"),
        fix="--fix",
        layout="--fix-type layout",
    ),
    Tool(
        "biome check",
        "lint",
        _FOR_BIOME,
        f"biome check {{options}} --formatter-enabled=false --reporter=github {_BIOME_FILES} {{files}}",
        settings=_BIOME_SETTINGS,
        spelt="biome (?:check|ci|lint)",
        options="--config-path=",
        read=diagnostics.of_annotations,
        modes=_dropped("--write --fix --unsafe --apply --apply-unsafe") | {"ci": "check"},
        fix="--write",
        layout="--linter-enabled=false",
    ),
    Tool("go vet", "lint", (".go",), "go vet {folders}", settings=("go.mod",)),
)
"""A file passes through the formatters in this order."""
