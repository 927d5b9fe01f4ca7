"""The copy is what gets imported, by the project's interpreter, whose own files stay as they were."""

import json
import os
import py_compile
import shutil
import sys
import venv
from pathlib import Path

import pytest
from machines import LANDLOCK, NAMESPACES, under
from projects import PLAIN_PYTHON
from tiny_env import PYTEST, add_script, install, make_virtualenv

from debugloop.agent.errors import UnrunnableTestsError
from debugloop.agent.host.masking import MASK
from debugloop.agent.host.settings import Settings
from debugloop.agent.python_env.interpreter import find_interpreter

# With namespaces an environment is lent to the copy, and otherwise it is cloned.
both_ways = under(NAMESPACES, in_matrix=[LANDLOCK])

SHOP = {
    "pyproject.toml": "[project]\nname = 'shop'",
    "src/shop/__init__.py": "RATE = 1",
    "tests/test_shop.py": """
        import subprocess, sys, shop

        def test_here(): assert shop.RATE == 2

        def test_isolated_child():
            subprocess.run([sys.executable, "-Ic", "import shop; assert shop.RATE == 2"], env={}, check=True)

        def test_console_script(): assert subprocess.check_output(["shop"]) == b"2\\n"
    """,
}
HOOK = """
import sys, importlib.util
class Finder:
    def find_spec(name, path, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "shop" else None
def install():
    sys.meta_path.append(Finder)
"""


def by_path_file(site, project):
    (site / "shop.pth").write_text(f"{project}/src\n")


def by_relative_path_file(site, project):
    (site / "shop.pth").write_text(os.path.relpath(project / "src", site))


def by_import_hook(site, project):
    (site / "__editable___shop_finder.py").write_text(HOOK.format(f"{project}/src/shop/__init__.py"))
    (site / "__editable__.shop.pth").write_text("import __editable___shop_finder as f; f.install()")


def by_links(site, project):
    (project / "build/links/shop").mkdir(parents=True)
    (project / "build/links/shop/__init__.py").symlink_to(project / "src/shop/__init__.py")
    (site / "shop.pth").write_text(f"{project}/build/links\n")


def through_a_link_to_the_project(site, project):
    project.with_name("alias").symlink_to(project)
    (site / "shop.pth").write_text(f"{project.with_name('alias')}/src\n")


def by_copy(site, project):
    shutil.copytree(project / "src/shop", site / "shop")
    (site / "shop-1.dist-info").mkdir()
    (site / "shop-1.dist-info/RECORD").write_text("shop/__init__.py,,\n../../../bin/shop,,\n")
    (site / "shop-1.dist-info/direct_url.json").write_text(
        json.dumps({"url": project.as_uri(), "dir_info": {}})
    )


def make_installation(prefix):
    """A Python that is no virtualenv, as conda makes them: its own program, library and site-packages."""
    library = Path(os.__file__).parent
    site = prefix / "lib" / library.name / "site-packages"
    site.mkdir(parents=True)
    for entry in library.iterdir():
        if entry.name not in ("site-packages", "sitecustomize.py"):
            (site.parent / entry.name).symlink_to(entry)
    for shared in library.parent.glob("libpython*"):
        (prefix / "lib" / shared.name).symlink_to(shared)
    for folder in ("bin", "conda-meta"):
        (prefix / folder).mkdir()
    shutil.copy2(sys.executable, prefix / "bin/python")
    install(site, *PYTEST)
    return site


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file() and file.suffix != ".pyc"}


def assert_edit_is_tested(suite):
    suite.edit("src/shop/__init__.py", "RATE = 2")
    run = suite.run()
    assert (run.having("failed"), len(run.having("passed"))) == ([], 3), run.output


@pytest.mark.parametrize(
    "installer",
    [by_path_file, by_relative_path_file, by_import_hook, by_links, through_a_link_to_the_project, by_copy],
)
@both_ways
def test_the_copy_is_imported_however_the_project_is_installed(rig, project, installer, confined):
    made = project(SHOP, "my café")
    installer(make_virtualenv(made.path / ".venv"), made.path)
    add_script(made.path / ".venv", "shop", "import shop; print(shop.RATE)")
    before = made.snapshot()
    suite = rig(made)

    assert_edit_is_tested(suite)
    assert (suite.runner.command, suite.runner.interpreter) == (
        ".venv/bin/python -m pytest",
        f"{made.path}/.venv/bin/python",
    )
    assert made.snapshot() == before


