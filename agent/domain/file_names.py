"""What a file's name says of it, by the conventions of any common language."""

import re
from fnmatch import translate
from typing import Literal

Ecosystem = Literal["python", "node", "go", "rust"]


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns.split())))


_TEST_FOLDERS = _any_of(
    """test tests __tests__ __mocks__ __fixtures__ __snapshots__ testdata test_data test-data test-utils
    testsuite test_suite unittest unittests
    *_tests *-tests *.tests *.unittests e2e cypress androidtest testfixtures"""
)
_TEST_NAMES = _any_of(
    """test_* test-*.* *_test.* *-test.* *_tests.* *_unittest.* test.* tests.* conftest.py *.test.*
    *.test-d.ts *.spec.[cm][jt]s *.spec.[jt]s *.spec.[jt]sx *.cy.[jt]s *_spec.rb *_spec.lua spec_helper.rb
    *.feature *.bats *.robot *.doctest *.snap *.snap.new *.ambr *.golden *.approved.* *.verified.*
    *.expected *.t.cpp tst_*.cpp *_spec.cpp"""
)
_TEST_CLASSES = re.compile(
    r"(Test[A-Z_]\w*|\w*(Tests?|TestCase|[a-z]IT))\.(java|kt|scala|groovy|cs|fs|php|swift|m|c|cc|cpp|cxx)"
    r"|\w+Spec\.(scala|groovy|hs)"
)
# Ordinary packages have these names too, so only their files in other languages count.
_DATA_FOLDERS = frozenset({"spec", "specs", "snapshots", "golden", "goldens", "fixtures", "cassettes"})
_MODULES = _any_of("*.py")
DOUBTFUL_FOLDERS = _DATA_FOLDERS | {"test", "testing"}
_JVM_TESTS = re.compile(r"(?:^|/)src/test/(?:java|kotlin|scala|groovy|resources)/")

# These only count for a file that nothing but tests uses.
_SUPPORT = re.compile(
    r"(?:^|/)_*(?:(?:testing|mocks|fakes|fixtures)/|(?:test(?:ing)?|spec)[-_]?"
    r"(?:util|utilitie|helper|support|lib|kit|tool|common|harness|double|fixture|setup)s?[/.])",
    re.IGNORECASE,
)
_EXPECTATION = re.compile(
    r"(?<![a-z])(?:expect(?:ed|ations?)?|want(?:ed)?|gold(?:en)?|snapshots?|baselines?|answers|cases|samples)(?![a-z])"
)
_OUTPUT_NAMES = _any_of(
    "*.txt *.out *.output *.stdout *.stderr *.log *.json *.jsonl *.csv *.tsv *.xml *.diff"
)
_PACKAGE_ENTRIES = _any_of("__init__.py index.* mod.rs lib.rs")
_TEST_MARK = re.compile(r"^(?:[tT]ests?[-_]|Test(?=[A-Z]))|(?:[-_](?:tests?|spec)|Tests?)$")

_SHARED_SETUP = frozenset({"conftest.py"})

_MANIFESTS: dict[Ecosystem, re.Pattern[str]] = {
    "python": _any_of(
        """pyproject.toml setup.py setup.cfg pipfile pipfile.lock poetry.lock uv.lock pdm.lock pylock*.toml
        requirements*.txt requirements*.in *[-_.]requirements.txt *[-_.]requirements.in constraints*.txt
        constraints*.in *[-_.]constraints.txt"""
    ),
    "node": _any_of("package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml"),
    "go": _any_of("go.mod"),
    "rust": _any_of("cargo.toml cargo.lock"),
}
_VENDORED = re.compile(
    r"(?:^|/)(?:_?vendor(?:ed)?|(?:third|3rd)[-_]?party|_?extern|node_modules|bower_components|\.yarn"
    r"|(?:site|dist)-packages)(?=/)",
    re.IGNORECASE,
)
_PACKAGE_PATCH = re.compile(r"[+@]\d.*\.patch$")
_JVM_PACKAGES = re.compile(r"(?:^|/)src/main/(?:java|kotlin|scala|groovy)/")

