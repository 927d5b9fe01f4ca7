"""Run `debugloop fix` on one bug in projects of many makes, each set up by its real tool.

A scripted server answers with the known fix, so this measures the harness, not a model. A make passes if
the run is resolved from a pytest report, the project and its environment keep every byte, and after `apply`
the user's own command passes. It needs uv, make, gcc, micromamba, Python 3.9 and 3.13, and the registries.
"""

import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from projects import Project, debugloop
from scripted import ScriptedServer, analysis, change, conclusion, purpose_of

SOURCE = '''
    def total(prices):
        """
        >>> total([1, 2])
        3
        """
        return sum(prices[1:])
'''
TESTS = """
    import subprocess, sys, unittest
    import shop

    def test_empty():
        assert shop.total([]) == 0

    def test_in_a_child():
        subprocess.run([sys.executable, "-c", "import shop; assert shop.total([4]) == 4"], check=True)

    class Totals(unittest.TestCase):
        def test_each(self):
            for prices in ([0], [1, 2]):
                with self.subTest(prices):
                    self.assertEqual(shop.total(prices), sum(prices))
"""
PYPROJECT = """
    [build-system]
    requires = ["{requires}"]
    build-backend = "{backend}"

    [project]
    name = "shop"
    version = "1.0"
    requires-python = ">=3.9"

    [dependency-groups]
    dev = ["pytest"]
"""
BACKENDS = {
    "setuptools": "setuptools.build_meta",
    "hatchling": "hatchling.build",
    "poetry-core": "poetry.core.masonry.api",
}
EXTENSION = {
    "setup.py": "from setuptools import *\nsetup(ext_modules=[Extension('shop.quick', ['quick.c'])])",
    "quick.c": """
        #include <Python.h>
        static struct PyModuleDef quick = {PyModuleDef_HEAD_INIT, "quick"};
        PyMODINIT_FUNC PyInit_quick(void) { return PyModule_Create(&quick); }
    """,
    "tests/test_quick.py": "import shop.quick\ndef test_quick(): assert shop.quick",
}
VENV = "python -m venv --without-pip .venv && uv pip install"
CONDA = "micromamba create -qy -c conda-forge python=3.12 pytest -p"
MAKEFILE = {"Makefile": "test:\n\tPYTHONPATH=src .venv/bin/pytest -x tests\n"}


@dataclass
class Make:
    setup: str
    command: str = ".venv/bin/python -m pytest"
    flags: list[str] | None = None
    """What debugloop is told; by default, the command."""
    source: str = "src/shop/__init__.py"
    backend: str = "setuptools"
    files: dict[str, str] = field(default_factory=dict)
    folder: str = "."
    downloads: bool = False
    """The command fetches packages, so it is given --sandbox-network."""


MAKES = {
    "flat layout, venv, pip": Make(
        "python -m venv .venv && .venv/bin/pip install pytest -e .", flags=[], source="shop/__init__.py"
    ),
    "src layout, venv": Make(f"{VENV} pytest -e .", flags=[]),
    "strict editable": Make(f"{VENV} pytest -e . -C editable_mode=strict"),
    "not editable": Make(f"{VENV} pytest .", "uv pip install --reinstall . && .venv/bin/pytest", []),
    "make, with PYTHONPATH": Make(f"{VENV} pytest", "make test", files=MAKEFILE),
    "uv run": Make("uv sync", "uv run pytest", backend="hatchling"),
    "uv sync --reinstall": Make(
        "uv sync", "uv sync --reinstall && uv run pytest", backend="hatchling", downloads=True
    ),
    "uv run, no sandbox": Make(
        "uv sync", "uv run pytest", ["--test-cmd", "uv run pytest", "--no-sandbox"], backend="hatchling"
    ),
    "Poetry, found unaided": Make("poetry install", "poetry run pytest", [], backend="poetry-core"),
    "poetry install and run": Make(
        "poetry install", "poetry install && poetry run pytest", backend="poetry-core"
    ),
    "poetry sync, in the project": Make(
        "poetry config --local virtualenvs.in-project true && poetry install",
        "poetry sync && poetry run pytest",
        backend="poetry-core",
    ),
    "poetry install, under conda": Make(
        f"{CONDA} ../conda && micromamba run -p ../conda poetry install",
        "micromamba run -p ../conda sh -c 'poetry install && poetry run pytest'",
        backend="poetry-core",
    ),
    "pip install and run": Make(
        "python -m venv .venv && .venv/bin/pip install pytest -e .",
        ".venv/bin/pip install --force-reinstall -e . && .venv/bin/pytest",
        downloads=True,
    ),
    "pip install, under conda": Make(
        f"{CONDA} ../conda pip && ../conda/bin/pip install -e .",
        "../conda/bin/pip install -e . && ../conda/bin/pytest",
        downloads=True,
    ),
    "conda": Make(
        f"{CONDA} ../conda && uv pip install -p ../conda/bin/python -e .",
        "../conda/bin/pytest",
        ["--python", "../conda"],
    ),
    "conda, in the project": Make(
        f"{CONDA} ./env && uv pip install -p env/bin/python -e .", "env/bin/pytest"
    ),
    "micromamba run": Make(
        f"{CONDA} ../conda && uv pip install -p ../conda/bin/python -e .", "micromamba run -p ../conda pytest"
    ),
    "tox": Make(
        "true", "tox -e py", files={"tox.ini": "[testenv]\ndeps = pytest\ncommands = pytest"}, downloads=True
    ),
    "doctests": Make(f"{VENV} pytest -e .", ".venv/bin/pytest --doctest-modules src"),
    "compiled extension": Make(f"{VENV} pytest -e .", files=EXTENSION),
    "inside a larger repository": Make(f"{VENV} pytest -e .", flags=[], folder="libs/shop"),
    "pytest 7.0, Python 3.9": Make("uv venv -p 3.9 && uv pip install pytest==7.0.1 -e ."),
    "pytest 7.4 with xdist": Make(
        f"{VENV} pytest==7.4.4 pytest-xdist pytest-subtests -e .", ".venv/bin/pytest -n 2"
    ),
    "pytest 8, Python 3.9": Make("uv venv -p 3.9 && uv pip install 'pytest<9' -e ."),
    "Python 3.13": Make("uv venv -p 3.13 && uv pip install pytest -e ."),
}


