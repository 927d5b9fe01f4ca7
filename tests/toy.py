"""A toy `Framework`, for the rules of the loop. One run takes a twentieth of pytest's time in the sandbox.

Ask for the fixture `toy`, or give a whole module `pytestmark = pytest.mark.usefixtures("toy")`. The project
is written as for pytest, and its tests get the same ids. `Project.run` and the Python API then both use the
toy, with no sandbox, so a project may also count its runs in a file outside it.

The toy runs the plain `test_*` functions of `test_*.py` files. It has no fixtures, marks, classes or tracer,
and pytest cannot be imported. The installed program, unlike a forked one, does not know it. A test that needs
any of that leaves the fixture out, or is marked `real_runner` if its module has it.

A test may call `snapshot(name, value)`, which compares with the file `__snapshots__/name`.
"""

import marshal
import shlex
from pathlib import Path

from debugloop.agent.domain.results import Failure
from debugloop.agent.frameworks.base import Framework

_ARGUMENTS = shlex.join(["-IBS", str(Path(__file__).with_name("toy_runner.py"))])
COMMAND = f"python {_ARGUMENTS}"
"""For a test that needs a longer command, as `python gen.py && ...`."""
_NEEDS_PYTEST = "this project needs pytest, so its test must not use the toy"


class Toy(Framework):
    name, project_type = "toy", "python"
    selects = True

    @classmethod
    def detect(cls, folder, interpreter, python):
        return f"{shlex.quote(python)} {_ARGUMENTS}"

    @classmethod
    def is_alone(cls, command):
        assert "pytest" not in command.split(), _NEEDS_PYTEST
        return len(shlex.split(command)) == 3 and command.endswith(_ARGUMENTS)

    def prepare(self, plan, folder):
        if plan.only is not None:
            (folder / "only").write_text("\n".join(plan.only))
        (folder / "snapshots").touch()
        return {"TOY_FOLDER": str(folder), "TOY_UPDATE": "\n".join(plan.update_snapshots)}

    def read(self, plan, execution, recording):
        report = recording.folder / "toy.results"
        if not report.exists():
            return
        recording.heard_from(self.name)
        recording.snapshots.update((recording.folder / "snapshots").read_text().splitlines())
        for test, failure in marshal.loads(report.read_bytes()).items():
            recording.test_code[test.partition("::")[0]].add("*")
            if failure:
                assert failure["message"] != "No module named 'pytest'", _NEEDS_PYTEST
                failure["is_snapshot"] = failure["type"] == "SnapshotError"
                frames = recording.sanitizer.frames(failure.pop("frames"))
                recording.add(test, "failed", recording.sanitizer.failure(Failure(frames=frames, **failure)))
            else:
                recording.add(test, "passed", None)

    def command_for(self, tests, python):
        return f"{self.suite.command} {shlex.join(tests)}"
