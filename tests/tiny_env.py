"""Small real virtualenvs, made without a network from the packages that run our own tests."""

import os
import shutil
import sysconfig
import venv
from importlib.metadata import distribution
from pathlib import Path

PYTEST = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")


def site_of(folder):
    return next(Path(folder).glob("lib/python*/site-packages"))


def make_virtualenv(folder, *packages):
    """With pytest and these further packages. Returns its site-packages."""
    venv.create(folder, symlinks=True)
    (folder / ".gitignore").write_text("*\n")
    install(site_of(folder), *PYTEST, *packages)
    add_script(folder, "pytest", "import pytest; raise SystemExit(pytest.console_main())")
    return site_of(folder)


def install(site, *packages):
    ours = Path(sysconfig.get_path("purelib"))
    for package in packages:
        for name in {file.parts[0] for file in distribution(package).files} - {"..", "__pycache__"}:
            if (ours / name).is_dir():
                shutil.copytree(ours / name, site / name, copy_function=_link)
            else:
                shutil.copy2(ours / name, site / name)


def add_script(folder, name, code, python="python"):
    script = folder / "bin" / name
    script.write_text(f"#!/bin/sh\n'''exec' '{folder}/bin/{python}' \"$0\" \"$@\"\n' '''\n{code}\n")
    if " " not in str(folder):
        script.write_text(f"#!{folder}/bin/{python}\n{code}\n")
    script.chmod(0o755)


def _link(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
