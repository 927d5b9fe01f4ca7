"""Projects that reach outside their folder, each installed by its real tool and mended by a bare `fix`."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from functools import partial
from itertools import product

import machines
import pytest
from needs import NODE_MODULES, require
from projects import PLAIN_PYTHON, Project
from scripted import analysis, change, conclusion

pytestmark = pytest.mark.matrix


class Home(Project):
    """A home folder whose project is `code/app`. Its bug is to subtract the 1 that its dependency gives."""

    def __init__(self, path):
        super().__init__(path)
        tools = f"{os.environ['PATH']}{os.pathsep}{NODE_MODULES / '.bin'}"
        rustup = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))  # noqa: PTH111
        self.variables = {"HOME": str(path), "PATH": tools, "RUSTUP_HOME": rustup}
        self.variables |= {"YARN_ENABLE_TELEMETRY": "0", "YARN_ENABLE_IMMUTABLE_INSTALLS": "0"}
        self.variables |= {"npm_config_prefix": str(path / "global"), "npm_config_offline": "true"}
        self.variables |= {"XDG_CACHE_HOME": str(path.with_name("cache")), "npm_config_logs_max": "0"}

    def put(self, folder, files):
        self.write({f"code/{folder}/{name}": text for name, text in files.items()})

    def sh(self, command, folder="app"):
        done = subprocess.run(
            command,
            shell=True,
            cwd=self.path / "code" / folder,
            env=os.environ | self.variables,
            capture_output=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def track(self, folder="app", ignored=""):
        self.put(folder, {".gitignore": f"node_modules\ntarget\nbuild\n.venv\n{ignored}"})
        repo = Project(self.path / "code" / folder)
        repo.git("init", "-q")
        repo.commit()

    def work(self):
        files = (file for file in (self.path / "code").rglob("*") if ".debugloop" not in file.parts)
        return {file: file.is_file() and file.read_bytes() for file in files}


def package(name, **fields):
    return {"package.json": json.dumps({"name": name, "version": "1.0.0", **fields})}


def node_library(name, value="1", **fields):
    leaves_mark = 'try { require("fs").writeFileSync(__dirname + "/mark", "") } catch {}'
    return package(name, **fields) | {"index.js": f"{leaves_mark}\nmodule.exports = {value};\n"}


def node_app(home, dependencies, folder="app", **fields):
    require("npm packages")
    test = 'require("node:test")("adds", () => require("assert").equal(require("./index.js").next(1), 2));'
    files = {"index.js": 'const one = require("lib");\nexports.next = (n) =>\n  n - one\n', "a.test.js": test}
    home.put(
        folder, files | package("app", scripts={"test": "node --test"}, dependencies=dependencies, **fields)
    )


def archives(home):
    """As from a registry: lib, which needs core."""
    needs = {"core": f"file:{home.path}/core.tgz"}
    for name, files in {
        "core": node_library("core"),
        "lib": node_library("lib", 'require("core")', dependencies=needs),
    }.items():
        home.write({f"{name}/{file}": text for file, text in files.items()})
        with tarfile.open(home.path / f"{name}.tgz", "w:gz") as archive:
            archive.add(home.path / name, "package")
    return {"lib": f"file:{home.path}/lib.tgz"}


def yarn_global_cache(home):
    node_app(home, archives(home))
    home.sh("yarn")
    home.track(ignored=".pnp.*\n.yarn")


def yarn_zero_installs(home):
    node_app(home, archives(home))
    home.put("app", {".yarnrc.yml": "enableGlobalCache: false\n"})
    home.sh("yarn")
    home.track()


def yarn_workspace(home, tracked="."):
    node_app(home, {"lib": "workspace:*"})
    core = archives(home)["lib"].replace("lib.tgz", "core.tgz")
    home.put("lib", node_library("lib", 'require("core")', dependencies={"core": core}))
    home.put(".", package("all", workspaces=["*"]))
    home.sh("yarn", ".")
    home.track(tracked, ".pnp.*\n.yarn")


def yarn_workspace_above(home):
    yarn_workspace(home, "app")


def node_chain(home, protocol, install):
    node_app(home, {"lib": f"{protocol}:../lib"})
    home.put("lib", node_library("lib", 'require("core")', dependencies={"core": f"{protocol}:../deep/core"}))
    home.put("deep/core", node_library("core"))
    for folder in ("lib", "app"):
        home.sh(install, folder)
    home.track()


def yarn_portal(home):
    node_chain(home, "portal", "yarn")


def npm_file(home):
    node_chain(home, "file", "npm install --no-audit")


def pnpm_link(home):
    node_chain(home, "link", "pnpm install")


def pnpm_file(home):
    node_chain(home, "file", "pnpm install")


def npm_link_into_a_workspace(home):
    node_app(home, {})
    home.put("kit", package("kit", workspaces=["lib", "core"]))
    home.put("kit/lib", node_library("lib", 'require("core")'))
    home.put("kit/core", node_library("core"))
    home.sh("npm install --no-audit && cd lib && npm link", "kit")
    home.sh("npm link lib --no-audit")
    home.track("kit")
    home.track()


def npm_dependency_that_needs_the_project(home):
    node_app(home, {"lib": "file:../lib"})
    home.put(
        "lib",
        node_library("lib", dependencies={"app": "file:../app"})
        | {"app.js": 'module.exports = require("app");'},
    )
    home.put("app", {"a.test.js": home.read("code/app/a.test.js").replace("./index.js", "lib/app.js")})
    for folder in ("lib", "app"):
        home.sh("npm install --no-audit", folder)
    home.track()


def npm_workspace_above_and_no_git(home):
    node_app(home, {"lib": "*"})
    home.put("lib", node_library("lib"))
    home.put(".", package("all", workspaces=["app", "lib"]))
    home.sh("npm install --no-audit", ".")


def npm_example_within_its_library(home):
    node_app(home, {"lib": "file:.."})
    home.put(".", node_library("lib"))
    home.sh("npm install --no-audit")


def crate(name, rest="", source="pub const ONE: i32 = 1;"):
    rest = rest or 'edition = "2021"'
    manifest = f'[package]\nname = "{name}"\nversion = "0.1.0"\n{rest}\n'
    return {"Cargo.toml": manifest, "src/lib.rs": source}


def cargo_app(home, rest):
    require("cargo")
    source = "use lib::ONE as one;\npub fn next(n: i32) -> i32 {\n  n - one\n}\n"
    home.put(
        "app",
        crate("app", rest, source) | {"tests/a.rs": "#[test]\nfn adds() { assert_eq!(app::next(1), 2) }"},
    )
    home.put("lib", {"build.rs": 'fn main() { let _ = std::fs::write("mark", ""); }'})


def cargo_chain(home):
    cargo_app(home, 'edition = "2021"\n[dependencies]\nlib = { path = "../lib" }')
    home.put(
        "lib",
        crate("lib", 'edition = "2021"\n[dependencies]\nbase.path = "../../base"', "pub use base::ONE;"),
    )
    home.put("../base", crate("base"))
    home.track()


def cargo_patch(home):
    cargo_app(home, 'edition = "2021"\n[dependencies]\nlib = "0.1"')
    home.put(
        "app", {".cargo/config.toml": '[patch.crates-io]\nlib = { path = "../lib" }\n[net]\noffline = true'}
    )
    home.put("lib", crate("lib"))
    home.track(ignored=".cargo")


def cargo_absolute(home):
    cargo_app(home, f'edition = "2021"\n[dependencies]\nlib = {{ path = "{home.path}/code/lib" }}')
    home.put("lib", crate("lib"))
    home.track()


def cargo_workspace_above(home):
    cargo_app(home, "edition.workspace = true\n[dependencies]\nlib.workspace = true")
    home.put("lib", crate("lib", "edition.workspace = true"))
    home.put("tools/other", crate("other"))
    root = (
        '[workspace]\nmembers = ["app", "tools/*"]\npackage.edition = "2021"\ndependencies.lib.path = "lib"'
    )
    home.put(".", {"Cargo.toml": root})


def cargo_member_of_another_workspace(home):
    cargo_app(home, 'edition = "2021"\n[dependencies]\nlib = { path = "../kit/lib" }')
    home.put("kit/lib", crate("lib", "edition.workspace = true"))
    home.put("kit", {"Cargo.toml": '[workspace]\nmembers = ["lib"]\npackage.edition = "2021"'})
    home.track()


def go_app(home, rest="", folder="app"):
    require("go")
    source = 'package app\n\nimport "x.invalid/lib"\n\nconst one = lib.One\n\n'
    source += "func Next(n int) int {\n\treturn 0 +\n  n - one\n}\n"
    test = 'package app\n\nimport "testing"\n\nfunc TestAdds(t *testing.T) { if Next(1) != 2 { t.Fail() } }'
    home.put(
        folder, {"go.mod": f"module x.invalid/app\n\ngo 1.19\n{rest}\n", "app.go": source, "a_test.go": test}
    )
    home.put(
        "lib", {"go.mod": "module x.invalid/lib\n\ngo 1.19\n", "lib.go": "package lib\n\nconst One = 1\n"}
    )


def go_replace_from_a_subfolder(home):
    go_app(home, "require x.invalid/lib v0.0.0\nreplace x.invalid/lib => ../../lib", "repo/app")
    home.track("repo")
    return "repo/app"


def go_absolute(home):
    go_app(home, f"require x.invalid/lib v0.0.0\nreplace x.invalid/lib => {home.path}/code/lib")


def go_work_that_git_ignores(home):
    go_app(home)
    home.sh("go work init . ../lib")
    home.track(ignored="go.work")


def go_work_above(home):
    go_app(home)
    home.sh("go work init app lib", ".")
    home.track()


def python_editable_sibling(home):
    source = "from lib import one\n\n\ndef following(n):\n return (\n  n - one\n )\n"
    home.put(
        "app", {"app.py": source, "test_a.py": "import app\ndef test_adds(): assert app.following(1) == 2"}
    )
    home.put("lib", {"pyproject.toml": '[project]\nname = "lib"\nversion = "1"', "src/lib.py": "one = 1"})
    shutil.copytree(PLAIN_PYTHON.parents[1], home.path / "code/app/.venv", symlinks=True)
    (home.path / "code/app/.venv/bin/pytest").unlink()
    home.sh(f"{sys.executable} -m pip install --no-index --no-build-isolation --prefix .venv -e ../lib")
    home.track()


def cmake_subdirectory(home):
    require("cmake")
    lists = """cmake_minimum_required(VERSION 3.21)
