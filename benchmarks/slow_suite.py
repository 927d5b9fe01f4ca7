"""`triage --fix` of three bugs, and a `fix` whose third try is right, with a suite that takes a minute."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from projects import Project
from scripted import ScriptedServer, analysis, change, conclusion, purpose_of, text_of

NAMES = ("tax", "fee", "tip")
SLOW = """
    import time, pytest, tax, fee, tip

    @pytest.mark.parametrize("number", range(30))
    def test_slow(number):
        with open({counter!r}, "a") as runs:
            runs.write("x")
        time.sleep(2)
    """


def main() -> None:
    misses: list[str] = []

    def answer(request: dict) -> str:
        name = next((name for name in NAMES if f"test_{name}" in text_of(request)), "")
        if purpose_of(request) == "change":
            return change(f"{name}.py", "    return 0", f"    return {misses.pop() if misses else 1}")
        return conclusion() if purpose_of(request) == "conclude" else analysis()

    with TemporaryDirectory() as scratch, ScriptedServer(answer) as server:
        counter = Path(scratch, "runs")
        files = {".gitignore": ".venv\n__pycache__\n", "test_slow.py": SLOW.format(counter=str(counter))}
        for name in NAMES:
            files[f"{name}.py"] = f"def {name}():\n    return 0\n"
            files[f"test_{name}.py"] = f"import {name}\ndef test_{name}():\n    assert {name}.{name}() == 1\n"
        repo = Project.create(Path(scratch, "shop"), files)
        python = repo.path / ".venv/bin/python"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", python.parents[1]], check=True)
        subprocess.run(
            [sys.executable, "-m", "pip", "--python", python, "install", "-q", "pytest"], check=True
        )
        start = time.perf_counter()
        subprocess.run([python, "-m", "pytest"], cwd=repo.path, capture_output=True)
        bare = time.perf_counter() - start
        for words, wrong in ((["triage", "--fix"], []), (["fix", "test_tax.py"], ["0 + 0", "0 * 0"])):
            counter.write_text("")
            misses[:], start = wrong, time.perf_counter()
            # The slow tests count themselves in a file outside the project.
            done = repo.run(*words, "--no-sandbox", "--base-url", server.url, "--model", "scripted")
            ratio, runs = (time.perf_counter() - start) / bare, len(counter.read_text()) / 30
            print(f"{words[0]}: exit {done.status}, {runs:.2f} whole runs, {ratio:.2f} times {bare:.0f} s")


if __name__ == "__main__":
    main()