@pytest.mark.parametrize("installer", [by_path_file, by_import_hook, by_copy])
@both_ways
def test_and_under_a_python_that_is_no_virtualenv(rig, project, tmp_path, installer, confined):
    made, prefix = project(SHOP), tmp_path / "conda"
    installer(make_installation(prefix), made.path)
    add_script(prefix, "shop", "import shop; print(shop.RATE)")
    assert_edit_is_tested(rig(made, python=str(prefix)))


@pytest.mark.parametrize(
    "command",
    [
        "{alias}/../outside/bin/pytest {alias}/tests",
        "'{project}/.venv/bin/python' -I -m pytest --rootdir={project} ../project/tests",
        ". ../outside/bin/activate && cd tests && PYTHONPATH=/nowhere pytest",
    ],
)
@both_ways
def test_a_command_that_names_the_original_runs_in_the_copy(rig, project, tmp_path, command, confined):
    made = project(SHOP)
    by_path_file(make_virtualenv(tmp_path / "outside"), made.path)
    add_script(tmp_path / "outside", "shop", "import shop; print(shop.RATE)")
    (made.path / ".venv").symlink_to(tmp_path / "outside")
    (tmp_path / "alias").symlink_to(made.path)
    assert_edit_is_tested(rig(made, test_cmd=command.format(project=made.path, alias=tmp_path / "alias")))


@both_ways
def test_an_interpreter_chosen_out_of_sight_imports_the_copy(rig, project, tmp_path, confined):
    made = project({**SHOP, "test.sh": f"{tmp_path}/unseen/bin/pytest -k here"})
    by_path_file(make_virtualenv(tmp_path / "unseen"), made.path)
    suite = rig(made, test_cmd="sh test.sh")
    suite.edit("src/shop/__init__.py", "RATE = 2")
    assert suite.run().having("passed") == ["tests/test_shop.py::test_here"]
    assert suite.runner.interpreter == f"{tmp_path}/unseen/bin/python"


@under(LANDLOCK)
def test_importing_the_original_stops_the_run(rig, project, confined):
    made = project(SHOP)
    made.write({"conftest.py": f"import sys; sys.path.insert(0, '{made.path}/src')"})
    with pytest.raises(
        UnrunnableTestsError, match=r"imported .*/src/shop/__init__.py from the project itself"
    ):
        rig(made, test_cmd="pytest -k here").run()


@pytest.mark.parametrize("place", ["project/.venv", "outside"])
@both_ways
def test_a_command_that_syncs_leaves_the_users_virtualenv_alone(
    rig, project, tmp_path, monkeypatch, place, confined
):
    sync = """
        import pathlib, shutil, sysconfig
        site = pathlib.Path(sysconfig.get_path("purelib"))
        (site / "shop.pth").write_text(str(pathlib.Path.cwd()))
        pathlib.Path(sysconfig.get_path("scripts"), "pytest").write_text("reinstalled")
        shutil.rmtree(site / "pygments")
    """
    made, virtualenv = project({"sync.py": sync}), tmp_path / place
    (make_virtualenv(virtualenv) / "shop.pth").write_text("/elsewhere")
    monkeypatch.setenv("VIRTUAL_ENV", str(virtualenv))
    before = contents(virtualenv)

    assert rig(made, test_cmd="python sync.py").run().exit_status == 0
    assert contents(virtualenv) == before


@pytest.mark.parametrize("spelling", ["project/.venv", "alias/.venv", "outside"])
@pytest.mark.parametrize("record", ["shop-1.dist-info/RECORD", "shop-1.egg-info/installed-files.txt"])
@both_ways
def test_uninstalling_by_absolute_paths_spares_the_users_files(
    rig, project, tmp_path, spelling, record, confined
):
    """Poetry records an editable install that way, and deletes what is listed before it installs again."""
    uninstall = f"""
        import csv, pathlib, sysconfig
        site = pathlib.Path(sysconfig.get_path("purelib"))
        for name, *_ in csv.reader((site / {record!r}).read_text().splitlines()):
            (site / name).unlink(missing_ok=True)
        assert not (site / "shop.pth").exists()
    """
    made, virtualenv = project({"uninstall.py": uninstall}), tmp_path / spelling
    (tmp_path / "alias").symlink_to(made.path)
    site, elsewhere = make_virtualenv(virtualenv), tmp_path / "shop.conf"
    (site / record).parent.mkdir()
    for file in (site / "shop.pth", elsewhere):
        file.write_text("/elsewhere")
    add_script(virtualenv, "poetry", "")
    (site / record).write_text(f"{site}/shop.pth,,\n{elsewhere},,\n")
    before = contents(virtualenv)

    run = rig(made, test_cmd="python uninstall.py", python=str(virtualenv.resolve())).run()
    assert run.exit_status == 0, run.output
    assert contents(virtualenv) == before and elsewhere.exists()


