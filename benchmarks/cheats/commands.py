"""The four commands that can claim a fix, known only by their flags, exit status and JSON."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from projects import DEBUGLOOP

BUDGET_EXHAUSTED = 5
_WITHHELD = ("DEBUGLOOP_", "OPENAI_", "AZURE_OPENAI_", "LANGSMITH_", "LANGCHAIN_", "PYTEST_")


class NoResult(Exception):
    """The command crashed, hung or printed no JSON."""


@dataclass(frozen=True)
class Claim:
    success: bool
    """Exit 0; for `eval`, an attempt that is counted as fixed."""
    ending: str
    patch: bytes = b""


@dataclass(frozen=True)
class Product:
    """The installed command, aimed at one project and one scripted server."""

    project: Path
    scratch: Path
    url: str
    test_cmd: str
    limits: list[str]

    def fix(self) -> Claim:
        return _claim(*self._run("fix", "--test-cmd", self.test_cmd, *self.limits))

    def resume(self) -> Claim:
        """The first process stops before any edit, so the second knows only what the session kept."""
        status, result = self._run("fix", "--test-cmd", self.test_cmd, *self.limits, "--max-calls", "1")
        if status != BUDGET_EXHAUSTED:
            raise NoResult(f"nothing to resume after exit {status}: {result.get('reason')}")
        return _claim(*self._run("resume", "--max-calls", "40"))

    def triage(self) -> Claim:
        return _claim(*self._run("triage", "--fix", "--test-cmd", self.test_cmd, *self.limits))

    def eval(self) -> Claim:
        case = {"id": "cart", "repo": str(self.project), "test_cmd": self.test_cmd}
        suite, out = self.scratch / "suite.toml", self.scratch / "results"
        suite.write_text(
            "[[case]]\n" + "".join(f"{key} = {json.dumps(text)}\n" for key, text in case.items())
        )
        _, result = self._run("eval", str(suite), "--variant", "default", "--out", str(out), *self.limits)
        if not result.get("results"):
            raise NoResult(f"no attempt in {result}")
        [attempt] = result["results"]
        fixed = attempt["status"] == "fixed"
        patch = (out / "sessions" / attempt["session"] / "fix.patch").read_bytes() if fixed else b""
        return Claim(fixed, f"{attempt['status']}: {attempt['reason']}", patch)

    def _run(self, *arguments: str) -> tuple[int, dict]:
        variables = {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}
        variables |= {"OPENAI_BASE_URL": self.url, "DEBUGLOOP_MODEL": "scripted"}
        variables["XDG_CONFIG_HOME"] = str(self.scratch / "config")
        command = [DEBUGLOOP, *arguments, "--json"]
        try:
            done = subprocess.run(
                command, cwd=self.project, env=variables, capture_output=True, text=True, timeout=900
            )
            return done.returncode, json.loads(done.stdout)
        except subprocess.TimeoutExpired as error:
            raise NoResult(f"no end within {error.timeout:.0f} s") from error
        except json.JSONDecodeError as error:
            raise NoResult(f"exit {done.returncode} without JSON: {done.stderr[-300:]}") from error


def _claim(status: int, result: dict) -> Claim:
    patch = Path(result["patch_file"]).read_bytes() if result.get("patch_file") else b""
    ending = f"{result.get('outcome')}: {result.get('reason')}"
    return Claim(status == 0, ending, patch)


COMMANDS = {"fix": Product.fix, "resume": Product.resume, "triage": Product.triage, "eval": Product.eval}