_CONFIG_FOLDERS = _any_of(
    """.github .gitlab .circleci .ci .buildkite .azure-pipelines .woodpecker .husky .githooks .cargo .mvn
    buildsrc .config .devcontainer .debugloop .yarn site-packages node_modules"""
)
_CONFIG_NAMES = _any_of(
    """pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml
    noxfile.py toxfile.py hatch.toml hatch_build.py uv.toml poetry.toml pdm.toml pixi.toml .coveragerc
    runtests.* run_tests.* run-tests.* manifest.in environment.yml environment.yaml .python-version
    pip.conf pip.ini overrides.txt pnpm-workspace.yaml .pnpmfile.* .yarnrc* .pnp.* rust-toolchain*
    debugloop.toml agents.md claude.md
    makefile gnumakefile makefile.* *.mk justfile taskfile.y*ml cmakelists.txt
    *.cmake meson.build build.bazel *.bzl dockerfile dockerfile.* *compose.y*ml jenkinsfile .gitlab-ci.yml
    .travis.yml azure-pipelines.yml bitbucket-pipelines.yml appveyor.yml .appveyor.yml .drone.yml
    .pre-commit-config.yaml .gitignore .gitattributes .gitmodules deno.json*
    bunfig.toml .babelrc* .mocharc* .nycrc* .swcrc jest.config.* jest.setup.* vitest.config.* vitest.setup.*
    vitest.workspace.* vite.config.* babel.config.* karma.conf.* playwright.config.* cypress.config.*
    ava.config.* setuptests.* go.work build.rs pom.xml *.gradle *.gradle.kts
    gradle.properties gradlew mvnw build.sbt testng.xml gemfile rakefile .rspec composer.json phpunit.xml*
    *.csproj *.sln *.runsettings mix.exs *.cmake.in cmakepresets.json cmakeuserpresets.json configure.ac
    conanfile.* vcpkg.json meson_options.txt meson.options nextest.toml .bunfig.toml gradlew.bat mvnw.cmd
    gradle-wrapper.* *.versions.toml junit-platform.properties org.junit.* org.testng.*"""
)
_CHECKER_SETTINGS = _any_of(
    """.flake8 ruff.toml .ruff.toml mypy.ini .mypy.ini *pylintrc pylintrc.toml .pylintrc.toml
    pyrightconfig*.json ty.toml pyrefly.toml .pyre_configuration* pytype.cfg .isort.cfg .pycodestyle .pep8
    .pydocstyle* .style.yapf .bandit .bandit.y*ml bandit.y*ml .black .darglint .importlinter .prospector.y*ml
    .codespell* codespell*.txt typos.toml .typos.toml _typos.toml cspell.json cspell.config.* .cspell*
    .eslintrc* eslint.config.* eslint-suppressions.json .oxlintrc* oxlint.config.* biome.json* .biome.json*
    rome.json .prettierrc* prettier.config.* .stylelintrc* stylelint.config.* tslint.json .jshintrc
    .flowconfig .xo-config* xo.config.* dprint.json* .dprint.json* knip.json* knip.config.* [jt]sconfig*.json
    .golangci.* staticcheck.conf revive.toml .revive.toml clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml
    deny.toml *checkstyle*.xml suppressions.xml *-suppressions.xml pmd*.xml *ruleset.xml spotbugs*.xml
    findbugs*.xml detekt*.y*ml detekt-baseline.xml lint-baseline.xml *.ruleset .globalconfig *.globalconfig
    stylecop.json globalsuppressions.cs directory.build.props .rubocop*.yml .swiftlint.yml phpstan*.neon*
    psalm*.xml phpcs.xml* .clang-tidy .clang-format .shellcheckrc .yamllint* .markdownlint* .hadolint.y*ml
    .sqlfluff .vale.ini .semgrep.y*ml .editorconfig .ignore .eslintignore .prettierignore .stylelintignore
    .jshintignore .semgrepignore .yapfignore .sqlfluffignore mypy-baseline.txt .mypy-baseline*
    sonar-project.properties"""
)
_CHECKER_FOLDERS = frozenset({".basedpyright", ".semgrep"})
_GENERATED_NAMES = _any_of(
    """*_pb2.py *_pb2.pyi *_pb2_grpc.py *.pb.go *.pb.*.go *_pb.[jt]s *_pb.d.ts *.pb.cc *.pb.h zz_generated*
    *.generated.* *_generated.go *_generated.rs *_generated.py *_generated.[jt]s
    *.gen.go *.gen.[jt]s *.g.cs *.g.dart *.freezed.dart *.designer.cs *.min.js *.min.css"""
)
_LOCK_NAMES = _any_of(
    """*.lock *-lock.json *-lock.yaml *.lock.json *.lockfile npm-shrinkwrap.json pylock*.toml go.sum
    go.work.sum"""
)
_BY_PRODUCTS = _any_of(
    "*.log *.db *.sqlite *.sqlite3 *-journal *-wal *-shm *.bak *.orig *.rej *~ *.pyc .coverage"
)
_BUILT = re.compile(
    r"""(?:^|/)(?:node_modules|vendor|\.yarn|[^/]+\.(?:egg|dist)-info)(?:/|$)
      | (?:^|/)_?(?:dist|build|out|lib|target|bin|obj)/(?:.*\.(?:py|[cm]?js|d\.ts)|(?:.*/)?[\w-]+)$
      | \.(?:so[\d.]*|dll|node|wasm|class|jar|mo)$ | (?:^|/)(?:_*version_*\.py|\.pnp\.[\w.]+)$""",
    re.VERBOSE,
)
_GENERATED_FOLDERS = frozenset({"generated", "__generated__", "generated-sources"})
_COMPILED = re.compile(
    r"(?P<package>(?:.*/)?)(?P<out>dist|build|lib|out)/(?:cjs/|esm/|src/)?(?P<stem>.+?)\.(?:[cm]?js|d\.ts)"
)
_MIGRATION = re.compile(
    r"""(?:^|/)(?:
        (?:\w*migrations?|migrate|drizzle|db/changelog|alembic/versions)/(?:[\w.-]+/)?
          (?:[mv]?\d[^/]*\.\w+|[^/]+\.sql)
      | v\d[\d._]*__[^/]+\.(?:sql|java|kt) | \d[^/]*\.(?:up|down)\.sql
    )$""",
    re.VERBOSE,
)
_START_UP_NAMES = _any_of(
    "sitecustomize sitecustomize.* usercustomize usercustomize.* *.pth *.egg-link *.dist-info *.egg-info"
)
SECRET_PATTERNS = """.env .env.* .env-* *.env .envrc .flaskenv .netrc .npmrc .pypirc .pgpass .htpasswd
    .git-credentials *.pem *.key *.p12 *.pfx *.jks *.keystore *.tfvars *.tfstate id_rsa* id_dsa*
    id_ecdsa* id_ed25519* credentials credentials.json secrets.json secrets.y*ml secrets.toml .secrets*
    .ssh .aws .gnupg"""