project(app C)
enable_testing()
add_subdirectory(${CMAKE_CURRENT_SOURCE_DIR}/../lib lib)
add_executable(adds tests/adds.c app.c)
target_link_libraries(adds lib)
add_test(NAME adds COMMAND adds)
"""
    source, test = (
        "extern int one;\nint next(int n) {\n return\n  n - one\n ;\n}\n",
        "int next(int);\nint main(void) { return next(1) != 2; }\n",
    )
    home.put("app", {"CMakeLists.txt": lists, "app.c": source, "tests/adds.c": test})
    home.put("lib", {"CMakeLists.txt": "add_library(lib lib.c)\n", "lib.c": "int one = 1;\n"})
    home.track()


LAYOUTS = [
    *(yarn_global_cache, yarn_zero_installs, yarn_workspace, yarn_workspace_above, yarn_portal),
    *(npm_file, npm_link_into_a_workspace, npm_dependency_that_needs_the_project, pnpm_link, pnpm_file),
    *(npm_workspace_above_and_no_git, npm_example_within_its_library),
    *(cargo_chain, cargo_patch, cargo_absolute, cargo_workspace_above, cargo_member_of_another_workspace),
    *(go_replace_from_a_subfolder, go_absolute, go_work_that_git_ignores, go_work_above),
    *(python_editable_sibling, cmake_subdirectory),
]
ONE_OF_EACH_TOOL = [
    *(yarn_global_cache, npm_link_into_a_workspace, cargo_workspace_above, go_work_above),
    *(python_editable_sibling, cmake_subdirectory),
]
# With no sandbox, only the copy keeps a test from the user's files.
CASES = [*product(LAYOUTS, ["none"]), *product(ONE_OF_EACH_TOOL, ["namespaces", "Landlock"])]


def run_fix(home, app, sandbox, monkeypatch):
    require(*{sandbox} - {"none"})
    monkeypatch.setenv("PATH", (variables := dict(home.variables)).pop("PATH"))
    before = partial(machines.become, "docker") if sandbox == "Landlock" else None
    flags = ["--no-sandbox"] * (sandbox == "none")
    return Project(app).run("fix", "--json", *flags, before=before, **variables)


@pytest.mark.parametrize(("layout", "sandbox"), CASES)
def test_it_is_mended_and_nothing_of_the_users_is_written(tmp_path, server, monkeypatch, layout, sandbox):
    home = Home(tmp_path / "home")
    app = home.path / "code" / (layout(home) or "app")
    names = ("index.js", "src/lib.rs", "app.go", "app.py", "app.c")
    (source,) = [name for name in names if (app / name).exists()]
    server.script(analysis(), change(source, "  n - one", "  n + one"), conclusion())
    before = home.work()
    done = run_fix(home, app, sandbox, monkeypatch)
    assert (done.status, done.json["outcome"]) == (0, "resolved"), done.text
    assert [target for target in done.session["run"]["trees"]["start"]["targets"] if "adds" in target.lower()]
    assert home.work() == before


@pytest.mark.parametrize(
    ("layout", "lost"),
    [
        (yarn_global_cache, ".yarn/berry/cache"),
        (yarn_portal, "code/lib"),
        (npm_file, "code/deep"),
        (cargo_chain, "base"),
        (cargo_patch, "code/lib"),
        (cargo_workspace_above, "code/Cargo.toml"),
        (go_replace_from_a_subfolder, "code/lib"),
        (go_work_above, "code/lib"),
        (python_editable_sibling, "code/lib"),
        (cmake_subdirectory, "code/lib"),
    ],
)
def test_a_dependency_that_is_gone_is_not_blamed_on_the_code(tmp_path, server, monkeypatch, layout, lost):
    home = Home(tmp_path / "home")
    app = home.path / "code" / (layout(home) or "app")
    (home.path / lost).rename(tmp_path / "lost")
    done = run_fix(home, app, "namespaces", monkeypatch)
    assert (done.status, server.requests) == (3, []), done.text