def fingerprint(folder: Path) -> dict[Path, bytes]:
    """A Python that is no virtualenv is used in place, and may write bytecode as it always does."""
    files = (file for file in folder.rglob("*") if file.is_file() and ".debugloop" not in file.parts)
    kept = (file for file in files if not (file.suffix == ".pyc" and {"conda", "env"} & set(file.parts)))
    return {file: hashlib.sha256(file.read_bytes()).digest() for file in kept}


def problem_with(make: Make) -> str:
    replies = {
        "analyze": analysis(),
        "change": change(make.source, "    return sum(prices[1:])", "    return sum(prices)"),
    }
    replies["conclude"] = conclusion()
    with TemporaryDirectory() as scratch, ScriptedServer(lambda asked: replies[purpose_of(asked)]) as server:
        pyproject = PYPROJECT.format(requires=make.backend, backend=BACKENDS[make.backend])
        files = {"pyproject.toml": pyproject, make.source: SOURCE, "tests/test_shop.py": TESTS, **make.files}
        files[".gitignore"] = ".venv\nenv\nbuild\n*.egg-info\n*.so\n__pycache__\n"
        top = Path(scratch, "shop")
        Project.create(top, {f"{make.folder}/{name}": text for name, text in files.items()})
        repo, variables = top / make.folder, {"POETRY_VIRTUALENVS_PATH": f"{scratch}/poetry"}

        def shell(command: str) -> subprocess.CompletedProcess[str]:
            options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            return subprocess.run(command, shell=True, cwd=repo, env=os.environ | variables, **options)

        if (done := shell(make.setup)).returncode:
            return f"the set-up failed: {done.stdout[-1000:]}"
        before = fingerprint(Path(scratch))
        flags = ["--test-cmd", make.command] if make.flags is None else make.flags
        model = ["--base-url", server.url, "--model", "gpt-6-luna", *["--sandbox-network"] * make.downloads]
        fixed = debugloop("fix", "--json", *flags, *model, cwd=repo, **variables)
        if fixed.status or fixed.json["outcome"] != "resolved":
            return f"exit status {fixed.status}: {fixed.text[-1500:]}"
        if not all("::" in target for target in fixed.session["run"]["trees"]["kept"]["targets"]):
            return "resolved, but with no report from pytest"
        if changed := sorted({str(file) for file, _ in before.items() ^ fingerprint(Path(scratch)).items()}):
            return f"changed {changed[:5]}"
        debugloop("apply", cwd=repo)
        again = shell(make.command)
        return f"the user's command fails after apply: {again.stdout[-1000:]}" if again.returncode else ""


def report(name: str) -> bool:
    problem = problem_with(MAKES[name])
    print(f"{name:28} {problem or 'ok'}", flush=True)
    return not problem


def main() -> int:
    names = [name for name in MAKES if not sys.argv[1:] or any(word in name for word in sys.argv[1:])]
    with TemporaryDirectory() as tools, ThreadPoolExecutor(2) as pool:
        os.environ |= {"UV_TOOL_DIR": f"{tools}/tools", "UV_TOOL_BIN_DIR": f"{tools}/bin"}
        os.environ["PATH"] = f"{tools}/bin{os.pathsep}{os.environ['PATH']}"
        os.environ.pop("VIRTUAL_ENV", None)
        for tool in ("poetry", "tox"):
            subprocess.run(["uv", "tool", "install", "-q", tool], check=True)
        passed = list(pool.map(report, names))
    print(f"\n{sum(passed)} of {len(passed)} makes pass")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