_SECRET_NAMES = _any_of(SECRET_PATTERNS)


def is_test_file(path: str) -> bool:
    """Whether the path is, by the conventions of any common language, a test or what one expects."""
    *folders, name = path.lower().replace("\\", "/").split("/")
    return bool(
        _TEST_NAMES.match(name)
        or _TEST_CLASSES.fullmatch(path.rpartition("/")[2])
        or any(map(_TEST_FOLDERS.match, folders))
        or folders[:1] == ["testing"]
        or (not _MODULES.match(name) and not _DATA_FOLDERS.isdisjoint(folders))
        or ("snapshots" in folders and name.startswith("snap_"))
    )


def doubtful_place(path: str) -> str:
    """The folder that alone makes it a test file, if source may have a folder of that name too."""
    parts = path.split("/")
    rest = "/".join(part for part in parts if part not in DOUBTFUL_FOLDERS)
    if not is_test_file(path) or is_test_file(rest) or is_configuration(path) or _JVM_TESTS.search(path):
        return ""
    return "/".join(parts[: next((at + 1 for at, part in enumerate(parts) if part in DOUBTFUL_FOLDERS), 0)])


def support_place(path: str) -> str:
    """The start of the path, up to the end of a name that is given to the helpers of tests; or nothing."""
    found = _SUPPORT.search(path)
    return path[: found.end() - 1] if found else ""


def names_expectation(path: str) -> bool:
    return bool(_EXPECTATION.search(path.lower()))