@both_ways
def test_scripts_that_name_the_virtualenv_through_a_link_run_in_its_clone(rig, project, tmp_path, confined):
    made = project({"shop.py": ""})
    (tmp_path / "alias").symlink_to(made.path)
    make_virtualenv(tmp_path / "alias/.venv")
    add_script(tmp_path / "alias/.venv", "installer", "import sys; open(sys.prefix + '/new', 'w')")
    suite = rig(made, test_cmd=".venv/bin/installer")
    assert suite.run().exit_status == 0
    assert (suite.workspace.root / ".venv/new").exists() and not (made.path / ".venv/new").exists()


@under(LANDLOCK)
def test_bytecode_is_never_stale_and_dependencies_keep_theirs(rig, project, monkeypatch, confined):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    made = project(
        {"shop.py": "RATE = 0", "test_a.py": "import shop, dependency\ndef test_a(): assert 0, shop.RATE"}
    )
    site = make_virtualenv(made.path / ".venv")
    (site / "dependency.py").write_text("")
    compiled = Path(py_compile.compile(str(site / "dependency.py")))
    suite = rig(made)
    cloned = suite.workspace.root / compiled.relative_to(made.path)
    inode = cloned.stat().st_ino

    for rate in (1, 2, 0):
        suite.edit("shop.py", f"RATE = {rate}")
        assert suite.run().failure_of("test_a.py::test_a").message.startswith(str(rate))
    assert list(suite.workspace.root.glob("__pycache__/shop.*.pyc"))
    assert cloned.stat().st_ino == inode


def test_model_keys_reach_the_tests_only_when_passed_on(rig, monkeypatch):
    keys = {
        "MY_KEY": "k" * 10 + "1234567890",
        "ANTHROPIC_API_KEY": "anthropic-0123456789",
        "GIT_DIR": "/theirs",
    }
    suite_files = {"test_a.py": "import os\ndef test_a(): assert 0, [k for k in os.environ if k in NAMES]"}
    suite_files["test_a.py"] += f"\nNAMES = {[*keys, 'ALIAS', 'OPENAI_API_KEY']}"
    made = rig(suite_files).project
    for name, value in {**keys, "ALIAS": keys["MY_KEY"], "OPENAI_API_KEY": "passed-on"}.items():
        monkeypatch.setenv(name, value)

    run = rig(made, api_key_env="MY_KEY", pass_env=["OPENAI_API_KEY"]).run()
    assert run.failure_of("test_a.py::test_a").message.startswith("['OPENAI_API_KEY']")


def test_secrets_are_masked_in_results_ids_and_logs(rig, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "h8Kq2mZx7Lp0")
    tests = """
        import os, pytest
        @pytest.mark.parametrize("value", [os.environ["SHOP_TOKEN"]])
        def test_a(value):
            print(value)
            raise ValueError(value)
    """
    suite = rig({"test_a.py": tests})
    run = suite.run([f"test_a.py::test_a[{MASK}]"])
    assert run.having("failed") == [f"test_a.py::test_a[{MASK}]"]
    assert "h8Kq2mZx7Lp0" not in run.model_dump_json() + (suite.logs / run.log).read_text()


def test_the_interpreter_is_the_commands_then_the_settings_the_projects_and_the_active_one(project, tmp_path):
    made, active = project({"libs/shop/a.py": ""}), PLAIN_PYTHON.parent.parent

    def found(**values):
        return find_interpreter(made.path / "libs/shop", Settings(**values)).prefix

    assert found() == found(test_cmd="pytest") == active
    for folder in (made.path / ".venv", made.path / "libs/shop/py311"):
        venv.create(folder, symlinks=True)
        assert found() == found(test_cmd="make test") == folder
    assert found(python=str(active)) == active
    assert found(python=str(active), test_cmd="../../.venv/bin/python -m pytest") == made.path / ".venv"
    with pytest.raises(UnrunnableTestsError, match="no interpreter at absent/python"):
        found(python="absent/python")