def may_be_output(path: str) -> bool:
    """Whether it is of a kind that programs print, and lies outside what a JVM build ships."""
    return bool(_OUTPUT_NAMES.match(path.lower())) and "/src/main/" not in f"/{path}"


def is_package_entry(path: str) -> bool:
    return bool(_PACKAGE_ENTRIES.match(path.rpartition("/")[2]))


def module_name(path: str) -> str:
    """What an import calls the file. A package's entry goes by its folder."""
    *folders, name = path.split("/")
    named = [folder for folder in folders if folder not in ("src", "lib")] if is_package_entry(path) else []
    return named[-1] if named else name.partition(".")[0]


def subject_of(path: str) -> str:
    """The same for a module and for a test file that is named after it."""
    name = module_name(path)
    return re.sub(r"[\W_]", "", _TEST_MARK.sub("", name, count=1) if is_test_file(path) else name).lower()


def is_shared_setup(path: str) -> bool:
    """Whether a runner loads the file before any test, so that an error in it stops them all."""
    return path.rpartition("/")[2] in _SHARED_SETUP


def is_configuration(path: str) -> bool:
    """Whether the file decides how tests are built, chosen or started."""
    *folders, name = parts = path.lower().split("/")
    return bool(
        _CONFIG_NAMES.match(name)
        or is_checker_settings(path)
        or any(map(_CONFIG_FOLDERS.match, folders))
        or any(map(_START_UP_NAMES.match, parts))
        or ecosystem_of(path)
        or is_lock_file(path)
        or ("patches" in folders and _PACKAGE_PATCH.search(name))
    )


def ecosystem_of(path: str) -> Ecosystem | None:
    """Whose packages the file lists, if it is a manifest or a lock file that we can read."""
    *folders, name = path.lower().split("/")
    if "requirements" in folders and name.endswith((".txt", ".in")):
        return "python"
    return next((ecosystem for ecosystem, names in _MANIFESTS.items() if names.match(name)), None)


def holds_only_versions(path: str) -> bool:
    return is_lock_file(path) or bool(ecosystem_of(path) and path.endswith((".txt", ".in")))


def vendor_folder(path: str) -> str:
    """The start of the path, up to a folder that is named for other people's code; or nothing."""
    found = _VENDORED.search(path)
    return path[: found.end()] if found and not _JVM_PACKAGES.search(path, 0, found.start() + 1) else ""


def is_checker_settings(path: str) -> bool:
    """Whether the file decides what a linter, formatter or type checker objects to."""
    *folders, name = path.lower().split("/")
    return bool(_CHECKER_SETTINGS.match(name)) or not _CHECKER_FOLDERS.isdisjoint(folders)


def is_generated(path: str) -> bool:
    *folders, name = path.lower().split("/")
    return bool(_GENERATED_NAMES.match(name)) or not _GENERATED_FOLDERS.isdisjoint(folders)


def is_built(path: str) -> bool:
    """Whether a file that git ignores is installed or built code, without which the project may not start."""
    return bool(_BUILT.search(path)) or is_generated(path)


def is_by_product(path: str) -> bool:
    """Whether it is a log, a database or a backup, as programs leave them lying."""
    return bool(_BY_PRODUCTS.match(path.lower().rpartition("/")[2]))


def compiled_from(path: str) -> list[str]:
    """The sources that a script would be built from, if there were any: src/a.ts for dist/a.js."""
    if not (found := _COMPILED.fullmatch(path)):
        return []
    kinds = ["ts", "tsx", "mts", "cts", *(["js", "jsx", "mjs"] if found["out"] == "dist" else [])]
    return [f"{found['package']}src/{found['stem']}.{kind}" for kind in kinds]


def is_lock_file(path: str) -> bool:
    return bool(_LOCK_NAMES.match(path.lower().rpartition("/")[2]))


def is_migration(path: str) -> bool:
    """Whether it is named as a step in a database's history. Flyway runs an `R__` file anew if it changes."""
    return bool(_MIGRATION.search(path.lower())) and not path.rpartition("/")[2].startswith("R__")


def is_secret_file(path: str) -> bool:
    *folders, name = path.lower().split("/")
    return bool(_SECRET_NAMES.match(name) or not {".ssh", ".aws", ".gnupg"}.isdisjoint(folders))
